//! What a topic's settings ask of a batch.

use tercet_settings::{self as settings, TimestampType, TopicSettings};

use super::{Codec, Compression};

/// The settings that [`validate`](super::validate) obeys. Make one from a topic's settings with `into`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rules {
    pub max_message_bytes: usize,
    /// For each record of a compressed batch.
    pub max_decompressed_message_bytes: usize,
    /// `None` keeps the producer's.
    pub compression: Option<Compression>,
    /// The topic is compacted, and not lenient.
    pub keys_required: bool,
    pub log_append_time: bool,
    pub timestamp_before_max_ms: i64,
    pub timestamp_after_max_ms: i64,
}

impl Rules {
    pub(super) fn allows_timestamp(&self, timestamp: i64, wall_ms: i64) -> bool {
        wall_ms.saturating_sub(timestamp) <= self.timestamp_before_max_ms
            && timestamp.saturating_sub(wall_ms) <= self.timestamp_after_max_ms
    }
}

impl From<&TopicSettings> for Rules {
    fn from(topic: &TopicSettings) -> Self {
        let at_level = |codec, level| Some(Compression { codec, level });
        Self {
            max_message_bytes: topic.max_message_bytes,
            max_decompressed_message_bytes: topic.max_decompressed_message_bytes,
            compression: match topic.compression_type {
                settings::Compression::Producer => None,
                settings::Compression::Uncompressed => Some(Codec::None.into()),
                settings::Compression::Gzip => at_level(Codec::Gzip, topic.compression_gzip_level),
                settings::Compression::Snappy => Some(Codec::Snappy.into()),
                settings::Compression::Lz4 => at_level(Codec::Lz4, topic.compression_lz4_level),
                settings::Compression::Zstd => at_level(Codec::Zstd, topic.compression_zstd_level),
            },
            keys_required: topic.cleanup_policy.compact && !topic.lenient,
            log_append_time: topic.message_timestamp_type == TimestampType::LogAppendTime,
            timestamp_before_max_ms: topic.message_timestamp_before_max_ms,
            timestamp_after_max_ms: topic.message_timestamp_after_max_ms,
        }
    }
}
