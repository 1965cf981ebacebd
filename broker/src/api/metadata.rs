//! Metadata (key 3): brokers, topics and leaders, from this broker's own copy of the metadata.
//!
//! Asking for a missing topic may create it. That happens in the background, so the first answer is
//! still UNKNOWN_TOPIC_OR_PARTITION.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::metadata_response::{
    MetadataResponseBroker, MetadataResponsePartition, MetadataResponseTopic,
};
use kafka_protocol::messages::{MetadataRequest, MetadataResponse, TopicName};
use tercet_ids::{BrokerId, Uuid};
use tercet_proto::metadata::{Image, Partition, Topic, is_internal_topic};
use tercet_security::acl::{Operation, ResourceType};

use super::access::Access;
use super::cluster_view::{
    CLUSTER_OPERATIONS, TOPIC_OPERATIONS, live_brokers, missing_topic, offline_replicas, stand_in_controller, text,
    wire_id, wire_ids, with_endpoint,
};
use super::{Call, Handler, Reply};

impl Handler for MetadataRequest {
    const SERVED: RangeInclusive<i16> = 0..=13;

    async fn answer(self, call: &Call<'_>) -> Reply<MetadataResponse> {
        let (image, version, access) = (call.broker.image(), call.version, call.access());
        // Version 0 has no null, and asks for all topics with an empty list.
        let mut topics: Vec<_> = match self.topics.filter(|asked| version > 0 || !asked.is_empty()) {
            None => image
                .topics
                .values()
                .filter(|it| access.sees_topic(&it.name))
                .map(|it| describe(&image, it, version))
                .collect(),
            Some(asked) if !is_valid(&asked, version) => return Reply::Send(refuse(asked)),
            Some(asked) => look_up(&image, asked, version, &access),
        };
        if self.allow_auto_topic_creation && call.broker.settings().auto_create_topics_enable {
            let is_missing =
                |topic: &MetadataResponseTopic| topic.error_code == ResponseError::UnknownTopicOrPartition.code();
            for topic in topics.iter_mut().filter(|it| is_missing(it)) {
                let verdict =
                    access.require_of_topic_or_cluster(Operation::Create, topic.name.as_ref().map_or("", |it| it));
                topic.error_code = verdict.map_or_else(|error| error.code(), |()| topic.error_code);
            }
            let missing = topics.iter().filter(|it| is_missing(it));
            call.auto_creation.begin(call, missing.filter_map(|topic| Some(topic.name.as_ref()?.as_str())));
        }
        if self.include_topic_authorized_operations {
            for topic in topics.iter_mut().filter(|it| it.error_code != ResponseError::TopicAuthorizationFailed.code())
            {
                topic.topic_authorized_operations = TOPIC_OPERATIONS;
                access.narrow(
                    &mut topic.topic_authorized_operations,
                    ResourceType::Topic.named(topic.name.as_ref().map_or("", |it| it)),
                );
            }
        }
        let brokers = live_brokers(&image).map(|broker| {
            with_endpoint!(call, MetadataResponseBroker::default().with_node_id(broker.id.0.into()), broker)
        });
        let mut response = MetadataResponse::default()
            .with_brokers(brokers.collect())
            .with_cluster_id(image.cluster_id.map(|id| id.to_string().into()))
            .with_controller_id(stand_in_controller(&call.broker.host, &image))
            .with_topics(topics);
        if self.include_cluster_authorized_operations {
            response.cluster_authorized_operations = CLUSTER_OPERATIONS;
            access.narrow_for_cluster(&mut response.cluster_authorized_operations);
        }
        Reply::Send(response)
    }
}

/// Versions 10 and 11 have room for topic ids, but Kafka only honours them from 12.
fn is_valid(asked: &[MetadataRequestTopic], version: i16) -> bool {
    version >= 12 || asked.iter().all(|topic| topic.name.is_some() && topic.topic_id.is_nil())
}

fn refuse(asked: Vec<MetadataRequestTopic>) -> MetadataResponse {
    let topics = asked.into_iter().map(|topic| {
        failed(Some(topic.name.unwrap_or_default()), ResponseError::InvalidRequest).with_topic_id(topic.topic_id)
    });
    MetadataResponse::default().with_topics(topics.collect())
}

/// Answers each topic once. If any is asked for by id, names are ignored.
fn look_up(
    image: &Image,
    asked: Vec<MetadataRequestTopic>,
    version: i16,
    access: &Access<'_>,
) -> Vec<MetadataResponseTopic> {
    let denial = |name: &str| access.require_of_topic(Operation::Describe, name).err();
    let ids: BTreeSet<Uuid> = asked.iter().map(|topic| topic.topic_id.into()).filter(|&id| id != Uuid::ZERO).collect();
    if !ids.is_empty() {
        let by_id = |id| match image.topic_by_id(id) {
            Some(topic) if let Some(error) = denial(&topic.name) => failed(None, error).with_topic_id(id.into()),
            Some(topic) => describe(image, topic, version),
            None => failed(None, ResponseError::UnknownTopicId).with_topic_id(id.into()),
        };
        return ids.into_iter().map(by_id).collect();
    }
    let names: BTreeSet<TopicName> = asked.into_iter().map(|topic| topic.name.unwrap_or_default()).collect();
    let by_name = |name: TopicName| match image.topics.get(name.as_str()) {
        _ if let Some(error) = denial(&name) => failed(Some(name), error),
        Some(topic) => describe(image, topic, version),
        None => failed(Some(name.clone()), missing_topic(&name)).with_is_internal(is_internal_topic(&name)),
    };
    names.into_iter().map(by_name).collect()
}

fn failed(name: Option<TopicName>, error: ResponseError) -> MetadataResponseTopic {
    MetadataResponseTopic::default().with_name(name).with_error_code(error.code())
}

fn describe(image: &Image, topic: &Topic, version: i16) -> MetadataResponseTopic {
    let partitions = topic.numbered().map(|(number, state)| describe_partition(image, number, state, version));
    MetadataResponseTopic::default()
        .with_name(Some(text(&topic.name).into()))
        .with_topic_id(topic.id.into())
        .with_is_internal(is_internal_topic(&topic.name))
        .with_partitions(partitions.collect())
}

fn describe_partition(image: &Image, number: i32, state: &Partition, version: i16) -> MetadataResponsePartition {
    // Clients of version 0 expect every replica to be in the list of brokers.
    let listed = |brokers: &[BrokerId]| {
        let mut ids = wire_ids(brokers);
        ids.retain(|id| version > 0 || image.is_unfenced(BrokerId(id.0)));
        ids
    };
    let replicas = listed(&state.replicas);
    let error = match state.leader {
        None => Some(ResponseError::LeaderNotAvailable),
        Some(_) if replicas.len() < state.replicas.len() => Some(ResponseError::ReplicaNotAvailable),
        Some(_) => None,
    };
    MetadataResponsePartition::default()
        .with_error_code(error.map_or(0, |error| error.code()))
        .with_partition_index(number)
        .with_leader_id(wire_id(state.leader))
        .with_leader_epoch(state.leader_epoch.0)
        .with_replica_nodes(replicas)
        .with_isr_nodes(listed(&state.isr))
        .with_offline_replicas(offline_replicas(image, state))
}
