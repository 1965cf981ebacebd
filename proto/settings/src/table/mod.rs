//! Every setting that Tercet knows.

mod broker;
mod groups;
mod security;
mod topic;
mod unused;

use std::collections::BTreeMap;
use std::sync::LazyLock;

pub(crate) use broker::{RESERVED, UNIT_FAMILIES};
pub(crate) use topic::{INTERNAL_SEGMENT_BYTES, TOPIC};
pub(crate) use unused::UNUSED;

use crate::definition::Definition;

const LONG_MAX: &str = "9223372036854775807";
const INT_MAX: &str = "2147483647";

/// The broker's own settings, and one for each topic setting whose default the broker supplies.
pub(crate) static BROKER: LazyLock<BTreeMap<&str, Definition>> = LazyLock::new(|| {
    let for_topics = TOPIC.iter().filter_map(|topic| {
        let name = topic.broker_name?;
        // The last of a family holds the default for all of it.
        let default = topic.default.filter(|_| unit_family(name).is_none());
        Some(Definition { name, default, broker_name: None, dynamic: true, ..*topic })
    });
    let explained =
        |documentation, rows: &'static [Definition]| rows.iter().map(move |row| Definition { documentation, ..*row });
    let unused = UNUSED.iter().flat_map(|&(reason, rows)| explained(reason, rows));
    let placing = explained("It places this node in its cluster.", unused::PLACING);
    let own = [broker::OWN, groups::GROUPS, security::SECURITY, security::QUOTAS].into_iter().flatten().copied();
    let all = for_topics.chain(own).chain(unused).chain(placing);
    all.map(|definition| (definition.name, definition)).collect()
});

/// A broker setting by its name, which may be for one listener, as in `listener.name.internal.ssl.client.auth`.
pub(crate) fn broker(name: &str) -> Option<&'static Definition> {
    let Some(rest) = name.strip_prefix(LISTENER_PREFIX) else { return BROKER.get(name) };
    // A mechanism's name may follow the listener's.
    rest.match_indices('.').take(2).find_map(|(dot, _)| BROKER.get(&rest[dot + 1..]))
}

pub(crate) const LISTENER_PREFIX: &str = "listener.name.";

/// Whether each listener may have its own.
pub(crate) fn is_of_a_listener(row: &Definition) -> bool {
    let families = ["ssl.", "sasl.", "connections."];
    families.iter().any(|it| row.name.starts_with(it)) && security::SECURITY.iter().any(|it| it.name == row.name)
}

pub(crate) fn is_placing(name: &str) -> bool {
    unused::PLACING.iter().any(|row| row.name == name)
}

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
    let is_unused = UNUSED.iter().flat_map(|(_, rows)| *rows).any(|row| row.name == name);
    let name = topic_name_for(name).unwrap_or(name);
    ["local.retention.", "remote.log."].iter().any(|family| name.starts_with(family))
        || is_unused
        || name.starts_with(LISTENER_PREFIX) && !broker(name).is_some_and(is_of_a_listener)
}
