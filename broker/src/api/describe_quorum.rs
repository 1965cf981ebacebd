//! DescribeQuorum (key 55). The controllers are the voters, and the brokers the observers.

use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::describe_quorum_response::{Listener, Node, PartitionData, ReplicaState, TopicData};
use kafka_protocol::messages::{DescribeQuorumRequest, DescribeQuorumResponse};
use tercet_host::Address;
use tercet_proto::pb;

use super::cluster_view::text;
use super::{Call, Handler, Reply};

const METADATA_TOPIC: &str = "__cluster_metadata";

impl Handler for DescribeQuorumRequest {
    const SERVED: RangeInclusive<i16> = 0..=2;

    async fn answer(self, call: &Call<'_>) -> Reply<DescribeQuorumResponse> {
        let response = DescribeQuorumResponse::default();
        let asked = self
            .topics
            .iter()
            .flat_map(|topic| topic.partitions.iter().map(|it| (topic.topic_name.as_str(), it.partition_index)));
        if !asked.eq([(METADATA_TOPIC, 0)]) {
            let code = ResponseError::UnknownTopicOrPartition.code();
            let unknown = PartitionData::default()
                .with_error_code(code)
                .with_error_message(Some(text(tercet_wire::error_message(code))));
            let topics = self.topics.into_iter().map(|topic| {
                let partitions =
                    topic.partitions.iter().map(|it| unknown.clone().with_partition_index(it.partition_index));
                TopicData::default().with_topic_name(topic.topic_name).with_partitions(partitions.collect())
            });
            return Reply::Send(response.with_topics(topics.collect()));
        }
        let quorum = match call.broker.controller.ask(pb::DescribeQuorumRequest {}, call.controller_deadline()).await {
            Ok(quorum) => quorum,
            Err(failure) => return Reply::Send(response.with_error_code(failure.error_code().0)),
        };
        let state = |member: &pb::QuorumMember| {
            ReplicaState::default()
                .with_replica_id(member.id.into())
                .with_log_end_offset(member.log_end)
                .with_last_fetch_timestamp(member.heard_at_ms)
                // Nobody notes when a member was last level, so for one that is behind it is the last contact too.
                .with_last_caught_up_timestamp(member.heard_at_ms)
        };
        let partition = PartitionData::default()
            .with_leader_id(quorum.leader.into())
            .with_leader_epoch(quorum.term.try_into().unwrap_or(i32::MAX))
            .with_high_watermark(quorum.high_watermark)
            .with_current_voters(quorum.voters.iter().map(state).collect())
            .with_observers(quorum.observers.iter().map(state).collect());
        let topic = TopicData::default().with_topic_name(text(METADATA_TOPIC).into()).with_partitions(vec![partition]);
        let nodes = quorum.voters.iter().filter(|_| call.version >= 2).filter_map(|voter| {
            let Address { host, port } = voter.address.parse().ok()?;
            let listener = Listener::default().with_name(text("CONTROLLER")).with_host(host.into()).with_port(port);
            Some(Node::default().with_node_id(voter.id.into()).with_listeners(vec![listener]))
        });
        Reply::Send(response.with_topics(vec![topic]).with_nodes(nodes.collect()))
    }
}
