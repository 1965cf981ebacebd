//! The newest events of a stream, numbered from 1. Older ones are compressed, since few are ever read again.

use std::collections::VecDeque;

use prost::Message;

use super::Event;
use crate::convert::Convert;
use crate::pb;

const PACK_EVENTS: usize = 128;
pub const PAGE_EVENTS_MAX: usize = 1024;

pub struct Backlog {
    held_max: u64,
    /// The number of the last event that can no longer be read.
    forgotten: u64,
    newest: u64,
    /// Each is [`PACK_EVENTS`] events, compressed. The first may begin with forgotten ones.
    packs: VecDeque<Box<[u8]>>,
    /// These follow the packs, and are what a reader who keeps up is given.
    loose: VecDeque<Event>,
}

pub struct Page {
    pub events: Vec<Event>,
    /// The number to go on after.
    pub last: u64,
    /// How many were asked for but are forgotten.
    pub missed: u64,
}

impl Backlog {
    pub fn new(held_max: usize) -> Self {
        Self { held_max: held_max as u64, forgotten: 0, newest: 0, packs: VecDeque::new(), loose: VecDeque::new() }
    }

    pub fn newest(&self) -> u64 {
        self.newest
    }

    pub fn push(&mut self, event: Event) {
        if self.loose.len() == 2 * PACK_EVENTS {
            self.packs.push_back(pack(&Vec::from_iter(self.loose.drain(..PACK_EVENTS))));
        }
        self.loose.push_back(event);
        self.newest += 1;
        self.keep_last(self.held_max);
    }

    pub fn keep_last(&mut self, count: u64) {
        self.forgotten = self.forgotten.max(self.newest.saturating_sub(count));
        let held = (self.newest - self.forgotten) as usize;
        let packs_held = held.saturating_sub(self.loose.len()).div_ceil(PACK_EVENTS);
        self.packs.drain(..self.packs.len() - packs_held);
        self.loose.drain(..self.loose.len().saturating_sub(held));
    }

    pub fn page(&self, after: u64) -> Page {
        let from = after.clamp(self.forgotten, self.newest);
        let events = Vec::from_iter(self.after(from).map(|(_, event)| event).take(PAGE_EVENTS_MAX));
        Page { last: from + events.len() as u64, missed: self.missed(after), events }
    }

    /// How many of the events that come after `number` are forgotten.
    pub fn missed(&self, number: u64) -> u64 {
        self.forgotten.saturating_sub(number)
    }

    /// Those still held that come after `number`, each with its own.
    pub fn after(&self, number: u64) -> impl Iterator<Item = (u64, Event)> {
        let (from, packed) = (number.clamp(self.forgotten, self.newest), self.packs.len() * PACK_EVENTS);
        let skipped = packed + self.loose.len() - (self.newest - from) as usize;
        let packs = self.packs.iter().skip(skipped / PACK_EVENTS);
        let older = packs.flat_map(|pack| unpack(pack)).skip(skipped % PACK_EVENTS);
        (from + 1..).zip(older.chain(self.loose.range(skipped.saturating_sub(packed)..).cloned()))
    }
}

fn pack(events: &[Event]) -> Box<[u8]> {
    let page = pb::EventPage { events: events.iter().map(Convert::to_message).collect(), ..Default::default() };
    // A copy, because a shrunken buffer would leave a hole behind it in the heap.
    snap::raw::Encoder::new().compress_vec(&page.encode_to_vec()).expect("a pack is far below 4 GiB").as_slice().into()
}

fn unpack(pack: &[u8]) -> Vec<Event> {
    let bytes = snap::raw::Decoder::new().decompress_vec(pack).expect("it was compressed here");
    let page = pb::EventPage::decode(&bytes[..]).expect("it was encoded here");
    Convert::from_message(page.events).expect("an event reads back as it was written")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::events::EventKind;

    fn event(id: u64) -> Event {
        let kind = EventKind::FaultHealed { id, fault: "stall broker-2".to_owned() };
        Event { at_ms: 1_800_000_000_000 + id as i64 * 37, node: None, kind, cause: "it was asked for".to_owned() }
    }

    #[test]
    fn a_page_is_the_same_wherever_its_events_are_kept() {
        for held_max in [1, 200, 256, 257, 1500] {
            let (mut backlog, mut forgotten) = (Backlog::new(held_max as usize), 0);
            for newest in 1..=2500 {
                backlog.push(event(newest));
                let kept = if newest % 1900 == 0 { 3 } else { held_max };
                backlog.keep_last(kept);
                forgotten = u64::max(forgotten, newest.saturating_sub(kept));
                for after in [0, forgotten + 127, newest - 1, u64::MAX].into_iter().filter(|_| newest % 61 == 0) {
                    let (page, from) = (backlog.page(after), after.clamp(forgotten, newest));
                    let last = newest.min(from + PAGE_EVENTS_MAX as u64);
                    assert_eq!(page.events, Vec::from_iter((from + 1..=last).map(event)));
                    assert_eq!((page.last, page.missed), (last, forgotten.saturating_sub(after)));
                }
            }
        }
    }

    #[test]
    fn an_old_event_takes_a_few_bytes_and_a_forgotten_one_none() {
        let mut backlog = Backlog::new(10_000);
        (0..50_000).for_each(|id| backlog.push(event(id)));
        assert!(backlog.loose.len() <= 2 * PACK_EVENTS);
        assert!(backlog.packs.iter().map(|pack| pack.len()).sum::<usize>() < 10_000 * 25);
    }
}
