//! Each node's part of the faults in force.

use std::collections::{BTreeMap, BTreeSet};

use tercet_faults::injection::{DiskEffect, DiskFault, LinkEffect, LinkFault, Peer, Table, Way};
use tercet_faults::{CertificateFlaw, DiskMode, Fault, FaultKind, FaultTable, Side};
use tercet_ids::BrokerId;
use tercet_proto::node::{Faults, NodeId};
use tercet_proto::rules::Rule;
use tercet_proto::security::{Effect, SecurityFault};
use tercet_settings::Overrides;

use super::hit_counter::HitCounter;
use crate::layout::Layout;

/// What a broker has to apply to itself.
pub(super) fn for_broker(
    table: &FaultTable,
    hit_counter: &HitCounter,
    certificates: &BTreeMap<CertificateFlaw, Overrides>,
    broker: BrokerId,
) -> Faults {
    let node = NodeId::Broker(broker);
    let rule = |fault: &Fault| match &fault.kind {
        FaultKind::Rule(rule) if fault.node.is_none_or(|only| only == node) => Some(Rule {
            id: fault.id,
            api_key: rule.api_key,
            topic: rule.topic.clone(),
            partition: rule.partition,
            group: rule.group.clone(),
            transactional_id: rule.transactional_id.clone(),
            client_id: rule.client_id.clone(),
            principal: rule.principal.clone(),
            percent: rule.percent,
            action: rule.action(),
            skip: rule.skip,
            times: rule.times,
            cluster_wide: rule.cluster_wide,
            matched_before: hit_counter.matched_before(fault.id, node),
        }),
        _ => None,
    };
    let security = table.all().filter(|fault| fault.node.is_none_or(|only| only == node)).filter_map(|fault| {
        let (effect, closes_connections) = match &fault.kind {
            FaultKind::Certificate { flaw, keep_connections } => {
                (Effect::Certificate(certificates.get(flaw)?.clone()), !keep_connections)
            }
            FaultKind::Revoke { principal, keep_connections } => (Effect::Revoke(principal.clone()), !keep_connections),
            FaultKind::Deny(denial) => (Effect::Deny(denial.acl()), false),
            FaultKind::Quota(quota) => (Effect::Quota(quota.quota()), false),
            _ => return None,
        };
        Some(SecurityFault { id: fault.id, closes_connections, effect })
    });
    Faults {
        stalls: table.on(node).filter_map(Fault::stall).collect(),
        rules: table.all().filter_map(rule).collect(),
        security: security.collect(),
    }
}

/// What the wrappers of a node's network and disk have to apply.
pub(super) fn for_host(table: &FaultTable, layout: &Layout, node: NodeId) -> Table {
    let others = layout.nodes().filter(|&other| other != node);
    let peers = others.map(|other| (Side::Node(other), Peer::Node(layout.address_known_to(node, other).clone())));
    let mut links = Vec::new();
    let named = BTreeSet::from_iter(table.all().filter_map(named_client));
    let named = named.into_iter().map(|id| (Side::Client(id.clone()), Peer::Client(id.clone())));
    let own = Side::Node(node);
    for (side, peer) in peers.chain([(Side::Clients, Peer::Clients)]).chain(named) {
        for (way, from, to) in [(Way::Out, &own, &side), (Way::In, &side, &own)] {
            let affecting = table.all().filter(|fault| fault.affects(from, to));
            links.extend(affecting.filter_map(|fault| {
                Some(LinkFault { id: fault.id, peer: peer.clone(), way, effect: link_effect(&fault.kind)? })
            }));
        }
    }
    Table { links, disks: table.on(node).filter_map(disk_fault).collect(), frozen: table.pauses(node) }
}

fn named_client(fault: &Fault) -> Option<&String> {
    let (FaultKind::Cut(link) | FaultKind::Slow { link, .. }) = &fault.kind else { return None };
    [&link.from, &link.to].into_iter().find_map(|side| if let Side::Client(id) = side { Some(id) } else { None })
}

fn link_effect(kind: &FaultKind) -> Option<LinkEffect> {
    match *kind {
        FaultKind::Slow { latency_ms, jitter_ms, loss_percent, rate, .. } => {
            Some(LinkEffect::Slow { latency_ms, jitter_ms, loss_percent, rate })
        }
        FaultKind::Cut(_) | FaultKind::Isolate => Some(LinkEffect::Cut),
        FaultKind::Stall { .. }
        | FaultKind::Kill
        | FaultKind::Stop
        | FaultKind::Pause
        | FaultKind::Powercut { .. }
        | FaultKind::Wipe
        | FaultKind::Disk { .. }
        | FaultKind::Certificate { .. }
        | FaultKind::Revoke { .. }
        | FaultKind::Deny(_)
        | FaultKind::Quota(_)
        | FaultKind::Rule(_) => None,
    }
}

fn disk_fault(fault: &Fault) -> Option<DiskFault> {
    let FaultKind::Disk { mode, at_bytes, latency_ms } = fault.kind else { return None };
    let effect = match mode {
        DiskMode::Full => DiskEffect::Full { at_bytes: at_bytes.unwrap_or(0) },
        DiskMode::Fail => DiskEffect::Fail,
        DiskMode::Slow => DiskEffect::Slow { latency_ms: latency_ms.unwrap_or(0) },
    };
    Some(DiskFault { id: fault.id, effect })
}
