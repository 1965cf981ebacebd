//! ISR changes that leaders propose.

use std::collections::{BTreeMap, BTreeSet};

use tercet_ids::{BrokerId, Uuid};
use tercet_proto::ErrorCode;
use tercet_proto::metadata::{Image, Partition};
use tercet_proto::pb::{AlterPartitionRequest, AlterPartitionResponse, Failure, IsrProposal, IsrResult};

use super::partition::{Change, Policy};
use super::{Draft, brokers};

pub fn alter(draft: &mut Draft<'_>, request: &AlterPartitionRequest) -> Result<AlterPartitionResponse, Failure> {
    let sender = brokers::check_epoch(&draft.image, request.broker_id, request.broker_epoch)?.id;
    // A leader takes a refusal as proof that nothing was committed, which only the active controller can know.
    draft.needs_quorum = true;
    let mut policies = BTreeMap::new();
    let answer = |proposal| match alter_one(draft, &mut policies, sender, proposal) {
        Ok(state) => IsrResult {
            error_code: 0,
            leader_epoch: state.leader_epoch.0,
            partition_epoch: state.partition_epoch.0,
            isr: state.isr.iter().map(|member| member.0).collect(),
            recovering: state.recovering,
        },
        Err(code) => IsrResult { error_code: code.into(), ..IsrResult::default() },
    };
    Ok(AlterPartitionResponse { failure: None, results: request.proposals.iter().map(answer).collect() })
}

/// Holds no part of the image while it records, or each proposal would copy its whole topic.
fn alter_one(
    draft: &mut Draft<'_>,
    policies: &mut BTreeMap<Uuid, Policy>,
    sender: BrokerId,
    proposal: &IsrProposal,
) -> Result<Partition, ErrorCode> {
    let topic = draft.image.topic_by_id(Uuid::from_slice(&proposal.topic_id)).ok_or(ErrorCode::UNKNOWN_TOPIC_ID)?;
    let old = topic.partition(proposal.partition).cloned().ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)?;
    let isr = check(&draft.image, &old, sender, proposal)?;
    // A leader leaves the ISR only because its log is damaged, so it must not stay eligible either.
    let lost_data = Some(sender).filter(|sender| !isr.contains(sender));
    let change = Change { isr: Some(isr), lost_data, recovering: Some(proposal.recovering), ..Change::default() };
    let (id, name) = (topic.id, topic.name.clone());
    let policy = *policies.entry(id).or_insert_with(|| draft.policy(topic));
    let new = draft.change_partition((id, &name), proposal.partition, &old, &change, policy, &proposal.cause);
    // The sender resigned, or the change completed a reassignment, and the sender's epoch is over.
    if new.leader_epoch == old.leader_epoch { Ok(new) } else { Err(ErrorCode::NEW_LEADER_ELECTED) }
}

/// The proposed ISR, if it is allowed. The order of the checks is Kafka's.
fn check(
    image: &Image,
    state: &Partition,
    sender: BrokerId,
    proposal: &IsrProposal,
) -> Result<Vec<BrokerId>, ErrorCode> {
    let refuse_if = |wrong: bool, code| if wrong { Err(code) } else { Ok(()) };
    let ahead = proposal.leader_epoch > state.leader_epoch.0 || proposal.partition_epoch > state.partition_epoch.0;
    refuse_if(ahead, ErrorCode::NOT_CONTROLLER)?;
    refuse_if(proposal.leader_epoch < state.leader_epoch.0, ErrorCode::FENCED_LEADER_EPOCH)?;
    refuse_if(state.leader != Some(sender), ErrorCode::INVALID_REQUEST)?;
    refuse_if(proposal.partition_epoch < state.partition_epoch.0, ErrorCode::INVALID_UPDATE_VERSION)?;

    let isr: Vec<BrokerId> = proposal.isr.iter().map(|member| BrokerId(member.broker_id)).collect();
    let assigned: BTreeSet<&BrokerId> = isr.iter().filter(|member| state.replicas.contains(member)).collect();
    // Unlike in Kafka, a leader may resign, by leaving the ISR to the other members.
    let resigns = !isr.is_empty() && isr.iter().eq(state.isr.iter().filter(|&&member| member != sender));
    refuse_if(assigned.len() < isr.len() || !(isr.contains(&sender) || resigns), ErrorCode::INVALID_REQUEST)?;
    refuse_if(proposal.recovering && (isr.len() > 1 || !state.recovering), ErrorCode::INVALID_REQUEST)?;

    for member in &proposal.isr {
        let restarted =
            member.broker_epoch >= 0 && brokers::check_epoch(image, member.broker_id, member.broker_epoch).is_err();
        refuse_if(restarted || !image.is_active(BrokerId(member.broker_id)), ErrorCode::INELIGIBLE_REPLICA)?;
    }
    Ok(isr)
}
