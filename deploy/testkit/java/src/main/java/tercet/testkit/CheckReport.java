package tercet.testkit;

import java.util.Map;

/** What {@code tercet check} found. */
public final class CheckReport {
    private final Map<String, Object> answer;

    CheckReport(Map<String, Object> answer) {
        this.answer = answer;
    }

    /** False if a record was lost, replicas differ, or something could not be judged that was not expected. */
    public boolean ok() {
        return (Boolean) answer.get("ok");
    }

    /** False if anything could not be judged, expected or not. */
    public boolean complete() {
        return (Boolean) answer.get("complete");
    }

    /** How many records were acknowledged. */
    public long acknowledged() {
        return (Long) answer.get("acknowledged");
    }

    /** How many of those are gone. */
    public long lostRecords() {
        return (Long) answer.get("lost_records");
    }

    /** The findings, as the command prints them. */
    public String text() {
        return (String) answer.get("text");
    }

    @Override
    public String toString() {
        return text();
    }
}
