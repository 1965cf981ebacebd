//! The options of `reassign-partitions`, and which go together.

use crate::tools::connect::{BOOTSTRAP_CONTROLLER, BOOTSTRAP_SERVER, COMMAND_CONFIG};
use crate::tools::failure::Failure;
use crate::tools::options::{Opt, Options};

const GENERATE: Opt = Opt::flag("generate", "Propose a plan that spreads topics over brokers. Moves nothing.");
const EXECUTE: Opt = Opt::flag("execute", "Start the moves of a plan.");
const VERIFY: Opt = Opt::flag("verify", "Show how a plan stands. Once nothing is moving, lift the throttles.");
const CANCEL: Opt = Opt::flag("cancel", "Call off the moves of a plan, and lift the throttles.");
const LIST: Opt = Opt::flag("list", "List the moves in progress.");
pub const PLAN_FILE: Opt = Opt::with_value(
    "reassignment-json-file",
    "file",
    r#"The plan: {"partitions": [{"topic": "orders", "partition": 0, "replicas": [2, 3]}]}"#,
);
pub const TOPICS_FILE: Opt = Opt::with_value(
    "topics-to-move-json-file",
    "file",
    r#"With --generate, the topics: {"topics": [{"topic": "orders"}]}"#,
);
pub const BROKER_LIST: Opt = Opt::with_value("broker-list", "1,2,...", "With --generate, the brokers to use.");
pub const IGNORE_RACKS: Opt = Opt::flag("disable-rack-aware", "With --generate, take no notice of racks.");
pub const THROTTLE: Opt = Opt::with_value(
    "throttle",
    "bytes",
    "With --execute, the most that a broker sends or takes for moves each second.",
);
pub const ADDITIONAL: Opt =
    Opt::flag("additional", "With --execute, go ahead though moves are in progress, as to change their throttle.");
pub const KEEP_FACTOR: Opt = Opt::flag(
    "disallow-replication-factor-change",
    "With --execute, refuse a move that changes a partition's number of replicas.",
);
pub const PRESERVE_THROTTLES: Opt = Opt::flag("preserve-throttles", "With --verify or --cancel, lift no throttle.");

pub const ALL: &[Opt] = &[
    GENERATE,
    EXECUTE,
    VERIFY,
    CANCEL,
    LIST,
    PLAN_FILE,
    TOPICS_FILE,
    BROKER_LIST,
    IGNORE_RACKS,
    THROTTLE,
    ADDITIONAL,
    KEEP_FACTOR,
    PRESERVE_THROTTLES,
    BOOTSTRAP_SERVER,
    COMMAND_CONFIG,
];

const ONE_DIRECTORY: &str = "it is for moves between a broker's log directories, and a broker has only one.";
pub const LACKS: &[Opt] = &[
    BOOTSTRAP_CONTROLLER,
    Opt::flag("replica-alter-log-dirs-throttle", ONE_DIRECTORY),
    Opt::flag("timeout", ONE_DIRECTORY),
];

#[derive(Clone, Copy)]
pub enum Action {
    Generate,
    Execute,
    Verify,
    Cancel,
    List,
}

/// Each action, with the options that it needs and those that it allows.
const ACTIONS: [(Opt, Action, &[Opt], &[Opt]); 5] = [
    (GENERATE, Action::Generate, &[TOPICS_FILE, BROKER_LIST], &[IGNORE_RACKS]),
    (EXECUTE, Action::Execute, &[PLAN_FILE], &[THROTTLE, ADDITIONAL, KEEP_FACTOR]),
    (VERIFY, Action::Verify, &[PLAN_FILE], &[PRESERVE_THROTTLES]),
    (CANCEL, Action::Cancel, &[PLAN_FILE], &[PRESERVE_THROTTLES]),
    (LIST, Action::List, &[], &[]),
];

pub fn check(options: &Options) -> Result<Action, Failure> {
    let mut chosen = ACTIONS.into_iter().filter(|(flag, ..)| options.has(*flag));
    let (Some((flag, action, needed, allowed)), None) = (chosen.next(), chosen.next()) else {
        let message = "Command must include exactly one action: --generate, --execute, --verify, --cancel, --list";
        return Err(Failure::Usage(message.to_owned()));
    };
    needed.iter().try_for_each(|option| options.require(*option))?;
    let suitable = [needed, allowed, &[flag, BOOTSTRAP_SERVER, COMMAND_CONFIG]].concat();
    ALL.iter().filter(|option| !suitable.contains(option)).try_for_each(|option| options.forbid(*option, &[flag]))?;
    Ok(action)
}
