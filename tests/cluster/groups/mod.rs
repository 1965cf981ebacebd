//! Consumer groups, and what their tests share.

mod commands;
mod damaged_offsets;
mod deposed_leader;
mod first_rebalance;
mod members;
mod queues;
mod tool;
mod uncommitted_state;
mod waits;

use bytes::BufMut;
use kafka_protocol::messages::join_group_request::JoinGroupRequestProtocol;
use kafka_protocol::messages::{GroupId, JoinGroupRequest, OffsetFetchRequest, SyncGroupRequest};
use tercet_admin::Committed;
use tercet_ids::{BrokerId, Offset, TopicPartition};

use crate::support::{Outcome, Setup, VirtualCluster, unwrapped};

const OFFSETS: &str = "__consumer_offsets-0";

/// Plays `story` where all groups share one partition, and a stalled follower stays in the ISR for ten minutes.
/// The group `g` has committed offset 5 of `orders-0`. The story is given the partition's replicas, leader first.
fn with_one_coordinator(story: impl AsyncFnOnce(&VirtualCluster, [BrokerId; 3])) {
    let mut setup = Setup::new(1);
    for (name, value) in [("offsets.topic.num.partitions", "1"), ("replica.lag.time.max.ms", "600000")] {
        setup.settings.overrides.insert(name.to_owned(), value.to_owned());
    }
    let played = setup.play(async |cluster| {
        run(cluster, &["topics --create --topic orders", "load orders"]).await;
        commit(cluster, "g", 5).await.unwrap();
        run(cluster, &["wait healthy"]).await;
        let metadata = cluster.client().metadata(None).await.unwrap();
        let replicas = metadata.partition(&OFFSETS.parse().unwrap()).unwrap().replicas.clone();
        story(cluster, replicas.try_into().unwrap()).await;
    });
    played.unwrap();
}

/// Runs each line, and gives what the last printed, on one line.
async fn run(cluster: &VirtualCluster, lines: &[&str]) -> String {
    let mut printed = String::new();
    for line in lines {
        printed = cluster.run(line).await.ok();
    }
    unwrapped(&printed)
}

fn group_id(group: &str) -> GroupId {
    GroupId(group.to_owned().into())
}

async fn commit(cluster: &VirtualCluster, group: &str, offset: i64) -> Result<(), tercet_admin::Error> {
    let committed = Committed { offset: Offset(offset), leader_epoch: None };
    cluster.client().alter_group_offsets(group, &[(TopicPartition::new("orders", 0), committed)].into()).await
}

/// One broker's first answer: the group's only offset, or the name of an error.
async fn offset_from(cluster: &VirtualCluster, broker: BrokerId, group: &str) -> Result<i64, &'static str> {
    let request = OffsetFetchRequest::default().with_group_id(group_id(group)).with_topics(None);
    let response = cluster.client().send_at_most(broker, &request, 7).await.unwrap();
    match response.error_code {
        0 => Ok(response.topics.first().map_or(-1, |topic| topic.partitions[0].committed_offset)),
        code => Err(tercet_wire::error_name(code)),
    }
}

/// Makes the only member of a stable group, which reads nothing and whose session lasts ten minutes. Returns its id.
async fn join_idle_member(cluster: &VirtualCluster, coordinator: BrokerId, group: &str, topics: &[&str]) -> String {
    let mut subscription = vec![0, 0];
    subscription.put_i32(topics.len() as i32);
    for topic in topics {
        subscription.put_i16(topic.len() as i16);
        subscription.put_slice(topic.as_bytes());
    }
    let range = JoinGroupRequestProtocol::default().with_name("range".into()).with_metadata(subscription.into());
    let join = JoinGroupRequest::default()
        .with_group_id(group_id(group))
        .with_session_timeout_ms(600_000)
        .with_rebalance_timeout_ms(600_000)
        .with_protocol_type("consumer".into())
        .with_protocols(vec![range]);
    let joined = cluster.client().send_at_most(coordinator, &join, 3).await.unwrap();
    let sync = SyncGroupRequest::default()
        .with_group_id(group_id(group))
        .with_generation_id(joined.generation_id)
        .with_member_id(joined.member_id.clone());
    assert_eq!(cluster.client().send_at_most(coordinator, &sync, 3).await.unwrap().error_code, 0);
    joined.member_id.to_string()
}
