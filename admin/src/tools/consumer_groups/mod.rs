//! `kafka-consumer-groups.sh`. The tools for share and streams groups are built from its parts.

pub(super) mod delete;
pub(super) mod describe;
pub(super) mod flags;
pub(super) mod list;
mod offsets_file;
pub(super) mod reset;
mod time;

use std::collections::BTreeMap;

use flags::{ALL_GROUPS, ALL_TOPICS, Action, GROUP, TIMEOUT, TOPIC, VALIDATE_REGEX};
use kafka_protocol::ResponseError;
use tercet_ids::TopicPartition;

use super::failure::Failure;
use super::options::Options;
use super::{Tool, ToolContext, connect, files, java};
use crate::{Client, Console, Error, GroupOffsets};

pub const TOOL: Tool = Tool {
    name: "consumer-groups",
    summary: "List, describe or delete consumer groups, or reset their offsets",
    example: "--describe --group billing",
    commands: &[],
    options: flags::ALL,
    lacks: &[],
    failure_prefix: None,
    main: |options, context| Box::pin(main(options, context)),
};

const TIMEOUT_MS_DEFAULT: u32 = 30_000;

async fn main(options: &Options, context: &ToolContext) -> Result<(), Failure> {
    let console = &context.console;
    if let Some(pattern) = options.value(VALIDATE_REGEX)? {
        let verdict =
            regex_lite::Regex::new(pattern).map_or_else(|error| format!("invalid: {error}"), |_| "valid".to_owned());
        return Ok(console.println(format!("The regular expression `{pattern}` is {verdict}.")).await?);
    }
    let action = flags::check(options)?;
    flags::check_topics(options, action, TOPIC, ALL_TOPICS)?;
    let client = client(options, context).await?;
    let ended = match action {
        Action::List => list::run(options, &client, console).await,
        Action::Describe => describe::run(options, &client, console).await,
        Action::Delete => delete::groups(options, &client, console).await,
        Action::DeleteOffsets => delete::offsets(options, TOPIC, Vec::new(), &client, console).await,
        Action::ResetOffsets => reset::run(options, &client, context).await,
    };
    report(ended, "consumer", console).await
}

pub(super) async fn client(options: &Options, context: &ToolContext) -> Result<Client, Failure> {
    let mut settings = files::properties(options, connect::COMMAND_CONFIG, context).await?;
    let timeout_ms = options.parsed(TIMEOUT)?.unwrap_or(TIMEOUT_MS_DEFAULT);
    settings.insert("default.api.timeout.ms".to_owned(), timeout_ms.to_string());
    let client = connect::client_with(options, context, &settings, connect::ADMIN_CLIENT_ID)?;
    // A cluster that is down ends with exit code 1, as with every tool.
    client.metadata(Some(&[])).await?;
    Ok(client)
}

/// Kafka's tool prints a failure of the work on standard output, and exits with 0.
pub(super) async fn report(ended: Result<(), Failure>, kind: &str, console: &Console) -> Result<(), Failure> {
    let Err(Failure::Failed { message, hint }) = ended else { return ended };
    console.println(format!("\nError: Executing {kind} group command failed due to {message}")).await?;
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

/// As [`named_groups`], in the order given, for a tool whose groups are all of one type.
pub(super) async fn groups_of_type(kind: &str, options: &Options, client: &Client) -> Result<Vec<String>, Failure> {
    Ok(match options.has(ALL_GROUPS) {
        true => list::of_type(kind, client).await?.into_iter().map(|group| group.name).collect(),
        false => options.values(GROUP).map(str::to_owned).collect(),
    })
}

/// The offsets of each of `groups`.
async fn committed_offsets(groups: &[String], client: &Client) -> Result<BTreeMap<String, GroupOffsets>, Failure> {
    let outcomes = client.committed_offsets_of(groups).await;
    outcomes.into_iter().map(|(group, offsets)| Ok((group, offsets.map_err(rethrown)?))).collect()
}

/// The partitions that one `--topic` names. The inner error is that of a whole topic which cannot be looked up.
pub(super) async fn named_partitions(
    text: &str,
    client: &Client,
) -> Result<Result<Vec<TopicPartition>, Error>, Failure> {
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
pub(super) fn thrown(error: Error) -> Failure {
    let hint = error.is(ResponseError::GroupIdNotFound).then_some("`tercet groups --list` names the groups.");
    Failure::new(java::exception(&error)).or_hint(hint.map(str::to_owned))
}

/// As [`thrown`], where Kafka's tool wraps the exception once more.
pub(super) fn rethrown(error: Error) -> Failure {
    Failure::new(format!("java.util.concurrent.ExecutionException: {}", java::exception(&error)))
}
