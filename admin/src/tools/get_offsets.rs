//! `kafka-get-offsets.sh`.

use std::ops::Range;

use tercet_ids::TopicPartition;

use super::connect::{BOOTSTRAP_SERVER, COMMAND_CONFIG};
use super::failure::Failure;
use super::options::{Opt, Options};
use super::topic_filter::TopicFilter;
use super::{Tool, ToolContext, connect, java};
use crate::OffsetSpec;

pub const TOOL: Tool = Tool {
    name: "get-offsets",
    summary: "Show where partitions start or end, or the offset for a time",
    example: "--topic orders --time earliest",
    commands: &[],
    options: &[TOPIC, PARTITIONS, TOPIC_PARTITIONS, TIME, EXCLUDE_INTERNAL, BOOTSTRAP_SERVER, COMMAND_CONFIG],
    lacks: &[],
    failure_prefix: None,
    main: |options, context| Box::pin(main(options, context)),
};

const TOPIC: Opt = Opt::with_value("topic", "regex", "The topics. By default, all.");
const PARTITIONS: Opt = Opt::with_value("partitions", "0,1,...", "The partitions. By default, all.");
const TOPIC_PARTITIONS: Opt = Opt::with_value(
    "topic-partitions",
    "a:1,b:0-3,c,d:5-,e:-3",
    "In place of --topic and --partitions: regular expressions, each with a partition or a range that leaves \
     out its end.",
);
const TIME: Opt = Opt::with_value(
    "time",
    "when",
    "latest or -1 (the default), earliest or -2, max-timestamp or -3, earliest-local or -4, latest-tiered or -5, \
     earliest-pending-upload or -6; or milliseconds since 1970, for the first record from then on, if there is one.",
);
const EXCLUDE_INTERNAL: Opt = Opt::flag("exclude-internal-topics", "Leave out Kafka's own topics.");

/// The names of the times -1, -2 and so on.
const TIME_NAMES: [&str; 6] =
    ["latest", "earliest", "max-timestamp", "earliest-local", "latest-tiered", "earliest-pending-upload"];
const EVERY_PARTITION: Range<i32> = 0..i32::MAX;

struct Rule {
    topics: TopicFilter,
    partitions: Vec<Range<i32>>,
}

async fn main(options: &Options, context: &ToolContext) -> Result<(), Failure> {
    options.forbid(TOPIC_PARTITIONS, &[TOPIC, PARTITIONS])?;
    let spec = offset_spec(options.value(TIME)?.unwrap_or("latest"))?;
    let rules = match options.value(TOPIC_PARTITIONS)? {
        Some(list) => java::split(list, ',').into_iter().map(Rule::parse).collect::<Result<_, _>>()?,
        None => vec![Rule::of(options.value(TOPIC)?.unwrap_or(".*"), options.value(PARTITIONS)?.unwrap_or_default())?],
    };
    let client = connect::client(options, context).await?;
    let metadata = client.metadata(None).await?;
    let mut partitions: Vec<TopicPartition> = (metadata.topics.values())
        .filter(|topic| !(topic.is_internal && options.has(EXCLUDE_INTERNAL)))
        .flat_map(|topic| topic.partitions.iter().map(|found| TopicPartition::new(&topic.name, found.partition)))
        .filter(|partition| rules.iter().any(|rule| rule.selects(partition)))
        .collect();
    if partitions.is_empty() {
        return Err(Failure::new("Could not match any topic-partitions with the specified filters"));
    }
    // As text, so that partition 10 comes before 2, as in Kafka.
    partitions.sort_by_cached_key(TopicPartition::to_string);

    let outcomes = client.offset_outcomes(&partitions, spec).await?;
    let mut lines = String::new();
    for (partition, outcome) in partitions.iter().filter_map(|partition| outcomes.get_key_value(partition)) {
        match outcome {
            Ok(Some(offset)) => lines += &format!("{}:{}:{offset}\n", partition.topic, partition.partition),
            Ok(None) => {}
            Err(error) => {
                let skipped = format!("Skip getting offsets for topic-partition {partition} due to error: {error}");
                context.console.eprintln(skipped).await;
            }
        }
    }
    Ok(context.console.print(lines).await?)
}

fn offset_spec(text: &str) -> Result<OffsetSpec, Failure> {
    let named = (1..).zip(TIME_NAMES).find_map(|(number, name)| (name == text).then_some(-number));
    match named.or_else(|| text.parse::<i64>().ok()) {
        Some(wall_ms @ 0..) => Ok(OffsetSpec::Timestamp(wall_ms)),
        Some(code) => Ok(OffsetSpec::Special(code)),
        None => Err(Failure::Usage(format!(
            "Malformed time argument {text}. Please use milliseconds since 1970, or one of {}",
            TIME_NAMES.join(", ")
        ))),
    }
}

impl Rule {
    fn of(topics: &str, list: &str) -> Result<Self, Failure> {
        let wrong = |_| {
            Failure::Usage(format!(
                "--partitions expects a comma separated list of numeric partition ids, but received: {list}"
            ))
        };
        let numbers = java::split(list, ',').into_iter().filter(|_| !list.is_empty());
        let one = |text: &str| text.parse().map(|number: i32| number..number.saturating_add(1)).map_err(wrong);
        let mut partitions = numbers.map(one).collect::<Result<Vec<_>, _>>()?;
        if partitions.is_empty() {
            partitions.push(EVERY_PARTITION);
        }
        Ok(Self { topics: TopicFilter::new(topics)?, partitions })
    }

    fn parse(text: &str) -> Result<Self, Failure> {
        let (topics, range) = text.split_once(':').unwrap_or((text, ""));
        let number = |digits: &str, default: i32| match digits.parse() {
            _ if digits.is_empty() => Ok(default),
            Ok(number) if !digits.starts_with(['+', '-']) => Ok(number),
            _ => Err(Failure::Usage(format!("Invalid rule specification: {text}"))),
        };
        let range = match range.split_once('-') {
            Some((start, end)) => number(start, 0)?..number(end, i32::MAX)?,
            None => number(range, 0)?..number(range, i32::MAX)?.saturating_add(1),
        };
        Ok(Self { topics: TopicFilter::new(if topics.is_empty() { ".*" } else { topics })?, partitions: vec![range] })
    }

    fn selects(&self, TopicPartition { topic, partition }: &TopicPartition) -> bool {
        self.partitions.iter().any(|range| range.contains(partition)) && self.topics.matches(topic)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_leaves_out_its_end() {
        let check = |text| {
            let rule = Rule::parse(text).ok()?;
            Some(Vec::from_iter((0..4).filter(|&number| rule.selects(&TopicPartition::new("t", number)))))
        };
        assert_eq!(check("t:1-3").unwrap(), [1, 2]);
        assert_eq!(check(":2-").unwrap(), [2, 3]);
        assert_eq!(check("t:-1").unwrap(), [0]);
        assert_eq!(check("t:3").unwrap(), [3]);
        assert_eq!(check("t:").unwrap(), [0, 1, 2, 3]);
        assert_eq!([check("t:1:2"), check("t:1--2"), check("t:99999999999")], [None, None, None]);
    }
}
