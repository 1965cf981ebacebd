//! A topic's settings, typed.

use crate::table::{self, INTERNAL_SEGMENT_BYTES};
use crate::{Layers, Overrides, StaticSettings, Timing};

/// The settings in force for a topic on one broker. The default is Kafka's.
#[derive(Clone, Debug, PartialEq)]
pub struct TopicSettings {
    /// How long the cleaner's timer leaves a segment after a write has sealed it. Not a setting of its own.
    pub cleaning_grace_ms: i64,
    pub cleanup_policy: CleanupPolicy,
    pub compression_type: Compression,
    pub compression_gzip_level: i32,
    pub compression_lz4_level: i32,
    pub compression_zstd_level: i32,
    pub delete_retention_ms: i64,
    pub file_delete_delay_ms: i64,
    pub flush_messages: i64,
    pub flush_ms: i64,
    /// Each is `*` or `PARTITION:BROKER`.
    pub follower_throttled_replicas: Vec<String>,
    pub leader_throttled_replicas: Vec<String>,
    pub index_interval_bytes: u64,
    /// Keyless records are accepted on a compacted topic, and the cleaner keeps them.
    pub lenient: bool,
    pub max_compaction_lag_ms: i64,
    pub max_decompressed_message_bytes: usize,
    pub max_message_bytes: usize,
    pub message_timestamp_after_max_ms: i64,
    pub message_timestamp_before_max_ms: i64,
    pub message_timestamp_type: TimestampType,
    pub min_cleanable_dirty_ratio: f64,
    pub min_compaction_lag_ms: i64,
    /// As set, which may be more than the topic has replicas.
    pub min_insync_replicas: usize,
    pub preallocate: bool,
    /// Negative for no limit.
    pub retention_bytes: i64,
    /// How long retention's timer leaves a segment that is past `retention_ms`. Not a setting of its own.
    pub retention_grace_ms: i64,
    /// Negative for no limit.
    pub retention_ms: i64,
    /// `internal.segment.bytes` if that is set, else `segment.bytes`.
    pub segment_bytes: u64,
    pub segment_index_bytes: u64,
    pub segment_jitter_ms: i64,
    pub segment_ms: i64,
    pub unclean_leader_election_enable: bool,
}

/// With neither, records are kept for ever.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CleanupPolicy {
    pub compact: bool,
    pub delete: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    /// Whatever the producer chose.
    Producer,
    Uncompressed,
    Gzip,
    Snappy,
    Lz4,
    Zstd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimestampType {
    CreateTime,
    LogAppendTime,
}

/// Whatever `max.message.bytes` says: a larger batch would not fit in a reply to a follower.
const BATCH_BYTES_MAX: usize = 120 << 20;

impl Layers<'_> {
    /// The settings of a topic that has `own` set on it.
    pub fn topic(&self, own: &Overrides) -> TopicSettings {
        let read = |name| self.topic_value(own, table::topic(name).expect("each field has a row in the table"));
        let policies = read("cleanup.policy").list();
        let has_policy = |name| policies.iter().any(|policy| policy == name);
        let internal_segment_bytes = Some(read(INTERNAL_SEGMENT_BYTES)).filter(|reading| reading.value.is_some());
        TopicSettings {
            cleaning_grace_ms: self.cleaning_grace_ms(own),
            cleanup_policy: CleanupPolicy { compact: has_policy("compact"), delete: has_policy("delete") },
            compression_type: match read("compression.type").text().as_deref() {
                Some("uncompressed") => Compression::Uncompressed,
                Some("gzip") => Compression::Gzip,
                Some("snappy") => Compression::Snappy,
                Some("lz4") => Compression::Lz4,
                Some("zstd") => Compression::Zstd,
                _ => Compression::Producer,
            },
            compression_gzip_level: read("compression.gzip.level").int(),
            compression_lz4_level: read("compression.lz4.level").int(),
            compression_zstd_level: read("compression.zstd.level").int(),
            delete_retention_ms: read("delete.retention.ms").long(),
            file_delete_delay_ms: read("file.delete.delay.ms").long(),
            flush_messages: read("flush.messages").long(),
            flush_ms: read("flush.ms").long(),
            follower_throttled_replicas: read("follower.replication.throttled.replicas").list(),
            leader_throttled_replicas: read("leader.replication.throttled.replicas").list(),
            index_interval_bytes: read("index.interval.bytes").unsigned(),
            lenient: self.fixed.lenient,
            max_compaction_lag_ms: read("max.compaction.lag.ms").long(),
            max_decompressed_message_bytes: read("max.decompressed.message.bytes").size(),
            max_message_bytes: read("max.message.bytes").size().min(BATCH_BYTES_MAX),
            message_timestamp_after_max_ms: read("message.timestamp.after.max.ms").long(),
            message_timestamp_before_max_ms: read("message.timestamp.before.max.ms").long(),
            message_timestamp_type: match read("message.timestamp.type").text().as_deref() {
                Some("LogAppendTime") => TimestampType::LogAppendTime,
                _ => TimestampType::CreateTime,
            },
            min_cleanable_dirty_ratio: read("min.cleanable.dirty.ratio").double(),
            min_compaction_lag_ms: read("min.compaction.lag.ms").long(),
            min_insync_replicas: read("min.insync.replicas").size(),
            preallocate: read("preallocate").flag(),
            retention_bytes: read("retention.bytes").long(),
            retention_grace_ms: self.retention_grace_ms(own, has_policy("compact")),
            retention_ms: read("retention.ms").long(),
            segment_bytes: internal_segment_bytes.unwrap_or_else(|| read("segment.bytes")).unsigned(),
            segment_index_bytes: read("segment.index.bytes").unsigned(),
            segment_jitter_ms: read("segment.jitter.ms").long(),
            segment_ms: read("segment.ms").long(),
            unclean_leader_election_enable: read("unclean.leader.election.enable").flag(),
        }
    }
}

impl Default for TopicSettings {
    fn default() -> Self {
        // On a single broker, the two production defaults come down to Kafka's.
        let kafka = StaticSettings { timing: Timing::Kafka, brokers: 1, ..StaticSettings::default() };
        Layers::from(&kafka).topic(&Overrides::new())
    }
}
