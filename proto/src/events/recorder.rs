use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use tercet_host::Host;
use tercet_host::sync::Watch;
use tercet_ids::Uuid;

use super::{Event, EventKind};
use crate::node::{EventPage, EventsRequest, NodeId};

/// How many events a node holds for a supervisor that has not yet asked.
const HELD_MAX: usize = 8192;
const PAGE_MAX: usize = 1024;
const WAIT_MAX: Duration = Duration::from_secs(60);

/// Where one process records its events. Clones share them.
#[derive(Clone)]
pub struct Events {
    host: Host,
    node: NodeId,
    stream: Uuid,
    held: Arc<Watch<Held>>,
}

#[derive(Default)]
struct Held {
    /// The number of the newest event; the first is 1.
    last: u64,
    events: VecDeque<Event>,
}

impl Events {
    pub fn new(host: &Host, node: NodeId) -> Self {
        Self { host: host.clone(), node, stream: Uuid::from_random(host.random_bytes()), held: Arc::default() }
    }

    /// Records an event, and writes it to the node's log.
    pub fn emit(&self, kind: EventKind, cause: impl Into<String>) {
        let event = Event { at_ms: self.host.wall_ms(), node: Some(self.node), kind, cause: cause.into() };
        tracing::info!("{event}");
        self.held.update(|held| {
            if held.events.len() == HELD_MAX {
                held.events.pop_front();
            }
            held.events.push_back(event);
            held.last += 1;
        });
    }

    pub async fn page(&self, request: EventsRequest) -> EventPage {
        let after = if request.stream == self.stream { request.after } else { 0 };
        let wait = Duration::from_millis(request.max_wait_ms).min(WAIT_MAX);
        let _ = self.host.timeout(wait, self.held.wait_for(|held| held.last > after)).await;
        self.held.read(|held| {
            let dropped = held.last - held.events.len() as u64;
            let from = after.clamp(dropped, held.last);
            let events: Vec<Event> = held.events.range((from - dropped) as usize..).take(PAGE_MAX).cloned().collect();
            let (last, missed) = (from + events.len() as u64, dropped.saturating_sub(after));
            EventPage { stream: self.stream, last, missed, events }
        })
    }
}
