//! Replacing segments by their cleaned copy, so that a crash at any step loses nothing.
//!
//! 1. The copy is written as `.cleaned` files, and synced. A crash: they are removed.
//! 2. They are renamed `.swap`, the `.log` last. From then on, a crash: the swap is finished.
//! 3. The originals are renamed `.deleted`.
//! 4. The copy loses its suffix, the `.log` last.

use std::ops::Range;
use std::sync::Arc;

use tercet_ids::Offset;
use tercet_records::Header;

use super::{Permit, Plan};
use crate::error::LogError;
use crate::files::{self, CLEANED, Dir, INDEX, LOG, SNAPSHOT, SWAP, TIME_INDEX, TXN_INDEX};
use crate::segment::{Scan, Segment};

const RENAMING_ORDER: [&str; 4] = [INDEX, TIME_INDEX, TXN_INDEX, LOG];
/// The disk is given the copy in pieces of this size, so that it works while the rest is being filtered.
const SYNC_AHEAD_BYTES: u64 = 2 << 20;

/// A cleaned copy of some neighbouring segments. Dropping it removes its files, and ends its pass.
#[must_use]
pub struct Cleaned {
    pub(crate) segment: Box<Segment>,
    /// The base of the segment after the originals.
    pub(crate) end: Offset,
    /// A synced snapshot at `end` comes with it, in place of one that was still empty.
    pub(crate) has_snapshot: bool,
    pub(crate) permit: Permit,
    dir: Dir,
    modified_ms: i64,
    state: State,
    _alive: Arc<()>,
}

#[derive(PartialEq)]
enum State {
    Writing,
    HandedOut,
    SwappedIn,
}

impl Cleaned {
    pub(super) fn create(plan: &Plan, base: Offset, end: Offset, modified_ms: i64) -> Result<Self, LogError> {
        let segment = Segment::with_suffix(&plan.dir, base, CLEANED, plan.settings.index_interval_bytes, plan.now_ms);
        let mut cleaned = Self {
            segment: Box::new(segment),
            end,
            has_snapshot: false,
            permit: plan.permit.clone(),
            dir: plan.dir.clone(),
            modified_ms,
            state: State::Writing,
            _alive: plan.alive.clone(),
        };
        cleaned.segment.create()?;
        Ok(cleaned)
    }

    /// The offsets that it leaves before the next segment.
    pub fn gap_after(&self) -> Range<Offset> {
        self.segment.next_offset..self.end
    }

    pub(super) fn append(&mut self, bytes: &[u8], headers: &[Header]) -> Result<(), LogError> {
        let whole_pieces = |size: u64| size - size % SYNC_AHEAD_BYTES;
        let start = whole_pieces(self.segment.size);
        self.segment.append(bytes, headers)?;
        let pieces = start..whole_pieces(self.segment.size);
        if pieces.is_empty() { Ok(()) } else { self.segment.file.begin_sync(pieces) }
    }

    pub(super) fn seal(&mut self, snapshot: Option<Vec<u8>>) -> Result<(), LogError> {
        self.segment.seal()?;
        // Retention goes by this when no record has a timestamp, so cleaning must not renew it.
        self.segment.file.set_modified_ms(self.modified_ms)?;
        self.segment.files().into_iter().try_for_each(|file| file.sync())?;
        let mut file = self.dir.file_at(self.end, SNAPSHOT);
        if let Some(content) = snapshot {
            (file, self.has_snapshot) = (file.with_suffix(CLEANED), true);
            file.overwrite(&content)?;
        }
        file.sync()
    }

    pub(super) fn hand_out(mut self) -> Self {
        self.state = State::HandedOut;
        self
    }

    /// Renaming a missing file is no error, and the originals would then be deleted for nothing.
    pub(crate) fn is_on_disk(&self) -> Result<bool, LogError> {
        Ok(self.segment.file.size()? == Some(self.segment.size))
    }

    /// The segment under its final names. Call it once the swap is committed.
    pub(crate) fn take_segment(&mut self) -> Segment {
        self.state = State::SwappedIn;
        let placeholder = Segment::new(&self.dir, self.segment.base, 0, 0);
        std::mem::replace(&mut *self.segment, placeholder).without_suffix(&self.dir)
    }
}

impl Drop for Cleaned {
    fn drop(&mut self) {
        if self.state == State::SwappedIn {
            return;
        }
        // Later groups may drop a tombstone only because this one dropped the values before it.
        if self.state == State::HandedOut {
            self.permit.revoke();
        }
        let snapshot = self.dir.file_at(self.end, SNAPSHOT).with_suffix(CLEANED);
        for file in self.segment.files().into_iter().chain([&snapshot]) {
            if let Err(error) = file.remove() {
                tracing::warn!("{error}; it is removed when the log is next opened");
            }
        }
    }
}

pub(crate) fn commit(dir: &Dir, base: Offset) -> Result<(), LogError> {
    rename_all(dir, base, CLEANED, SWAP)
}

pub(crate) fn complete(dir: &Dir, base: Offset) -> Result<(), LogError> {
    rename_all(dir, base, SWAP, "")
}

fn rename_all(dir: &Dir, base: Offset, from: &str, to: &str) -> Result<(), LogError> {
    let files = RENAMING_ORDER.map(|kind| dir.file_at(base, kind));
    files.iter().try_for_each(|file| file.with_suffix(from).rename(&file.with_suffix(to)))
}

/// Finishes or undoes whatever a crash interrupted. Returns the bases of the swaps that it finished.
pub(crate) fn recover(dir: &Dir) -> Result<Vec<Offset>, LogError> {
    let names = dir.list()?;
    let ours = || names.iter().filter(|name| files::is_ours(name)).filter_map(|name| files::parse_name(name));
    let bases_of = |wanted: String| ours().filter(move |(_, suffix)| *suffix == wanted).map(|(base, _)| base);
    let mut finished = Vec::new();
    for base in bases_of(format!("{LOG}{SWAP}")) {
        let end = end_of_copy(dir, base)?;
        // An original that lost every record may lie beyond the copy's end. It stays, as if not yet cleaned.
        for original in bases_of(LOG.to_owned()).filter(|original| (base..end).contains(original)) {
            RENAMING_ORDER.iter().try_for_each(|kind| dir.file_at(original, kind).remove())?;
        }
        complete(dir, base)?;
        finished.push(base);
    }
    let mut leftovers = ours().filter(|(_, suffix)| suffix.ends_with(CLEANED) || suffix.ends_with(SWAP));
    leftovers.try_for_each(|(base, suffix)| dir.file_at(base, suffix).remove())?;
    if !finished.is_empty() {
        dir.sync()?;
    }
    Ok(finished)
}

/// One past the last offset in a `.log.swap`, and above its base even if it is empty.
fn end_of_copy(dir: &Dir, base: Offset) -> Result<Offset, LogError> {
    let file = dir.file_at(base, LOG).with_suffix(SWAP);
    let (mut scan, mut end) = (Scan::new(&file, 0, file.size()?.unwrap_or(0))?, base + 1);
    // It was synced before it got this name, so damage is no torn write, and nothing is deleted on its word.
    while let Some(batch) = scan.next_sound_batch()? {
        end = end.max(batch.header().next_offset());
    }
    Ok(end)
}
