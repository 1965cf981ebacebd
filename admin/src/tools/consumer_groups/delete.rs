//! `consumer-groups --delete` and `--delete-offsets`.

use kafka_protocol::ResponseError::{
    GroupAuthorizationFailed, GroupIdNotFound, GroupSubscribedToTopic, InvalidGroupId, NonEmptyGroup,
    TopicAuthorizationFailed, UnknownTopicOrPartition,
};
use tercet_ids::TopicPartition;

use super::flags::{GROUP, TOPIC};
use crate::client::Outcomes;
use crate::tools::failure::Failure;
use crate::tools::java;
use crate::tools::options::Options;
use crate::tools::table::{self, Width};
use crate::{Client, Console, Error};

pub async fn groups(options: &Options, client: &Client, console: &Console) -> Result<(), Failure> {
    let names = super::named_groups(options, client).await?;
    let mut outcomes = Vec::from_iter(client.delete_groups(&names).await);
    java::sort_as_hash_map(&mut outcomes, java::DEFAULT_CAPACITY, |(name, _)| name);
    let (mut deleted, mut failed) = (Vec::new(), String::new());
    for (name, outcome) in outcomes {
        match outcome {
            Ok(()) => deleted.push(format!("'{name}'")),
            Err(error) => {
                failed += &format!("* Group '{name}' could not be deleted due to: {}\n", java::exception(&error))
            }
        }
    }
    let deleted = deleted.join(", ");
    let text = match (failed.is_empty(), deleted.is_empty()) {
        (true, _) => format!("Deletion of requested consumer groups ({deleted}) was successful.\n"),
        (false, true) => format!("\nError: Deletion of some consumer groups failed:\n{failed}"),
        (false, false) => format!(
            "\nError: Deletion of some consumer groups failed:\n{failed}\n\
             These consumer groups were deleted successfully: {deleted}\n"
        ),
    };
    Ok(console.print(text).await?)
}

pub async fn offsets(options: &Options, client: &Client, console: &Console) -> Result<(), Failure> {
    let group = options.value(GROUP)?.unwrap_or_default();
    let (mut partitions, mut outcomes) = (Vec::new(), Outcomes::new());
    for text in options.values(TOPIC) {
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
