package example;

import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import tercet.testkit.Cluster;
import tercet.testkit.TercetExtension;

class OrdersTest {
    @RegisterExtension
    static final TercetExtension TERCET = TercetExtension.perTest();

    static void placeOrder(String bootstrap) throws Exception {
        Map<String, Object> config = Map.of("bootstrap.servers", bootstrap);
        try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
            producer.send(new ProducerRecord<>("orders", "tea")).get();
        }
    }

    @Test
    void ordersSurviveAStalledFollower(Cluster tercet) throws Exception {
        tercet.createTopic("orders");
        try (var stall = tercet.stall("follower:orders-0")) {
            placeOrder(tercet.bootstrap());
            tercet.waitIsrWithout("orders-0", stall.broker());
        }
        tercet.waitHealthy();
        tercet.waitHighWatermark("orders-0", 1);
        tercet.check();
    }
}
