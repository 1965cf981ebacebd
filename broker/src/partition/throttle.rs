//! A limit on replication traffic, shared by all of a broker's throttled replicas in one direction.

use std::time::Duration;

use parking_lot::Mutex;
use tercet_host::Instant;

/// Kafka forgets traffic after eleven one-second windows.
const MEMORY: Duration = Duration::from_secs(11);

/// Holds the rate, and the instant at which all the bytes so far will have been paid for at it.
#[derive(Default)]
pub(crate) struct Throttle(Mutex<Option<(u64, Instant)>>);

impl Throttle {
    /// In-sync replicas are never held, but their bytes count too.
    pub fn record(&self, bytes: usize, rate: u64, now: Instant) {
        let cost = Duration::try_from_secs_f64(bytes as f64 / rate as f64).unwrap_or(MEMORY).min(MEMORY);
        let paid_at = (self.held_until(rate, now).unwrap_or(now) + cost).min(now + MEMORY);
        *self.0.lock() = Some((rate, paid_at));
    }

    /// Until when replicas that are out of sync must wait, if they must. A new rate starts afresh.
    pub fn held_until(&self, rate: u64, now: Instant) -> Option<Instant> {
        self.0.lock().filter(|&(at_rate, paid_at)| at_rate == rate && paid_at > now).map(|(_, paid_at)| paid_at)
    }
}
