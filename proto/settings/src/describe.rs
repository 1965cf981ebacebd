//! Settings as DescribeConfigs reports them: each value with where it came from.

use std::collections::BTreeMap;
use std::fmt;

use crate::definition::Definition;
use crate::layers::Candidate;
use crate::table::{
    self, BROKER, INTERNAL_SEGMENT_BYTES, LISTENER_PREFIX, TOPIC, has_no_effect, is_placing, topic_name_for,
};
use crate::value::Value;
use crate::{FEATURES, Layers, Overrides, Source, Type, shown};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Described {
    pub name: &'static str,
    /// In parsed form, so `0.010` reads `0.01`.
    pub value: Option<String>,
    pub source: Source,
    pub kind: Type,
    pub read_only: bool,
    /// It is a password, and its values are left out.
    pub sensitive: bool,
    /// Strongest first.
    pub synonyms: Vec<Synonym>,
    pub documentation: &'static str,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Synonym {
    pub name: &'static str,
    pub value: String,
    pub source: Source,
}

/// A setting given at start-up that has no effect, because the cluster's metadata holds another value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outranked {
    pub given: Synonym,
    pub stored: Synonym,
}

impl Layers<'_> {
    /// Every topic setting, by name, for a topic that has `own` set on it.
    pub fn describe_topic(&self, own: &Overrides) -> Vec<Described> {
        let listed = TOPIC.iter().filter(|row| row.name != INTERNAL_SEGMENT_BYTES || own.contains_key(row.name));
        let describe = |definition: &Definition| {
            let value = self.topic_value(own, definition).text();
            let mut synonyms = definition.broker_name.map(|name| self.synonyms(name)).unwrap_or_default();
            if let Some(value) = value.clone().filter(|_| own.contains_key(definition.name)) {
                synonyms.insert(0, Synonym { name: definition.name, value, source: Source::Topic });
            }
            Described { read_only: false, ..described(definition, value, synonyms) }
        };
        listed.map(describe).collect()
    }

    /// The broker settings that Tercet obeys, by name.
    pub fn describe_broker(&self) -> Vec<Described> {
        let obeyed = |row: &&Definition| {
            !is_placing(row.name) && (topic_name_for(row.name).is_some() || !has_no_effect(row.name))
        };
        self.describe_each(BROKER.values().filter(obeyed))
    }

    /// The broker settings that Kafka lists, by name.
    pub fn describe_node(&self) -> Vec<Described> {
        let is_set = |name| [&self.fixed.overrides, self.cluster, self.broker].iter().any(|it| it.contains_key(name));
        let listed = |row: &&Definition| (!row.internal || is_set(row.name)) && !FEATURES.contains(&row.name);
        self.describe_each(BROKER.values().filter(listed))
    }

    /// Those that were set for one listener of a running broker, each with its whole name.
    pub fn describe_listeners(&self) -> Vec<(String, Described)> {
        let layers = [(self.cluster, Source::DynamicDefaultBroker), (self.broker, Source::DynamicBroker)];
        let all = layers.into_iter().flat_map(|(settings, source)| {
            settings.iter().filter(|(name, _)| name.starts_with(LISTENER_PREFIX)).filter_map(move |(name, value)| {
                let described = described(table::broker(name)?, Some(value.clone()), Vec::new());
                Some((name.clone(), Described { source, ..described }))
            })
        });
        Vec::from_iter(BTreeMap::from_iter(all))
    }

    fn describe_each(&self, rows: impl Iterator<Item = &'static Definition>) -> Vec<Described> {
        let describe = |definition: &Definition| {
            let synonyms = self.synonyms(definition.name);
            let value = synonyms.first().and_then(|first| Value::parse(definition.kind, &first.value).ok());
            described(definition, value.map(|value| value.to_string()), synonyms)
        };
        rows.map(describe).collect()
    }

    /// The settings given at start-up that lose to a different stored one.
    pub fn outranked(&self) -> Vec<Outranked> {
        let given = self.fixed.overrides.keys().filter_map(|name| BROKER.get(name.as_str()));
        let outranked = |definition: &Definition| {
            let mut synonyms = self.candidates(definition.name).into_iter().map(Synonym::from);
            let stored = synonyms.next().filter(|strongest| strongest.source < Source::StaticBroker)?;
            let given = synonyms.find(|next| next.source == Source::StaticBroker && next.name == definition.name)?;
            (stored.name != given.name || stored.value != given.value).then_some(Outranked { given, stored })
        };
        given.filter_map(outranked).collect()
    }

    /// Kafka starts the list at the first mention of `name` itself. So while only `log.roll.hours`
    /// is set, `log.roll.ms` and `segment.ms` have no synonyms, and claim to be defaults.
    pub(crate) fn synonyms(&self, name: &'static str) -> Vec<Synonym> {
        self.candidates(name).into_iter().map(Synonym::from).skip_while(|synonym| synonym.name != name).collect()
    }
}

pub(crate) fn described(definition: &Definition, value: Option<String>, synonyms: Vec<Synonym>) -> Described {
    let sensitive = definition.kind == Type::Password;
    Described {
        name: definition.name,
        value: value.filter(|_| !sensitive),
        source: synonyms.first().map_or(Source::Default, |strongest| strongest.source),
        kind: definition.kind,
        read_only: !definition.dynamic,
        sensitive,
        synonyms,
        documentation: definition.documentation,
    }
}

impl From<Candidate<'_>> for Synonym {
    fn from(candidate: Candidate<'_>) -> Self {
        let name = candidate.definition.name;
        Self { name, value: shown(name, &candidate.text).to_owned(), source: candidate.source }
    }
}

impl fmt::Display for Outranked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { given, stored } = self;
        write!(
            f,
            "{}={} has no effect: the cluster's metadata holds {}={}, which overrides it",
            given.name, given.value, stored.name, stored.value
        )
    }
}
