//! Adding partitions to a topic. The messages are Kafka's.

use tercet_ids::BrokerId;
use tercet_proto::ErrorCode;
use tercet_proto::events::EventKind;
use tercet_proto::groups::{OFFSETS_TOPIC, SHARE_STATE_TOPIC};
use tercet_proto::metadata::{Image, Record, Topic};
use tercet_proto::pb::{CreatePartitionsRequest, CreatePartitionsResponse, Failure, MorePartitions, Outcome, Replicas};
use tercet_proto::transactions::TRANSACTIONS_TOPIC;

use super::Draft;
use super::checks::{PARTITIONS_PER_REQUEST_MAX, check_active, check_replicas, distinct, invalid, too_many_partitions};
use super::placement::placer;
use super::topics::new_partition;

pub fn add(draft: &mut Draft<'_>, request: &CreatePartitionsRequest) -> CreatePartitionsResponse {
    let (mut results, mut room) = (Vec::new(), PARTITIONS_PER_REQUEST_MAX);
    for (asked, repeated) in distinct(&request.topics, |topic| &topic.name) {
        let outcome = if repeated {
            Err(invalid("Duplicate topic name."))
        } else {
            add_to(draft, asked, request.validate_only, &mut room)
        };
        results.push(Outcome { topic: asked.name.clone(), partition: -1, failure: outcome.err() });
    }
    CreatePartitionsResponse { failure: None, results, throttle_ms: 0 }
}

fn add_to(draft: &mut Draft<'_>, asked: &MorePartitions, validate_only: bool, room: &mut usize) -> Result<(), Failure> {
    let topic = draft.image.topics.get(&asked.name).ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)?;
    let (name, topic_id, have) = (&asked.name, topic.id, topic.partitions.len());
    let total = usize::try_from(asked.total).unwrap_or(0);
    if total <= have {
        let message = match total == have {
            true => format!("Topic already has {have} partition(s)."),
            false => {
                format!("The topic {name} currently has {have} partition(s); {} would not be an increase.", asked.total)
            }
        };
        return Err(Failure::new(ErrorCode::INVALID_PARTITIONS, message));
    }
    if name == OFFSETS_TOPIC {
        return Err(invalid("More partitions would move every group away from its committed offsets."));
    }
    if name == TRANSACTIONS_TOPIC {
        return Err(invalid("More partitions would move every transactional id away from its state."));
    }
    if name == SHARE_STATE_TOPIC {
        return Err(invalid("More partitions would move every share group away from its acknowledgements."));
    }
    *room = room.checked_sub(total - have).ok_or_else(too_many_partitions)?;
    let assignments = assign(&draft.image, topic, asked, total)?;
    draft.spend(total - have)?;
    if !validate_only {
        for (number, replicas) in (have as i32..).zip(assignments) {
            draft.record(Record::Partition { topic_id, number, state: new_partition(&draft.image, replicas) });
        }
        draft.tell(EventKind::PartitionsAdded { topic: name.clone(), total }, "");
    }
    Ok(())
}

fn assign(image: &Image, topic: &Topic, asked: &MorePartitions, total: usize) -> Result<Vec<Vec<BrokerId>>, Failure> {
    let (have, first) = (topic.partitions.len(), topic.partitions.first().cloned().unwrap_or_default());
    let factor = first.replicas.len() - first.adding.len();
    if !asked.manual {
        let placer = placer(image);
        let start = first.replicas.first().and_then(|&leader| placer.start_at(leader)).unwrap_or(0);
        let placed: Result<_, _> = (have..total).map(|number| placer.place(start, number, factor)).collect();
        return placed.map_err(|reason| Failure::new(ErrorCode::INVALID_REPLICATION_FACTOR, reason.to_string()));
    }
    let refuse = |message| Failure::new(ErrorCode::INVALID_REPLICA_ASSIGNMENT, message);
    let (more, given) = (total - have, asked.assignments.len());
    if given != more {
        return Err(refuse(format!(
            "Attempted to add {more} additional partition(s), but only {given} assignment(s) were specified."
        )));
    }
    let check = |(number, listed): (usize, &Replicas)| {
        let replicas: Vec<BrokerId> = listed.brokers.iter().copied().map(BrokerId).collect();
        check_replicas(image, &replicas, Some(factor)).map_err(refuse)?;
        check_active(image, &replicas, number).map_err(refuse)?;
        Ok(replicas)
    };
    (have..).zip(&asked.assignments).map(check).collect()
}
