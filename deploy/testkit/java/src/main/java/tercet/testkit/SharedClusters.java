package tercet.testkit;

import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.ReentrantLock;

/** The clusters of {@link TercetExtension#shared}, and the system property that names the one in use. */
final class SharedClusters {
    static final String PROPERTY = "spring.kafka.bootstrap-servers";

    /** The test classes for which Spring has found no shared cluster. */
    static final Set<Class<?>> UNKNOWN_TO_SPRING = ConcurrentHashMap.newKeySet();

    private static final String PROPERTY_BEFORE = System.getProperty(PROPERTY);
    private static final Map<Key, Cluster> RUNNING = new ConcurrentHashMap<>();
    /** In a parallel run tests take turns, since they share a cluster's faults and all share the property. */
    private static final ReentrantLock IN_USE = new ReentrantLock(true);

    private SharedClusters() {}

    /** Tests that count on their topics do not share a cluster with tests that reset it. */
    record Key(List<String> flags, boolean isReset) {}

    static Cluster get(Key key) {
        return RUNNING.computeIfAbsent(key, it -> Cluster.start(it.flags.toArray(String[]::new)));
    }

    static void close(Key key) {
        var cluster = RUNNING.remove(key);
        if (cluster != null) {
            cluster.close();
        }
    }

    /** Waits for this thread's turn, and points the property at the cluster. */
    static void acquire(Cluster cluster) {
        IN_USE.lock();
        System.setProperty(PROPERTY, cluster.bootstrap());
    }

    /** Ends the turn. The property stays, for the extensions that run between a class's own methods. */
    static void release() {
        IN_USE.unlock();
    }

    static void restoreProperty() {
        IN_USE.lock();
        try {
            if (PROPERTY_BEFORE == null) {
                System.clearProperty(PROPERTY);
            } else {
                System.setProperty(PROPERTY, PROPERTY_BEFORE);
            }
        } finally {
            IN_USE.unlock();
        }
    }
}
