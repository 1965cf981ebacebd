//! A group's settings: the broker's, and those that it has of its own.

use std::time::Duration;

use crate::definition::{Definition, Valid};
use crate::table::BROKER;
use crate::{BrokerSettings, Described, Layers, OffsetReset, Overrides, SettingError, Source, Synonym, Timing, Type};

/// The settings in force for a group, whichever type it has.
#[derive(Clone, Debug, PartialEq)]
pub struct GroupSettings {
    pub consumer: Membership,
    pub share: Membership,
    pub streams: Membership,
    /// The least time between two matchings of its regular expressions.
    pub regex_interval: Duration,
    pub classic_size_max: usize,
    pub assignors: Vec<String>,
    pub upgrades: bool,
    pub downgrades: bool,
    pub delivery: ShareSettings,
    pub standby_replicas: usize,
    pub streams_initial_delay: Duration,
}

/// For the members of one type of group.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Membership {
    pub is_enabled: bool,
    pub session_timeout: Duration,
    pub heartbeat_interval: Duration,
    pub assignment_interval: Duration,
    pub size_max: usize,
}

/// How a share group's records are delivered.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ShareSettings {
    pub offset_reset: OffsetReset,
    pub reads_committed: bool,
    pub lock_duration: Duration,
    pub delivery_count_limit: i16,
    pub record_locks_max: i64,
    pub may_renew: bool,
}

/// A number that a group may set, and the broker's settings for its default and its bounds.
struct Own {
    name: &'static str,
    default: &'static str,
    min: Option<&'static str>,
    max: Option<&'static str>,
}

macro_rules! own {
    ($type:literal, $name:literal) => {
        Own {
            name: concat!($type, ".", $name),
            default: concat!("group.", $type, ".", $name),
            min: Some(concat!("group.", $type, ".min.", $name)),
            max: Some(concat!("group.", $type, ".max.", $name)),
        }
    };
}

/// The waits of one type of group, and the broker's settings for its size and its feature.
struct OwnWaits {
    name: &'static str,
    heartbeat: Own,
    session: Own,
    assignment: Own,
    size_max: &'static str,
    feature: &'static str,
}

macro_rules! own_waits {
    ($type:literal, $feature:literal) => {
        OwnWaits {
            name: $type,
            heartbeat: own!($type, "heartbeat.interval.ms"),
            session: own!($type, "session.timeout.ms"),
            assignment: own!($type, "assignment.interval.ms"),
            size_max: concat!("group.", $type, ".max.size"),
            feature: $feature,
        }
    };
}

static CONSUMER: OwnWaits = own_waits!("consumer", "group.version");
static SHARE: OwnWaits = own_waits!("share", "share.version");
static STREAMS: OwnWaits = own_waits!("streams", "streams.version");
static TYPES: [&OwnWaits; 3] = [&CONSUMER, &SHARE, &STREAMS];
static LOCK_DURATION: Own = own!("share", "record.lock.duration.ms");
static DELIVERY_COUNT: Own = own!("share", "delivery.count.limit");
static RECORD_LOCKS: Own = own!("share", "partition.max.record.locks");
static STANDBYS: Own =
    Own { min: None, max: Some("group.streams.max.standby.replicas"), ..own!("streams", "num.standby.replicas") };
static INITIAL_DELAY: Own = Own { min: None, max: None, ..own!("streams", "initial.rebalance.delay.ms") };

const OFFSET_RESET: Definition =
    Definition::new("share.auto.offset.reset", Type::String, "Where a share group begins in a partition.")
        .default("latest")
        .valid(Valid::OffsetReset);
const ISOLATION: Definition =
    Definition::new("share.isolation.level", Type::String, "Whether a share group is given aborted records.")
        .default("read_uncommitted")
        .valid(Valid::OneOf(&["read_committed", "read_uncommitted"]));
const RENEWAL: Definition =
    Definition::new("share.renew.acknowledge.enable", Type::Boolean, "Whether a member may renew its locks.")
        .default("true");

fn numbers() -> impl Iterator<Item = &'static Own> {
    let waits = TYPES.into_iter().flat_map(|it| [&it.heartbeat, &it.session, &it.assignment]);
    waits.chain([&LOCK_DURATION, &DELIVERY_COUNT, &RECORD_LOCKS, &STANDBYS, &INITIAL_DELAY])
}

/// Every group setting, with the broker's name for its default.
fn definitions() -> impl Iterator<Item = Definition> {
    let of_number = |own: &Own| {
        let row = BROKER[own.default];
        // Only the broker's bound limits it from above.
        let valid = if let Valid::Between(min, _) = row.valid { Valid::AtLeast(min) } else { row.valid };
        Definition { name: own.name, broker_name: Some(own.default), valid, ..row }
    };
    numbers().map(of_number).chain([OFFSET_RESET, ISOLATION, RENEWAL]).map(Definition::dynamic)
}

impl GroupSettings {
    pub fn default_assignor(&self) -> &str {
        self.assignors.first().map_or("uniform", String::as_str)
    }
}

/// Checks one by itself, and returns its value in parsed form.
pub fn check_group_setting(name: &str, text: &str) -> Result<String, SettingError> {
    let definition = definitions().find(|it| it.name == name);
    Ok(definition.ok_or_else(|| SettingError::UnknownGroupSetting { name: name.to_owned() })?.check(text)?.to_string())
}

/// The group setting that a wrong name was probably meant to be.
pub fn nearest_group_setting(name: &str) -> Option<&'static str> {
    crate::validate::nearest(name.trim_start_matches("group."), definitions().map(|it| (it.name, it.name)))
}

impl BrokerSettings {
    pub fn of_group(&self, own: Option<&Overrides>) -> GroupSettings {
        let usual = self.group.clone();
        let Some(own) = own else { return usual };
        let number = |setting: &Own| own.get(setting.name)?.parse::<u32>().ok();
        let wait = |setting, default| number(setting).map_or(default, |ms| Duration::from_millis(ms.into()));
        let membership = |waits: &'static OwnWaits, usual: Membership| Membership {
            session_timeout: wait(&waits.session, usual.session_timeout),
            heartbeat_interval: wait(&waits.heartbeat, usual.heartbeat_interval),
            assignment_interval: wait(&waits.assignment, usual.assignment_interval),
            ..usual
        };
        let delivery = usual.delivery;
        GroupSettings {
            consumer: membership(&CONSUMER, usual.consumer),
            share: membership(&SHARE, usual.share),
            streams: membership(&STREAMS, usual.streams),
            delivery: ShareSettings {
                offset_reset: own
                    .get(OFFSET_RESET.name)
                    .and_then(|it| OffsetReset::parse(it))
                    .unwrap_or(delivery.offset_reset),
                reads_committed: own.get(ISOLATION.name).is_some_and(|it| it == "read_committed"),
                lock_duration: wait(&LOCK_DURATION, delivery.lock_duration),
                delivery_count_limit: number(&DELIVERY_COUNT).map_or(delivery.delivery_count_limit, |it| it as i16),
                record_locks_max: number(&RECORD_LOCKS).map_or(delivery.record_locks_max, i64::from),
                may_renew: own.get(RENEWAL.name).is_none_or(|it| it == "true"),
            },
            standby_replicas: number(&STANDBYS).map_or(usual.standby_replicas, |it| it as usize),
            streams_initial_delay: wait(&INITIAL_DELAY, usual.streams_initial_delay),
            ..usual
        }
    }
}

impl Layers<'_> {
    pub(crate) fn group_defaults(&self) -> GroupSettings {
        let read = |name| self.broker_value(name);
        let policy = read("group.consumer.migration.policy").text().unwrap_or_default().to_lowercase();
        let protocols = read("group.coordinator.rebalance.protocols").list();
        let membership = |waits: &OwnWaits| Membership {
            is_enabled: read(waits.feature).long() > 0
                && (waits.name == "share" || protocols.iter().any(|it| it == waits.name)),
            session_timeout: read(waits.session.default).wait(),
            heartbeat_interval: read(waits.heartbeat.default).wait(),
            assignment_interval: read(waits.assignment.default).wait(),
            size_max: read(waits.size_max).size(),
        };
        GroupSettings {
            consumer: membership(&CONSUMER),
            share: membership(&SHARE),
            streams: membership(&STREAMS),
            regex_interval: Duration::from_secs(if self.fixed.timing == Timing::Kafka { 10 } else { 0 }),
            classic_size_max: read("group.max.size").size(),
            assignors: read("group.consumer.assignors").list(),
            upgrades: ["bidirectional", "upgrade"].contains(&&*policy),
            downgrades: ["bidirectional", "downgrade"].contains(&&*policy),
            delivery: ShareSettings {
                offset_reset: OffsetReset::Latest,
                reads_committed: false,
                lock_duration: read(LOCK_DURATION.default).wait(),
                delivery_count_limit: read(DELIVERY_COUNT.default).int() as i16,
                record_locks_max: read(RECORD_LOCKS.default).long(),
                may_renew: true,
            },
            standby_replicas: read(STANDBYS.default).size(),
            streams_initial_delay: read(INITIAL_DELAY.default).wait(),
        }
    }

    /// Checks a group's own settings, and returns them in parsed form.
    pub fn validate_group(&self, given: &Overrides) -> Result<Overrides, SettingError> {
        let mut parsed = Overrides::new();
        for (name, text) in given {
            parsed.insert(name.clone(), check_group_setting(name, text)?);
        }
        self.out_of_bounds(&parsed, |setting| setting.name).into_iter().next().map_or(Ok(parsed), Err)
    }

    pub(crate) fn mistakes_in_group_defaults(&self) -> Vec<SettingError> {
        self.out_of_bounds(&Overrides::new(), |setting| setting.default)
    }

    fn out_of_bounds(&self, own: &Overrides, name: fn(&Own) -> &'static str) -> Vec<SettingError> {
        let read = |name| self.broker_value(name).long();
        let value = |it: &Own| own.get(it.name).and_then(|text| text.parse().ok()).unwrap_or_else(|| read(it.default));
        let wrong = |it: &Own, relation, other| SettingError::OutOfBounds { name: name(it), relation, other };
        let mut found = Vec::new();
        for it in numbers() {
            found.extend(
                it.min.filter(|min| value(it) < read(min)).map(|min| wrong(it, "greater than or equal to", min)),
            );
            found.extend(it.max.filter(|max| value(it) > read(max)).map(|max| wrong(it, "less than or equal to", max)));
        }
        let too_short = TYPES.iter().filter(|it| value(&it.session) <= value(&it.heartbeat));
        found.extend(too_short.map(|waits| wrong(&waits.session, "greater than", name(&waits.heartbeat))));
        found
    }

    /// Every group setting, by name, for a group that has `own` set on it.
    pub fn describe_group(&self, own: &Overrides) -> Vec<Described> {
        let describe = |row: Definition| {
            let synonym = |value: &str, source| Synonym { name: row.name, value: value.to_owned(), source };
            let usual = || Vec::from_iter(row.default.map(|value| synonym(value, Source::Default)));
            let mut synonyms = row.broker_name.map_or_else(usual, |name| self.synonyms(name));
            if let Some(value) = own.get(row.name) {
                synonyms.insert(0, synonym(value, Source::Group));
            }
            let value = synonyms.first().map(|strongest| strongest.value.clone());
            crate::describe::described(&row, value, synonyms)
        };
        let mut all = Vec::from_iter(definitions().map(describe));
        all.sort_by_key(|it| it.name);
        all
    }
}
