//! Counts that follow a group's changes, so that no request has to look at every member.

use std::collections::BTreeMap;

/// How many times each key has been added and not removed.
pub(crate) struct Tally<K>(BTreeMap<K, usize>);

impl<K> Default for Tally<K> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Clone + Ord> Tally<K> {
    pub fn count(&self, key: &K) -> usize {
        self.0.get(key).copied().unwrap_or(0)
    }

    /// In order, and each once.
    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.0.keys()
    }

    /// The first of them from `key` on.
    pub fn first_from(&self, key: K) -> Option<&K> {
        self.0.range(key..).next().map(|(key, _)| key)
    }

    pub fn change(&mut self, key: &K, by: isize) {
        match self.0.get_mut(key) {
            Some(count) if count.wrapping_add_signed(by) > 0 => *count = count.wrapping_add_signed(by),
            Some(_) => _ = self.0.remove(key),
            None => {
                debug_assert!(by > 0, "only what was counted is taken away");
                self.0.insert(key.clone(), by.unsigned_abs());
            }
        }
    }
}
