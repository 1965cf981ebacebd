//! The options of `topics`, and which go together.

use crate::tools::connect::{BOOTSTRAP_SERVER, COMMAND_CONFIG};
use crate::tools::failure::Failure;
use crate::tools::options::{Opt, Options};

pub const CREATE: Opt = Opt::flag("create", "Create a topic.");
pub const ALTER: Opt = Opt::flag("alter", "Add partitions to the topics that match --topic.");
pub const DELETE: Opt = Opt::flag("delete", "Delete the topics that match --topic.");
pub const LIST: Opt = Opt::flag("list", "List the names of topics.");
pub const DESCRIBE: Opt =
    Opt::flag("describe", "Show topics' settings, and each partition's leader, replicas and ISR.");
pub const TOPIC: Opt = Opt::with_value("topic", "topic", "The topic. Except with --create, a regular expression.");
pub const TOPIC_ID: Opt = Opt::with_value("topic-id", "id", "Describe the topic that has this id.");
pub const PARTITIONS: Opt = Opt::with_value(
    "partitions",
    "count",
    "How many partitions the topic is to have. When creating, the cluster has a default.",
);
pub const REPLICATION_FACTOR: Opt = Opt::with_value(
    "replication-factor",
    "count",
    "How many replicas each partition has. By default, the cluster decides.",
);
pub const REPLICA_ASSIGNMENT: Opt = Opt::with_value(
    "replica-assignment",
    "1:2,2:3,...",
    "The brokers of each partition, leader first: colons between brokers, commas between partitions.",
);
pub const CONFIG: Opt = Opt::with_value(
    "config",
    "name=value",
    "A setting for the new topic, such as retention.ms=60000. May be repeated.",
);
pub const DELETE_CONFIG: Opt =
    Opt::with_value("delete-config", "name", "Ignored with a warning, as it has been since Kafka 4.0.");
pub const IF_EXISTS: Opt =
    Opt::flag("if-exists", "When altering, deleting or describing, succeed even if there is no such topic.");
pub const IF_NOT_EXISTS: Opt = Opt::flag("if-not-exists", "When creating, succeed even if the topic exists.");
pub const EXCLUDE_INTERNAL: Opt =
    Opt::flag("exclude-internal", "When listing or describing, leave out Kafka's own topics.");
pub const UNDER_REPLICATED: Opt =
    Opt::flag("under-replicated-partitions", "Describe only partitions with a replica outside the ISR.");
pub const UNDER_MIN_ISR: Opt =
    Opt::flag("under-min-isr-partitions", "Describe only partitions whose ISR is smaller than min.insync.replicas.");
pub const AT_MIN_ISR: Opt = Opt::flag(
    "at-min-isr-partitions",
    "Describe only partitions whose ISR is exactly as large as min.insync.replicas.",
);
pub const UNAVAILABLE: Opt = Opt::flag("unavailable-partitions", "Describe only partitions that have no leader.");
pub const WITH_OVERRIDES: Opt = Opt::flag(
    "topics-with-overrides",
    "Describe only topics with a setting that is not the default, and not their partitions.",
);
pub const PAGE: Opt = Opt::with_value(
    "partition-size-limit-per-response",
    "count",
    "When describing, how many partitions to ask for at a time. The default is 2000.",
);

pub const ALL: &[Opt] = &[
    CREATE,
    ALTER,
    DELETE,
    LIST,
    DESCRIBE,
    TOPIC,
    TOPIC_ID,
    PARTITIONS,
    REPLICATION_FACTOR,
    REPLICA_ASSIGNMENT,
    CONFIG,
    IF_EXISTS,
    IF_NOT_EXISTS,
    EXCLUDE_INTERNAL,
    UNDER_REPLICATED,
    UNDER_MIN_ISR,
    AT_MIN_ISR,
    UNAVAILABLE,
    WITH_OVERRIDES,
    PAGE,
    DELETE_CONFIG,
    BOOTSTRAP_SERVER,
    COMMAND_CONFIG,
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Create,
    Alter,
    Delete,
    List,
    Describe,
}

const ACTIONS: [(Opt, Action); 5] = [
    (CREATE, Action::Create),
    (ALTER, Action::Alter),
    (DELETE, Action::Delete),
    (LIST, Action::List),
    (DESCRIBE, Action::Describe),
];

/// Options that go only with certain actions.
const ONLY_WITH: &[(&[Opt], &[Action])] = &[
    (&[CONFIG, REPLICATION_FACTOR, IF_NOT_EXISTS], &[Action::Create]),
    (&[PARTITIONS, REPLICA_ASSIGNMENT], &[Action::Create, Action::Alter]),
    (&[UNDER_REPLICATED, UNDER_MIN_ISR, AT_MIN_ISR, UNAVAILABLE, WITH_OVERRIDES], &[Action::Describe]),
    (&[IF_EXISTS], &[Action::Alter, Action::Delete, Action::Describe]),
    (&[EXCLUDE_INTERNAL], &[Action::List, Action::Describe]),
];

/// The action that was asked for, if the other options suit it.
pub fn check(options: &Options) -> Result<Action, Failure> {
    let usage = |message: &str| Err(Failure::Usage(message.to_owned()));
    let mut chosen = ACTIONS.into_iter().filter(|(flag, _)| options.has(*flag));
    let (Some((flag, action)), None) = (chosen.next(), chosen.next()) else {
        return usage("Command must include exactly one action: --list, --describe, --create, --alter or --delete");
    };
    match action {
        Action::Create | Action::Delete => options.require(TOPIC)?,
        Action::Alter if options.has(CONFIG) => {
            return usage("--alter only adds partitions. To change a setting, use `tercet configs --alter`.");
        }
        Action::Alter => options.require(TOPIC).and(options.require(PARTITIONS))?,
        Action::Describe if options.has(IF_EXISTS) && !options.has(TOPIC) && !options.has(TOPIC_ID) => {
            return usage("--topic or --topic-id is required to describe a topic");
        }
        Action::Describe | Action::List => {}
    }
    for (limited, _) in ONLY_WITH.iter().filter(|(_, actions)| !actions.contains(&action)) {
        limited.iter().try_for_each(|option| options.forbid(*option, &[flag]))?;
    }
    if action == Action::Create {
        options.forbid(REPLICA_ASSIGNMENT, &[PARTITIONS, REPLICATION_FACTOR])?;
    }
    for filter in [UNDER_REPLICATED, UNDER_MIN_ISR, AT_MIN_ISR, UNAVAILABLE] {
        options.forbid(filter, &[WITH_OVERRIDES])?;
    }
    Ok(action)
}

#[cfg(test)]
pub fn parse(line: &str) -> Options {
    Options::parse(ALL, &line.split(' ').map(str::to_owned).collect::<Vec<_>>()).unwrap()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_that_do_not_go_together() {
        for (line, message) in [
            ("--create", r#"Missing required argument "[topic]""#),
            ("--list --if-exists", r#"Option "[if-exists]" can't be used with option "[list]""#),
            ("--describe --if-exists", "--topic or --topic-id is required to describe a topic"),
            (
                "--delete --topic t --exclude-internal",
                r#"Option "[exclude-internal]" can't be used with option "[delete]""#,
            ),
            (
                "--create --topic t --replica-assignment 1 --partitions 1",
                r#"Option "[replica-assignment]" can't be used with option "[partitions]""#,
            ),
            (
                "--describe --under-replicated-partitions --topics-with-overrides",
                r#"Option "[under-replicated-partitions]" can't be used with option "[topics-with-overrides]""#,
            ),
        ] {
            assert_eq!(check(&parse(line)), Err(Failure::Usage(message.to_owned())));
        }
        assert!(check(&parse("--create --list")).is_err());
        assert_eq!(check(&parse("--describe --unavailable-partitions --at-min-isr-partitions")), Ok(Action::Describe));
    }
}
