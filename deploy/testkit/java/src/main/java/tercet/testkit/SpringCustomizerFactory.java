package tercet.testkit;

import java.lang.reflect.Field;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.platform.commons.support.AnnotationSupport;
import org.junit.platform.commons.support.ModifierSupport;
import org.junit.platform.commons.support.ReflectionSupport;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.core.env.MapPropertySource;
import org.springframework.core.env.StandardEnvironment;
import org.springframework.test.context.ContextConfigurationAttributes;
import org.springframework.test.context.ContextCustomizer;
import org.springframework.test.context.ContextCustomizerFactory;
import org.springframework.test.context.MergedContextConfiguration;

/**
 * Gives a Spring test's context the address of that test's shared cluster. Spring finds this class through
 * {@code spring.factories}, and without Spring it is never loaded.
 *
 * <p>The system property is not enough. Spring reuses one context for all classes of the same configuration, so it
 * would keep the first cluster's address. A customizer is part of the key under which it caches a context.
 */
final class SpringCustomizerFactory implements ContextCustomizerFactory {
    @Override
    public ContextCustomizer createContextCustomizer(Class<?> testClass, List<ContextConfigurationAttributes> unused) {
        for (var type = testClass; type != null; type = outerClassOf(type)) {
            for (var field : AnnotationSupport.findAnnotatedFields(type, RegisterExtension.class)) {
                if (staticValue(field) instanceof TercetExtension extension && extension.shared) {
                    return new Customizer(SharedClusters.get(extension.key));
                }
            }
        }
        SharedClusters.UNKNOWN_TO_SPRING.add(testClass);
        return null;
    }

    /** The first user's settings, as Spring Boot's properties. */
    static Map<String, Object> security(Cluster cluster) {
        var properties = new HashMap<String, Object>();
        if (cluster.isSecured()) {
            var settings = cluster.clientConfig();
            settings.remove("bootstrap.servers");
            settings.forEach((name, value) -> properties.put("spring.kafka.properties." + name, value));
        }
        return properties;
    }

    /** A {@code @Nested} class has the extensions of the class around it. */
    private static Class<?> outerClassOf(Class<?> type) {
        return ModifierSupport.isStatic(type) ? null : type.getEnclosingClass();
    }

    private static Object staticValue(Field field) {
        if (!ModifierSupport.isStatic(field)) {
            return null;
        }
        return ReflectionSupport.tryToReadFieldValue(field, null).getOrThrow(IllegalStateException::new);
    }

    /** Equal for the same cluster. */
    private record Customizer(Cluster cluster) implements ContextCustomizer {
        @Override
        public void customizeContext(ConfigurableApplicationContext context, MergedContextConfiguration unused) {
            var properties = security(cluster);
            properties.put(SharedClusters.PROPERTY, cluster.bootstrap());
            var source = new MapPropertySource("tercet", properties);
            var sources = context.getEnvironment().getPropertySources();
            // Just above the system properties, so that a test's own properties still win.
            sources.addBefore(StandardEnvironment.SYSTEM_PROPERTIES_PROPERTY_SOURCE_NAME, source);
        }
    }
}
