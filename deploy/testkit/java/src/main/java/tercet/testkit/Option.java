package tercet.testkit;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import java.net.URLEncoder;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;

/** Adds to a call. One that the call does not take fails it, with a message that names those it does. */
public final class Option {
    private final String name;
    private final Object value;

    private Option(String name, Object value) {
        this.name = name;
        this.value = value;
    }

    static Map<String, Object> over(Map<String, ?> body, Option... options) {
        var all = new HashMap<String, Object>(body);
        for (var option : options) {
            all.put(option.name, option.value);
        }
        return all;
    }

    static String query(Map<String, ?> given, Option... options) {
        var pairs = over(given, options).entrySet().stream();
        return pairs.map(it -> it.getKey() + "=" + URLEncoder.encode(it.getValue().toString(), UTF_8))
                .collect(joining("&", "?", ""));
    }

    /** Heals a fault by itself after so long. */
    public static Option lasting(Duration span) {
        return new Option("for_ms", span.toMillis());
    }

    /** Narrows a stall, a denial or a trace to a topic. */
    public static Option topic(String name) {
        return new Option("topic", name);
    }

    /** Narrows a stall or a read to a partition. */
    public static Option partition(int number) {
        return new Option("partition", number);
    }

    /** Has a power cut keep a random part of what was not synced. */
    public static Option torn() {
        return new Option("torn", true);
    }

    /** Spares what goes from the second end of a link to the first. */
    public static Option oneWay() {
        return new Option("one_way", true);
    }

    /** Delays each message on a slow link by up to so much more. */
    public static Option jitter(Duration span) {
        return new Option("jitter_ms", span.toMillis());
    }

    /** Loses so many messages in a hundred on a slow link. */
    public static Option lossPercent(int number) {
        return new Option("loss_percent", number);
    }

    /** Limits a slow link to so many bytes a second. */
    public static Option rate(long number) {
        return new Option("rate", number);
    }

    /** Lets a full disk hold so much. */
    public static Option atBytes(long number) {
        return new Option("at_bytes", number);
    }

    /** Spares open connections from a certificate or a revocation. */
    public static Option keepConnections() {
        return new Option("keep_connections", true);
    }

    /** Narrows a denial to an operation, such as Write. */
    public static Option operation(String name) {
        return new Option("operation", name);
    }

    /** Narrows a denial or a trace to a group. */
    public static Option group(String name) {
        return new Option("group", name);
    }

    /** Narrows a denial or a trace to a transactional id. */
    public static Option transactionalId(String name) {
        return new Option("transactional_id", name);
    }

    /** Aims a denial at the cluster. */
    public static Option clusterResource() {
        return new Option("cluster", true);
    }

    /** Names the user of a quota, a trace or a client's settings. */
    public static Option user(String name) {
        return new Option("user", name);
    }

    /** Narrows a quota or a trace to a client id. */
    public static Option clientId(String name) {
        return new Option("client_id", name);
    }

    /** A quota on writing, in bytes a second. */
    public static Option produceRate(long number) {
        return new Option("producer_byte_rate", number);
    }

    /** A quota on reading, in bytes a second. */
    public static Option consumeRate(long number) {
        return new Option("consumer_byte_rate", number);
    }

    /** A quota on a thread's time. */
    public static Option requestPercentage(int number) {
        return new Option("request_percentage", number);
    }

    /** Narrows an eviction to a member, instance or client id. */
    public static Option member(String name) {
        return new Option("member", name);
    }

    /** Chooses how a client logs in, such as SCRAM-SHA-512. */
    public static Option mechanism(String name) {
        return new Option("mechanism", name);
    }

    /** Chooses the listener that a client connects to. */
    public static Option listener(String name) {
        return new Option("listener", name);
    }

    /** Narrows a trace to these kinds of request, such as Produce,Fetch. */
    public static Option apis(String name) {
        return new Option("api", name);
    }

    /** Narrows a trace to the requests that failed. */
    public static Option errors() {
        return new Option("errors", true);
    }

    /** Begins the read of a partition at an offset. */
    public static Option from(long number) {
        return new Option("from", number);
    }

    /** Has a read wait for at least so many records. */
    public static Option count(int number) {
        return new Option("count", number);
    }

    /** Has a read include aborted and open transactions. */
    public static Option uncommitted() {
        return new Option("uncommitted", true);
    }

    /** Where an added broker goes. */
    public static Option rack(String name) {
        return new Option("rack", name);
    }

    /** Moves a broker's replicas away before it is removed. */
    public static Option drain() {
        return new Option("drain", true);
    }

    /** Restarts one node at a time, waiting for health each time. */
    public static Option rolling() {
        return new Option("rolling", true);
    }

    /** Limits a removal, each wait of a rolling restart, or a read. */
    public static Option timeout(Duration span) {
        return new Option("timeout_ms", span.toMillis());
    }
}
