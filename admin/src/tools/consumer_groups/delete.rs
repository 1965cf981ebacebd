//! `consumer-groups --delete` and `--delete-offsets`.

use std::collections::BTreeMap;

use kafka_protocol::ResponseError::{
    GroupAuthorizationFailed, GroupIdNotFound, GroupSubscribedToTopic, InvalidGroupId, NonEmptyGroup,
    TopicAuthorizationFailed, UnknownTopicOrPartition,
};
use tercet_ids::TopicPartition;

use super::flags::GROUP;
use super::list;
use crate::client::Outcomes;
use crate::tools::failure::Failure;
use crate::tools::java;
use crate::tools::options::{Opt, Options};
use crate::tools::table::{self, Width};
use crate::{Client, Console, Error};

/// Why each group could not be deleted, as Java prints an exception.
pub type Deletions = BTreeMap<String, Result<(), String>>;

pub async fn groups(options: &Options, client: &Client, console: &Console) -> Result<(), Failure> {
    let outcomes = delete(&super::named_groups(options, client).await?, client).await;
    Ok(console.print(report("consumer", outcomes, "")).await?)
}

async fn delete(names: &[String], client: &Client) -> Deletions {
    let outcomes = client.delete_groups(names).await.into_iter();
    outcomes.map(|(name, outcome)| (name, outcome.map_err(|error| java::exception(&error)))).collect()
}

/// Deletes those of `names` that are of this type and have no members. `kind` begins with a capital.
pub async fn of_type(kind: &str, not_one: &str, names: Vec<String>, client: &Client) -> Result<Deletions, Failure> {
    let (listed, mut empty, mut outcomes) = (list::of_type(kind, client).await?, Vec::new(), Deletions::new());
    for name in names {
        let refusal = match listed.iter().find(|group| group.name == name) {
            Some(group) if group.state == "Empty" => {
                empty.push(name);
                continue;
            }
            Some(_) => {
                format!("{}: {kind} group '{name}' is not EMPTY.", tercet_wire::error_class(NonEmptyGroup.code()))
            }
            None => format!("java.lang.IllegalArgumentException: Group '{name}' {not_one}."),
        };
        outcomes.insert(name, Err(refusal));
    }
    outcomes.extend(delete(&empty, client).await);
    Ok(outcomes)
}

/// The tools differ in how the last sentence ends.
pub fn report(kind: &str, outcomes: Deletions, end: &str) -> String {
    let mut outcomes = Vec::from_iter(outcomes);
    java::sort_as_hash_map(&mut outcomes, java::DEFAULT_CAPACITY, |(name, _)| name);
    let (mut deleted, mut failed) = (Vec::new(), String::new());
    for (name, outcome) in outcomes {
        match outcome {
            Ok(()) => deleted.push(format!("'{name}'")),
            Err(error) => failed += &format!("* Group '{name}' could not be deleted due to: {error}\n"),
        }
    }
    let deleted = deleted.join(", ");
    match (failed.is_empty(), deleted.is_empty()) {
        (true, _) => format!("Deletion of requested {kind} groups ({deleted}) was successful.\n"),
        (false, true) => format!("\nError: Deletion of some {kind} groups failed:\n{failed}"),
        (false, false) => format!(
            "\nError: Deletion of some {kind} groups failed:\n{failed}\n\
             These {kind} groups were deleted successfully: {deleted}{end}\n"
        ),
    }
}

/// In `partitions`, and in those that `topics` name.
pub async fn offsets(
    options: &Options,
    topics: Opt,
    mut partitions: Vec<TopicPartition>,
    client: &Client,
    console: &Console,
) -> Result<(), Failure> {
    let (group, mut outcomes) = (options.required(GROUP)?, Outcomes::new());
    for text in options.values(topics) {
        match super::named_partitions(text, client).await? {
            Ok(named) => partitions.extend(named),
            Err(error) => drop(outcomes.insert(TopicPartition::new(text, -1), Err(error))),
        }
    }
    let first_error = match client.delete_group_offsets(group, &partitions).await {
        Ok(answers) => {
            let first_error = answers.values().find_map(|outcome| outcome.clone().err());
            outcomes.extend(answers);
            first_error
        }
        Err(error) => {
            outcomes.extend(partitions.into_iter().map(|partition| (partition, Err(error.clone()))));
            Some(error)
        }
    };
    Ok(console.print(format!("{}\n\n{}", verdict(group, first_error), statuses(outcomes))).await?)
}

fn verdict(group: &str, error: Option<Error>) -> String {
    let Some(error) = error else { return format!("Request succeeded for deleting offsets from group {group}.") };
    if [InvalidGroupId, GroupIdNotFound, GroupAuthorizationFailed, NonEmptyGroup].iter().any(|code| error.is(*code)) {
        format!("\nError: {error}")
    } else if [GroupSubscribedToTopic, TopicAuthorizationFailed, UnknownTopicOrPartition]
        .iter()
        .any(|code| error.is(*code))
    {
        "\nError: Encountered some partition-level error, see the follow-up details.".to_owned()
    } else {
        format!("\nError: Encountered some unknown error: {}", error.name().unwrap_or("UNKNOWN_SERVER_ERROR"))
    }
}

fn statuses(outcomes: Outcomes<()>) -> String {
    let mut outcomes = Vec::from_iter(outcomes);
    outcomes.sort_by_cached_key(|(key, _)| format!("{}{}", key.topic, key.partition));
    let row = |(key, outcome): (TopicPartition, Result<(), Error>)| {
        let partition = if key.partition < 0 { "-".to_owned() } else { key.partition.to_string() };
        let status =
            outcome.map_or_else(|error| format!("Error: {}", java::exception(&error)), |()| "Successful".into());
        vec![key.topic, partition, status]
    };
    let columns = [("TOPIC", Width::Fit(15)), ("PARTITION", Width::Fixed(10)), ("STATUS", Width::Fixed(15))];
    table::lines(&columns, &Vec::from_iter(outcomes.into_iter().map(row)))
}
