//! ShareGroupDescribe (key 77).

use std::ops::RangeInclusive;

use kafka_protocol::messages::share_group_describe_response::{Assignment, DescribedGroup, Member, TopicPartitions};
use kafka_protocol::messages::{ShareGroupDescribeRequest, ShareGroupDescribeResponse};
use tercet_coordinator::group::View;
use tercet_coordinator::share::{Share, Stored};
use tercet_proto::metadata::Image;

use super::{GROUP_OPERATIONS, by_topic, look_at};
use crate::api::cluster_view::text;
use crate::api::codes::refused;
use crate::api::{Call, Handler, Reply};

impl Handler for ShareGroupDescribeRequest {
    const SERVED: RangeInclusive<i16> = 1..=1;

    async fn answer(self, call: &Call<'_>) -> Reply<ShareGroupDescribeResponse> {
        let (mut response, deadline) =
            (ShareGroupDescribeResponse::default(), call.broker.groups.shards.load_deadline());
        for id in self.group_ids {
            let look = |view: View<'_>| {
                if let View::Share(group) = view { Some(describe(group, &call.broker.image())) } else { None }
            };
            let described = match look_at::<Share, _>(call, &id, deadline, look).await.map_err(refused) {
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

fn describe(group: &Stored, image: &Image) -> DescribedGroup {
    let members = group.members.iter().map(|(id, member)| {
        let topics = by_topic(group.assignment(id).owned()).into_iter().filter_map(|(id, numbers)| {
            let topic = TopicPartitions::default().with_topic_name(text(image.topic_names.get(&id)?).into());
            Some(topic.with_topic_id(id.into()).with_partitions(numbers))
        });
        Member::default()
            .with_member_id(text(id))
            .with_rack_id(member.rack_id.as_deref().map(text))
            .with_member_epoch(group.assignment(id).epoch)
            .with_client_id(text(&member.client_id))
            .with_client_host(text(&member.client_host))
            .with_subscribed_topic_names(member.topics.iter().map(|name| text(name).into()).collect())
            .with_assignment(Assignment::default().with_topic_partitions(topics.collect()))
    });
    DescribedGroup::default()
        .with_group_state(text(group.state().name()))
        .with_group_epoch(group.epoch())
        .with_assignment_epoch(group.target_epoch())
        .with_assignor_name(text("simple"))
        .with_members(members.collect())
}
