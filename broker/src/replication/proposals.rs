//! Carries the leaders' ISR proposals to the controller, one request at a time.

use std::sync::Arc;
use std::time::Duration;

use tercet_ids::{BrokerEpoch, BrokerId, PartitionEpoch};
use tercet_proto::{ErrorCode, pb};

use crate::controller_client::ControllerClient;
use crate::partition::{Context, IsrAnswer, Partition, Proposal};

const ATTEMPT_LIMIT: Duration = Duration::from_secs(5);
const RETRY_PAUSE: Duration = Duration::from_millis(50);

pub(crate) async fn send_proposals(context: Arc<Context>, controller: Arc<ControllerClient>) {
    loop {
        let batch = context.proposals.take().await;
        let request = pb::AlterPartitionRequest {
            broker_id: context.id.0,
            broker_epoch: BrokerEpoch::to_wire(context.epoch.get()),
            proposals: batch.iter().map(|(partition, proposal)| encode(partition, proposal)).collect(),
        };
        let response = controller.insist(&request, ATTEMPT_LIMIT).await;
        let mut results = response.map(|response| response.results).unwrap_or_default().into_iter();
        let mut all_committed = true;
        for (partition, proposal) in batch {
            let reaction = results.next().map_or(Reaction::Resend, react);
            let committed = matches!(reaction, Reaction::Settle(IsrAnswer::Committed { .. }));
            all_committed &= committed;
            match (committed, proposal.grows) {
                (true, true) => context.counters.lock().isr_expands += 1,
                (true, false) => context.counters.lock().isr_shrinks += 1,
                (false, _) => context.counters.lock().failed_isr_updates += 1,
            }
            match reaction {
                Reaction::Settle(answer) => partition.settle(&proposal, answer),
                Reaction::AwaitMetadata => {}
                Reaction::Resend => context.proposals.submit(Arc::downgrade(&partition), proposal),
            }
        }
        if !all_committed {
            context.host.sleep(RETRY_PAUSE).await;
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
