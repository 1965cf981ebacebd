package tercet.testkit;

import java.time.Duration;
import java.util.HashMap;
import java.util.Map;

/** Which requests to interfere with, and how. It needs one action, such as error or delay. */
public final class Rule {
    final Map<String, Object> body;

    private Rule(Map<String, Object> body) {
        this.body = body;
    }

    /** Matches the requests of an API, such as {@code Produce}. */
    public static Rule on(String api) {
        return new Rule(Map.of("api", api));
    }

    /** Only at this broker. */
    public Rule broker(String target) {
        return with("broker", target);
    }

    /** Only for this topic. */
    public Rule topic(String topic) {
        return with("topic", topic);
    }

    /** Only for this group. */
    public Rule group(String group) {
        return with("group", group);
    }

    /** Only requests that name this transactional id. */
    public Rule transactionalId(String transactionalId) {
        return with("transactional_id", transactionalId);
    }

    /** Only from this client. */
    public Rule clientId(String clientId) {
        return with("client_id", clientId);
    }

    /** Only from this user. */
    public Rule user(String user) {
        return with("user", user);
    }

    /** Lets the first so many matches at each broker pass. */
    public Rule skip(long count) {
        return with("skip", count);
    }

    /** Fires at most so often at each broker. */
    public Rule times(long count) {
        return with("times", count);
    }

    /** Counts {@code skip} and {@code times} over all brokers together. */
    public Rule clusterWide() {
        return with("cluster_wide", true);
    }

    /** Only for this partition of the topic. */
    public Rule partition(int number) {
        return with("partition", number);
    }

    /** Only so many in a hundred, at random. */
    public Rule percent(int percent) {
        return with("percent", percent);
    }

    /** Keeps the request until the rule is healed. */
    public Rule hold() {
        return with("hold", true);
    }

    /** Answers with this throttle time, and reads nothing more from the connection until it is over. */
    public Rule throttle(Duration time) {
        return with("throttle_ms", time.toMillis());
    }

    /** Answers with an error, such as {@code NOT_ENOUGH_REPLICAS}. */
    public Rule error(String name) {
        return with("error", name);
    }

    /** Carries the request out before answering with the error, or before holding the answer. */
    public Rule afterApply() {
        return with("after_apply", true);
    }

    /** Waits before carrying the request out. */
    public Rule delay(Duration delay) {
        return with("delay_ms", delay.toMillis());
    }

    /** Closes the connection. */
    public Rule dropRequest() {
        return with("drop_request", true);
    }

    /** Carries the request out, and closes the connection. */
    public Rule dropResponse() {
        return with("drop_response", true);
    }

    private Rule with(String name, Object value) {
        var changed = new HashMap<>(body);
        changed.put(name, value);
        return new Rule(changed);
    }
}
