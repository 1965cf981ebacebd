//! The clients, and their requests, from the brokers' traces.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use tercet_api::{RequestOutcome, TracedRequest};
use tercet_ids::ProducerId;
use tercet_proto::pb::{self, ClientView, Ending};
use tercet_wire::error_name;

use crate::cluster::trace::Collected;

const CLIENTS_MAX: usize = 24;
/// How many clients are counted for, and how many producers are looked up in transactions.
const TALLIES_MAX: usize = 1024;
/// Of one look. Failures are kept first.
const REQUESTS_MAX: usize = 60;
const WAITING_MAX: usize = 3;
/// A request that has taken this long is shown as waiting.
const WAITING_US_MIN: u64 = 50_000;
/// For how long a client is still shown after it has left.
const LEFT_MS_MAX: i64 = 60_000;
const ABSENCES: [&str; 3] = ["UNKNOWN_TOPIC_OR_PARTITION", "LEADER_NOT_AVAILABLE", "GROUP_ID_NOT_FOUND"];
const PRODUCE: i32 = 0;
/// Every first join is told that.
const MEMBER_ID_REQUIRED: i32 = 79;

#[derive(Default)]
pub(super) struct Tallies {
    last_request: u64,
    by_client: BTreeMap<String, Tally>,
    transactional_producers: BTreeSet<i64>,
}

#[derive(Clone, Default, PartialEq, Serialize)]
struct Tally {
    written: i64,
    errors: u64,
    retries: u64,
    last_error: Option<&'static str>,
    /// By a quota, in its last request.
    throttled_ms: Option<u64>,
    /// Each API key whose last request failed, with the sequence number that it had.
    #[serde(skip)]
    failing: BTreeMap<i32, Option<i32>>,
}

#[derive(PartialEq, Serialize)]
pub(super) struct Clients {
    clients: Vec<Client>,
    more_clients: usize,
}

/// All connections that have one client id, since that is what a fault can be aimed at.
#[derive(Default, PartialEq, Serialize)]
struct Client {
    id: String,
    library: Option<String>,
    principal: Option<String>,
    is_connected: bool,
    acks: BTreeSet<i32>,
    writes: BTreeSet<String>,
    reads: BTreeSet<String>,
    groups: BTreeSet<String>,
    /// Each an API's name and a broker.
    waiting: Vec<(String, i32)>,
    #[serde(flatten)]
    tally: Tally,
}

#[derive(Serialize)]
pub struct Request {
    at_ms: i64,
    took_ms: u64,
    client: String,
    broker: i32,
    api: String,
    error: Option<&'static str>,
    is_retry: bool,
    text: String,
}

impl Tallies {
    pub fn update(&mut self, traces: &Collected, now_ms: i64) -> (Clients, Vec<Request>) {
        // A reset has emptied the trace.
        if traces.finished().last() < self.last_request {
            *self = Self::default();
        }
        let mut new = Vec::from_iter(traces.finished().after(self.last_request).map(|(_, request)| request));
        self.last_request = traces.finished().last();
        new.sort_by_key(|request| request.at_us);
        let mut new = Vec::from_iter(new.into_iter().map(|request| (self.count(&request), request)));
        new.reverse();
        new.sort_by_key(|(is_retry, request)| !is_retry && !has_failed(request));
        let shown = new.into_iter().filter_map(|(is_retry, request)| Request::new(request, is_retry));
        let mut shown = Vec::from_iter(shown.take(REQUESTS_MAX));
        shown.reverse();
        shown.sort_by_key(|request| request.at_ms);
        (self.clients(traces, now_ms), shown)
    }

    pub fn transactional_producers(&self) -> impl Iterator<Item = ProducerId> {
        self.transactional_producers.iter().copied().map(ProducerId)
    }

    /// Returns whether it is a retry: one that follows a failure of its kind, and has the same sequence number if any.
    fn count(&mut self, request: &pb::TracedRequest) -> bool {
        let producers = request.entries.iter().filter(|it| it.is_transactional).filter_map(|it| it.producer_id);
        self.transactional_producers.extend(producers);
        while self.transactional_producers.len() > TALLIES_MAX {
            self.transactional_producers.pop_first();
        }
        let tally = self.by_client.entry(request.client_id.clone()).or_default();
        let sequence = request.entries.iter().find_map(|entry| entry.sequence);
        let is_retry = tally.failing.remove(&request.api_key) == Some(sequence);
        tally.throttled_ms = request.throttle_ms;
        tally.retries += u64::from(is_retry);
        if has_failed(request) {
            tally.errors += 1;
            tally.failing.insert(request.api_key, sequence);
            tally.last_error = Some(failure(request));
        }
        if request.api_key == PRODUCE && matches!(request.ending(), Ending::Answered | Ending::NoAnswerExpected) {
            let taken = request.entries.iter().filter(|entry| entry.error == 0).filter_map(|entry| entry.records);
            tally.written += taken.map(i64::from).sum::<i64>();
        }
        is_retry
    }

    fn clients(&mut self, traces: &Collected, now_ms: i64) -> Clients {
        let mut by_id: BTreeMap<String, Client> = BTreeMap::new();
        let views = traces.clients();
        if self.by_client.len() > TALLIES_MAX {
            let known = BTreeSet::from_iter(views.iter().map(|view| &view.client_id));
            self.by_client.retain(|id, _| known.contains(id));
        }
        for view in views.into_iter().filter(|it| it.connections > 0 || now_ms - it.last_at_us / 1000 <= LEFT_MS_MAX) {
            by_id.entry(view.client_id.clone()).or_default().add(view);
        }
        for request in traces.waiting().filter(|request| request.took_us >= WAITING_US_MIN) {
            let request = TracedRequest::from_record(None, request.clone());
            let client = by_id.get_mut(&request.client_id).filter(|it| it.waiting.len() < WAITING_MAX);
            if let Some(client) = client.filter(|_| !request.is_idle()) {
                client.waiting.push((request.api, request.broker));
            }
        }
        let with_tally = |(id, client): (String, Client)| Client {
            tally: self.by_client.get(&id).cloned().unwrap_or_default(),
            id,
            ..client
        };
        let mut clients = Vec::from_iter(by_id.into_iter().map(with_tally).filter(Client::is_worth_showing));
        let more_clients = clients.len().saturating_sub(CLIENTS_MAX);
        if more_clients > 0 {
            clients.sort_by_key(|client| !client.is_connected);
            clients.truncate(CLIENTS_MAX);
        }
        Clients { clients, more_clients }
    }
}

/// A client that hangs up may only be closing, so that counts for a write alone.
fn has_failed(request: &pb::TracedRequest) -> bool {
    let is_unanswered = match request.ending() {
        Ending::ConnectionClosed | Ending::BrokerEnded => true,
        Ending::ClientGone => request.api_key == PRODUCE,
        Ending::Waiting | Ending::Answered | Ending::NoAnswerExpected => false,
    };
    is_unanswered || request.refusal.is_some() || ![0, MEMBER_ID_REQUIRED].contains(&request.error)
}

fn failure(request: &pb::TracedRequest) -> &'static str {
    match request.error {
        0 if request.refusal.is_some() => "refused",
        0 => "no answer",
        code => error_name(code as i16),
    }
}

impl Client {
    fn add(&mut self, view: ClientView) {
        self.library = view.library.or(self.library.take());
        self.principal = view.principal.or(self.principal.take());
        self.is_connected |= view.connections > 0;
        self.acks.extend(view.acks);
        self.writes.extend(view.writes);
        self.reads.extend(view.reads_committed.into_iter().chain(view.reads_uncommitted));
        self.groups.extend(view.groups);
    }

    /// A tool that only asks is left out, unless it is told more than that something is not there.
    fn is_worth_showing(&self) -> bool {
        !(self.writes.is_empty() && self.reads.is_empty() && self.groups.is_empty())
            || self.tally.last_error.is_some_and(|error| !ABSENCES.contains(&error))
    }
}

impl Request {
    fn new(request: pb::TracedRequest, is_retry: bool) -> Option<Self> {
        let error = has_failed(&request).then(|| failure(&request));
        let request = TracedRequest::from_record(None, request);
        let is_greeting = request.api == "ApiVersions" && request.outcome == RequestOutcome::Answered;
        (error.is_some() || !(request.is_idle() || is_greeting)).then_some(Self {
            at_ms: request.at_us / 1000,
            took_ms: request.took_us / 1000,
            client: request.client_id,
            broker: request.broker,
            api: request.api,
            error,
            is_retry,
            text: request.text,
        })
    }
}
