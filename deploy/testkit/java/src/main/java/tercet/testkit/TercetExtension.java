package tercet.testkit;

import java.lang.reflect.Constructor;
import java.lang.reflect.Method;
import java.util.List;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeAllCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionConfigurationException;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.ExtensionContext.Namespace;
import org.junit.jupiter.api.extension.InvocationInterceptor;
import org.junit.jupiter.api.extension.ParameterContext;
import org.junit.jupiter.api.extension.ParameterResolver;
import org.junit.jupiter.api.extension.ReflectiveInvocationContext;
import org.opentest4j.TestAbortedException;

/**
 * Gives tests a {@link Cluster} as a parameter. A failed test prints the recent events and keeps the data.
 *
 * <p>Register {@link #perTest}, {@link #shared} or {@link #sharedAndReset} in a static field with
 * {@code @RegisterExtension}. {@code @ExtendWith(TercetExtension.class)} means {@code perTest()}.
 */
public final class TercetExtension
        implements BeforeAllCallback, BeforeEachCallback, AfterEachCallback, InvocationInterceptor, ParameterResolver {
    private static final Namespace NAMESPACE = Namespace.create(TercetExtension.class);

    final boolean shared;
    final SharedClusters.Key key;
    private final List<String> flags;

    /** As {@code perTest()}. */
    public TercetExtension() {
        this(false, false);
    }

    private TercetExtension(boolean shared, boolean isReset, String... flags) {
        this.shared = shared;
        this.flags = List.of(flags);
        key = new SharedClusters.Key(this.flags, isReset);
    }

    /** A new cluster for each test, with any flags of {@code tercet up}. */
    public static TercetExtension perTest(String... flags) {
        return new TercetExtension(false, false, flags);
    }

    /**
     * One cluster for all the classes of a run that give the same flags. Its address is
     * {@code spring.kafka.bootstrap-servers}, in the class's Spring context and, while the class runs, in the system
     * properties. After each test it is healed, but its topics and groups remain. In a parallel run, the tests of
     * shared clusters take turns.
     */
    public static TercetExtension shared(String... flags) {
        return new TercetExtension(true, false, flags);
    }

    /**
     * As {@link #shared}, but after each test the cluster goes back to how it began, on the same ports. So a failed
     * test prints the recent events, and keeps no data.
     */
    public static TercetExtension sharedAndReset(String... flags) {
        return new TercetExtension(true, true, flags);
    }

    @Override
    public void beforeAll(ExtensionContext context) {
        if (shared) {
            SharedClusters.acquire(sharedCluster(context));
            SharedClusters.release();
        }
    }

    @Override
    public void beforeEach(ExtensionContext context) {
        if (shared && SharedClusters.UNKNOWN_TO_SPRING.contains(context.getRequiredTestClass())) {
            throw new ExtensionConfigurationException("Spring's context does not know this test's cluster; put "
                    + "TercetExtension.shared() in a static field of the class, or of one that it extends or is in");
        }
        var cluster = cluster(context);
        if (shared) {
            SharedClusters.acquire(cluster);
        }
        context.getStore(NAMESPACE).put(this, new Held(cluster));
    }

    @Override
    public void afterEach(ExtensionContext context) {
        var held = context.getStore(NAMESPACE).remove(this, Held.class);
        if (held == null) {
            return;
        }
        var cluster = held.cluster;
        try {
            if (context.getExecutionException().filter(it -> !(it instanceof TestAbortedException)).isPresent()) {
                System.err.println(key.isReset() ? cluster.recentEvents() : cluster.postMortem());
            }
            if (key.isReset()) {
                cluster.reset();
            } else if (shared) {
                cluster.heal();
                cluster.waitHealthy();
            }
        } finally {
            if (shared) {
                SharedClusters.release();
            }
        }
    }

    /** With {@code PER_CLASS}, the instance is made and injected before {@link #beforeAll}. */
    @Override
    public <T> T interceptTestClassConstructor(
            Invocation<T> invocation, ReflectiveInvocationContext<Constructor<T>> call, ExtensionContext context)
            throws Throwable {
        return proceedInTurn(invocation, context);
    }

    @Override
    public void interceptBeforeAllMethod(
            Invocation<Void> invocation, ReflectiveInvocationContext<Method> call, ExtensionContext context)
            throws Throwable {
        proceedInTurn(invocation, context);
    }

    @Override
    public void interceptAfterAllMethod(
            Invocation<Void> invocation, ReflectiveInvocationContext<Method> call, ExtensionContext context)
            throws Throwable {
        proceedInTurn(invocation, context);
    }

    @Override
    public boolean supportsParameter(ParameterContext parameter, ExtensionContext context) {
        return parameter.getParameter().getType() == Cluster.class;
    }

    @Override
    public Cluster resolveParameter(ParameterContext parameter, ExtensionContext context) {
        if (!shared && context.getTestMethod().isEmpty()) {
            throw new IllegalStateException("a constructor or @BeforeAll method needs TercetExtension.shared()");
        }
        return cluster(context);
    }

    private <T> T proceedInTurn(Invocation<T> invocation, ExtensionContext context) throws Throwable {
        if (!shared) {
            return invocation.proceed();
        }
        SharedClusters.acquire(sharedCluster(context));
        try {
            return invocation.proceed();
        } finally {
            SharedClusters.release();
        }
    }

    private Cluster cluster(ExtensionContext context) {
        return shared ? sharedCluster(context) : ownCluster(context);
    }

    private Cluster ownCluster(ExtensionContext context) {
        var store = context.getStore(NAMESPACE.append("per test"));
        var held = store.get(flags, Held.class);
        if (held == null) {
            var cluster = Cluster.start(flags.toArray(String[]::new));
            held = new Held(cluster);
            store.put(flags, held);
            store.put(held, new Cleanup(cluster::close));
        }
        return held.cluster;
    }

    private Cluster sharedCluster(ExtensionContext context) {
        // A store also has the values of the classes around it, so these are kept by the outermost that has a cluster.
        var store = context.getStore(NAMESPACE);
        var inForce = store.getOrComputeIfAbsent("shared flags", name -> key, SharedClusters.Key.class);
        if (!key.equals(inForce)) {
            throw new ExtensionConfigurationException("this class has two shared clusters, with the flags "
                    + inForce.flags() + " and " + flags
                    + "; the property can name only one, so make it a class of its own");
        }
        store.getOrComputeIfAbsent("property", name -> new Cleanup(SharedClusters::restoreProperty));
        var run = context.getRoot().getStore(NAMESPACE);
        run.getOrComputeIfAbsent(key, same -> new Cleanup(() -> SharedClusters.close(key)));
        return SharedClusters.get(key);
    }

    /** Keeps JUnit from closing a cluster for being {@link AutoCloseable}, which only some versions do. */
    record Held(Cluster cluster) {}

    /** JUnit closes this with its store: by the first interface before 5.13, and by the second since. */
    @SuppressWarnings("deprecation")
    record Cleanup(Runnable action) implements ExtensionContext.Store.CloseableResource, AutoCloseable {
        @Override
        public void close() {
            action.run();
        }
    }
}
