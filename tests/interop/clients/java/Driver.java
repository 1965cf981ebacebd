import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.CooperativeStickyAssignor;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Drives kafka-clients. */
public final class Driver {
    private final BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    private final Map<String, Object> common = new HashMap<>();
    private final Map<String, KafkaProducer<String, String>> producers = new HashMap<>();

    public static void main(String[] args) throws Exception {
        new Driver(args[0], args.length > 1 ? args[1] : "").serve();
    }

    private Driver(String bootstrap, String option) {
        common.put("bootstrap.servers", bootstrap);
        System.getenv().forEach((name, value) -> {
            if (name.matches("SPRING_KAFKA_(SECURITY|PROPERTIES)_.*")) {
                common.put(name.replaceFirst("SPRING_KAFKA_(PROPERTIES_)?", "").toLowerCase().replace('_', '.'), value);
            }
        });
        String[] parts = option.split("=");
        common.putAll(switch (parts[0]) {
            case "kip-848" -> Map.of("group.protocol", "consumer");
            case "cooperative" -> Map.of("partition.assignment.strategy", CooperativeStickyAssignor.class.getName());
            case "static" -> Map.of("group.instance.id", parts[1]);
            default -> Map.of();
        });
    }

    private void serve() throws Exception {
        for (String line; (line = input.readLine()) != null;) {
            List<String> words = List.of(line.split(" "));
            switch (words.get(0)) {
                case "create" -> create(words.get(1));
                case "produce" -> produce(words.get(1), words.get(2), words.subList(3, words.size()));
                case "consume" -> consume(words.get(1), words.get(2));
                case "copy" -> copy(words.get(1), words.get(2), words.get(3));
                default -> throw new IllegalArgumentException(line);
            }
        }
        producers.values().forEach(KafkaProducer::close);
    }

    private Map<String, Object> with(Map<String, Object> more) {
        var settings = new HashMap<>(common);
        settings.putAll(more);
        return settings;
    }

    private void create(String topic) throws Exception {
        try (var admin = Admin.create(common)) {
            admin.createTopics(List.of(new NewTopic(topic, 3, (short) 3))).all().get();
        }
        System.out.println("created");
    }

    private KafkaProducer<String, String> producer(String setting, String value) {
        return new KafkaProducer<>(with(Map.of(setting, value)), new StringSerializer(), new StringSerializer());
    }

    private void produce(String topic, String codec, List<String> words) {
        var producer = producers.computeIfAbsent(codec, unused -> producer("compression.type", codec));
        for (String word : words) {
            producer.send(new ProducerRecord<>(topic, word, word),
                (unused, error) -> System.out.println(error == null ? "acked " + word : "failed " + word + " " + error));
        }
        producer.flush();
    }

    private void consume(String topic, String group) {
        var reader = new Thread(() -> {
            try {
                input.readLine();
            } catch (IOException error) {
                error.printStackTrace();
            }
        });
        reader.setDaemon(true);
        reader.start();
        var settings = with(Map.of("group.id", group, "auto.offset.reset", "earliest"));
        try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(topic), new Ownership());
            while (reader.isAlive()) {
                consumer.poll(Duration.ofMillis(100)).forEach(record -> System.out.println("record " + record.value()));
            }
        }
    }

    private void copy(String from, String to, String group) {
        var settings = with(Map.of(
            "group.id", group,
            "auto.offset.reset", "earliest",
            "enable.auto.commit", false,
            "isolation.level", "read_committed"));
        var producer = producer("transactional.id", group);
        producer.initTransactions();
        var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
        consumer.subscribe(List.of(from));
        while (true) {
            var records = consumer.poll(Duration.ofMillis(100));
            if (records.isEmpty()) {
                continue;
            }
            producer.beginTransaction();
            records.forEach(record -> producer.send(new ProducerRecord<>(to, record.key(), record.value())));
            producer.sendOffsetsToTransaction(records.nextOffsets(), consumer.groupMetadata());
            producer.commitTransaction();
            System.out.println("copied " + records.count());
        }
    }

    private static final class Ownership implements ConsumerRebalanceListener {
        private final Set<Integer> owned = new TreeSet<>();

        @Override
        public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
            partitions.forEach(it -> owned.remove(it.partition()));
            print();
        }

        @Override
        public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
            partitions.forEach(it -> owned.add(it.partition()));
            print();
        }

        private void print() {
            System.out.println(owned.stream().map(it -> " " + it).collect(Collectors.joining("", "owns", "")));
        }
    }
}
