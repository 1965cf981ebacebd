//! ConsumerGroupDescribe (key 69).

use std::ops::RangeInclusive;

use kafka_protocol::messages::consumer_group_describe_response::{Assignment, DescribedGroup, Member, TopicPartitions};
use kafka_protocol::messages::{ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse};
use tercet_coordinator::consumer::{Consumer, Stored};
use tercet_coordinator::group::View;
use tercet_coordinator::modern::Partition;
use tercet_proto::metadata::Image;

use super::{GROUP_OPERATIONS, by_topic, look_at};
use crate::api::cluster_view::text;
use crate::api::codes::refused;
use crate::api::{Call, Handler, Reply};

impl Handler for ConsumerGroupDescribeRequest {
    const SERVED: RangeInclusive<i16> = 0..=1;

    async fn answer(self, call: &Call<'_>) -> Reply<ConsumerGroupDescribeResponse> {
        let mut response = ConsumerGroupDescribeResponse::default();
        let (deadline, settings) = (call.broker.groups.shards.load_deadline(), call.broker.settings().of_group(None));
        for id in self.group_ids {
            let look = |view: View<'_>| match view {
                View::Consumer(group) => Some(describe(group, settings.default_assignor(), &call.broker.image())),
                _ => None,
            };
            let described = match look_at::<Consumer, _>(call, &id, deadline, look).await.map_err(refused) {
                Ok(described) if self.include_authorized_operations => {
                    described.with_authorized_operations(GROUP_OPERATIONS)
                }
                Ok(described) => described,
                Err((code, message)) => DescribedGroup::default().with_error_code(code).with_error_message(message),
            };
            response.groups.push(described.with_group_id(id));
        }
        Reply::Send(response)
    }
}

fn describe(group: &Stored, default_assignor: &str, image: &Image) -> DescribedGroup {
    let members = group.members.iter().map(|(id, member)| {
        Member::default()
            .with_member_id(text(id))
            .with_instance_id(member.instance_id.as_deref().map(text))
            .with_rack_id(member.rack_id.as_deref().map(text))
            .with_member_epoch(group.assignment(id).epoch)
            .with_client_id(text(&member.client_id))
            .with_client_host(text(&member.client_host))
            .with_subscribed_topic_names(member.topics.iter().map(|name| text(name).into()).collect())
            .with_subscribed_topic_regex(Some(text(&member.regex)))
            .with_assignment(assignment(group.assignment(id).owned(), image))
            .with_target_assignment(assignment(group.target(id).iter().copied(), image))
            .with_member_type(member.classic.is_none().into())
    });
    DescribedGroup::default()
        .with_group_state(text(group.state().name()))
        .with_group_epoch(group.epoch())
        .with_assignment_epoch(group.target_epoch())
        .with_assignor_name(text(group.preferred_assignor().unwrap_or(default_assignor)))
        .with_members(members.collect())
}

/// Without the topics that have been deleted.
fn assignment(partitions: impl Iterator<Item = Partition>, image: &Image) -> Assignment {
    let topics = by_topic(partitions).into_iter().filter_map(|(id, numbers)| {
        let topic = TopicPartitions::default().with_topic_name(text(image.topic_names.get(&id)?).into());
        Some(topic.with_topic_id(uuid::Uuid::from_bytes(id.0)).with_partitions(numbers))
    });
    Assignment::default().with_topic_partitions(topics.collect())
}
