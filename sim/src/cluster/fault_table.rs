//! The faults in force.

use std::collections::BTreeMap;

use tercet_ids::{BrokerId, TopicPartition};
use tercet_proto::node::{Faults, NodeId, Stall};

use crate::control::{Fault, FaultKind};

#[derive(Clone, Default)]
pub(super) struct FaultTable {
    /// Ids count from 1, and are not used again.
    last_id: u64,
    faults: BTreeMap<u64, Fault>,
}

impl FaultTable {
    pub(super) fn all(&self) -> impl Iterator<Item = &Fault> {
        self.faults.values()
    }

    pub(super) fn holds(&self, id: u64) -> bool {
        self.faults.contains_key(&id)
    }

    pub(super) fn ever_held(&self, id: u64) -> bool {
        (1..=self.last_id).contains(&id)
    }

    /// Adds a fault, unless the same one is in force. Returns it either way.
    pub(super) fn add(&mut self, kind: FaultKind, node: NodeId, now_ms: i64) -> Fault {
        if let Some(same) = self.all().find(|fault| fault.node == node && fault.kind == kind) {
            return same.clone();
        }
        self.last_id += 1;
        let broker = match node {
            NodeId::Broker(id) => Some(id),
            NodeId::Controller(_) => None,
        };
        let fault = Fault { id: self.last_id, kind, node, broker, since_ms: now_ms };
        self.faults.insert(fault.id, fault.clone());
        fault
    }

    pub(super) fn lift(&mut self, mut chosen: impl FnMut(&Fault) -> bool) -> Vec<Fault> {
        self.faults.extract_if(.., |_, fault| chosen(fault)).map(|(_, fault)| fault).collect()
    }

    /// The fault by which a node is down, or on its way down.
    pub(super) fn keeping_down(&self, node: NodeId) -> Option<&Fault> {
        self.all().find(|fault| fault.node == node && fault.kind.ends_the_process())
    }

    /// The first fault that keeps a broker from fetching a partition.
    pub(super) fn stalling(&self, broker: BrokerId, name: &TopicPartition) -> Option<&Fault> {
        self.all().find(|fault| fault.broker == Some(broker) && fault.kind.stall().is_some_and(|s| s.covers(name)))
    }

    /// What a broker has to apply to itself.
    pub(super) fn for_broker(&self, broker: BrokerId) -> Faults {
        let stalls = self.all().filter(|fault| fault.broker == Some(broker)).filter_map(|fault| fault.kind.stall());
        Faults { stalls: stalls.collect() }
    }
}

impl FaultKind {
    fn stall(&self) -> Option<Stall> {
        match self {
            Self::Stall { topic, partition } => Some(Stall { topic: topic.clone(), partition: *partition }),
            Self::Kill | Self::Stop => None,
        }
    }

    pub(super) fn ends_the_process(&self) -> bool {
        matches!(self, Self::Kill | Self::Stop)
    }
}
