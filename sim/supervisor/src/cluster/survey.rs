//! One look at the whole cluster: what each node says of itself, and the newest metadata among them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tercet_api::{Error, NodeState};
use tercet_ids::{BrokerId, ControllerId, TopicPartition};
use tercet_proto::metadata::{Image, Partition, Topic};
use tercet_proto::node::{BrokerState, Joining, NodeId, Role, Status, StatusRequest};
use tercet_proto::rpc::{self, CallError, Method};

use super::Cluster;
use super::lifecycle::ProcessState;
use crate::processes::Exit;

pub(super) const ANSWER_LIMIT: Duration = Duration::from_secs(2);

pub(super) struct Survey {
    pub nodes: BTreeMap<NodeId, Seen>,
    /// Empty until some node has shown metadata.
    pub image: Arc<Image>,
}

pub(super) enum Seen {
    /// With no reason if it was never started.
    Down(Option<Exit>),
    Paused {
        pid: Option<u32>,
    },
    Up {
        pid: Option<u32>,
        answer: Result<Status, CallError>,
    },
}

impl Cluster {
    pub(super) async fn survey(&self) -> Survey {
        let restores = self.0.state.read(|state| state.restores);
        let looks = self.layout().nodes().map(|node| async move { (node, self.look_at(node).await) });
        let mut nodes: BTreeMap<NodeId, Seen> = join_all(looks).await.into_iter().collect();

        let image = match tercet_host::is_observing() {
            true => self.observe_image(&nodes, restores).await,
            false => self.update_image(&nodes, restores).await,
        };
        let adopted = self.adopt_brokers(&image).await;
        // Another survey may have adopted some meanwhile.
        let unseen = Vec::from_iter(self.layout().nodes().filter(|it| adopted.contains(it) || !nodes.contains_key(it)));
        nodes.extend(join_all(unseen.into_iter().map(|node| async move { (node, self.look_at(node).await) })).await);
        nodes.retain(|&node, seen| !matches!(seen, Seen::Down(_)) || !self.has_left(node, &image));
        Survey { nodes, image }
    }

    async fn update_image(&self, nodes: &BTreeMap<NodeId, Seen>, restores: u64) -> Arc<Image> {
        if let Some(image) = self.image_after(nodes, self.image().map_or(0, |image| image.offset)).await {
            self.0.state.update(|state| {
                if state.restores == restores && state.image.as_ref().is_none_or(|held| held.offset < image.offset) {
                    state.image = Some(image);
                }
            });
        }
        self.image().unwrap_or_default()
    }

    /// Observers keep a copy of their own. Otherwise they would save a later survey a call, and so change its timing.
    async fn observe_image(&self, nodes: &BTreeMap<NodeId, Seen>, restores: u64) -> Arc<Image> {
        let (restores_then, observed) = self.0.observed_image.lock().clone();
        let known = self.image().into_iter().chain((restores_then == restores).then_some(observed));
        let known = known.max_by_key(|image| image.offset).unwrap_or_default();
        let image = self.image_after(nodes, known.offset).await.unwrap_or(known);
        *self.0.observed_image.lock() = (restores, image.clone());
        image
    }

    /// The metadata can be large, so it is fetched from one node, and only when it has changed.
    async fn image_after(&self, nodes: &BTreeMap<NodeId, Seen>, known: u64) -> Option<Arc<Image>> {
        let ahead = nodes.values().filter_map(Seen::status).filter(|status| status.metadata_offset > known);
        let mut ahead: Vec<&Status> = ahead.collect();
        ahead.sort_by_key(|status| std::cmp::Reverse(status.metadata_offset));
        for status in ahead {
            if let Ok(Status { image: Some(image), .. }) =
                self.ask(status.node, &StatusRequest { with_image: true }).await
            {
                return Some(image);
            }
        }
        None
    }

    /// A broker that joined by hand is not missed once it is fenced and has no replicas.
    fn has_left(&self, node: NodeId, image: &Image) -> bool {
        let NodeId::Broker(id) = node else { return false };
        self.has_joined(id) && !image.is_unfenced(id) && image.partitions().all(|(_, _, it)| !it.replicas.contains(&id))
    }

    async fn look_at(&self, node: NodeId) -> Seen {
        match self.0.state.read(|state| state.nodes.get(&node).cloned()) {
            None => Seen::Down(None),
            Some(ProcessState::Down(exit)) => Seen::Down(Some(exit)),
            Some(ProcessState::Up(run)) if self.is_paused(node) => Seen::Paused { pid: run.process.pid() },
            Some(ProcessState::Up(run)) => {
                Seen::Up { pid: run.process.pid(), answer: self.ask(node, &StatusRequest::default()).await }
            }
        }
    }

    pub(super) async fn ask<M: Method>(&self, node: NodeId, request: &M) -> Result<M::Response, CallError> {
        if self.is_paused(node) {
            return Err(CallError::Unreachable("it is paused".to_owned()));
        }
        rpc::call(self.host(), self.layout().rpc_address(node), request, ANSWER_LIMIT).await
    }
}

impl Seen {
    pub(super) fn status(&self) -> Option<&Status> {
        match self {
            Self::Up { answer, .. } => answer.as_ref().ok(),
            Self::Down(_) | Self::Paused { .. } => None,
        }
    }

    pub(super) fn state(&self) -> NodeState {
        match self {
            Self::Down(_) => NodeState::Down,
            Self::Paused { .. } => NodeState::Paused,
            // A process that refuses connections has not begun to listen.
            Self::Up { answer: Err(CallError::Unreachable(_)), .. } => NodeState::Starting,
            Self::Up { answer: Err(_), .. } => NodeState::Unresponsive,
            Self::Up { answer: Ok(status), .. } => match status.role {
                Role::Broker { state: BrokerState::Starting, .. } | Role::Controller { joining: Some(_), .. } => {
                    NodeState::Starting
                }
                Role::Broker { state: BrokerState::ShuttingDown, .. } => NodeState::Stopping,
                Role::Broker { state: BrokerState::Running, .. } | Role::Controller { .. } => NodeState::Running,
            },
        }
    }
}

impl Survey {
    pub(super) fn state(&self, node: NodeId) -> NodeState {
        self.nodes.get(&node).map_or(NodeState::Down, Seen::state)
    }

    /// Set for a controller that started with an empty directory, until it is a voter.
    pub(super) fn joining(&self, node: NodeId) -> Option<&Joining> {
        match &self.nodes.get(&node)?.status()?.role {
            Role::Controller { joining, .. } => joining.as_ref(),
            Role::Broker { .. } => None,
        }
    }

    /// The controller that leads the newest term. A deposed one may not know it yet.
    pub(super) fn active_controller(&self) -> Option<ControllerId> {
        let claims =
            self.nodes.values().filter_map(Seen::status).filter_map(|status| match (status.node, &status.role) {
                (NodeId::Controller(id), &Role::Controller { active, term, .. }) => Some((term, active, id)),
                _ => None,
            });
        claims.max().and_then(|(_, active, id)| active.then_some(id))
    }

    /// Whether the registration in the metadata is that of the broker's current process.
    pub(super) fn is_registered(&self, broker: BrokerId) -> bool {
        let role = self.nodes.get(&NodeId::Broker(broker)).and_then(Seen::status).map(|status| &status.role);
        let registered = self.image.brokers.get(&broker).map(|registration| registration.epoch);
        matches!(role, Some(&Role::Broker { epoch, .. }) if epoch.is_some() && epoch == registered)
    }

    pub(super) fn topic(&self, name: &str) -> Result<&Topic, Error> {
        let topics = &self.image.topics;
        match topics.get(name) {
            Some(topic) => Ok(topic),
            None if self.image.offset == 0 => Err(Error::unavailable("no node has any metadata yet; try again")),
            None if topics.is_empty() => {
                let problem =
                    format!("there is no topic {name:?}, nor any other; make one with `tercet topics --create`");
                Err(Error::unknown(problem, topics.keys()))
            }
            None => Err(Error::unknown(format!("there is no topic {name:?}"), topics.keys())),
        }
    }

    pub(super) fn partition(&self, name: &TopicPartition) -> Result<&Partition, Error> {
        let topic = self.topic(&name.topic)?;
        topic.partition(name.partition).ok_or_else(|| {
            let choices = topic.numbered().map(|(number, _)| TopicPartition::new(&topic.name, number));
            Error::unknown(format!("there is no partition {name}"), choices)
        })
    }
}
