//! Applies the leader's rules to the partition: moves its high watermark, and sends its proposals.

use tercet_log::Log;
use tercet_proto::events::EventKind;
use tercet_proto::metadata;

use super::leader::{Facts, IsrAnswer, Leader, Proposal};
use super::{Partition, Role, State};

impl Partition {
    pub fn shrink_isr_if_lagging(&self) {
        self.step_leader(&mut self.state.lock(), |leader, facts| leader.propose_shrink(facts));
    }

    pub fn save_epochs(&self) {
        if let Some(Err(error)) = self.change_log(Log::save_epochs) {
            self.disk_failed(&error);
        }
    }

    pub fn awaits(&self, proposal: &Proposal) -> bool {
        self.state.lock().leader().is_ok_and(|leader| leader.awaits(proposal))
    }

    pub fn settle(&self, proposal: &Proposal, answer: IsrAnswer) {
        self.step_leader(&mut self.state.lock(), |leader, _| {
            leader.settle(proposal, answer);
            None
        });
    }

    pub(super) fn lead(&self, state: &mut State, partition: &metadata::Partition, new_epoch: bool) {
        match &mut state.role {
            Role::Leader(leader) if !new_epoch => leader.update(partition),
            role => {
                let since = if let Role::Leader(leader) = role { leader.since } else { partition.leader_epoch };
                let log_end = self.begin_epoch(&mut state.log, partition);
                *role = Role::Leader(Leader::new(self.context.id, partition, since, log_end, self.context.host.now()));
            }
        }
        self.step_leader(state, |_, _| None);
    }

    /// A new leader keeps its whole log: what it holds beyond its high watermark may be committed.
    fn begin_epoch(&self, log: &mut Log, partition: &metadata::Partition) -> tercet_ids::Offset {
        let (leader_epoch, log_end) = (partition.leader_epoch, log.log_end());
        log.start_epoch(leader_epoch);
        self.context.events.emit(EventKind::BecameLeader { partition: self.name.clone(), leader_epoch, log_end }, "");
        log_end
    }

    /// If this replica leads, runs `step`, sends what it proposes, and lets the high watermark follow.
    pub(super) fn step_leader(&self, state: &mut State, step: impl FnOnce(&mut Leader, Facts) -> Option<Proposal>) {
        let Role::Leader(leader) = &mut state.role else { return };
        let metadata = self.context.metadata.get();
        let facts = Facts {
            now: self.context.host.now(),
            log_end: state.log.log_end(),
            high_watermark: state.log.high_watermark(),
            min_insync_replicas: state.settings.min_insync_replicas,
            lag_max: metadata.settings.replica_lag_time_max,
            image: &metadata.image,
        };
        if let Some(proposal) = step(leader, facts) {
            self.context.proposals.submit(self.this.clone(), proposal);
        }
        let high_watermark = leader.high_watermark(facts);
        if high_watermark > facts.high_watermark {
            state.log.set_high_watermark(high_watermark);
            state.on_commit.wake();
        }
    }
}
