//! A node's settings, typed.

use std::time::Duration;

use crate::{FEATURES, GroupSettings, Layers, SecuritySettings};

/// The settings in force on a broker or controller.
#[derive(Clone, Debug, PartialEq)]
pub struct BrokerSettings {
    pub auto_create_topics_enable: bool,
    pub default_replication_factor: i32,
    pub delete_topic_enable: bool,
    pub num_partitions: i32,

    pub log_flush_offset_checkpoint_interval: Duration,
    pub log_segment_delete_delay: Duration,
    pub producer_id_expiration: Duration,

    pub log_cleaner_backoff: Duration,
    pub log_cleaner_dedupe_buffer_size: usize,
    pub log_cleaner_enable: bool,
    pub log_cleaner_io_max_bytes_per_second: f64,
    pub log_initial_task_delay: Duration,
    pub log_retention_check_interval: Duration,

    pub replica_fetch_backoff: Duration,
    pub replica_fetch_max_bytes: usize,
    pub replica_fetch_min_bytes: usize,
    pub replica_fetch_response_max_bytes: usize,
    pub replica_fetch_wait_max: Duration,
    pub replica_high_watermark_checkpoint_interval: Duration,
    pub replica_lag_time_max: Duration,
    pub replica_socket_timeout: Duration,

    pub rack_aware_replica_selector: bool,
    /// `None` for no limit.
    pub leader_replication_throttled_rate: Option<u64>,
    pub follower_replication_throttled_rate: Option<u64>,

    /// The defaults of groups.
    pub(crate) group: GroupSettings,
    pub group_initial_rebalance_delay: Duration,
    pub group_max_session_timeout_ms: i32,
    pub group_max_size: usize,
    pub group_min_session_timeout_ms: i32,
    pub offset_metadata_max_bytes: usize,
    pub offsets_commit_timeout: Duration,
    pub offsets_retention: Duration,
    pub offsets_retention_check_interval: Duration,
    pub offsets_topic_num_partitions: i32,
    pub offsets_topic_replication_factor: i32,
    pub offsets_topic_segment_bytes: i32,

    pub share_sessions_max: usize,
    pub share_updates_per_snapshot: usize,
    pub share_state_min_isr: i32,
    pub share_state_num_partitions: i32,
    pub share_state_replication_factor: i32,
    pub share_state_segment_bytes: i32,
    pub share_state_prune_interval: Duration,
    pub share_write_timeout: Duration,

    /// Of each of [`FEATURES`].
    pub feature_levels: [i16; 4],
    pub transaction_max_timeout_ms: i32,
    pub transaction_timeout_check_interval: Duration,
    pub transaction_partition_verification_enable: bool,
    pub transactional_id_expiration_ms: i64,
    pub transactional_id_expiration_check_interval: Duration,
    pub transaction_state_log_min_isr: i32,
    pub transaction_state_log_num_partitions: i32,
    pub transaction_state_log_replication_factor: i32,
    pub transaction_state_log_segment_bytes: i32,

    pub broker_heartbeat_interval: Duration,
    pub broker_rack: Option<String>,
    pub broker_session_timeout: Duration,
    pub controlled_shutdown_enable: bool,
    pub initial_broker_registration_timeout: Duration,

    /// A fifth of `controller.quorum.fetch.timeout.ms`.
    pub raft_heartbeat: Duration,
    /// `controller.quorum.fetch.timeout.ms`.
    pub raft_election_min: Duration,
    /// That plus `controller.quorum.election.timeout.ms`.
    pub raft_election_max: Duration,
    pub unclean_leader_election_interval: Duration,
    /// `None` unless `auto.leader.rebalance.enable`.
    pub leader_imbalance_check_interval: Option<Duration>,

    pub connections_max_idle: Duration,
    pub fetch_max_bytes: usize,
    pub fetch_sessions_max: usize,
    pub max_connections: usize,
    pub max_request_partition_size_limit: usize,
    pub socket_request_max_bytes: usize,

    pub security: SecuritySettings,
}

impl BrokerSettings {
    /// A sentence on each replication factor that so many brokers cannot meet.
    pub fn factors_above(&self, brokers: usize) -> Vec<String> {
        let factors = [
            ("default.replication.factor", self.default_replication_factor, "a topic that names no other"),
            ("offsets.topic.replication.factor", self.offsets_topic_replication_factor, "the first group"),
            (
                "transaction.state.log.replication.factor",
                self.transaction_state_log_replication_factor,
                "the first transaction",
            ),
            (
                "share.coordinator.state.topic.replication.factor",
                self.share_state_replication_factor,
                "the first share group",
            ),
        ];
        let unmet = factors.into_iter().filter(|&(_, factor, _)| usize::try_from(factor).is_ok_and(|it| it > brokers));
        unmet
            .map(|(name, factor, needer)| {
                format!("{name} is {factor}, so {needer} needs {factor} brokers, and not {brokers}")
            })
            .collect()
    }
}

impl Layers<'_> {
    pub fn broker(&self) -> BrokerSettings {
        let read = |name| self.broker_value(name);
        let rate = |name| Some(read(name).unsigned()).filter(|&rate| rate < i64::MAX as u64);
        let quorum_fetch_timeout = read("controller.quorum.fetch.timeout.ms").wait();
        BrokerSettings {
            auto_create_topics_enable: read("auto.create.topics.enable").flag(),
            default_replication_factor: read("default.replication.factor").int(),
            delete_topic_enable: read("delete.topic.enable").flag(),
            num_partitions: read("num.partitions").int(),

            log_flush_offset_checkpoint_interval: read("log.flush.offset.checkpoint.interval.ms").wait(),
            log_segment_delete_delay: read("log.segment.delete.delay.ms").wait(),
            producer_id_expiration: read("producer.id.expiration.ms").wait(),

            log_cleaner_backoff: read("log.cleaner.backoff.ms").wait(),
            log_cleaner_dedupe_buffer_size: read("log.cleaner.dedupe.buffer.size").size(),
            log_cleaner_enable: read("log.cleaner.enable").flag(),
            log_cleaner_io_max_bytes_per_second: read("log.cleaner.io.max.bytes.per.second").double(),
            log_initial_task_delay: read("log.initial.task.delay.ms").wait(),
            log_retention_check_interval: read("log.retention.check.interval.ms").wait(),

            replica_fetch_backoff: read("replica.fetch.backoff.ms").wait(),
            replica_fetch_max_bytes: read("replica.fetch.max.bytes").size(),
            replica_fetch_min_bytes: read("replica.fetch.min.bytes").size(),
            replica_fetch_response_max_bytes: read("replica.fetch.response.max.bytes").size(),
            replica_fetch_wait_max: read("replica.fetch.wait.max.ms").wait(),
            replica_high_watermark_checkpoint_interval: read("replica.high.watermark.checkpoint.interval.ms").wait(),
            replica_lag_time_max: read("replica.lag.time.max.ms").wait(),
            replica_socket_timeout: read("replica.socket.timeout.ms").wait(),

            rack_aware_replica_selector: read("replica.selector.class").text().is_some(),
            leader_replication_throttled_rate: rate("leader.replication.throttled.rate"),
            follower_replication_throttled_rate: rate("follower.replication.throttled.rate"),

            group: self.group_defaults(),
            group_initial_rebalance_delay: read("group.initial.rebalance.delay.ms").wait(),
            group_max_session_timeout_ms: read("group.max.session.timeout.ms").int(),
            group_max_size: read("group.max.size").size(),
            group_min_session_timeout_ms: read("group.min.session.timeout.ms").int(),
            offset_metadata_max_bytes: read("offset.metadata.max.bytes").size(),
            offsets_commit_timeout: read("offsets.commit.timeout.ms").wait(),
            offsets_retention: read("offsets.retention.minutes").wait() * 60_000,
            offsets_retention_check_interval: read("offsets.retention.check.interval.ms").wait(),
            offsets_topic_num_partitions: read("offsets.topic.num.partitions").int(),
            offsets_topic_replication_factor: read("offsets.topic.replication.factor").int(),
            offsets_topic_segment_bytes: read("offsets.topic.segment.bytes").int(),

            share_sessions_max: read("group.share.max.share.sessions").size(),
            share_updates_per_snapshot: read("share.coordinator.snapshot.update.records.per.snapshot").size(),
            share_state_min_isr: read("share.coordinator.state.topic.min.isr").int(),
            share_state_num_partitions: read("share.coordinator.state.topic.num.partitions").int(),
            share_state_replication_factor: read("share.coordinator.state.topic.replication.factor").int(),
            share_state_segment_bytes: read("share.coordinator.state.topic.segment.bytes").int(),
            share_state_prune_interval: read("share.coordinator.state.topic.prune.interval.ms").wait(),
            share_write_timeout: read("share.coordinator.write.timeout.ms").wait(),

            feature_levels: FEATURES.map(|name| read(name).int() as i16),
            transaction_max_timeout_ms: read("transaction.max.timeout.ms").int(),
            transaction_timeout_check_interval: read("transaction.abort.timed.out.transaction.cleanup.interval.ms")
                .wait(),
            transaction_partition_verification_enable: read("transaction.partition.verification.enable").flag(),
            transactional_id_expiration_ms: read("transactional.id.expiration.ms").long(),
            transactional_id_expiration_check_interval: read(
                "transaction.remove.expired.transaction.cleanup.interval.ms",
            )
            .wait(),
            transaction_state_log_min_isr: read("transaction.state.log.min.isr").int(),
            transaction_state_log_num_partitions: read("transaction.state.log.num.partitions").int(),
            transaction_state_log_replication_factor: read("transaction.state.log.replication.factor").int(),
            transaction_state_log_segment_bytes: read("transaction.state.log.segment.bytes").int(),

            broker_heartbeat_interval: read("broker.heartbeat.interval.ms").wait(),
            broker_rack: read("broker.rack").text().filter(|rack| !rack.is_empty()),
            broker_session_timeout: read("broker.session.timeout.ms").wait(),
            controlled_shutdown_enable: read("controlled.shutdown.enable").flag(),
            initial_broker_registration_timeout: read("initial.broker.registration.timeout.ms").wait(),

            raft_heartbeat: quorum_fetch_timeout / 5,
            raft_election_min: quorum_fetch_timeout,
            raft_election_max: quorum_fetch_timeout + read("controller.quorum.election.timeout.ms").wait(),
            unclean_leader_election_interval: read("unclean.leader.election.interval.ms").wait(),
            leader_imbalance_check_interval: read("auto.leader.rebalance.enable")
                .flag()
                .then(|| read("leader.imbalance.check.interval.seconds").wait() * 1000),

            connections_max_idle: read("connections.max.idle.ms").wait(),
            fetch_max_bytes: read("fetch.max.bytes").size(),
            fetch_sessions_max: read("max.incremental.fetch.session.cache.slots").size(),
            max_connections: read("max.connections").size(),
            max_request_partition_size_limit: read("max.request.partition.size.limit").size(),
            socket_request_max_bytes: read("socket.request.max.bytes").size(),

            security: self.security(),
        }
    }
}
