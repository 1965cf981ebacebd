//! `consumer-groups --list`.

use super::flags::{STATE, TYPE};
use crate::tools::failure::Failure;
use crate::tools::java;
use crate::tools::options::{Opt, Options};
use crate::tools::table::{self, Width};
use crate::{Client, Console, GroupListing};

const STATES: &[&str] =
    &["PreparingRebalance", "CompletingRebalance", "Stable", "Dead", "Empty", "Assigning", "Reconciling"];
const TYPES: &[&str] = &["Consumer", "Classic"];

pub async fn run(options: &Options, client: &Client, console: &Console) -> Result<(), Failure> {
    let (types, states) = (filter(options, TYPE, TYPES)?, filter(options, STATE, STATES)?);
    let mut groups = consumer_groups(client).await?;
    let passes = |filter: &[&str], value: &str| filter.is_empty() || spelt(filter, value).is_some();
    groups.retain(|group| passes(&types, &group.kind) && passes(&states, &group.state));
    java::sort_as_hash_map(&mut groups, java::DEFAULT_CAPACITY, |group| &group.name);
    if !options.has(TYPE) && !options.has(STATE) {
        return Ok(console.print(groups.iter().map(|group| format!("{}\n", group.name)).collect::<String>()).await?);
    }
    let longest = groups.iter().map(|group| table::length(&group.name)).fold(15, usize::max);
    let mut columns = vec![("GROUP", Width::Fixed(longest + 10))];
    columns.extend(options.has(TYPE).then_some(("TYPE", Width::Fixed(20))));
    columns.extend(options.has(STATE).then_some(("STATE", Width::Fixed(20))));
    let row = |group: GroupListing| {
        let kind = options.has(TYPE).then(|| spelt(TYPES, &group.kind).unwrap_or("Unknown").to_owned());
        [Some(group.name), kind, options.has(STATE).then_some(group.state)].into_iter().flatten().collect()
    };
    Ok(console.print(table::lines(&columns, &Vec::from_iter(groups.into_iter().map(row)))).await?)
}

/// Leaves out other users of the group protocol, such as Kafka Connect.
pub async fn consumer_groups(client: &Client) -> Result<Vec<GroupListing>, Failure> {
    let mut groups = client.list_groups().await.map_err(super::rethrown)?;
    groups.retain(|group| ["", "consumer"].contains(&group.protocol_type.as_str()));
    Ok(groups)
}

/// `--list` of the tools for share and streams groups.
pub async fn run_for_type(
    kind: &str,
    states: &[&'static str],
    options: &Options,
    client: &Client,
    console: &Console,
) -> Result<(), Failure> {
    let (states, mut groups) = (filter(options, STATE, states)?, of_type(kind, client).await?);
    groups.retain(|group| states.is_empty() || spelt(&states, &group.state).is_some());
    let text = match options.has(STATE) {
        true => {
            let rows = Vec::from_iter(groups.into_iter().map(|group| vec![group.name, group.state]));
            table::lines(&[("GROUP", Width::Fit(15)), ("STATE", Width::Fixed(0))], &rows)
        }
        false => groups.iter().map(|group| format!("{}\n", group.name)).collect(),
    };
    Ok(console.print(text).await?)
}

pub async fn of_type(kind: &str, client: &Client) -> Result<Vec<GroupListing>, Failure> {
    let mut groups = client.list_groups().await.map_err(super::rethrown)?;
    groups.retain(|group| group.kind.eq_ignore_ascii_case(kind));
    java::sort_as_hash_map(&mut groups, java::DEFAULT_CAPACITY, |group| &group.name);
    Ok(groups)
}

fn filter(options: &Options, option: Opt, known: &[&'static str]) -> Result<Vec<&'static str>, Failure> {
    let Some(list) = options.value(option)?.filter(|list| !list.is_empty()) else { return Ok(Vec::new()) };
    let name = option.name;
    let invalid = || Failure::Usage(format!("Invalid {name} list '{list}'. Valid {name}s are: {}", known.join(", ")));
    java::split(list, ',').into_iter().map(|item| spelt(known, item.trim()).ok_or_else(invalid)).collect()
}

pub fn spelt<'a>(known: &[&'a str], text: &str) -> Option<&'a str> {
    known.iter().copied().find(|name| name.eq_ignore_ascii_case(text))
}
