//! The stalls, rules and security faults in force, and how often each has acted.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use tercet_host::Disk;
use tercet_host::disk::Open;
use tercet_ids::{LeaderEpoch, TopicPartition};
use tercet_proto::node::Faults;
use tercet_proto::rules::{Hits, Rule, is_due, last_hits_file};
use tercet_proto::security::{Effect, SecurityFault};
use tercet_settings::Overrides;

#[derive(Default)]
pub(crate) struct FaultTable {
    faults: Faults,
    hits: BTreeMap<u64, Hits>,
    /// What each stall has held back so far.
    held: BTreeSet<(u64, TopicPartition, LeaderEpoch)>,
}

impl FaultTable {
    pub fn new(faults: Faults) -> Self {
        Self { faults, ..Self::default() }
    }

    pub fn replace(&mut self, faults: Faults) {
        let mut ids =
            BTreeSet::from_iter(faults.stalls.iter().map(|it| it.id).chain(faults.rules.iter().map(|it| it.id)));
        ids.extend(faults.security.iter().map(|it| it.id));
        self.hits.retain(|id, _| ids.contains(id));
        self.held.retain(|(id, ..)| ids.contains(id));
        self.faults = faults;
    }

    pub fn has_rule(&self, id: u64) -> bool {
        self.faults.rules.iter().any(|rule| rule.id == id) || self.faults.security.iter().any(|it| it.id == id)
    }

    /// The newest of the security faults that `pick` gives something for.
    pub fn security<T>(&self, pick: impl Fn(&SecurityFault) -> Option<T>) -> Option<(u64, T)> {
        self.faults.security.iter().rev().find_map(|fault| Some((fault.id, pick(fault)?)))
    }

    pub fn certificate(&self) -> Option<(u64, Overrides)> {
        self.security(|fault| if let Effect::Certificate(it) = &fault.effect { Some(it.clone()) } else { None })
    }

    pub fn count_hit(&mut self, id: u64) {
        let hits = self.hits.entry(id).or_default();
        (hits.matched, hits.fired) = (hits.matched + 1, hits.fired + 1);
    }

    pub fn hits(&self) -> BTreeMap<u64, Hits> {
        self.hits.clone()
    }

    pub fn save_hits(&self, disk: &dyn Disk, notes: &Path) -> io::Result<()> {
        if self.hits.is_empty() {
            return Ok(());
        }
        disk.create_dir_all(notes)?;
        disk.open(&last_hits_file(notes), Open::Truncate)?.write_at(0, &serde_json::to_vec(&self.hits)?)
    }

    /// Whether a replica must not fetch. Each leader epoch in which it would have is a hit.
    pub fn stalls(&mut self, name: &TopicPartition, epoch: LeaderEpoch) -> bool {
        let mut stalled = false;
        for stall in self.faults.stalls.iter().filter(|stall| stall.covers(name)) {
            stalled = true;
            if self.held.insert((stall.id, name.clone(), epoch)) {
                let hits = self.hits.entry(stall.id).or_default();
                (hits.matched, hits.fired) = (hits.matched + 1, hits.fired + 1);
            }
        }
        stalled
    }

    /// Oldest first.
    pub fn rules_matching(&self, api_key: i16, matches: impl Fn(&Rule) -> bool) -> Vec<Rule> {
        self.faults.rules.iter().filter(|rule| rule.api_key == api_key && matches(rule)).cloned().collect()
    }

    /// Counts a request that the rule matches. If the rule acts on it, says how many times it now has.
    /// The supervisor gives the `verdict` on a cluster-wide rule.
    pub fn count(&mut self, rule: &Rule, verdict: Option<bool>) -> Option<u64> {
        let hits = self.hits.entry(rule.id).or_default();
        let fires =
            verdict.unwrap_or_else(|| is_due(rule.matched_before.saturating_add(hits.matched), rule.skip, rule.times));
        hits.matched += 1;
        hits.fired += u64::from(fires);
        fires.then(|| rule.matched_before.saturating_sub(rule.skip).saturating_add(hits.fired))
    }
}

#[cfg(test)]
mod tests {
    use tercet_proto::rules::Action;

    use super::*;

    #[test]
    fn a_rule_skips_fires_and_then_leaves_requests_to_the_next() {
        let rule = |id, skip, times, matched_before| Rule {
            id,
            principal: None,
            api_key: 0,
            topic: None,
            partition: None,
            group: None,
            transactional_id: None,
            client_id: None,
            percent: None,
            cluster_wide: false,
            action: Action::DropRequest,
            skip,
            times,
            matched_before,
        };
        let rules = vec![rule(1, 2, Some(2), 1), rule(2, 1, None, 0)];
        let mut table = FaultTable::new(Faults { rules, ..Faults::default() });
        let rules = table.rules_matching(0, |_| true);
        let fired = [(); 5].map(|()| rules.iter().find(|rule| table.count(rule, None).is_some()).map(|rule| rule.id));
        assert_eq!(fired, [None, Some(1), Some(1), Some(2), Some(2)]);
        assert_eq!(table.hits()[&1], Hits { matched: 5, fired: 2 });
    }
}
