package tercet.testkit;

import java.util.Properties;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionConfigurationException;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.ExtensionContext.Namespace;
import org.junit.jupiter.api.extension.ParameterContext;
import org.junit.jupiter.api.extension.ParameterResolver;
import org.junit.platform.commons.support.AnnotationSupport;
import org.opentest4j.TestAbortedException;

/** Serves {@link EmbeddedKafka} where Spring does not. */
final class EmbeddedKafkaExtension implements BeforeEachCallback, AfterEachCallback, ParameterResolver {
    /** The test classes whose cluster is in their Spring context. */
    static final Set<Class<?>> LEFT_TO_SPRING = ConcurrentHashMap.newKeySet();

    private static final Namespace NAMESPACE = Namespace.create(EmbeddedKafkaExtension.class);

    @Override
    public void beforeEach(ExtensionContext context) {
        if (!LEFT_TO_SPRING.contains(context.getRequiredTestClass())) {
            cluster(context);
        }
    }

    @Override
    public void afterEach(ExtensionContext context) {
        var started = context.getStore(NAMESPACE).get("cluster", EmbeddedCluster.class);
        var failure = context.getExecutionException().filter(it -> !(it instanceof TestAbortedException));
        if (started != null && failure.isPresent()) {
            System.err.println(started.cluster().recentEvents());
        }
    }

    @Override
    public boolean supportsParameter(ParameterContext parameter, ExtensionContext context) {
        var type = parameter.getParameter().getType();
        return (type == Cluster.class || type.getName().equals(EmbeddedCluster.BROKER_TYPE))
                && !LEFT_TO_SPRING.contains(context.getRequiredTestClass());
    }

    @Override
    public Object resolveParameter(ParameterContext parameter, ExtensionContext context) {
        var started = cluster(context);
        return parameter.getParameter().getType() == Cluster.class ? started.cluster() : EmbeddedBroker.of(started);
    }

    /** It is kept by the nearest class that has the annotation. */
    private static EmbeddedCluster cluster(ExtensionContext context) {
        var annotation = AnnotationSupport.findAnnotation(context.getRequiredTestClass(), EmbeddedKafka.class);
        if (annotation.isEmpty() || context.getElement().filter(Class.class::isInstance).isEmpty()) {
            return cluster(context.getParent().orElseThrow());
        }
        if (!annotation.get().brokerPropertiesLocation().isEmpty()) {
            throw new ExtensionConfigurationException("brokerPropertiesLocation needs a Spring context; here, write "
                    + "flags = \"--properties=FILE\"");
        }
        var store = context.getStore(NAMESPACE);
        var started = store.getOrComputeIfAbsent(annotation.get(), it -> start(it, store), EmbeddedCluster.class);
        store.put("cluster", started);
        return started;
    }

    private static EmbeddedCluster start(EmbeddedKafka annotation, ExtensionContext.Store store) {
        var started = EmbeddedCluster.start(annotation, new Properties(), UnaryOperator.identity());
        store.put(started.cluster(), new TercetExtension.Cleanup(started.cluster()::close));
        started.properties().forEach((name, value) -> {
            var before = System.setProperty(name, value.toString());
            store.put(name, new TercetExtension.Cleanup(() -> System.getProperties().compute(name, (a, b) -> before)));
        });
        return started;
    }
}
