//! OffsetFetch (key 9), for one group or, from v8, several.

use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestGroup;
use kafka_protocol::messages::offset_fetch_response::{
    OffsetFetchResponseGroup, OffsetFetchResponsePartition, OffsetFetchResponsePartitions, OffsetFetchResponseTopic,
    OffsetFetchResponseTopics,
};
use kafka_protocol::messages::{OffsetFetchRequest, OffsetFetchResponse};
use tercet_coordinator::group::Committed;
use tercet_host::Instant;
use tercet_ids::TopicPartition;
use tercet_proto::metadata::Image;
use tercet_security::acl::Operation;

use super::code;
use crate::api::cluster_view::text;
use crate::api::{Call, Handler, Reply};

const FIRST_WITH_TOPIC_IDS: i16 = 10;

type Found = Vec<(TopicPartition, Result<Option<Committed>, ResponseError>)>;

/// The partitions that a request lists; `None` for all. The two layouts have unrelated types.
macro_rules! asked {
    ($topics:expr) => {
        $topics.as_ref().map(|topics| {
            let partitions = topics.iter().flat_map(|topic| {
                topic.partition_indexes.iter().map(|&number| TopicPartition::new(topic.name.as_str(), number))
            });
            partitions.collect::<Vec<_>>()
        })
    };
}

macro_rules! topics {
    ($found:expr, $topic:ty, $partition:ty, $error_code:expr) => {
        Vec::from_iter($found.chunk_by(|left, right| left.0.topic == right.0.topic).map(|of_topic| {
            let partitions = of_topic.iter().map(|(name, found)| {
                let committed = found.as_ref().ok().and_then(Option::as_ref);
                <$partition>::default()
                    .with_partition_index(name.partition)
                    .with_committed_offset(committed.map_or(-1, |it| it.offset))
                    .with_committed_leader_epoch(committed.map_or(-1, |it| it.leader_epoch))
                    .with_metadata(Some(text(committed.map_or("", |it| &it.metadata))))
                    .with_error_code(if found.is_err() { code(found) } else { $error_code })
            });
            <$topic>::default().with_name(text(&of_topic[0].0.topic).into()).with_partitions(partitions.collect())
        }))
    };
}

impl Handler for OffsetFetchRequest {
    const SERVED: RangeInclusive<i16> = 1..=10;

    async fn answer(self, call: &Call<'_>) -> Reply<OffsetFetchResponse> {
        let mut response = OffsetFetchResponse::default();
        let deadline = call.broker.groups.shards.load_deadline();
        if call.version < 8 {
            let found =
                fetch(call, &self.group_id, (None, -1), asked!(self.topics), self.require_stable, deadline).await;
            let (error_code, mut found) = (code(&found), found.unwrap_or_default());
            // Version 1 has no error of its own, so each partition carries it.
            if error_code != 0 && call.version < 2 {
                found = asked!(self.topics).into_iter().flatten().map(|name| (name, Ok(None))).collect();
            }
            let topics = topics!(found, OffsetFetchResponseTopic, OffsetFetchResponsePartition, error_code);
            return Reply::Send(response.with_error_code(error_code).with_topics(topics));
        }
        for mut group in self.groups {
            let image = call.broker.image();
            let unknown =
                if call.version >= FIRST_WITH_TOPIC_IDS { name_topics(&mut group, &image) } else { Vec::new() };
            let member = (group.member_id.as_deref(), group.member_epoch);
            let found = fetch(call, &group.group_id, member, asked!(group.topics), self.require_stable, deadline).await;
            let answer =
                OffsetFetchResponseGroup::default().with_group_id(group.group_id.clone()).with_error_code(code(&found));
            let found = found.unwrap_or_default();
            let mut topics = topics!(found, OffsetFetchResponseTopics, OffsetFetchResponsePartitions, 0);
            if call.version >= FIRST_WITH_TOPIC_IDS && answer.error_code == 0 {
                for topic in &mut topics {
                    let name = std::mem::take(&mut topic.name);
                    topic.topic_id = image.topics.get(name.as_str()).map(|it| it.id.into()).unwrap_or_default();
                }
                topics.extend(unknown);
            }
            response.groups.push(answer.with_topics(topics));
        }
        Reply::Send(response)
    }
}

/// Names the topics that a request gives by id. Takes out those that do not exist, and returns their answers.
fn name_topics(group: &mut OffsetFetchRequestGroup, image: &Image) -> Vec<OffsetFetchResponseTopics> {
    let failed = |&number: &i32| {
        let partition = OffsetFetchResponsePartitions::default().with_partition_index(number).with_committed_offset(-1);
        partition.with_error_code(ResponseError::UnknownTopicId.code())
    };
    let mut unknown = Vec::new();
    group.topics.iter_mut().for_each(|topics| {
        topics.retain_mut(|topic| {
            let name = image.topic_names.get(&topic.topic_id.into());
            match name {
                Some(name) => topic.name = text(name).into(),
                None => {
                    let answer = OffsetFetchResponseTopics::default().with_topic_id(topic.topic_id);
                    unknown.push(answer.with_partitions(topic.partition_indexes.iter().map(failed).collect()));
                }
            }
            name.is_some()
        })
    });
    unknown
}

async fn fetch(
    call: &Call<'_>,
    group: &str,
    (member_id, member_epoch): (Option<&str>, i32),
    asked: Option<Vec<TopicPartition>>,
    require_stable: bool,
    deadline: Instant,
) -> Result<Found, ResponseError> {
    let (shard, image) = (call.broker.groups.shard_by(group, deadline).await?, call.broker.image());
    let access = call.access();
    shard.read(group, |group| {
        group.map_or(Ok(()), |group| group.may_fetch(member_id, member_epoch))?;
        let offsets = group.map(|group| &group.offsets);
        // The tombstones of a deleted topic may not be committed yet.
        let look_up =
            |name: &TopicPartition| offsets?.get(name).filter(|it| !it.has_lost_its_topic(name, &image)).cloned();
        let all = || {
            offsets
                .into_iter()
                .flat_map(|it| it.keys())
                .filter(|name| look_up(name).is_some() && access.sees_topic(&name.topic))
                .cloned()
                .collect()
        };
        let answer = |name: TopicPartition| {
            let is_unstable = require_stable && group.is_some_and(|group| group.is_unstable(&name));
            let found = if is_unstable { Err(ResponseError::UnstableOffsetCommit) } else { Ok(look_up(&name)) };
            let verdict = access.require_of_topic(Operation::Describe, &name.topic);
            (name, verdict.and(found))
        };
        Ok(asked.unwrap_or_else(all).into_iter().map(answer).collect())
    })?
}
