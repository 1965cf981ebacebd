//! Every setting that Tercet knows.

mod broker;
mod topic;

use std::collections::BTreeMap;
use std::sync::LazyLock;

pub(crate) use broker::{RESERVED, UNIT_FAMILIES};
pub(crate) use topic::{INTERNAL_SEGMENT_BYTES, TOPIC};

use crate::definition::Definition;

/// The broker's own settings, and one for each topic setting whose default the broker supplies.
pub(crate) static BROKER: LazyLock<BTreeMap<&str, Definition>> = LazyLock::new(|| {
    let for_topics = TOPIC.iter().filter_map(|topic| {
        let name = topic.broker_name?;
        // The last of a family holds the default for all of it.
        let default = topic.default.filter(|_| unit_family(name).is_none());
        Some(Definition { name, default, broker_name: None, dynamic: true, ..*topic })
    });
    for_topics.chain(broker::OWN.iter().copied()).map(|definition| (definition.name, definition)).collect()
});

pub(crate) fn topic(name: &str) -> Option<&'static Definition> {
    TOPIC.iter().find(|definition| definition.name == name)
}

/// The broker settings that say the same as `name`, strongest first, each with its unit in milliseconds.
pub(crate) fn unit_family(name: &str) -> Option<&'static [(&'static str, i64)]> {
    UNIT_FAMILIES.iter().copied().find(|family| family.iter().any(|(member, _)| *member == name))
}

/// The topic setting whose default a broker setting supplies: `segment.bytes` for `log.segment.bytes`.
pub fn topic_name_for(broker_name: &str) -> Option<&'static str> {
    let strongest = unit_family(broker_name).map_or(broker_name, |family| family[0].0);
    TOPIC.iter().find(|definition| definition.broker_name == Some(strongest)).map(|definition| definition.name)
}

/// Whether a topic or broker setting is accepted, as Kafka accepts it, and yet changes nothing.
pub fn has_no_effect(name: &str) -> bool {
    let name = topic_name_for(name).unwrap_or(name);
    ["local.retention.", "remote.log."].iter().any(|family| name.starts_with(family))
        || name == "replica.alter.log.dirs.io.max.bytes.per.second"
}
