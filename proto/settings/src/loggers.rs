//! The loggers whose level can change while a broker runs, by Kafka's names.

use crate::definition::Definition;
use crate::describe::described;
use crate::{Described, Overrides, Source, Type};

pub const ROOT: &str = "root";
pub const LEVELS: [&str; 6] = ["DEBUG", "ERROR", "FATAL", "INFO", "TRACE", "WARN"];

/// Each with the part of Tercet that does the same job.
pub static LOGGERS: [(&str, &str); 6] = [
    ("kafka.request.logger", "tercet_broker::api::path"),
    ("kafka.server.ReplicaFetcherThread", "tercet_broker::replication"),
    ("org.apache.kafka.coordinator.group", "tercet_coordinator"),
    ("org.apache.kafka.storage.internals.log.LogCleaner", "tercet_broker::cleaning"),
    (ROOT, "tercet"),
    ("state.change.logger", "tercet_proto::events"),
];

/// A logger with no level in `own` has that of the root.
pub fn describe(own: &Overrides) -> Vec<Described> {
    let describe = |&(name, _): &(&'static str, _)| {
        let level = own.get(name).or(own.get(ROOT)).map_or("INFO", String::as_str);
        let row = Definition::new(name, Type::String, "").dynamic();
        Described { source: Source::Logger, ..described(&row, Some(level.to_owned()), Vec::new()) }
    };
    LOGGERS.iter().map(describe).collect()
}

/// The levels as a filter of `tracing`.
pub fn filter(own: &Overrides) -> Vec<String> {
    let directive = |&(name, target): &(&str, _)| Some(format!("{target}={}", own.get(name)?.replace("FATAL", "OFF")));
    LOGGERS.iter().filter_map(directive).collect()
}
