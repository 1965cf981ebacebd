//! `kafka-leader-election.sh`.

use std::collections::BTreeSet;

use kafka_protocol::ResponseError;
use serde::Deserialize;
use tercet_ids::TopicPartition;

use super::connect::{BOOTSTRAP_SERVER, COMMAND_CONFIG};
use super::failure::Failure;
use super::options::{Opt, Options};
use super::{Tool, ToolContext, connect, files, java, table};
use crate::client::Outcomes;
use crate::{Election, Error};

pub const TOOL: Tool = Tool {
    name: "leader-election",
    summary: "Hand partitions to their preferred leaders, or elect a leader from outside the ISR",
    example: "--election-type preferred --all-topic-partitions",
    commands: &[],
    options: &[TYPE, TOPIC, PARTITION, ALL, JSON_FILE, BOOTSTRAP_SERVER, COMMAND_CONFIG, ADMIN_CONFIG],
    lacks: &[],
    failure_prefix: None,
    main: |options, context| Box::pin(main(options, context)),
};

const TYPE: Opt = Opt::with_value(
    "election-type",
    "type",
    "preferred makes the first replica the leader, if it is in the ISR. unclean gives a partition without a leader \
     any live replica, and may lose records.",
);
const TOPIC: Opt = Opt::with_value("topic", "topic", "The topic, with --partition.");
const PARTITION: Opt = Opt::with_value("partition", "number", "The partition of --topic.");
const ALL: Opt = Opt::flag("all-topic-partitions", "Every partition that needs an election.");
const JSON_FILE: Opt = Opt::with_value(
    "path-to-json-file",
    "file",
    r#"A list of partitions: {"partitions": [{"topic": "orders", "partition": 0}]}"#,
);
const ADMIN_CONFIG: Opt = Opt::with_value("admin.config", "file", "Deprecated name of --command-config.");
const EXAMPLE: &str = r#"{"partitions": [{"topic": "orders", "partition": 0}]}"#;

#[derive(Deserialize)]
#[serde(expecting = "an object with a list of partitions")]
struct ElectionFile {
    partitions: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with a topic and a partition")]
struct Entry {
    topic: String,
    partition: i32,
}

async fn main(options: &Options, context: &ToolContext) -> Result<(), Failure> {
    options.require(TYPE)?;
    let name = options.value(TYPE)?.unwrap_or_default().to_uppercase();
    let election = match name.as_str() {
        "PREFERRED" => Election::Preferred,
        "UNCLEAN" => Election::Unclean,
        _ => return Err(Failure::Usage("--election-type is either preferred or unclean".to_owned())),
    };
    let partitions = match (options.value(TOPIC)?, options.parsed(PARTITION)?, options.value(JSON_FILE)?) {
        (None, None, None) if options.has(ALL) => None,
        (Some(topic), Some(number), None) if !options.has(ALL) => Some([TopicPartition::new(topic, number)].into()),
        (None, None, Some(path)) if !options.has(ALL) => Some(files::json(path, context, EXAMPLE, partitions).await?),
        _ => {
            let message =
                "Give exactly one of --topic with --partition, --all-topic-partitions and --path-to-json-file";
            return Err(Failure::Usage(message.to_owned()));
        }
    };
    let client = connect::client_or_deprecated(options, ADMIN_CONFIG, context).await?;
    let (text, failures) = report(&name, client.elect_leaders(election, partitions.as_ref()).await?);
    context.console.print(text).await?;
    match failures {
        0 => Ok(()),
        count => Err(Failure::new(format!("{count} replica(s) could not be elected"))),
    }
}

fn partitions(file: ElectionFile) -> Result<BTreeSet<TopicPartition>, String> {
    let mut partitions = BTreeSet::new();
    for Entry { topic, partition } in file.partitions {
        if let Some(twice) = partitions.replace(TopicPartition::new(topic, partition)) {
            return Err(format!("Replica election data contains duplicate partitions: [{twice}]"));
        }
    }
    Ok(partitions)
}

/// What to print, and how many elections failed.
fn report(election: &str, outcomes: Outcomes<()>) -> (String, usize) {
    let mut outcomes = Vec::from_iter(outcomes);
    java::sort_as_partition_map(&mut outcomes, |(partition, _)| partition);
    let (mut elected, mut needless, mut failed) = (Vec::new(), Vec::new(), Vec::<(_, Error)>::new());
    for (partition, outcome) in outcomes {
        match outcome {
            Ok(()) => elected.push(partition),
            Err(error) if error.is(ResponseError::ElectionNotNeeded) => needless.push(partition),
            Err(error) => failed.push((partition, error)),
        }
    }
    let mut text = String::new();
    for (mut partitions, lead) in [
        (elected, format!("Successfully completed leader election ({election})")),
        (needless, "Valid replica already elected".to_owned()),
    ] {
        java::sort_as_partition_map(&mut partitions, |partition| partition);
        if !partitions.is_empty() {
            text += &format!("{lead} for partitions {}\n", table::join(partitions, ", "));
        }
    }
    java::sort_as_partition_map(&mut failed, |(partition, _)| partition);
    for (partition, error) in &failed {
        let error = java::exception(error);
        text += &format!("Error completing leader election ({election}) for partition: {partition}: {error}\n");
    }
    (text, failed.len())
}
