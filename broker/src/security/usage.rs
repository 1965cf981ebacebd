//! How much of each quota has been used on this broker.

use std::collections::BTreeMap;
use std::time::Duration;

use tercet_host::Instant;
use tercet_security::quota::{Entity, Limit, QuotaKey};
use tercet_security::rate::Rate;
use tercet_settings::QuotaWindow;

/// Clients choose their ids. Beyond this many that are in use, newcomers share one pool.
const POOLS_MAX: usize = 10_000;

#[derive(Default)]
pub(crate) struct Usage {
    pools: BTreeMap<(QuotaKey, Entity), Rate>,
    swept_at: Option<Instant>,
}

impl Usage {
    /// Returns how long to throttle. If `is_optional`, what would exceed the quota is not done, and so not counted.
    pub fn charge(
        &mut self,
        (key, limit): (QuotaKey, &Limit),
        amount: f64,
        is_optional: bool,
        window: QuotaWindow,
        now: Instant,
    ) -> Duration {
        if self.swept_at.is_none_or(|at| now - at >= window.whole()) {
            self.pools.retain(|_, rate| !rate.is_idle(window, now));
            self.swept_at = Some(now);
        }
        let mut pool = (key, limit.pool.clone());
        if self.pools.len() >= POOLS_MAX && !self.pools.contains_key(&pool) {
            pool.1 = Entity::default();
        }
        let rate = self.pools.entry(pool).or_default();
        let throttle = rate.record(amount, limit.rate, window, now);
        if is_optional && !throttle.is_zero() {
            rate.unrecord(amount);
        }
        throttle
    }
}
