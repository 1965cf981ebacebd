//! Reading a partition of `__consumer_offsets` when this broker becomes its leader.

use std::time::Duration;

use tercet_ids::Offset;
use tercet_proto::events::EventKind;
use tercet_records::{Batch, Batches, DECOMPRESSED_BYTES_MAX};

use super::manager::GroupMetadataManager;
use super::records::Record;
use crate::broker::Context;
use crate::partition::{Partition, Unread};

const CHUNK_BYTES: usize = 1 << 20;
const RETRY: Duration = Duration::from_secs(1);

/// Reads to the log's end, since a new leader's high watermark trails what was acknowledged.
///
/// It never reads past damage: the damaged batch could hold any group's latest offsets. The leadership goes to
/// another in-sync replica instead. While there is none, this keeps trying, and no group is served.
/// `None` if the replica has closed or its disk has failed.
pub(super) async fn load(context: &Context, partition: &Partition) -> Option<GroupMetadataManager> {
    let mut loader = Loader { context, partition, manager: GroupMetadataManager::default(), next: Offset(0) };
    let mut reported = None;
    loop {
        let damage = match loader.read_chunk() {
            Step::More => {
                tokio::task::yield_now().await;
                continue;
            }
            Step::End => break,
            Step::Closed => return None,
            Step::Damaged(damage) => damage,
        };
        let has_successor = partition.resign_for_damage(&damage);
        if reported.replace(has_successor) != Some(has_successor) {
            let outlook = match has_successor {
                true => "another in-sync replica takes over",
                false => {
                    "no other replica is in sync to take over, so bring one back, restore the file, or stop this \
                     broker and remove that segment to give up the offsets in it"
                }
            };
            let cause = format!("{damage}; this broker does not serve its groups, and {outlook}");
            tracing::error!("{cause}");
            context.events.emit(EventKind::LogDamaged { partition: partition.name.clone() }, cause);
        }
        context.host.sleep(RETRY).await;
    }
    partition.forget_damage();
    loader.manager.finish_load(context.host.now());
    Some(loader.manager)
}

enum Step {
    More,
    End,
    Closed,
    /// What is damaged, and where.
    Damaged(String),
}

struct Loader<'a> {
    context: &'a Context,
    partition: &'a Partition,
    manager: GroupMetadataManager,
    next: Offset,
}

impl Loader<'_> {
    fn read_chunk(&mut self) -> Step {
        let chunk = match self.partition.read_or_find_damage(self.next, CHUNK_BYTES) {
            Ok(chunk) if chunk.is_empty() => return Step::End,
            Ok(chunk) => chunk,
            Err(Unread::Damaged(damage)) => return Step::Damaged(damage),
            Err(Unread::Closed) => return Step::Closed,
        };
        let high_watermark = self.partition.read_log(|log| log.high_watermark());
        for batch in Batches::new(chunk) {
            let records = match records_of(&batch) {
                Ok(records) => records,
                Err(fault) => {
                    let (file, byte) = self.partition.place_of(batch.header().base_offset).unwrap_or_default();
                    return Step::Damaged(format!("{file} is damaged at byte {byte}: {fault}"));
                }
            };
            for (offset, record) in records {
                self.manager.replay(record, offset, high_watermark, self.context.host.now());
            }
            self.next = batch.header().next_offset();
        }
        Step::More
    }
}

/// All of a batch's records about classic groups, or what is wrong with it.
fn records_of(batch: &Batch) -> Result<Vec<(Offset, Record)>, String> {
    if !batch.crc_is_valid() {
        return Err("the batch's CRC does not match".to_owned());
    }
    let mut parsed = Vec::new();
    if batch.header().attributes.is_control() {
        return Ok(parsed);
    }
    for record in batch.records(DECOMPRESSED_BYTES_MAX).map_err(|error| error.to_string())?.iter() {
        let record = record.map_err(|error| error.to_string())?;
        let Some(key) = record.key.filter(|key| Record::is_of_classic_group(key)) else { continue };
        let malformed = || format!("the record at offset {} is malformed, or of a later version", record.offset);
        parsed.push((record.offset, Record::parse(key, record.value).ok_or_else(malformed)?));
    }
    Ok(parsed)
}
