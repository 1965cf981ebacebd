package tercet.testkit;

import java.time.Duration;
import java.time.Instant;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.Consumer;
import org.springframework.kafka.test.EmbeddedKafkaBroker;

/** A cluster as spring-kafka-test's helpers know one. Without that library, this class is never loaded. */
final class EmbeddedBroker implements EmbeddedKafkaBroker {
    private static final int ASSIGNMENT_SECONDS = 30;

    private final EmbeddedCluster started;
    private final Set<String> topics = ConcurrentHashMap.newKeySet();

    private EmbeddedBroker(EmbeddedCluster started) {
        this.started = started;
        topics.addAll(started.topics());
    }

    /** Its callers do not name its interface, so they can be loaded without it. */
    static Object of(EmbeddedCluster started) {
        return new EmbeddedBroker(started);
    }

    @Override
    public String getBrokersAsString() {
        return started.cluster().bootstrap();
    }

    @Override
    public int getPartitionsPerTopic() {
        return started.annotation().partitions();
    }

    @Override
    public Set<String> getTopics() {
        return Set.copyOf(topics);
    }

    @Override
    public void addTopics(String... names) {
        Arrays.stream(names).forEach(name -> add(name, started.topic(name)));
    }

    @Override
    public void addTopics(NewTopic... wanted) {
        Arrays.stream(wanted).forEach(it -> add(it.name(), topic(it)));
    }

    @Override
    public Map<String, Exception> addTopicsWithResults(String... names) {
        var results = new HashMap<String, Exception>();
        Arrays.stream(names).forEach(name -> results.put(name, failureOf(() -> addTopics(name))));
        return results;
    }

    @Override
    public Map<String, Exception> addTopicsWithResults(NewTopic... wanted) {
        var results = new HashMap<String, Exception>();
        Arrays.stream(wanted).forEach(it -> results.put(it.name(), failureOf(() -> addTopics(it))));
        return results;
    }

    @Override
    public void consumeFromEmbeddedTopics(Consumer<?, ?> consumer, boolean seekToEnd, String... names) {
        consumer.subscribe(List.of(names));
        var deadline = Instant.now().plusSeconds(Math.max(ASSIGNMENT_SECONDS, started.annotation().adminTimeout()));
        while (consumer.assignment().isEmpty()) {
            if (Instant.now().isAfter(deadline)) {
                throw new IllegalStateException("the consumer was given no partition of " + List.of(names));
            }
            consumer.poll(Duration.ofMillis(100));
        }
        if (seekToEnd) {
            consumer.seekToEnd(consumer.assignment());
        } else {
            consumer.seekToBeginning(consumer.assignment());
        }
        // A seek is lazy, and the end must be the one of now.
        consumer.assignment().forEach(consumer::position);
    }

    @Override
    public void consumeFromEmbeddedTopics(Consumer<?, ?> consumer, String... names) {
        consumeFromEmbeddedTopics(consumer, false, names);
    }

    @Override
    public void consumeFromAnEmbeddedTopic(Consumer<?, ?> consumer, boolean seekToEnd, String name) {
        consumeFromEmbeddedTopics(consumer, seekToEnd, name);
    }

    @Override
    public void consumeFromAnEmbeddedTopic(Consumer<?, ?> consumer, String name) {
        consumeFromEmbeddedTopics(consumer, false, name);
    }

    @Override
    public void consumeFromAllEmbeddedTopics(Consumer<?, ?> consumer, boolean seekToEnd) {
        consumeFromEmbeddedTopics(consumer, seekToEnd, topics.toArray(String[]::new));
    }

    @Override
    public void consumeFromAllEmbeddedTopics(Consumer<?, ?> consumer) {
        consumeFromAllEmbeddedTopics(consumer, false);
    }

    @Override
    public EmbeddedKafkaBroker kafkaPorts(int... ports) {
        throw runsAlready("ports");
    }

    @Override
    public EmbeddedKafkaBroker brokerProperties(Map<String, String> settings) {
        throw runsAlready("brokerProperties");
    }

    @Override
    public EmbeddedKafkaBroker brokerListProperty(String name) {
        throw runsAlready("bootstrapServersProperty");
    }

    @Override
    public EmbeddedKafkaBroker adminTimeout(int seconds) {
        throw runsAlready("adminTimeout");
    }

    private void add(String name, Topic topic) {
        started.cluster().createTopic(topic);
        topics.add(name);
    }

    private static Topic topic(NewTopic wanted) {
        var topic = Topic.named(wanted.name()).configs(wanted.configs() == null ? Map.of() : wanted.configs());
        if (wanted.replicasAssignments() != null) {
            var byNumber = wanted.replicasAssignments().entrySet().stream().sorted(Map.Entry.comparingByKey());
            return topic.assignment(byNumber.map(Map.Entry::getValue).toList());
        }
        topic = wanted.numPartitions() > 0 ? topic.partitions(wanted.numPartitions()) : topic;
        return wanted.replicationFactor() > 0 ? topic.replicationFactor(wanted.replicationFactor()) : topic;
    }

    private static Exception failureOf(Runnable action) {
        try {
            action.run();
            return null;
        } catch (TercetException failure) {
            return failure;
        }
    }

    private static IllegalStateException runsAlready(String attribute) {
        return new IllegalStateException("the cluster runs already; set " + attribute + " in @EmbeddedKafka");
    }
}
