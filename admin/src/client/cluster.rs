//! The cluster's brokers, and its quorum of controllers.

use kafka_protocol::messages::describe_quorum_request::{PartitionData, TopicData};
use kafka_protocol::messages::describe_quorum_response::ReplicaState;
use kafka_protocol::messages::{DescribeClusterRequest, DescribeQuorumRequest, UnregisterBrokerRequest};
use tercet_host::Address;
use tercet_ids::{BrokerId, Uuid};

use super::{Client, topic_name};
use crate::Error;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClusterDescription {
    pub id: String,
    /// By id.
    pub brokers: Vec<Endpoint>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub id: BrokerId,
    pub host: String,
    pub port: i32,
    pub rack: Option<String>,
    pub is_fenced: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Quorum {
    pub leader: i32,
    pub leader_epoch: i32,
    pub high_watermark: i64,
    pub voters: Vec<QuorumReplica>,
    pub observers: Vec<QuorumReplica>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QuorumReplica {
    pub id: i32,
    pub directory: Uuid,
    pub log_end_offset: i64,
    pub last_fetch_ms: Option<i64>,
    pub last_caught_up_ms: Option<i64>,
    /// As in `CONTROLLER://localhost:9093`.
    pub listeners: Vec<String>,
}

impl Client {
    pub async fn describe_cluster(&self, include_fenced: bool) -> Result<ClusterDescription, Error> {
        let request = DescribeClusterRequest::default().with_include_fenced_brokers(include_fenced);
        let response = self.retry(|| self.send_any(&request)).await?;
        Error::check(response.error_code, response.error_message.as_deref())?;
        let mut brokers = Vec::from_iter(response.brokers.iter().map(|broker| Endpoint {
            id: BrokerId(broker.broker_id.0),
            host: broker.host.to_string(),
            port: broker.port,
            rack: broker.rack.as_ref().map(ToString::to_string),
            is_fenced: broker.is_fenced,
        }));
        brokers.sort_by_key(|broker| broker.id);
        Ok(ClusterDescription { id: response.cluster_id.to_string(), brokers })
    }

    pub async fn unregister_broker(&self, id: BrokerId) -> Result<(), Error> {
        let request = UnregisterBrokerRequest::default().with_broker_id(id.0.into());
        self.ask_any(&request, |it| Error::check(it.error_code, it.error_message.as_deref())).await.map(drop)
    }

    /// How far each node has copied the metadata log. The active controller answers this.
    pub async fn describe_quorum(&self) -> Result<Quorum, Error> {
        let log = TopicData::default()
            .with_topic_name(topic_name("__cluster_metadata"))
            .with_partitions(vec![PartitionData::default()]);
        let request = DescribeQuorumRequest::default().with_topics(vec![log]);
        self.retry(|| async {
            let response = self.send_any(&request).await?;
            Error::check(response.error_code, response.error_message.as_deref())?;
            let log = response.topics.first().and_then(|topic| topic.partitions.first());
            let log = log.ok_or_else(|| Error::left_out("the metadata log"))?;
            Error::check(log.error_code, log.error_message.as_deref())?;
            let replica = |state: &ReplicaState| QuorumReplica {
                id: state.replica_id.0,
                directory: state.replica_directory_id.into(),
                log_end_offset: state.log_end_offset,
                last_fetch_ms: Some(state.last_fetch_timestamp).filter(|&ms| ms >= 0),
                last_caught_up_ms: Some(state.last_caught_up_timestamp).filter(|&ms| ms >= 0),
                listeners: (response.nodes.iter().filter(|node| node.node_id == state.replica_id))
                    .flat_map(|node| &node.listeners)
                    .map(|listener| format!("{}://{}", listener.name, Address::new(&*listener.host, listener.port)))
                    .collect(),
            };
            Ok(Quorum {
                leader: log.leader_id.0,
                leader_epoch: log.leader_epoch,
                high_watermark: log.high_watermark,
                voters: log.current_voters.iter().map(replica).collect(),
                // A broker may have the id of a controller, and has none of its endpoints.
                observers: log
                    .observers
                    .iter()
                    .map(|it| QuorumReplica { listeners: Vec::new(), ..replica(it) })
                    .collect(),
            })
        })
        .await
    }
}
