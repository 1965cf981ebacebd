import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.AcknowledgeType;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Copies the topic "jobs" to the topic "done" as a member of the share group "workers", until it is killed.
 * Takes a bootstrap list, and "careful" or "hasty". A hasty one accepts records before it has copied them.
 */
public final class Worker {
    private Worker() {}

    public static void main(String[] args) throws Exception {
        boolean isHasty = args[1].equals("hasty");
        Map<String, Object> reading = Map.of(
            "bootstrap.servers", args[0], "group.id", "workers", "share.acknowledgement.mode", "explicit");
        Map<String, Object> writing = Map.of("bootstrap.servers", args[0]);
        try (var consumer = new KafkaShareConsumer<>(reading, new StringDeserializer(), new StringDeserializer());
                var producer = new KafkaProducer<>(writing, new StringSerializer(), new StringSerializer())) {
            consumer.subscribe(List.of("jobs"));
            while (true) {
                var jobs = consumer.poll(Duration.ofMillis(200));
                jobs.forEach(job -> consumer.acknowledge(job, AcknowledgeType.ACCEPT));
                if (isHasty) {
                    consumer.commitSync();
                }
                for (var job : jobs) {
                    producer.send(new ProducerRecord<>("done", job.key(), job.value())).get();
                    System.out.println("record " + job.value());
                }
                consumer.commitSync();
            }
        }
    }
}
