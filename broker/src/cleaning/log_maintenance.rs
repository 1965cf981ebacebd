//! Rolling, retention and compaction that a user asks for now.

use tercet_proto::logs::{MaintainLogsRequest, MaintainedLog, MaintenanceTask};

use super::{Cleaner, Trigger};
use crate::partition::Partition;
use crate::replicas::ReplicaManager;

/// Bounds settling on a log that is written to as fast as it is cleaned.
const PASSES_MAX: usize = 100;

pub(crate) async fn maintain_logs(
    cleaner: &Cleaner,
    replicas: &ReplicaManager,
    request: MaintainLogsRequest,
) -> Vec<MaintainedLog> {
    replicas.metadata.wait_for(|metadata| metadata.image.offset >= request.metadata_offset).await;
    let mut partitions = replicas.partitions();
    partitions.retain(|partition| request.topic.as_ref().is_none_or(|topic| *topic == partition.name.topic));
    // Taken for all at once, so that what the timers do meanwhile is shown too.
    let befores = Vec::from_iter(partitions.iter().map(|partition| partition.view(true).segments));
    let mut maintained = Vec::new();
    for (partition, before) in partitions.iter().zip(befores) {
        let outcome = perform(cleaner, replicas, partition, request.task).await;
        let after = partition.view(true);
        maintained.push(MaintainedLog {
            partition: after.partition,
            before,
            after: after.segments,
            log_start: after.log_start,
            records_removed: outcome.clone().unwrap_or(0),
            failure: outcome.err(),
        });
    }
    maintained
}

/// Returns how many records compaction removed.
async fn perform(
    cleaner: &Cleaner,
    replicas: &ReplicaManager,
    partition: &Partition,
    task: MaintenanceTask,
) -> Result<u64, String> {
    let mut removed = 0;
    match task {
        MaintenanceTask::Roll => partition.roll()?,
        MaintenanceTask::Retain => cleaner.retain(partition).await?,
        MaintenanceTask::Compact => {
            removed = cleaner.clean(replicas, partition, Trigger::Asked).await?.unwrap_or(0);
        }
        MaintenanceTask::Settle => {
            for _ in 0..PASSES_MAX {
                cleaner.retain(partition).await?;
                if !partition.is_compacted() || !replicas.settings().log_cleaner_enable {
                    break;
                }
                let Some(done) = cleaner.clean(replicas, partition, Trigger::Settle).await? else { break };
                removed += done;
            }
        }
    }
    Ok(removed)
}
