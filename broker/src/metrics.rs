//! The broker's metrics. Those that begin `kafka_` have the names that the JMX exporter gives Kafka's.

use tercet_proto::metadata::Partition;
use tercet_proto::metrics::{Family, HIGH_WATERMARK, Sample};

use crate::broker::Broker;
use crate::groups;
use crate::partition::{Counters, ReplicaStats};

/// What Kafka allows a transaction beyond `transaction.max.timeout.ms` before it counts as late.
const LATE_BY_MS: i64 = 5 * 60_000;

struct Replica {
    stats: ReplicaStats,
    state: Partition,
    /// A transaction has been silent here for longer than any may last.
    has_late_transaction: bool,
}

impl Replica {
    fn isr_is(&self, test: impl FnOnce(usize, usize) -> bool) -> f64 {
        self.stats.led.is_some_and(|(size, min)| test(size, min)).into()
    }

    fn under_replicated(&self) -> f64 {
        self.isr_is(|size, _| size + self.state.adding.len() < self.state.replicas.len())
    }

    fn if_led(&self, count: usize) -> f64 {
        self.stats.led.map_or(0.0, |_| count as f64)
    }
}

type Gauge = (&'static str, &'static str, fn(&Replica) -> f64);

/// Summed over the replicas.
#[rustfmt::skip]
const TOTALS: &[Gauge] = &[
    ("kafka_server_replicamanager_partitioncount", "Replicas kept here.", |_| 1.0),
    ("kafka_server_replicamanager_leadercount", "Partitions led here.", |it| it.if_led(1)),
    ("kafka_server_replicamanager_underreplicatedpartitions", "Led partitions that lack a replica in their ISR.", Replica::under_replicated),
    ("kafka_server_replicamanager_underminisrpartitioncount", "Led partitions below the min ISR.", |it| it.isr_is(|size, min| size < min)),
    ("kafka_server_replicamanager_atminisrpartitioncount", "Led partitions at the min ISR.", |it| it.isr_is(|size, min| size == min)),
    ("kafka_server_replicamanager_reassigningpartitions", "Led partitions that are being reassigned.", |it| it.if_led(usize::min(1, it.state.adding.len() + it.state.removing.len()))),
    // A broker whose only log directory fails stops.
    ("kafka_server_replicamanager_offlinereplicacount", "Replicas on a failed log directory.", |_| 0.0),
    ("kafka_server_replicamanager_partitionswithlatetransactionscount", "Led partitions with a hanging transaction.", |it| it.if_led(it.has_late_transaction.into())),
];

#[rustfmt::skip]
const PER_REPLICA: &[Gauge] = &[
    ("kafka_cluster_partition_underreplicated", "1 if the ISR lacks a replica; 0 on followers.", Replica::under_replicated),
    ("kafka_cluster_partition_underminisr", "1 below the min ISR; 0 on followers.", |it| it.isr_is(|size, min| size < min)),
    ("kafka_cluster_partition_atminisr", "1 at the min ISR; 0 on followers.", |it| it.isr_is(|size, min| size == min)),
    ("kafka_cluster_partition_insyncreplicascount", "The size of the ISR; 0 on followers.", |it| it.stats.led.map_or(0, |(size, _)| size) as f64),
    ("kafka_cluster_partition_replicascount", "Assigned replicas; 0 on followers.", |it| it.if_led(it.state.replicas.len())),
    ("kafka_cluster_partition_laststableoffsetlag", "Committed offsets that open transactions hide.", |it| (it.stats.view.high_watermark - it.stats.view.last_stable_offset) as f64),
    ("kafka_log_log_size", "Bytes in the replica's .log files.", |it| it.stats.bytes as f64),
    ("kafka_log_log_numlogsegments", "The replica's segments.", |it| it.stats.segments as f64),
    ("kafka_log_log_logstartoffset", "The replica's first offset.", |it| it.stats.view.log_start.0 as f64),
    ("kafka_log_log_logendoffset", "The offset that the replica stores next.", |it| it.stats.view.log_end.0 as f64),
    ("kafka_log_log_retentionsizeinpercent", "The size against retention.bytes; 0 with no limit.", |it| (it.stats.bytes as i64 * 100).checked_div(it.stats.retention_bytes.max(0)).unwrap_or(0) as f64),
    (HIGH_WATERMARK, "The replica's high watermark.", |it| it.stats.view.high_watermark.0 as f64),
];

pub(crate) fn gather(broker: &Broker) -> Vec<Family> {
    let image = broker.image();
    let late_before_ms = broker.host.wall_ms() - i64::from(broker.settings().transaction_max_timeout_ms) - LATE_BY_MS;
    let replicas = Vec::from_iter(broker.partitions().iter().map(|partition| {
        let stats = partition.replica_stats();
        let has_late_transaction = stats.oldest_transaction_timestamp.is_some_and(|at_ms| at_ms < late_before_ms);
        Replica { stats, state: image.partition(&partition.name).cloned().unwrap_or_default(), has_late_transaction }
    }));
    let total =
        |&(name, help, value): &Gauge| Family::gauge(name, help, replicas.iter().map(value).fold(0.0, |a, b| a + b));
    let per_replica = |&(name, help, value): &Gauge| {
        let samples = replicas.iter().map(|replica| {
            let name = &replica.stats.view.partition;
            sample(&[("topic", &name.topic), ("partition", &name.partition.to_string())], value(replica))
        });
        Family::labelled(name, help, samples.collect())
    };
    let mut families: Vec<Family> = TOTALS.iter().map(total).chain(PER_REPLICA.iter().map(per_replica)).collect();
    families.extend(fetchers(&replicas));
    families.extend(cleaner(broker, &replicas));
    families.extend(groups::metrics(broker));
    families.extend(transactions(broker));
    families.extend(counters(*broker.counters.lock()));
    families.extend(broker.traffic.lock().metrics());
    families
}

fn fetchers(replicas: &[Replica]) -> [Family; 2] {
    let lag = replicas.iter().map(|it| it.stats.lag).max().unwrap_or(0);
    let failed = replicas.iter().filter(|it| it.stats.view.failure.is_some()).count();
    [
        ("maxlag", "The most that a follower was behind the high watermark at its last reply.", lag as f64),
        ("failedpartitionscount", "Partitions that are no longer fetched.", failed as f64),
    ]
    .map(|(name, help, value)| {
        let name = format!("kafka_server_replicafetchermanager_{name}");
        Family::labelled(&name, help, vec![sample(&[("clientId", "Replica")], value)])
    })
}

fn cleaner(broker: &Broker, replicas: &[Replica]) -> Vec<Family> {
    let last = *broker.cleaner.last.lock();
    let since = last.looked_at.map_or(0, |at| (broker.host.now() - at).as_millis());
    let percent = |ratio: f64| (ratio * 100.0).floor();
    let plain = [
        (
            "logcleaner_cleaner_recopy_percent",
            "What the last pass wrote of what it read.",
            percent(last.recopied_ratio),
        ),
        (
            "logcleaner_max_buffer_utilization_percent",
            "How full the last pass's map was.",
            percent(last.map_utilization),
        ),
        ("logcleaner_max_clean_time_secs", "How long the last pass took.", last.took.as_secs() as f64),
        // The cleaner is a task of the broker's, which ends with it.
        ("logcleaner_deadthreadcount", "Cleaners that have died.", 0.0),
        ("logcleanermanager_max_dirty_percent", "The dirty ratio of the dirtiest log.", percent(last.dirtiest_ratio)),
        ("logcleanermanager_time_since_last_run_ms", "Since the cleaner last looked for work.", since as f64),
    ];
    let given_up = || replicas.iter().filter(|it| it.stats.uncleanable);
    let of_directory = [
        ("uncleanable_partitions_count", "Logs that the cleaner has given up.", given_up().count() as f64),
        ("uncleanable_bytes", "Bytes in those logs.", given_up().map(|it| it.stats.bytes).sum::<u64>() as f64),
    ];
    let root = broker.config.log_root.to_string_lossy();
    let plain = plain.map(|(name, help, value)| Family::gauge(&format!("kafka_log_{name}"), help, value));
    let of_directory = of_directory.map(|(name, help, value)| {
        let samples = vec![sample(&[("logDirectory", &root)], value)];
        Family::labelled(&format!("kafka_log_logcleanermanager_{name}"), help, samples)
    });
    plain.into_iter().chain(of_directory).collect()
}

#[rustfmt::skip]
fn transactions(broker: &Broker) -> [Family; 4] {
    let loads = Vec::from_iter(broker.transactions.shards.all().iter().filter_map(|it| Some(it.load_time()?.as_millis() as f64)));
    let counted = *broker.counters.lock();
    [
        ("kafka_server_transaction_coordinator_metrics_partition_load_time_max", "The longest load of a led partition of __transaction_state, in ms.", loads.iter().copied().fold(0.0, f64::max)),
        ("kafka_server_transaction_coordinator_metrics_partition_load_time_avg", "The mean of those loads, in ms.", loads.iter().fold(0.0, |a, b| a + b) / loads.len().max(1) as f64),
        ("kafka_coordinator_transaction_transactionmarkerchannelmanager_unknowndestinationqueuesize", "Markers that wait for their partition to have a leader.", counted.markers_without_leader as f64),
        ("kafka_coordinator_transaction_transactionmarkerchannelmanager_logappendretryqueuesize", "Transactions whose completion could not be stored yet.", counted.completions_retried as f64),
    ]
    .map(|(name, help, value)| Family::gauge(name, help, value))
}

#[rustfmt::skip]
fn counters(counted: Counters) -> [Family; 9] {
    [
        ("kafka_server_replicamanager_isrshrinks_total", "ISR shrinks that this leader asked for and got.", counted.isr_shrinks),
        ("kafka_server_replicamanager_isrexpands_total", "ISR expansions that this leader asked for and got.", counted.isr_expands),
        ("kafka_server_replicamanager_failedisrupdates_total", "ISR changes that the controller refused.", counted.failed_isr_updates),
        ("kafka_server_addpartitionstotxnmanager_verificationtimems_count", "Questions that this leader put to transaction coordinators.", counted.verifications),
        ("kafka_server_addpartitionstotxnmanager_verificationfailurerate_count", "First writes of transactions that were refused after such a question.", counted.failed_verifications),
        ("kafka_utils_throttler_cleaner_io_total", "Bytes that the cleaner read and wrote.", counted.cleaner_io_bytes),
        ("tercet_log_compacted_bytes_total", "Bytes that compaction removed.", counted.bytes_compacted),
        ("tercet_log_deleted_bytes_total", "Bytes that retention deleted.", counted.bytes_deleted),
        ("tercet_log_cleaned_segments_total", "Segments that the cleaner rewrote.", counted.segments_cleaned),
    ]
    .map(|(name, help, value)| Family::counter(name, help, value))
}

pub(crate) fn sample(labels: &[(&str, &str)], value: f64) -> Sample {
    Sample { labels: labels.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect(), value }
}
