//! DescribeTopicPartitions (key 75): partitions a page at a time, with their eligible leaders (KIP-966).

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::describe_topic_partitions_response::{
    Cursor, DescribeTopicPartitionsResponsePartition as DescribedPartition,
    DescribeTopicPartitionsResponseTopic as DescribedTopic,
};
use kafka_protocol::messages::{DescribeTopicPartitionsRequest, DescribeTopicPartitionsResponse};
use tercet_proto::metadata::{Image, Partition, is_internal_topic};
use tercet_security::acl::{Operation, ResourceType};

use super::cluster_view::{TOPIC_OPERATIONS, missing_topic, offline_replicas, text, wire_id, wire_ids};
use super::{Call, Handler, Reply};

impl Handler for DescribeTopicPartitionsRequest {
    const SERVED: RangeInclusive<i16> = 0..=0;

    async fn answer(self, call: &Call<'_>) -> Reply<DescribeTopicPartitionsResponse> {
        let (access, page_max) = (call.access(), call.broker.settings().max_request_partition_size_limit);
        let sees = |name: &str| match self.topics.is_empty() {
            true => access.sees_topic(name),
            false => access.require_of_topic(Operation::Describe, name).is_ok(),
        };
        let mut response = page(&call.broker.image(), &self, page_max, sees);
        for topic in &mut response.topics {
            let name = topic.name.as_ref().map_or("", |it| it);
            access.narrow(&mut topic.topic_authorized_operations, ResourceType::Topic.named(name));
        }
        Reply::Send(response)
    }
}

fn page(
    image: &Image,
    request: &DescribeTopicPartitionsRequest,
    page_max: usize,
    sees: impl Fn(&str) -> bool,
) -> DescribeTopicPartitionsResponse {
    let mut response = DescribeTopicPartitionsResponse::default();
    let asked: BTreeSet<&str> = request.topics.iter().map(|topic| topic.name.as_str()).collect();
    let (first_topic, first_partition) = match &request.cursor {
        None => ("", 0),
        Some(at) if at.partition_index >= 0 && (asked.is_empty() || asked.contains(at.topic_name.as_str())) => {
            (at.topic_name.as_str(), at.partition_index as usize)
        }
        Some(_) => {
            let refused = |name| {
                named(name)
                    .with_error_code(ResponseError::InvalidRequest.code())
                    .with_topic_authorized_operations(i32::MIN)
            };
            return response.with_topics(asked.into_iter().map(refused).collect());
        }
    };
    let (names, hidden): (BTreeSet<&str>, _) = match asked.is_empty() {
        true => (image.topics.keys().map(String::as_str).filter(|name| sees(name)).collect(), BTreeSet::new()),
        false => asked.into_iter().partition(|name| sees(name)),
    };
    response.topics.extend(hidden.range(first_topic..).map(|name| {
        let topic = DescribedTopic::default().with_name(Some(text(name).into()));
        topic.with_error_code(ResponseError::TopicAuthorizationFailed.code())
    }));
    let cursor = |name, number| Cursor::default().with_topic_name(text(name).into()).with_partition_index(number);
    let mut room = usize::try_from(request.response_partition_limit).unwrap_or(0).min(page_max).max(1);
    for &name in names.range(first_topic..) {
        if room == 0 {
            return response.with_next_cursor(Some(cursor(name, 0)));
        }
        let Some(topic) = image.topics.get(name) else {
            response.topics.push(named(name).with_error_code(missing_topic(name).code()));
            continue;
        };
        let mut rest = topic.numbered().skip(if name == first_topic { first_partition } else { 0 });
        let partitions: Vec<_> =
            rest.by_ref().take(room).map(|(number, state)| describe(image, number, state)).collect();
        room -= partitions.len();
        response.topics.push(named(name).with_topic_id(topic.id.into()).with_partitions(partitions));
        if let Some((number, _)) = rest.next() {
            return response.with_next_cursor(Some(cursor(name, number)));
        }
    }
    response
}

fn named(name: &str) -> DescribedTopic {
    DescribedTopic::default()
        .with_name(Some(text(name).into()))
        .with_is_internal(is_internal_topic(name))
        .with_topic_authorized_operations(TOPIC_OPERATIONS)
}

fn describe(image: &Image, number: i32, state: &Partition) -> DescribedPartition {
    DescribedPartition::default()
        .with_partition_index(number)
        .with_leader_id(wire_id(state.leader))
        .with_leader_epoch(state.leader_epoch.0)
        .with_replica_nodes(wire_ids(&state.replicas))
        .with_isr_nodes(wire_ids(&state.isr))
        .with_eligible_leader_replicas(Some(wire_ids(&state.elr)))
        .with_last_known_elr(Some(wire_ids(&state.last_known_elr)))
        .with_offline_replicas(offline_replicas(image, state))
}

#[cfg(test)]
mod tests {
    use kafka_protocol::messages::describe_topic_partitions_request::Cursor as RequestCursor;
    use tercet_proto::metadata::Topic;

    use super::*;

    #[test]
    fn pages_of_any_size_list_each_partition_once() {
        let mut image = Image::default();
        for (name, count) in [("a", 3), ("b", 1), ("c", 2)] {
            let partitions = vec![Partition::default(); count];
            let topic = Topic { id: Default::default(), name: name.into(), partitions, configs: Default::default() };
            image.topics.insert(name.into(), topic.into());
        }
        for limit in 0..8 {
            let mut request = DescribeTopicPartitionsRequest::default().with_response_partition_limit(limit);
            let mut listed = Vec::new();
            loop {
                let (response, before) = (page(&image, &request, 2000, |_| true), listed.len());
                for topic in response.topics {
                    let name = topic.name.unwrap().0;
                    listed.extend(topic.partitions.iter().map(|state| format!("{name}{}", state.partition_index)));
                }
                assert!(listed.len() - before <= limit.max(1) as usize);
                let Some(next) = response.next_cursor else { break };
                let cursor = RequestCursor::default().with_topic_name(next.topic_name);
                request.cursor = Some(cursor.with_partition_index(next.partition_index));
            }
            assert_eq!(listed, ["a0", "a1", "a2", "b0", "c0", "c1"], "limit {limit}");
        }
    }
}
