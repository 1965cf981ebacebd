//! The rules of leading a partition: where the high watermark stands, and who belongs in the ISR.
//!
//! Only the controller changes the ISR, so a change is pending for a while, and the leader must be
//! right whichever way it ends. It therefore waits for the union of the old ISR and the proposed
//! one, the *maximal ISR* (KIP-497):
//!
//! ```text
//! ISR 1,2  proposes 1,2,3   the controller may already count 3 as electable, so wait for 3
//! ISR 1,2,3  proposes 1,2   the controller may still count 3 as electable, so wait for 3
//! ```

mod explain;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use tercet_host::Instant;
use tercet_ids::{BrokerEpoch, BrokerId, LeaderEpoch, Offset, PartitionEpoch};
use tercet_proto::metadata::{Image, Partition};

pub(super) struct Leader {
    id: BrokerId,
    /// The epoch from which this replica has led without a break.
    pub since: LeaderEpoch,
    /// The log end offset when the current epoch began.
    pub epoch_start: Offset,
    leader_epoch: LeaderEpoch,
    partition_epoch: PartitionEpoch,
    /// As the controller has committed it.
    isr: Vec<BrokerId>,
    /// Proposed to the controller, which may or may not have committed it.
    pending: Option<Vec<BrokerId>>,
    followers: BTreeMap<BrokerId, Progress>,
}

/// What the leader knows of one follower, all from its fetches.
#[derive(Default)]
struct Progress {
    log_start: Option<Offset>,
    log_end: Option<Offset>,
    broker_epoch: Option<BrokerEpoch>,
    caught_up_at: Option<Instant>,
    /// When it last fetched, and the leader's log end at that time.
    last_fetch: Option<(Instant, Offset)>,
}

/// The surroundings in which a rule is applied.
#[derive(Clone, Copy)]
pub(super) struct Facts<'a> {
    pub now: Instant,
    pub log_end: Offset,
    pub high_watermark: Offset,
    pub min_insync_replicas: usize,
    pub lag_max: Duration,
    pub image: &'a Image,
}

/// An ISR to ask the controller for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Proposal {
    pub leader_epoch: LeaderEpoch,
    pub partition_epoch: PartitionEpoch,
    /// With the broker epoch under which each was seen to be in sync (KIP-903).
    pub isr: Vec<(BrokerId, Option<BrokerEpoch>)>,
    pub grows: bool,
    pub cause: String,
}

#[derive(Debug)]
pub(crate) enum IsrAnswer {
    Committed {
        partition_epoch: PartitionEpoch,
        isr: Vec<BrokerId>,
    },
    /// Certainly not committed.
    Refused,
}

impl Leader {
    pub fn new(id: BrokerId, partition: &Partition, since: LeaderEpoch, log_end: Offset, now: Instant) -> Self {
        // Members of the ISR get a full lag time in which to find their new leader.
        let progress = |id| Progress { caught_up_at: partition.isr.contains(&id).then_some(now), ..Default::default() };
        Self {
            id,
            since,
            epoch_start: log_end,
            leader_epoch: partition.leader_epoch,
            partition_epoch: partition.partition_epoch,
            isr: partition.isr.clone(),
            pending: None,
            followers: partition.replicas.iter().filter(|&&it| it != id).map(|&id| (id, progress(id))).collect(),
        }
    }

    /// Takes in metadata of the same leader epoch.
    pub fn update(&mut self, partition: &Partition) {
        // At an equal epoch nothing is new, and a pending proposal may yet be committed.
        if partition.partition_epoch > self.partition_epoch {
            self.commit(partition.partition_epoch, partition.isr.clone());
        }
        self.followers.retain(|id, _| partition.replicas.contains(id));
        for &id in partition.replicas.iter().filter(|&&id| id != self.id) {
            self.followers.entry(id).or_default();
        }
    }

    pub fn isr_size(&self) -> usize {
        self.isr.len()
    }

    pub fn in_isr(&self, id: BrokerId) -> bool {
        self.isr.contains(&id)
    }

    /// The follower that a consumer in `rack` should read `offset` from, unless the leader is as near (KIP-392).
    pub fn nearer_replica(&self, rack: &str, offset: Offset, image: &Image) -> Option<BrokerId> {
        let is_there = |id| image.brokers.get(&id).is_some_and(|it| !it.fenced && it.rack.as_deref() == Some(rack));
        let holds =
            |it: &Progress| it.log_start.zip(it.log_end).is_some_and(|(start, end)| (start..=end).contains(&offset));
        let near = self.followers.iter().filter(|(id, it)| self.in_isr(**id) && is_there(**id) && holds(it));
        near.max_by_key(|(_, it)| it.log_end).map(|(&id, _)| id).filter(|_| !is_there(self.id))
    }

    pub fn maximal_isr_size(&self) -> usize {
        1 + self.followers.keys().filter(|&&id| self.in_maximal_isr(id)).count()
    }

    /// `min.insync.replicas`, but no more than there are replicas.
    pub fn min_isr(&self, min_insync_replicas: usize) -> usize {
        min_insync_replicas.min(1 + self.followers.len())
    }

    pub fn has_follower(&self, id: BrokerId) -> bool {
        self.followers.contains_key(&id)
    }

    /// Whether a fetch comes from a process that has since been replaced, perhaps with an empty disk.
    pub fn is_stale(&self, id: BrokerId, broker_epoch: BrokerEpoch, image: &Image) -> bool {
        let fetched = self.followers.get(&id).and_then(|progress| progress.broker_epoch);
        Some(broker_epoch) < fetched.max(image.brokers.get(&id).map(|broker| broker.epoch))
    }

    /// Notes that a follower holds everything below `offset`.
    pub fn record_fetch(&mut self, id: BrokerId, broker_epoch: BrokerEpoch, offset: Offset, facts: Facts) {
        let Some(progress) = self.followers.get_mut(&id) else { return };
        // Under steady writes nobody is ever at the very end, so reaching where the end was counts too.
        let caught_up_at = match progress.last_fetch {
            _ if offset >= facts.log_end => Some(facts.now),
            Some((then, end_then)) if offset >= end_then => Some(then),
            _ => None,
        };
        *progress = Progress {
            log_start: progress.log_start,
            log_end: Some(offset),
            broker_epoch: Some(broker_epoch),
            caught_up_at: progress.caught_up_at.max(caught_up_at),
            last_fetch: Some((facts.now, facts.log_end)),
        };
    }

    /// True if that is a change.
    pub fn record_log_start(&mut self, id: BrokerId, log_start: Offset) -> bool {
        self.followers.get_mut(&id).is_some_and(|progress| progress.log_start.replace(log_start) != Some(log_start))
    }

    /// The lowest log start of any unfenced replica, in the ISR or not; `None` while one has not said.
    pub fn low_watermark(&self, own: Offset, image: &Image) -> Option<Offset> {
        let mut alive = self.followers.iter().filter(|(id, _)| image.is_unfenced(**id));
        alive.try_fold(own, |lowest, (_, progress)| Some(lowest.min(progress.log_start?)))
    }

    /// Where the high watermark should now stand. It never falls.
    pub fn high_watermark(&self, facts: Facts) -> Offset {
        // Frozen, so that replicas which left a too small ISR still hold all that is committed (KIP-966).
        if self.isr.len() < self.min_isr(facts.min_insync_replicas) {
            return facts.high_watermark;
        }
        let ends = self.awaited(facts).map(|(_, it)| it.log_end.unwrap_or(facts.high_watermark));
        ends.fold(facts.log_end, Offset::min).max(facts.high_watermark)
    }

    /// A follower that is about to join is waited for too, or it might never reach the high watermark.
    fn awaited(&self, facts: Facts) -> impl Iterator<Item = (&BrokerId, &Progress)> {
        self.followers.iter().filter(move |(id, progress)| {
            self.in_maximal_isr(**id) || (progress.is_caught_up(facts) && progress.may_join(**id, facts.image))
        })
    }

    /// Proposes to add a follower that has just fetched, if it holds all that may be committed.
    pub fn propose_expansion(&mut self, id: BrokerId, facts: Facts) -> Option<Proposal> {
        if self.pending.is_some() || self.isr.contains(&id) {
            return None;
        }
        let progress = self.followers.get(&id)?;
        // The last leader may have committed up to the epoch's start, beyond our high watermark.
        let needed = facts.high_watermark.max(self.epoch_start);
        let log_end = progress.log_end.filter(|&end| end >= needed && progress.may_join(id, facts.image))?;
        let isr = self.isr.iter().copied().chain([id]).collect();
        Some(self.propose(isr, format!("broker {id} has caught up, to offset {log_end}"), facts.image))
    }

    /// Proposes to drop the followers that have lagged for too long.
    pub fn propose_shrink(&mut self, facts: Facts) -> Option<Proposal> {
        let lags = |id: &BrokerId| self.followers.get(id).is_some_and(|progress| !progress.is_caught_up(facts));
        if self.pending.is_some() || !self.isr.iter().any(lags) {
            return None;
        }
        let (lagging, isr): (Vec<BrokerId>, Vec<BrokerId>) = self.isr.iter().partition(|id| lags(id));
        let describe = |id: &BrokerId| match self.followers.get(id).and_then(|progress| progress.log_end) {
            Some(end) => format!("broker {id} is at offset {end} of {}", facts.log_end),
            None => format!("broker {id} has not fetched from this leader"),
        };
        let who: Vec<String> = lagging.iter().map(describe).collect();
        let limit = facts.lag_max.as_millis();
        let cause = format!("{}, behind for longer than replica.lag.time.max.ms={limit}", who.join(" and "));
        Some(self.propose(isr, cause, facts.image))
    }

    /// Proposes an ISR without this leader, from which the controller elects another.
    pub fn propose_resignation(&mut self, damage: &str, facts: Facts) -> Option<Proposal> {
        let others = Vec::from_iter(self.isr.iter().copied().filter(|&id| id != self.id));
        if self.pending.is_some() || others.is_empty() {
            return None;
        }
        Some(self.propose(others, format!("broker {} cannot read its log: {damage}", self.id), facts.image))
    }

    /// Whether a proposal is still the one that this leader waits on.
    pub fn awaits(&self, proposal: &Proposal) -> bool {
        let same_isr = |pending: &Vec<BrokerId>| pending.iter().eq(proposal.isr.iter().map(|(id, _)| id));
        (proposal.leader_epoch, proposal.partition_epoch) == (self.leader_epoch, self.partition_epoch)
            && self.pending.as_ref().is_some_and(same_isr)
    }

    pub fn settle(&mut self, proposal: &Proposal, answer: IsrAnswer) {
        match answer {
            _ if !self.awaits(proposal) => {}
            IsrAnswer::Committed { partition_epoch, isr } => self.commit(partition_epoch, isr),
            IsrAnswer::Refused => self.pending = None,
        }
    }

    fn commit(&mut self, partition_epoch: PartitionEpoch, isr: Vec<BrokerId>) {
        (self.partition_epoch, self.isr, self.pending) = (partition_epoch, isr, None);
    }

    fn propose(&mut self, isr: Vec<BrokerId>, cause: String, image: &Image) -> Proposal {
        let epoch_of = |id| match self.followers.get(&id) {
            Some(progress) => progress.broker_epoch,
            None => image.brokers.get(&id).map(|broker| broker.epoch),
        };
        let members = isr.iter().map(|&id| (id, epoch_of(id))).collect();
        let grows = isr.len() > self.isr.len();
        self.pending = Some(isr);
        Proposal { leader_epoch: self.leader_epoch, partition_epoch: self.partition_epoch, isr: members, grows, cause }
    }

    fn in_maximal_isr(&self, id: BrokerId) -> bool {
        self.isr.contains(&id) || self.pending.as_ref().is_some_and(|pending| pending.contains(&id))
    }
}

impl Progress {
    /// On an idle partition this holds for ever, even of a follower that has stopped fetching.
    fn is_caught_up(&self, facts: Facts) -> bool {
        self.log_end == Some(facts.log_end) || self.caught_up_at.is_some_and(|at| facts.now - at <= facts.lag_max)
    }

    fn may_join(&self, id: BrokerId, image: &Image) -> bool {
        image.is_active(id) && self.broker_epoch == image.brokers.get(&id).map(|broker| broker.epoch)
    }
}
