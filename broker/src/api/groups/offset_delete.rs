//! OffsetDelete (key 47).

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::offset_delete_response::{OffsetDeleteResponsePartition, OffsetDeleteResponseTopic};
use kafka_protocol::messages::{OffsetDeleteRequest, OffsetDeleteResponse};
use tercet_ids::TopicPartition;
use tercet_security::acl::Operation;

use crate::api::{Call, Handler, Reply};

impl Handler for OffsetDeleteRequest {
    const SERVED: RangeInclusive<i16> = 0..=0;

    async fn answer(self, call: &Call<'_>) -> Reply<OffsetDeleteResponse> {
        let (image, access) = (call.broker.image(), call.access());
        let denial = |topic: &str| access.require_of_topic(Operation::Read, topic).err();
        let named = self.topics.iter().flat_map(|topic| {
            topic.partitions.iter().map(|asked| TopicPartition::new(topic.name.as_str(), asked.partition_index))
        });
        let known: Vec<TopicPartition> =
            named.filter(|name| denial(&name.topic).is_none() && image.partition(name).is_some()).collect();
        let deleted = async {
            let shard = call.broker.groups.shard_of_named(&self.group_id).await?;
            shard.write(&self.group_id, |group, _| group.delete_offsets(known)).await
        };
        let in_use = match deleted.await {
            Ok(in_use) => BTreeSet::from_iter(in_use),
            Err(error) => return Reply::Send(OffsetDeleteResponse::default().with_error_code(error.code())),
        };
        let topics = self.topics.iter().map(|topic| {
            let partitions = topic.partitions.iter().map(|asked| {
                let name = TopicPartition::new(topic.name.as_str(), asked.partition_index);
                let code = match image.partition(&name) {
                    _ if let Some(error) = denial(&name.topic) => error.code(),
                    None => ResponseError::UnknownTopicOrPartition.code(),
                    Some(_) if in_use.contains(&name) => ResponseError::GroupSubscribedToTopic.code(),
                    Some(_) => 0,
                };
                OffsetDeleteResponsePartition::default().with_partition_index(name.partition).with_error_code(code)
            });
            OffsetDeleteResponseTopic::default().with_name(topic.name.clone()).with_partitions(partitions.collect())
        });
        Reply::Send(OffsetDeleteResponse::default().with_topics(topics.collect()))
    }
}
