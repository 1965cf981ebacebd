//! The requests of groups.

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
mod share_group_describe;
mod share_group_heartbeat;
mod share_group_offsets;
mod streams_group_describe;
mod streams_group_heartbeat;
mod sync_group;
mod txn_offset_commit;

use std::collections::BTreeMap;

use kafka_protocol::ResponseError;
use tercet_coordinator::classic::Answer;
use tercet_coordinator::modern::{Partition, Protocol, Refusal};
use tercet_ids::Uuid;

use kafka_protocol::protocol::StrBytes;
use tercet_coordinator::TEXT_BYTES_MAX;
use tercet_coordinator::group::{Group, View};
use tercet_host::Instant;

use super::Call;
use super::codes::code;

/// Read, delete, describe, describe configs and alter configs.
const GROUP_OPERATIONS: i32 = 0b1101_0100_1000;

fn by_topic(partitions: impl IntoIterator<Item = Partition>) -> BTreeMap<Uuid, Vec<i32>> {
    let mut topics: BTreeMap<Uuid, Vec<i32>> = BTreeMap::new();
    partitions.into_iter().for_each(|(topic, number)| topics.entry(topic).or_default().push(number));
    topics
}

/// A type of group can be switched off, as a feature.
pub(super) fn require_enabled<P: Protocol>(call: &Call<'_>) -> Result<(), Refusal> {
    let is_enabled = P::membership(&call.broker.settings().of_group(None)).is_enabled;
    if is_enabled { Ok(()) } else { Err(ResponseError::UnsupportedVersion.into()) }
}

/// Each of a heartbeat's ids that is given, by its name in Kafka's messages.
fn check_ids(ids: &[(&str, Option<&StrBytes>)]) -> Result<(), Refusal> {
    ids.iter().try_for_each(|(name, id)| match id {
        Some(id) if id.trim().is_empty() => Err(Refusal::invalid(format!("{name} can't be empty."))),
        id => check_length(name, *id),
    })
}

fn check_length(name: &str, text: Option<&StrBytes>) -> Result<(), Refusal> {
    match text.is_some_and(|text| text.len() > TEXT_BYTES_MAX) {
        true => Err(Refusal::invalid(format!("{name} can't be longer than {TEXT_BYTES_MAX} bytes."))),
        false => Ok(()),
    }
}

/// Looks at a group of one type. `look` gives `None` for another type.
async fn look_at<P: Protocol, T>(
    call: &Call<'_>,
    id: &str,
    load_deadline: Instant,
    look: impl FnOnce(View<'_>) -> Option<T>,
) -> Result<T, Refusal> {
    require_enabled::<P>(call)?;
    if id.is_empty() {
        return Err(ResponseError::InvalidGroupId.into());
    }
    call.broker.groups.shard_by(id, load_deadline).await?.read(id, |group| {
        let view = group.and_then(Group::view);
        view.and_then(look).ok_or_else(|| Refusal::no_group::<P>(id, view.is_some(), true))
    })?
}

/// A group's answer. There is none if this broker has ceased to coordinate it.
async fn awaited<T>(answer: Answer<T>) -> Result<T, ResponseError> {
    answer.await.unwrap_or(Err(ResponseError::NotCoordinator))
}
