package tercet.testkit;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Properties;
import org.springframework.beans.factory.support.DefaultSingletonBeanRegistry;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.core.env.MapPropertySource;
import org.springframework.core.env.StandardEnvironment;
import org.springframework.core.io.support.PropertiesLoaderUtils;
import org.springframework.test.context.ContextConfigurationAttributes;
import org.springframework.test.context.ContextCustomizer;
import org.springframework.test.context.ContextCustomizerFactory;
import org.springframework.test.context.MergedContextConfiguration;
import org.springframework.test.context.TestContextAnnotationUtils;
import org.springframework.util.ClassUtils;

/** Serves {@link EmbeddedKafka} in a Spring test. Spring finds this class through {@code spring.factories}. */
final class EmbeddedKafkaCustomizerFactory implements ContextCustomizerFactory {
    @Override
    public ContextCustomizer createContextCustomizer(Class<?> testClass, List<ContextConfigurationAttributes> unused) {
        var annotation = TestContextAnnotationUtils.findMergedAnnotation(testClass, EmbeddedKafka.class);
        if (annotation == null) {
            return null;
        }
        EmbeddedKafkaExtension.LEFT_TO_SPRING.add(testClass);
        return new Customizer(annotation);
    }

    /** Equal for equal annotations, whose tests then share a context and its cluster. */
    private record Customizer(EmbeddedKafka annotation) implements ContextCustomizer {
        @Override
        public void customizeContext(ConfigurableApplicationContext context, MergedContextConfiguration unused) {
            var environment = context.getEnvironment();
            var started = EmbeddedCluster.start(annotation, settings(context), environment::resolvePlaceholders);
            var beans = context.getBeanFactory();
            beans.registerSingleton("tercet", started.cluster());
            // The first to be registered is the last to be closed, after the clients.
            ((DefaultSingletonBeanRegistry) beans).registerDisposableBean("tercet", started.cluster()::close);
            if (ClassUtils.isPresent(EmbeddedCluster.BROKER_TYPE, Customizer.class.getClassLoader())) {
                beans.registerSingleton("embeddedKafka", EmbeddedBroker.of(started));
            }
            var properties = started.properties();
            properties.putAll(SpringCustomizerFactory.security(started.cluster()));
            environment.getPropertySources().addBefore(
                    StandardEnvironment.SYSTEM_PROPERTIES_PROPERTY_SOURCE_NAME,
                    new MapPropertySource("tercet-embedded", properties));
        }

        private Properties settings(ConfigurableApplicationContext context) {
            var location = context.getEnvironment().resolvePlaceholders(annotation.brokerPropertiesLocation());
            try {
                return location.isEmpty()
                        ? new Properties()
                        : PropertiesLoaderUtils.loadProperties(context.getResource(location));
            } catch (IOException cause) {
                throw new UncheckedIOException("cannot read the brokerPropertiesLocation " + location, cause);
            }
        }
    }
}
