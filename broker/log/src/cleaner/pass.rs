//! One run of the cleaner over one log, in steps that need no lock.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use tercet_ids::Offset;
use tercet_settings::TopicSettings;

use super::reader::Reader;
use super::transactions::Part;
use super::{Cleaned, Era, Permit, RecordFilter, Source, Tombstones, Transactions};
use crate::error::LogError;
use crate::files::{Dir, INDEX, LOG, TIME_INDEX};
use crate::flush::Flush;

/// A step ends with the batch that takes it past this much, counted after decompression.
const STEP_BYTES: usize = 2 << 20;
/// Survivors are written once there are this many, while they are still in the processor's cache.
const WRITE_BYTES: usize = 256 << 10;

/// From [`Log::begin_cleaning`](crate::Log::begin_cleaning). Dropping it at any point is safe, and leaves no files.
#[must_use]
pub struct Pass {
    phase: Phase,
    /// Those that no group has taken yet.
    sources: VecDeque<Source>,
    record_filter: RecordFilter,
    summary: Summary,
    plan: Plan,
}

pub(crate) struct Plan {
    pub dir: Dir,
    pub settings: Arc<TopicSettings>,
    pub now_ms: i64,
    /// The producer snapshots whose files were still empty.
    pub snapshots: BTreeMap<Offset, Vec<u8>>,
    /// Followed through the copying.
    pub transactions: Transactions,
    pub permit: Permit,
    pub alive: Arc<()>,
}

enum Phase {
    /// A record must be on the disk before it supersedes one that is, or a power cut could take both.
    Syncing(Option<Flush>),
    Mapping(Reader, Transactions),
    Grouping,
    Copying(Reader, Cleaned),
    Sealing(Cleaned),
    Swapping,
    Done,
}

#[must_use]
pub enum Step {
    /// So many bytes were read and written.
    Worked { io_bytes: u64 },
    /// Give this to [`Log::swap_in`](crate::Log::swap_in) before the next step. Dropping it ends the pass.
    Swap(Cleaned),
    /// Give this to [`Log::finish_cleaning`](crate::Log::finish_cleaning). It comes early if the log was cut.
    Done(Summary),
}

#[derive(Clone, Debug, Default)]
pub struct Summary {
    /// Counted before they were merged.
    pub segments_cleaned: u64,
    /// Read to build the offset map.
    pub bytes_mapped: u64,
    /// Read to be copied. Less `bytes_written`, this is what the log shrank by.
    pub bytes_read: u64,
    pub bytes_written: u64,
    pub records_removed: u64,
    /// Of those, the ones that had no key.
    pub keyless_removed: u64,
    /// Of those, the tombstones that were past their horizon.
    pub tombstones_expired: u64,
    /// Of those, the transaction markers that were past theirs.
    pub markers_expired: u64,
    /// The share of the offset map's bound that was used, from 0 to 0.9.
    pub map_utilization: f64,
    /// Where the next pass starts.
    pub first_dirty: Offset,
    /// Another pass would get further, as when the keys did not fit in the map.
    pub unfinished: bool,
    pub(crate) tombstones: Option<Tombstones>,
    /// The horizons that the log could not date.
    pub(crate) found: Option<Era>,
    pub(crate) permit: Permit,
}

impl Pass {
    pub(crate) fn new(
        plan: Plan,
        sources: VecDeque<Source>,
        record_filter: RecordFilter,
        flush: Option<Flush>,
    ) -> Self {
        let summary =
            Summary { first_dirty: record_filter.mapped.start, permit: plan.permit.clone(), ..Summary::default() };
        Self { phase: Phase::Syncing(flush), sources, record_filter, summary, plan }
    }

    /// Does a few MiB of I/O or one round of syncing, so call it where blocking is allowed. An error ends the pass.
    pub fn step(&mut self) -> Result<Step, LogError> {
        let phase = std::mem::replace(&mut self.phase, Phase::Done);
        if !self.plan.permit.is_revoked() {
            match self.advance(phase) {
                Ok(step) => return Ok(step),
                // The files were cut or removed under it, which is no damage.
                Err(_) if self.plan.permit.is_revoked() => {}
                Err(error) => {
                    self.plan.permit.revoke();
                    return Err(error);
                }
            }
        } else if matches!(phase, Phase::Swapping) {
            // The pass's event reports its last swap too.
            self.plan.dir.sync()?;
        }
        Ok(Step::Done(self.summary.clone()))
    }

    /// Whether the log has ended it, so that the next step is the last.
    pub fn is_revoked(&self) -> bool {
        self.plan.permit.is_revoked()
    }

    /// What it has done so far. Straight after a swap, all of that has taken effect.
    pub fn progress(&self) -> &Summary {
        &self.summary
    }

    fn advance(&mut self, phase: Phase) -> Result<Step, LogError> {
        let io_before = self.io_bytes();
        self.phase = match phase {
            Phase::Syncing(flush) => {
                flush.as_ref().map(Flush::sync).transpose()?;
                let dirty = self.sources.iter().filter(|source| source.end > self.record_filter.mapped.start);
                let dirty = VecDeque::from_iter(dirty.copied());
                let transactions = self.plan.transactions.starting_at(dirty.front().map_or(Offset(0), |it| it.base));
                Phase::Mapping(Reader::new(&self.plan.dir, dirty), transactions)
            }
            Phase::Mapping(reader, transactions) => self.map(reader, transactions)?,
            Phase::Grouping => self.open_group()?,
            Phase::Copying(reader, cleaned) => self.copy(reader, cleaned)?,
            Phase::Sealing(mut cleaned) => {
                let snapshot = self.plan.snapshots.remove(&cleaned.end);
                cleaned.seal(snapshot)?;
                self.phase = Phase::Swapping;
                return Ok(Step::Swap(cleaned.hand_out()));
            }
            Phase::Swapping => {
                self.plan.dir.sync()?;
                Phase::Grouping
            }
            Phase::Done => return Ok(Step::Done(self.summary.clone())),
        };
        Ok(Step::Worked { io_bytes: self.io_bytes() - io_before })
    }

    fn io_bytes(&self) -> u64 {
        self.summary.bytes_mapped + self.summary.bytes_read + self.summary.bytes_written
    }

    fn map(&mut self, mut reader: Reader, mut transactions: Transactions) -> Result<Phase, LogError> {
        let mut work = 0;
        while let Some((batch, records)) = reader.next()? {
            self.summary.bytes_mapped += batch.header().size() as u64;
            // An aborted record supersedes nothing.
            let counts = transactions.classify(batch.header()) == Part::Records;
            if counts && !self.record_filter.note(batch.header(), &records).map_err(|fault| reader.damaged(fault))? {
                break;
            }
            work += batch.header().size().max(records.size());
            if work >= STEP_BYTES {
                return Ok(Phase::Mapping(reader, transactions));
            }
        }
        let mapped = &self.record_filter.mapped;
        self.sources.retain(|source| source.base < mapped.end);
        self.summary.map_utilization = self.record_filter.map.utilization();
        self.summary.first_dirty = mapped.end.max(mapped.start);
        self.summary.unfinished = mapped.start < mapped.end && mapped.end < self.record_filter.first_uncleanable;
        Ok(Phase::Grouping)
    }

    /// Takes the next neighbours that would fit in one segment even if they lost nothing.
    fn open_group(&mut self) -> Result<Phase, LogError> {
        let Some(&first) = self.sources.front() else { return Ok(Phase::Done) };
        let Plan { dir, settings, .. } = &self.plan;
        let limits = [settings.segment_bytes, settings.segment_index_bytes, settings.segment_index_bytes];
        let (mut sums, mut count) = ([0; 3], 0);
        for source in &self.sources {
            let size_of = |suffix| dir.file_at(source.base, suffix).size().map(Option::unwrap_or_default);
            sums = [sums[0] + source.bytes, sums[1] + size_of(INDEX)?, sums[2] + size_of(TIME_INDEX)?];
            let offsets_fit = source.bytes == 0 || source.end - 1 - first.base <= i32::MAX.into();
            if count > 0 && !(offsets_fit && sums.iter().zip(limits).all(|(&sum, limit)| sum <= limit)) {
                break;
            }
            count += 1;
        }
        let last = self.sources[count - 1];
        let modified_ms = dir.file_at(last.base, LOG).modified_ms()?.unwrap_or(self.plan.now_ms);
        let cleaned = Cleaned::create(&self.plan, first.base, last.end, modified_ms)?;
        self.summary.segments_cleaned += count as u64;
        Ok(Phase::Copying(Reader::new(dir, self.sources.drain(..count).collect()), cleaned))
    }

    fn copy(&mut self, mut reader: Reader, mut cleaned: Cleaned) -> Result<Phase, LogError> {
        let (mut bytes, mut headers, mut work) = (Vec::new(), Vec::new(), 0);
        while work < STEP_BYTES
            && let Some((batch, records)) = reader.next()?
        {
            work += batch.header().size().max(records.size());
            self.summary.bytes_read += batch.header().size() as u64;
            let part = self.plan.transactions.classify(batch.header());
            if let Part::NeededMarker(Some(aborted)) = part {
                cleaned.segment.aborted.append(&[aborted])?;
            }
            let filtered = self.record_filter.filter(batch, &records, part).map_err(|fault| reader.damaged(fault))?;
            if let Some(horizon) = filtered.marker_horizon {
                self.record_filter.expiry.note_if_unknown(horizon, &mut self.summary.found);
            }
            self.summary.records_removed += filtered.records_removed;
            self.summary.keyless_removed += filtered.keyless_removed;
            self.summary.tombstones_expired += filtered.tombstones_expired;
            self.summary.markers_expired += filtered.markers_expired;
            if let Some(found) = filtered.tombstones {
                self.count_tombstones(found);
            }
            if let Some(offset) = filtered.overlooked {
                (self.summary.first_dirty, self.summary.unfinished) = (self.summary.first_dirty.min(offset), true);
            }
            if let Some(kept) = filtered.batch {
                bytes.extend_from_slice(kept.bytes());
                headers.push(*kept.header());
                self.summary.bytes_written += kept.bytes().len() as u64;
            }
            if bytes.len() >= WRITE_BYTES {
                cleaned.append(&bytes, &headers)?;
                bytes.clear();
                headers.clear();
            }
        }
        if !headers.is_empty() {
            cleaned.append(&bytes, &headers)?;
        }
        Ok(if work < STEP_BYTES { Phase::Sealing(cleaned) } else { Phase::Copying(reader, cleaned) })
    }

    fn count_tombstones(&mut self, found: Tombstones) {
        self.record_filter.expiry.note_if_unknown(found.first_to_go, &mut self.summary.found);
        let all = self.summary.tombstones.get_or_insert(Tombstones { count: 0, ..found });
        all.count += found.count;
        if self.record_filter.expiry.ms_to_go(found.first_to_go) < self.record_filter.expiry.ms_to_go(all.first_to_go) {
            all.first_to_go = found.first_to_go;
        }
    }
}
