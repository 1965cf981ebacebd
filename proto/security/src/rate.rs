//! Measuring use against a quota, as Kafka does.

use std::collections::VecDeque;
use std::time::Duration;

use tercet_host::Instant;
use tercet_settings::QuotaWindow;

/// The most that `throttle_time_ms` can say.
const THROTTLE_MAX: Duration = Duration::from_millis(i32::MAX as u64);

/// What was used in each of the last few samples.
#[derive(Default)]
pub struct Rate(VecDeque<Sample>);

struct Sample {
    began: Instant,
    used_at: Instant,
    amount: f64,
}

impl Rate {
    /// Counts `amount`, and returns how long it takes for the rate to be back at `limit` a second.
    pub fn record(&mut self, amount: f64, limit: f64, window: QuotaWindow, now: Instant) -> Duration {
        self.0.retain(|sample| now - sample.used_at < window.whole());
        match self.0.back_mut().filter(|sample| now - sample.began < window.sample) {
            Some(sample) => (sample.used_at, sample.amount) = (now, sample.amount + amount),
            None => self.0.push_back(Sample { began: now, used_at: now, amount }),
        }
        // A client that has just begun is measured as if it had been idle before.
        let measured = self.0.front().map_or(Duration::ZERO, |oldest| now - oldest.began);
        let full = measured.div_duration_f64(window.sample) as u32;
        let span = measured + window.sample * (window.samples - 1).saturating_sub(full);
        seconds(self.0.iter().map(|sample| sample.amount).sum::<f64>() / limit - span.as_secs_f64())
    }

    /// Takes back what was last recorded.
    pub fn unrecord(&mut self, amount: f64) {
        self.0.back_mut().into_iter().for_each(|sample| sample.amount -= amount);
    }

    pub fn is_idle(&self, window: QuotaWindow, now: Instant) -> bool {
        self.0.back().is_none_or(|sample| now - sample.used_at >= window.whole())
    }
}

/// A bucket as deep as a window's worth of quota. It may be overdrawn.
#[derive(Clone, Copy)]
pub struct TokenBucket {
    /// When what has been taken will have come back.
    full_at: Instant,
}

impl TokenBucket {
    pub fn full(now: Instant) -> Self {
        Self { full_at: now }
    }

    pub fn take(&mut self, amount: f64, limit: f64, now: Instant) {
        self.full_at = self.full_at.max(now) + seconds(amount / limit);
    }

    /// How long until it is no longer overdrawn.
    pub fn debt(self, window: QuotaWindow, now: Instant) -> Duration {
        self.full_at.saturating_duration_since(now).saturating_sub(window.whole()).min(THROTTLE_MAX)
    }

    pub fn is_full(self, now: Instant) -> bool {
        self.full_at <= now
    }
}

/// In whole milliseconds, and not negative.
fn seconds(seconds: f64) -> Duration {
    Duration::from_millis((seconds * 1000.0).round() as u64).min(THROTTLE_MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    const WINDOW: QuotaWindow = QuotaWindow { samples: 11, sample: Duration::from_secs(1) };

    #[test]
    fn a_burst_is_spread_over_ten_seconds() {
        let (mut rate, now) = (Rate::default(), Instant::now());
        assert_eq!(rate.record(100_000.0, 10_000.0, WINDOW, now), Duration::ZERO);
        assert_eq!(rate.record(30_000.0, 10_000.0, WINDOW, now), Duration::from_secs(3));
        assert_eq!(rate.record(1.0, 10_000.0, WINDOW, now + Duration::from_secs(11)), Duration::ZERO);
    }

    #[test]
    fn a_client_that_obeys_gets_its_quota() {
        let (mut rate, began) = (Rate::default(), Instant::now());
        let (mut now, mut sent) = (began, 0.0);
        while now - began < Duration::from_secs(600) {
            sent += 1000.0;
            now += rate.record(1000.0, 10_000.0, WINDOW, now) + Duration::from_millis(1);
        }
        assert!((9_500.0..10_600.0).contains(&(sent / 600.0)), "{sent}");
    }

    #[test]
    fn a_bucket_is_overdrawn_beyond_a_window_of_quota() {
        let now = Instant::now();
        let mut bucket = TokenBucket::full(now);
        bucket.take(22.0, 2.0, now);
        assert_eq!(bucket.debt(WINDOW, now), Duration::ZERO);
        bucket.take(8.0, 2.0, now);
        assert_eq!(bucket.debt(WINDOW, now + Duration::from_secs(1)), Duration::from_secs(3));
    }
}
