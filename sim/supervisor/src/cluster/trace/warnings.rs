//! The risks that a client's requests reveal.

use std::collections::{BTreeMap, BTreeSet};

use tercet_api::{ClientWarning, KafkaClient, NumberedEvent, Risk};
use tercet_proto::events::EventKind;
use tercet_proto::pb::ClientView;

const REBALANCE_WINDOW_MS: i64 = 60_000;
/// In that window. Those that only add members do not count, since a deployment causes them.
const REBALANCES_MAX: usize = 3;

pub(super) fn judged(views: &[ClientView], events: &[NumberedEvent], now_ms: i64) -> Vec<KafkaClient> {
    let transactional = BTreeSet::from_iter(views.iter().flat_map(|view| &view.writes_in_transactions));
    let rebalances = rebalances(events, now_ms - REBALANCE_WINDOW_MS);
    let judge = |view: &ClientView| {
        let mut warnings = Vec::new();
        let mut warn = |kind, text: String| warnings.push(ClientWarning { kind, text });
        if view.acks.contains(&0) {
            warn(Risk::WeakAcks, "With acks=0 it never learns that a write failed. Set acks=all.".to_owned());
        } else if view.acks.contains(&1) {
            let text =
                "With acks=1 an acknowledged write is lost if the leader fails before it is copied. Set acks=all.";
            warn(Risk::WeakAcks, text.to_owned());
        }
        if view.writes_without_idempotence {
            let text =
                "Without idempotence a retry can store a record twice, or out of order. Set enable.idempotence=true.";
            warn(Risk::NoIdempotence, text.to_owned());
        }
        for topic in view.reads_uncommitted.iter().filter(|topic| transactional.contains(topic)) {
            let text = format!(
                "{topic} is written in transactions, and this client is also sent their aborted records. \
                 Set isolation.level=read_committed."
            );
            warn(Risk::ReadsUncommitted, text);
        }
        let counts = view.groups.iter().filter_map(|group| Some((group, *rebalances.get(group)?)));
        // A program that is run again and again also rebalances its group, but only once on each connection.
        for (group, count) in counts.filter(|&(_, count)| count.min(view.rebalances as usize) > REBALANCES_MAX) {
            let text = format!(
                "Group {group} rebalanced {count} times in the last minute without growing. \
                 `tercet events --group {group}` says why."
            );
            warn(Risk::KeepsRebalancing, text);
        }
        in_words(view.clone(), warnings)
    };
    views.iter().map(judge).collect()
}

/// For each group, how often it has settled with no more members than it has had before.
fn rebalances(events: &[NumberedEvent], since_ms: i64) -> BTreeMap<&String, usize> {
    let (mut most_members, mut counts) = (BTreeMap::new(), BTreeMap::new());
    for NumberedEvent { event, .. } in events {
        let EventKind::GroupStable { group, members, .. } = &event.kind else { continue };
        let most = most_members.entry(group).or_insert(0);
        *counts.entry(group).or_default() += usize::from(members <= most && event.at_ms >= since_ms);
        *most = *members.max(most);
    }
    counts
}

fn in_words(view: ClientView, warnings: Vec<ClientWarning>) -> KafkaClient {
    KafkaClient {
        idempotent: (!view.writes.is_empty()).then_some(!view.writes_without_idempotence),
        client_id: view.client_id,
        host: view.host,
        principal: view.principal,
        library: view.library,
        connections: view.connections,
        requests: view.requests,
        last_at_ms: view.last_at_us / 1000,
        acks: view.acks,
        writes: view.writes,
        reads_committed: view.reads_committed,
        reads_uncommitted: view.reads_uncommitted,
        groups: view.groups,
        session_timeout_ms: view.session_timeout_ms,
        transactional_ids: view.transactional_ids,
        warnings,
    }
}
