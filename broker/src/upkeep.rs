//! The chores that a broker does on timers.

use std::convert::Infallible;
use std::time::Duration;

use tercet_log::root::Checkpoint;

use crate::Error;
use crate::broker::Broker;
use crate::log_root::LogRoot;

/// How often `flush.ms` and `producer.id.expiration.ms` are looked at.
const TEND_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) async fn run(broker: &Broker, root: &LogRoot) -> Result<Infallible, Error> {
    tokio::select! {
        biased;
        never = shrink_isrs(broker) => Ok(never),
        never = tend_logs(broker) => Ok(never),
        failed = write_checkpoints(broker, root) => failed,
    }
}

async fn shrink_isrs(broker: &Broker) -> Infallible {
    loop {
        broker.host.sleep((broker.settings().replica_lag_time_max / 2).max(Duration::from_millis(1))).await;
        broker.partitions().iter().for_each(|partition| partition.shrink_isr_if_lagging());
    }
}

async fn tend_logs(broker: &Broker) -> Infallible {
    loop {
        broker.host.sleep(TEND_INTERVAL).await;
        let idle_since = broker.host.wall_ms() - broker.settings().producer_id_expiration.as_millis() as i64;
        broker.partitions().iter().for_each(|partition| partition.tend_log(idle_since));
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
