//! What happened when in one run, reduced to what a picture can show.

use std::collections::BTreeMap;
use std::ops::Range;

use kafka_protocol::messages::ApiKey;
use tercet_api::{NumberedEvent, TracedRequest};
use tercet_checker::application::{Ending, Exchange, History};
use tercet_proto::events::EventKind;

/// How many places a lane has for requests.
const SLOTS: i64 = 400;
const LAST_REQUESTS: usize = 300;

/// Times are in microseconds since 1970.
#[derive(Default)]
pub struct Timeline {
    pub(super) span: Range<i64>,
    pub(super) faults: Vec<Bar>,
    pub(super) processes: Vec<Bar>,
    /// By lane, slot, and whether it failed.
    pub(super) marks: BTreeMap<(Lane, bool, i64), Mark>,
}

pub(super) struct Bar {
    pub span: Range<i64>,
    pub label: String,
    /// A part of it in which a process was paused.
    pub paused: Option<Range<i64>>,
}

pub(super) struct Mark {
    pub at_us: i64,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Lane {
    Fetches,
    Writes,
    Commits,
    Group,
}

impl Timeline {
    pub fn of(history: &History, events: &[NumberedEvent]) -> Self {
        let start = history.processes.first().map_or(0, |it| it.started_us);
        let end = history.processes.iter().filter_map(|it| it.ended_us).max().unwrap_or(start).max(start + 1);
        let mut faults = BTreeMap::new();
        for NumberedEvent { event, .. } in events {
            let at_us = event.at_ms * 1000;
            match &event.kind {
                EventKind::FaultInjected { id, fault } => {
                    _ = faults.insert(*id, Bar { span: at_us..end, label: fault.clone(), paused: None })
                }
                EventKind::FaultHealed { id, .. } => _ = faults.entry(*id).and_modify(|bar| bar.span.end = at_us),
                _ => {}
            }
        }
        let processes = history.processes.iter().map(|it| {
            let ended_us = it.ended_us.unwrap_or(end);
            let label = match it.ending {
                Ending::Killed if it.paused_us.is_some() => "runs, is paused, and is later killed".to_owned(),
                Ending::Killed => "runs until it is killed".to_owned(),
                Ending::Stopped => "runs to the end".to_owned(),
                Ending::Exited(code) => format!("runs until it ends with code {code}"),
            };
            let paused = it.paused_us.map(|from| from..it.resumed_us.unwrap_or(ended_us));
            Bar { span: it.started_us..ended_us, label, paused }
        });
        let mut marks = BTreeMap::new();
        for (lane, exchange) in history.exchanges.iter().filter_map(|it| Some((lane(it)?, it))) {
            let at_us = exchange.request.at_us;
            let slot = (at_us - start) * SLOTS / (end - start);
            let text = || TracedRequest::from_record(None, exchange.request.clone()).text;
            marks.entry((lane, exchange.is_troubled(), slot)).or_insert_with(|| Mark { at_us, text: text() });
        }
        Self { span: start..end, faults: faults.into_values().collect(), processes: processes.collect(), marks }
    }
}

pub fn last_requests(history: &History) -> Vec<String> {
    let in_words = history.exchanges.iter().rev().map(|it| TracedRequest::from_record(None, it.request.clone()));
    let mut last = Vec::from_iter(in_words.filter(|it| !it.is_idle()).take(LAST_REQUESTS).map(|it| it.text));
    last.reverse();
    last
}

/// `None` for a request that says nothing of the program's work.
fn lane(exchange: &Exchange) -> Option<Lane> {
    let is_idle = !exchange.is_troubled();
    match ApiKey::try_from(exchange.request.api_key as i16).ok()? {
        ApiKey::ShareFetch | ApiKey::ShareAcknowledge if exchange.acknowledges() => Some(Lane::Commits),
        ApiKey::Fetch | ApiKey::ShareFetch
            if is_idle && exchange.request.entries.iter().all(|it| it.bytes.is_none()) =>
        {
            None
        }
        ApiKey::Heartbeat if is_idle => None,
        ApiKey::ConsumerGroupHeartbeat | ApiKey::ShareGroupHeartbeat | ApiKey::StreamsGroupHeartbeat => {
            (!is_idle || !exchange.request.entries.is_empty()).then_some(Lane::Group)
        }
        ApiKey::Fetch | ApiKey::ShareFetch => Some(Lane::Fetches),
        ApiKey::Produce => Some(Lane::Writes),
        ApiKey::OffsetCommit | ApiKey::TxnOffsetCommit | ApiKey::EndTxn => Some(Lane::Commits),
        ApiKey::JoinGroup | ApiKey::SyncGroup | ApiKey::Heartbeat | ApiKey::LeaveGroup => Some(Lane::Group),
        _ => None,
    }
}
