package tercet.testkit;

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
 * {@code follower:orders-0}, {@code followers:orders-0}, {@code rack:NAME}, {@code coordinator:GROUP} or
 * {@code transaction-coordinator:ID}; or a list of them, as in {@code 1,2}. A partition is {@code orders-0}.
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
    public Map<String, Object> clientConfig(Option... options) {
        return new HashMap<>(Json.object(get("client-config" + Option.query(Map.of(), options)).get("java")));
    }

    /** The same for this user. */
    public Map<String, Object> clientConfig(String user) {
        return clientConfig(Option.user(user));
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
            return recentEvents() + "Tercet's data is kept in " + dir();
        } catch (TercetException failure) {
            return "Tercet has no events to show: " + failure.getMessage();
        }
    }

    /** As a failed test prints them. */
    public String recentEvents() {
        try {
            return "Tercet's recent events:\n" + get("events/summary").get("text");
        } catch (TercetException failure) {
            return "Tercet has no events to show: " + failure.getMessage() + "\n";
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
        return apis.length == 0 ? traceWith() : traceWith(Option.apis(String.join(",", apis)));
    }

    /** The requests that the options select, in order. */
    public List<Map<?, ?>> traceWith(Option... options) {
        var trace = get("trace" + Option.query(Map.of(), options));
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

    /** Any fault of the control API, with any of its options. */
    public Fault inject(String route, Map<String, ?> body, Option... options) {
        return new Fault(this, post(route, Option.over(body, options)));
    }

    /** Stops its fetching as a follower. It still heartbeats, and serves what it leads. */
    public Fault stall(String target, Option... options) {
        return inject("stall", Map.of("target", target), options);
    }

    /** SIGKILL. */
    public Fault kill(String target, Option... options) {
        return inject("kill", Map.of("target", target), options);
    }

    /** Controlled shutdown. */
    public Fault stop(String target, Option... options) {
        return inject("stop", Map.of("target", target), options);
    }

    /** SIGSTOP. */
    public Fault pause(String target, Option... options) {
        return inject("pause", Map.of("target", target), options);
    }

    /** Kills it, and loses what it had not synced. */
    public Fault powercut(String target, Option... options) {
        return inject("powercut", Map.of("target", target), options);
    }

    /** Kills a node, and loses its disk. */
    public Fault wipe(String target, Option... options) {
        return inject("wipe", Map.of("target", target), options);
    }

    /** Cuts it from every other node, but not from clients. */
    public Fault isolate(String target, Option... options) {
        return inject("isolate", Map.of("target", target), options);
    }

    /** Silences a link. Either side may be {@code clients}. */
    public Fault cut(String a, String b, Option... options) {
        return inject("cut", Map.of("from", a, "to", b), options);
    }

    /** Delays each message on a link, unless the latency is zero. Either side may be {@code clients}. */
    public Fault slow(String a, String b, Duration latency, Option... options) {
        var link = new HashMap<String, Object>(Map.of("from", a, "to", b));
        link.put("latency_ms", latency.isZero() ? null : latency.toMillis());
        return inject("slow", link, options);
    }

    /** Its writes hit ENOSPC. */
    public Fault diskFull(String target, Option... options) {
        return inject("disk", Map.of("target", target, "mode", "full"), options);
    }

    /** Its writes hit EIO. */
    public Fault diskFail(String target, Option... options) {
        return inject("disk", Map.of("target", target, "mode", "fail"), options);
    }

    /** Its writes take longer. */
    public Fault diskSlow(String target, Duration latency, Option... options) {
        return inject("disk", Map.of("target", target, "mode", "slow", "latency_ms", latency.toMillis()), options);
    }

    /** Interferes with clients' requests. */
    public Fault rule(Rule rule, Option... options) {
        return inject("rule", rule.body, options);
    }

    /**
     * Has a broker, or {@code all}, show one that is {@code expired}, {@code wrong-name}, {@code untrusted} or
     * {@code rotated}, and closes its connections.
     */
    public Fault certificate(String target, String flaw, Option... options) {
        return inject("certificate", Map.of("target", target, "flaw", flaw), options);
    }

    /** Refuses a user's logins, and closes its connections. */
    public Fault revoke(String user, Option... options) {
        return inject("revoke", Map.of("user", user), options);
    }

    /** Takes an operation on a topic, such as {@code Write}, away from a user. */
    public Fault deny(String user, String operation, String topic, Option... options) {
        return inject("deny", Map.of("user", user, "operation", operation, "topic", topic), options);
    }

    /** Lets a user write so many bytes a second to each broker, and read as many. */
    public Fault quota(String user, long rate, Option... options) {
        var rates = Map.of("user", user, "producer_byte_rate", rate, "consumer_byte_rate", rate);
        return inject("quota", rates, options);
    }

    /** Takes away from a user what the options name: a resource, and an operation or else all. */
    public Fault denyWith(String user, Option... options) {
        return inject("deny", Map.of("user", user), options);
    }

    /** Sets the quota that the options describe. */
    public Fault quotaWith(Option... options) {
        return inject("quota", Map.of(), options);
    }

    /** Lifts every fault, and starts every node that is down. */
    public void heal() {
        post("heal", Map.of());
    }

    /** Expires a group's members now, forcing a rebalance. */
    public void evict(String group, Option... options) {
        post("evict", Option.over(Map.of("group", group), options));
    }

    /** Starts a node that is down. */
    public void startNode(String target) {
        post("start", Map.of("target", target));
    }

    /** Lets a paused node run again. */
    public void resume(String target) {
        post("resume", Map.of("target", target));
    }

    /** Starts one more broker, and returns its id. */
    public int addBroker(Option... options) {
        return ((Long) post("add-broker", Option.over(Map.of(), options)).get("id")).intValue();
    }

    /** Takes a broker out for good. It must have no replicas, unless {@link Option#drain} is to move them first. */
    public void removeBroker(String target, Option... options) {
        post("remove-broker", Option.over(Map.of("target", target), options));
    }

    /** Stops nodes, or {@code all}, and starts them again. */
    public void restart(String target, Option... options) {
        post("restart", Option.over(Map.of("target", target), options));
    }

    /** Keeps the whole cluster's state. */
    public void snapshot(String name) {
        post("snapshot", Map.of("name", name));
    }

    /** Frees its name and its room. */
    public void deleteSnapshot(String name) {
        post("delete-snapshot", Map.of("name", name));
    }

    /** Goes back to a snapshot, on the same ports. */
    public void restore(String name) {
        post("restore", Map.of("name", name));
    }

    /** Goes back to how the cluster began, on the same ports. */
    public void reset() {
        post("reset", Map.of());
    }

    /** Writes records with acks=all, and returns where each went. */
    public List<NewRecord.Position> produce(String topic, NewRecord... records) {
        var written = Arrays.stream(records).map(it -> it.body).toList();
        var produced = post("produce", Map.of("topic", topic, "records", written));
        return objects(produced.get("positions")).stream().map(NewRecord.Position::of).toList();
    }

    /** A topic's committed records, by partition and offset. */
    public List<StoredRecord> read(String topic, Option... options) {
        var query = Option.query(Map.of("topic", topic, "timeout_ms", waitTimeout.toMillis()), options);
        return objects(get("records" + query).get("records")).stream().map(StoredRecord::of).toList();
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
