//! The options of `configs`, and what they ask for.

use tercet_ids::BrokerId;
use tercet_settings::Overrides;

use crate::ConfigResource;
use crate::tools::connect::{BOOTSTRAP_CONTROLLER, BOOTSTRAP_SERVER, COMMAND_CONFIG};
use crate::tools::failure::Failure;
use crate::tools::options::{Opt, Options};

pub const DESCRIBE: Opt = Opt::flag("describe", "Show what has been set on a topic or broker, or on each of them.");
pub const ALTER: Opt = Opt::flag("alter", "Change the settings of a topic, group or broker. They take effect at once.");
pub const EVERY_SETTING: Opt = Opt::flag("all", "When describing, show defaults and static settings too.");
const ENTITY_TYPE: Opt = Opt::with_value(
    "entity-type",
    "type",
    "topics, groups, brokers, broker-loggers, client-metrics, ips, users or clients. The last two may both be given.",
);
const ENTITY_NAME: Opt = Opt::with_value("entity-name", "name", "Its name, or the broker's id.");
const ENTITY_DEFAULT: Opt = Opt::flag("entity-default", "The defaults of all brokers, users, clients or ips.");
const TOPIC: Opt = Opt::with_value("topic", "name", "Short for --entity-type topics --entity-name NAME.");
const GROUP: Opt = Opt::with_value("group", "name", "Short for --entity-type groups --entity-name NAME.");
const BROKER: Opt = Opt::with_value("broker", "id", "Short for --entity-type brokers --entity-name ID.");
const BROKER_LOGGER: Opt =
    Opt::with_value("broker-logger", "id", "Short for --entity-type broker-loggers --entity-name ID.");
const CLIENT_METRICS: Opt =
    Opt::with_value("client-metrics", "name", "Short for --entity-type client-metrics --entity-name NAME.");
const BROKER_DEFAULTS: Opt = Opt::flag("broker-defaults", "Short for --entity-type brokers --entity-default.");
const USER: Opt = Opt::with_value("user", "name", "Short for --entity-type users --entity-name NAME.");
const USER_DEFAULTS: Opt = Opt::flag("user-defaults", "Short for --entity-type users --entity-default.");
const CLIENT: Opt = Opt::with_value("client", "id", "Short for --entity-type clients --entity-name ID.");
const CLIENT_DEFAULTS: Opt = Opt::flag("client-defaults", "Short for --entity-type clients --entity-default.");
const IP: Opt = Opt::with_value("ip", "address", "Short for --entity-type ips --entity-name ADDRESS.");
const IP_DEFAULTS: Opt = Opt::flag("ip-defaults", "Short for --entity-type ips --entity-default.");
pub const ADD_CONFIG: Opt = Opt::with_value(
    "add-config",
    "name=value,...",
    "Settings to make. Put a value that has commas in square brackets: cleanup.policy=[compact,delete].",
);
pub const ADD_CONFIG_FILE: Opt = Opt::with_value("add-config-file", "file", "A properties file of settings to make.");
pub const DELETE_CONFIG: Opt = Opt::with_value("delete-config", "name,...", "Settings to return to their defaults.");

pub const ALL: &[Opt] = &[
    DESCRIBE,
    ALTER,
    EVERY_SETTING,
    ENTITY_TYPE,
    ENTITY_NAME,
    ENTITY_DEFAULT,
    TOPIC,
    GROUP,
    BROKER,
    BROKER_DEFAULTS,
    BROKER_LOGGER,
    CLIENT_METRICS,
    USER,
    USER_DEFAULTS,
    CLIENT,
    CLIENT_DEFAULTS,
    IP,
    IP_DEFAULTS,
    ADD_CONFIG,
    ADD_CONFIG_FILE,
    DELETE_CONFIG,
    BOOTSTRAP_SERVER,
    COMMAND_CONFIG,
];

pub const LACKS: &[Opt] = &[BOOTSTRAP_CONTROLLER];

/// Types, each with its name, which for the default is empty.
pub type Entities<'a> = Vec<(&'a str, Option<&'a str>)>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Task<'a> {
    /// To describe or alter users, client ids or addresses.
    Clients(Entities<'a>),
    Alter(ConfigResource),
    Describe(ConfigResource),
    DescribeTopics,
    DescribeBrokers,
    DescribeGroups,
    DescribeClientMetrics,
}

pub fn check(options: &Options) -> Result<Task<'_>, Failure> {
    if options.has(ALTER) == options.has(DESCRIBE) {
        return usage("Command must include exactly one action: --describe, --alter");
    }
    options.forbid(DESCRIBE, &[ADD_CONFIG, DELETE_CONFIG])?;
    let entities = entities(options)?;
    let (kind, name) = entities[0];
    if ["users", "clients", "ips"].contains(&kind) {
        if options.has(ALTER) && entities.iter().any(|(_, name)| name.is_none()) {
            return usage(
                "An entity-name or default entity must be specified with --alter of users, clients, brokers or ips",
            );
        }
        return check_changes(options).map(|()| Task::Clients(entities));
    }
    let resource = match (kind, name) {
        ("topics", None) if options.has(DESCRIBE) => return Ok(Task::DescribeTopics),
        ("brokers", None) if options.has(DESCRIBE) => return Ok(Task::DescribeBrokers),
        ("groups", None) if options.has(DESCRIBE) => return Ok(Task::DescribeGroups),
        ("client-metrics", None) if options.has(DESCRIBE) => return Ok(Task::DescribeClientMetrics),
        ("client-metrics" | "broker-loggers", None | Some("")) => {
            return usage(&format!("An entity name must be specified for {kind}"));
        }
        ("client-metrics", Some(name)) => ConfigResource::ClientMetrics(name.to_owned()),
        ("topics", None | Some("")) => {
            return usage("A topic must be named; the defaults of topics are those of brokers");
        }
        ("brokers", None) => {
            return usage("An entity-name or default entity must be specified with --alter of brokers");
        }
        ("topics", Some(name)) => {
            tercet_settings::check_topic_name(name).map_err(|error| Failure::new(error.to_string()))?;
            ConfigResource::Topic(name.to_owned())
        }
        ("groups", None | Some("")) => return usage("A group must be named, with --group or --entity-name"),
        ("groups", Some(name)) => ConfigResource::Group(name.to_owned()),
        ("brokers", Some("")) => ConfigResource::Cluster,
        ("brokers" | "broker-loggers", Some(id)) => match id.parse() {
            Ok(id) if kind == "brokers" => ConfigResource::Broker(BrokerId(id)),
            Ok(id) => ConfigResource::Loggers(BrokerId(id)),
            Err(_) => {
                return usage(&format!(
                    "The entity name for {kind} must be a valid integer broker id, but it is: {id}"
                ));
            }
        },
        _ => {
            return usage(&format!(
                "Invalid entity type {kind}, the entity type must be one of topics, brokers, groups, broker-loggers, client-metrics, users, clients, ips"
            ));
        }
    };
    if options.has(DESCRIBE) {
        return Ok(Task::Describe(resource));
    }
    check_changes(options).map(|()| Task::Alter(resource))
}

fn check_changes(options: &Options) -> Result<(), Failure> {
    options.forbid(ADD_CONFIG, &[ADD_CONFIG_FILE])?;
    if options.has(ALTER) && ![ADD_CONFIG, ADD_CONFIG_FILE, DELETE_CONFIG].into_iter().any(|option| options.has(option))
    {
        return usage(
            "At least one of --add-config, --add-config-file, or --delete-config must be specified with --alter",
        );
    }
    Ok(())
}

/// There is at least one.
fn entities(options: &Options) -> Result<Entities<'_>, Failure> {
    let mut short = Vec::new();
    let flags = [
        ("topics", &[TOPIC][..]),
        ("groups", &[GROUP]),
        ("brokers", &[BROKER, BROKER_DEFAULTS]),
        ("broker-loggers", &[BROKER_LOGGER]),
        ("client-metrics", &[CLIENT_METRICS]),
        ("clients", &[CLIENT, CLIENT_DEFAULTS]),
        ("users", &[USER, USER_DEFAULTS]),
        ("ips", &[IP, IP_DEFAULTS]),
    ];
    for (kind, flags) in flags {
        short.extend(options.values_of(flags).map(|name| (kind, Some(name))));
    }
    let mut names = options.values_of(&[ENTITY_NAME, ENTITY_DEFAULT]);
    let long = Vec::from_iter(options.values(ENTITY_TYPE).map(|kind| (kind, names.next())));
    let has_more_names = names.next().is_some();
    if !short.is_empty() && (has_more_names || !long.is_empty()) {
        return usage("--entity-{type,name,default} should not be used in conjunction with specific entity flags");
    }
    let all = [short, long].concat();
    match all[..] {
        [] => usage("At least one entity type must be specified"),
        _ if has_more_names => usage("More entity names specified than entity types"),
        [_] | [("users", _), ("clients", _)] | [("clients", _), ("users", _)] => Ok(all),
        _ => usage("Only 'users' and 'clients' entity types may be specified together"),
    }
}

fn usage<T>(message: &str) -> Result<T, Failure> {
    Err(Failure::Usage(message.to_owned()))
}

/// Reads `a=1,b=[x,y]`.
pub fn pairs(list: &str) -> Result<Overrides, Failure> {
    let mut items = split_outside_brackets(list, ',');
    while !list.is_empty() && items.pop_if(|item| item.is_empty()).is_some() {}
    let pair = |item| match split_outside_brackets(item, '=')[..] {
        // Kafka takes every bracket out, and so would store another password than the one that was typed.
        [name, value]
            if name.trim().starts_with("SCRAM-")
                && let Some(inner) = value.trim().strip_prefix('[').and_then(|it| it.strip_suffix(']')) =>
        {
            Ok((name.trim().to_owned(), inner.to_owned()))
        }
        [name, value] => Ok((name.trim().to_owned(), value.replace(['[', ']'], "").trim().to_owned())),
        _ => Err(Failure::new(
            "Invalid entity config: all configs to be added must be in the format \"key=val\" or \
             \"key=[val1,val2]\" to group values which contain commas.",
        )),
    };
    items.into_iter().map(pair).collect()
}

/// To Kafka a separator is inside brackets if the next bracket is a closing one, so this reads from the right.
fn split_outside_brackets(text: &str, separator: char) -> Vec<&str> {
    let mut is_inside = false;
    let mut pieces = Vec::from_iter(text.rsplit(|letter| {
        if matches!(letter, '[' | ']') {
            is_inside = letter == ']';
        }
        letter == separator && !is_inside
    }));
    pieces.reverse();
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brackets_group_a_value() {
        let read = pairs("a = 1,b=[x, y=z],c=,").unwrap();
        assert_eq!(format!("{read:?}"), r#"{"a": "1", "b": "x, y=z", "c": ""}"#);
        for wrong in ["", "a", "a=b=c", "cleanup.policy=compact,delete"] {
            assert!(pairs(wrong).is_err(), "{wrong}");
        }
    }
}
