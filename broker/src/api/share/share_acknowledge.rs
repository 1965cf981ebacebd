//! ShareAcknowledge (key 79), which is answered when the share coordinator has stored what it says.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use kafka_protocol::messages::share_acknowledge_response::{
    NodeEndpoint, PartitionData, ShareAcknowledgeTopicResponse,
};
use kafka_protocol::messages::{ShareAcknowledgeRequest, ShareAcknowledgeResponse};

use super::{CLOSING, acknowledge, acknowledgements, check, leader_hint, lock_duration_ms, session_key};
use crate::api::cluster_view::with_endpoint;
use crate::api::{Call, Handler, Reply, path, trace};

impl Handler for ShareAcknowledgeRequest {
    const SERVED: RangeInclusive<i16> = 1..=2;

    async fn in_session(self, call: &Call<'_>) -> Reply<ShareAcknowledgeResponse> {
        let (key, epoch, shares) =
            (session_key(&self.group_id, &self.member_id), self.share_session_epoch, &call.broker.shares);
        if let Err(error) = check(&key, call).and_then(|()| shares.sessions.lock().step(&key, epoch)) {
            trace::note_request(&self, call);
            return Reply::Send(ShareAcknowledgeResponse::default().with_error_code(error.code()));
        }
        let reply = path::pass_on(self, call).await;
        if epoch == CLOSING {
            shares.close(&key);
        }
        reply
    }

    async fn answer(self, call: &Call<'_>) -> Reply<ShareAcknowledgeResponse> {
        let key = session_key(&self.group_id, &self.member_id);
        let begun = Vec::from_iter(self.topics.iter().map(|topic| {
            let begin = topic.partitions.iter().map(|asked| {
                let partition = (topic.topic_id.into(), asked.partition_index);
                (partition, acknowledge(call, &key, partition, &acknowledgements!(asked), self.is_renew_ack))
            });
            (topic.topic_id, Vec::from_iter(begin))
        }));
        let (mut response, mut leaders) = (ShareAcknowledgeResponse::default(), BTreeMap::new());
        for (topic_id, begun) in begun {
            let mut topic = ShareAcknowledgeTopicResponse::default().with_topic_id(topic_id);
            for (partition, outcome) in begun {
                let mut data = PartitionData::default().with_partition_index(partition.1);
                (data.error_code, data.error_message) = outcome.await;
                if let Some((id, epoch, leader)) = leader_hint(&call.broker.image(), partition, data.error_code) {
                    (data.current_leader.leader_id, data.current_leader.leader_epoch) = (id, epoch);
                    leaders.extend(
                        leader
                            .map(|it| (id, with_endpoint!(call, NodeEndpoint::default().with_node_id(id.into()), it))),
                    );
                }
                topic.partitions.push(data);
            }
            response.responses.push(topic);
        }
        response.acquisition_lock_timeout_ms = if call.version >= 2 { lock_duration_ms(call, &key) } else { 0 };
        Reply::Send(response.with_node_endpoints(leaders.into_values().collect()))
    }
}
