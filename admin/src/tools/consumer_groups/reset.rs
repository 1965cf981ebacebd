//! `consumer-groups --reset-offsets`.

use std::collections::{BTreeMap, BTreeSet};

use kafka_protocol::ResponseError;
use tercet_ids::{Offset, TopicPartition};

use super::flags::{
    ALL_TOPICS, BY_DURATION, DRY_RUN, EXECUTE, EXPORT, FROM_FILE, GROUP, SHIFT_BY, TO_CURRENT, TO_DATETIME,
    TO_EARLIEST, TO_OFFSET, TOPIC,
};
use super::offsets_file::Mistake;
use super::{offsets_file, rethrown, time};
use crate::tools::failure::Failure;
use crate::tools::options::{Opt, Options};
use crate::tools::table::{self, Width};
use crate::tools::{ToolContext, files, java};
use crate::{Client, Committed, Console, GroupOffsets, OffsetSpec};

pub type Offsets = BTreeMap<TopicPartition, Offset>;

pub enum Target {
    Earliest,
    Latest,
    /// Or the nearest offset in the log.
    At(Offset),
    Shift(i64),
    Current,
    Time(i64),
    File(BTreeMap<String, Offsets>),
}

/// What the leaders say of the partitions that are to be reset.
struct Logs {
    starts: Offsets,
    ends: Offsets,
    /// For [`Target::Time`], the first offset since then, where there is one.
    at_time: Offsets,
}

pub async fn run(options: &Options, client: &Client, context: &ToolContext) -> Result<(), Failure> {
    let console = &context.console;
    if !options.has(EXECUTE) && !options.has(DRY_RUN) {
        console.eprintln("This is a preview. Add --execute to make the change.").await;
    }
    let target = target(options, context).await?;
    let mut groups = super::named_groups(options, client).await?;
    java::sort_as_hash_map(&mut groups, java::DEFAULT_CAPACITY, |name| name);

    // Every group's reset is worked out before the first is made, so that a mistake changes nothing.
    let inactive = inactive_groups(&groups, client, console).await?;
    let committed = super::committed_offsets(&inactive, client).await?;
    let scopes = scopes(&inactive, &target, &committed, options, client, console).await?;
    let logs = look_up(&scopes, &target, client).await?;
    let mut plans = Vec::new();
    for (group, partitions) in scopes {
        plans.push((group, plan(group, partitions, &target, &committed[group], &logs, console).await?));
    }

    let mut rows = Vec::new();
    for (group, offsets) in plans {
        if options.has(EXECUTE) {
            commit(group, &offsets, client).await?;
        }
        rows.extend(self::rows(group, offsets));
    }
    let text = if options.has(EXPORT) {
        export(&rows, options)
    } else if groups.is_empty() {
        "\n".to_owned()
    } else {
        show(&rows, Width::Fit(15), Width::Fixed(0))
    };
    Ok(console.print(text).await?)
}

pub async fn commit(group: &str, offsets: &Offsets, client: &Client) -> Result<(), Failure> {
    let commit = |(key, &offset): (&TopicPartition, _)| (key.clone(), Committed { offset, leader_epoch: None });
    client.alter_group_offsets(group, &offsets.iter().map(commit).collect()).await.map_err(rethrown)
}

pub fn rows(group: &str, offsets: Offsets) -> Vec<Vec<String>> {
    let mut offsets = Vec::from_iter(offsets);
    java::sort_as_partition_map(&mut offsets, |(partition, _)| partition);
    offsets
        .into_iter()
        .map(|(key, offset)| vec![group.to_owned(), key.topic, key.partition.to_string(), offset.to_string()])
        .collect()
}

pub fn export(rows: &[Vec<String>], options: &Options) -> String {
    let skipped = usize::from(options.values(GROUP).count() == 1);
    rows.iter().map(|row| offsets_file::line(&row[skipped..])).collect::<String>() + "\n"
}

pub fn show(rows: &[Vec<String>], name: Width, offset: Width) -> String {
    let columns = [("GROUP", name), ("TOPIC", name), ("PARTITION", Width::Fixed(10)), ("NEW-OFFSET", offset)];
    format!("\n{}", table::lines(&columns, rows))
}

/// The new offsets of one group. Those from a file are in its partitions, and not in the given ones.
pub async fn plan_one(
    group: &String,
    mut partitions: Vec<TopicPartition>,
    target: &Target,
    committed: &GroupOffsets,
    client: &Client,
    console: &Console,
) -> Result<Offsets, Failure> {
    if let Target::File(plans) = target {
        partitions = plans.get(group).into_iter().flat_map(Offsets::keys).cloned().collect();
    }
    let logs = look_up(&[(group, partitions.clone())], target, client).await?;
    plan(group, partitions, target, committed, &logs, console).await
}

/// Those that the values of `topics` name.
pub async fn named(options: &Options, topics: Opt, client: &Client) -> Result<Vec<TopicPartition>, Failure> {
    let mut named = BTreeSet::new();
    for text in options.values(topics) {
        named.extend(super::named_partitions(text, client).await??);
    }
    Ok(named.into_iter().collect())
}

pub async fn target(options: &Options, context: &ToolContext) -> Result<Target, Failure> {
    let only_group = options.value(GROUP).ok().flatten();
    Ok(if let Some(path) = options.value(FROM_FILE)? {
        let plans = offsets_file::read(&files::text(path, context).await?, only_group);
        Target::File(plans.map_err(|mistake| match mistake {
            Mistake::Malformed(problem) => Failure::new(format!("{path}: {problem}")),
            Mistake::NegativeOffset { line, offset } => Failure::Usage(format!(
                "Invalid negative offset\n{path}: line {line} has {offset}. Give 0 or more, or use --to-earliest or --to-latest."
            )),
        })?)
    } else if let Some(text) = options.value(TO_DATETIME)? {
        let invalid = || Failure::new(format!("'{text}' is not a time; write it as in 2026-01-31T09:30:00.000"));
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
    } else if options.has(TO_EARLIEST) {
        Target::Earliest
    } else {
        Target::Latest
    })
}

/// Says of each other group that it has members. One that does not exist is made by the reset.
async fn inactive_groups(groups: &[String], client: &Client, console: &Console) -> Result<Vec<String>, Failure> {
    let described = client.describe_groups(groups).await;
    let mut inactive = Vec::new();
    for group in groups {
        let state = match &described[group] {
            Ok(description) => description.state.as_str(),
            Err(error) if error.is(ResponseError::GroupIdNotFound) => "Dead",
            Err(error) => return Err(rethrown(error.clone())),
        };
        if ["Empty", "Dead"].contains(&state) {
            inactive.push(group.clone());
        } else {
            let refusal = format!("Assignments can only be reset if the group '{group}' is inactive");
            console.println(format!("\nError: {refusal}, but the current state is {state}.")).await?;
        }
    }
    Ok(inactive)
}

/// The partitions to reset in each group.
async fn scopes<'a>(
    groups: &'a [String],
    target: &Target,
    committed: &BTreeMap<String, GroupOffsets>,
    options: &Options,
    client: &Client,
    console: &Console,
) -> Result<Vec<(&'a String, Vec<TopicPartition>)>, Failure> {
    let is_named = !groups.is_empty() && !options.has(ALL_TOPICS) && !matches!(target, Target::File(_));
    let named = if is_named { named(options, TOPIC, client).await? } else { Vec::new() };
    let mut scopes = Vec::new();
    for group in groups {
        let partitions = match target {
            Target::File(plans) if !plans.contains_key(group) => {
                console.println(format!("\nError: No reset plan for group {group} found")).await?;
                continue;
            }
            Target::File(plans) => plans[group].keys().cloned().collect(),
            _ if options.has(ALL_TOPICS) => committed[group].keys().cloned().collect(),
            _ => named.clone(),
        };
        scopes.push((group, partitions));
    }
    Ok(scopes)
}

async fn look_up(scopes: &[(&String, Vec<TopicPartition>)], target: &Target, client: &Client) -> Result<Logs, Failure> {
    let distinct = BTreeSet::from_iter(scopes.iter().flat_map(|(_, partitions)| partitions));
    let partitions = Vec::from_iter(distinct.into_iter().cloned());
    check_leaders(&partitions, client).await?;
    let list = async |spec| client.list_offsets(&partitions, spec).await.map_err(rethrown);
    Ok(Logs {
        starts: list(OffsetSpec::Earliest).await?,
        ends: list(OffsetSpec::Latest).await?,
        at_time: if let Target::Time(ms) = target { list(OffsetSpec::Timestamp(*ms)).await? } else { Offsets::new() },
    })
}

async fn plan(
    group: &str,
    mut partitions: Vec<TopicPartition>,
    target: &Target,
    committed: &GroupOffsets,
    logs: &Logs,
    console: &Console,
) -> Result<Offsets, Failure> {
    let mut offsets = Offsets::new();
    java::sort_as_partition_map(&mut partitions, |partition| partition);
    for partition in partitions {
        let (Some(&start), Some(&end)) = (logs.starts.get(&partition), logs.ends.get(&partition)) else {
            return Err(Failure::Usage(format!("Error getting ending offset of topic partition: {partition}")));
        };
        let within_log = async |wanted| clamp(wanted, start, end, &partition, console).await;
        let offset = match (target, committed.get(&partition).map(|committed| committed.offset)) {
            (Target::Earliest, _) => start,
            (Target::Latest, _) => end,
            (Target::At(offset), _) => within_log(*offset).await,
            (Target::File(plans), _) => within_log(plans[group][&partition]).await,
            (Target::Current, current) => current.unwrap_or(end),
            (Target::Shift(count), Some(current)) => within_log(Offset(current.0.saturating_add(*count))).await,
            (Target::Shift(_), None) => {
                return Err(Failure::Usage(format!(
                    "Cannot shift offset for partition {partition} since there is no current committed offset"
                )));
            }
            (Target::Time(_), _) => logs.at_time.get(&partition).copied().unwrap_or(end),
        };
        if matches!(target, Target::Time(_)) && !logs.at_time.contains_key(&partition) {
            let which = format!("Partition {} from topic {}", partition.partition, partition.topic);
            console.println(format!("\nWarn: {which} is empty. Falling back to latest known offset.")).await?;
        }
        offsets.insert(partition, offset);
    }
    Ok(offsets)
}

/// The nearest offset in the log, with Kafka's warning if that is not the one wanted.
async fn clamp(wanted: Offset, start: Offset, end: Offset, partition: &TopicPartition, console: &Console) -> Offset {
    let (nearest, relation) = match wanted {
        _ if wanted > end => (end, "higher than latest"),
        _ if wanted < start => (start, "lower than earliest"),
        _ => return wanted,
    };
    let finding = format!("New offset ({wanted}) is {relation} offset for topic partition {partition}");
    console.eprintln(format!("WARN {finding}. Value will be set to {nearest}")).await;
    nearest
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
