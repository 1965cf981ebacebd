package tercet.testkit;

import java.io.IOException;
import java.io.StringReader;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.function.UnaryOperator;

/** The cluster that an {@link EmbeddedKafka} describes. */
record EmbeddedCluster(EmbeddedKafka annotation, Cluster cluster, List<String> topics) {
    static final String BROKER_TYPE = "org.springframework.kafka.test.EmbeddedKafkaBroker";

    /** {@code weaker} are the settings of {@code brokerPropertiesLocation}, and {@code resolve} fills placeholders. */
    static EmbeddedCluster start(EmbeddedKafka annotation, Properties weaker, UnaryOperator<String> resolve) {
        int count = count(annotation);
        var flags = new ArrayList<>(List.of("--no-file", "--controllers=1", "--brokers=" + count));
        flags.add("--port=" + firstPort(annotation.ports()));
        Cluster cluster;
        try {
            var file = Files.createTempFile("embedded-kafka-", ".properties");
            try {
                try (var out = Files.newOutputStream(file)) {
                    settings(annotation, weaker, resolve).store(out, null);
                }
                flags.add("--properties=" + file);
                flags.addAll(List.of(annotation.flags()));
                cluster = Cluster.start(flags.toArray(String[]::new));
            } finally {
                Files.delete(file);
            }
        } catch (IOException cause) {
            throw new UncheckedIOException(cause);
        }
        try {
            var topics = Arrays.stream(annotation.topics()).map(resolve).toList();
            var started = new EmbeddedCluster(annotation, cluster, topics);
            topics.forEach(name -> cluster.createTopic(started.topic(name)));
            return started;
        } catch (RuntimeException failure) {
            cluster.close();
            throw failure;
        }
    }

    Topic topic(String name) {
        return Topic.named(name).partitions(annotation.partitions()).replicationFactor(count(annotation));
    }

    /** Those that name its address. */
    Map<String, Object> properties() {
        var properties = new HashMap<String, Object>(Map.of("spring.embedded.kafka.brokers", cluster.bootstrap()));
        if (!annotation.bootstrapServersProperty().isEmpty()) {
            properties.put(annotation.bootstrapServersProperty(), cluster.bootstrap());
        }
        return properties;
    }

    private static int count(EmbeddedKafka annotation) {
        return Math.max(annotation.value(), annotation.count());
    }

    private static int firstPort(int[] ports) {
        for (int step = 0; step < ports.length; step++) {
            if (ports[step] != (ports[0] == 0 ? 0 : ports[0] + step)) {
                throw new IllegalArgumentException("the brokers' ports must follow each other; give only the first");
            }
        }
        return ports.length == 0 ? 0 : ports[0];
    }

    private static Properties settings(EmbeddedKafka annotation, Properties weaker, UnaryOperator<String> resolve)
            throws IOException {
        var settings = new Properties();
        settings.put("num.partitions", String.valueOf(annotation.partitions()));
        settings.put("controlled.shutdown.enable", String.valueOf(annotation.controlledShutdown()));
        weaker.forEach((name, value) -> settings.put(name, resolve.apply(value.toString())));
        for (var line : annotation.brokerProperties()) {
            settings.load(new StringReader(resolve.apply(line)));
        }
        return settings;
    }
}
