//! Retention and compaction of this broker's own replicas, on timers and on request.

mod cleaner;
mod log_maintenance;

use std::convert::Infallible;
use std::time::Duration;

pub(crate) use cleaner::Cleaner;
use cleaner::Trigger;
pub(crate) use log_maintenance::maintain_logs;
use tercet_log::Log;

use crate::partition::Partition;
use crate::replicas::ReplicaManager;

/// Keeps a back-off of 0 from spinning.
const REST_MIN: Duration = Duration::from_millis(1);

/// Checks the logs that are not compacted, and the others too while a pass keeps the cleaner from them.
pub(crate) async fn run_retention(cleaner: &Cleaner, replicas: &ReplicaManager) -> Infallible {
    replicas.host.sleep(replicas.settings().log_initial_task_delay).await;
    loop {
        let stand_in = cleaner.is_busy();
        retain(replicas, |partition| stand_in || !partition.is_compacted());
        replicas.host.sleep(replicas.settings().log_retention_check_interval).await;
    }
}

/// Cleans the dirtiest log, again and again. Like Kafka's, it also sees to the retention of compacted logs.
pub(crate) async fn run_cleaner(cleaner: &Cleaner, replicas: &ReplicaManager) -> Infallible {
    if !replicas.settings().log_cleaner_enable {
        return std::future::pending().await;
    }
    loop {
        let cleaned = match cleaner.dirtiest(replicas) {
            Some(partition) => {
                cleaner.clean(replicas, &partition, Trigger::Timer).await.is_ok_and(|done| done.is_some())
            }
            None => false,
        };
        retain(replicas, Partition::is_compacted);
        if !cleaned {
            // A shorter back-off that is set meanwhile must not wait for the longer one to end.
            let backoff = replicas.settings().log_cleaner_backoff;
            let changed = replicas.metadata.wait_for(|now| now.settings.log_cleaner_backoff != backoff);
            let _ = replicas.host.timeout(backoff.max(REST_MIN), changed).await;
        }
    }
}

fn retain(replicas: &ReplicaManager, concerns: impl Fn(&Partition) -> bool) {
    for partition in replicas.partitions().iter().filter(|partition| concerns(partition)) {
        // An error has been reported, and the next check tries again.
        let _ = partition.retain(Log::retain_on_timer);
    }
}
