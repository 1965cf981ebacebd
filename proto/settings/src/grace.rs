//! How long fast timing leaves records whose removal nobody has asked for.
//!
//! Retention and the cleaner look for work every second, so that a test of them is quick. A test of anything else
//! may depend, unawares, on Kafka looking far less often. Under default settings they therefore wait for as long
//! as Kafka could.

use crate::table::{self, BROKER, INTERNAL_SEGMENT_BYTES};
use crate::{Layers, Overrides, Source, Timing};

const RETENTION_INTERVAL: &str = "log.retention.check.interval.ms";
const CLEANER_BACKOFF: &str = "log.cleaner.backoff.ms";

/// Whoever sets one of these on a compacted topic wants to see it compacted.
const ASKS_FOR_CLEANING: [&str; 8] = [
    "delete.retention.ms",
    "max.compaction.lag.ms",
    "min.cleanable.dirty.ratio",
    "min.compaction.lag.ms",
    "segment.bytes",
    "segment.index.bytes",
    "segment.ms",
    INTERNAL_SEGMENT_BYTES,
];

impl Layers<'_> {
    pub(crate) fn retention_grace_ms(&self, own: &Overrides, is_compacted: bool) -> i64 {
        if self.is_set_for_topic(own, "retention.ms") || self.is_set(RETENTION_INTERVAL) {
            return 0;
        }
        // Kafka's cleaner sees to the retention of compacted logs.
        self.kafkas_wait_if_shortened(if is_compacted { CLEANER_BACKOFF } else { RETENTION_INTERVAL })
    }

    pub(crate) fn cleaning_grace_ms(&self, own: &Overrides) -> i64 {
        if ASKS_FOR_CLEANING.iter().any(|name| self.is_set_for_topic(own, name)) {
            return 0;
        }
        self.kafkas_wait_if_shortened(CLEANER_BACKOFF)
    }

    /// 0 unless it is fast timing that gives this broker setting its value.
    fn kafkas_wait_if_shortened(&self, name: &'static str) -> i64 {
        if self.fixed.timing == Timing::Kafka || self.is_set(name) {
            return 0;
        }
        BROKER[name].default.and_then(|text| text.parse().ok()).expect("the table gives each wait a default")
    }

    fn is_set(&self, name: &'static str) -> bool {
        self.candidates(name).iter().any(|candidate| candidate.source != Source::Default)
    }

    fn is_set_for_topic(&self, own: &Overrides, name: &str) -> bool {
        own.contains_key(name) || table::topic(name).and_then(|row| row.broker_name).is_some_and(|it| self.is_set(it))
    }
}
