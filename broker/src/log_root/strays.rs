//! Directories that are named like replicas, but are not the ones that the metadata places here.
//!
//! Like Kafka, a broker renames them `-stray` and keeps their records: the metadata may be what is wrong.

use std::collections::BTreeMap;
use std::path::Path;

use tercet_host::Host;
use tercet_ids::{TopicPartition, Uuid};
use tercet_log::LogError;
use tercet_log::root::{self, Offsets, Retired, STRAY_ROUNDS_KEPT, Stray};
use tercet_proto::events::{EventKind, Events};

use super::Wanted;

/// Why a directory cannot stay under its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mismatch {
    NotPlacedHere,
    OtherTopic { found: Uuid, wanted: Uuid },
    UnknownTopic,
}

impl Mismatch {
    fn of(found: Option<Uuid>, wanted: Option<Uuid>) -> Option<Self> {
        match (found, wanted) {
            (None, _) => Some(Self::UnknownTopic),
            (Some(_), None) => Some(Self::NotPlacedHere),
            (Some(found), Some(wanted)) => (found != wanted).then_some(Self::OtherTopic { found, wanted }),
        }
    }

    fn cause(self) -> String {
        match self {
            Self::NotPlacedHere => "the metadata does not place it here".to_owned(),
            Self::OtherTopic { found, wanted } => {
                format!("it belongs to topic id {found}, and the topic of that name now has id {wanted}")
            }
            Self::UnknownTopic => "its partition.metadata names no topic, so it may be a deleted topic's".to_owned(),
        }
    }
}

/// Clears away those of the `found` directories that are not `wanted` replicas, and returns them.
///
/// `recorded` lists the replicas that this broker has held. Any other directory may be a copy that
/// someone made, and is never removed unless it has no records and its name is needed.
pub(super) fn clear_away(
    host: &Host,
    path: &Path,
    events: &Events,
    found: Vec<TopicPartition>,
    wanted: &[Wanted],
    recorded: &Offsets,
) -> Result<BTreeMap<TopicPartition, Mismatch>, LogError> {
    let disk = &**host.disk();
    let wanted: BTreeMap<_, _> = wanted.iter().map(|it| (&it.name, it.topic_id)).collect();
    let mut mismatches = BTreeMap::new();
    for name in found {
        let dir = path.join(name.to_string());
        Stray::unmark(disk, &dir)?;
        if let Some(mismatch) = Mismatch::of(root::topic_id(disk, &dir)?, wanted.get(&name).copied()) {
            mismatches.insert(name, mismatch);
        }
    }
    if mismatches.is_empty() {
        return Ok(mismatches);
    }
    let mut strays = Stray::list(disk, path)?;
    let round = strays.iter().map(|stray| stray.round.saturating_add(1)).max().unwrap_or(1);
    let mut done = Vec::new();
    for (name, &mismatch) in &mismatches {
        let dir = path.join(name.to_string());
        let (is_recorded, is_known) = (recorded.contains_key(name), mismatch != Mismatch::UnknownTopic);
        let fate = if root::holds_records(disk, &dir)? {
            let dir = root::retire(host, path, name, Retired::Stray)?;
            let kept = format!("its files are in {}", dir.display());
            // Records of an unknown topic may be the last copy of one that still exists.
            if is_recorded && is_known {
                let stray = Stray { dir, partition: name.clone(), round };
                stray.mark(disk)?;
                strays.push(stray);
                format!("{kept}, until {STRAY_ROUNDS_KEPT} later starts have set replicas aside")
            } else {
                format!("{kept}, until you remove them")
            }
        } else if is_recorded || wanted.contains_key(name) {
            root::remove_replica(disk, &root::retire(host, path, name, Retired::Deleted)?)?;
            let successor = if wanted.contains_key(name) { " to make way for a new log" } else { "" };
            format!("it had no records, and was removed{successor}")
        } else {
            continue;
        };
        done.push((EventKind::ReplicaDeleted { partition: name.clone() }, format!("{}; {fate}", mismatch.cause())));
    }
    root::sync(disk, path)?;
    done.into_iter().for_each(|(kind, cause)| events.emit(kind, cause));
    remove_surplus(host, path, events, &strays)?;
    Ok(mismatches)
}

fn remove_surplus(host: &Host, path: &Path, events: &Events, strays: &[Stray]) -> Result<(), LogError> {
    let disk = &**host.disk();
    let mut done = Vec::new();
    for stray in Stray::surplus(strays) {
        let kind = EventKind::StrayDeleted { partition: stray.partition.clone(), bytes: stray.bytes(disk)? };
        root::remove_replica(disk, &stray.dir)?;
        let dir = stray.dir.display();
        done.push((
            kind,
            format!("it was in {dir}, and {STRAY_ROUNDS_KEPT} later starts of the broker have made newer strays"),
        ));
    }
    if !done.is_empty() {
        root::sync(disk, path)?;
    }
    done.into_iter().for_each(|(kind, cause)| events.emit(kind, cause));
    Ok(())
}
