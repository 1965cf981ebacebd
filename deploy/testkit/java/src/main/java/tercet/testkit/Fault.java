package tercet.testkit;

import java.util.List;
import java.util.Map;

/** A fault that is in force. As the resource of a {@code try}, it is healed on the way out. */
public final class Fault implements AutoCloseable {
    private final Cluster cluster;
    private final List<Long> ids;
    private final List<Integer> brokers;

    Fault(Cluster cluster, Object faults) {
        this.cluster = cluster;
        ids = Json.column(faults, "id", Long.class);
        brokers = Json.column(faults, "broker", Long.class).stream().map(Long::intValue).toList();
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
        ids.forEach(id -> cluster.post("heal", Map.of("id", id)));
    }

    @Override
    public void close() {
        heal();
    }
}
