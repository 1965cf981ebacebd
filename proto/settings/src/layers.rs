//! Finds the value in force: the strongest source wins, and within a source the finest unit.

use std::borrow::Cow;
use std::time::Duration;

use crate::definition::Definition;
use crate::table::{self, BROKER};
use crate::value::Value;
use crate::{Layers, Overrides, Timing};

/// Where a value comes from, strongest first, numbered as in DescribeConfigs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Topic = 1,
    DynamicBroker = 2,
    DynamicDefaultBroker = 3,
    StaticBroker = 4,
    Default = 5,
    /// These are as strong as a topic's, and never compared.
    Logger = 6,
    ClientMetrics = 7,
    Group = 8,
}

impl Source {
    pub fn code(self) -> i8 {
        self as i8
    }
}

/// What one source says about a broker setting.
pub(crate) struct Candidate<'a> {
    pub definition: &'static Definition,
    pub text: Cow<'a, str>,
    pub source: Source,
    unit_ms: i64,
}

impl<'a> Layers<'a> {
    /// All that the sources say about a broker setting, under any of its names, strongest first.
    pub(crate) fn candidates(&self, name: &'static str) -> Vec<Candidate<'a>> {
        let alone = [(name, 1)];
        let mut found = Vec::new();
        for &(name, unit_ms) in table::unit_family(name).unwrap_or(&alone) {
            let definition = &BROKER[name];
            let given = |overrides: &'a Overrides| overrides.get(name).map(Cow::from);
            let texts = [
                (Source::DynamicBroker, given(self.broker)),
                (Source::DynamicDefaultBroker, given(self.cluster)),
                (Source::StaticBroker, given(&self.fixed.overrides)),
                (Source::Default, self.default_of(definition)),
            ];
            let said = texts.into_iter().filter_map(|(source, text)| Some((source, text?)));
            found.extend(said.map(|(source, text)| Candidate { definition, text, source, unit_ms }));
        }
        found.sort_by_key(|candidate| candidate.source);
        found
    }

    /// For a family of names, the value is in milliseconds.
    pub(crate) fn broker_value(&self, name: &'static str) -> Reading {
        let value = self.candidates(name).iter().find_map(|candidate| {
            Some(match Value::parse(candidate.definition.kind, &candidate.text).ok()? {
                // A negative number is a marker such as "no limit", and has no unit.
                Value::Integer(count) if count > 0 => Value::Integer(count.saturating_mul(candidate.unit_ms)),
                other => other,
            })
        });
        Reading { name, value }
    }

    pub(crate) fn topic_value(&self, own: &Overrides, definition: &Definition) -> Reading {
        let parse = |text: &str| Value::parse(definition.kind, text).ok();
        let value = own.get(definition.name).and_then(|text| parse(text)).or_else(|| match definition.broker_name {
            Some(name) => self.broker_value(name).value,
            None => parse(definition.default?),
        });
        Reading { name: definition.name, value }
    }

    fn default_of(&self, definition: &Definition) -> Option<Cow<'static, str>> {
        let listed = match self.fixed.timing {
            Timing::Fast => definition.fast_default.or(definition.default),
            Timing::Kafka => definition.default,
        }?;
        let brokers = i64::from(self.fixed.brokers.max(1));
        // Shortening a timeout also shortens the wait that has to fit inside it.
        let fit_inside = |timeout| Some((self.broker_value(timeout).long() / 4).clamp(1, listed.parse().ok()?));
        let at_least = |min| Some(self.broker_value(min).long().max(listed.parse().ok()?));
        let derived = match definition.name {
            "default.replication.factor"
            | "offsets.topic.replication.factor"
            | "share.coordinator.state.topic.replication.factor"
            | "transaction.state.log.replication.factor" => brokers.min(3),
            "min.insync.replicas" | "transaction.state.log.min.isr" | "share.coordinator.state.topic.min.isr" => {
                brokers.min(2)
            }
            "replica.fetch.wait.max.ms" => fit_inside("replica.lag.time.max.ms")?,
            "broker.heartbeat.interval.ms" => fit_inside("broker.session.timeout.ms")?,
            "group.consumer.heartbeat.interval.ms" => at_least("group.consumer.min.heartbeat.interval.ms")?,
            "group.consumer.assignment.interval.ms" => at_least("group.consumer.min.assignment.interval.ms")?,
            "group.share.heartbeat.interval.ms" => at_least("group.share.min.heartbeat.interval.ms")?,
            "group.share.assignment.interval.ms" => at_least("group.share.min.assignment.interval.ms")?,
            "group.streams.heartbeat.interval.ms" => at_least("group.streams.min.heartbeat.interval.ms")?,
            "group.streams.assignment.interval.ms" => at_least("group.streams.min.assignment.interval.ms")?,
            _ => return Some(listed.into()),
        };
        Some(derived.to_string().into())
    }
}

/// The value in force for one setting. Text that does not parse never gets this far, so asking for
/// the wrong type is a disagreement between a table and a field, and panics.
pub(crate) struct Reading {
    name: &'static str,
    pub value: Option<Value>,
}

impl Reading {
    pub fn flag(self) -> bool {
        let Some(Value::Boolean(flag)) = self.value else { panic!("{} is not a boolean", self.name) };
        flag
    }

    pub fn long(self) -> i64 {
        let Some(Value::Integer(number)) = self.value else { panic!("{} is not an integer", self.name) };
        number
    }

    pub fn double(self) -> f64 {
        let Some(Value::Double(number)) = self.value else { panic!("{} is not a double", self.name) };
        number
    }

    pub fn list(self) -> Vec<String> {
        let Some(Value::List(items)) = self.value else { panic!("{} is not a list", self.name) };
        items
    }

    pub fn text(self) -> Option<String> {
        self.value.map(|value| value.to_string())
    }

    pub fn int(self) -> i32 {
        i32::try_from(self.long()).unwrap_or(i32::MAX)
    }

    /// A negative number counts as zero.
    pub fn unsigned(self) -> u64 {
        u64::try_from(self.long()).unwrap_or(0)
    }

    pub fn size(self) -> usize {
        usize::try_from(self.unsigned()).unwrap_or(usize::MAX)
    }

    /// "No limit", and anything longer, becomes ten years, which can still be added to an instant.
    pub fn wait(self) -> Duration {
        const LONGEST: Duration = Duration::from_secs(10 * 365 * 86_400);
        u64::try_from(self.long()).map_or(LONGEST, Duration::from_millis).min(LONGEST)
    }
}
