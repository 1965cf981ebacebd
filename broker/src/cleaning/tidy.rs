//! Rolling, retention and compaction that a user asks for now.

use std::sync::Arc;

use tercet_proto::logs::{Chore, Tidied, TidyRequest};

use super::Occasion;
use crate::broker::Broker;
use crate::partition::Partition;

/// Bounds settling on a log that is written to as fast as it is cleaned.
const PASSES_MAX: usize = 100;

pub(crate) async fn tidy(broker: Arc<Broker>, request: TidyRequest) -> Vec<Tidied> {
    broker.metadata.wait_for(|metadata| metadata.image.offset >= request.metadata_offset).await;
    let mut partitions = broker.partitions();
    partitions.retain(|partition| request.topic.as_ref().is_none_or(|topic| *topic == partition.name.topic));
    // Taken for all at once, so that what the timers do meanwhile is shown too.
    let befores = Vec::from_iter(partitions.iter().map(|partition| partition.view(true).segments));
    let mut tidied = Vec::new();
    for (partition, before) in partitions.iter().zip(befores) {
        let outcome = perform(&broker, partition, request.chore).await;
        let after = partition.view(true);
        tidied.push(Tidied {
            partition: after.partition,
            before,
            after: after.segments,
            log_start: after.log_start,
            records_removed: outcome.clone().unwrap_or(0),
            failure: outcome.err(),
        });
    }
    tidied
}

/// Returns how many records compaction removed.
async fn perform(broker: &Broker, partition: &Partition, chore: Chore) -> Result<u64, String> {
    let mut removed = 0;
    match chore {
        Chore::Roll => partition.roll()?,
        Chore::Retain => broker.cleaner.retain(partition).await?,
        Chore::Compact => {
            removed = broker.cleaner.clean(broker, partition, Occasion::Asked).await?.unwrap_or(0);
        }
        Chore::Settle => {
            for _ in 0..PASSES_MAX {
                broker.cleaner.retain(partition).await?;
                if !partition.is_compacted() || !broker.settings().log_cleaner_enable {
                    break;
                }
                let Some(done) = broker.cleaner.clean(broker, partition, Occasion::Settle).await? else { break };
                removed += done;
            }
        }
    }
    Ok(removed)
}
