//! A log at one instant, as plain numbers. Retention and the cleaner decide from this, and `explain`
//! asks them the same questions, so what is said and what is done cannot drift apart.

use std::sync::Arc;

use tercet_ids::{Offset, Warps};
use tercet_settings::TopicSettings;

pub(crate) struct Survey<'a> {
    pub settings: &'a TopicSettings,
    pub warps: Arc<Warps>,
    pub now_ms: i64,
    /// Never empty. The last is the active one.
    pub segments: Vec<Surveyed>,
    pub log_start: Offset,
    pub high_watermark: Offset,
    pub last_stable_offset: Offset,
    /// Not below the log start.
    pub first_dirty: Offset,
    /// The last pass of the cleaner stopped short, as when its map was full.
    pub pass_unfinished: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Surveyed {
    pub base: Offset,
    /// The next segment's base, or the log end.
    pub end: Offset,
    pub bytes: u64,
    /// The bytes in all later segments.
    pub bytes_after: u64,
    pub first_timestamp: Option<i64>,
    /// The largest timestamp of a record, or else when the file was last written.
    pub timestamp: i64,
    pub has_timestamp: bool,
    /// How much longer the timer leaves it, although it is past `retention.ms`.
    pub grace_ms: i64,
}

impl Survey<'_> {
    pub fn active(&self) -> usize {
        self.segments.len() - 1
    }

    pub fn log_end(&self) -> Offset {
        self.segments[self.active()].end
    }

    /// Negative for a stamp in the future.
    pub fn age(&self, timestamp: i64) -> i64 {
        self.warps.age(timestamp, self.now_ms)
    }

    /// A timestamp of the segment's that would be about right if it were seconds.
    pub fn stamp_in_seconds(&self, segment: &Surveyed) -> Option<i64> {
        let now_in_seconds = self.now_ms / 1000;
        let mut stamps = segment.first_timestamp.into_iter().chain([segment.timestamp]);
        stamps.find(|stamp| (now_in_seconds / 2..now_in_seconds * 2).contains(stamp))
    }

    /// Whether every in-sync replica has all of it.
    pub fn is_committed(&self, segment: &Surveyed) -> bool {
        self.high_watermark >= segment.end
    }
}
