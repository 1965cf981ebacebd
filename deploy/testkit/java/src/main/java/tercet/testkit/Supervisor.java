package tercet.testkit;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.URI;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;

/** The supervisor's process, and its control API. */
final class Supervisor {
    /** How long an answer may take, on top of the wait that was asked for. */
    private static final Duration PATIENCE = Duration.ofMinutes(2);
    private static final Pattern TIMEOUT = Pattern.compile("timeout_ms=(\\d{1,18})");

    final Map<String, Object> ready;
    private final Process process;

    Supervisor(List<String> flags) {
        // Anyone on the machine can read a command line, so users go in a variable.
        var others = new ArrayList<String>();
        var users = new ArrayList<String>();
        for (var rest = flags.iterator(); rest.hasNext();) {
            var word = rest.next();
            if (word.equals("--user") && rest.hasNext()) {
                users.add(rest.next());
            } else if (word.startsWith("--user=")) {
                users.add(word.substring("--user=".length()));
            } else {
                others.add(word);
            }
        }
        var variables = users.isEmpty() ? Map.<String, String>of() : Map.of("TERCET_USERS", String.join("\n", users));
        process = spawn(List.of("up", "--ephemeral", "--json"), others, variables);
        var errors = drain(process.getErrorStream());
        try {
            var line = process.inputReader(UTF_8).readLine();
            ready = line == null ? Map.of() : Json.read(line);
            if (!ready.containsKey("control")) {
                var said = errors.join() + (line == null ? "" : line);
                throw new TercetException("failed", "tercet did not start: " + said, null);
            }
        } catch (IOException cause) {
            close();
            throw new TercetException("failed", "tercet did not start: " + cause, cause);
        } catch (TercetException failure) {
            close();
            throw failure;
        }
    }

    private static Process spawn(List<String> first, List<String> rest, Map<String, String> variables) {
        var command = new ArrayList<>(List.of(Binary.find()));
        command.addAll(first);
        command.addAll(rest);
        try {
            var builder = new ProcessBuilder(command);
            builder.environment().putAll(variables);
            return builder.start();
        } catch (IOException cause) {
            var advice = "install Tercet as its docs/deployment.md says, or set TERCET_BIN to the binary";
            throw new TercetException("not_installed", "cannot find " + command.get(0) + ": " + advice, cause);
        }
    }

    /** Reads on a thread of its own, because a pipe that nobody reads would fill. */
    private static CompletableFuture<String> drain(InputStream stream) {
        var text = new CompletableFuture<String>();
        var reader = new Thread(() -> {
            try (stream) {
                text.complete(new String(stream.readAllBytes(), UTF_8));
            } catch (IOException cause) {
                text.complete(cause.toString());
            }
        }, "tercet-output");
        reader.setDaemon(true);
        reader.start();
        return text;
    }

    String run(List<String> args) {
        var command = spawn(List.of("--dir", (String) ready.get("dir")), args, Map.of());
        var output = drain(command.getInputStream());
        var errors = drain(command.getErrorStream());
        closeInput(command);
        if (command.onExit().join().exitValue() != 0) {
            var message = "tercet " + String.join(" ", args) + " failed: " + errors.join() + output.join();
            throw new TercetException("failed", message, null);
        }
        return output.join();
    }

    /** A GET if there is no body. */
    Map<String, Object> request(String route, Map<String, ?> body) {
        try {
            var url = URI.create(ready.get("control") + "/v1/" + route).toURL();
            var http = (HttpURLConnection) url.openConnection(Proxy.NO_PROXY);
            var asked = TIMEOUT.matcher(body == null ? route : "timeout_ms=" + body.get("timeout_ms"));
            long waitMs = asked.find() ? Long.parseLong(asked.group(1)) : 0;
            http.setReadTimeout((int) Math.min(Integer.MAX_VALUE, PATIENCE.toMillis() + waitMs));
            if (ready.get("token") != null) {
                http.setRequestProperty("Authorization", "Bearer " + ready.get("token"));
            }
            if (body != null) {
                http.setRequestProperty("Content-Type", "application/json");
                http.setDoOutput(true);
                http.getOutputStream().write(Json.write(body).getBytes(UTF_8));
            }
            boolean refused = http.getResponseCode() >= 400;
            try (var stream = refused ? http.getErrorStream() : http.getInputStream()) {
                var answer = Json.read(stream == null ? "" : new String(stream.readAllBytes(), UTF_8));
                if (refused) {
                    throw TercetException.refusal(Json.object(answer.get("error")));
                }
                return answer;
            }
        } catch (IOException cause) {
            throw new TercetException("unreachable", "the cluster did not answer " + route + ": " + cause, cause);
        }
    }

    void close() {
        closeInput(process);
        process.onExit().completeOnTimeout(process, PATIENCE.toSeconds(), TimeUnit.SECONDS).join().destroyForcibly();
    }

    private static void closeInput(Process process) {
        try {
            process.getOutputStream().close();
        } catch (IOException alreadyGone) {
            process.destroy();
        }
    }
}
