//! When tombstones expire.
//!
//! The first pass that keeps a tombstone writes a horizon into its batch: the time of that pass plus
//! `delete.retention.ms`. Warps after that pass bring the horizon nearer, so its time is needed too.
//! Kafka's format has no room for it, and it is found by taking the setting off again.

use std::ops::RangeInclusive;
use std::sync::Arc;

use tercet_ids::Warps;

use crate::batch::Header;

const ERAS_MAX: usize = 16;

/// The values of `delete.retention.ms` that this process has cleaned a log with, oldest first.
#[derive(Clone, Debug, Default)]
pub(crate) struct Horizons(Vec<Era>);

#[derive(Clone, Debug)]
struct Era {
    passes_ms: RangeInclusive<i64>,
    retention_ms: i64,
}

/// How one pass sets and judges horizons.
pub(crate) struct Expiry {
    known: Horizons,
    warps: Arc<Warps>,
    now_ms: i64,
    pass_ms: i64,
    retention_ms: i64,
}

/// A horizon, and the time of the pass that set it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Horizon {
    pub at_ms: i64,
    set_ms: i64,
}

/// The tombstones that a pass kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tombstones {
    pub count: u64,
    pub first_to_go: Horizon,
}

impl Horizons {
    pub fn for_pass(&mut self, now_ms: i64, retention_ms: i64, warps: &Arc<Warps>) -> Expiry {
        // A warp often starts a pass within its own millisecond, and must not age what that pass sets.
        let pass_ms = now_ms + i64::from(warps.0.iter().any(|warp| warp.at_ms == now_ms));
        match self.0.last_mut().filter(|era| era.retention_ms == retention_ms) {
            Some(era) => era.passes_ms = *era.passes_ms.start()..=pass_ms,
            None => self.0.push(Era { passes_ms: pass_ms..=pass_ms, retention_ms }),
        }
        self.0.drain(..self.0.len().saturating_sub(ERAS_MAX));
        Expiry { known: self.clone(), warps: warps.clone(), now_ms, pass_ms, retention_ms }
    }
}

impl Expiry {
    /// For the tombstones that this pass is the first to keep.
    pub fn new_horizon(&self) -> Horizon {
        Horizon { at_ms: self.pass_ms.saturating_add(self.retention_ms), set_ms: self.pass_ms }
    }

    pub fn horizon_of(&self, header: &Header) -> Option<Horizon> {
        let at_ms = header.delete_horizon()?;
        let in_era = |era: &Era| Some(at_ms.saturating_sub(era.retention_ms)).filter(|ms| era.passes_ms.contains(ms));
        let set_ms = self.known.0.iter().rev().find_map(in_era).unwrap_or_else(|| {
            // Set before a restart or by another replica, perhaps under another setting. That pass
            // came after the records, and before now.
            let (guess, written) = (at_ms.saturating_sub(self.retention_ms), header.max_timestamp);
            if guess > self.pass_ms || (guess < written && written <= self.now_ms) { written } else { guess }
        });
        Some(Horizon { at_ms, set_ms })
    }

    pub fn ms_to_go(&self, horizon: Horizon) -> i64 {
        horizon.ms_to_go(self.now_ms, &self.warps)
    }
}

impl Horizon {
    /// Zero once it is reached.
    pub fn ms_to_go(self, now_ms: i64, warps: &Warps) -> i64 {
        self.at_ms.saturating_sub(now_ms).saturating_sub(warps.since(self.set_ms)).max(0)
    }
}
