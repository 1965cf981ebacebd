package tercet.testkit;

import java.util.ArrayList;
import java.util.Map;

/** A failure, in the cluster's own words. After a timeout they go on to the last state and recent events. */
public final class TercetException extends RuntimeException {
    private static final long serialVersionUID = 1;

    private final String kind;

    TercetException(String kind, String message, Throwable cause) {
        super(message, cause);
        this.kind = kind;
    }

    static TercetException refusal(Map<String, Object> error) {
        var lines = new ArrayList<String>();
        lines.add((String) error.get("message"));
        Json.list(error.get("last_state")).forEach(line -> lines.add((String) line));
        lines.addAll(Json.column(error.get("recent_events"), "text", String.class));
        if (error.get("folded") instanceof String folded) {
            lines.add(folded);
        }
        return new TercetException((String) error.get("kind"), String.join("\n  ", lines), null);
    }

    /** The control API's, such as {@code timed_out}, or else {@code not_installed} or {@code unreachable}. */
    public String kind() {
        return kind;
    }
}
