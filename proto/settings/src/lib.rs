//! Kafka's setting names, types, defaults and valid values.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Settings by Kafka's names, as text.
pub type Overrides = BTreeMap<String, String>;

/// Which defaults the waits have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Timing {
    #[default]
    Fast,
    Kafka,
}

/// What a node was started with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StaticSettings {
    pub timing: Timing,
    /// How many brokers the cluster has, which caps the default replication factor and min ISR.
    pub brokers: u16,
    /// Broker settings.
    pub overrides: Overrides,
}

/// The sources of a broker's settings, weakest first. A topic's own settings go on top.
#[derive(Clone, Copy, Debug)]
pub struct Layers<'a> {
    pub fixed: &'a StaticSettings,
    pub cluster: &'a Overrides,
    pub broker: &'a Overrides,
}
