//! The settings of Java's consumer and share consumer, as the tools that read records obey them.

use tercet_settings::Overrides;

use super::failure::Failure;
use super::{connect, java};
use crate::{Assignor, ConsumerConfig, GroupConfig, GroupProtocol, ShareConfig, Start};

/// Beside those of every client.
pub const SETTINGS: &[&str] = &[
    "auto.commit.interval.ms",
    "auto.offset.reset",
    "enable.auto.commit",
    "fetch.max.wait.ms",
    "group.id",
    "group.instance.id",
    "group.protocol",
    "group.remote.assignor",
    "heartbeat.interval.ms",
    "isolation.level",
    "max.partition.fetch.bytes",
    "max.poll.interval.ms",
    STRATEGY,
    "session.timeout.ms",
];
pub const SHARE_SETTINGS: &[&str] =
    &["fetch.max.bytes", "fetch.max.wait.ms", "group.id", "max.poll.records", "share.acquire.mode"];
pub const STRATEGY: &str = "partition.assignment.strategy";
const ASSIGNOR_CLASSES: [&str; 4] =
    ["RangeAssignor", "RoundRobinAssignor", "StickyAssignor", "CooperativeStickyAssignor"];

fn text<'a>(settings: &'a Overrides, name: &str) -> Option<&'a str> {
    settings.get(name).map(|value| value.trim())
}

pub fn consumer(settings: &Overrides) -> Result<ConsumerConfig, Failure> {
    let reset = match text(settings, "auto.offset.reset").unwrap_or("latest") {
        "earliest" => Some(Start::Earliest),
        "latest" => Some(Start::Latest),
        "none" => None,
        other => return Err(connect::invalid("auto.offset.reset", other, "one of earliest, latest, none")),
    };
    let read_committed = match text(settings, "isolation.level") {
        Some("read_committed") => true,
        Some("read_uncommitted") | None => false,
        Some(other) => return Err(connect::invalid("isolation.level", other, "read_committed or read_uncommitted")),
    };
    let defaults = ConsumerConfig::default();
    let partition_bytes_max = connect::setting(settings, "max.partition.fetch.bytes", "a number of bytes")?;
    Ok(ConsumerConfig {
        fetch_wait: connect::duration(settings, "fetch.max.wait.ms")?.unwrap_or(defaults.fetch_wait),
        partition_bytes_max: partition_bytes_max.unwrap_or(defaults.partition_bytes_max).max(1),
        reset,
        read_committed,
    })
}

pub fn group(name: &str, settings: &Overrides) -> Result<GroupConfig, Failure> {
    let defaults = GroupConfig::new(name);
    let duration = |name| connect::duration(settings, name);
    let commits = settings.get("enable.auto.commit").is_none_or(|text| java::is_true(text));
    let config = GroupConfig {
        protocol: protocol(settings)?,
        instance_id: text(settings, "group.instance.id").map(str::to_owned),
        consumer: consumer(settings)?,
        session_timeout: duration("session.timeout.ms")?.unwrap_or(defaults.session_timeout),
        heartbeat_interval: duration("heartbeat.interval.ms")?.unwrap_or(defaults.heartbeat_interval),
        rebalance_timeout: duration("max.poll.interval.ms")?.unwrap_or(defaults.rebalance_timeout),
        auto_commit: duration("auto.commit.interval.ms")?.or(defaults.auto_commit).filter(|_| commits),
        ..defaults
    };
    if config.heartbeat_interval >= config.session_timeout {
        return Err(Failure::Usage("Heartbeat must be set lower than the session timeout".to_owned()));
    }
    Ok(config)
}

fn protocol(settings: &Overrides) -> Result<GroupProtocol, Failure> {
    let name = text(settings, "group.protocol").unwrap_or("classic").to_uppercase();
    let (protocol, foreign) = match name.as_str() {
        "CLASSIC" => (GroupProtocol::Classic(assignors(settings)?), &["group.remote.assignor"][..]),
        "CONSUMER" => {
            let assignor = text(settings, "group.remote.assignor").map(str::to_owned);
            (GroupProtocol::Consumer { assignor }, &[STRATEGY, "heartbeat.interval.ms", "session.timeout.ms"][..])
        }
        _ => return Err(connect::invalid("group.protocol", &name.to_lowercase(), "classic or consumer")),
    };
    match Vec::from_iter(foreign.iter().copied().filter(|name| settings.contains_key(*name))).join(", ") {
        given if given.is_empty() => Ok(protocol),
        given => Err(Failure::Usage(format!("{given} cannot be set when group.protocol={name}"))),
    }
}

/// By Java's class, or by the name that librdkafka and the protocol use.
fn assignors(settings: &Overrides) -> Result<Vec<Assignor>, Failure> {
    let Some(list) = text(settings, STRATEGY) else { return Ok(vec![Assignor::Range, Assignor::CooperativeSticky]) };
    let assignor = |item: &str| {
        let item = item.trim();
        let class = item.strip_prefix("org.apache.kafka.clients.consumer.");
        let mut known = Assignor::ALL.into_iter().zip(ASSIGNOR_CLASSES);
        let found = known.find(|&(assignor, known)| class == Some(known) || item == assignor.name());
        let expected = format!("one of {} in org.apache.kafka.clients.consumer", ASSIGNOR_CLASSES.join(", "));
        found.map(|(assignor, _)| assignor).ok_or_else(|| connect::invalid(STRATEGY, item, &expected))
    };
    list.split(',').map(assignor).collect()
}

pub fn share(name: &str, settings: &Overrides) -> Result<ShareConfig, Failure> {
    let count = |name| connect::setting::<i32>(settings, name, "a whole number").map(|set| set.map(|it| it.max(1)));
    let defaults = ShareConfig::new(name);
    let is_exact = match text(settings, "share.acquire.mode").unwrap_or("batch_optimized").to_lowercase().as_str() {
        "batch_optimized" => false,
        "record_limit" => true,
        other => return Err(connect::invalid("share.acquire.mode", other, "batch_optimized or record_limit")),
    };
    Ok(ShareConfig {
        fetch_wait: connect::duration(settings, "fetch.max.wait.ms")?.unwrap_or(defaults.fetch_wait),
        bytes_max: count("fetch.max.bytes")?.unwrap_or(defaults.bytes_max),
        records_max: count("max.poll.records")?.unwrap_or(defaults.records_max),
        is_exact,
        ..defaults
    })
}
