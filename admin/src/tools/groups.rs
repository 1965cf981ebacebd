//! `kafka-groups.sh`.

use super::connect::{self, BOOTSTRAP_SERVER, COMMAND_CONFIG};
use super::consumer_groups::list::spelt;
use super::failure::Failure;
use super::options::{Opt, Options};
use super::table::{self, pad};
use super::{Tool, ToolContext, java};
use crate::GroupListing;

pub const TOOL: Tool = Tool {
    name: "groups",
    summary: "List groups of every type",
    example: "--list",
    commands: &[],
    options: &[LIST, GROUP_TYPE, PROTOCOL, CONSUMER, SHARE, STREAMS, BOOTSTRAP_SERVER, COMMAND_CONFIG],
    lacks: &[],
    failure_prefix: Some("Error while executing groups command : "),
    main: |options, context| Box::pin(main(options, context)),
};

const LIST: Opt = Opt::flag("list", "List the groups.");
const GROUP_TYPE: Opt =
    Opt::with_value("group-type", "type", "Only those of this type: classic, consumer, share or streams.");
const PROTOCOL: Opt =
    Opt::with_value("protocol", "protocol", "Only those of this protocol, such as consumer or connect.");
const CONSUMER: Opt = Opt::flag("consumer", "Only groups of consumers, classic or not.");
const SHARE: Opt = Opt::flag("share", "Only share groups.");
const STREAMS: Opt = Opt::flag("streams", "Only streams groups.");
const TYPES: &[&str] = &["Classic", "Consumer", "Share", "Streams"];

async fn main(options: &Options, context: &ToolContext) -> Result<(), Failure> {
    options.require(LIST)?;
    options.forbid(CONSUMER, &[GROUP_TYPE, PROTOCOL, SHARE, STREAMS])?;
    options.forbid(SHARE, &[GROUP_TYPE, PROTOCOL, STREAMS])?;
    options.forbid(STREAMS, &[GROUP_TYPE, PROTOCOL])?;
    let flagged = [SHARE, STREAMS].into_iter().find(|flag| options.has(*flag));
    let (kind, protocol) = (options.value(GROUP_TYPE)?.or(flagged.map(|flag| flag.name)), options.value(PROTOCOL)?);
    if kind.is_some_and(|kind| spelt(TYPES, kind).is_none()) {
        return Err(Failure::Usage("--group-type must be classic, consumer, share or streams".to_owned()));
    }
    let mut groups = connect::client(options, context).await?.list_groups().await?;
    java::sort_as_hash_map(&mut groups, java::DEFAULT_CAPACITY, |group| &group.name);
    groups.retain(|group| {
        kind.is_none_or(|kind| kind.eq_ignore_ascii_case(&group.kind))
            && protocol.is_none_or(|protocol| protocol == group.protocol_type)
            && (!options.has(CONSUMER) || ["", "consumer"].contains(&group.protocol_type.as_str()))
    });
    let row = |group: GroupListing| {
        [group.name, spelt(TYPES, &group.kind).unwrap_or("Unknown").to_owned(), group.protocol_type]
    };
    let rows = Vec::from_iter(groups.into_iter().map(row));
    let width = rows.iter().flatten().map(|cell| table::length(cell)).fold(20, usize::max);
    let heading = ["GROUP", "TYPE", "PROTOCOL"].map(|cell| pad(cell, width)).join(" ");
    let lines = rows.into_iter().map(|row| row.map(|cell| pad(&cell, width) + " ").concat() + "\n");
    Ok(context.console.print(format!("{heading}\n{}", String::from_iter(lines))).await?)
}
