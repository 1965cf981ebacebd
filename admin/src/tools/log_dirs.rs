//! `kafka-log-dirs.sh`.

use std::collections::BTreeSet;

use futures_util::future::try_join_all;
use serde_json::Value;
use tercet_ids::BrokerId;

use super::connect::{BOOTSTRAP_SERVER, COMMAND_CONFIG};
use super::failure::Failure;
use super::options::{Opt, Options};
use super::{Tool, ToolContext, connect, java, table};
use crate::{LogDir, ReplicaSize};

pub const TOOL: Tool = Tool {
    name: "log-dirs",
    summary: "Show the size of each replica on each broker",
    example: "--describe --topic-list orders",
    commands: &[],
    options: &[DESCRIBE, TOPIC_LIST, BROKER_LIST, BOOTSTRAP_SERVER, COMMAND_CONFIG],
    lacks: &[],
    failure_prefix: None,
    main: |options, context| Box::pin(main(options, context)),
};

const DESCRIBE: Opt = Opt::flag("describe", "Describe the log directories. Required.");
const TOPIC_LIST: Opt = Opt::with_value("topic-list", "a,b,...", "The topics. By default, all.");
const BROKER_LIST: Opt = Opt::with_value("broker-list", "1,2,...", "The brokers. By default, all.");

async fn main(options: &Options, context: &ToolContext) -> Result<(), Failure> {
    options.require(DESCRIBE)?;
    let topics = list(options, TOPIC_LIST)?;
    let id =
        |text: &str| text.parse().map(BrokerId).map_err(|_| Failure::Usage(format!("{text:?} is not a broker id")));
    let named = list(options, BROKER_LIST)?.into_iter().map(id).collect::<Result<BTreeSet<_>, _>>()?;
    let client = connect::client(options, context).await?;
    let existing = BTreeSet::from_iter(client.metadata(Some(&[])).await?.brokers.iter().map(|broker| broker.id));
    if !named.is_subset(&existing) {
        return Err(Failure::new(format!(
            "ERROR: The given brokers do not exist from --broker-list: {}. Current existent brokers: {}",
            join(named.difference(&existing)),
            join(&existing)
        )));
    }
    let brokers = if named.is_empty() { existing } else { named };

    let console = &context.console;
    console.println("Querying brokers for log directories information").await?;
    let described = try_join_all(Vec::from_iter(brokers.iter().map(|&id| client.describe_log_dirs(id)))).await?;
    console.println(format!("Received log directory information from brokers {}", join(&brokers))).await?;
    let report = join(brokers.iter().zip(described).map(|(id, dirs)| broker_json(*id, dirs, &topics)));
    Ok(console.println(format!(r#"{{"brokers":[{report}],"version":1}}"#)).await?)
}

fn list(options: &Options, option: Opt) -> Result<Vec<&str>, Failure> {
    Ok(options.value(option)?.unwrap_or_default().split(',').filter(|item| !item.is_empty()).collect())
}

fn join(items: impl IntoIterator<Item: ToString>) -> String {
    table::join(items, ",")
}

/// Fields and items come in the order of Java's hash maps.
fn broker_json(id: BrokerId, mut dirs: Vec<LogDir>, topics: &[&str]) -> String {
    java::sort_as_hash_map(&mut dirs, 0, |dir| &dir.path);
    let dirs = dirs.into_iter().map(|LogDir { path, error, mut replicas }| {
        // The tool copies the chosen replicas from one map into another.
        java::sort_as_partition_map(&mut replicas, |replica| &replica.partition);
        replicas.retain(|replica| topics.is_empty() || topics.contains(&replica.partition.topic.as_str()));
        java::sort_as_partition_map(&mut replicas, |replica| &replica.partition);
        let replicas = join(replicas.iter().map(replica_json));
        let error = Value::from(error.and_then(|error| error.code()).map(tercet_wire::error_class));
        format!(r#"{{"partitions":[{replicas}],"error":{error},"logDir":{}}}"#, Value::from(path))
    });
    format!(r#"{{"broker":{id},"logDirs":[{}]}}"#, join(dirs))
}

fn replica_json(ReplicaSize { partition, bytes, offset_lag, is_future }: &ReplicaSize) -> String {
    let partition = Value::from(partition.to_string());
    format!(r#"{{"partition":{partition},"size":{bytes},"offsetLag":{offset_lag},"isFuture":{is_future}}}"#)
}
