//! Notices a step that changes the simulation's own topics or groups. The checks could not tell that from a bug.

use tercet_checker::Checker;
use tercet_proto::events::{Event, EventKind};

use super::workload::{COUNTER_GROUP, EVENTS};
use super::{groups, operator, transactions};
use crate::scenario::Scenario;

/// No event tells of an offset that was reset or deleted.
pub fn in_steps(scenario: &Scenario) -> Option<String> {
    let changes_offsets = |line: &&str| {
        let names_group =
            |word: &str| [COUNTER_GROUP, transactions::GROUP, groups::WORKERS, "--all-groups"].contains(&word);
        (line.contains("consumer-groups") || line.contains("share-groups"))
            && (line.contains("--execute") || line.contains("--delete"))
            && line.split([' ', '=', '"', '\'']).any(names_group)
    };
    let mut lines = scenario.steps.iter().flat_map(|step| &step.lines).map(|line| &*line.text);
    lines.find(changes_offsets).map(|line| format!("ran `{line}`"))
}

pub fn in_event(event: &Event, checker: &mut Checker) {
    let what = match &event.kind {
        // The simulation's own reassignments change only throttles. A broker's settings are its topics' defaults.
        EventKind::SettingsChanged { resource }
            if resource.strip_prefix("group ") != Some(operator::OWN)
                && resource.strip_prefix("topic ").is_none_or(|topic| checker.is_written_by_clients(topic))
                && event.cause.split(", ").any(|change| !change.contains(".replication.throttled.")) =>
        {
            format!("changed the settings of {resource}")
        }
        EventKind::TopicDeleted { topic, .. } if checker.is_written_by_clients(topic) => {
            format!("deleted topic {topic}")
        }
        // The readers of transactions must get every record.
        EventKind::LogStartRaised { partition, .. }
            if partition.topic != EVENTS && checker.is_written_by_clients(&partition.topic) =>
        {
            format!("deleted records of {partition}")
        }
        EventKind::ClusterRestored { .. } => "took the cluster back to an earlier state".to_owned(),
        _ => return,
    };
    checker.interfered(what);
}
