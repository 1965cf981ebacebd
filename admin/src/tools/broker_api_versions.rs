//! `kafka-broker-api-versions.sh`.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use kafka_protocol::messages::ApiKey;

use super::connect::{self, BOOTSTRAP_SERVER, COMMAND_CONFIG};
use super::failure::Failure;
use super::options::Options;
use super::table::join;
use super::{Tool, ToolContext};

pub const TOOL: Tool = Tool {
    name: "broker-api-versions",
    summary: "List the requests and versions that each broker serves",
    example: "--bootstrap-server localhost:9092",
    commands: &[],
    options: &[BOOTSTRAP_SERVER, COMMAND_CONFIG],
    lacks: &[],
    failure_prefix: None,
    main: |options, context| Box::pin(main(options, context)),
};

/// The keys that a broker of Kafka 4.3 may serve. The rest are for controllers, or have been removed.
const OF_BROKERS: [RangeInclusive<i16>; 10] =
    [0..=3, 8..=51, 55..=55, 57..=57, 60..=61, 64..=66, 68..=69, 71..=72, 74..=81, 83..=92];

async fn main(options: &Options, context: &ToolContext) -> Result<(), Failure> {
    let client = connect::client(options, context).await?;
    for broker in client.describe_cluster(false).await?.brokers {
        let versions =
            client.api_versions(broker.id).await.map_or_else(|error| format!("ERROR: {error}"), |it| list(&it));
        let (host, port, id, rack) = (broker.host, broker.port, broker.id, broker.rack.unwrap_or("null".to_owned()));
        context.console.println(format!("{host}:{port} (id: {id} rack: {rack} isFenced: false) -> {versions}")).await?;
    }
    Ok(())
}

fn list(served: &BTreeMap<i16, RangeInclusive<i16>>) -> String {
    let name = |key| ApiKey::try_from(key).map_or("UNKNOWN".to_owned(), |api| format!("{api:?}"));
    let mut lines = BTreeMap::from_iter(OF_BROKERS.into_iter().flatten().map(|key| (key, "UNSUPPORTED".to_owned())));
    for (&key, versions) in served {
        let (min, max) = (versions.start(), versions.end());
        let from = if min == max { String::new() } else { format!("{min} to ") };
        let usable = ApiKey::try_from(key).map(|api| format!(" [usable: {}]", max.min(&api.valid_versions().max)));
        lines.insert(key, format!("{from}{max}{}", usable.unwrap_or_default()));
    }
    format!("(\n\t{}\n)", join(lines.iter().map(|(&key, text)| format!("{}({key}): {text}", name(key))), ",\n\t"))
}
