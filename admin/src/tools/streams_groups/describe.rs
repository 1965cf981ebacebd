//! `streams-groups --describe`.

use std::collections::BTreeSet;

use kafka_protocol::messages::streams_group_describe_response::{Assignment, DescribedGroup, Member, TaskIds};
use tercet_ids::{Offset, TopicPartition};

use super::{KIND, subtopologies};
use crate::client::consumer_protocol::flat;
use crate::tools::consumer_groups::describe::{self, Column, cell};
use crate::tools::consumer_groups::flags::{MEMBERS, STATE, VERBOSE};
use crate::tools::consumer_groups::{groups_of_type, rethrown, thrown};
use crate::tools::failure::Failure;
use crate::tools::java;
use crate::tools::options::Options;
use crate::tools::table::Width::{Fit, Fixed};
use crate::tools::table::{join, pad};
use crate::{Broker, Client, Console, OffsetSpec};

pub async fn run(options: &Options, client: &Client, console: &Console) -> Result<(), Failure> {
    let verbose = options.has(VERBOSE);
    for name in groups_of_type(KIND, options, client).await? {
        let (group, coordinator) = client.describe_streams_group(&name).await.map_err(thrown)?;
        if group.members.is_empty() {
            console.eprintln(format!("\nStreams group '{name}' has no active members.")).await;
        }
        let text = match options.has(STATE) {
            true => state(&group, &coordinator, verbose),
            false if group.members.is_empty() => continue,
            false if options.has(MEMBERS) => members(&group, verbose),
            false => offsets(&group, verbose, client).await?,
        };
        console.print(text).await?;
    }
    Ok(())
}

/// These tables have no blank line above them.
fn show<const N: usize>(columns: [Column; N], rows: Vec<[String; N]>) -> String {
    describe::show(columns, rows).split_off(1)
}

fn state(group: &DescribedGroup, coordinator: &Broker, verbose: bool) -> String {
    let row = [
        group.group_id.to_string(),
        format!("{} ({})", coordinator.address, coordinator.id),
        group.group_state.to_string(),
        group.group_epoch.to_string(),
        group.assignment_epoch.to_string(),
        group.members.len().to_string(),
    ];
    let columns = [
        ("GROUP", Fit(15), true),
        ("COORDINATOR (ID)", Fit(25), true),
        ("STATE", Fixed(25), true),
        ("GROUP-EPOCH", Fixed(15), verbose),
        ("TARGET-ASSIGNMENT-EPOCH", Fixed(25), verbose),
        ("#MEMBERS", Fixed(0), true),
    ];
    show(columns, vec![row])
}

fn members(group: &DescribedGroup, verbose: bool) -> String {
    // Kafka's tool puts no space between the topology's epoch and the member, so they are one column here.
    let epoch = pad(&group.topology.as_ref().map_or(0, |it| it.epoch).to_string(), 15);
    let row = |member: &Member| {
        let target = if verbose { tasks("TARGET-", &member.target_assignment) } else { String::new() };
        [
            group.group_id.to_string(),
            group.assignment_epoch.to_string(),
            format!("{epoch}{}", member.member_id),
            member.member_id.to_string(),
            if member.is_classic { "classic" } else { "streams" }.to_owned(),
            member.member_epoch.to_string(),
            member.process_id.to_string(),
            member.client_id.to_string(),
            tasks("", &member.assignment) + &target,
        ]
    };
    let columns = [
        ("GROUP", Fit(15), true),
        ("TARGET-ASSIGNMENT-EPOCH", Fixed(25), verbose),
        ("TOPOLOGY-EPOCH MEMBER", Fit(30), verbose),
        ("MEMBER", Fit(15), !verbose),
        ("MEMBER-PROTOCOL", Fixed(15), verbose),
        ("MEMBER-EPOCH", Fixed(15), verbose),
        ("PROCESS", Fit(15), true),
        ("CLIENT-ID", Fit(15), true),
        ("ASSIGNMENTS", Fixed(0), true),
    ];
    show(columns, group.members.iter().map(row).collect())
}

/// As in `ACTIVE: 0:[0,1]; 1:[2]; `.
fn tasks(prefix: &str, assignment: &Assignment) -> String {
    let Assignment { active_tasks, standby_tasks, warmup_tasks, .. } = assignment;
    let kinds = [("ACTIVE", active_tasks), ("STANDBY", standby_tasks), ("WARMUP", warmup_tasks)];
    let one = |it: &TaskIds| format!("{}:[{}]; ", it.subtopology_id, join(&it.partitions, ","));
    let kinds = kinds.into_iter().filter(|(_, all)| !all.is_empty());
    kinds.map(|(kind, all)| format!("{prefix}{kind}: {}", String::from_iter(all.iter().map(one)))).collect()
}

/// Those that the members' active tasks read.
fn partitions(group: &DescribedGroup) -> Vec<TopicPartition> {
    let mut partitions = BTreeSet::new();
    for tasks in group.members.iter().flat_map(|member| &member.assignment.active_tasks) {
        for it in subtopologies(group).filter(|it| it.subtopology_id == tasks.subtopology_id) {
            let topics = it.source_topics.iter().chain(it.repartition_source_topics.iter().map(|topic| &topic.name));
            partitions.extend(topics.flat_map(|topic| flat(topic, &tasks.partitions)));
        }
    }
    let mut partitions = Vec::from_iter(partitions);
    java::sort_as_partition_map(&mut partitions, |partition| partition);
    partitions
}

async fn offsets(group: &DescribedGroup, verbose: bool, client: &Client) -> Result<String, Failure> {
    let partitions = partitions(group);
    let starts = client.list_offsets(&partitions, OffsetSpec::Earliest).await.map_err(thrown)?;
    let ends = client.list_offsets(&partitions, OffsetSpec::Latest).await.map_err(thrown)?;
    let committed = client.committed_offsets(&group.group_id).await.map_err(rethrown)?;
    let row = |key: &TopicPartition| {
        let (current, end) = (committed.get(key), ends.get(key));
        let from = current.map(|it| &it.offset).or(starts.get(key));
        [
            group.group_id.to_string(),
            key.topic.clone(),
            key.partition.to_string(),
            cell(current.map(|it| it.offset)),
            cell(current.and_then(|it| it.leader_epoch)),
            cell(end),
            cell(end.zip(from).map(|(Offset(end), Offset(from))| end.saturating_sub(*from))),
        ]
    };
    let columns = [
        ("GROUP", Fit(15), true),
        ("TOPIC", Fit(15), true),
        ("PARTITION", Fixed(10), true),
        ("CURRENT-OFFSET", Fixed(15), verbose),
        ("LEADER-EPOCH", Fixed(15), verbose),
        ("LOG-END-OFFSET", Fixed(15), verbose),
        ("OFFSET-LAG", Fixed(if verbose { 15 } else { 0 }), true),
    ];
    Ok(show(columns, partitions.iter().map(row).collect()))
}
