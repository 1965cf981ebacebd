package tercet.testkit;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Instant;
import java.util.Base64;
import java.util.List;
import java.util.Map;

/** A record that was read. Its key and its value may be null. */
public record StoredRecord(
        int partition, long offset, Instant timestamp, byte[] key, byte[] value, List<Header> headers) {

    /** Its value may be null. */
    public record Header(String key, byte[] value) {}

    /** The key, as UTF-8. */
    public String keyText() {
        return key == null ? null : new String(key, UTF_8);
    }

    /** The value, as UTF-8. */
    public String valueText() {
        return value == null ? null : new String(value, UTF_8);
    }

    static StoredRecord of(Map<?, ?> found) {
        var at = NewRecord.Position.of(found);
        var time = Instant.ofEpochMilli((Long) found.get("timestamp"));
        var headers = Json.list(found.get("headers")).stream().map(Json::object);
        return new StoredRecord(at.partition(), at.offset(), time, bytes(found, "key"), bytes(found, "value"),
                headers.map(it -> new Header((String) it.get("key"), bytes(it, "value"))).toList());
    }

    private static byte[] bytes(Map<?, ?> found, String name) {
        if (found.get(name) instanceof String text) {
            return text.getBytes(UTF_8);
        }
        return found.get(name + "_base64") instanceof String binary ? Base64.getDecoder().decode(binary) : null;
    }
}
