//! `kafka-consumer-groups.sh`.

mod delete;
mod describe;
mod flags;
mod list;
mod offsets_file;
mod reset;
mod time;

use std::collections::BTreeMap;

use flags::{ALL_GROUPS, Action, GROUP, TIMEOUT};
use kafka_protocol::ResponseError;
use tercet_ids::TopicPartition;

use super::failure::Failure;
use super::options::Options;
use super::{Tool, ToolContext, connect, files, java};
use crate::{Client, Error, GroupOffsets};

pub const TOOL: Tool = Tool {
    name: "consumer-groups",
    summary: "List, describe or delete consumer groups, or reset their offsets",
    example: "--describe --group billing",
    commands: &[],
    options: flags::ALL,
    lacks: flags::LACKS,
    failure_prefix: None,
    main: |options, context| Box::pin(main(options, context)),
};

const TIMEOUT_MS_DEFAULT: u32 = 30_000;

async fn main(options: &Options, context: &ToolContext) -> Result<(), Failure> {
    let action = flags::check(options)?;
    let mut settings = files::properties(options, connect::COMMAND_CONFIG, context).await?;
    let timeout_ms = options.parsed(TIMEOUT)?.unwrap_or(TIMEOUT_MS_DEFAULT);
    settings.insert("default.api.timeout.ms".to_owned(), timeout_ms.to_string());
    let client = connect::client_with(options, context, &settings, connect::ADMIN_CLIENT_ID)?;
    // A cluster that is down ends with exit code 1, as with every tool.
    client.metadata(Some(&[])).await?;

    let console = &context.console;
    let ended = match action {
        Action::List => list::run(options, &client, console).await,
        Action::Describe => describe::run(options, &client, console).await,
        Action::Delete => delete::groups(options, &client, console).await,
        Action::DeleteOffsets => delete::offsets(options, &client, console).await,
        Action::ResetOffsets => reset::run(options, &client, context).await,
    };
    // Kafka's tool prints any other failure on standard output, and exits with 0.
    let Err(Failure::Failed { message, hint }) = ended else { return ended };
    console.println(format!("\nError: Executing consumer group command failed due to {message}")).await?;
    console.eprint(hint.map(|hint| hint + "\n").unwrap_or_default()).await;
    Ok(())
}

/// The groups that the options name, sorted.
async fn named_groups(options: &Options, client: &Client) -> Result<Vec<String>, Failure> {
    let mut names: Vec<String> = match options.has(ALL_GROUPS) {
        true => list::consumer_groups(client).await?.into_iter().map(|group| group.name).collect(),
        false => options.values(GROUP).map(str::to_owned).collect(),
    };
    names.sort_unstable();
    names.dedup();
    Ok(names)
}

/// The offsets of each of `groups`.
async fn committed_offsets(groups: &[String], client: &Client) -> Result<BTreeMap<String, GroupOffsets>, Failure> {
    let outcomes = client.committed_offsets_of(groups).await;
    outcomes.into_iter().map(|(group, offsets)| Ok((group, offsets.map_err(rethrown)?))).collect()
}

/// The partitions that one `--topic` names. The inner error is that of a whole topic which cannot be looked up.
async fn named_partitions(text: &str, client: &Client) -> Result<Result<Vec<TopicPartition>, Error>, Failure> {
    if !text.contains(':') {
        let metadata = client.metadata(Some(&[text])).await?;
        let topic = metadata.topic(text);
        return Ok(
            topic.map(|topic| topic.partitions.iter().map(|it| TopicPartition::new(text, it.partition)).collect())
        );
    }
    let invalid =
        || Failure::Usage(format!("Invalid topic arg '{text}', expected a name and partitions, as in orders:0,1"));
    let [topic, numbers] = java::split(text, ':')[..] else { return Err(invalid()) };
    let partition = |number: &str| number.trim().parse().map(|number| TopicPartition::new(topic, number));
    java::split(numbers, ',').into_iter().map(partition).collect::<Result<_, _>>().map(Ok).map_err(|_| invalid())
}

/// A failure, in the words of the exception that Kafka's tool would catch.
fn thrown(error: Error) -> Failure {
    let hint = error.is(ResponseError::GroupIdNotFound).then_some("`tercet consumer-groups --list` names the groups.");
    Failure::new(java::exception(&error)).or_hint(hint.map(str::to_owned))
}

/// As [`thrown`], where Kafka's tool wraps the exception once more.
fn rethrown(error: Error) -> Failure {
    Failure::new(format!("java.util.concurrent.ExecutionException: {}", java::exception(&error)))
}
