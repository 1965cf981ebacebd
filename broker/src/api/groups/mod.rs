//! The requests of consumer groups.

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

use kafka_protocol::ResponseError;
use tercet_coordinator::classic::Answer;

use super::codes::code;

/// A group's answer. There is none if this broker has ceased to coordinate it.
async fn awaited<T>(answer: Answer<T>) -> Result<T, ResponseError> {
    answer.await.unwrap_or(Err(ResponseError::NotCoordinator))
}
