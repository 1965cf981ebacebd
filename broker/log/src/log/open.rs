//! Opening a directory, whatever state the last process or a power cut left it in.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use tercet_host::Host;
use tercet_ids::{Offset, TopicPartition, Uuid};
use tercet_settings::TopicSettings;

use super::{Log, Notice};
use crate::cleaner::swap;
use crate::epochs::Epochs;
use crate::error::{IoContext, LogError};
use crate::files::{self, CUTTING, DELETED, Dir, INDEX, LEADER_EPOCHS, LOG, SNAPSHOT, TIME_INDEX, TXN_INDEX};
use crate::producers::Producers;
use crate::root::TopicIdFile;
use crate::segment::{Segment, cut};

/// What the log root's files say of one log. The default is right for a new one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Checkpointed {
    pub clean_shutdown: bool,
    pub recovery_point: Offset,
    pub high_watermark: Offset,
    pub log_start: Offset,
    pub first_dirty: Option<Offset>,
}

impl Log {
    /// Opens the partition's directory in `root`, creating it if need be.
    pub fn open(
        host: &Host,
        root: &Path,
        name: &TopicPartition,
        topic_id: Uuid,
        settings: Arc<TopicSettings>,
        checkpointed: Checkpointed,
    ) -> Result<Self, LogError> {
        let dir = Dir { disk: host.disk().clone(), path: root.join(name.to_string()) };
        dir.disk.create_dir_all(&dir.path).during("create", &dir.path)?;
        let topic_id_file = TopicIdFile::claim(&dir, topic_id)?;
        let mut log = Self {
            host: host.clone(),
            name: name.clone(),
            dir,
            topic_id_file,
            settings,
            warps: Arc::default(),
            segments: Vec::new(),
            log_start: Offset(0),
            high_watermark: Offset(0),
            recovery_point: Offset(0),
            epochs: Epochs::default(),
            epochs_unsaved: false,
            producers: Producers::default(),
            verifications: Default::default(),
            unwritten_snapshots: BTreeMap::new(),
            flushing: Default::default(),
            flushed_at_ms: None,
            opened_synced: false,
            half_swapped: false,
            cleaning: Default::default(),
            deleted_for_seconds: None,
            notices: Vec::new(),
            to_unlink: Vec::new(),
        };
        for base in swap::recover(&log.dir)? {
            let cause = format!("the cleaner was stopped while it swapped in segment {base}, and that was finished");
            log.notices.push(Notice::Repaired { cause });
        }
        if let Some(base) = cut::recover(&log.dir)? {
            let cause = format!("the broker was stopped while it truncated segment {base}, and that was finished");
            log.notices.push(Notice::Repaired { cause });
        }
        let bases = log.sweep()?;
        if bases.is_empty() {
            log.dir.file(LEADER_EPOCHS).overwrite(&[])?;
            log.remove_snapshots(|_| true)?;
            log.open_segment(checkpointed.log_start)?;
        } else {
            log.load(&bases, checkpointed)?;
            log.opened_synced = checkpointed.clean_shutdown && log.log_end() > Offset(0);
            if log.opened_synced {
                log.topic_id_file.note_synced();
            } else if log.log_end() > Offset(0) {
                log.topic_id_file.sync()?;
            }
            log.recall_cleaning()?;
            log.note_gaps(checkpointed);
        }
        if checkpointed.log_start > log.log_end() {
            log.restart_at(checkpointed.log_start)?;
        }
        let log_start = checkpointed.log_start.max(log.segments[0].base);
        log.log_start = log_start;
        log.change_epochs(|epochs| epochs.truncate_below(log_start))?;
        log.recovery_point = log.recovery_point.max(log.segments[0].base);
        log.set_high_watermark(checkpointed.high_watermark);
        // A checkpoint beyond the log's end is from before a cut, and says nothing of what is there now.
        let first_dirty = checkpointed.first_dirty.filter(|&offset| offset <= log.log_end());
        log.cleaning.first_dirty = first_dirty.map(|offset| offset.min(log.active().base));
        Ok(log)
    }

    /// Removes what an earlier process meant to, and returns the bases of the segments that are left.
    fn sweep(&mut self) -> Result<Vec<Offset>, LogError> {
        let names = self.dir.list()?;
        let parsed = || names.iter().filter_map(|name| Some((name, files::parse_name(name)?)));
        let bases: BTreeSet<Offset> =
            parsed().filter(|(_, (_, suffix))| *suffix == LOG).map(|(_, (base, _))| base).collect();
        if names.iter().any(|name| name.ends_with(DELETED)) {
            // A killed process may not have synced these deletions, and a power cut must not undo them later.
            self.dir.sync()?;
        }
        for (name, (base, suffix)) in parsed() {
            let orphan = [INDEX, TIME_INDEX, TXN_INDEX].contains(&suffix) && !bases.contains(&base);
            if orphan || (suffix.ends_with(DELETED) && files::is_ours(name)) {
                self.dir.file(name).remove()?;
            }
        }
        Ok(bases.into_iter().collect())
    }

    fn load(&mut self, bases: &[Offset], checkpointed: Checkpointed) -> Result<(), LogError> {
        let stored_epochs = Epochs::parse(&self.dir.file(LEADER_EPOCHS).read_whole()?.unwrap_or_default());
        self.epochs = stored_epochs.clone().unwrap_or_default();
        let mut epochs = self.epochs.clone();
        let trusted = self.trusted(bases, checkpointed)?;
        for (index, &base) in bases.iter().enumerate() {
            let mut segment = Segment::new(&self.dir, base, self.settings.index_interval_bytes, self.host.wall_ms());
            let is_last = index + 1 == bases.len();
            if index < trusted && self.load_trusted(&mut segment, is_last)? {
                self.recovery_point = segment.next_offset;
                self.segments.push(segment);
                if self.epochs.latest().is_none() {
                    self.each_header(index, base..Offset(i64::MAX), |header| epochs.learn(header))?;
                }
                continue;
            }
            let (cutting, preallocated) = (self.dir.file(CUTTING), self.settings.preallocate);
            let damage = segment.recover(&cutting, preallocated, |header| epochs.learn(header))?;
            let lost_tail = match bases.get(index + 1) {
                Some(&next) => segment.next_offset < next && self.was_left_unsynced(next)?,
                None => false,
            };
            let (path, end) = (segment.file.path().display().to_string(), segment.next_offset);
            self.segments.push(segment);
            let cause = match damage {
                Some(damage) => format!("{damage}; the log was cut there, and ends at offset {end}"),
                None if lost_tail => format!("the end of {path} never reached the disk; the log ends at offset {end}"),
                None => continue,
            };
            self.notices.push(Notice::Repaired { cause });
            self.drop_after_damage(&bases[index + 1..])?;
            break;
        }
        let log_end = self.log_end();
        epochs.truncate_from(log_end);
        let epochs_fault = match stored_epochs {
            Err(fault) => Some(format!("could not be understood ({fault})")),
            // A crash may leave it so, since it is synced only with the records.
            Ok(stored) => {
                (checkpointed.clean_shutdown && stored.latest().is_none()).then(|| "was missing or empty".into())
            }
        };
        if let Some(fault) = epochs_fault.filter(|_| epochs.latest().is_some()) {
            let path = self.dir.path.join(LEADER_EPOCHS);
            let cause = format!("{} {fault}, and was rebuilt from the batches", path.display());
            self.notices.push(Notice::Repaired { cause });
        }
        self.change_epochs(|stored| *stored = epochs)?;
        // Each clean stop leaves a snapshot inside a segment, which nothing else would remove.
        let active_base = self.active().base;
        self.remove_snapshots(|offset| {
            offset > log_end || (offset < active_base && bases.binary_search(&offset).is_err())
        })?;
        if !self.notices.is_empty() || self.dir.file(CUTTING).size()?.is_some() {
            // The end may just have been cut, here or by a process that was killed. Until that is
            // synced, a power cut could bring the old records back in place of new ones.
            self.active().file.sync()?;
            self.dir.file(CUTTING).remove()?;
        }
        if !checkpointed.clean_shutdown || !self.notices.is_empty() {
            self.dir.sync()?;
        }
        self.load_transactions()?;
        self.activate_last()
    }

    /// How many segments, from the first, are known to have been synced.
    fn trusted(&self, bases: &[Offset], checkpointed: Checkpointed) -> Result<usize, LogError> {
        if checkpointed.clean_shutdown {
            return Ok(bases.len());
        }
        let mut trusted = 0;
        // The checkpoint may be from before a truncation, so the snapshots have a say too.
        while let Some(&next) = bases.get(trusted + 1).filter(|&&next| next <= checkpointed.recovery_point) {
            if self.was_left_unsynced(next)? {
                break;
            }
            trusted += 1;
        }
        Ok(trusted)
    }

    /// Whether the segment before `base` was rolled, but never known to be synced.
    fn was_left_unsynced(&self, base: Offset) -> Result<bool, LogError> {
        Ok(self.dir.file_at(base, SNAPSHOT).size()? == Some(0))
    }

    /// Returns `false` if the segment needs recovery after all. Only the last ever does: damage in an
    /// older one is no torn write, and cutting there would throw away every later segment.
    fn load_trusted(&mut self, segment: &mut Segment, is_last: bool) -> Result<bool, LogError> {
        if segment.load()? {
            return Ok(true);
        }
        let path = segment.file.path().display().to_string();
        let cause = match segment.rebuild_indexes()? {
            Some(_) if is_last => return Ok(false),
            Some(damage) => format!("{damage}; the rest of that file cannot be read"),
            None => format!("the indexes of {path} were missing or did not match it, and were rebuilt"),
        };
        self.notices.push(Notice::Repaired { cause });
        Ok(true)
    }

    fn drop_after_damage(&mut self, bases: &[Offset]) -> Result<(), LogError> {
        for &base in bases.iter().rev() {
            let mut segment = Segment::new(&self.dir, base, 0, 0);
            segment.size = segment.file.size()?.unwrap_or(0);
            self.discard(&segment, "it came after the point where the log was cut".to_owned())?;
        }
        self.dir.sync()
    }

    /// Only compaction leaves offsets out. In a log that it has never touched, a file was removed or cut.
    fn note_gaps(&mut self, checkpointed: Checkpointed) {
        if self.settings.cleanup_policy.compact || checkpointed.first_dirty.is_some() {
            return;
        }
        // Retention deletes segments before it forgets their epochs, so only a clean stop vouches for the first.
        let first_epoch = self.epoch_starts().first().filter(|_| checkpointed.clean_shutdown);
        let before_first = first_epoch.map(|&(_, start)| start..self.segments[0].base);
        for gap in Vec::from_iter(before_first.into_iter().chain(self.gaps())) {
            let missing = gap.start.max(checkpointed.log_start)..gap.end;
            if !missing.is_empty() {
                let cause = format!(
                    "no segment holds offsets {} to {}, which belong before {}; unless the topic was once compacted, \
                     this replica has lost them",
                    missing.start,
                    missing.end - 1,
                    self.dir.file_at(missing.end, LOG).path().display()
                );
                self.notices.push(Notice::Gap { cause });
            }
        }
    }

    /// The offsets that lie between one segment's end and the next one's base.
    pub fn gaps(&self) -> impl Iterator<Item = Range<Offset>> {
        let between = self.segments.iter().zip(&self.segments[1..]);
        between.map(|(segment, next)| segment.next_offset..next.base).filter(|gap| !gap.is_empty())
    }
}
