//! Carries the leaders' ISR proposals to the controller, one request at a time.

use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tercet_ids::{BrokerEpoch, BrokerId, PartitionEpoch};
use tercet_proto::{ErrorCode, pb};
use tokio::sync::Notify;

use crate::broker::Broker;
use crate::partition::{IsrAnswer, Partition, Proposal};

const ATTEMPT_LIMIT: Duration = Duration::from_secs(5);
/// Keeps one commit from holding up the controller for long.
const PER_REQUEST_MAX: usize = 1000;
const RETRY_PAUSE: Duration = Duration::from_millis(50);

/// Proposals not yet sent. A partition makes no other until its last is settled.
#[derive(Default)]
pub(crate) struct Proposals {
    unsent: Mutex<Vec<(Weak<Partition>, Proposal)>>,
    submitted: Notify,
}

impl Proposals {
    pub fn submit(&self, partition: Weak<Partition>, proposal: Proposal) {
        self.unsent.lock().push((partition, proposal));
        self.submitted.notify_one();
    }

    /// Waits for proposals that their leaders still stand by.
    async fn take(&self) -> Vec<(Arc<Partition>, Proposal)> {
        loop {
            self.submitted.notified().await;
            let unsent = {
                let mut unsent = self.unsent.lock();
                let count = unsent.len().min(PER_REQUEST_MAX);
                if count < unsent.len() {
                    self.submitted.notify_one();
                }
                Vec::from_iter(unsent.drain(..count))
            };
            let live = unsent.into_iter().filter_map(|(partition, proposal)| Some((partition.upgrade()?, proposal)));
            let awaited: Vec<_> = live.filter(|(partition, proposal)| partition.awaits(proposal)).collect();
            if !awaited.is_empty() {
                return awaited;
            }
        }
    }
}

pub(crate) async fn send_proposals(broker: Arc<Broker>) {
    loop {
        let batch = broker.proposals.take().await;
        let request = pb::AlterPartitionRequest {
            broker_id: broker.id.0,
            broker_epoch: BrokerEpoch::to_wire(broker.epoch.get()),
            proposals: batch.iter().map(|(partition, proposal)| encode(partition, proposal)).collect(),
        };
        let response = broker.controller.insist(&request, ATTEMPT_LIMIT).await;
        let mut results = response.map(|response| response.results).unwrap_or_default().into_iter();
        let mut all_committed = true;
        for (partition, proposal) in batch {
            let reaction = results.next().map_or(Reaction::Resend, react);
            let committed = matches!(reaction, Reaction::Settle(IsrAnswer::Committed { .. }));
            all_committed &= committed;
            match (committed, proposal.grows) {
                (true, true) => broker.counters.lock().isr_expands += 1,
                (true, false) => broker.counters.lock().isr_shrinks += 1,
                (false, _) => broker.counters.lock().failed_isr_updates += 1,
            }
            match reaction {
                Reaction::Settle(answer) => partition.settle(&proposal, answer),
                Reaction::AwaitMetadata => {}
                Reaction::Resend => broker.proposals.submit(Arc::downgrade(&partition), proposal),
            }
        }
        if !all_committed {
            broker.host.sleep(RETRY_PAUSE).await;
        }
    }
}

enum Reaction {
    Settle(IsrAnswer),
    /// Our view is out of date, perhaps because an earlier try was committed. Stay pending.
    AwaitMetadata,
    Resend,
}

fn react(result: pb::IsrResult) -> Reaction {
    match result.error_code.into() {
        ErrorCode::NONE => Reaction::Settle(IsrAnswer::Committed {
            partition_epoch: PartitionEpoch(result.partition_epoch),
            isr: result.isr.into_iter().map(BrokerId).collect(),
        }),
        ErrorCode::INELIGIBLE_REPLICA | ErrorCode::OPERATION_NOT_ATTEMPTED => Reaction::Settle(IsrAnswer::Refused),
        ErrorCode::UNKNOWN_TOPIC_OR_PARTITION
        | ErrorCode::UNKNOWN_TOPIC_ID
        | ErrorCode::INVALID_REQUEST
        | ErrorCode::FENCED_LEADER_EPOCH
        | ErrorCode::INVALID_UPDATE_VERSION
        | ErrorCode::NEW_LEADER_ELECTED => Reaction::AwaitMetadata,
        _ => Reaction::Resend,
    }
}

fn encode(partition: &Partition, proposal: &Proposal) -> pb::IsrProposal {
    let member =
        |&(id, epoch): &(BrokerId, _)| pb::IsrMember { broker_id: id.0, broker_epoch: BrokerEpoch::to_wire(epoch) };
    pb::IsrProposal {
        topic_id: partition.topic_id.to_bytes(),
        partition: partition.name.partition,
        leader_epoch: proposal.leader_epoch.0,
        partition_epoch: proposal.partition_epoch.0,
        isr: proposal.isr.iter().map(member).collect(),
        // A leader has nothing to recover before it serves, even after an unclean election.
        recovering: false,
        cause: proposal.cause.clone(),
    }
}
