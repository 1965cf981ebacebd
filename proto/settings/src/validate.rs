//! Checks settings on their way in, so that all that is stored is valid and in parsed form.

use crate::table::{self, BROKER, RESERVED, TOPIC};
use crate::{Layers, Overrides, SettingError, StaticSettings, Timing};

/// Pairs of waits of which the first must be the shorter, or healthy nodes would look dead.
const ORDERED_WAITS: &[(&str, &str)] = &[
    ("replica.fetch.wait.max.ms", "replica.lag.time.max.ms"),
    ("replica.fetch.wait.max.ms", "replica.socket.timeout.ms"),
    ("broker.heartbeat.interval.ms", "broker.session.timeout.ms"),
];

/// How alike two names must be, from 0 to 1, for one to be offered in place of the other.
const NEAR_ENOUGH: f64 = 0.75;

impl StaticSettings {
    /// Checks the broker settings that a user gave.
    pub fn new(timing: Timing, brokers: u16, overrides: Overrides) -> Result<Self, SettingError> {
        let check = |(name, text): (String, String)| {
            let name = name.trim();
            let definition = BROKER.get(name).ok_or_else(|| not_a_broker_setting(name))?;
            Ok((name.to_owned(), definition.check(&text)?.to_string()))
        };
        let overrides = overrides.into_iter().map(check).collect::<Result<_, SettingError>>()?;
        let settings = Self { timing, brokers, overrides };

        let layers = Layers::from(&settings);
        for &(shorter, longer) in ORDERED_WAITS {
            let (shorter_ms, longer_ms) = (layers.broker_value(shorter).long(), layers.broker_value(longer).long());
            if shorter_ms >= longer_ms {
                return Err(SettingError::WaitsOutOfOrder { shorter, shorter_ms, longer, longer_ms });
            }
        }
        check_compaction_lags(layers, &Overrides::new())?;
        Ok(settings)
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
    // Container images spell log.roll.ms as KAFKA_LOG_ROLL_MS.
    let plain = name.to_lowercase().replace(['_', '-'], ".");
    let plain = plain.trim_start_matches("kafka.");
    let by_topic_name = TOPIC.iter().filter_map(|topic| Some((topic.name, topic.broker_name?)));
    let nearest = (BROKER.keys().map(|&known| (known, known)).chain(by_topic_name))
        .map(|(spelling, known)| (strsim::normalized_damerau_levenshtein(plain, spelling), known))
        .filter(|(likeness, _)| *likeness >= NEAR_ENOUGH)
        .max_by(|left, right| left.0.total_cmp(&right.0));
    SettingError::UnknownBrokerSetting { name: name.to_owned(), nearest: nearest.map(|(_, known)| known) }
}
