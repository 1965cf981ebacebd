//! The requests of consumer groups.

mod consumer_group_describe;
mod consumer_group_heartbeat;
mod delete_groups;
mod describe_groups;
mod find_coordinator;
mod heartbeat;
mod join_group;
mod leave_group;
mod list_groups;
mod offset_commit;
mod offset_delete;
mod offset_fetch;
mod sync_group;
mod txn_offset_commit;

use std::collections::BTreeMap;

use kafka_protocol::ResponseError;
use tercet_coordinator::classic::Answer;
use tercet_coordinator::consumer::Partition;
use tercet_ids::Uuid;

use super::codes::code;

/// Read, delete, describe, describe configs and alter configs.
const GROUP_OPERATIONS: i32 = 0b1101_0100_1000;

fn by_topic(partitions: impl IntoIterator<Item = Partition>) -> BTreeMap<Uuid, Vec<i32>> {
    let mut topics: BTreeMap<Uuid, Vec<i32>> = BTreeMap::new();
    partitions.into_iter().for_each(|(topic, number)| topics.entry(topic).or_default().push(number));
    topics
}

/// A group's answer. There is none if this broker has ceased to coordinate it.
async fn awaited<T>(answer: Answer<T>) -> Result<T, ResponseError> {
    answer.await.unwrap_or(Err(ResponseError::NotCoordinator))
}
