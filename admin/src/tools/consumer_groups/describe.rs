//! `consumer-groups --describe`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use tercet_ids::{Offset, TopicPartition};

use super::flags::{MEMBERS, STATE, VERBOSE};
use super::{rethrown, thrown};
use crate::tools::failure::Failure;
use crate::tools::options::Options;
use crate::tools::table::Width::{self, Fit, Fixed};
use crate::tools::table::{self, join};
use crate::{Client, Console, GroupDescription, GroupOffsets, MemberDescription, OffsetSpec};

const MISSING: &str = "-";

type Ends = BTreeMap<TopicPartition, Offset>;

/// A column's heading and width, and whether it is shown.
pub type Column = (&'static str, Width, bool);

pub async fn run(options: &Options, client: &Client, console: &Console) -> Result<(), Failure> {
    let verbose = options.has(VERBOSE);
    let names = super::named_groups(options, client).await?;
    let groups: Vec<_> =
        client.describe_groups(&names).await.into_values().collect::<Result<_, _>>().map_err(thrown)?;
    let (committed, ends) = match options.has(STATE) || options.has(MEMBERS) {
        true => Default::default(),
        false => {
            let committed = super::committed_offsets(&names, client).await?;
            let ends = log_ends(&groups, &committed, client).await?;
            (committed, ends)
        }
    };
    for group in &groups {
        let name = &group.name;
        match group.state.as_str() {
            "Dead" => {
                console.println(format!("\nError: Consumer group '{name}' does not exist.")).await?;
                continue;
            }
            "Empty" => console.eprintln(format!("\nConsumer group '{name}' has no active members.")).await,
            "Stable" => {}
            _ => console.eprintln(format!("\nWarning: Consumer group '{name}' is rebalancing.")).await,
        }
        let text = if options.has(STATE) {
            state(group, verbose)
        } else if options.has(MEMBERS) {
            members(group, verbose)
        } else {
            offsets(group, &committed[name], &ends, verbose)
        };
        console.print(text).await?;
    }
    Ok(())
}

/// A partition without a leader is left out, so that an outage does not hide the rest.
async fn log_ends(
    groups: &[GroupDescription],
    committed: &BTreeMap<String, GroupOffsets>,
    client: &Client,
) -> Result<Ends, Failure> {
    let assigned = groups.iter().flat_map(|group| &group.members).flat_map(|member| &member.partitions);
    let all: BTreeSet<_> = assigned.chain(committed.values().flat_map(BTreeMap::keys)).collect();
    let topics = BTreeSet::from_iter(all.iter().map(|partition| partition.topic.as_str()));
    let metadata = client.metadata(Some(&Vec::from_iter(topics))).await?;
    let led = all.into_iter().filter(|key| metadata.partition(key).is_ok_and(|found| found.leader.is_some()));
    client.list_offsets(&Vec::from_iter(led.cloned()), OffsetSpec::Latest).await.map_err(rethrown)
}

fn offsets(group: &GroupDescription, committed: &GroupOffsets, ends: &Ends, verbose: bool) -> String {
    let row = |partition: &TopicPartition, member: Option<&MemberDescription>| {
        let (committed, end) = (committed.get(partition), ends.get(partition));
        [
            group.name.clone(),
            partition.topic.clone(),
            partition.partition.to_string(),
            cell(committed.and_then(|committed| committed.leader_epoch)),
            cell(committed.map(|committed| committed.offset)),
            cell(end),
            cell(committed.zip(end).map(|(committed, end)| end.0.saturating_sub(committed.offset.0))),
            cell(member.map(|member| &member.id)),
            cell(member.map(|member| &member.host)),
            cell(member.map(|member| &member.client_id)),
        ]
    };
    let mut members = Vec::from_iter(&group.members);
    members.sort_by_key(|member| Reverse(member.partitions.len()));
    let mut rows = Vec::new();
    for member in &members {
        rows.extend(member.partitions.iter().map(|partition| row(partition, Some(member))));
    }
    let assigned = BTreeSet::from_iter(members.iter().flat_map(|member| &member.partitions));
    let unread = committed.keys().filter(|key| !assigned.contains(key));
    rows.extend(unread.map(|partition| row(partition, None)));
    let columns = [
        ("GROUP", Fit(15), true),
        ("TOPIC", Fit(15), true),
        ("PARTITION", Fixed(10), true),
        ("LEADER-EPOCH", Fixed(15), verbose),
        ("CURRENT-OFFSET", Fixed(15), true),
        ("LOG-END-OFFSET", Fixed(15), true),
        ("LAG", Fixed(15), true),
        ("CONSUMER-ID", Fit(15), true),
        ("HOST", Fit(15), true),
        ("CLIENT-ID", Fixed(0), true),
    ];
    if rows.is_empty() { String::new() } else { show(columns, rows) }
}

/// The epochs and targets belong to the new group protocol, so a classic group has none.
fn members(group: &GroupDescription, verbose: bool) -> String {
    let row = |member: &MemberDescription| {
        [
            group.name.clone(),
            member.id.clone(),
            member.instance_id.clone().unwrap_or_default(),
            member.host.clone(),
            member.client_id.clone(),
            member.partitions.len().to_string(),
            String::new(),
            cell(member.epoch),
            assignment(&member.partitions),
            cell(group.epochs.map(|(_, target)| target)),
            cell(member.target.as_ref().map(assignment)),
            cell(member.is_upgraded),
        ]
    };
    let has_member = |is_upgraded| group.members.iter().any(|member| member.is_upgraded == is_upgraded);
    let columns = [
        ("GROUP", Fit(15), true),
        ("CONSUMER-ID", Fit(15), true),
        ("GROUP-INSTANCE-ID", Fit(17), group.members.iter().any(|member| member.instance_id.is_some())),
        ("HOST", Fit(15), true),
        ("CLIENT-ID", Fit(15), true),
        ("#PARTITIONS", Fixed(15), true),
        // Kafka's short form ends with a space.
        ("", Fixed(0), !verbose),
        ("CURRENT-EPOCH", Fixed(15), verbose),
        ("CURRENT-ASSIGNMENT", Fit(20), verbose),
        ("TARGET-EPOCH", Fixed(15), verbose),
        ("TARGET-ASSIGNMENT", Fit(20), verbose),
        ("UPGRADED", Fixed(0), verbose && has_member(Some(true)) && has_member(Some(false))),
    ];
    show(columns, group.members.iter().map(row).collect())
}

/// As in `orders:0,1;payments:0`.
pub fn assignment(partitions: &BTreeSet<TopicPartition>) -> String {
    let mut topics: BTreeMap<&str, Vec<i32>> = BTreeMap::new();
    for key in partitions {
        topics.entry(&key.topic).or_default().push(key.partition);
    }
    let topics = BTreeSet::from_iter(topics.iter().map(|(name, numbers)| format!("{name}:{}", join(numbers, ","))));
    cell((!topics.is_empty()).then(|| join(topics, ";")))
}

fn state(group: &GroupDescription, verbose: bool) -> String {
    let row = [
        group.name.clone(),
        format!("{}  ({})", group.coordinator.address, group.coordinator.id),
        cell(Some(&group.assignor).filter(|name| !name.is_empty())),
        group.state.clone(),
        cell(group.epochs.map(|(epoch, _)| epoch)),
        cell(group.epochs.map(|(_, target)| target)),
        group.members.len().to_string(),
    ];
    let columns = [
        ("GROUP", Fit(15), true),
        ("COORDINATOR (ID)", Fit(25), true),
        ("ASSIGNMENT-STRATEGY", Fixed(20), true),
        ("STATE", Fixed(20), true),
        ("GROUP-EPOCH", Fixed(15), verbose),
        ("TARGET-ASSIGNMENT-EPOCH", Fixed(25), verbose),
        ("#MEMBERS", Fixed(0), true),
    ];
    show(columns, vec![row])
}

pub fn show<const N: usize>(columns: [Column; N], rows: Vec<[String; N]>) -> String {
    let shown =
        |row: [String; N]| row.into_iter().zip(&columns).filter_map(|(text, it)| it.2.then_some(text)).collect();
    let rows = Vec::from_iter(rows.into_iter().map(shown));
    let columns =
        Vec::from_iter(columns.iter().filter_map(|&(heading, width, shown)| shown.then_some((heading, width))));
    format!("\n{}", table::lines(&columns, &rows))
}

pub fn cell(value: Option<impl ToString>) -> String {
    value.map_or(MISSING.to_owned(), |value| value.to_string())
}
