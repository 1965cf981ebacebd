//! Starting, cancelling and listing reassignments. One completes inside the ISR change that makes it ready.

use tercet_ids::BrokerId;
use tercet_proto::ErrorCode;
use tercet_proto::metadata::Partition;
use tercet_proto::pb::{
    Failure, ListReassignmentsResponse, Move, Outcome, ReassignRequest, ReassignResponse, Reassignment,
};

use super::Draft;
use super::checks::check_replicas;
use super::partition::{Assignment, Change, Policy};

pub fn reassign(draft: &mut Draft<'_>, request: &ReassignRequest) -> ReassignResponse {
    let outcome = |asked: &Move| Outcome {
        topic: asked.topic.clone(),
        partition: asked.partition,
        failure: reassign_one(draft, asked, request.allow_replication_factor_change).err(),
    };
    ReassignResponse { failure: None, results: request.moves.iter().map(outcome).collect() }
}

fn reassign_one(draft: &mut Draft<'_>, asked: &Move, may_resize: bool) -> Result<(), Failure> {
    let Move { topic: name, partition: number, target } = asked;
    let unknown = |message| Failure::new(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, message);
    let topic = draft.image.topics.get(name).ok_or_else(|| unknown(format!("Unable to find a topic named {name}.")))?;
    let state =
        topic.partition(*number).ok_or_else(|| unknown(format!("Unable to find partition {name}:{number}.")))?;
    let (change, cause) = match target {
        None => (cancel(state, draft.policy(topic), asked)?, "its reassignment was cancelled"),
        Some(target) => {
            let target: Vec<BrokerId> = target.brokers.iter().copied().map(BrokerId).collect();
            let checked = check_replicas(&draft.image, &target, None);
            checked.map_err(|message| Failure::new(ErrorCode::INVALID_REPLICA_ASSIGNMENT, message))?;
            let factor = without(&state.replicas, &state.adding).len();
            if !may_resize && factor != target.len() {
                let message = format!("The replication factor is changed from {factor} to {}", target.len());
                return Err(Failure::new(ErrorCode::INVALID_REPLICATION_FACTOR, message));
            }
            (begin(state, target), "an operator reassigned it")
        }
    };
    draft.change_named(name, *number, &change, cause);
    Ok(())
}

/// Until it completes, the partition has the target's replicas and then those that are to go.
fn begin(state: &Partition, target: Vec<BrokerId>) -> Change {
    let mut adding = without(&target, &without(&state.replicas, &state.adding));
    let mut removing = without(&state.replicas, &target);
    // What an earlier request was adding, and this one is not, never belonged: it goes now.
    let abandoned = without(&state.adding, &target);
    let isr = without(&state.isr, &abandoned);
    let isr = (!isr.is_empty()).then_some(isr);
    if isr.is_some() {
        removing = without(&removing, &abandoned);
    }
    adding.sort();
    removing.sort();
    let replicas = [target, removing.clone()].concat();
    Change { assignment: Some(Assignment { replicas, adding, removing }), isr, ..Change::default() }
}

fn cancel(state: &Partition, policy: Policy, asked: &Move) -> Result<Change, Failure> {
    if state.adding.is_empty() && state.removing.is_empty() {
        return Err(ErrorCode::NO_REASSIGNMENT_IN_PROGRESS.into());
    }
    let (replicas, isr) = (without(&state.replicas, &state.adding), without(&state.isr, &state.adding));
    // Those that hold all that is committed, in the order in which an election would look.
    let whole = [&state.isr, &state.elr, &state.last_known_elr].into_iter().find(|brokers| !brokers.is_empty());
    if whole.is_some_and(|whole| without(whole, &state.adding).is_empty()) && !policy.unclean {
        let message = format!(
            "Unable to revert partition assignment for {}:{} because it would require an unclean leader election.",
            asked.topic, asked.partition
        );
        return Err(Failure::new(ErrorCode::INVALID_REPLICA_ASSIGNMENT, message));
    }
    let assignment = Some(Assignment { replicas, ..Assignment::default() });
    Ok(Change { assignment, isr: Some(isr), choice: policy.choice(), ..Change::default() })
}

pub fn list(draft: &Draft<'_>) -> ListReassignmentsResponse {
    let ids = |brokers: &[BrokerId]| brokers.iter().map(|broker| broker.0).collect();
    let moving =
        draft.image.partitions().filter(|(_, _, state)| !state.adding.is_empty() || !state.removing.is_empty());
    let reassignments = moving.map(|(topic, partition, state)| Reassignment {
        topic: topic.name.clone(),
        partition,
        replicas: ids(&state.replicas),
        adding: ids(&state.adding),
        removing: ids(&state.removing),
    });
    ListReassignmentsResponse { failure: None, reassignments: reassignments.collect() }
}

fn without(brokers: &[BrokerId], others: &[BrokerId]) -> Vec<BrokerId> {
    brokers.iter().copied().filter(|broker| !others.contains(broker)).collect()
}
