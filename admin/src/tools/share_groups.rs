//! `kafka-share-groups.sh`.

use std::collections::BTreeSet;

use kafka_protocol::ResponseError::{GroupIdNotFound, InvalidGroupId, NonEmptyGroup};

use super::connect::{BOOTSTRAP_SERVER, COMMAND_CONFIG};
use super::consumer_groups::describe::{assignment, cell, show};
use super::consumer_groups::flags::{
    self, ALL_GROUPS, ALL_TOPICS, Action, DELETE, DELETE_OFFSETS, DESCRIBE, DRY_RUN, EXECUTE, GROUP, LIST, MEMBERS,
    OFFSETS, RESET_OFFSETS, STATE, TIMEOUT, TO_DATETIME, TO_EARLIEST, TO_LATEST, TOPIC, VERBOSE,
};
use super::consumer_groups::{self, delete, groups_of_type, list, reset, rethrown, thrown};
use super::failure::Failure;
use super::options::Options;
use super::table::Width::{Fit, Fixed};
use super::{Tool, ToolContext};
use crate::{Client, Console, GroupDescription, GroupOffsets, MemberDescription};

pub const TOOL: Tool = Tool {
    name: "share-groups",
    summary: "List, describe or delete share groups, or reset their offsets",
    example: "--describe --group workers",
    commands: &[],
    options: &[
        LIST,
        DESCRIBE,
        DELETE,
        RESET_OFFSETS,
        DELETE_OFFSETS,
        GROUP,
        ALL_GROUPS,
        TOPIC,
        ALL_TOPICS,
        OFFSETS,
        MEMBERS,
        STATE,
        VERBOSE,
        TO_EARLIEST,
        TO_LATEST,
        TO_DATETIME,
        DRY_RUN,
        EXECUTE,
        TIMEOUT,
        BOOTSTRAP_SERVER,
        COMMAND_CONFIG,
    ],
    lacks: &[],
    failure_prefix: None,
    main: |options, context| Box::pin(main(options, context)),
};

const KIND: &str = "Share";

async fn main(options: &Options, context: &ToolContext) -> Result<(), Failure> {
    if options.has(RESET_OFFSETS) {
        options.one_of(&[TO_EARLIEST, TO_LATEST, TO_DATETIME])?;
        options.one_of(&[DRY_RUN, EXECUTE])?;
        options.require(GROUP)?;
    }
    let (action, console) = (flags::check(options)?, &context.console);
    flags::check_topics(options, action, TOPIC, ALL_TOPICS)?;
    let client = consumer_groups::client(options, context).await?;
    let ended = match action {
        Action::List => list::run_for_type(KIND, &["Stable", "Dead", "Empty"], options, &client, console).await,
        Action::Describe => describe(options, &client, console).await,
        Action::Delete => delete(options, &client, console).await,
        Action::DeleteOffsets => delete_offsets(options, &client, console).await,
        Action::ResetOffsets => reset(options, &client, context).await,
    };
    consumer_groups::report(ended, "share", console).await
}

async fn describe(options: &Options, client: &Client, console: &Console) -> Result<(), Failure> {
    let described = client.describe_share_groups(&groups_of_type(KIND, options, client).await?).await;
    let verbose = options.has(VERBOSE);
    for group in described.into_values().collect::<Result<Vec<_>, _>>().map_err(thrown)? {
        if group.members.is_empty() && (options.has(STATE) || options.has(MEMBERS)) {
            console.eprintln(format!("\nShare group '{}' has no active members.", group.name)).await;
        }
        let text = if options.has(STATE) {
            state(&group, verbose)
        } else if options.has(MEMBERS) {
            members(&group, verbose)
        } else {
            offsets(&group.name, verbose, client).await?
        };
        console.print(text).await?;
    }
    Ok(())
}

async fn offsets(group: &str, verbose: bool, client: &Client) -> Result<String, Failure> {
    let rows = client.share_offsets(group).await.map_err(rethrown)?.into_iter().map(|(key, offset)| {
        let (epoch, lag) = (offset.and_then(|it| it.leader_epoch), offset.and_then(|it| it.lag));
        [
            group.to_owned(),
            key.topic,
            key.partition.to_string(),
            cell(epoch),
            cell(offset.map(|it| it.start)),
            cell(lag),
        ]
    });
    let columns = [
        ("GROUP", Fit(15), true),
        ("TOPIC", Fit(15), true),
        ("PARTITION", Fixed(10), true),
        ("LEADER-EPOCH", Fixed(13), verbose),
        ("START-OFFSET", Fixed(13), true),
        ("LAG", Fixed(0), true),
    ];
    let rows = Vec::from_iter(rows);
    Ok(if rows.is_empty() {
        format!("\nShare group '{group}' has no offset information.\n")
    } else {
        show(columns, rows)
    })
}

fn members(group: &GroupDescription, verbose: bool) -> String {
    let row = |member: &MemberDescription| {
        [
            group.name.clone(),
            member.id.clone(),
            member.host.clone(),
            member.client_id.clone(),
            member.partitions.len().to_string(),
            cell(member.epoch),
            if member.partitions.is_empty() { String::new() } else { assignment(&member.partitions) },
        ]
    };
    let mut rows = Vec::from_iter(group.members.iter().map(row));
    rows.sort_unstable();
    let columns = [
        ("GROUP", Fit(15), true),
        ("CONSUMER-ID", Fit(15), true),
        ("HOST", Fit(15), true),
        ("CLIENT-ID", Fit(15), true),
        ("#PARTITIONS", Fixed(12), true),
        ("MEMBER-EPOCH", Fixed(13), verbose),
        ("ASSIGNMENT", Fixed(0), true),
    ];
    if rows.is_empty() { String::new() } else { show(columns, rows) }
}

fn state(group: &GroupDescription, verbose: bool) -> String {
    let row = [
        group.name.clone(),
        format!("{}  ({})", group.coordinator.address, group.coordinator.id),
        group.state.clone(),
        cell(group.epochs.map(|(epoch, _)| epoch)),
        cell(group.epochs.map(|(_, target)| target)),
        group.members.len().to_string(),
    ];
    let columns = [
        ("GROUP", Fit(15), true),
        ("COORDINATOR (ID)", Fit(25), true),
        ("STATE", Fixed(15), true),
        ("GROUP-EPOCH", Fixed(12), verbose),
        ("ASSIGNMENT-EPOCH", Fixed(17), verbose),
        ("#MEMBERS", Fixed(0), true),
    ];
    show(columns, vec![row])
}

async fn delete(options: &Options, client: &Client, console: &Console) -> Result<(), Failure> {
    let outcomes = delete::of_type(KIND, "is not a share group", groups_of_type(KIND, options, client).await?, client);
    Ok(console.print(delete::report("share", outcomes.await?, "")).await?)
}

async fn delete_offsets(options: &Options, client: &Client, console: &Console) -> Result<(), Failure> {
    let topics = BTreeSet::from_iter(options.values(TOPIC));
    let outcomes = match client.delete_share_offsets(options.required(GROUP)?, &topics).await {
        Ok(outcomes) => outcomes,
        Err(error) if [GroupIdNotFound, InvalidGroupId, NonEmptyGroup].into_iter().any(|code| error.is(code)) => {
            console.println(format!("\nError: {error}")).await?;
            topics.into_iter().map(|topic| (topic.to_owned(), Err(error.clone()))).collect()
        }
        Err(error) => return Err(thrown(error)),
    };
    let status =
        |outcome: Result<(), _>| outcome.map_or_else(|error| format!("Error: {error}"), |()| "Successful".into());
    let rows = outcomes.into_iter().map(|(topic, outcome)| [topic, status(outcome)]).collect();
    Ok(console.print(show([("TOPIC", Fit(15), true), ("STATUS", Fixed(0), true)], rows)).await?)
}

async fn reset(options: &Options, client: &Client, context: &ToolContext) -> Result<(), Failure> {
    let (group, target) = (options.required(GROUP)?.to_owned(), reset::target(options, context).await?);
    match client.describe_share_groups(std::slice::from_ref(&group)).await.remove(&group) {
        Some(Ok(found)) if !found.members.is_empty() => {
            return Err(Failure::Usage(format!("Share group '{group}' is not empty.")));
        }
        Some(Err(error)) if !error.is(GroupIdNotFound) => return Err(thrown(error)),
        _ => {}
    }
    let partitions = match options.has(TOPIC) {
        true => reset::named(options, TOPIC, client).await?,
        false => client.share_offsets(&group).await.map_err(thrown)?.into_keys().collect(),
    };
    let offsets = reset::plan_one(&group, partitions, &target, &GroupOffsets::new(), client, &context.console).await?;
    if options.has(EXECUTE) {
        client.alter_share_offsets(&group, &offsets).await?;
    }
    Ok(context.console.print(reset::show(&reset::rows(&group, offsets), Fit(15), Fixed(0))).await?)
}
