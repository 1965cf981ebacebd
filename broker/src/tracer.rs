//! The record of clients and their latest requests, which a supervisor collects for `clients` and `trace`.

use std::collections::BTreeMap;
use std::sync::Arc;

use kafka_protocol::messages::ApiKey;
use parking_lot::Mutex;
use tercet_host::Instant;
use tercet_ids::Uuid;
use tercet_proto::pb::{ClientView, Ending, TracePage, TraceRequest, TracedRequest};
use tercet_proto::trace::{Clients, RequestLog, include};

use crate::partition::Context;
use crate::security::Permissions;
use crate::trace_file::TraceFile;

/// About ten thousand requests.
const LOG_BYTES_MAX: usize = 1 << 20;

pub(crate) struct Tracer {
    context: Arc<Context>,
    file: Option<TraceFile>,
    state: Mutex<State>,
    pub permissions: Mutex<Permissions>,
}

#[derive(Default)]
struct State {
    finished: RequestLog<LOG_BYTES_MAX>,
    connections: BTreeMap<u64, Arc<Mutex<Connection>>>,
    next_connection: u64,
    /// Of the connections that have closed.
    gone: Clients,
}

struct Connection {
    client: ClientView,
    /// A connection has one request under way at a time.
    current: Option<(TracedRequest, Instant)>,
}

/// One connection's part of the record.
pub(crate) struct ConnectionTrace {
    tracer: Arc<Tracer>,
    id: u64,
    connection: Arc<Mutex<Connection>>,
}

impl Tracer {
    pub fn new(context: &Arc<Context>) -> Arc<Self> {
        let file = context.config.trace_dir.as_ref().map(|dir| TraceFile::new(&context.host, dir));
        Arc::new(Self { context: context.clone(), file, state: Mutex::default(), permissions: Mutex::default() })
    }

    pub fn has_file(&self) -> bool {
        self.file.is_some()
    }

    pub fn connected(self: &Arc<Self>, from_host: String) -> ConnectionTrace {
        let client = ClientView { host: from_host, connections: 1, ..ClientView::default() };
        let connection = Arc::new(Mutex::new(Connection { client, current: None }));
        let state = &mut *self.state.lock();
        state.next_connection += 1;
        state.connections.insert(state.next_connection, connection.clone());
        ConnectionTrace { tracer: self.clone(), id: state.next_connection, connection }
    }

    /// What the supervisor says that it has is forgotten here.
    pub fn page(&self, incarnation: Uuid, request: &TraceRequest) -> TracePage {
        let (state, incarnation, now) = (&mut *self.state.lock(), incarnation.to_bytes(), self.context.host.now());
        if request.incarnation == incarnation {
            state.finished.forget_up_to(request.after);
        }
        let (mut clients, mut waiting) = (state.gone.clone(), Vec::new());
        for connection in state.connections.values().map(|it| it.lock()) {
            let mut client = connection.client.clone();
            if let Some((request, began)) = &connection.current {
                learn(&mut client, request);
                waiting.push(TracedRequest { took_us: (now - *began).as_micros() as u64, ..request.clone() });
            }
            if client.requests > 0 {
                clients.add(&client);
            }
        }
        let finished = state.finished.encoded();
        let needed = self.permissions.lock();
        let known = if request.incarnation == incarnation { request.permissions_after as usize } else { 0 };
        TracePage {
            incarnation,
            last: state.finished.last(),
            finished,
            waiting,
            clients: clients.into_views(),
            permissions: needed.all.iter().skip(known).cloned().collect(),
            permission_count: needed.all.len() as u64,
            lacks_permissions: needed.is_incomplete,
        }
    }
}

impl ConnectionTrace {
    pub fn begin(&self, request: TracedRequest) {
        let host = &self.tracer.context.host;
        self.connection.lock().current = Some((TracedRequest { at_us: host.wall_us(), ..request }, host.now()));
    }

    /// Adds to what is known of the request that is under way.
    pub fn note(&self, change: impl FnOnce(&mut TracedRequest)) {
        if let Some((request, _)) = &mut self.connection.lock().current {
            change(request);
        }
    }

    /// Adds the request that is under way to the trace file, if there is one, as it now stands.
    pub fn write_down(&self, ending: Ending) {
        let Some(file) = &self.tracer.file else { return };
        let mut connection = self.connection.lock();
        let Some((request, _)) = &mut connection.current else { return };
        // By the clock that all brokers share, since their files are merged by it.
        request.took_us = (self.tracer.context.host.wall_us() - request.at_us).max(0) as u64;
        request.set_ending(ending);
        // A request that the file lacked could make a record look lost.
        if let Err(error) = file.add(request) {
            self.tracer.context.disk_failure.set(Some(format!("cannot write the trace file: {error}")));
        }
        request.entries.iter_mut().for_each(|entry| entry.contents = Vec::new());
    }

    pub fn finish(&self, ending: Ending) {
        let mut connection = self.connection.lock();
        let Some((mut request, began)) = connection.current.take() else { return };
        request.took_us = (self.tracer.context.host.now() - began).as_micros() as u64;
        request.set_ending(ending);
        learn(&mut connection.client, &request);
        drop(connection);
        self.tracer.context.traffic.lock().count_request(&request);
        self.tracer.state.lock().finished.push(&request);
    }
}

impl Drop for ConnectionTrace {
    fn drop(&mut self) {
        self.finish(Ending::BrokerEnded);
        let client = ClientView { connections: 0, ..std::mem::take(&mut self.connection.lock().client) };
        let state = &mut *self.tracer.state.lock();
        state.connections.remove(&self.id);
        if client.requests > 0 {
            state.gone.add(&client);
        }
    }
}

/// What one request shows of its client's settings.
fn learn(client: &mut ClientView, request: &TracedRequest) {
    client.requests += 1;
    client.last_at_us = request.at_us;
    client.client_id.clone_from(&request.client_id);
    client.principal.clone_from(&request.principal);
    if request.library.is_some() {
        client.library.clone_from(&request.library);
    }
    if let Some(acks) = &request.acks {
        include(&mut client.acks, acks);
    }
    let api = ApiKey::try_from(request.api_key as i16);
    for entry in &request.entries {
        match (api, request.read_committed) {
            (Ok(ApiKey::Produce), _) => include(&mut client.writes, &entry.topic),
            (Ok(ApiKey::Fetch | ApiKey::ShareFetch), Some(true)) => include(&mut client.reads_committed, &entry.topic),
            (Ok(ApiKey::Fetch | ApiKey::ShareFetch), _) => include(&mut client.reads_uncommitted, &entry.topic),
            _ => {}
        }
        if entry.is_transactional {
            include(&mut client.writes_in_transactions, &entry.topic);
        }
        client.writes_without_idempotence |= entry.records.is_some() && entry.producer_id.is_none();
    }
    // A tool that only asks about a group or an id does not use it.
    let is_member = matches!(api, Ok(ApiKey::JoinGroup | ApiKey::Heartbeat | ApiKey::ConsumerGroupHeartbeat));
    if is_member || matches!(api, Ok(ApiKey::OffsetCommit | ApiKey::TxnOffsetCommit)) {
        request.group.iter().for_each(|group| include(&mut client.groups, group));
    }
    if matches!(api, Ok(ApiKey::InitProducerId | ApiKey::Produce | ApiKey::EndTxn)) {
        request.transactional_id.iter().for_each(|id| include(&mut client.transactional_ids, id));
    }
    let is_assigned = api == Ok(ApiKey::ConsumerGroupHeartbeat) && !request.entries.is_empty();
    client.rebalances += u64::from(is_assigned || api == Ok(ApiKey::SyncGroup));
    client.session_timeout_ms = request.session_timeout_ms.or(client.session_timeout_ms);
}
