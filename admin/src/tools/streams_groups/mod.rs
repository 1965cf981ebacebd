//! `kafka-streams-groups.sh`.

mod describe;

use std::collections::{BTreeMap, BTreeSet};

use kafka_protocol::ResponseError;
use kafka_protocol::messages::streams_group_describe_response::{DescribedGroup, Subtopology};
use tercet_ids::TopicPartition;

use super::connect::{BOOTSTRAP_SERVER, COMMAND_CONFIG};
use super::consumer_groups::flags::{
    self, ALL_GROUPS, Action, BY_DURATION, DELETE, DELETE_OFFSETS, DESCRIBE, DRY_RUN, EXECUTE, EXPORT, FROM_FILE,
    GROUP, LIST, MEMBERS, OFFSETS, RESET_OFFSETS, SHIFT_BY, STATE, TIMEOUT, TO_CURRENT, TO_DATETIME, TO_EARLIEST,
    TO_LATEST, TO_OFFSET, VERBOSE,
};
use super::consumer_groups::{self, delete, groups_of_type, list, reset, rethrown};
use super::failure::Failure;
use super::options::{Opt, Options};
use super::table::Width::Fixed;
use super::table::join;
use super::{Tool, ToolContext};
use crate::{Client, Console, GroupOffsets};

pub const TOOL: Tool = Tool {
    name: "streams-groups",
    summary: "List, describe or delete streams groups, or reset their offsets",
    example: "--describe --group word-count --members",
    commands: &[],
    options: &[
        LIST,
        DESCRIBE,
        DELETE,
        RESET_OFFSETS,
        DELETE_OFFSETS,
        GROUP,
        ALL_GROUPS,
        INPUT_TOPIC,
        ALL_INPUT_TOPICS,
        OFFSETS,
        MEMBERS,
        STATE,
        VERBOSE,
        TO_EARLIEST,
        TO_LATEST,
        TO_CURRENT,
        TO_OFFSET,
        SHIFT_BY,
        TO_DATETIME,
        BY_DURATION,
        FROM_FILE,
        DRY_RUN,
        EXECUTE,
        EXPORT,
        DELETE_TOPIC,
        DELETE_ALL_TOPICS,
        TIMEOUT,
        BOOTSTRAP_SERVER,
        COMMAND_CONFIG,
    ],
    lacks: &[],
    failure_prefix: None,
    main: |options, context| Box::pin(main(options, context)),
};

const INPUT_TOPIC: Opt =
    Opt::with_value("input-topic", "topic[:0,1,...]", "A source topic, or some of its partitions. May be repeated.");
const ALL_INPUT_TOPICS: Opt = Opt::flag("all-input-topics", "Every source topic in which the group has an offset.");
const DELETE_TOPIC: Opt = Opt::with_value(
    "delete-internal-topic",
    "topic",
    "With --reset-offsets --execute, delete this topic too. May be repeated.",
);
const DELETE_ALL_TOPICS: Opt = Opt::flag(
    "delete-all-internal-topics",
    "With --delete, or --reset-offsets --execute, delete the group's changelog and repartition topics too.",
);

const KIND: &str = "Streams";
const STATES: &[&str] = &["Stable", "Dead", "Empty", "Assigning", "Reconciling", "NotReady"];
const INTERNAL_ENDINGS: [&str; 4] =
    ["-changelog", "-repartition", "-subscription-registration-topic", "-subscription-response-topic"];

async fn main(options: &Options, context: &ToolContext) -> Result<(), Failure> {
    let (action, console) = (flags::check(options)?, &context.console);
    flags::check_topics(options, action, INPUT_TOPIC, ALL_INPUT_TOPICS)?;
    options.forbid(DELETE, &[ALL_INPUT_TOPICS, DELETE_TOPIC])?;
    for deleting in [DELETE_TOPIC, DELETE_ALL_TOPICS] {
        options.forbid(deleting, &[LIST, DESCRIBE, DELETE_OFFSETS, DRY_RUN])?;
    }
    match action {
        Action::ResetOffsets => options.one_of(&[DRY_RUN, EXECUTE]).map(drop)?,
        _ => [DRY_RUN, EXECUTE]
            .into_iter()
            .try_for_each(|it| options.forbid(it, &[LIST, DESCRIBE, DELETE, DELETE_OFFSETS]))?,
    }
    let client = consumer_groups::client(options, context).await?;
    let ended = match action {
        Action::List => list::run_for_type(KIND, STATES, options, &client, console).await,
        Action::Describe => describe::run(options, &client, console).await,
        Action::Delete => delete(options, &client, console).await,
        Action::DeleteOffsets => delete_offsets(options, &client, console).await,
        Action::ResetOffsets => reset(options, &client, context).await,
    };
    // Unlike the other two, this tool of Kafka's ends a failure with exit code 1.
    let has_failed = ended.is_err();
    consumer_groups::report(ended, "streams", console).await?;
    if has_failed { Err(Failure::Exit(1)) } else { Ok(()) }
}

fn subtopologies(group: &DescribedGroup) -> impl Iterator<Item = &Subtopology> {
    group.topology.iter().flat_map(|topology| topology.subtopologies.iter().flatten())
}

fn is_source(group: &DescribedGroup, topic: &str) -> bool {
    subtopologies(group).flat_map(|it| &it.source_topics).any(|name| name.as_str() == topic)
}

fn input_partitions(group: &DescribedGroup, committed: &GroupOffsets) -> Vec<TopicPartition> {
    committed.keys().filter(|it| is_source(group, &it.topic)).cloned().collect()
}

/// A topology may name any topic as internal, so only those that are named as Kafka Streams names its own count.
async fn internal_topics(group: &DescribedGroup, console: &Console) -> Result<Vec<String>, Failure> {
    let (id, mut topics) = (group.group_id.as_str(), Vec::new());
    let named =
        subtopologies(group).flat_map(|it| it.repartition_source_topics.iter().chain(&it.state_changelog_topics));
    for topic in BTreeSet::from_iter(named.map(|it| it.name.as_str()).filter(|name| !is_source(group, name))) {
        if topic.starts_with(&format!("{id}-")) && INTERNAL_ENDINGS.iter().any(|ending| topic.ends_with(ending)) {
            topics.push(topic.to_owned());
        } else {
            let finding = format!("The internal topic '{topic}' is not inferred as internal");
            console.println(format!("\nError: {finding} and thus will not be deleted with the group '{id}'.")).await?;
        }
    }
    Ok(topics)
}

async fn delete_topics(group: &str, topics: &[String], client: &Client) -> Result<(), Failure> {
    let outcomes = client.delete_topics(&Vec::from_iter(topics.iter().map(String::as_str))).await?;
    topics.iter().zip(outcomes).try_for_each(|(topic, outcome)| {
        outcome.map_err(|error| Failure::new(format!("deleting internal topic {topic} of group '{group}': {error}")))
    })
}

async fn delete(options: &Options, client: &Client, console: &Console) -> Result<(), Failure> {
    let (names, mut topics) = (groups_of_type(KIND, options, client).await?, BTreeMap::new());
    for name in names.iter().filter(|_| options.has(DELETE_ALL_TOPICS)) {
        match client.describe_streams_group(name).await {
            Ok((group, _)) => _ = topics.insert(name.clone(), internal_topics(&group, console).await?),
            Err(error) if error.is(ResponseError::GroupIdNotFound) => {}
            Err(error) => return Err(rethrown(error)),
        }
    }
    let outcomes = delete::of_type(KIND, "does not exist or is not a streams group", names, client).await?;
    topics.retain(|name, topics| !topics.is_empty() && outcomes.get(name).is_some_and(Result::is_ok));
    console.print(delete::report("streams", outcomes, ".")).await?;
    for (name, topics) in &topics {
        delete_topics(name, topics, client).await?;
    }
    if !topics.is_empty() {
        let names = join(topics.keys(), "', '");
        let done = format!("Deletion of associated internal topics of the streams groups ('{names}') was successful.");
        console.println(done).await?;
    }
    Ok(())
}

async fn delete_offsets(options: &Options, client: &Client, console: &Console) -> Result<(), Failure> {
    let (name, mut partitions) = (options.required(GROUP)?, Vec::new());
    if options.has(ALL_INPUT_TOPICS) {
        let (group, _) = client.describe_streams_group(name).await.map_err(rethrown)?;
        partitions = input_partitions(&group, &client.committed_offsets(name).await.map_err(rethrown)?);
    }
    delete::offsets(options, INPUT_TOPIC, partitions, client, console).await
}

async fn reset(options: &Options, client: &Client, context: &ToolContext) -> Result<(), Failure> {
    let (console, target) = (&context.console, reset::target(options, context).await?);
    let (names, mut rows) = (groups_of_type(KIND, options, client).await?, Vec::new());
    for name in &names {
        let group = match client.describe_streams_group(name).await {
            Ok((group, _)) => group,
            Err(error) if error.is(ResponseError::GroupIdNotFound) && !options.has(ALL_INPUT_TOPICS) => {
                DescribedGroup::default()
            }
            Err(error) => return Err(rethrown(error)),
        };
        if !group.members.is_empty() {
            let refusal = format!("Assignments can only be reset if the group '{name}' is inactive");
            console.println(format!("\nError: {refusal}, but the current state is {}.", group.group_state)).await?;
            continue;
        }
        let committed = client.committed_offsets(name).await.map_err(rethrown)?;
        let partitions = match options.has(ALL_INPUT_TOPICS) {
            true => input_partitions(&group, &committed),
            false => reset::named(options, INPUT_TOPIC, client).await?,
        };
        if !partitions.iter().all(|partition| committed.contains_key(partition)) {
            console.println(format!("\nError: One or more topics are not part of the group '{name}'.")).await?;
            continue;
        }
        let offsets = reset::plan_one(name, partitions, &target, &committed, client, console).await?;
        if options.has(EXECUTE) {
            reset::commit(name, &offsets, client).await?;
            let topics = match options.has(DELETE_ALL_TOPICS) {
                true => internal_topics(&group, console).await?,
                false => options.values(DELETE_TOPIC).map(str::to_owned).collect(),
            };
            if !topics.is_empty() {
                delete_topics(name, &topics, client).await?;
            }
        }
        rows.extend(reset::rows(name, offsets));
    }
    let text = match options.has(EXPORT) || names.is_empty() {
        true => reset::export(&rows, options),
        false => reset::show(&rows, Fixed(30), Fixed(15)),
    };
    Ok(console.print(text).await?)
}
