//! The options of `consumer-groups`, and which go together.

use crate::tools::connect::{BOOTSTRAP_SERVER, COMMAND_CONFIG};
use crate::tools::failure::Failure;
use crate::tools::options::{Opt, Options};

pub const LIST: Opt = Opt::flag("list", "List the groups.");
pub const DESCRIBE: Opt = Opt::flag("describe", "Show a group's offsets and lag, or its --members or --state.");
pub const DELETE: Opt = Opt::flag("delete", "Delete groups that have no members, with their offsets.");
pub const RESET_OFFSETS: Opt =
    Opt::flag("reset-offsets", "Move the offsets of groups that have no members. Without --execute, only a preview.");
pub const DELETE_OFFSETS: Opt = Opt::flag("delete-offsets", "Delete a group's offsets in each --topic.");
pub const GROUP: Opt = Opt::with_value("group", "group", "The group. May be repeated.");
pub const ALL_GROUPS: Opt = Opt::flag("all-groups", "In place of --group, every group.");
pub const TOPIC: Opt =
    Opt::with_value("topic", "topic[:0,1,...]", "The topic, or some of its partitions. May be repeated.");
pub const ALL_TOPICS: Opt = Opt::flag("all-topics", "Reset every partition in which the group has an offset.");
pub const OFFSETS: Opt = Opt::flag("offsets", "Describe offsets and lag. This is the default.");
pub const MEMBERS: Opt = Opt::flag("members", "Describe the members.");
pub const STATE: Opt = Opt::with_optional_value(
    "state",
    "states",
    "Describe the state and the coordinator. With --list, show states, and list only groups in those named.",
);
pub const TYPE: Opt =
    Opt::with_optional_value("type", "types", "With --list, show types, and list only groups of those named.");
pub const VERBOSE: Opt = Opt::flag("verbose", "Describe epochs and each member's partitions as well.");
pub const TO_EARLIEST: Opt = Opt::flag("to-earliest", "Reset to the start of the log.");
pub const TO_LATEST: Opt = Opt::flag("to-latest", "Reset to the end of the log.");
pub const TO_CURRENT: Opt = Opt::flag("to-current", "Keep the committed offset, or without one reset to the end.");
pub const TO_OFFSET: Opt = Opt::with_value("to-offset", "offset", "Reset to this offset, or the nearest in the log.");
pub const SHIFT_BY: Opt = Opt::with_value("shift-by", "count", "Move on by this many offsets, or back if negative.");
pub const TO_DATETIME: Opt = Opt::with_value(
    "to-datetime",
    "YYYY-MM-DDThh:mm:ss.sss",
    "Reset to the first record since then. In UTC, unless a zone such as +02:00 follows.",
);
pub const BY_DURATION: Opt =
    Opt::with_value("by-duration", "PnDTnHnMnS", "Reset to the first record since that long ago, such as PT15M.");
pub const FROM_FILE: Opt =
    Opt::with_value("from-file", "file", "Reset to the offsets in a CSV file: [group,]topic,partition,offset.");
pub const DRY_RUN: Opt = Opt::flag("dry-run", "Show the reset without making it.");
pub const EXECUTE: Opt = Opt::flag("execute", "Make the reset.");
pub const EXPORT: Opt = Opt::flag("export", "Print the reset as CSV, for --from-file.");
pub const VALIDATE_REGEX: Opt =
    Opt::with_value("validate-regex", "regex", "Say whether a member could subscribe with this.");
pub const TIMEOUT: Opt =
    Opt::with_value("timeout", "ms", "How long to keep trying each request. The default is 30000.");

pub const ALL: &[Opt] = &[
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
    TYPE,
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
    VALIDATE_REGEX,
    TIMEOUT,
    BOOTSTRAP_SERVER,
    COMMAND_CONFIG,
];

const TARGETS: &[Opt] = &[TO_EARLIEST, TO_LATEST, TO_CURRENT, TO_OFFSET, SHIFT_BY, TO_DATETIME, BY_DURATION, FROM_FILE];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    List,
    Describe,
    Delete,
    ResetOffsets,
    DeleteOffsets,
}

const ACTIONS: [(Opt, Action); 5] = [
    (LIST, Action::List),
    (DESCRIBE, Action::Describe),
    (DELETE, Action::Delete),
    (RESET_OFFSETS, Action::ResetOffsets),
    (DELETE_OFFSETS, Action::DeleteOffsets),
];

/// The action that was asked for, if the other options suit it.
pub fn check(options: &Options) -> Result<Action, Failure> {
    let usage = |message: &str| Err(Failure::Usage(message.to_owned()));
    let given = |these: &[Opt]| these.iter().filter(|option| options.has(**option)).count();
    let mut chosen = ACTIONS.into_iter().filter(|(flag, _)| options.has(*flag));
    let (Some((flag, action)), None) = (chosen.next(), chosen.next()) else {
        return usage(
            "Command must include exactly one action: --list, --describe, --delete, --reset-offsets, --delete-offsets",
        );
    };
    options.forbid(GROUP, &[ALL_GROUPS, LIST])?;
    options.forbid(DRY_RUN, &[EXECUTE])?;
    match action {
        Action::List => Ok(action),
        Action::DeleteOffsets => options.require(GROUP).map(|()| action),
        _ if given(&[GROUP, ALL_GROUPS]) == 0 => usage(&format!("--{} needs --group or --all-groups", flag.name)),
        Action::Describe if given(&[MEMBERS, OFFSETS, STATE]) > 1 => {
            usage("--describe takes at most one of --members, --offsets and --state")
        }
        Action::Describe if options.values(STATE).any(|value| !value.is_empty()) => {
            usage("With --describe, --state takes no value")
        }
        Action::ResetOffsets if given(TARGETS) != 1 => {
            let names = Vec::from_iter(TARGETS.iter().map(|option| option.name));
            usage(&format!("--reset-offsets takes exactly one of --{}", names.join(", --")))
        }
        _ => Ok(action),
    }
}

/// Whether the options that name `one` topic or `all` suit the action.
pub fn check_topics(options: &Options, action: Action, one: Opt, all: Opt) -> Result<(), Failure> {
    options.forbid(one, &[LIST, DESCRIBE, DELETE])?;
    match action {
        Action::DeleteOffsets if all == ALL_TOPICS || !options.has(all) => options.require(one),
        Action::ResetOffsets if ![one, all, FROM_FILE].into_iter().any(|option| options.has(option)) => {
            Err(Failure::Usage(format!("One of the reset scopes should be defined: --{}, --{}.", all.name, one.name)))
        }
        _ => Ok(()),
    }
}
