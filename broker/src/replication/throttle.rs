//! A limit on replication traffic, shared by all of a broker's throttled replicas in one direction.

use std::time::Duration;

use parking_lot::Mutex;
use tercet_host::Instant;

/// Kafka forgets traffic after eleven one-second windows.
const MEMORY: Duration = Duration::from_secs(11);

/// Holds the instant at which all the bytes so far will have been paid for.
#[derive(Default)]
pub(crate) struct Throttle(Mutex<Option<Instant>>);

impl Throttle {
    /// In-sync replicas are never held, but their bytes count too.
    pub fn record(&self, bytes: usize, rate: u64, now: Instant) {
        let cost = Duration::try_from_secs_f64(bytes as f64 / rate as f64).unwrap_or(MEMORY).min(MEMORY);
        let mut paid_at = self.0.lock();
        *paid_at = Some((paid_at.unwrap_or(now).max(now) + cost).min(now + MEMORY));
    }

    /// Until when replicas that are out of sync must wait, if they must.
    pub fn held_until(&self, now: Instant) -> Option<Instant> {
        self.0.lock().filter(|&paid_at| paid_at > now)
    }
}
