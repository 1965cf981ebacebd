package tercet.testkit;

import java.util.List;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeAllCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.ExtensionContext.Namespace;
import org.junit.jupiter.api.extension.ParameterContext;
import org.junit.jupiter.api.extension.ParameterResolver;
import org.opentest4j.TestAbortedException;

/**
 * Gives tests a {@link Cluster} as a parameter. A failed test prints the recent events and keeps the data.
 *
 * <p>Register {@link #perTest} or {@link #shared} in a static field with {@code @RegisterExtension}.
 * {@code @ExtendWith(TercetExtension.class)} means {@code perTest()}.
 */
public final class TercetExtension
        implements BeforeAllCallback, BeforeEachCallback, AfterEachCallback, ParameterResolver {
    private static final Namespace NAMESPACE = Namespace.create(TercetExtension.class);

    private final boolean shared;
    private final List<String> flags;

    /** As {@code perTest()}. */
    public TercetExtension() {
        this(false);
    }

    private TercetExtension(boolean shared, String... flags) {
        this.shared = shared;
        this.flags = List.of(flags);
    }

    /** A new cluster for each test, with any flags of {@code tercet up}. */
    public static TercetExtension perTest(String... flags) {
        return new TercetExtension(false, flags);
    }

    /**
     * One cluster for all the classes of a run that give the same flags. Its address is in the system property
     * {@code spring.kafka.bootstrap-servers}. After each test it is healed, but its topics and groups remain. Its
     * tests must not run in parallel.
     */
    public static TercetExtension shared(String... flags) {
        return new TercetExtension(true, flags);
    }

    @Override
    public void beforeAll(ExtensionContext context) {
        if (shared) {
            cluster(context);
        }
    }

    @Override
    public void beforeEach(ExtensionContext context) {
        cluster(context);
    }

    @Override
    public void afterEach(ExtensionContext context) {
        var held = store(context).get(flags, Held.class);
        if (held == null) {
            return;
        }
        if (context.getExecutionException().filter(it -> !(it instanceof TestAbortedException)).isPresent()) {
            System.err.println(held.cluster.postMortem());
        }
        if (shared) {
            held.cluster.heal();
            held.cluster.waitHealthy();
        }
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

    private ExtensionContext.Store store(ExtensionContext context) {
        return shared ? context.getRoot().getStore(NAMESPACE) : context.getStore(NAMESPACE.append("per test"));
    }

    private Cluster cluster(ExtensionContext context) {
        var held = store(context).get(flags, Held.class);
        if (held == null) {
            held = new Held(Cluster.start(flags.toArray(String[]::new)));
            store(context).put(flags, held);
        }
        if (shared) {
            System.setProperty("spring.kafka.bootstrap-servers", held.cluster.bootstrap());
        }
        return held.cluster;
    }

    /** JUnit closes this with its store: by the first interface before 5.13, and by the second since. */
    @SuppressWarnings("deprecation")
    private record Held(Cluster cluster) implements ExtensionContext.Store.CloseableResource, AutoCloseable {
        @Override
        public void close() {
            cluster.close();
        }
    }
}
