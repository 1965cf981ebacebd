//! The broker settings that Tercet obeys, besides those of groups and the defaults of topic settings.

use super::{INT_MAX, LONG_MAX};
use crate::Type::{Boolean, Double, Int, Long, Short, String};
use crate::definition::Definition as Row;
use crate::definition::Valid::{Between, OneOf};

const MINUTE_MS: i64 = 60_000;
const HOUR_MS: i64 = 60 * MINUTE_MS;

pub(super) static OWN: &[Row] = &[
    // Topics.
    Row::new("auto.create.topics.enable", Boolean, "Whether asking for a missing topic's metadata creates it.")
        .default("true"),
    Row::new("default.replication.factor", Int, "How many replicas a topic gets unless it says.")
        .default("1")
        .at_least(1),
    Row::new("delete.topic.enable", Boolean, "Whether topics may be deleted.").default("true"),
    Row::new("num.partitions", Int, "How many partitions a topic gets unless it says.").default("1").at_least(1),
    // Logs.
    Row::new("log.flush.offset.checkpoint.interval.ms", Int, "How often the logs' recovery points are saved.")
        .default("60000")
        .at_least(1),
    Row::new("log.flush.scheduler.interval.ms", Long, "Stands in for log.flush.interval.ms while that is unset.")
        .default(LONG_MAX)
        .at_least(1),
    Row::new("log.retention.hours", Int, "Stands in for log.retention.minutes while that is unset.").default("168"),
    Row::new("log.retention.minutes", Int, "Stands in for log.retention.ms while that is unset."),
    Row::new("log.roll.hours", Int, "Stands in for log.roll.ms while that is unset.").default("168").at_least(1),
    Row::new("log.roll.jitter.hours", Int, "Stands in for log.roll.jitter.ms while that is unset.")
        .default("0")
        .at_least(0),
    Row::new("producer.id.expiration.ms", Int, "How long a silent producer's sequence numbers are remembered.")
        .default("86400000")
        .at_least(1)
        .dynamic(),
    // Retention and the cleaner.
    Row::new("log.cleaner.backoff.ms", Long, "How long the cleaner rests when no log is dirty enough.")
        .default("15000")
        .fast("1000")
        .at_least(0)
        .dynamic(),
    Row::new("log.cleaner.dedupe.buffer.size", Long, "The most memory for the keys of one pass, at 24 bytes each.")
        .default("134217728")
        .at_least(1024)
        .dynamic(),
    Row::new("log.cleaner.enable", Boolean, "Whether the cleaner runs by itself.").default("true"),
    Row::new("log.cleaner.io.max.bytes.per.second", Double, "The most that the cleaner reads and writes in a second.")
        .default("1.7976931348623157E308")
        .at_least(1)
        .dynamic(),
    Row::new("log.initial.task.delay.ms", Long, "How long after start-up retention first runs.")
        .default("30000")
        .fast("0")
        .at_least(0)
        .internal(),
    Row::new("log.retention.check.interval.ms", Long, "How often retention looks at logs that are not compacted.")
        .default("300000")
        .fast("1000")
        .at_least(1),
    // Replication.
    Row::new("replica.fetch.backoff.ms", Int, "How long a follower waits after a failed fetch.")
        .default("1000")
        .fast("50")
        .at_least(0),
    Row::new("replica.fetch.max.bytes", Int, "The most that a follower fetches of one partition at a time.")
        .default("1048576")
        .at_least(0),
    Row::new("replica.fetch.min.bytes", Int, "How much a leader gathers before it answers a follower early.")
        .default("1")
        .at_least(1),
    Row::new("replica.fetch.response.max.bytes", Int, "The most that a follower fetches in one request.")
        .default("10485760")
        .at_least(0),
    Row::new("replica.fetch.wait.max.ms", Int, "How long a leader holds a follower's fetch that finds nothing new.")
        .default("500")
        .at_least(1),
    Row::new("replica.high.watermark.checkpoint.interval.ms", Long, "How often high watermarks are saved.")
        .default("5000")
        .at_least(1),
    Row::new("replica.lag.time.max.ms", Long, "How long a follower may stay behind before it leaves the ISR.")
        .default("30000")
        .fast("2000")
        .at_least(2),
    Row::new("replica.socket.timeout.ms", Int, "How long a follower waits for its leader's answer.")
        .default("30000")
        .at_least(1),
    Row::new("replica.selector.class", String, "Kafka's RackAwareReplicaSelector sends consumers to their own rack.")
        .valid(OneOf(&["org.apache.kafka.common.replica.RackAwareReplicaSelector"])),
    Row::new("leader.replication.throttled.rate", Long, "Bytes a second that a leader sends to throttled replicas.")
        .default(LONG_MAX)
        .at_least(0)
        .dynamic()
        .internal(),
    Row::new("follower.replication.throttled.rate", Long, "Bytes a second that throttled replicas fetch.")
        .default(LONG_MAX)
        .at_least(0)
        .dynamic()
        .internal(),
    // Transactions.
    Row::new(
        "transaction.version",
        Int,
        "Kafka's feature of that name. Below 2, clients speak the protocol before KIP-890.",
    )
    .default("2")
    .valid(Between(0, 2))
    .dynamic()
    .internal(),
    Row::new("transaction.max.timeout.ms", Int, "The longest transaction.timeout.ms that a producer may ask for.")
        .default("900000")
        .at_least(1),
    Row::new("transaction.abort.timed.out.transaction.cleanup.interval.ms", Int, "How often timeouts are looked for.")
        .default("10000")
        .fast("1000")
        .at_least(1),
    Row::new(
        "transaction.partition.verification.enable",
        Boolean,
        "Whether a leader checks a first write with the coordinator.",
    )
    .default("true")
    .dynamic(),
    Row::new("transactional.id.expiration.ms", Int, "How long a transactional id that is not used is kept.")
        .default("604800000")
        .at_least(1),
    Row::new("transaction.remove.expired.transaction.cleanup.interval.ms", Int, "How often expired ids are deleted.")
        .default("3600000")
        .at_least(1),
    Row::new("transaction.state.log.min.isr", Int, "The min.insync.replicas of __transaction_state.")
        .default("2")
        .at_least(1),
    Row::new("transaction.state.log.num.partitions", Int, "How many partitions __transaction_state gets.")
        .default("50")
        .at_least(1),
    Row::new("transaction.state.log.replication.factor", Short, "How many replicas __transaction_state gets.")
        .default("3")
        .at_least(1),
    Row::new("transaction.state.log.segment.bytes", Int, "The segment size of __transaction_state.")
        .default("104857600")
        .at_least(1_048_576),
    // Membership.
    Row::new("broker.heartbeat.interval.ms", Int, "How often a broker tells the controller that it is alive.")
        .default("2000")
        .fast("250")
        .at_least(1),
    Row::new("broker.rack", String, "The broker's rack. In it, {id} stands for the broker's id."),
    Row::new("broker.session.timeout.ms", Int, "How long a broker may be silent before it is fenced.")
        .default("9000")
        .fast("2000")
        .at_least(2),
    Row::new("controlled.shutdown.enable", Boolean, "Whether a stopping broker first hands over what it leads.")
        .default("true"),
    Row::new("initial.broker.registration.timeout.ms", Int, "How long a starting broker tries to register.")
        .default("60000")
        .at_least(1),
    // Controllers.
    Row::new("controller.quorum.election.timeout.ms", Int, "The most that a controller delays a campaign, at random.")
        .default("1000")
        .fast("500")
        .at_least(1),
    Row::new("controller.quorum.fetch.timeout.ms", Int, "How long the active controller may be silent unchallenged.")
        .default("2000")
        .fast("500")
        .at_least(50),
    Row::new("auto.leader.rebalance.enable", Boolean, "Whether leadership returns to each partition's first replica.")
        .default("true"),
    Row::new("leader.imbalance.check.interval.seconds", Long, "How often leadership returns to the first replicas.")
        .default("300")
        .at_least(1),
    Row::new("unclean.leader.election.interval.ms", Long, "How often leaderless partitions try an unclean election.")
        .default("300000")
        .fast("1000")
        .at_least(1)
        .internal(),
    // Clients.
    Row::new("connections.max.idle.ms", Long, "How long a client's connection may be idle; -1 for no limit.")
        .default("600000"),
    Row::new("fetch.max.bytes", Int, "The most that one fetch returns to a consumer.")
        .default("57671680")
        .at_least(1024),
    Row::new("max.connections", Int, "How many client connections a broker holds at once.")
        .default(INT_MAX)
        .at_least(0)
        .dynamic(),
    Row::new("max.incremental.fetch.session.cache.slots", Int, "How many fetch sessions a broker holds.")
        .default("1000")
        .at_least(0),
    Row::new("max.request.partition.size.limit", Int, "The most partitions in one DescribeTopicPartitions answer.")
        .default("2000")
        .at_least(1),
    Row::new("socket.request.max.bytes", Int, "The largest request that a broker reads.")
        .default("104857600")
        .at_least(1),
];

/// Settings that say one thing under several names, strongest first, each with its unit in milliseconds.
pub(crate) static UNIT_FAMILIES: &[&[(&str, i64)]] = &[
    &[("log.flush.interval.ms", 1), ("log.flush.scheduler.interval.ms", 1)],
    &[("log.retention.ms", 1), ("log.retention.minutes", MINUTE_MS), ("log.retention.hours", HOUR_MS)],
    &[("log.roll.ms", 1), ("log.roll.hours", HOUR_MS)],
    &[("log.roll.jitter.ms", 1), ("log.roll.jitter.hours", HOUR_MS)],
];

/// Kafka's settings that Tercet decides itself, with what to do instead.
pub(crate) static RESERVED: &[(&[&str], &str)] = &[
    (&["listeners", "advertised.listeners", "port"], "choose the brokers' ports with --port"),
    (&["log.dir", "log.dirs", "metadata.log.dir"], "choose where the data goes with --dir"),
    (&["node.id", "broker.id"], "nodes are numbered from 1, and --brokers and --controllers say how many there are"),
    (
        &["process.roles", "controller.quorum.voters", "controller.quorum.bootstrap.servers", "zookeeper.connect"],
        "controllers are processes of their own, and --controllers says how many there are",
    ),
    (
        &[
            "controller.listener.names",
            "inter.broker.listener.name",
            "listener.security.protocol.map",
            "security.inter.broker.protocol",
        ],
        "choose the clients' protocol with --tls and --sasl; nodes use gRPC",
    ),
];
