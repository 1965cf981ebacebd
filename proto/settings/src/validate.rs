//! Checks settings on their way in, so that all that is stored is valid and in parsed form.

use crate::table::{self, BROKER, LISTENER_PREFIX, RESERVED, TOPIC, is_placing};
use crate::{Layers, Overrides, SettingError, StaticSettings, Timing, Type, client_metrics, topic_name_for};

/// Pairs of waits of which the first must be the shorter, or healthy nodes would look dead.
const ORDERED_WAITS: &[(&str, &str)] = &[
    ("replica.fetch.wait.max.ms", "replica.lag.time.max.ms"),
    ("replica.fetch.wait.max.ms", "replica.socket.timeout.ms"),
    ("broker.heartbeat.interval.ms", "broker.session.timeout.ms"),
];

/// How alike two names must be, from 0 to 1, for one to be offered in place of the other.
const NEAR_ENOUGH: f64 = 0.75;

const SEGMENT_BYTES: &str = "segment.bytes";
/// Kafka's floor before 4.0, which the tutorials were written for.
const TINY_SEGMENT_MIN: i32 = 14;

impl StaticSettings {
    /// Checks the broker settings that a user gave.
    pub fn new(timing: Timing, brokers: u16, overrides: Overrides) -> Result<Self, SettingError> {
        let check = |(name, text): (&String, &String)| Ok((name.trim().to_owned(), check_static(name.trim(), text)?));
        let checked = Vec::from_iter(overrides.iter().map(check));
        let mut errors = Vec::from_iter(checked.iter().filter_map(|it| it.clone().err()));
        let overrides = checked.into_iter().flatten().collect();
        let settings = Self { timing, brokers, overrides, lenient: false };

        let layers = Layers::from(&settings);
        for &(shorter, longer) in ORDERED_WAITS {
            let (shorter_ms, longer_ms) = (layers.broker_value(shorter).long(), layers.broker_value(longer).long());
            if shorter_ms >= longer_ms {
                errors.push(SettingError::WaitsOutOfOrder { shorter, shorter_ms, longer, longer_ms });
            }
        }
        errors.extend(check_compaction_lags(layers, &Overrides::new()).err());
        errors.extend(layers.mistakes_in_group_defaults());
        SettingError::all(errors).map(|()| settings)
    }
}

/// Checks a topic's own settings, and returns them in parsed form.
pub fn validate_topic(own: &Overrides) -> Result<Overrides, SettingError> {
    if let Some(name) = own.keys().find(|name| table::topic(name).is_none()) {
        return Err(SettingError::UnknownTopicSetting { name: name.clone() });
    }
    let mut parsed = Overrides::new();
    for definition in TOPIC {
        if let Some(text) = own.get(definition.name) {
            parsed.insert(definition.name.to_owned(), definition.check(text)?.to_string());
        }
    }
    check_compaction_lags(Layers::from(&StaticSettings::default()), &parsed)?;
    if parsed.get("remote.storage.enable").is_some_and(|enabled| enabled == "true") {
        return Err(SettingError::NoTieredStorage);
    }
    Ok(parsed)
}

impl StaticSettings {
    /// The topic setting that `name` means on this cluster, in whatever units.
    pub fn stored_topic_name<'a>(&self, name: &'a str) -> &'a str {
        topic_name_for(name).filter(|_| self.lenient).unwrap_or(name)
    }

    /// The name to give a value under. One in other units keeps its own until validation converts it.
    pub fn topic_setting_name<'a>(&self, name: &'a str) -> &'a str {
        let other_units = table::unit_family(name).is_some_and(|family| family[0].0 != name);
        if other_units { name } else { self.stored_topic_name(name) }
    }

    /// As [`validate_topic`], allowing what a lenient cluster allows. A value in `stored` stays
    /// allowed, so that a topic made on a lenient cluster can still be altered on a strict one.
    pub fn validate_topic(&self, own: &Overrides, stored: &Overrides) -> Result<Overrides, SettingError> {
        let stored_as = |name: &str, text: &str| match self.lenient {
            true => as_topic_setting(name, text),
            false => (name.into(), text.into()),
        };
        // A broker's name for a setting is never the stored one, so it is the later word.
        let (aliases, proper): (Vec<_>, Vec<_>) = own.iter().partition(|(name, _)| table::topic(name).is_none());
        let mut own: Overrides = proper.into_iter().chain(aliases).map(|(name, text)| stored_as(name, text)).collect();
        let tiny = own.get(SEGMENT_BYTES).filter(|&text| self.lenient || stored.get(SEGMENT_BYTES) == Some(text));
        let tiny = tiny.and_then(|text| text.trim().parse::<i32>().ok()).filter(|&bytes| bytes >= TINY_SEGMENT_MIN);
        if tiny.is_some() {
            own.remove(SEGMENT_BYTES);
        }
        let mut parsed = validate_topic(&own)?;
        parsed.extend(tiny.map(|bytes| (SEGMENT_BYTES.to_owned(), bytes.to_string())));
        Ok(parsed)
    }
}

/// What a lenient cluster stores for a topic that is given a broker's name for a setting, perhaps in other units.
pub fn as_topic_setting(name: &str, text: &str) -> (String, String) {
    let unit = table::unit_family(name).and_then(|family| family.iter().find(|(member, _)| *member == name));
    match (topic_name_for(name), unit.zip(text.trim().parse::<i64>().ok())) {
        (Some(name), Some(((_, unit_ms), count @ 0..))) => (name.into(), count.saturating_mul(*unit_ms).to_string()),
        (Some(name), _) => (name.into(), text.into()),
        (None, _) => (name.into(), text.into()),
    }
}

/// Checks one broker setting by itself, and returns its value in parsed form.
pub fn check_static(name: &str, text: &str) -> Result<String, SettingError> {
    let definition = table::broker(name).filter(|_| !is_placing(name)).ok_or_else(|| not_a_broker_setting(name))?;
    definition.check(text).map(|value| value.to_string()).map_err(|error| match tercet_text::typing_hint(text) {
        Some(hint) => SettingError::Mistyped { error: error.into(), hint },
        None => error,
    })
}

/// Checks settings for one broker or all that are to change while they run, and returns them in parsed form.
pub fn validate_dynamic(given: &Overrides, is_for_all: bool) -> Result<Overrides, SettingError> {
    let refuse = |reason, is_wrong: &dyn Fn(&str) -> bool| {
        let names = Vec::from_iter(given.keys().map(String::as_str).filter(|name| is_wrong(name))).join(", ");
        if names.is_empty() { Ok(()) } else { Err(SettingError::NotDynamic { reason, names }) }
    };
    refuse("Cannot update these configs dynamically", &|name| {
        BROKER.get(name).is_some_and(|row| !row.dynamic) || RESERVED.iter().any(|(names, _)| names.contains(&name))
    })?;
    refuse("These security configs can be dynamically updated only per-listener using the listener prefix", &|name| {
        name.starts_with("ssl.") && BROKER.contains_key(name)
    })?;
    refuse("Cannot update these configs at default cluster level, broker id must be specified", &|name| {
        let of_listener = name.starts_with(LISTENER_PREFIX) && !name.contains(".max.connection");
        is_for_all && (of_listener || ["sasl.", "principal.", "cordoned."].iter().any(|it| name.starts_with(it)))
    })?;
    let check = |(name, text): (&String, &String)| {
        let definition = table::broker(name).ok_or_else(|| not_a_broker_setting(name))?;
        Ok((name.clone(), definition.check(text)?.to_string()))
    };
    given.iter().map(check).collect()
}

/// The built-in default of a topic or broker setting, if it is a list.
pub fn list_default(name: &str) -> Option<&'static str> {
    let definition = table::topic(name).or_else(|| table::broker(name)).or_else(|| client_metrics::setting(name));
    let definition = definition.filter(|row| row.kind == Type::List)?;
    Some(definition.default.unwrap_or(""))
}

/// The topic setting that a wrong name was probably meant to be.
pub fn nearest_topic_setting(name: &str) -> Option<&'static str> {
    let plain = plain(name);
    topic_name_for(&plain).or_else(|| nearest(&plain, TOPIC.iter().map(|topic| (topic.name, topic.name))))
}

/// What a new cluster stores as dynamic defaults. Eligible leader replicas are safe only if the
/// controller and all brokers agree on the min ISR, so Kafka moves it into the metadata (KIP-966).
pub fn initial_cluster_configs(fixed: &StaticSettings) -> Overrides {
    let name = "min.insync.replicas";
    Overrides::from([(name.to_owned(), Layers::from(fixed).broker_value(name).long().to_string())])
}

fn check_compaction_lags(layers: Layers<'_>, own: &Overrides) -> Result<(), SettingError> {
    let settings = layers.topic(own);
    let (min, max) = (settings.min_compaction_lag_ms, settings.max_compaction_lag_ms);
    if min > max { Err(SettingError::CompactionLags { min, max }) } else { Ok(()) }
}

fn not_a_broker_setting(name: &str) -> SettingError {
    if let Some(&(_, instead)) = RESERVED.iter().find(|(names, _)| names.contains(&name)) {
        return SettingError::Reserved { name: name.to_owned(), instead };
    }
    if let Some(topic) = table::topic(name) {
        return SettingError::TopicSettingOnBroker { name: topic.name, broker_name: topic.broker_name };
    }
    let by_topic_name = TOPIC.iter().filter_map(|topic| Some((topic.name, topic.broker_name?)));
    let nearest = nearest(&plain(name), BROKER.keys().map(|&known| (known, known)).chain(by_topic_name));
    SettingError::UnknownBrokerSetting { name: name.to_owned(), nearest }
}

/// Container images spell log.roll.ms as KAFKA_LOG_ROLL_MS.
fn plain(name: &str) -> String {
    name.trim().to_lowercase().replace(['_', '-'], ".").trim_start_matches("kafka.").to_owned()
}

/// The name that goes with the spelling most like `given`.
pub(crate) fn nearest(
    given: &str,
    spellings: impl Iterator<Item = (&'static str, &'static str)>,
) -> Option<&'static str> {
    // Comparing costs the product of the lengths, and a client chooses one of them.
    let likenesses = spellings.filter(|(spelling, _)| given.len() <= 2 * spelling.len());
    likenesses
        .map(|(spelling, name)| (strsim::normalized_damerau_levenshtein(given, spelling), name))
        .filter(|(likeness, _)| *likeness >= NEAR_ENOUGH)
        .max_by(|left, right| left.0.total_cmp(&right.0))
        .map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn overrides(pairs: &[(&str, &str)]) -> Overrides {
        pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect()
    }

    #[test]
    fn only_a_lenient_cluster_takes_broker_names_and_tiny_segments() {
        let (strict, none) = (StaticSettings::default(), Overrides::new());
        let lenient = StaticSettings { lenient: true, ..strict.clone() };
        let given = overrides(&[("log.segment.bytes", " 400"), ("log.retention.hours", "2")]);
        let stored = lenient.validate_topic(&given, &none).unwrap();
        assert_eq!(stored, overrides(&[("segment.bytes", "400"), ("retention.ms", "7200000")]));
        assert!(strict.validate_topic(&given, &none).is_err());
        assert!(strict.validate_topic(&stored, &none).is_err());
        assert_eq!(strict.validate_topic(&stored, &stored), Ok(stored));
        assert!(lenient.validate_topic(&overrides(&[("segment.bytes", "0")]), &none).is_err());
    }

    #[test]
    fn what_kafka_has_is_accepted_and_all_mistakes_are_told_together() {
        let check = |pairs| StaticSettings::new(Timing::Fast, 3, overrides(pairs));
        let taken = check(&[("num.io.threads", "16"), ("listener.name.out.plain.sasl.jaas.config", "secret")]).unwrap();
        assert_eq!(Vec::from_iter(taken.overrides.values()), ["secret", "16"]);
        let wrong = [("num.io.threads", "0"), ("num.io.treads", "1"), ("num.partitions", "\"3\""), ("node.id", "1")];
        let said = check(&wrong).unwrap_err().to_string();
        for part in ["4 settings", "at least 1", "did you mean num.io.threads?", "quotes", "decides node.id"] {
            assert!(said.contains(part), "{said}");
        }
    }

    #[test]
    fn a_near_name_is_offered_and_a_far_one_is_not() {
        assert_eq!(nearest_topic_setting("retention.m"), Some("retention.ms"));
        assert_eq!(nearest_topic_setting("KAFKA_LOG_ROLL_HOURS"), Some("segment.ms"));
        assert_eq!(nearest_topic_setting("colour"), None);
    }
}
