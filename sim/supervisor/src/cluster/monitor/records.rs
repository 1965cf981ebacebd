//! The last records of each replica, read from its files while there is room to draw them.

use std::io;
use std::path::Path;

use serde::Serialize;
use tercet_api::Segment;
use tercet_host::Disk;
use tercet_ids::Offset;
use tercet_log::files;
use tercet_proto::metadata::is_internal_topic;
use tercet_proto::node::NodeId;
use tercet_records::{Batch, Batches, Marker, Outcome};

use super::partitions::{Partition, Replica};
use crate::cluster::Cluster;

const PARTITIONS_MAX: usize = 3;
const RECORDS_MAX: usize = 12;
const CHARACTERS_MAX: usize = 16;
/// Of a segment, and of a batch's records once they are decompressed. The inspector opens larger ones.
const BYTES_MAX: usize = 128 << 10;

#[derive(PartialEq, Serialize)]
pub(super) struct ShownRecord {
    offset: Offset,
    key: Option<String>,
    value: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    marker: Option<&'static str>,
}

/// Internal topics come last in `partitions`.
pub(super) fn add(cluster: &Cluster, partitions: &mut [Partition]) {
    let (count, layout) = (partitions.partition_point(|it| !is_internal_topic(&it.topic)), cluster.layout());
    if count > PARTITIONS_MAX {
        return;
    }
    for partition in &mut partitions[..count] {
        let name = partition.name();
        for replica in &mut partition.replicas {
            let id = replica.state.broker;
            if let Some(broker) = layout.brokers.get(&id).filter(|_| !cluster.is_attached(NodeId::Broker(id))) {
                fill(replica, &*cluster.disk(id), &broker.log_root.join(&name));
            }
        }
    }
}

fn fill(replica: &mut Replica, disk: &dyn Disk, dir: &Path) {
    let mut newest_first = Vec::new();
    for segment in replica.state.segments.iter().rev().filter(|segment| segment.bytes > 0) {
        // It is too large, or has just been deleted.
        let Ok(batches) = batches(disk, dir, segment) else {
            replica.has_earlier_records = true;
            break;
        };
        let room = RECORDS_MAX + 1 - newest_first.len();
        newest_first.extend(batches.iter().rev().flat_map(|batch| records(batch).into_iter().rev()).take(room));
        if newest_first.len() > RECORDS_MAX {
            replica.has_earlier_records = true;
            break;
        }
    }
    newest_first.retain(|record| Some(record.offset) >= replica.state.log_start);
    replica.records = newest_first.into_iter().take(RECORDS_MAX).rev().collect();
}

fn batches(disk: &dyn Disk, dir: &Path, segment: &Segment) -> io::Result<Vec<Batch>> {
    if segment.bytes > BYTES_MAX as u64 {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let bytes = disk.read(&dir.join(files::name(segment.base_offset, files::LOG)), BYTES_MAX as u64)?;
    // On a live cluster the file may have grown since the broker gave its offsets.
    Ok(Batches::new(bytes.slice(..bytes.len().min(segment.bytes as usize))).collect())
}

fn records(batch: &Batch) -> Vec<ShownRecord> {
    if let Some(Marker { outcome, .. }) = Marker::of(batch) {
        let marker = Some(if outcome == Outcome::Commit { "commit" } else { "abort" });
        return vec![ShownRecord { offset: batch.header().base_offset, key: None, value: None, marker }];
    }
    let Ok(all) = batch.records(BYTES_MAX) else { return Vec::new() };
    Vec::from_iter(all.iter().map_while(Result::ok).map(|record| ShownRecord {
        offset: record.offset,
        key: record.key.map(start_of),
        value: record.value.map(start_of),
        marker: None,
    }))
}

fn start_of(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(4 * (CHARACTERS_MAX + 1))]);
    let more = text.chars().nth(CHARACTERS_MAX).map(|_| '…');
    text.chars().take(CHARACTERS_MAX).chain(more).collect()
}
