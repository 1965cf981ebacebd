//! Elections across all partitions, when a broker comes or goes, a timer fires or an operator asks.

use tercet_ids::BrokerId;
use tercet_proto::ErrorCode;
use tercet_proto::metadata::Partition;
use tercet_proto::pb::{ElectLeadersRequest, ElectLeadersResponse, Failure, Outcome};

use super::Draft;
use super::partition::{Change, Choice, Policy};

/// Takes a broker out of every ISR, and so out of every leadership.
pub(super) fn withdraw(draft: &mut Draft<'_>, broker: BrokerId, cause: &str) {
    draft.change_partitions(|state| state.isr.contains(&broker), |state, policy| without(state, broker, policy), cause);
}

/// As [`withdraw`], and out of the eligible replicas too: its log may be shorter than it was.
pub(super) fn distrust(draft: &mut Draft<'_>, broker: BrokerId, cause: &str) {
    draft.change_partitions(
        |state| state.isr.contains(&broker) || state.elr.contains(&broker),
        |state, policy| Change { lost_data: Some(broker), ..without(state, broker, policy) },
        cause,
    );
}

fn without(state: &Partition, broker: BrokerId, policy: Policy) -> Change {
    let isr = state.isr.iter().copied().filter(|&member| member != broker).collect();
    Change { isr: Some(isr), choice: policy.choice(), ..Change::default() }
}

pub fn elect_for_leaderless(draft: &mut Draft<'_>, cause: &str) {
    let change = |_: &Partition, policy: Policy| Change { choice: policy.choice(), ..Change::default() };
    draft.change_partitions(|state| state.leader.is_none(), change, cause);
}

/// Gives each partition back to its first replica, where that one is in sync.
pub fn rebalance(draft: &mut Draft<'_>) {
    draft.change_partitions(
        |state| state.leader != state.replicas.first().copied(),
        |_, _| Change { choice: Choice::Preferred, ..Change::default() },
        "it is the preferred replica, and auto.leader.rebalance.enable is on",
    );
}

pub fn elect(draft: &mut Draft<'_>, request: &ElectLeadersRequest) -> ElectLeadersResponse {
    let names: Vec<(String, i32)> = match request.all {
        true => draft.image.partitions().map(|(topic, number, _)| (topic.name.clone(), number)).collect(),
        false => request.partitions.iter().map(|it| (it.topic.clone(), it.partition)).collect(),
    };
    let mut results = Vec::new();
    for (topic, partition) in names {
        let failure = elect_one(draft, &topic, partition, request.unclean).err();
        if !request.all || failure.as_ref().is_none_or(|it| it.error_code() != ErrorCode::ELECTION_NOT_NEEDED) {
            results.push(Outcome { topic, partition, failure });
        }
    }
    ElectLeadersResponse { failure: None, results }
}

fn elect_one(draft: &mut Draft<'_>, topic: &str, number: i32, unclean: bool) -> Result<(), Failure> {
    let unknown = |message| Failure::new(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, message);
    let found = draft.image.topics.get(topic).ok_or_else(|| unknown(format!("No such topic as {topic}")))?;
    let state = found.partition(number).ok_or_else(|| unknown(format!("No such partition as {topic}-{number}")))?;
    let (needed, choice, impossible) = match unclean {
        true => (state.leader.is_none(), Choice::Unclean, ErrorCode::ELIGIBLE_LEADERS_NOT_AVAILABLE),
        false => (
            state.leader != state.replicas.first().copied(),
            Choice::Preferred,
            ErrorCode::PREFERRED_LEADER_NOT_AVAILABLE,
        ),
    };
    if !needed {
        return Err(ErrorCode::ELECTION_NOT_NEEDED.into());
    }
    let changed =
        draft.change_named(topic, number, &Change { choice, ..Change::default() }, "an operator asked for an election");
    changed.map(drop).ok_or_else(|| impossible.into())
}
