//! The link and disk faults of one node.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tercet_host::Address;
use tercet_proto::{enumeration, message, method, oneof, pb};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Table {
    pub links: Vec<LinkFault>,
    pub disks: Vec<DiskFault>,
    /// Holds all traffic but the supervisor's. A paused process cannot be told of new faults, so it
    /// is frozen before the pause, and on waking says and hears nothing until it has been told.
    pub frozen: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LinkFault {
    pub id: u64,
    pub peer: Peer,
    pub way: Way,
    pub effect: LinkEffect,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Peer {
    /// By where it answers calls.
    Node(Address),
    Clients,
    /// By its client id. It is also one of [`Peer::Clients`].
    Client(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Way {
    In,
    Out,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LinkEffect {
    Cut,
    /// `rate` is in bytes a second.
    Slow {
        latency_ms: u64,
        jitter_ms: u64,
        loss_percent: u64,
        rate: Option<u64>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DiskFault {
    pub id: u64,
    pub effect: DiskEffect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DiskEffect {
    Full { at_bytes: u64 },
    Fail,
    Slow { latency_ms: u64 },
}

/// What the slow faults on a link come to: their delays add up, each may lose a message, and the lowest
/// rate counts.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Slowness {
    pub ids: Vec<u64>,
    pub latency: Duration,
    pub jitter_ms: u64,
    pub loss_percents: Vec<u64>,
    pub rate: Option<u64>,
}

impl Table {
    pub(super) fn holds(&self, id: u64) -> bool {
        self.links.iter().any(|fault| fault.id == id) || self.disks.iter().any(|fault| fault.id == id)
    }

    fn on(&self, peer: &Peer, way: Way) -> impl Iterator<Item = &LinkFault> {
        let covers = move |own: &Peer| own == peer || matches!((own, peer), (Peer::Clients, Peer::Client(_)));
        self.links.iter().filter(move |fault| covers(&fault.peer) && fault.way == way)
    }

    /// Clients that no fault names are one peer, and so share a rate.
    pub(super) fn peer_of_client(&self, id: Option<&str>) -> Peer {
        let mut named = self.links.iter().map(|fault| &fault.peer);
        named.find(|peer| matches!(peer, Peer::Client(own) if Some(&**own) == id)).cloned().unwrap_or(Peer::Clients)
    }

    pub(super) fn cuts(&self, peer: &Peer, way: Way) -> Vec<u64> {
        self.on(peer, way).filter(|fault| fault.effect == LinkEffect::Cut).map(|fault| fault.id).collect()
    }

    pub(super) fn slowness(&self, peer: &Peer, way: Way) -> Slowness {
        let mut slowness = Slowness::default();
        for fault in self.on(peer, way) {
            if let LinkEffect::Slow { latency_ms, jitter_ms, loss_percent, rate } = fault.effect {
                slowness.ids.push(fault.id);
                slowness.latency += Duration::from_millis(latency_ms);
                slowness.jitter_ms += jitter_ms;
                slowness.loss_percents.extend((loss_percent > 0).then_some(loss_percent));
                slowness.rate = slowness.rate.into_iter().chain(rate).min();
            }
        }
        slowness
    }

    pub(super) fn has_slow_disk(&self) -> bool {
        self.disks.iter().any(|fault| matches!(fault.effect, DiskEffect::Slow { .. }))
    }

    pub(super) fn affects_clients(&self) -> bool {
        self.frozen || self.has_slow_disk() || self.links.iter().any(|fault| !matches!(fault.peer, Peer::Node(_)))
    }
}

method!(Table => (), as pb::FaultTable);
message!(Table as pb::FaultTable { links, disks, frozen });
message!(LinkFault as pb::LinkFault { id, peer, way, effect });
oneof!(Peer as pb::link_fault::Peer { Node(address), Clients, Client(id) });
enumeration!(Way as pb::Way { In, Out });
oneof!(LinkEffect as pb::link_fault::Effect { Cut, Slow { latency_ms, jitter_ms, loss_percent, rate } in pb::SlowLink });
message!(DiskFault as pb::DiskFault { id, effect });
oneof!(DiskEffect as pb::disk_fault::Effect {
    Full { at_bytes } in pb::FullDisk,
    Fail,
    Slow { latency_ms } in pb::SlowDisk,
});
