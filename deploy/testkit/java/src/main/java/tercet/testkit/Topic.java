package tercet.testkit;

import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** A topic to create. What is not set takes the cluster's default. */
public final class Topic {
    final Map<String, Object> body;

    private Topic(Map<String, Object> body) {
        this.body = body;
    }

    /** A topic of this name. */
    public static Topic named(String name) {
        return new Topic(Map.of("name", name));
    }

    /** How many partitions it has. */
    public Topic partitions(int count) {
        return with("partitions", count);
    }

    /** How many replicas each partition has. */
    public Topic replicationFactor(int count) {
        return with("replication_factor", count);
    }

    /** Each partition's brokers, leader first. */
    public Topic assignment(List<List<Integer>> brokers) {
        return with("assignment", List.copyOf(brokers));
    }

    /** Its topic settings. */
    public Topic configs(Map<String, String> configs) {
        return with("configs", Map.copyOf(configs));
    }

    private Topic with(String name, Object value) {
        var changed = new HashMap<>(body);
        changed.put(name, value);
        return new Topic(changed);
    }
}
