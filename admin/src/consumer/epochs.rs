//! Asking a new leader whether it has what was read from the old one.

use std::collections::BTreeMap;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::OffsetForLeaderEpochRequest;
use kafka_protocol::messages::offset_for_leader_epoch_request::{OffsetForLeaderPartition, OffsetForLeaderTopic};
use tercet_ids::{BrokerId, LeaderEpoch, Offset, TopicPartition};

use super::fetch::{Fetched, Wanted};
use crate::client::{Outcomes, by_topic};
use crate::{Client, Error};

/// Where to read on from: the position, or the earlier offset at which the leader's log differs.
pub(super) async fn validate(
    client: &Client,
    leader: BrokerId,
    wanted: &BTreeMap<TopicPartition, Wanted>,
) -> Result<Outcomes<Fetched>, Error> {
    let entry = |partition, wanted: &Wanted| {
        OffsetForLeaderPartition::default()
            .with_partition(partition)
            .with_current_leader_epoch(LeaderEpoch::to_wire(wanted.leader_epoch))
            .with_leader_epoch(LeaderEpoch::to_wire(wanted.last_epoch))
    };
    let topic = |name, partitions| OffsetForLeaderTopic::default().with_topic(name).with_partitions(partitions);
    let request =
        OffsetForLeaderEpochRequest::default().with_replica_id((-1).into()).with_topics(by_topic(wanted, entry, topic));
    let response = match client.send(leader, &request).await {
        // A broker that cannot be asked is believed.
        Err(Error::Unsupported { .. }) => {
            return Ok(wanted.iter().map(|(key, wanted)| (key.clone(), Ok(Fetched::nothing(wanted.offset)))).collect());
        }
        response => response?,
    };
    let mut outcomes = Outcomes::new();
    for topic in response.topics {
        for answer in topic.partitions {
            let partition = TopicPartition::new(topic.topic.as_str(), answer.partition);
            let Some(wanted) = wanted.get(&partition) else { continue };
            let outcome = Error::check(answer.error_code, None).and_then(|()| {
                // No end means that the leader has never heard of the epoch: the topic was made anew.
                let end = Offset::from_wire(answer.end_offset).ok_or(ResponseError::OffsetOutOfRange)?;
                let last_epoch = LeaderEpoch::from_wire(answer.leader_epoch).filter(|_| end < wanted.offset);
                Ok(Fetched { last_epoch, ..Fetched::nothing(end.min(wanted.offset)) })
            });
            outcomes.insert(partition, outcome);
        }
    }
    Ok(outcomes)
}
