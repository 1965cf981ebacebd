//! `topics --alter`.

use super::flags::{PARTITIONS, REPLICA_ASSIGNMENT};
use crate::Client;
use crate::tools::failure::Failure;
use crate::tools::options::Options;

pub async fn run(options: &Options, client: &Client) -> Result<(), Failure> {
    let count = options.parsed(PARTITIONS)?.unwrap_or_default();
    let assignment = super::create::assignment(options.value(REPLICA_ASSIGNMENT)?.unwrap_or_default())?;
    let metadata = client.metadata(None).await?;
    // As in Kafka, one topic's refusal does not stop the rest.
    let mut outcome = Ok(());
    for name in super::existing(options, &metadata)? {
        // The assignment lists every partition, but those that exist stay where they are.
        let added = assignment.get(metadata.topic(name)?.partitions.len()..).unwrap_or_default();
        outcome = outcome.and(client.create_partitions(name, count, (!assignment.is_empty()).then_some(added)).await);
    }
    Ok(outcome?)
}
