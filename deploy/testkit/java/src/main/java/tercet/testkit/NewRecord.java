package tercet.testkit;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Instant;
import java.util.ArrayList;
import java.util.Base64;
import java.util.HashMap;
import java.util.Map;

/** A record to write. A text stands for its UTF-8 bytes. */
public final class NewRecord {
    final Map<String, Object> body;

    private NewRecord(Map<String, Object> body) {
        this.body = body;
    }

    /** Where a record was written. */
    public record Position(int partition, long offset) {
        static Position of(Map<?, ?> found) {
            return new Position(((Long) found.get("partition")).intValue(), (Long) found.get("offset"));
        }
    }

    /** A record with this value. */
    public static NewRecord of(String value) {
        return of(bytes(value));
    }

    /** A record with this value. */
    public static NewRecord of(byte[] value) {
        return new NewRecord(valueField(value));
    }

    /** A record with this key and no value. */
    public static NewRecord tombstone(String key) {
        return new NewRecord(valueField(null)).key(key);
    }

    /** Its key, whose hash chooses the partition. */
    public NewRecord key(String key) {
        return key(bytes(key));
    }

    /** Its key, whose hash chooses the partition. */
    public NewRecord key(byte[] key) {
        return with("key_base64", key == null ? null : Base64.getEncoder().encodeToString(key));
    }

    /** One more header. */
    public NewRecord header(String name, String value) {
        return header(name, bytes(value));
    }

    /** One more header. */
    public NewRecord header(String name, byte[] value) {
        var header = valueField(value);
        header.put("key", name);
        var headers = new ArrayList<Object>(Json.list(body.get("headers")));
        headers.add(header);
        return with("headers", headers);
    }

    /** Its partition, whatever its key. */
    public NewRecord partition(int number) {
        return with("partition", number);
    }

    /** Its timestamp, if that is not to be now. */
    public NewRecord timestamp(Instant time) {
        return with("timestamp", time.toEpochMilli());
    }

    private static byte[] bytes(String text) {
        return text == null ? null : text.getBytes(UTF_8);
    }

    private static Map<String, Object> valueField(byte[] value) {
        var field = new HashMap<String, Object>();
        if (value == null) {
            field.put("value", null);
        } else {
            field.put("value_base64", Base64.getEncoder().encodeToString(value));
        }
        return field;
    }

    private NewRecord with(String name, Object value) {
        var changed = new HashMap<>(body);
        changed.put(name, value);
        return new NewRecord(changed);
    }
}
