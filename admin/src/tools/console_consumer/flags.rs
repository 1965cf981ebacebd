//! The options of `console-consumer`, and what they ask for.

use std::time::Duration;

use tercet_ids::{Offset, TopicPartition};
use tercet_settings::Overrides;

use crate::tools::connect::BOOTSTRAP_SERVER;
use crate::tools::failure::Failure;
use crate::tools::options::{Opt, Options};
use crate::tools::topic_filter::TopicFilter;
use crate::tools::{consumer_settings, java};
use crate::{ConsumerConfig, GroupConfig, Start};

pub const TOPIC: Opt = Opt::with_value("topic", "topic", "The topic to read.");
const INCLUDE: Opt = Opt::with_value("include", "regex", "In place of --topic, read every topic that matches.");
const PARTITION: Opt = Opt::with_value("partition", "number", "Read only this partition. By default, all.");
const OFFSET: Opt = Opt::with_value(
    "offset",
    "offset",
    "With --partition, where to start: a number, earliest, or the default, latest.",
);
const FROM_BEGINNING: Opt =
    Opt::flag("from-beginning", "Start with the oldest record, and not with the next to be written.");
const GROUP: Opt = Opt::with_value(
    "group",
    "group",
    "Share the partitions with this group's other members, start where it left off, and commit what is printed.",
);
pub const MAX_MESSAGES: Opt = Opt::with_value("max-messages", "count", "End after this many records.");
pub const TIMEOUT_MS: Opt = Opt::with_value("timeout-ms", "ms", "End once no record has come for this long.");
const ISOLATION_LEVEL: Opt =
    Opt::with_value("isolation-level", "level", "read_committed, or the default, read_uncommitted.");
pub const FORMATTER_PROPERTY: Opt = Opt::with_value(
    "formatter-property",
    "name=value",
    "How to print a record: print.timestamp, print.partition, print.offset, print.delivery, print.epoch, \
     print.headers, print.key, print.value, key.separator, line.separator, headers.separator, null.literal, \
     key.deserializer, value.deserializer, headers.deserializer. May be repeated.",
);
pub const FORMATTER_CONFIG: Opt = Opt::with_value("formatter-config", "file", "A properties file of the same.");
pub const FORMATTER: Opt = Opt::with_value(
    "formatter",
    "class",
    "org.apache.kafka.tools.consumer.DefaultMessageFormatter, or in that package NoOpMessageFormatter, or for the \
     internal topics OffsetsMessageFormatter, GroupMetadataMessageFormatter, TransactionLogMessageFormatter, \
     ShareGroupMessageFormatter or group.share.ShareGroupStateMessageFormatter.",
);
pub const KEY_DESERIALIZER: Opt = Opt::with_value(
    "key-deserializer",
    "class",
    "org.apache.kafka.common.serialization.StringDeserializer, or its like for Short, Integer, Long, Float, \
     Double, Boolean or Bytes.",
);
pub const VALUE_DESERIALIZER: Opt = Opt::with_value("value-deserializer", "class", "The same, for values.");
pub const SKIP_ON_ERROR: Opt = Opt::flag("skip-message-on-error", "Go on past a record that cannot be deserialized.");
pub const SYSTEST_EVENTS: Opt = Opt::flag("enable-systest-events", "Print shutdown_complete at the end.");
pub const COMMAND_PROPERTY: Opt = Opt::with_value(
    "command-property",
    "name=value",
    "A setting of the consumer, such as auto.offset.reset=earliest. May be repeated.",
);
pub const COMMAND_CONFIG: Opt = Opt::with_value("command-config", "file", "A properties file of the same.");
pub const PROPERTY: Opt = Opt::with_value("property", "name=value", "Deprecated name of --formatter-property.");
pub const CONSUMER_PROPERTY: Opt =
    Opt::with_value("consumer-property", "name=value", "Deprecated name of --command-property.");
pub const CONSUMER_CONFIG: Opt = Opt::with_value("consumer.config", "file", "Deprecated name of --command-config.");

pub const ALL: &[Opt] = &[
    TOPIC,
    INCLUDE,
    PARTITION,
    OFFSET,
    FROM_BEGINNING,
    GROUP,
    MAX_MESSAGES,
    TIMEOUT_MS,
    ISOLATION_LEVEL,
    FORMATTER_PROPERTY,
    FORMATTER_CONFIG,
    FORMATTER,
    KEY_DESERIALIZER,
    VALUE_DESERIALIZER,
    SKIP_ON_ERROR,
    SYSTEST_EVENTS,
    COMMAND_PROPERTY,
    COMMAND_CONFIG,
    PROPERTY,
    CONSUMER_PROPERTY,
    CONSUMER_CONFIG,
    BOOTSTRAP_SERVER,
];

pub const LACKS: &[Opt] = &[Opt::flag("whitelist", "Kafka 4.0 removed it. Use --include.")];

/// Beside those of every consumer.
pub const SETTINGS: &[&str] = &["allow.auto.create.topics", "exclude.internal.topics"];

/// Which partitions to read.
pub enum Selection {
    Partition(TopicPartition),
    Topic(String),
    Matching(TopicFilter),
}

impl Selection {
    pub fn read(options: &Options) -> Result<Self, Failure> {
        let usage = |message: &str| Err(Failure::Usage(message.to_owned()));
        options.forbid(FROM_BEGINNING, &[OFFSET])?;
        match (options.value(TOPIC)?, options.value(INCLUDE)?, options.parsed(PARTITION)?) {
            (Some(_), Some(_), _) | (None, None, _) => usage("Exactly one of --include/--topic is required."),
            (None, _, Some(_)) => usage("The topic is required when partition is specified."),
            (_, _, None) if options.has(OFFSET) => usage("The partition is required when offset is specified."),
            (Some(topic), _, Some(partition)) => Ok(Self::Partition(TopicPartition::new(topic, partition))),
            (Some(topic), _, None) => Ok(Self::Topic(topic.to_owned())),
            (_, Some(pattern), None) => Ok(Self::Matching(TopicFilter::exact(pattern)?)),
        }
    }
}

pub struct Reading {
    pub consumer: ConsumerConfig,
    /// Its group has no name unless one was given.
    pub member: GroupConfig,
    pub start: Start,
    pub creates_topic: bool,
    pub reads_internal: bool,
    pub limits: Limits,
}

impl Reading {
    pub fn read(options: &Options, settings: &Overrides) -> Result<Self, Failure> {
        let (group, from_beginning) = (group_name(options, settings)?, options.has(FROM_BEGINNING));
        let mut settings = settings.clone();
        if from_beginning {
            let reset = settings.entry("auto.offset.reset".to_owned()).or_insert_with(|| "earliest".to_owned()).trim();
            if reset != "earliest" {
                return Err(Failure::Usage(format!(
                    "Can't simultaneously specify --from-beginning and 'auto.offset.reset={reset}', please \
                     remove one option"
                )));
            }
        }
        settings.extend(options.value(ISOLATION_LEVEL)?.map(|level| ("isolation.level".to_owned(), level.to_owned())));
        let text = |name: &str| settings.get(name).map(String::as_str);
        let member = consumer_settings::group(group.unwrap_or_default(), &settings)?;
        let reset = member.consumer.reset;
        let start = match options.value(OFFSET)? {
            Some(offset) => start_at(offset)?,
            // With --partition, Kafka's tool goes to the end whatever auto.offset.reset says.
            None if (options.has(PARTITION) || group.is_some()) && !from_beginning => Start::Latest,
            None => {
                reset.ok_or_else(|| Failure::Usage("auto.offset.reset=none needs --partition or --group".to_owned()))?
            }
        };
        Ok(Self {
            consumer: member.consumer.clone(),
            member,
            start,
            creates_topic: text("allow.auto.create.topics").is_none_or(java::is_true),
            reads_internal: !text("exclude.internal.topics").is_none_or(java::is_true),
            limits: Limits::read(options)?,
        })
    }
}

/// When to end.
pub struct Limits {
    pub records_max: u64,
    pub patience: Duration,
}

impl Limits {
    pub fn read(options: &Options) -> Result<Self, Failure> {
        let count = options.parsed::<i32>(MAX_MESSAGES)?.filter(|&count| count != -1);
        let ms = options.parsed::<i64>(TIMEOUT_MS)?.and_then(|ms| ms.try_into().ok());
        Ok(Self {
            records_max: count.map_or(u64::MAX, |count| count.try_into().unwrap_or(0)),
            patience: ms.map_or(Duration::MAX, Duration::from_millis),
        })
    }
}

pub fn group_name<'a>(options: &'a Options, settings: &'a Overrides) -> Result<Option<&'a str>, Failure> {
    let usage = |message: String| Err(Failure::Usage(message));
    match (options.value(GROUP)?, settings.get("group.id").map(|name| name.trim())) {
        (Some(flag), Some(property)) if flag != property => {
            usage(format!("--group and group.id do not match: '{flag}' and '{property}'"))
        }
        (None, None) => Ok(None),
        _ if options.has(PARTITION) => usage("Options group and partition cannot be specified together.".to_owned()),
        (Some(""), _) | (_, Some("")) => usage("The name of a group cannot be empty.".to_owned()),
        (flag, property) => Ok(flag.or(property)),
    }
}

fn start_at(text: &str) -> Result<Start, Failure> {
    match (text.to_lowercase().as_str(), text.parse()) {
        ("earliest", _) => Ok(Start::Earliest),
        ("latest", _) => Ok(Start::Latest),
        (_, Ok(offset @ 0..)) => Ok(Start::At(Offset(offset))),
        _ => Err(Failure::Usage(format!(
            "The provided offset value '{text}' is incorrect. Valid values are 'earliest', 'latest', or a \
             non-negative long."
        ))),
    }
}

/// What Kafka's tool prints, on standard output, if the old spelling was used.
pub fn deprecation(options: &Options, current: Opt, old: Opt) -> String {
    if !options.has(old) {
        return String::new();
    }
    format!(
        "Option --{} is deprecated and will be removed in a future version. Use --{} instead.\n",
        old.name, current.name
    )
}
