//! A topic's replicas side by side: from each broker if it answers, and else from its files.

use std::collections::BTreeMap;
use std::io;

use futures_util::future::join_all;
use tercet_ids::{BrokerId, TopicPartition};
use tercet_log::files;
use tercet_proto::node::{NodeId, ReplicaView, ReplicasRequest};

use super::Cluster;
use super::survey::{Seen, Survey};
use crate::control::{Error, PartitionReplicas, Replica, Segment, TopicReplicas};

type Views = BTreeMap<(BrokerId, i32), ReplicaView>;

impl Cluster {
    pub async fn replicas(&self, name: &str) -> Result<TopicReplicas, Error> {
        let survey = self.survey().await;
        let topic = survey.topic(name)?;
        let mut views = self.replica_views(&survey, name).await;
        let settings = self.layout().brokers.values().next().map(|broker| &broker.settings);
        let min_isr =
            settings.map(|fixed| survey.image.settings(fixed, None).topic(&topic.configs).min_insync_replicas);

        let partitions = topic.numbered().map(|(number, state)| {
            let partition = TopicPartition::new(name, number);
            let leader_end = state.leader.and_then(|leader| views.get(&(leader, number))).map(|view| view.log_end);
            let replicas = state.replicas.iter().map(|&broker| {
                let mut replica = self.replica(&survey, broker, &partition, views.remove(&(broker, number)));
                // Brokers are asked at slightly different moments, so a follower can seem to be ahead.
                replica.lag = leader_end.zip(replica.log_end).map(|(leader, own)| (leader - own).max(0));
                replica
            });
            PartitionReplicas {
                partition: number,
                leader: state.leader,
                leader_epoch: state.leader_epoch,
                isr: state.isr.clone(),
                min_isr: min_isr.map_or(1, |min| min.min(state.replicas.len())),
                replicas: replicas.collect(),
            }
        });
        Ok(TopicReplicas { topic: name.to_owned(), partitions: partitions.collect() })
    }

    async fn replica_views(&self, survey: &Survey, topic: &str) -> Views {
        let request = &ReplicasRequest { topic: Some(topic.to_owned()), with_segments: true };
        let answers = |id: &BrokerId| survey.nodes.get(&NodeId::Broker(*id)).and_then(Seen::status).is_some();
        let asked = self.layout().brokers.keys().copied().filter(answers).map(|broker| async move {
            let views = self.ask(NodeId::Broker(broker), request).await.unwrap_or_default();
            views.into_iter().map(move |view| ((broker, view.partition.partition), view))
        });
        join_all(asked).await.into_iter().flatten().collect()
    }

    fn replica(&self, survey: &Survey, broker: BrokerId, name: &TopicPartition, view: Option<ReplicaView>) -> Replica {
        let (segments, failure) = match &view {
            Some(view) => {
                let segments = view.segments.iter().map(|s| Segment { base_offset: s.base_offset, bytes: s.bytes });
                (segments.collect(), view.failure.clone())
            }
            None => match self.segments_on_disk(broker, name) {
                Ok(segments) => (segments, None),
                Err(error) => (Vec::new(), Some(format!("its files cannot be read: {error}"))),
            },
        };
        let stalls = self.0.state.read(|state| state.faults.for_broker(broker).stalls);
        Replica {
            broker,
            broker_state: survey.state(NodeId::Broker(broker)),
            stalled: stalls.iter().any(|stall| stall.covers(name)),
            log_start: view.as_ref().map(|view| view.log_start),
            high_watermark: view.as_ref().map(|view| view.high_watermark),
            log_end: view.as_ref().map(|view| view.log_end),
            lag: None,
            segments,
            failure,
        }
    }

    /// The `.log` files that a broker has for a partition, oldest first.
    pub fn segments_on_disk(&self, broker: BrokerId, name: &TopicPartition) -> io::Result<Vec<Segment>> {
        let Some(config) = self.layout().brokers.get(&broker) else { return Ok(Vec::new()) };
        let (disk, dir) = (self.disk(broker), config.log_root.join(name.to_string()));
        let mut segments = Vec::new();
        if disk.exists(&dir)? {
            for file in disk.list(&dir)? {
                if let Some((base_offset, files::LOG)) = files::parse_name(&file)
                    && let Some(stat) = disk.stat(&dir.join(&file))?
                {
                    segments.push(Segment { base_offset, bytes: stat.size });
                }
            }
        }
        Ok(segments)
    }
}
