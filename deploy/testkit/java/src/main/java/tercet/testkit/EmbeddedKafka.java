package tercet.testkit;

import java.lang.annotation.ElementType;
import java.lang.annotation.Inherited;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.junit.jupiter.api.extension.ExtendWith;

/**
 * Takes the place of Spring's annotation of this name: change only the import.
 *
 * <p>In a Spring test the cluster lasts as long as the context, and is in it as a {@link Cluster} and, where
 * spring-kafka-test is on the class path, as an {@code EmbeddedKafkaBroker}. In any other test it lasts as long as the
 * class, and either can be a parameter. {@code spring.embedded.kafka.brokers} has its address.
 */
@Target(ElementType.TYPE)
@Retention(RetentionPolicy.RUNTIME)
@Inherited
@ExtendWith(EmbeddedKafkaExtension.class)
public @interface EmbeddedKafka {
    /** The same as {@link #count}. */
    int value() default 1;

    /** How many brokers there are. */
    int count() default 1;

    /** Whether a broker that is stopped first hands over what it leads. */
    boolean controlledShutdown() default false;

    /** The brokers' ports, which must follow each other. 0 picks free ones. */
    int[] ports() default {0};

    /** How many partitions a topic has. */
    int partitions() default 2;

    /** The topics to create, each with a replica on every broker. */
    String[] topics() default {};

    /** Broker settings, each as {@code name=value}. Those that place a broker, such as listeners, are left out. */
    String[] brokerProperties() default {};

    /** A Spring resource with more broker settings, which {@link #brokerProperties} outrank. */
    String brokerPropertiesLocation() default "";

    /** One more property that is given the cluster's address. */
    String bootstrapServersProperty() default "spring.kafka.bootstrap-servers";

    /** How many seconds {@code EmbeddedKafkaBroker} waits for a consumer to get its partitions, if more than 30. */
    int adminTimeout() default 10;

    /** Any other flags of {@code tercet up}, such as {@code --racks=a,b,c}. */
    String[] flags() default {};
}
