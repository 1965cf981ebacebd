//! `consumer-groups --reset-offsets`.

use std::collections::{BTreeMap, BTreeSet};

use kafka_protocol::ResponseError;
use tercet_ids::{Offset, TopicPartition};

use super::flags::{
    ALL_TOPICS, BY_DURATION, DRY_RUN, EXECUTE, EXPORT, FROM_FILE, GROUP, SHIFT_BY, TO_CURRENT, TO_DATETIME,
    TO_EARLIEST, TO_OFFSET, TOPIC,
};
use super::{csv, rethrown, time};
use crate::tools::failure::Failure;
use crate::tools::options::Options;
use crate::tools::table::{self, Width};
use crate::tools::{ToolContext, files, java};
use crate::{Client, Committed, Console, GroupOffsets, OffsetSpec};

pub type Offsets = BTreeMap<TopicPartition, Offset>;

enum Target {
    /// Or the nearest offset in the log.
    At(Offset),
    Shift(i64),
    Current,
    Time(i64),
    File(BTreeMap<String, Offsets>),
}

pub async fn run(options: &Options, client: &Client, context: &ToolContext) -> Result<(), Failure> {
    let console = &context.console;
    if !options.has(EXECUTE) && !options.has(DRY_RUN) {
        console.eprintln("This is a preview. Add --execute to make the change.").await;
    }
    let only_group = options.value(GROUP).ok().flatten();
    let target = target(options, only_group, context).await?;
    let mut groups = super::named_groups(options, client).await?;
    java::sort_as_hash_map(&mut groups, java::DEFAULT_CAPACITY, |name| name);

    let mut rows = Vec::new();
    for group in &groups {
        if !is_inactive(group, client, console).await? {
            continue;
        }
        let offsets = plan(group, &target, options, client, console).await?;
        if options.has(EXECUTE) {
            let commit = |(key, &offset): (&TopicPartition, _)| (key.clone(), Committed { offset, leader_epoch: None });
            client.alter_group_offsets(group, &offsets.iter().map(commit).collect()).await.map_err(rethrown)?;
        }
        let mut offsets = Vec::from_iter(offsets);
        java::sort_as_partition_map(&mut offsets, |(partition, _)| partition);
        for (key, offset) in offsets {
            rows.push(vec![group.clone(), key.topic, key.partition.to_string(), offset.to_string()]);
        }
    }
    let text = if options.has(EXPORT) {
        rows.iter().map(|row| csv::line(&row[usize::from(only_group.is_some())..])).collect::<String>() + "\n"
    } else if groups.is_empty() {
        "\n".to_owned()
    } else {
        let (name, number) = (Width::Fit(15), Width::Fixed(10));
        let columns = [("GROUP", name), ("TOPIC", name), ("PARTITION", number), ("NEW-OFFSET", Width::Fixed(0))];
        format!("\n{}", table::lines(&columns, &rows))
    };
    Ok(console.print(text).await?)
}

async fn target(options: &Options, only_group: Option<&str>, context: &ToolContext) -> Result<Target, Failure> {
    Ok(if let Some(path) = options.value(FROM_FILE)? {
        let plans = csv::read(&files::text(path, context).await?, only_group);
        Target::File(plans.map_err(|problem| Failure::new(format!("{path}: {problem}")))?)
    } else if let Some(text) = options.value(TO_DATETIME)? {
        let invalid = || Failure::new(format!("'{text}' is not a time such as 2026-01-31T09:30:00.000"));
        Target::Time(time::datetime_ms(text).ok_or_else(invalid)?)
    } else if let Some(text) = options.value(BY_DURATION)? {
        let invalid = || Failure::new(format!("'{text}' is not a duration such as PT15M or P1DT12H"));
        Target::Time(context.host.wall_ms().saturating_sub(time::duration_ms(text).ok_or_else(invalid)?))
    } else if let Some(offset) = options.parsed(TO_OFFSET)? {
        Target::At(Offset(offset))
    } else if let Some(count) = options.parsed(SHIFT_BY)? {
        Target::Shift(count)
    } else if options.has(TO_CURRENT) {
        Target::Current
    } else {
        Target::At(Offset(if options.has(TO_EARLIEST) { 0 } else { i64::MAX }))
    })
}

/// Says so if the group has members. One that does not exist is made by the reset.
async fn is_inactive(group: &str, client: &Client, console: &Console) -> Result<bool, Failure> {
    let state = match client.describe_group(group).await {
        Err(error) if error.is(ResponseError::GroupIdNotFound) => return Ok(true),
        described => described.map_err(rethrown)?.state,
    };
    if ["Empty", "Dead"].contains(&state.as_str()) {
        return Ok(true);
    }
    let refusal = format!("Assignments can only be reset if the group '{group}' is inactive");
    console.println(format!("\nError: {refusal}, but the current state is {state}.")).await?;
    Ok(false)
}

async fn plan(
    group: &str,
    target: &Target,
    options: &Options,
    client: &Client,
    console: &Console,
) -> Result<Offsets, Failure> {
    let committed = client.committed_offsets(group).await.map_err(rethrown)?;
    let partitions = match target {
        Target::File(plans) if !plans.contains_key(group) => {
            console.println(format!("\nError: No reset plan for group {group} found")).await?;
            return Ok(Offsets::new());
        }
        Target::File(plans) => plans[group].keys().cloned().collect(),
        _ => scope(options, &committed, client).await?,
    };
    check_leaders(&partitions, client).await?;
    let list = async |spec| client.list_offsets(&partitions, spec).await.map_err(rethrown);
    let (starts, ends) = (list(OffsetSpec::Earliest).await?, list(OffsetSpec::Latest).await?);
    let found = if let Target::Time(ms) = target { list(OffsetSpec::Timestamp(*ms)).await? } else { Offsets::new() };

    let mut offsets = Offsets::new();
    let mut ends = Vec::from_iter(ends);
    java::sort_as_partition_map(&mut ends, |(partition, _)| partition);
    for (partition, end) in ends {
        let within = |offset: Offset| offset.max(starts.get(&partition).copied().unwrap_or(offset)).min(end);
        let offset = match (target, committed.get(&partition).map(|committed| committed.offset)) {
            (Target::At(offset), _) => within(*offset),
            (Target::Current, current) => current.unwrap_or(end),
            (Target::Shift(count), Some(current)) => within(Offset(current.0.saturating_add(*count))),
            (Target::Shift(_), None) => {
                return Err(Failure::Usage(format!(
                    "Cannot shift offset for partition {partition} since there is no current committed offset"
                )));
            }
            (Target::File(plans), _) => within(plans[group].get(&partition).copied().unwrap_or(end)),
            (Target::Time(_), _) => found.get(&partition).copied().unwrap_or(end),
        };
        if matches!(target, Target::Time(_)) && !found.contains_key(&partition) {
            let which = format!("Partition {} from topic {}", partition.partition, partition.topic);
            console.println(format!("\nWarn: {which} is empty. Falling back to latest known offset.")).await?;
        }
        offsets.insert(partition, offset);
    }
    Ok(offsets)
}

async fn scope(options: &Options, committed: &GroupOffsets, client: &Client) -> Result<Vec<TopicPartition>, Failure> {
    if options.has(ALL_TOPICS) {
        return Ok(committed.keys().cloned().collect());
    }
    let mut partitions = Vec::new();
    for text in options.values(TOPIC) {
        partitions.extend(super::named_partitions(text, client).await??);
    }
    Ok(partitions)
}

async fn check_leaders(partitions: &[TopicPartition], client: &Client) -> Result<(), Failure> {
    let topics = BTreeSet::from_iter(partitions.iter().map(|partition| partition.topic.as_str()));
    let metadata = client.metadata(Some(&Vec::from_iter(topics))).await?;
    let missing = table::join(partitions.iter().filter(|key| metadata.partition(key).is_err()), ",");
    let leaderless = partitions.iter().filter(|key| metadata.partition(key).is_ok_and(|found| found.leader.is_none()));
    match (missing.as_str(), table::join(leaderless, ",").as_str()) {
        ("", "") => Ok(()),
        ("", leaderless) => Err(Failure::new(format!("The partitions \"{leaderless}\" have no leader"))),
        (missing, _) => Err(Failure::new(format!("The partitions \"{missing}\" do not exist"))),
    }
}
