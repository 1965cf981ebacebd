//! The events of all nodes, numbered in the order in which the supervisor learned of them.

use std::collections::VecDeque;

use tercet_proto::events::{Event, EventKind};

use crate::commands::text::printable;
use crate::control::{EventPage, NumberedEvent};

const HELD_MAX: usize = 32_768;
const PAGE_MAX: usize = 1024;

#[derive(Default)]
pub(super) struct Journal {
    /// The number of the newest event; the first is 1.
    newest: u64,
    /// The number of the newest event that could have ended a wait.
    newest_change: u64,
    held: VecDeque<NumberedEvent>,
}

impl Journal {
    pub(super) fn push(&mut self, event: Event) {
        self.newest += 1;
        // These come in floods under load, and would keep every wait asking the nodes.
        let routine = matches!(
            event.kind,
            EventKind::SegmentRolled { .. } | EventKind::SegmentDeleted { .. } | EventKind::ClientRefused { .. }
        );
        if !routine {
            self.newest_change = self.newest;
        }
        if self.held.len() == HELD_MAX {
            self.held.pop_front();
        }
        let numbered = NumberedEvent { number: self.newest, event, text: String::new() };
        self.held.push_back(NumberedEvent { text: printable(&numbered.to_string()), ..numbered });
    }

    pub(super) fn keep_last(&mut self, count: usize) {
        self.held.drain(..self.held.len().saturating_sub(count));
    }

    pub(super) fn newest(&self) -> u64 {
        self.newest
    }

    pub(super) fn newest_change(&self) -> u64 {
        self.newest_change
    }

    pub(super) fn page(&self, after: u64, closing: bool) -> EventPage {
        let dropped = self.newest - self.held.len() as u64;
        let from = after.clamp(dropped, self.newest);
        let events: Vec<_> = self.held.range((from - dropped) as usize..).take(PAGE_MAX).cloned().collect();
        let (last, missed) = (from + events.len() as u64, dropped.saturating_sub(after));
        EventPage { events, last, newest: self.newest, missed, closing }
    }

    /// The last `count` events, oldest first.
    pub(super) fn recent(&self, count: usize) -> Vec<NumberedEvent> {
        self.held.range(self.held.len().saturating_sub(count)..).cloned().collect()
    }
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
        assert_eq!((page.missed, page.events[0].number, page.last), (3, 6, 5 + PAGE_MAX as u64));
        let beyond = journal.page(u64::MAX, false);
        assert_eq!((beyond.events.len(), beyond.last), (0, journal.newest()));
    }
}
