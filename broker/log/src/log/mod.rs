//! The row of segments, and the offsets that mark it out.
//!
//! ```text
//! first base ≤ log start ≤ last stable offset ≤ high watermark ≤ log end          recovery point ≤ log end
//! ```

mod append;
mod clean;
#[cfg(test)]
mod crash_tests;
mod damage;
#[cfg(test)]
mod damage_tests;
mod durability;
#[cfg(test)]
mod model;
mod open;
#[cfg(test)]
mod producer_tests;
mod read;
mod retain;
mod retries;
mod roll;
mod snapshots;
#[cfg(test)]
pub(crate) mod tests;
#[cfg(test)]
mod transaction_tests;
mod transactions;
mod truncate;

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

pub use append::{Appended, Writer};
pub use open::Checkpointed;
use tercet_host::Host;
use tercet_ids::{LeaderEpoch, Offset, TopicPartition, Warps};
use tercet_settings::TopicSettings;

use self::clean::Cleaning;
use crate::epochs::{EpochEnd, Epochs};
use crate::error::LogError;
use crate::files::{Dir, LEADER_EPOCHS, LazyFile};
use crate::producers::{Producers, Verifications};
use crate::root::TopicIdFile;
use crate::segment::Segment;

pub struct Log {
    pub(crate) host: Host,
    pub(crate) name: TopicPartition,
    pub(crate) dir: Dir,
    topic_id_file: TopicIdFile,
    pub(crate) settings: Arc<TopicSettings>,
    pub(crate) warps: Arc<Warps>,
    /// By base offset, and never empty. The last is the active one.
    pub(crate) segments: Vec<Segment>,
    log_start: Offset,
    high_watermark: Offset,
    /// The first offset not known to be synced.
    recovery_point: Offset,
    epochs: Epochs,
    epochs_unsaved: bool,
    producers: Producers,
    verifications: Verifications,
    /// Snapshots whose files stay empty until the segment before them is synced.
    unwritten_snapshots: BTreeMap<Offset, Vec<u8>>,
    /// Alive while a flush is under way.
    flushing: Weak<()>,
    /// `None` until the first flush.
    flushed_at_ms: Option<i64>,
    /// It was opened with records that a clean stop had synced, so its directory is on the disk too.
    opened_synced: bool,
    half_swapped: bool,
    pub(crate) cleaning: Cleaning,
    /// The latest segment that retention took for a timestamp sent in seconds, and that timestamp.
    pub(crate) deleted_for_seconds: Option<(Offset, i64)>,
    pub(crate) notices: Vec<Notice>,
    /// Renamed `.deleted`, and not yet handed out for unlinking.
    pub(crate) to_unlink: Vec<LazyFile>,
}

/// Something that the log did, with its cause in plain words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    Rolled {
        base_offset: Offset,
        cause: String,
    },
    Deleted {
        base_offset: Offset,
        bytes: u64,
        cause: String,
    },
    Repaired {
        cause: String,
    },
    /// A read met damage that nothing here can repair.
    Damaged {
        cause: String,
    },
    /// Offsets are missing between two segments, and readers step over them.
    Gap {
        cause: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SegmentFacts {
    pub base_offset: Offset,
    /// The next segment's base, or the log end.
    pub end_offset: Offset,
    pub bytes: u64,
    /// That of its first batch.
    pub first_timestamp: Option<i64>,
    pub largest_timestamp: Option<i64>,
}

impl Log {
    pub fn log_start(&self) -> Offset {
        self.log_start
    }

    pub fn high_watermark(&self) -> Offset {
        self.high_watermark
    }

    /// The offset that the next record gets.
    pub fn log_end(&self) -> Offset {
        self.active().next_offset
    }

    pub fn recovery_point(&self) -> Offset {
        self.recovery_point
    }

    /// Kept between the log's start and end.
    pub fn set_high_watermark(&mut self, offset: Offset) {
        self.high_watermark = offset.min(self.log_end()).max(self.log_start);
        self.producers.note_high_watermark(self.high_watermark);
    }

    /// Ends a pass that would remove what the new settings keep.
    pub fn set_settings(&mut self, settings: Arc<TopicSettings>) {
        if crate::cleaner::spares_more(&self.settings, &settings) {
            self.stop_cleaning();
        }
        self.settings = settings;
    }

    pub fn set_warps(&mut self, warps: Arc<Warps>) {
        self.warps = warps;
    }

    pub fn segments(&self) -> impl Iterator<Item = SegmentFacts> {
        let ends = self.segments.iter().skip(1).map(|next| next.base).chain([self.log_end()]);
        self.segments.iter().zip(ends).map(|(segment, end_offset)| SegmentFacts {
            base_offset: segment.base,
            end_offset,
            bytes: segment.size,
            first_timestamp: segment.first_timestamp,
            largest_timestamp: segment.largest_timestamp().map(|entry| entry.timestamp),
        })
    }

    /// The size of the batches in all segments.
    pub fn bytes(&self) -> u64 {
        self.segments.iter().map(|segment| segment.size).sum()
    }

    pub fn topic_id_file(&self) -> &TopicIdFile {
        &self.topic_id_file
    }

    pub fn producers(&self) -> &Producers {
        &self.producers
    }

    /// Forgets the producers whose last batch is stamped before `wall_ms`, unless they have a transaction open.
    pub fn expire_producers(&mut self, wall_ms: i64) {
        self.verifications.expire(wall_ms);
        self.producers.expire(wall_ms);
    }

    pub fn latest_epoch(&self) -> Option<LeaderEpoch> {
        self.epochs.latest()
    }

    pub fn epoch_at(&self, offset: Offset) -> Option<LeaderEpoch> {
        self.epochs.at(offset)
    }

    /// Each epoch with its first offset, ascending. The first may start above the log start.
    pub fn epoch_starts(&self) -> &[(LeaderEpoch, Offset)] {
        self.epochs.starts()
    }

    /// Where `epoch`, or the last epoch before it, ends. `None` if it is later than any known here.
    pub fn end_of_epoch(&self, epoch: LeaderEpoch) -> Option<EpochEnd> {
        self.epochs.end_of(epoch, self.log_end())
    }

    /// Notes that this replica leads in `epoch` from the log's end on.
    pub fn start_epoch(&mut self, epoch: LeaderEpoch) {
        let log_end = self.log_end();
        self.epochs.assign(epoch, log_end);
        self.epochs_unsaved = true;
    }

    /// An epoch with no records means nothing after a restart, so its file can wait until the next append.
    pub fn save_epochs(&mut self) -> Result<(), LogError> {
        if self.epochs_unsaved { self.change_epochs(|_| ()) } else { Ok(()) }
    }

    pub fn take_notices(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.notices)
    }

    fn change_epochs(&mut self, change: impl FnOnce(&mut Epochs)) -> Result<(), LogError> {
        let mut epochs = self.epochs.clone();
        change(&mut epochs);
        if epochs != self.epochs || self.epochs_unsaved {
            self.dir.file(LEADER_EPOCHS).replace(epochs.to_text().as_bytes())?;
            (self.epochs, self.epochs_unsaved) = (epochs, false);
        }
        Ok(())
    }

    pub(crate) fn active(&self) -> &Segment {
        &self.segments[self.segments.len() - 1]
    }

    fn active_mut(&mut self) -> &mut Segment {
        self.segments.last_mut().expect("a log always has a segment")
    }

    pub fn are_in_one_segment(&self, one: Offset, other: Offset) -> bool {
        self.segment_of(one) == self.segment_of(other)
    }

    /// The position in `segments` of the one that `offset` belongs in.
    pub(crate) fn segment_of(&self, offset: Offset) -> usize {
        self.segments.partition_point(|segment| segment.base <= offset).saturating_sub(1)
    }
}
