//! Sending at a given rate.

use std::time::Duration;

use tercet_host::{Host, Instant};

pub struct Pace {
    host: Host,
    began: Instant,
    /// Records a second. A negative rate is no limit.
    rate: f64,
}

impl Pace {
    pub fn new(host: &Host, rate: f64) -> Self {
        Self { host: host.clone(), began: host.now(), rate }
    }

    /// Waits until another record is due, and returns how many are.
    pub async fn due(&self, sent: u64) -> u64 {
        if self.rate < 0.0 {
            return u64::MAX;
        }
        // The first goes at once, even at a rate of 0.
        if sent > 0 {
            let Ok(next) = Duration::try_from_secs_f64(sent as f64 / self.rate) else {
                return std::future::pending().await;
            };
            let _ = self
                .host
                .timeout(next.saturating_sub(self.host.now() - self.began), std::future::pending::<()>())
                .await;
        }
        (((self.host.now() - self.began).as_secs_f64() * self.rate) as u64).saturating_sub(sent) + 1
    }
}
