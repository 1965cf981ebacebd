//! The faults in force.

use std::collections::BTreeMap;

use tercet_ids::{BrokerId, TopicPartition};
use tercet_proto::node::{NodeId, Stall};

use crate::control::{DiskMode, Error, FAULTS_MAX, Fault, FaultKind, RULES_MAX, Side};

/// Hit counts are kept apart, in a [`Tally`](super::tally::Tally).
#[derive(Clone, Default)]
pub(super) struct FaultTable {
    /// Ids count from 1, and are not used again.
    last_id: u64,
    faults: BTreeMap<u64, Fault>,
}

/// A fault that is to be added, and the node that it is on.
pub(super) type Wanted = (FaultKind, Option<NodeId>);

impl FaultTable {
    pub(super) fn all(&self) -> impl Iterator<Item = &Fault> {
        self.faults.values()
    }

    pub(super) fn holds(&self, id: u64) -> bool {
        self.faults.contains_key(&id)
    }

    /// Fails unless the fault is in force, or once was.
    pub(super) fn know(&self, id: u64) -> Result<(), Error> {
        match (1..=self.last_id).contains(&id) {
            true => Ok(()),
            false => Err(Error::unknown(format!("there is no fault {id}"), self.faults.keys())),
        }
    }

    /// Adds a fault, or gives the same one that is in force the new end. Returns it either way.
    pub(super) fn add(&mut self, (kind, node): Wanted, now_ms: i64, for_ms: Option<u64>) -> Result<Fault, Error> {
        let until_ms = for_ms.map(|ms| now_ms.saturating_add_unsigned(ms));
        if let Some(same) = self.faults.values_mut().find(|fault| fault.node == node && fault.kind == kind) {
            same.until_ms = until_ms;
            return Ok(same.clone());
        }
        let is_rule = |kind: &FaultKind| matches!(kind, FaultKind::Rule(_));
        let rules = self.all().filter(|fault| is_rule(&fault.kind)).count();
        if self.faults.len() >= FAULTS_MAX || is_rule(&kind) && rules >= RULES_MAX {
            return Err(Error::unavailable(format!(
                "at most {FAULTS_MAX} faults can be in force, {RULES_MAX} of them rules; `tercet heal` lifts them"
            )));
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

    pub(super) fn lift(&mut self, mut chosen: impl FnMut(&Fault) -> bool) -> Vec<Fault> {
        self.faults.extract_if(.., |_, fault| chosen(fault)).map(|(_, fault)| fault).collect()
    }

    pub(super) fn on(&self, node: NodeId) -> impl Iterator<Item = &Fault> {
        self.all().filter(move |fault| fault.node == Some(node))
    }

    /// The fault by which a node is down, or on its way down.
    pub(super) fn keeping_down(&self, node: NodeId) -> Option<&Fault> {
        self.on(node).find(|fault| fault.kind.ends_the_process())
    }

    pub(super) fn pauses(&self, node: NodeId) -> bool {
        self.on(node).any(|fault| fault.kind == FaultKind::Pause)
    }

    /// Whether no call between two nodes can be answered.
    pub(super) fn separates(&self, a: NodeId, b: NodeId) -> bool {
        let (from, to) = (Side::Node(a), Side::Node(b));
        let cuts = |fault: &Fault| {
            matches!(fault.kind, FaultKind::Cut(_) | FaultKind::Isolate)
                && (fault.affects(from, to) || fault.affects(to, from))
        };
        a != b && self.all().any(cuts)
    }

    /// The first fault that keeps a broker from fetching a partition.
    pub(super) fn stalling(&self, broker: BrokerId, name: &TopicPartition) -> Option<&Fault> {
        self.on(NodeId::Broker(broker)).find(|fault| fault.stall().is_some_and(|stall| stall.covers(name)))
    }
}

impl Fault {
    pub(super) fn stall(&self) -> Option<Stall> {
        let FaultKind::Stall { topic, partition } = &self.kind else { return None };
        Some(Stall { id: self.id, topic: topic.clone(), partition: *partition })
    }

    /// Whether this is a fault of the link that carries messages in this direction.
    pub(super) fn affects(&self, from: Side, to: Side) -> bool {
        match (&self.kind, from, to) {
            (FaultKind::Cut(link) | FaultKind::Slow { link, .. }, ..) => {
                (link.from, link.to) == (from, to) || !link.one_way && (link.to, link.from) == (from, to)
            }
            (FaultKind::Isolate, Side::Node(from), Side::Node(to)) => self.node == Some(from) || self.node == Some(to),
            _ => false,
        }
    }
}

impl FaultKind {
    pub(super) fn ends_the_process(&self) -> bool {
        matches!(self, Self::Kill | Self::Stop | Self::Powercut { .. } | Self::Wipe)
    }

    /// Whether a node exits when it meets this fault.
    pub(super) fn is_fatal(&self) -> bool {
        matches!(self, Self::Disk { mode: DiskMode::Full | DiskMode::Fail, .. })
    }
}
