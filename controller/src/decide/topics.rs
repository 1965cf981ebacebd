//! Creating and deleting topics. The messages are Kafka's, since clients show them.

use std::collections::BTreeMap;

use tercet_ids::{BrokerId, Uuid};
use tercet_proto::ErrorCode;
use tercet_proto::events::EventKind;
use tercet_proto::metadata::{Image, Partition, Record, Topic};
use tercet_proto::pb::{
    ConfigEntry, CreateTopicsRequest, CreateTopicsResponse, CreatedTopic, DeleteTopicsRequest, DeleteTopicsResponse,
    DeletedTopic, Failure, NewTopic, TopicRef,
};
use tercet_settings::{Overrides, check_topic_name};

use super::Draft;
use super::checks::{
    PARTITIONS_PER_REQUEST_MAX, check_active, check_replicas, distinct, invalid, invalid_config, too_many_partitions,
};
use super::placement::placer;

pub fn create(
    draft: &mut Draft<'_>,
    request: &CreateTopicsRequest,
    mut new_id: impl FnMut() -> Uuid,
) -> Result<CreateTopicsResponse, Failure> {
    let default_count = draft.settings().broker().num_partitions;
    let count = |topic: &NewTopic| match (topic.assignments.len(), topic.partitions) {
        (0, -1) => default_count.max(0) as usize,
        (0, asked) => asked.max(0) as usize,
        (assigned, _) => assigned,
    };
    if request.topics.iter().map(count).sum::<usize>() > PARTITIONS_PER_REQUEST_MAX {
        return Err(too_many_partitions());
    }
    let mut topics = Vec::new();
    for (asked, repeated) in distinct(&request.topics, |topic| &topic.name) {
        let planned = if repeated { Err(invalid("Duplicate topic name.")) } else { plan(draft, asked, new_id()) };
        topics.push(match planned.and_then(|topic| draft.spend(topic.partitions.len()).map(|()| topic)) {
            Ok(topic) => accept(draft, topic, request.validate_only),
            Err(failure) => {
                CreatedTopic { name: asked.name.clone(), failure: Some(failure), ..CreatedTopic::default() }
            }
        });
    }
    Ok(CreateTopicsResponse { failure: None, topics, throttle_ms: 0 })
}

fn accept(draft: &mut Draft<'_>, topic: Topic, validate_only: bool) -> CreatedTopic {
    let (id, partitions) = (topic.id, topic.partitions.len());
    let replication_factor = topic.partitions.first().map_or(0, |first| first.replicas.len());
    let entry = |(name, value): (&String, &String)| ConfigEntry { name: name.clone(), value: Some(value.clone()) };
    let created = CreatedTopic {
        name: topic.name.clone(),
        failure: None,
        topic_id: id.to_bytes(),
        partitions: partitions as i32,
        replication_factor: replication_factor as i32,
        configs: topic.configs.iter().map(entry).collect(),
    };
    if !validate_only {
        draft.tell(EventKind::TopicCreated { topic: topic.name.clone(), id, partitions, replication_factor }, "");
        draft.record(Record::Topic(topic));
    }
    created
}

fn plan(draft: &Draft<'_>, asked: &NewTopic, id: Uuid) -> Result<Topic, Failure> {
    check_new_name(&draft.image, &asked.name)?;
    let configs = own_settings(draft, &asked.configs)?;
    let assignments = if asked.assignments.is_empty() { place(draft, asked)? } else { assigned(&draft.image, asked)? };
    let partitions = assignments.into_iter().map(|replicas| new_partition(&draft.image, replicas)).collect();
    Ok(Topic { id, name: asked.name.clone(), partitions, configs })
}

pub(super) fn new_partition(image: &Image, replicas: Vec<BrokerId>) -> Partition {
    let isr: Vec<BrokerId> = replicas.iter().copied().filter(|&broker| image.is_active(broker)).collect();
    Partition { replicas, leader: isr.first().copied(), isr, ..Partition::default() }
}

fn check_new_name(image: &Image, name: &str) -> Result<(), Failure> {
    if name == "__cluster_metadata" {
        return Err(invalid("Creation of internal topic __cluster_metadata is prohibited."));
    }
    check_topic_name(name).map_err(|message| Failure::new(ErrorCode::INVALID_TOPIC_EXCEPTION, message))?;
    if image.topics.contains_key(name) {
        return Err(Failure::new(ErrorCode::TOPIC_ALREADY_EXISTS, format!("Topic '{name}' already exists.")));
    }
    // Metric names cannot tell a dot from an underscore.
    let unify = |byte: u8| if byte == b'.' { b'_' } else { byte };
    match image.topics.keys().find(|other| other.bytes().map(unify).eq(name.bytes().map(unify))) {
        Some(other) => {
            let message = format!("Topic '{name}' collides with existing topic: {other}");
            Err(Failure::new(ErrorCode::INVALID_TOPIC_EXCEPTION, message))
        }
        None => Ok(()),
    }
}

fn own_settings(draft: &Draft<'_>, entries: &[ConfigEntry]) -> Result<Overrides, Failure> {
    let null: Vec<&str> = entries.iter().filter(|entry| entry.value.is_none()).map(|entry| &*entry.name).collect();
    if !null.is_empty() {
        return Err(invalid_config(format!("Null value not supported for topic configs: {}", null.join(","))));
    }
    let given = entries.iter().filter_map(|entry| Some((entry.name.clone(), entry.value.clone()?))).collect();
    draft.fixed.validate_topic(&given, &Overrides::new()).map_err(|error| invalid_config(error.to_string()))
}

fn place(draft: &Draft<'_>, asked: &NewTopic) -> Result<Vec<Vec<BrokerId>>, Failure> {
    let defaults = draft.settings().broker();
    let positive = |asked, default| usize::try_from(if asked == -1 { default } else { asked }).ok().filter(|&n| n > 0);
    let factor = positive(asked.replication_factor, defaults.default_replication_factor).ok_or_else(|| {
        let message = "Replication factor must be larger than 0, or -1 to use the default value.";
        Failure::new(ErrorCode::INVALID_REPLICATION_FACTOR, message)
    })?;
    let count = positive(asked.partitions, defaults.num_partitions).ok_or_else(|| {
        Failure::new(ErrorCode::INVALID_PARTITIONS, "Number of partitions was set to an invalid non-positive value.")
    })?;
    // Each topic starts one broker further on than the one before.
    let (placer, start) = (placer(&draft.image), draft.image.topics_created as usize);
    let placed: Result<_, _> = (0..count).map(|number| placer.place(start, number, factor)).collect();
    placed.map_err(|reason| {
        let message = format!("Unable to replicate the partition {factor} time(s): {reason}");
        Failure::new(ErrorCode::INVALID_REPLICATION_FACTOR, message)
    })
}

fn assigned(image: &Image, asked: &NewTopic) -> Result<Vec<Vec<BrokerId>>, Failure> {
    for (value, name) in [(asked.replication_factor, "replication factor"), (asked.partitions, "numPartitions")] {
        if value != -1 {
            return Err(invalid(&format!(
                "A manual partition assignment was specified, but {name} was not set to -1."
            )));
        }
    }
    let refuse = |message: String| Failure::new(ErrorCode::INVALID_REPLICA_ASSIGNMENT, message);
    let mut by_number: BTreeMap<i32, Vec<BrokerId>> = BTreeMap::new();
    for assignment in &asked.assignments {
        let number = assignment.partition;
        if by_number.contains_key(&number) {
            return Err(refuse(format!("Found multiple manual partition assignments for partition {number}")));
        }
        let replicas: Vec<BrokerId> = assignment.replicas.iter().copied().map(BrokerId).collect();
        check_replicas(image, &replicas, by_number.values().next().map(Vec::len)).map_err(refuse)?;
        check_active(image, &replicas, number).map_err(refuse)?;
        by_number.insert(number, replicas);
    }
    if !by_number.keys().copied().eq(0..by_number.len() as i32) {
        return Err(refuse("partitions should be a consecutive 0-based integer sequence".to_owned()));
    }
    Ok(by_number.into_values().collect())
}

pub fn delete(draft: &mut Draft<'_>, request: &DeleteTopicsRequest) -> Result<DeleteTopicsResponse, Failure> {
    if !draft.settings().broker().delete_topic_enable {
        return Err(ErrorCode::TOPIC_DELETION_DISABLED.into());
    }
    let before = draft.image.clone();
    let mut topics = Vec::new();
    // A topic that is named both ways is refused once, under its name.
    let named_too = |asked: &TopicRef| {
        let name = before.topic_names.get(&Uuid::from_slice(&asked.topic_id)).filter(|_| asked.name.is_none());
        name.is_some() && request.topics.iter().any(|other| other.name.as_ref() == name && !has_id(other))
    };
    for (asked, repeated) in distinct(&request.topics, |topic| (&topic.name, &topic.topic_id)) {
        if !repeated && named_too(asked) {
            continue;
        }
        let found = find(&before, request, asked, repeated);
        topics.push(match found.and_then(|topic| draft.spend(topic.partitions.len()).map(|()| topic)) {
            Ok(Topic { id, name, .. }) => {
                draft.record(Record::RemoveTopic { id: *id });
                draft.tell(EventKind::TopicDeleted { topic: name.clone(), id: *id }, "");
                DeletedTopic { name: Some(name.clone()), topic_id: id.to_bytes(), failure: None }
            }
            Err(failure) => {
                DeletedTopic { name: asked.name.clone(), topic_id: asked.topic_id.clone(), failure: Some(failure) }
            }
        });
    }
    Ok(DeleteTopicsResponse { failure: None, topics, throttle_ms: 0 })
}

fn find<'a>(
    image: &'a Image,
    request: &DeleteTopicsRequest,
    asked: &TopicRef,
    repeated: bool,
) -> Result<&'a Topic, Failure> {
    let id = has_id(asked).then(|| Uuid::from_slice(&asked.topic_id));
    let topic = match (&asked.name, id) {
        (None, None) => Err(invalid("Neither topic name nor id were specified.")),
        (Some(_), Some(_)) => Err(invalid("You may not specify both topic name and topic id.")),
        (Some(_), None) if repeated => Err(invalid("Duplicate topic name.")),
        (None, Some(_)) if repeated => Err(invalid("Duplicate topic id.")),
        (Some(name), None) => image.topics.get(name).ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION.into()),
        (None, Some(id)) => image.topic_by_id(id).ok_or(ErrorCode::UNKNOWN_TOPIC_ID.into()),
    }?;
    let means_it = |other: &&TopicRef| other.name.as_ref() == Some(&topic.name) || other.topic_id == topic.id.0[..];
    if request.topics.iter().filter(means_it).count() > 1 {
        return Err(invalid("The provided topic name maps to an ID that was already supplied."));
    }
    Ok(topic)
}

fn has_id(topic: &TopicRef) -> bool {
    Uuid::from_slice(&topic.topic_id) != Uuid::ZERO
}
