//! Replication between brokers: followers fetch, leaders serve them, and the controller is told
//! who keeps up.

mod fetcher;
mod fetchers;
mod messages;
mod proposals;
mod serve;
mod session;

pub(crate) use fetchers::Fetchers;
pub(crate) use proposals::send_proposals;
pub(crate) use serve::{Sessions, locate};
use tercet_host::Instant;
use tercet_ids::Uuid;
use tercet_settings::BrokerSettings;

/// A partition by topic id, which a re-created topic of the same name does not share.
type Key = (Uuid, i32);

/// A follower then never seems more than this share of `replica.lag.time.max.ms` further behind than it is.
const SWEEPS_PER_LAG_TIME: u32 = 8;

/// When a session next looks at its idle partitions too.
#[derive(Default)]
struct Sweeps(Option<Instant>);

impl Sweeps {
    fn is_due(&mut self, now: Instant, settings: &BrokerSettings) -> bool {
        let interval = (settings.replica_lag_time_max / SWEEPS_PER_LAG_TIME).min(settings.replica_fetch_wait_max);
        let due = self.0.is_none_or(|last| now - last >= interval);
        if due {
            self.0 = Some(now);
        }
        due
    }
}
