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
const ENTITY_TYPE: Opt =
    Opt::with_value("entity-type", "type", "topics, groups, brokers, broker-loggers or client-metrics.");
const ENTITY_NAME: Opt = Opt::with_value("entity-name", "name", "The topic's or group's name, or the broker's id.");
const ENTITY_DEFAULT: Opt = Opt::flag("entity-default", "With --entity-type brokers, the defaults of all brokers.");
const TOPIC: Opt = Opt::with_value("topic", "name", "Short for --entity-type topics --entity-name NAME.");
const GROUP: Opt = Opt::with_value("group", "name", "Short for --entity-type groups --entity-name NAME.");
const BROKER: Opt = Opt::with_value("broker", "id", "Short for --entity-type brokers --entity-name ID.");
const BROKER_LOGGER: Opt =
    Opt::with_value("broker-logger", "id", "Short for --entity-type broker-loggers --entity-name ID.");
const CLIENT_METRICS: Opt =
    Opt::with_value("client-metrics", "name", "Short for --entity-type client-metrics --entity-name NAME.");
const BROKER_DEFAULTS: Opt = Opt::flag("broker-defaults", "Short for --entity-type brokers --entity-default.");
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
    ADD_CONFIG,
    ADD_CONFIG_FILE,
    DELETE_CONFIG,
    BOOTSTRAP_SERVER,
    COMMAND_CONFIG,
];

const ONLY: &str = "there are no users or quotas.";
pub const LACKS: &[Opt] = &[
    Opt::flag("client", ONLY),
    Opt::flag("client-defaults", ONLY),
    Opt::flag("user", ONLY),
    Opt::flag("user-defaults", ONLY),
    Opt::flag("ip", ONLY),
    Opt::flag("ip-defaults", ONLY),
    BOOTSTRAP_CONTROLLER,
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Task {
    Alter(ConfigResource),
    Describe(ConfigResource),
    DescribeTopics,
    DescribeBrokers,
    DescribeGroups,
    DescribeClientMetrics,
}

pub fn check(options: &Options) -> Result<Task, Failure> {
    if options.has(ALTER) == options.has(DESCRIBE) {
        return usage("Command must include exactly one action: --describe, --alter");
    }
    options.forbid(DESCRIBE, &[ADD_CONFIG, DELETE_CONFIG])?;
    let (kind, name) = entity(options)?;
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
                "Invalid entity type {kind}, the entity type must be one of topics, brokers, groups, broker-loggers, client-metrics"
            ));
        }
    };
    if options.has(DESCRIBE) {
        return Ok(Task::Describe(resource));
    }
    options.forbid(ADD_CONFIG, &[ADD_CONFIG_FILE])?;
    if ![ADD_CONFIG, ADD_CONFIG_FILE, DELETE_CONFIG].into_iter().any(|option| options.has(option)) {
        return usage(
            "At least one of --add-config, --add-config-file, or --delete-config must be specified with --alter",
        );
    }
    Ok(Task::Alter(resource))
}

/// The type and the name, which for the default is empty.
fn entity(options: &Options) -> Result<(&str, Option<&str>), Failure> {
    let mut short = Vec::new();
    short.extend(options.value(TOPIC)?.map(|name| ("topics", Some(name))));
    short.extend(options.value(GROUP)?.map(|name| ("groups", Some(name))));
    short.extend(options.value(BROKER)?.map(|id| ("brokers", Some(id))));
    short.extend(options.value(BROKER_LOGGER)?.map(|id| ("broker-loggers", Some(id))));
    short.extend(options.value(CLIENT_METRICS)?.map(|name| ("client-metrics", Some(name))));
    short.extend(options.has(BROKER_DEFAULTS).then_some(("brokers", Some(""))));
    let is_long = [ENTITY_TYPE, ENTITY_NAME, ENTITY_DEFAULT].into_iter().any(|option| options.has(option));
    options.forbid(ENTITY_NAME, &[ENTITY_DEFAULT])?;
    match (&short[..], options.value(ENTITY_TYPE)?) {
        ([], None) => usage("At least one entity type must be specified"),
        ([], Some(kind)) => Ok((kind, options.value(ENTITY_NAME)?.or(options.has(ENTITY_DEFAULT).then_some("")))),
        _ if is_long => {
            usage("--entity-{type,name,default} should not be used in conjunction with specific entity flags")
        }
        ([only], _) => Ok(*only),
        _ => usage("Only one entity may be specified"),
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
