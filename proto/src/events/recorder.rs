//! How a node keeps its events until a supervisor asks for them.

use std::sync::Arc;
use std::time::Duration;

use tercet_host::Host;
use tercet_host::sync::Watch;
use tercet_ids::Uuid;

use super::{Backlog, Event, EventKind, Page};
use crate::node::NodeId;
use crate::{message, method, pb};

/// How many events a node holds for a supervisor that has not yet asked.
const HELD_MAX: usize = 8192;
const WAIT_MAX: Duration = Duration::from_secs(60);

/// Answers when the node has events numbered above `after`, or when the wait is over.
#[derive(Clone, Copy, Debug, Default)]
pub struct EventsRequest {
    /// The stream that `after` counts in. If it is not the node's, `after` is taken as 0.
    pub stream: Uuid,
    pub after: u64,
    pub max_wait_ms: u64,
}

#[derive(Clone, Debug)]
pub struct EventPage {
    /// New at each start of the process.
    pub stream: Uuid,
    /// The `after` of the next request.
    pub last: u64,
    /// How many events were no longer held.
    pub missed: u64,
    pub events: Vec<Event>,
}

method!(EventsRequest => EventPage, as pb::EventsRequest);
message!(EventsRequest as pb::EventsRequest { stream, after, max_wait_ms });
message!(EventPage as pb::EventPage { stream, last, missed, events });

/// Where one process records its events. Clones share them.
#[derive(Clone)]
pub struct Events {
    host: Host,
    node: NodeId,
    stream: Uuid,
    held: Arc<Watch<Backlog>>,
}

impl Events {
    pub fn new(host: &Host, node: NodeId) -> Self {
        let held = Arc::new(Watch::new(Backlog::new(HELD_MAX)));
        Self { host: host.clone(), node, stream: Uuid::from_random(host.random_bytes()), held }
    }

    /// Records an event, and writes it to the node's log.
    pub fn emit(&self, kind: EventKind, cause: impl Into<String>) {
        let event = Event { at_ms: self.host.wall_ms(), node: Some(self.node), kind, cause: cause.into() };
        tracing::info!("{event}");
        self.held.update(|held| held.push(event));
    }

    pub async fn page(&self, request: EventsRequest) -> EventPage {
        let after = if request.stream == self.stream { request.after } else { 0 };
        let wait = Duration::from_millis(request.max_wait_ms).min(WAIT_MAX);
        let _ = self.host.timeout(wait, self.held.wait_for(|held| held.newest() > after)).await;
        let Page { events, last, missed } = self.held.read(|held| held.page(after));
        EventPage { stream: self.stream, last, missed, events }
    }
}
