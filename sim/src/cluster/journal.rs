//! The events of all nodes, numbered in the order in which the supervisor learned of them.

use tercet_proto::events::{Backlog, Event, EventKind, Page};

use crate::commands::text::printable;
use crate::control::{EventPage, NumberedEvent};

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

impl Journal {
    pub(super) fn push(&mut self, event: Event) {
        // These come in floods under load, and would keep every wait asking the nodes.
        let routine = matches!(
            event.kind,
            EventKind::SegmentRolled { .. } | EventKind::SegmentDeleted { .. } | EventKind::ClientRefused { .. }
        );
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

    pub(super) fn page(&self, after: u64, closing: bool) -> EventPage {
        let Page { events, last, missed } = self.held.page(after);
        let events = (last + 1 - events.len() as u64..).zip(events).map(numbered).collect();
        EventPage { events, last, newest: self.newest(), missed, closing }
    }

    /// The last `count` events, oldest first.
    pub(super) fn recent(&self, count: usize) -> Vec<NumberedEvent> {
        self.held.after(self.newest().saturating_sub(count as u64)).map(numbered).collect()
    }
}

fn numbered((number, event): (u64, Event)) -> NumberedEvent {
    let numbered = NumberedEvent { number, event, text: String::new() };
    NumberedEvent { text: printable(&numbered.to_string()), ..numbered }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_that_fell_behind_is_told_how_much_it_missed() {
        let mut journal = Journal::default();
        for id in 0..HELD_MAX as u64 + 5 {
            let kind = EventKind::FaultHealed { id, fault: String::new() };
            journal.push(Event { at_ms: 0, node: None, kind, cause: String::new() });
        }
        let page = journal.page(2, false);
        assert_eq!((page.missed, page.events[0].number, page.last), (3, 6, 5 + 1024));
        let beyond = journal.page(u64::MAX, false);
        assert_eq!((beyond.events.len(), beyond.last), (0, journal.newest()));
    }
}
