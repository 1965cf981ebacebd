//! The requests by which a share group's records are fetched and acknowledged, and those of the share coordinator.

mod share_acknowledge;
mod share_fetch;
mod share_state;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::GroupId;
use kafka_protocol::protocol::StrBytes;
use tercet_coordinator::TEXT_BYTES_MAX;
use tercet_coordinator::group::Cluster;
use tercet_coordinator::modern::Partition;
use tercet_coordinator::share::{Acknowledgement, Share};
use tercet_ids::TopicPartition;
use tercet_proto::metadata::{Image, Registration};

use super::groups::require_enabled;
use super::{Call, codes};
use crate::share::SessionKey;

const OPENING: i32 = 0;
const CLOSING: i32 = -1;
const MEMBER_ID_BYTES_MAX: usize = 36;

fn session_key(group: &Option<GroupId>, member: &Option<StrBytes>) -> SessionKey {
    let group = group.as_ref().map(|it| it.to_string()).unwrap_or_default();
    SessionKey { group, member: member.as_deref().unwrap_or_default().to_owned() }
}

pub(super) fn is_share_member_id(id: &str) -> bool {
    (1..=MEMBER_ID_BYTES_MAX).contains(&id.len())
}

fn check(key: &SessionKey, call: &Call<'_>) -> Result<(), ResponseError> {
    require_enabled::<Share>(call)?;
    let is_valid = (1..=TEXT_BYTES_MAX).contains(&key.group.len()) && is_share_member_id(&key.member);
    if is_valid { Ok(()) } else { Err(ResponseError::InvalidRequest) }
}

/// The two requests list acknowledgements in types that are not related.
macro_rules! acknowledgements {
    ($partition:expr) => {
        Vec::from_iter($partition.acknowledgement_batches.iter().map(|it| tercet_coordinator::share::Acknowledgement {
            first: it.first_offset,
            last: it.last_offset,
            types: it.acknowledge_types.clone(),
        }))
    };
}
use acknowledgements;

/// It is carried out even if its error code and message are not awaited.
fn acknowledge(
    call: &Call<'_>,
    key: &SessionKey,
    partition: Partition,
    all: &[Acknowledgement],
    may_renew: bool,
) -> impl Future<Output = (i16, Option<StrBytes>)> + use<> {
    let image = call.broker.image();
    let begun = match image.topic_by_id(partition.0) {
        None => Err(ResponseError::UnknownTopicId),
        Some(_) if !Acknowledgement::are_valid(all, may_renew) => Err(ResponseError::InvalidRequest),
        Some(topic) if topic.partition(partition.1).is_none() => Err(ResponseError::UnknownTopicOrPartition),
        Some(_) => Ok((!all.is_empty()).then(|| call.broker.shares.acknowledge(key, partition, all))),
    };
    async move {
        match begun {
            Ok(Some(outcome)) => outcome.await.map_or_else(codes::explained, |()| (0, None)),
            Ok(None) => (0, None),
            Err(error) => (error.code(), None),
        }
    }
}

/// Whom to ask instead, after this error.
fn leader_hint(image: &Image, (topic_id, number): Partition, code: i16) -> Option<(i32, i32, Option<&Registration>)> {
    let name = image.topic_names.get(&topic_id).filter(|_| code == ResponseError::NotLeaderOrFollower.code())?;
    Some(codes::current_leader(image, &TopicPartition::new(name, number)))
}

fn lock_duration_ms(call: &Call<'_>, key: &SessionKey) -> i32 {
    call.broker.group_settings(&key.group).delivery.lock_duration.as_millis() as i32
}
