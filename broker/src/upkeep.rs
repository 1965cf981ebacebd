//! The work that a broker does on timers.

use std::convert::Infallible;
use std::time::Duration;

use tercet_log::root::Checkpoint;

use crate::broker::Broker;
use crate::log_root::LogRoot;
use crate::{Error, cleaning, repair};

/// How often `flush.ms` is looked at.
const FLUSH_CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// Kafka's. A producer is as old as its last record's timestamp, so one that replays old records
/// would be forgotten between a write and its retry if this were short.
const PRODUCER_CHECK_INTERVAL: Duration = Duration::from_secs(600);
/// So that even a leader that is always late drops a follower in the end.
const LATE_WAKINGS_MAX: u32 = 8;

pub(crate) async fn run(broker: &Broker, root: &LogRoot) -> Result<Infallible, Error> {
    tokio::select! {
        biased;
        never = shrink_isrs(broker) => Ok(never),
        never = start_due_flushes(broker) => Ok(never),
        never = expire_producers(broker) => Ok(never),
        never = cleaning::run_retention(&broker.cleaner, broker) => Ok(never),
        never = cleaning::run_cleaner(&broker.cleaner, broker) => Ok(never),
        never = broker.groups.run_expiry() => Ok(never),
        never = broker.share_states.run_pruning(broker) => Ok(never),
        never = broker.transactions.run_timeouts() => Ok(never),
        never = broker.transactions.run_expiry() => Ok(never),
        never = repair::copy_damaged_logs_again(&broker.fetchers, broker) => Ok(never),
        failed = write_checkpoints(broker, root) => failed,
    }
}

async fn shrink_isrs(broker: &Broker) -> Infallible {
    loop {
        let interval = (broker.settings().replica_lag_time_max / 2).max(Duration::from_millis(1));
        let mut due = broker.host.now() + interval;
        // A leader that was held up itself has yet to read the fetches that came meanwhile.
        for _ in 0..LATE_WAKINGS_MAX {
            broker.host.sleep_until(due).await;
            if broker.host.now() <= due + interval / 2 {
                break;
            }
            due = broker.host.now() + interval / 2;
        }
        broker.partitions().iter().for_each(|partition| partition.shrink_isr_if_lagging());
    }
}

async fn start_due_flushes(broker: &Broker) -> Infallible {
    loop {
        broker.host.sleep(FLUSH_CHECK_INTERVAL).await;
        broker.partitions().iter().for_each(|partition| _ = partition.change_log(|_| ()));
    }
}

async fn expire_producers(broker: &Broker) -> Infallible {
    loop {
        let expiration = broker.settings().producer_id_expiration;
        broker.host.sleep(expiration.clamp(FLUSH_CHECK_INTERVAL, PRODUCER_CHECK_INTERVAL)).await;
        let idle_since = broker.host.wall_ms() - expiration.as_millis() as i64;
        broker.partitions().iter().for_each(|partition| partition.expire_producers(idle_since));
    }
}

async fn write_checkpoints(broker: &Broker, root: &LogRoot) -> Result<Infallible, Error> {
    let host = &broker.host;
    let (mut high_watermarks_at, mut all_at) = (host.now(), host.now());
    loop {
        let settings = broker.settings();
        let all_due = all_at + settings.log_flush_offset_checkpoint_interval;
        let due = all_due.min(high_watermarks_at + settings.replica_high_watermark_checkpoint_interval);
        let stale = host.timeout_at(due, broker.checkpoints_stale.notified()).await.is_ok();
        high_watermarks_at = host.now();
        if stale || host.now() >= all_due {
            all_at = host.now();
            root.checkpoint(broker, &Checkpoint::ALL).await?;
        } else {
            root.checkpoint(broker, &[Checkpoint::HighWatermark]).await?;
        }
    }
}
