//! A group's settings: the broker's, and those that it has of its own.

use std::time::Duration;

use crate::definition::Definition;
use crate::table::BROKER;
use crate::{BrokerSettings, Described, Layers, Overrides, SettingError, Source, Synonym, Timing};

/// The settings in force for a consumer group.
#[derive(Clone, Debug, PartialEq)]
pub struct GroupSettings {
    pub session_timeout: Duration,
    pub heartbeat_interval: Duration,
    pub assignment_interval: Duration,
    /// The least time between two matchings of its regular expressions.
    pub regex_interval: Duration,
    pub size_max: usize,
    pub classic_size_max: usize,
    pub assignors: Vec<String>,
    pub upgrades: bool,
    pub downgrades: bool,
}

/// A setting that a group may have, and the broker's settings for its default and its bounds.
struct Own {
    name: &'static str,
    default: &'static str,
    min: &'static str,
    max: &'static str,
}

macro_rules! own {
    ($name:literal) => {
        Own {
            name: concat!("consumer.", $name),
            default: concat!("group.consumer.", $name),
            min: concat!("group.consumer.min.", $name),
            max: concat!("group.consumer.max.", $name),
        }
    };
}

const ASSIGNMENT_INTERVAL: Own = own!("assignment.interval.ms");
const HEARTBEAT_INTERVAL: Own = own!("heartbeat.interval.ms");
const SESSION_TIMEOUT: Own = own!("session.timeout.ms");
const OWN: [Own; 3] = [ASSIGNMENT_INTERVAL, HEARTBEAT_INTERVAL, SESSION_TIMEOUT];

impl GroupSettings {
    pub fn default_assignor(&self) -> &str {
        self.assignors.first().map_or("uniform", String::as_str)
    }
}

impl BrokerSettings {
    pub fn of_group(&self, own: Option<&Overrides>) -> GroupSettings {
        let wait = |setting: Own, default| {
            own.and_then(|own| own.get(setting.name)?.parse().ok()).map_or(default, Duration::from_millis)
        };
        GroupSettings {
            session_timeout: wait(SESSION_TIMEOUT, self.group.session_timeout),
            heartbeat_interval: wait(HEARTBEAT_INTERVAL, self.group.heartbeat_interval),
            assignment_interval: wait(ASSIGNMENT_INTERVAL, self.group.assignment_interval),
            ..self.group.clone()
        }
    }
}

impl Layers<'_> {
    pub(crate) fn group_defaults(&self) -> GroupSettings {
        let read = |name| self.broker_value(name);
        let policy = read("group.consumer.migration.policy").text().unwrap_or_default().to_lowercase();
        GroupSettings {
            session_timeout: read(SESSION_TIMEOUT.default).wait(),
            heartbeat_interval: read(HEARTBEAT_INTERVAL.default).wait(),
            assignment_interval: read(ASSIGNMENT_INTERVAL.default).wait(),
            regex_interval: Duration::from_secs(if self.fixed.timing == Timing::Kafka { 10 } else { 0 }),
            size_max: read("group.consumer.max.size").size(),
            classic_size_max: read("group.max.size").size(),
            assignors: read("group.consumer.assignors").list(),
            upgrades: ["bidirectional", "upgrade"].contains(&&*policy),
            downgrades: ["bidirectional", "downgrade"].contains(&&*policy),
        }
    }

    /// Checks a group's own settings, and returns them in parsed form.
    pub fn validate_group(&self, given: &Overrides) -> Result<Overrides, SettingError> {
        let mut parsed = Overrides::new();
        for (name, text) in given {
            let setting = OWN.iter().find(|it| it.name == name);
            let setting = setting.ok_or_else(|| SettingError::UnknownGroupSetting { name: name.clone() })?;
            let definition = Definition { name: setting.name, ..BROKER[setting.default] };
            parsed.insert(name.clone(), definition.check(text)?.to_string());
        }
        self.check_group_bounds(&parsed, |setting| setting.name).map(|()| parsed)
    }

    pub(crate) fn check_group_defaults(&self) -> Result<(), SettingError> {
        self.check_group_bounds(&Overrides::new(), |setting| setting.default)
    }

    fn check_group_bounds(&self, own: &Overrides, name: fn(&Own) -> &'static str) -> Result<(), SettingError> {
        let read = |name| self.broker_value(name).long();
        let value = |it: &Own| own.get(it.name).and_then(|text| text.parse().ok()).unwrap_or_else(|| read(it.default));
        let wrong = |it: &Own, relation, other| Err(SettingError::OutOfBounds { name: name(it), relation, other });
        for setting in &OWN {
            if value(setting) < read(setting.min) {
                return wrong(setting, "greater than or equal to", setting.min);
            }
            if value(setting) > read(setting.max) {
                return wrong(setting, "less than or equal to", setting.max);
            }
        }
        if value(&SESSION_TIMEOUT) <= value(&HEARTBEAT_INTERVAL) {
            return wrong(&SESSION_TIMEOUT, "greater than", name(&HEARTBEAT_INTERVAL));
        }
        Ok(())
    }

    /// Every group setting, by name, for a group that has `own` set on it.
    pub fn describe_group(&self, own: &Overrides) -> Vec<Described> {
        let describe = |setting: &Own| {
            let mut synonyms = self.synonyms(setting.default);
            if let Some(value) = own.get(setting.name) {
                synonyms.insert(0, Synonym { name: setting.name, value: value.clone(), source: Source::Group });
            }
            let value = synonyms.first().map(|strongest| strongest.value.clone());
            let definition = Definition { name: setting.name, dynamic: true, ..BROKER[setting.default] };
            crate::describe::described(&definition, value, synonyms)
        };
        OWN.iter().map(describe).collect()
    }
}
