//! All of Kafka 4.3's topic settings.

use crate::Type::{Boolean, Double, Int, List, Long, String};
use crate::definition::Definition as Row;
use crate::definition::Valid::{Between, GzipLevel, OneOf, ThrottledReplicas};

/// Described only where it is set.
pub(crate) const INTERNAL_SEGMENT_BYTES: &str = "internal.segment.bytes";

const NEVER: &str = "9223372036854775807";
const WEEK_MS: &str = "604800000";

pub(crate) static TOPIC: &[Row] = &[
    Row::new("cleanup.policy", List, "Whether old records are deleted by age and size, compacted by key, or both.")
        .default("delete")
        .valid(OneOf(&["compact", "delete"]))
        .on_broker("log.cleanup.policy"),
    Row::new("compression.gzip.level", Int, "How hard the broker works when it compresses with gzip.")
        .default("-1")
        .valid(GzipLevel)
        .same_on_broker(),
    Row::new("compression.lz4.level", Int, "How hard the broker works when it compresses with lz4.")
        .default("9")
        .valid(Between(1, 17))
        .same_on_broker(),
    Row::new("compression.type", String, "The codec that batches are stored in; `producer` keeps them as sent.")
        .default("producer")
        .valid(OneOf(&["uncompressed", "zstd", "lz4", "snappy", "gzip", "producer"]))
        .same_on_broker(),
    Row::new("compression.zstd.level", Int, "How hard the broker works when it compresses with zstd.")
        .default("3")
        .valid(Between(-131_072, 22))
        .same_on_broker(),
    Row::new("delete.retention.ms", Long, "How long a tombstone outlives the compaction that first saw it.")
        .default("86400000")
        .at_least(0)
        .on_broker("log.cleaner.delete.retention.ms"),
    Row::new("file.delete.delay.ms", Long, "How long the files of a deleted segment stay on disk.")
        .default("60000")
        .fast("0")
        .at_least(0)
        .on_broker("log.segment.delete.delay.ms"),
    Row::new("flush.messages", Long, "How many records may be appended before the log is synced to disk.")
        .default(NEVER)
        .at_least(1)
        .on_broker("log.flush.interval.messages"),
    Row::new("flush.ms", Long, "How long a record may wait before the log is synced to disk.")
        .default(NEVER)
        .at_least(0)
        .on_broker("log.flush.interval.ms"),
    Row::new("follower.replication.throttled.replicas", List, "The replicas that fetch at the throttled rate.")
        .default("")
        .valid(ThrottledReplicas),
    Row::new("index.interval.bytes", Int, "How many bytes of batches lie between two index entries.")
        .default("4096")
        .at_least(0)
        .on_broker("log.index.interval.bytes"),
    Row::new(INTERNAL_SEGMENT_BYTES, Int, "Takes the place of segment.bytes, and may be as small as you like."),
    Row::new("leader.replication.throttled.replicas", List, "The replicas that serve followers at the throttled rate.")
        .default("")
        .valid(ThrottledReplicas),
    Row::new("local.retention.bytes", Long, "With tiered storage, the size kept locally; -2 means retention.bytes.")
        .default("-2")
        .at_least(-2)
        .on_broker("log.local.retention.bytes"),
    Row::new("local.retention.ms", Long, "With tiered storage, the age kept locally; -2 means retention.ms.")
        .default("-2")
        .at_least(-2)
        .on_broker("log.local.retention.ms"),
    Row::new("max.compaction.lag.ms", Long, "The age at which a record forces its log to be compacted.")
        .default(NEVER)
        .at_least(1)
        .on_broker("log.cleaner.max.compaction.lag.ms"),
    Row::new("max.decompressed.message.bytes", Int, "The largest record that a compressed batch may unpack to.")
        .default("2147483639")
        .valid(Between(1, 2_147_483_639))
        .same_on_broker(),
    Row::new("max.message.bytes", Int, "The largest batch that is accepted, measured after compression.")
        .default("1048588")
        .at_least(0)
        .on_broker("message.max.bytes"),
    Row::new("message.timestamp.after.max.ms", Long, "How far ahead of the broker's clock a record may be stamped.")
        .default("3600000")
        .at_least(0)
        .on_broker("log.message.timestamp.after.max.ms"),
    Row::new("message.timestamp.before.max.ms", Long, "How far behind the broker's clock a record may be stamped.")
        .default(NEVER)
        .at_least(0)
        .on_broker("log.message.timestamp.before.max.ms"),
    Row::new("message.timestamp.type", String, "Whether records carry the producer's time or the leader's.")
        .default("CreateTime")
        .valid(OneOf(&["CreateTime", "LogAppendTime"]))
        .on_broker("log.message.timestamp.type"),
    Row::new("min.cleanable.dirty.ratio", Double, "The uncompacted share of a log at which compaction starts.")
        .default("0.5")
        .valid(Between(0, 1))
        .on_broker("log.cleaner.min.cleanable.ratio"),
    Row::new("min.compaction.lag.ms", Long, "The age below which a record is safe from compaction.")
        .default("0")
        .at_least(0)
        .on_broker("log.cleaner.min.compaction.lag.ms"),
    Row::new("min.insync.replicas", Int, "The smallest ISR that accepts acks=all and moves the high watermark.")
        .default("1")
        .at_least(1)
        .same_on_broker(),
    Row::new("preallocate", Boolean, "Whether a new segment's file is created at its full size.")
        .default("false")
        .on_broker("log.preallocate"),
    Row::new("remote.log.copy.disable", Boolean, "With tiered storage, stops uploading segments.").default("false"),
    Row::new("remote.log.delete.on.disable", Boolean, "Whether turning tiered storage off deletes what was uploaded.")
        .default("false"),
    Row::new("remote.storage.enable", Boolean, "Turns on tiered storage, which Tercet does not have.").default("false"),
    Row::new("retention.bytes", Long, "The size of a partition above which old segments go; -1 for no limit.")
        .default("-1")
        .on_broker("log.retention.bytes"),
    Row::new("retention.ms", Long, "The age of its newest record at which a segment goes; -1 for no limit.")
        .default(WEEK_MS)
        .at_least(-1)
        .on_broker("log.retention.ms"),
    Row::new("segment.bytes", Int, "The size at which a segment rolls.")
        .default("1073741824")
        .at_least(1_048_576)
        .on_broker("log.segment.bytes"),
    Row::new("segment.index.bytes", Int, "The size of a full index, at which its segment rolls.")
        .default("10485760")
        .at_least(4)
        .on_broker("log.index.size.max.bytes"),
    Row::new("segment.jitter.ms", Long, "The most that is taken off segment.ms, at random, for each segment.")
        .default("0")
        .at_least(0)
        .on_broker("log.roll.jitter.ms"),
    Row::new("segment.ms", Long, "The span of timestamps at which a segment rolls.")
        .default(WEEK_MS)
        .at_least(1)
        .on_broker("log.roll.ms"),
    Row::new("unclean.leader.election.enable", Boolean, "Whether a replica that may lack committed records can lead.")
        .default("false")
        .same_on_broker(),
];
