//! By when each member must be heard from, and must have done what it was told.

use std::collections::{BTreeMap, BTreeSet};

use tercet_host::Instant;

#[derive(Default)]
pub(super) struct Deadlines {
    by_member: BTreeMap<String, Due>,
    by_time: BTreeSet<(Instant, String)>,
}

#[derive(Clone, Copy)]
pub(super) struct Due {
    pub session_ends: Instant,
    /// By when it must do what it has been told, and what is said if it does not.
    pub duty: Option<(Instant, &'static str)>,
}

impl Due {
    fn earliest(self) -> Instant {
        self.duty.map_or(self.session_ends, |(at, _)| at.min(self.session_ends))
    }
}

impl Deadlines {
    pub fn get(&self, member: &str) -> Option<Due> {
        self.by_member.get(member).copied()
    }

    pub fn set(&mut self, member: &str, due: Due) {
        self.remove(member);
        self.by_member.insert(member.to_owned(), due);
        self.by_time.insert((due.earliest(), member.to_owned()));
    }

    pub fn remove(&mut self, member: &str) {
        if let Some((member, due)) = self.by_member.remove_entry(member) {
            self.by_time.remove(&(due.earliest(), member));
        }
    }

    pub fn all(&self) -> Vec<(String, Due)> {
        self.by_member.clone().into_iter().collect()
    }

    pub fn earliest(&self) -> Option<Instant> {
        self.by_time.first().map(|&(at, _)| at)
    }

    /// Each with what it has failed to do.
    pub fn overdue(&self, now: Instant) -> BTreeMap<String, &'static str> {
        let late = self.by_time.iter().take_while(|(at, _)| *at <= now).map(|(_, member)| {
            let Due { session_ends, duty } = self.by_member[member];
            let duty = duty.filter(|_| session_ends > now);
            (member.clone(), duty.map_or("sent no heartbeat within its session timeout", |(_, failure)| failure))
        });
        late.collect()
    }
}
