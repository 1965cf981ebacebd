//! The state machines of one partition, and the records that wait for the high watermark.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use tercet_ids::{Offset, ProducerId};
use tercet_records::{Marker, Outcome};

use super::machine::{Now, Origin, PendingEvent, StateMachine};

pub(super) struct State<M: StateMachine> {
    shared: M::Shared,
    machines: BTreeMap<String, M>,
    /// In the order of the log.
    uncommitted: VecDeque<Uncommitted<M>>,
    /// For each id in `uncommitted`, the end and the origin of its last records.
    last_uncommitted: BTreeMap<String, (Offset, Origin)>,
    own_uncommitted: usize,
    /// The ids for which each producer has written since its last marker.
    in_transaction: BTreeMap<ProducerId, BTreeSet<String>>,
}

pub(super) struct Uncommitted<M: StateMachine> {
    pub id: String,
    /// Exclusive.
    pub end: Offset,
    pub origin: Origin,
    pub effect: Effect<M>,
    pub events: Vec<PendingEvent>,
}

pub(super) enum Effect<M: StateMachine> {
    /// With their producer, if they are part of a transaction.
    Records(Vec<M::Record>, Option<ProducerId>),
    Marker(ProducerId, Outcome),
}

impl<M: StateMachine> State<M> {
    pub fn new(shared: M::Shared) -> Self {
        Self {
            shared,
            machines: BTreeMap::new(),
            uncommitted: VecDeque::new(),
            last_uncommitted: BTreeMap::new(),
            own_uncommitted: 0,
            in_transaction: BTreeMap::new(),
        }
    }

    pub fn push(&mut self, write: Uncommitted<M>) {
        self.last_uncommitted.insert(write.id.clone(), (write.end, write.origin));
        self.own_uncommitted += usize::from(write.origin == Origin::Own);
        if let Effect::Records(_, Some(producer)) = write.effect {
            self.in_transaction.entry(producer).or_default().insert(write.id.clone());
        }
        self.uncommitted.push_back(write);
    }

    /// `end` is the offset after the marker.
    pub fn push_marker(&mut self, marker: &Marker, end: Offset, origin: Origin) {
        for id in self.in_transaction.remove(&marker.producer_id).unwrap_or_default() {
            let effect = Effect::Marker(marker.producer_id, marker.outcome);
            self.push(Uncommitted { id, end, origin, effect, events: Vec::new() });
        }
    }

    /// Replays all that lies below the high watermark, and returns its events.
    pub fn commit_up_to(&mut self, high_watermark: Offset, now: Now) -> Vec<PendingEvent> {
        let mut due = Vec::new();
        while let Some(write) = self.uncommitted.pop_front_if(|write| write.end <= high_watermark) {
            let Uncommitted { id, end, origin, effect, events } = write;
            self.own_uncommitted -= usize::from(origin == Origin::Own);
            let is_last = self.last_uncommitted.get(&id).is_some_and(|&(last, _)| last == end);
            if is_last {
                self.last_uncommitted.remove(&id);
            }
            let machine = self.get_or_create(&id);
            let existed = machine.exists();
            match effect {
                Effect::Records(records, None) => records.into_iter().for_each(|it| machine.replay(it, origin, now)),
                Effect::Records(records, Some(by)) => records.into_iter().for_each(|it| machine.replay_pending(it, by)),
                Effect::Marker(producer, outcome) => machine.end_transaction(producer, outcome),
            }
            // A deletion that was asked for twice is reported once.
            if existed || machine.exists() {
                due.extend(events);
            }
            if is_last && origin == Origin::Loaded {
                machine.start_serving(now);
            }
            self.forget_if_gone(&id);
        }
        due
    }

    /// Ends a load, during which no client could be served.
    pub fn start_serving(&mut self, now: Now) {
        self.machines.values_mut().for_each(|machine| machine.start_serving(now));
    }

    /// How many of this leader's writes wait for the high watermark.
    pub fn own_uncommitted(&self) -> usize {
        self.own_uncommitted
    }

    /// The high watermark at which all the records of `id` are committed. `None` if they are already.
    pub fn written_to(&self, id: &str) -> Option<Offset> {
        self.last_uncommitted.get(id).map(|&(end, _)| end)
    }

    /// The high watermark at which `id` can be served. `None` if it can be already.
    pub fn loading_until(&self, id: &str) -> Option<Offset> {
        self.last_uncommitted.get(id).filter(|&&(_, origin)| origin == Origin::Loaded).map(|&(end, _)| end)
    }

    pub fn is_loading_any(&self) -> bool {
        self.uncommitted.len() > self.own_uncommitted
    }

    pub fn get(&self, id: &str) -> Option<&M> {
        self.machines.get(id).filter(|machine| machine.exists())
    }

    pub fn get_or_create(&mut self, id: &str) -> &mut M {
        self.machines.entry(id.to_owned()).or_insert_with(|| M::new(id, &self.shared))
    }

    pub fn forget_if_gone(&mut self, id: &str) {
        if self.get(id).is_none() && self.written_to(id).is_none() {
            self.machines.remove(id);
        }
    }

    /// Those that are still loading are as they were at the high watermark.
    pub fn all(&self) -> impl Iterator<Item = (&String, &M)> {
        self.machines.iter().filter(|(_, machine)| machine.exists())
    }

    pub fn served(&self) -> impl Iterator<Item = (&String, &M)> {
        self.all().filter(|(id, _)| self.loading_until(id).is_none())
    }
}
