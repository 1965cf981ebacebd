import java.util.List;
import java.util.Properties;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.processor.StateRestoreListener;

/**
 * Counts the words of the topic "lines" into the topic "counts", until standard input closes.
 * Takes a bootstrap list, a state directory, a processing guarantee and a group protocol.
 * Prints "restored N" for each partition of the store.
 */
public final class WordCount implements StateRestoreListener {
    public static void main(String[] args) throws Exception {
        var settings = new Properties();
        settings.put("bootstrap.servers", args[0]);
        settings.put("state.dir", args[1]);
        settings.put("processing.guarantee", args[2]);
        settings.put("application.id", "words");
        settings.put("default.key.serde", Serdes.StringSerde.class);
        settings.put("default.value.serde", Serdes.StringSerde.class);
        // Counts leave the cache at each commit, which is every 30 s by default.
        settings.put("commit.interval.ms", 100);
        settings.put("group.protocol", args[3]);
        if (args[3].equals("classic")) {
            // Streams does not leave its group when it closes, so its successor waits this long.
            settings.put("session.timeout.ms", 6000);
            settings.put("heartbeat.interval.ms", 1000);
        }

        var builder = new StreamsBuilder();
        builder.<String, String>stream("lines")
            .flatMapValues(line -> List.of(line.split(" ")))
            .groupBy((key, word) -> word)
            .count(Materialized.as("store"))
            .toStream()
            .mapValues(count -> count.toString())
            .to("counts", Produced.with(Serdes.String(), Serdes.String()));

        try (var streams = new KafkaStreams(builder.build(), settings)) {
            streams.setGlobalStateRestoreListener(new WordCount());
            streams.start();
            System.in.readAllBytes();
        }
    }

    @Override
    public void onRestoreStart(TopicPartition partition, String store, long start, long end) {}

    @Override
    public void onBatchRestored(TopicPartition partition, String store, long end, long count) {}

    @Override
    public void onRestoreEnd(TopicPartition partition, String store, long count) {
        System.out.println("restored " + count);
    }
}
