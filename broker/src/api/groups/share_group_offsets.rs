//! DescribeShareGroupOffsets (key 90), AlterShareGroupOffsets (key 91) and DeleteShareGroupOffsets (key 92).

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::alter_share_group_offsets_response::{
    AlterShareGroupOffsetsResponsePartition as AlteredPartition, AlterShareGroupOffsetsResponseTopic as AlteredTopic,
};
use kafka_protocol::messages::delete_share_group_offsets_response::DeleteShareGroupOffsetsResponseTopic as DeletedTopic;
use kafka_protocol::messages::describe_share_group_offsets_request::DescribeShareGroupOffsetsRequestGroup as AskedGroup;
use kafka_protocol::messages::describe_share_group_offsets_response::{
    DescribeShareGroupOffsetsResponseGroup as DescribedGroup,
    DescribeShareGroupOffsetsResponsePartition as DescribedPartition,
    DescribeShareGroupOffsetsResponseTopic as DescribedTopic,
};
use kafka_protocol::messages::{
    AlterShareGroupOffsetsRequest, AlterShareGroupOffsetsResponse, DeleteShareGroupOffsetsRequest,
    DeleteShareGroupOffsetsResponse, DescribeShareGroupOffsetsRequest, DescribeShareGroupOffsetsResponse,
};
use tercet_coordinator::group::{Group, View};
use tercet_coordinator::modern::{Partitions, Refusal};
use tercet_coordinator::share::Share;
use tercet_ids::{TopicPartition, Uuid};
use tercet_security::acl::Operation;

use super::{by_topic, require_enabled};
use crate::api::cluster_view::text;
use crate::api::codes::explained;
use crate::api::{Call, Handler, Reply};

impl Handler for DescribeShareGroupOffsetsRequest {
    const SERVED: RangeInclusive<i16> = 0..=1;

    async fn answer(self, call: &Call<'_>) -> Reply<DescribeShareGroupOffsetsResponse> {
        let mut response = DescribeShareGroupOffsetsResponse::default();
        for asked in self.groups {
            let group = match describe(call, &asked).await.map_err(explained) {
                Ok(topics) => DescribedGroup::default().with_topics(topics),
                Err((code, message)) => DescribedGroup::default().with_error_code(code).with_error_message(message),
            };
            response.groups.push(group.with_group_id(asked.group_id));
        }
        Reply::Send(response)
    }
}

async fn describe(call: &Call<'_>, asked: &AskedGroup) -> Result<Vec<DescribedTopic>, Refusal> {
    require_enabled::<Share>(call)?;
    let (groups, id, image) = (&call.broker.groups, asked.group_id.as_str(), call.broker.image());
    let access = call.access();
    let mut listed: Vec<(&str, Vec<i32>)> = match &asked.topics {
        Some(topics) => topics.iter().map(|it| (it.topic_name.as_str(), it.partitions.clone())).collect(),
        None => {
            let initialized = |group: Option<&Group>| match group.and_then(Group::view) {
                Some(View::Share(group)) => group.initialized(),
                _ => Partitions::new(),
            };
            let topics = by_topic(groups.shard_of(id).await?.read(id, initialized)?).into_iter();
            topics.filter_map(|(id, numbers)| Some((image.topic_names.get(&id)?.as_str(), numbers))).collect()
        }
    };
    listed.retain(|(topic, _)| asked.topics.is_some() || access.sees_topic(topic));
    let names =
        listed.iter().flat_map(|(topic, numbers)| numbers.iter().map(|&number| TopicPartition::new(*topic, number)));
    let names = Vec::from_iter(names.filter(|name| image.partition(name).is_some()));
    let partitions = Vec::from_iter(names.iter().map(|name| (image.topics[&name.topic].id, name.partition)));
    let states = BTreeMap::from_iter(names.iter().zip(groups.share_states(id, &partitions).await));
    let ends = groups.persister.end_offsets(names.clone()).await;
    let partition = |name: TopicPartition| {
        let described = DescribedPartition::default().with_partition_index(name.partition).with_start_offset(-1);
        let failed = |refusal| {
            let (code, message) = explained(refusal);
            described.clone().with_error_code(code).with_error_message(message)
        };
        let state = match states.get(&name) {
            _ if let Err(error) = access.require_of_topic(Operation::Describe, &name.topic) => {
                return failed(error.into());
            }
            Some(Ok(state)) => state,
            Some(Err(refusal)) => return failed(refusal.clone()),
            None => return described,
        };
        let lag = match (state.position(), ends.get(&name)) {
            (None, _) => -1,
            (Some(position), Some(end)) => end - position,
            (Some(_), None) => return failed(ResponseError::LeaderNotAvailable.into()),
        };
        let lag = if call.version >= 1 { lag } else { -1 };
        described.with_start_offset(state.start_offset).with_leader_epoch(state.leader_epoch).with_lag(lag)
    };
    let topic = |(name, numbers): &(&str, Vec<i32>)| {
        DescribedTopic::default()
            .with_topic_name(text(name).into())
            .with_topic_id(
                image.topics.get(*name).filter(|_| access.sees_topic(name)).map(|it| it.id.into()).unwrap_or_default(),
            )
            .with_partitions(numbers.iter().map(|&number| partition(TopicPartition::new(*name, number))).collect())
    };
    Ok(listed.iter().map(topic).collect())
}

impl Handler for AlterShareGroupOffsetsRequest {
    const SERVED: RangeInclusive<i16> = 0..=0;

    async fn answer(self, call: &Call<'_>) -> Reply<AlterShareGroupOffsetsResponse> {
        let response = AlterShareGroupOffsetsResponse::default();
        Reply::Send(match alter(call, &self).await.map_err(explained) {
            Ok(topics) => response.with_responses(topics),
            Err((code, message)) => response.with_error_code(code).with_error_message(message),
        })
    }
}

async fn alter(call: &Call<'_>, request: &AlterShareGroupOffsetsRequest) -> Result<Vec<AlteredTopic>, Refusal> {
    require_enabled::<Share>(call)?;
    let (image, mut offsets) = (call.broker.image(), BTreeMap::new());
    let access = call.access();
    let may_read = |topic: &str| access.require_of_topic(Operation::Read, topic);
    for (asked, topic) in request
        .topics
        .iter()
        .filter(|it| may_read(&it.topic_name).is_ok())
        .filter_map(|it| Some((it, image.topics.get(it.topic_name.as_str())?)))
    {
        let known = asked.partitions.iter().filter(|it| topic.partition(it.partition_index).is_some());
        offsets.extend(known.map(|it| ((topic.id, it.partition_index), it.start_offset.max(-1))));
    }
    let outcomes = call.broker.groups.reset_share_offsets(&request.group_id, offsets).await?;
    let topics = request.topics.iter().map(|topic| {
        let id = image
            .topics
            .get(topic.topic_name.as_str())
            .filter(|it| access.sees_topic(&it.name))
            .map_or(Uuid::ZERO, |it| it.id);
        let partitions = topic.partitions.iter().map(|asked| {
            let outcome = outcomes.get(&(id, asked.partition_index)).cloned();
            let outcome = outcome.unwrap_or(Err(ResponseError::UnknownTopicOrPartition.into()));
            let outcome = may_read(&topic.topic_name).map_err(Into::into).and(outcome);
            let (code, message) = outcome.map_or_else(explained, |()| (0, None));
            AlteredPartition::default()
                .with_partition_index(asked.partition_index)
                .with_error_code(code)
                .with_error_message(message)
        });
        AlteredTopic::default()
            .with_topic_name(topic.topic_name.clone())
            .with_topic_id(id.into())
            .with_partitions(partitions.collect())
    });
    Ok(topics.collect())
}

impl Handler for DeleteShareGroupOffsetsRequest {
    const SERVED: RangeInclusive<i16> = 0..=0;

    async fn answer(self, call: &Call<'_>) -> Reply<DeleteShareGroupOffsetsResponse> {
        let response = DeleteShareGroupOffsetsResponse::default();
        Reply::Send(match delete(call, &self).await.map_err(explained) {
            Ok(topics) => response.with_responses(topics),
            Err((code, message)) => response.with_error_code(code).with_error_message(message),
        })
    }
}

async fn delete(call: &Call<'_>, request: &DeleteShareGroupOffsetsRequest) -> Result<Vec<DeletedTopic>, Refusal> {
    require_enabled::<Share>(call)?;
    let image = call.broker.image();
    let access = call.access();
    let id_of = |name: &str| {
        access.require_of_topic(Operation::Read, name)?;
        image.topics.get(name).map(|topic| topic.id).ok_or(ResponseError::UnknownTopicOrPartition)
    };
    let ids = BTreeSet::from_iter(request.topics.iter().filter_map(|it| id_of(&it.topic_name).ok()));
    let outcomes = call.broker.groups.delete_share_offsets(&request.group_id, Some(&ids)).await?;
    let outcome = |name: &str| {
        let id = id_of(name)?;
        let mut of_topic = outcomes.range((id, 0)..=(id, i32::MAX)).peekable();
        of_topic.peek().ok_or_else(|| {
            Refusal(ResponseError::UnknownTopicOrPartition, "There is no offset information to delete.".to_owned())
        })?;
        of_topic.try_for_each(|(_, outcome)| outcome.clone()).map(|()| id)
    };
    let topics = request.topics.iter().map(|topic| {
        let deleted = DeletedTopic::default().with_topic_name(topic.topic_name.clone());
        match outcome(&topic.topic_name).map_err(explained) {
            Ok(id) => deleted.with_topic_id(id.into()),
            Err((code, message)) => deleted.with_error_code(code).with_error_message(message),
        }
    });
    Ok(topics.collect())
}
