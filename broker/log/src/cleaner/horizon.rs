//! When tombstones expire.
//!
//! The first pass that keeps a tombstone writes a horizon into its batch: the time of that pass plus
//! `delete.retention.ms`. Warps after that pass bring the horizon nearer, so its time is needed too.
//! Kafka's format has no room for it, so each replica remembers the settings that it has cleaned with.
//! A horizon that none of them explains is aged only by warps after the pass that first meets it here.

use std::ops::RangeInclusive;
use std::sync::Arc;

use tercet_ids::Warps;
use tercet_records::Header;

const ERAS_MAX: usize = 32;

/// When the horizons in a log were set, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Horizons(pub(super) Vec<Era>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Era {
    pub horizons_ms: RangeInclusive<i64>,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// Set here, under this `delete.retention.ms`.
    Own { retention_ms: i64 },
    /// Set by another replica or forgotten, and first met by the pass of this time.
    Found { pass_ms: i64 },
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
    pub set_ms: i64,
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
        let (at_ms, origin) = (pass_ms.saturating_add(retention_ms), Origin::Own { retention_ms });
        let latest = self.0.iter_mut().rfind(|era| matches!(era.origin, Origin::Own { .. }));
        match latest.filter(|era| era.origin == origin && *era.horizons_ms.end() <= at_ms) {
            Some(era) => era.horizons_ms = *era.horizons_ms.start()..=at_ms,
            None => self.add(Era { horizons_ms: at_ms..=at_ms, origin }),
        }
        Expiry { known: self.clone(), warps: warps.clone(), now_ms, pass_ms, retention_ms }
    }

    pub fn add(&mut self, era: Era) {
        self.0.push(era);
        self.0.drain(..self.0.len().saturating_sub(ERAS_MAX));
    }

    /// Of several answers the latest, which counts the fewest warps.
    fn set_ms(&self, at_ms: i64) -> Option<i64> {
        let set_ms = |era: &Era| match era.origin {
            Origin::Own { retention_ms } => at_ms.saturating_sub(retention_ms),
            Origin::Found { pass_ms } => pass_ms,
        };
        self.0.iter().filter(|era| era.horizons_ms.contains(&at_ms)).map(set_ms).max()
    }
}

impl Expiry {
    /// For the tombstones that this pass is the first to keep.
    pub fn new_horizon(&self) -> Horizon {
        Horizon { at_ms: self.pass_ms.saturating_add(self.retention_ms), set_ms: self.pass_ms }
    }

    pub fn horizon_of(&self, header: &Header) -> Option<Horizon> {
        let at_ms = header.delete_horizon()?;
        Some(Horizon { at_ms, set_ms: self.known.set_ms(at_ms).unwrap_or(self.pass_ms) })
    }

    /// Widens `found` to take in a horizon, unless its origin is known.
    pub fn note_if_unknown(&self, Horizon { at_ms, .. }: Horizon, found: &mut Option<Era>) {
        if self.known.set_ms(at_ms).is_none() {
            let origin = Origin::Found { pass_ms: self.pass_ms };
            let era = found.get_or_insert(Era { horizons_ms: at_ms..=at_ms, origin });
            era.horizons_ms = at_ms.min(*era.horizons_ms.start())..=at_ms.max(*era.horizons_ms.end());
        }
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
