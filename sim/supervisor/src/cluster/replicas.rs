//! A topic's replicas side by side: from each broker if it answers, and else from its files.

use std::collections::BTreeMap;
use std::io;

use futures_util::future::join_all;
use tercet_api::{Error, OpenTransaction, PartitionReplicas, Replica, Segment, TopicReplicas};
use tercet_ids::{BrokerId, TopicPartition};
use tercet_log::files;
use tercet_proto::metadata::{Partition, Topic};
use tercet_proto::node::{NodeId, ReplicaView, ReplicasRequest, SegmentView};
use tercet_proto::transactions;
use tercet_settings::TopicSettings;

use super::Cluster;
use super::survey::{Seen, Survey};

pub(super) type Views = BTreeMap<(BrokerId, TopicPartition), ReplicaView>;

impl Cluster {
    pub async fn replicas(&self, name: &str) -> Result<TopicReplicas, Error> {
        let survey = self.survey().await;
        let topic = survey.topic(name)?;
        let mut views = self.replica_views(&self.answering_brokers(&survey), Some(name)).await;
        Ok(TopicReplicas { topic: name.to_owned(), partitions: self.side_by_side(&survey, topic, &mut views) })
    }

    pub(super) fn answering_brokers(&self, survey: &Survey) -> Vec<BrokerId> {
        let answers = |id: &BrokerId| survey.nodes.get(&NodeId::Broker(*id)).and_then(Seen::status).is_some();
        self.layout().brokers.keys().copied().filter(answers).collect()
    }

    /// Takes the topic's own out of `views`.
    pub(super) fn side_by_side(&self, survey: &Survey, topic: &Topic, views: &mut Views) -> Vec<PartitionReplicas> {
        let min_isr = self.topic_settings(survey, topic).map_or(1, |topic| topic.min_insync_replicas);
        let partitions = topic.numbered().map(|(number, state)| {
            let partition = TopicPartition::new(&topic.name, number);
            let leader_end =
                state.leader.and_then(|leader| views.get(&(leader, partition.clone()))).map(|view| view.log_end);
            let replicas = state.replicas.iter().map(|&broker| {
                let mut replica = self.replica(survey, broker, &partition, views.remove(&(broker, partition.clone())));
                // Brokers are asked at slightly different moments, so a follower can seem to be ahead.
                replica.lag = leader_end.zip(replica.log_end).map(|(leader, own)| (leader - own).max(0));
                replica
            });
            PartitionReplicas {
                partition: number,
                leader: state.leader,
                leader_epoch: state.leader_epoch,
                isr: state.isr.clone(),
                min_isr: min_isr.min(state.replicas.len()),
                replicas: replicas.collect(),
            }
        });
        partitions.collect()
    }

    /// Of all topics, if none is given. A broker that does not answer is left out.
    pub(super) async fn replica_views(&self, brokers: &[BrokerId], topic: Option<&str>) -> Views {
        let request = &ReplicasRequest { topic: topic.map(str::to_owned), with_segments: true };
        let asked = brokers.iter().map(|&broker| async move {
            let views = self.ask(NodeId::Broker(broker), request).await.unwrap_or_default();
            views.into_iter().map(move |view| ((broker, view.partition.clone()), view))
        });
        join_all(asked).await.into_iter().flatten().collect()
    }

    /// As on a broker that has no dynamic settings of its own.
    pub(super) fn topic_settings(&self, survey: &Survey, topic: &Topic) -> Option<TopicSettings> {
        let layout = self.layout();
        let fixed = &layout.brokers.values().next()?.settings;
        Some(survey.image.settings(fixed, None).topic(&topic.configs))
    }

    pub(super) fn min_isr(&self, survey: &Survey, topic: &Topic, partition: &Partition) -> usize {
        self.topic_settings(survey, topic).map_or(1, |topic| topic.min_insync_replicas.min(partition.replicas.len()))
    }

    pub(super) fn is_stalled(&self, broker: BrokerId, name: &TopicPartition) -> bool {
        self.0.state.read(|state| state.faults.stalling(broker, name).is_some())
    }

    fn replica(&self, survey: &Survey, broker: BrokerId, name: &TopicPartition, view: Option<ReplicaView>) -> Replica {
        let (segments, failure) = match &view {
            Some(view) => (segments(&view.segments), view.failure.clone()),
            None if self.is_attached(NodeId::Broker(broker)) => {
                (Vec::new(), Some("its files are out of reach, and not shown".to_owned()))
            }
            None => match self.segments_on_disk(broker, name) {
                Ok(segments) => (segments, None),
                Err(error) => (Vec::new(), Some(format!("its files cannot be read: {error}"))),
            },
        };
        Replica {
            broker,
            broker_state: survey.state(NodeId::Broker(broker)),
            stalled: self.is_stalled(broker, name),
            log_start: view.as_ref().map(|view| view.log_start),
            high_watermark: view.as_ref().map(|view| view.high_watermark),
            last_stable_offset: view.as_ref().map(|view| view.last_stable_offset),
            open_transactions: view.iter().flat_map(|view| &view.open_transactions).map(open_transaction).collect(),
            log_end: view.as_ref().map(|view| view.log_end),
            lag: None,
            segments,
            failure,
        }
    }

    /// The `.log` files that a broker has for a partition, oldest first.
    pub fn segments_on_disk(&self, broker: BrokerId, name: &TopicPartition) -> io::Result<Vec<Segment>> {
        let layout = self.layout();
        let Some(config) = layout.brokers.get(&broker) else { return Ok(Vec::new()) };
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

fn open_transaction(open: &transactions::OpenTransaction) -> OpenTransaction {
    let (producer_id, producer_epoch) = (open.producer_id.0, open.producer_epoch.0);
    OpenTransaction { producer_id, producer_epoch, first_offset: open.first_offset }
}

pub(super) fn segments(views: &[SegmentView]) -> Vec<Segment> {
    views.iter().map(|view| Segment { base_offset: view.base_offset, bytes: view.bytes }).collect()
}
