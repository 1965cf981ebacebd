//! Copying each node's events into the journal, and reading them from there.

use std::convert::Infallible;
use std::time::Duration;

use tercet_proto::events::EventKind;
use tercet_proto::node::{EventsRequest, NodeId};
use tercet_proto::rpc;

use super::Cluster;
use crate::backoff::Backoff;
use crate::control::{EventPage, EventsQuery, NumberedEvent};

const LONG_POLL: Duration = Duration::from_secs(60);

impl Cluster {
    /// Follows one process's events for as long as it is polled.
    pub(super) async fn gather(&self, node: NodeId) -> Infallible {
        let address = self.layout().rpc_address(node);
        let mut request = EventsRequest { max_wait_ms: LONG_POLL.as_millis() as u64, ..Default::default() };
        let mut backoff = Backoff::new();
        loop {
            let Ok(page) = rpc::call(self.host(), address, &request, 2 * LONG_POLL).await else {
                // It does not listen yet, or is on its way out.
                self.host().sleep(backoff.next()).await;
                continue;
            };
            (request.stream, request.after) = (page.stream, page.last);
            let missed = (page.missed > 0).then(|| {
                self.event(EventKind::EventsMissed { target: node, count: page.missed }, "they came too fast")
            });
            self.0.state.update(|state| missed.into_iter().chain(page.events).for_each(|e| state.journal.push(e)));
        }
    }

    /// The events after `query.after`, waiting for some if asked to.
    pub async fn events(&self, query: EventsQuery) -> EventPage {
        if query.wait_ms > 0 {
            let some = self.0.state.wait_for(|state| state.journal.newest() > query.after || state.closing);
            let _ = self.host().timeout(Duration::from_millis(query.wait_ms).min(LONG_POLL), some).await;
        }
        self.0.state.read(|state| {
            let earliest = query.tail.map_or(0, |tail| state.journal.newest().saturating_sub(tail));
            state.journal.page(query.after.max(earliest), state.closing)
        })
    }

    /// The last `count` events that are still held, oldest first.
    pub fn recent_events(&self, count: usize) -> Vec<NumberedEvent> {
        self.0.state.read(|state| state.journal.recent(count))
    }

    /// For a reader that has taken them all, and minds the memory that they hold.
    pub fn keep_last_events(&self, count: usize) {
        self.0.state.update(|state| state.journal.keep_last(count));
    }

    pub(super) fn record(&self, kind: EventKind, cause: impl Into<String>) {
        let event = self.event(kind, cause);
        self.0.state.update(|state| state.journal.push(event));
    }
}
