//! Kafka's setting names, types, defaults and valid values.
//!
//! Settings are stored and sent as text, under Kafka's names. The tables in `table/` say what each
//! name means; [`Layers`] finds the strongest source of each, and gives either typed values for
//! the code that obeys them or a description for the client that asks. To add a setting, add a row
//! to a table and a field to [`TopicSettings`] or [`BrokerSettings`].

mod broker;
pub mod client_metrics;
mod definition;
mod describe;
mod error;
mod grace;
mod group;
mod layers;
pub mod loggers;
#[cfg(test)]
mod manual_tests;
mod offset_reset;
pub mod properties;
mod security;
mod table;
mod topic;
mod topic_name;
mod validate;
mod value;

use std::collections::BTreeMap;

pub use broker::BrokerSettings;
pub use describe::{Described, Outranked, Synonym};
pub use error::SettingError;
pub use group::{GroupSettings, Membership, ShareSettings, check_group_setting, nearest_group_setting};
pub use layers::Source;
pub use offset_reset::OffsetReset;
pub use security::{AuthorizerSettings, HIDDEN, QuotaWindow, STANDARD_AUTHORIZER, SecuritySettings, is_secret, shown};
use serde::{Deserialize, Serialize};
pub use table::{has_no_effect, topic_name_for};
pub use topic::{CleanupPolicy, Compression, TimestampType, TopicSettings};
pub use topic_name::check_topic_name;
pub use validate::{
    as_topic_setting, check_static, initial_cluster_configs, list_default, nearest_topic_setting, validate_dynamic,
    validate_topic,
};
pub use value::Type;

/// Settings by Kafka's names, as text.
pub type Overrides = BTreeMap<String, String>;

/// Kafka's features whose level can change. They are kept as settings of the whole cluster.
pub const FEATURES: [&str; 4] = ["group.version", "share.version", "streams.version", "transaction.version"];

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
    /// Whether to allow three things that tutorials show and Kafka refuses: keyless records on a
    /// compacted topic, a broker's name for a topic setting, and segments under 1 MiB.
    #[serde(default)]
    pub lenient: bool,
}

impl Default for StaticSettings {
    fn default() -> Self {
        Self { timing: Timing::Fast, brokers: 3, overrides: Overrides::new(), lenient: false }
    }
}

/// The sources of a broker's settings, weakest first. A topic's own settings go on top.
#[derive(Clone, Copy, Debug)]
pub struct Layers<'a> {
    pub fixed: &'a StaticSettings,
    pub cluster: &'a Overrides,
    pub broker: &'a Overrides,
}

impl<'a> From<&'a StaticSettings> for Layers<'a> {
    /// The settings of a node that has no metadata yet.
    fn from(fixed: &'a StaticSettings) -> Self {
        static NONE: Overrides = Overrides::new();
        Self { fixed, cluster: &NONE, broker: &NONE }
    }
}
