//! The faults in force.

use std::collections::BTreeMap;

use tercet_ids::{BrokerId, TopicPartition};
use tercet_proto::node::NodeId;

use crate::kind::{Fault, FaultKind, Side};

pub const FAULTS_MAX: usize = 1024;
pub const RULES_MAX: usize = 256;

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("at most {FAULTS_MAX} faults can be in force, {RULES_MAX} of them rules; `tercet heal` lifts them")]
pub struct TooManyFaults;

/// Hit counts are kept apart.
#[derive(Clone, Default)]
pub struct FaultTable {
    /// Ids count from 1, and are not used again.
    last_id: u64,
    faults: BTreeMap<u64, Fault>,
}

/// A fault that is to be added, and the node that it is on.
pub type Wanted = (FaultKind, Option<NodeId>);

impl FaultTable {
    pub fn all(&self) -> impl Iterator<Item = &Fault> {
        self.faults.values()
    }

    pub fn holds(&self, id: u64) -> bool {
        self.faults.contains_key(&id)
    }

    /// Whether the fault is in force, or once was.
    pub fn knows(&self, id: u64) -> bool {
        (1..=self.last_id).contains(&id)
    }

    /// Adds a fault, or gives the same one that is in force the new end. Returns it either way.
    pub fn add(&mut self, (kind, node): Wanted, now_ms: i64, for_ms: Option<u64>) -> Result<Fault, TooManyFaults> {
        let until_ms = for_ms.map(|ms| now_ms.saturating_add_unsigned(ms));
        if let Some(same) = self.faults.values_mut().find(|fault| fault.node == node && fault.kind == kind) {
            same.until_ms = until_ms;
            return Ok(same.clone());
        }
        let is_rule = |kind: &FaultKind| matches!(kind, FaultKind::Rule(_));
        let rules = self.all().filter(|fault| is_rule(&fault.kind)).count();
        if self.faults.len() >= FAULTS_MAX || is_rule(&kind) && rules >= RULES_MAX {
            return Err(TooManyFaults);
        }
        self.last_id += 1;
        let broker = match node {
            Some(NodeId::Broker(id)) => Some(id),
            Some(NodeId::Controller(_)) | None => None,
        };
        let fault = Fault { id: self.last_id, kind, node, broker, since_ms: now_ms, until_ms, hits: 0 };
        self.faults.insert(fault.id, fault.clone());
        Ok(fault)
    }

    pub fn lift(&mut self, mut chosen: impl FnMut(&Fault) -> bool) -> Vec<Fault> {
        self.faults.extract_if(.., |_, fault| chosen(fault)).map(|(_, fault)| fault).collect()
    }

    pub fn on(&self, node: NodeId) -> impl Iterator<Item = &Fault> {
        self.all().filter(move |fault| fault.node == Some(node))
    }

    /// The fault by which a node is down, or on its way down.
    pub fn keeping_down(&self, node: NodeId) -> Option<&Fault> {
        self.on(node).find(|fault| fault.kind.ends_the_process())
    }

    pub fn pauses(&self, node: NodeId) -> bool {
        self.on(node).any(|fault| fault.kind == FaultKind::Pause)
    }

    /// Whether no call between two nodes can be answered.
    pub fn separates(&self, a: NodeId, b: NodeId) -> bool {
        let (from, to) = (Side::Node(a), Side::Node(b));
        let cuts = |fault: &Fault| {
            matches!(fault.kind, FaultKind::Cut(_) | FaultKind::Isolate)
                && (fault.affects(&from, &to) || fault.affects(&to, &from))
        };
        a != b && self.all().any(cuts)
    }

    /// The first fault that keeps a broker from fetching a partition.
    pub fn stalling(&self, broker: BrokerId, name: &TopicPartition) -> Option<&Fault> {
        self.on(NodeId::Broker(broker)).find(|fault| fault.stall().is_some_and(|stall| stall.covers(name)))
    }
}
