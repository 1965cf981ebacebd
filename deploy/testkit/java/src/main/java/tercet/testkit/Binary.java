package tercet.testkit;

import java.io.IOException;
import java.nio.file.Files;
import java.util.Locale;

/** Finds the binary: the one that TERCET_BIN names, or else the one in this jar, or else the one on PATH. */
final class Binary {
    private static String unpacked;

    private Binary() {}

    static synchronized String find() {
        var named = System.getenv("TERCET_BIN");
        if (named != null && !named.isEmpty()) {
            return named;
        }
        if (unpacked == null) {
            unpacked = unpack();
        }
        return unpacked;
    }

    private static String unpack() {
        try (var packed = Binary.class.getResourceAsStream("/tercet/binaries/" + platform() + "/tercet")) {
            if (packed == null) {
                return "tercet";
            }
            // Only its owner can enter this, so nobody can change what is run.
            var dir = Files.createTempDirectory("testkit-tercet-");
            var file = dir.resolve("tercet").toFile();
            dir.toFile().deleteOnExit();
            file.deleteOnExit();
            Files.copy(packed, file.toPath());
            file.setExecutable(true);
            return file.toString();
        } catch (IOException cause) {
            var advice = "set java.io.tmpdir to another directory, or TERCET_BIN to a binary";
            throw new TercetException("not_installed", "cannot unpack tercet (" + cause + "); " + advice, cause);
        }
    }

    private static String platform() {
        var system = System.getProperty("os.name").toLowerCase(Locale.ROOT);
        var machine = System.getProperty("os.arch");
        return (system.startsWith("mac") ? "darwin" : system) + "-" + switch (machine) {
            case "amd64", "x86_64" -> "x64";
            case "aarch64" -> "arm64";
            default -> machine;
        };
    }
}
