//! The events of all nodes, numbered in the order in which the supervisor learned of them.

use tercet_api::{EventPage, NumberedEvent};
use tercet_proto::events::{Backlog, Event, EventKind, PAGE_EVENTS_MAX};
use tercet_text::printable;

use super::event_filter::EventFilter;

const HELD_MAX: usize = 32_768;

pub(super) struct Journal {
    /// The number of the newest event that could have ended a wait.
    newest_change: u64,
    held: Backlog,
}

impl Default for Journal {
    fn default() -> Self {
        Self { newest_change: 0, held: Backlog::new(HELD_MAX) }
    }
}

/// Whether it comes in floods under load, and changes nothing that a wait could wait for.
fn is_routine(kind: &EventKind) -> bool {
    matches!(kind, EventKind::SegmentRolled { .. } | EventKind::SegmentDeleted { .. } | EventKind::ClientRefused { .. })
}

impl Journal {
    pub(super) fn push(&mut self, event: Event) {
        // Or a flood of them would keep every wait asking the nodes.
        let routine = is_routine(&event.kind);
        self.held.push(event);
        if !routine {
            self.newest_change = self.newest();
        }
    }

    pub(super) fn keep_last(&mut self, count: usize) {
        self.held.keep_last(count as u64);
    }

    pub(super) fn newest(&self) -> u64 {
        self.held.newest()
    }

    pub(super) fn newest_change(&self) -> u64 {
        self.newest_change
    }

    /// The first of the events that are numbered above `after` and that `filter` admits, or of the last `tail` of them.
    pub(super) fn page(&self, after: u64, tail: Option<u64>, filter: &EventFilter, closing: bool) -> EventPage {
        let admitted = |after| self.held.after(after).filter(|(_, event)| filter.admits(event));
        let last_left_out = |tail: u64| match filter.admits_all() {
            true => self.newest().checked_sub(tail),
            false => Vec::from_iter(admitted(after).map(|(number, _)| number)).into_iter().nth_back(tail as usize),
        };
        let after = after.max(tail.and_then(last_left_out).unwrap_or_default());
        let events = Vec::from_iter(admitted(after).take(PAGE_EVENTS_MAX).map(numbered));
        let last = events.get(PAGE_EVENTS_MAX - 1).map_or(self.newest(), |last| last.number);
        EventPage { events, last, newest: self.newest(), missed: self.held.missed(after), closing }
    }

    /// The last `count` events, oldest first.
    pub(super) fn recent(&self, count: usize) -> Vec<NumberedEvent> {
        self.held.after(self.newest().saturating_sub(count as u64)).map(numbered).collect()
    }

    /// The same with no text, which costs more than all else.
    pub(super) fn recent_without_text(&self, count: usize) -> Vec<NumberedEvent> {
        self.held.after(self.newest().saturating_sub(count as u64)).map(without_text).collect()
    }
}

fn without_text((number, event): (u64, Event)) -> NumberedEvent {
    NumberedEvent { number, event, text: String::new() }
}

fn numbered(event: (u64, Event)) -> NumberedEvent {
    let numbered = without_text(event);
    NumberedEvent { text: printable(&numbered.to_string()), ..numbered }
}

#[cfg(test)]
mod tests {
    use tercet_proto::events::EventKind;

    use super::*;

    #[test]
    fn a_reader_that_fell_behind_is_told_how_much_it_missed() {
        let mut journal = Journal::default();
        for id in 0..HELD_MAX as u64 + 5 {
            let kind = EventKind::FaultHealed { id, fault: String::new() };
            journal.push(Event { at_ms: 0, node: None, kind, cause: String::new() });
        }
        let page = journal.page(2, None, &EventFilter::default(), false);
        assert_eq!((page.missed, page.events[0].number, page.last), (3, 6, 5 + 1024));
        let beyond = journal.page(u64::MAX, None, &EventFilter::default(), false);
        assert_eq!((beyond.events.len(), beyond.last), (0, journal.newest()));
    }
}
