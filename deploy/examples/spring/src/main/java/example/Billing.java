package example;

import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.core.KafkaTemplate;

/** Writes an invoice for each order, at least once. With --billing.wait-for-write=false it can lose some. */
@SpringBootApplication
public class Billing {
    private final KafkaTemplate<String, String> kafka;
    private final boolean waitsForWrite;

    public Billing(KafkaTemplate<String, String> kafka, @Value("${billing.wait-for-write}") boolean waitsForWrite) {
        this.kafka = kafka;
        this.waitsForWrite = waitsForWrite;
    }

    @KafkaListener(topics = "orders")
    public void bill(ConsumerRecord<String, String> order) {
        var written = kafka.send("invoices", order.key(), order.value());
        // Spring commits the order's offset once this method has returned.
        if (waitsForWrite) {
            written.join();
        }
    }

    public static void main(String[] args) {
        SpringApplication.run(Billing.class, args);
    }
}
