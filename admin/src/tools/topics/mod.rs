//! `kafka-topics.sh`.

mod alter;
mod create;
mod describe;
mod flags;
mod report;

use flags::{Action, DELETE_CONFIG, EXCLUDE_INTERNAL, IF_EXISTS, TOPIC};

use super::failure::Failure;
use super::options::Options;
use super::topic_filter::TopicFilter;
use super::{Tool, ToolContext, connect};
use crate::Metadata;

pub const TOOL: Tool = Tool {
    name: "topics",
    summary: "Create, delete, list or describe topics, or add partitions",
    example: "--create --topic orders --partitions 3",
    commands: &[],
    options: flags::ALL,
    lacks: &[],
    failure_prefix: Some("Error while executing topic command : "),
    main: |options, context| Box::pin(main(options, context)),
};

async fn main(options: &Options, context: &ToolContext) -> Result<(), Failure> {
    let console = &context.console;
    let action = flags::check(options)?;
    if options.has(DELETE_CONFIG) {
        console.eprintln("delete-config option is no longer supported and deprecated since version 4.0.").await;
    }
    let client = connect::client(options, context).await?;
    match action {
        Action::Create => create::run(options, &client, console).await,
        Action::Alter => alter::run(options, &client).await,
        Action::Describe => describe::run(options, &client, console).await,
        Action::List => {
            let metadata = client.metadata(None).await?;
            Ok(console.println(matching(options, &metadata)?.join("\n")).await?)
        }
        Action::Delete => {
            let metadata = client.metadata(None).await?;
            let outcomes = client.delete_topics(&existing(options, &metadata)?).await?;
            Ok(outcomes.into_iter().collect::<Result<(), _>>()?)
        }
    }
}

/// The names that `--topic` and `--exclude-internal` select, sorted.
fn matching<'a>(options: &Options, metadata: &'a Metadata) -> Result<Vec<&'a str>, Failure> {
    let filter = options.value(TOPIC)?.map(TopicFilter::new).transpose()?;
    let topics = metadata.topics.values().filter(|topic| !(topic.is_internal && options.has(EXCLUDE_INTERNAL)));
    let names = topics.map(|topic| topic.name.as_str());
    Ok(names.filter(|name| filter.as_ref().is_none_or(|filter| filter.matches(name))).collect())
}

/// Like [`matching`], but a pattern that matches nothing is a failure unless `--if-exists` was given.
fn existing<'a>(options: &Options, metadata: &'a Metadata) -> Result<Vec<&'a str>, Failure> {
    let names = matching(options, metadata)?;
    match options.value(TOPIC)? {
        Some(pattern) if names.is_empty() && !pattern.is_empty() && !options.has(IF_EXISTS) => {
            Err(Failure::new(format!("Topic '{pattern}' does not exist as expected")))
        }
        _ => Ok(names),
    }
}
