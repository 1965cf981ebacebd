package tercet.testkit;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** A fault that is in force. As the resource of a {@code try}, it is healed on the way out. */
public final class Fault implements AutoCloseable {
    private final Cluster cluster;
    private final List<Long> ids;
    private final List<Integer> brokers;
    private final List<Long> own;

    Fault(Cluster cluster, Map<String, Object> injected) {
        var faults = injected.get("faults");
        this.cluster = cluster;
        ids = Json.column(faults, "id", Long.class);
        brokers = Json.column(faults, "broker", Long.class).stream().map(Long::intValue).toList();
        own = new ArrayList<>(ids);
        for (var before : Json.list(injected.get("repeated"))) {
            if (before instanceof Map<?, ?> fault && fault.get("until_ms") == null) {
                own.remove(fault.get("id"));
            }
        }
    }

    /** One for each node or link that the target named. */
    public List<Long> ids() {
        return ids;
    }

    /** The brokers that the target named. */
    public List<Integer> brokers() {
        return brokers;
    }

    /** The one broker that the target named. */
    public int broker() {
        if (brokers.size() != 1) {
            throw new IllegalStateException("the fault is on brokers " + brokers + ", not on exactly one");
        }
        return brokers.get(0);
    }

    /** Waits for proof that it fired: so many hits on each node or link. It may have been healed since. */
    public void waitHits(long hits) {
        ids.forEach(id -> cluster.await("hits", Map.of("id", id, "hits", hits)));
    }

    /** Lifts it, and starts again a node that it took down. */
    public void heal() {
        lift(ids);
    }

    /** Heals it, unless it was in force before. */
    @Override
    public void close() {
        lift(own);
    }

    private void lift(List<Long> chosen) {
        var failures = new ArrayList<TercetException>();
        for (var id : chosen) {
            try {
                cluster.post("heal", Map.of("id", id));
            } catch (TercetException failure) {
                failures.add(failure);
            }
        }
        if (!failures.isEmpty()) {
            throw failures.get(0);
        }
    }
}
