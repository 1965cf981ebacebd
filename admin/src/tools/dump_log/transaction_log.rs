//! A record of `__transaction_state`, as JSON with the names and the order of Kafka's schema.

use serde_json::json;
use tercet_coordinator::codec::CoordinatorRecord;
use tercet_coordinator::transaction::{Metadata, Record};

use crate::tools::table::join;

pub fn decode(record: &tercet_records::Record<'_>) -> Result<String, String> {
    let not_one = |why: &dyn std::fmt::Display| format!("record {} is not a transaction's: {why}", record.offset);
    let decoded = Record::decode(record.key.unwrap_or_default(), record.value).map_err(|error| not_one(&error))?;
    let Record { id, value, version } = decoded.ok_or_else(|| not_one(&"its key is of another type"))?;
    let payload = match value {
        Some(metadata) => format!(r#"{{"version":"{version}","data":{{{}}}}}"#, fields(&metadata)),
        None => "<DELETE>".to_owned(),
    };
    Ok(format!(r#" key: {{"type":"0","data":{{"transactionalId":{}}}}} payload: {payload}"#, json!(id)))
}

/// Tagged fields are left out at their defaults.
fn fields(metadata: &Metadata) -> String {
    let partitions = Vec::from_iter(&metadata.partitions);
    let topics = partitions.chunk_by(|left, right| left.topic == right.topic).map(|all| {
        format!(
            r#"{{"topic":{},"partitionIds":[{}]}}"#,
            json!(all[0].topic),
            join(all.iter().map(|it| it.partition), ",")
        )
    });
    let topics = if metadata.state as i8 == 0 { "null".to_owned() } else { format!("[{}]", join(topics, ",")) };
    let fields = [
        ("producerId", Some(metadata.producer_id.to_string())),
        ("previousProducerId", metadata.previous_producer_id.map(|id| id.to_string())),
        ("nextProducerId", metadata.next_producer_id.map(|id| id.to_string())),
        ("producerEpoch", Some(metadata.producer_epoch.to_string())),
        ("transactionTimeoutMs", Some(metadata.timeout_ms.to_string())),
        ("transactionStatus", Some((metadata.state as i8).to_string())),
        ("transactionPartitions", Some(topics)),
        ("transactionLastUpdateTimestampMs", Some(metadata.updated_ms.to_string())),
        ("transactionStartTimestampMs", Some(metadata.started_ms.unwrap_or(-1).to_string())),
        ("clientTransactionVersion", metadata.raises_epoch.then(|| "2".to_owned())),
    ];
    join(fields.into_iter().filter_map(|(name, value)| Some(format!(r#""{name}":{}"#, value?))), ",")
}
