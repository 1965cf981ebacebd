//! Where each leader epoch begins, and the `leader-epoch-checkpoint` that says so.
//!
//! Two replicas hold the same records for as far as their epochs agree, which is how a follower
//! finds where to truncate (KIP-101, KIP-279).

use tercet_ids::{LeaderEpoch, Offset};
use tercet_records::Header;

use crate::files::LEADER_EPOCHS;
use crate::text;

/// Where an epoch's records stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EpochEnd {
    pub epoch: LeaderEpoch,
    /// Exclusive.
    pub end_offset: Offset,
}

/// Epochs and their first offsets. Both rise strictly.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Epochs(Vec<(LeaderEpoch, Offset)>);

impl Epochs {
    pub fn parse(content: &[u8]) -> Result<Self, String> {
        let entries = text::parse_checkpoint(content, |[epoch, start]| {
            Some((LeaderEpoch::from_wire(epoch.parse().ok()?)?, Offset::from_wire(start.parse().ok()?)?))
        })?;
        if !entries.is_sorted_by(|a, b| a.0 < b.0 && a.1 < b.1) {
            return Err("its entries do not ascend".to_owned());
        }
        // A number that was cut short still parses.
        if !entries.is_empty() && !content[content.trim_ascii_end().len()..].contains(&b'\n') {
            return Err("its last line is unfinished".to_owned());
        }
        Ok(Self(entries))
    }

    pub fn to_text(&self) -> String {
        text::format_checkpoint(self.0.iter().map(|(epoch, start)| format!("{epoch} {start}")))
    }

    pub fn starts(&self) -> &[(LeaderEpoch, Offset)] {
        &self.0
    }

    pub fn latest(&self) -> Option<LeaderEpoch> {
        self.0.last().map(|&(epoch, _)| epoch)
    }

    pub fn at(&self, offset: Offset) -> Option<LeaderEpoch> {
        self.0[..self.0.partition_point(|&(_, start)| start <= offset)].last().map(|&(epoch, _)| epoch)
    }

    pub fn end_of(&self, asked: LeaderEpoch, log_end: Offset) -> Option<EpochEnd> {
        let (until, later) = self.0.split_at(self.0.partition_point(|&(epoch, _)| epoch <= asked));
        let epoch = until.last().map_or(asked, |&(epoch, _)| epoch);
        match later.first() {
            Some(&(_, end_offset)) => Some(EpochEnd { epoch, end_offset }),
            None => (self.latest() == Some(asked)).then_some(EpochEnd { epoch, end_offset: log_end }),
        }
    }

    /// Notes that `offset` was written in `epoch`. An epoch that wrote nothing gives way.
    pub fn assign(&mut self, epoch: LeaderEpoch, offset: Offset) {
        if self.0.last().is_some_and(|&(latest, start)| latest == epoch && start <= offset) {
            return;
        }
        self.0.retain(|&(earlier, start)| earlier < epoch && start < offset);
        self.0.push((epoch, offset));
    }

    /// Takes in a stored batch, which knows its epoch better than a checkpoint that may be stale.
    pub fn learn(&mut self, header: &Header) {
        if let Some(epoch) = header.leader_epoch.filter(|&epoch| self.at(header.base_offset) != Some(epoch)) {
            self.assign(epoch, header.base_offset);
        }
    }

    /// What is wrong with a stored batch's epoch, which its CRC does not cover.
    pub fn contradiction(&self, header: &Header) -> Option<String> {
        let (found, latest) = (header.leader_epoch?, self.latest()?);
        let known = self.at(header.base_offset).or((found > latest).then_some(latest))?;
        (found != known).then(|| format!("the batch has leader epoch {found}, where {LEADER_EPOCHS} has {known}"))
    }

    /// Forgets the epochs that begin at `offset` or later.
    pub fn truncate_from(&mut self, offset: Offset) {
        self.0.retain(|&(_, start)| start < offset);
    }

    /// Forgets what lies below `log_start`.
    pub fn truncate_below(&mut self, log_start: Offset) {
        if let Some(current) = self.0.iter().rposition(|&(_, start)| start <= log_start) {
            self.0.drain(..current);
            self.0[0].1 = log_start;
        }
    }
}
