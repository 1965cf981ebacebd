package tercet.testkit;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URLEncoder;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * A running cluster, which ends when it is closed, or with this process at the latest. A method that fails throws
 * {@link TercetException}.
 *
 * <p>A target is {@code 3}, {@code broker-3}, {@code controller-2}, {@code controller}, {@code leader:orders-0},
 * {@code follower:orders-0}, {@code followers:orders-0}, {@code coordinator:GROUP} or
 * {@code transaction-coordinator:ID}. A partition is {@code orders-0}.
 */
public final class Cluster implements AutoCloseable {
    private final Supervisor supervisor;
    private final Duration waitTimeout;

    private Cluster(Supervisor supervisor, Duration waitTimeout) {
        this.supervisor = supervisor;
        this.waitTimeout = waitTimeout;
    }

    /** Starts a cluster on free ports, with any flags of {@code tercet up}, such as {@code --timing=kafka}. */
    public static Cluster start(String... flags) {
        return new Cluster(new Supervisor(List.of(flags)), Duration.ofSeconds(30));
    }

    /** Stops every node, and removes the data unless it was kept. */
    @Override
    public void close() {
        supervisor.close();
    }

    /** The same cluster, with waits that last this long and not 30 seconds. */
    public Cluster withWaitTimeout(Duration timeout) {
        return new Cluster(supervisor, timeout);
    }

    /** A client's {@code bootstrap.servers}. */
    public String bootstrap() {
        return (String) supervisor.ready.get("bootstrap");
    }

    /** A new map with all that a client needs to connect, as the first user if there are any. */
    public Map<String, Object> clientConfig() {
        return new HashMap<>(Json.object(get("client-config").get("java")));
    }

    /** The same for this user. */
    public Map<String, Object> clientConfig(String user) {
        return new HashMap<>(Json.object(get("client-config?user=" + URLEncoder.encode(user, UTF_8)).get("java")));
    }

    /** Whether a client needs more than {@link #bootstrap}. */
    boolean isSecured() {
        return !"PLAINTEXT".equals(supervisor.ready.get("security_protocol"));
    }

    /** The address of the control API. */
    public String controlUrl() {
        return (String) supervisor.ready.get("control");
    }

    /** Where the data is. */
    public Path dir() {
        return Path.of((String) supervisor.ready.get("dir"));
    }

    /** Keeps the data, and returns the recent events and where the data is. */
    public String postMortem() {
        try {
            post("keep", Map.of());
            var events = get("events/summary").get("text");
            return "Tercet's recent events:\n" + events + "Tercet's data is kept in " + dir();
        } catch (TercetException failure) {
            return "Tercet has no events to show: " + failure.getMessage();
        }
    }

    /** Any GET of the control API, such as {@code replicas?topic=orders}. Whole numbers come as {@code Long}. */
    public Map<String, Object> get(String route) {
        return supervisor.request(route, null);
    }

    /** Any POST of the control API, such as {@code why}. */
    public Map<String, Object> post(String route, Map<String, ?> body) {
        return supervisor.request(route, body);
    }

    /** Clients' requests of these kinds in order, or of all kinds but heartbeats and empty fetches. */
    public List<Map<?, ?>> trace(String... apis) {
        var trace = get(apis.length == 0 ? "trace" : "trace?api=" + URLEncoder.encode(String.join(",", apis), UTF_8));
        if (!trace.get("missed").equals(0L) || !trace.get("silent").equals(List.of())) {
            throw new AssertionError("the trace is incomplete: " + trace.get("missed") + " requests are gone, and "
                    + trace.get("silent") + " did not answer");
        }
        return objects(trace.get("requests"));
    }

    /** Who is connected, or has been, with the settings that their requests reveal. */
    public List<Map<?, ?>> clients() {
        return objects(get("clients").get("clients"));
    }

    private static List<Map<?, ?>> objects(Object list) {
        return ((List<?>) list).stream().<Map<?, ?>>map(it -> (Map<?, ?>) it).toList();
    }

    /** Runs a {@code tercet} command on this cluster, and returns what it printed. */
    public String run(String... args) {
        return supervisor.run(List.of(args));
    }

    /** Creates a topic with the cluster's defaults, unless one of that name exists. */
    public void createTopic(String name) {
        createTopic(Topic.named(name));
    }

    /** Creates a topic. If it exists already, it must match all that {@code topic} sets. */
    public void createTopic(Topic topic) {
        post("topics", topic.body);
    }

    /** Any fault of the control API, with any of its options, such as {@code one_way} or {@code for_ms}. */
    public Fault inject(String route, Map<String, ?> body) {
        return new Fault(this, post(route, body));
    }

    /** Stops its fetching as a follower. It still heartbeats, and serves what it leads. */
    public Fault stall(String target) {
        return inject("stall", Map.of("target", target));
    }

    /** SIGKILL. */
    public Fault kill(String target) {
        return inject("kill", Map.of("target", target));
    }

    /** Controlled shutdown. */
    public Fault stop(String target) {
        return inject("stop", Map.of("target", target));
    }

    /** SIGSTOP. */
    public Fault pause(String target) {
        return inject("pause", Map.of("target", target));
    }

    /** Kills it, and loses what it had not synced. */
    public Fault powercut(String target) {
        return inject("powercut", Map.of("target", target));
    }

    /** Kills a node, and loses its disk. */
    public Fault wipe(String target) {
        return inject("wipe", Map.of("target", target));
    }

    /** Cuts it from every other node, but not from clients. */
    public Fault isolate(String target) {
        return inject("isolate", Map.of("target", target));
    }

    /** Silences a link. Either side may be {@code clients}. */
    public Fault cut(String a, String b) {
        return inject("cut", Map.of("from", a, "to", b));
    }

    /** Delays each message on a link. Either side may be {@code clients}. */
    public Fault slow(String a, String b, Duration latency) {
        return inject("slow", Map.of("from", a, "to", b, "latency_ms", latency.toMillis()));
    }

    /** Its writes hit ENOSPC. */
    public Fault diskFull(String target) {
        return inject("disk", Map.of("target", target, "mode", "full"));
    }

    /** Its writes hit EIO. */
    public Fault diskFail(String target) {
        return inject("disk", Map.of("target", target, "mode", "fail"));
    }

    /** Its writes take longer. */
    public Fault diskSlow(String target, Duration latency) {
        return inject("disk", Map.of("target", target, "mode", "slow", "latency_ms", latency.toMillis()));
    }

    /** Interferes with clients' requests. */
    public Fault rule(Rule rule) {
        return inject("rule", rule.body);
    }

    /**
     * Has a broker, or {@code all}, show one that is {@code expired}, {@code wrong-name}, {@code untrusted} or
     * {@code rotated}, and closes its connections.
     */
    public Fault certificate(String target, String flaw) {
        return inject("certificate", Map.of("target", target, "flaw", flaw));
    }

    /** Refuses a user's logins, and closes its connections. */
    public Fault revoke(String user) {
        return inject("revoke", Map.of("user", user));
    }

    /** Takes an operation on a topic, such as {@code Write}, away from a user. */
    public Fault deny(String user, String operation, String topic) {
        return inject("deny", Map.of("user", user, "operation", operation, "topic", topic));
    }

    /** Lets a user write so many bytes a second to each broker, and read as many. */
    public Fault quota(String user, long rate) {
        return inject("quota", Map.of("user", user, "producer_byte_rate", rate, "consumer_byte_rate", rate));
    }

    /** Lifts every fault, and starts every node that is down. */
    public void heal() {
        post("heal", Map.of());
    }

    /** Expires a group's members now, forcing a rebalance. */
    public void evict(String group) {
        post("evict", Map.of("group", group));
    }

    /** Seals the active segment of every replica. */
    public void roll(String topic) {
        post("roll", Map.of("topic", topic));
    }

    /** Makes one pass of the cleaner on every replica. */
    public void compact(String topic) {
        post("compact", Map.of("topic", topic));
    }

    /** Applies retention on every replica. */
    public void retain(String topic) {
        post("retain", Map.of("topic", topic));
    }

    /** Ages all that is stored, and lets retention and the cleaner catch up. */
    public void warp(Duration by) {
        post("warp", Map.of("by_ms", by.toMillis()));
    }

    /** Waits until every node is up, every ISR is full and all brokers agree. */
    public void waitHealthy() {
        await("healthy", Map.of());
    }

    /** Waits until the ISR is exactly these brokers. */
    public void waitIsr(String partition, int... members) {
        await("isr", Map.of("partition", partition, "members", Arrays.stream(members).boxed().toList()));
    }

    /** Waits until the ISR has exactly so many members. */
    public void waitIsrSize(String partition, int size) {
        await("isr", Map.of("partition", partition, "size", size));
    }

    /** Waits until a broker is out of the ISR. */
    public void waitIsrWithout(String partition, int broker) {
        await("isr", Map.of("partition", partition, "without", broker));
    }

    /** Waits until the partition has a leader, and returns it. */
    public int waitLeader(String partition) {
        return ((Long) await("leader", Map.of("partition", partition)).get("leader")).intValue();
    }

    /** Waits until another broker leads the partition, and returns it. */
    public int waitLeaderOtherThan(String partition, int broker) {
        return ((Long) await("leader", Map.of("partition", partition, "not", broker)).get("leader")).intValue();
    }

    /** Waits until the leader's high watermark is {@code offset} or more. */
    public void waitHighWatermark(String partition, long offset) {
        await("high-watermark", Map.of("partition", partition, "offset", offset));
    }

    /** Waits until the leader's log start offset is {@code offset} or more. */
    public void waitLogStart(String partition, long offset) {
        await("log-start", Map.of("partition", partition, "offset", offset));
    }

    /** Waits until a group is stable with exactly so many members. */
    public void waitGroup(String group, int members) {
        await("group", Map.of("group", group, "members", members));
    }

    /** Waits until a group's lag is {@code lag} or less. */
    public void waitLag(String group, long lag) {
        await("lag", Map.of("group", group, "lag", lag));
    }

    /** Waits until a transactional id is in a state, such as {@code Ongoing} or {@code CompleteCommit}. */
    public void waitTransaction(String transactionalId, String state) {
        await("transaction", Map.of("transactional_id", transactionalId, "state", state));
    }

    Map<String, Object> await(String what, Map<String, ?> condition) {
        var body = new HashMap<String, Object>(condition);
        body.put("timeout_ms", waitTimeout.toMillis());
        return post("wait/" + what, body);
    }

    /** Throws {@link AssertionError} if an acknowledged record was lost, replicas differ or not all could be judged. */
    public void check() {
        checkExpectingDown();
    }

    /** As {@link #check}, but the replicas on these brokers need not be judged. */
    public void checkExpectingDown(String... targets) {
        var report = checkReportExpectingDown(targets);
        if (!report.ok()) {
            throw new AssertionError(report.text());
        }
    }

    /** What {@link #check} finds, for a test that expects a loss. */
    public CheckReport checkReport() {
        return checkReportExpectingDown();
    }

    /** What {@link #checkExpectingDown} finds. */
    public CheckReport checkReportExpectingDown(String... targets) {
        return new CheckReport(post("check", Map.of("expect_down", List.of(targets))));
    }
}
