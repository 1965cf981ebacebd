//! Copying each node's events into the journal, and reading them from there.

use std::convert::Infallible;
use std::time::Duration;

use tercet_api::{Error, EventPage, EventSummary, EventsQuery, NumberedEvent, Serve, SummaryQuery};
use tercet_proto::events::{EventKind, EventsRequest};
use tercet_proto::node::NodeId;
use tercet_proto::rpc;

use super::Cluster;
use super::event_filter::EventFilter;
use super::lifecycle::ProcessState;
use crate::backoff::Backoff;

const LONG_POLL: Duration = Duration::from_secs(60);
const SUMMARY_DEFAULT: usize = 30;
/// How many of the newest events a summary picks from.
const SUMMARY_FROM: usize = 4096;

impl Serve<EventsQuery> for Cluster {
    async fn serve(&self, query: EventsQuery) -> Result<EventPage, Error> {
        let filter = self.event_filter(&query).await?;
        Ok(self.event_page(query.after, query.wait_ms, query.tail, &filter).await)
    }
}

impl Cluster {
    /// Follows one process's events for as long as it is polled.
    pub(super) async fn gather(&self, node: NodeId) -> Infallible {
        let mut request = EventsRequest { max_wait_ms: LONG_POLL.as_millis() as u64, ..Default::default() };
        let mut backoff = Backoff::new();
        loop {
            self.0.state.wait_for(|state| matches!(state.nodes.get(&node), Some(ProcessState::Up(_)))).await;
            // A broker that someone else starts may return on another port.
            let address = self.layout().rpc_address(node).clone();
            let Ok(page) = rpc::call(self.host(), &address, &request, 2 * LONG_POLL).await else {
                // It does not listen yet, or is on its way out.
                self.host().sleep(backoff.next()).await;
                continue;
            };
            (request.stream, request.after) = (page.stream, page.last);
            let registrations = page.events.iter().filter(|event| self.is_attached_registration(event)).count();
            if registrations > 0 {
                self.0.state.update(|state| state.attached_registrations += registrations as u64);
            }
            let missed = (page.missed > 0).then(|| {
                self.event(EventKind::EventsMissed { target: node, count: page.missed }, "they came too fast")
            });
            self.0.state.update(|state| missed.into_iter().chain(page.events).for_each(|e| state.journal.push(e)));
        }
    }

    /// The events numbered above `after`, or the last `tail` of them. Waits for `wait_ms` if there are none.
    pub async fn events_after(&self, after: u64, wait_ms: u64, tail: Option<u64>) -> EventPage {
        self.event_page(after, wait_ms, tail, &EventFilter::default()).await
    }

    async fn event_page(&self, mut after: u64, wait_ms: u64, tail: Option<u64>, filter: &EventFilter) -> EventPage {
        let deadline = self.host().now() + Duration::from_millis(wait_ms).min(LONG_POLL);
        loop {
            let page = self.0.state.read(|state| state.journal.page(after, tail, filter, state.closing));
            if !page.events.is_empty() || page.missed > 0 || page.closing || self.host().now() >= deadline {
                return page;
            }
            after = after.max(page.last);
            let more = self.0.state.wait_for(|state| state.journal.newest() > after || state.closing);
            let _ = self.host().timeout_at(deadline, more).await;
        }
    }

    pub fn event_summary(&self, query: SummaryQuery) -> EventSummary {
        let recent = self.0.state.read(|state| state.journal.recent_without_text(SUMMARY_FROM));
        EventSummary::of(recent, query.tail.map_or(SUMMARY_DEFAULT, |tail| tail as usize))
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
