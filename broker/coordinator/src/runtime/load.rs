//! Reading a partition when this broker becomes its leader.

use std::time::Duration;

use tercet_ids::Offset;
use tercet_proto::events::EventKind;
use tercet_records::{Batch, Batches, DECOMPRESSED_BYTES_MAX, Marker, Unreadable};

use super::log::Unread;
use super::machine::{Origin, StateMachine};
use super::shard::Shard;
use super::state::{Effect, State, Uncommitted};
use crate::codec::{CoordinatorRecord, DecodeError};

const CHUNK_BYTES: usize = 1 << 20;
const RETRY: Duration = Duration::from_secs(1);

impl<M: StateMachine> Shard<M> {
    /// Reads to the log's end, since a new leader's high watermark trails what was acknowledged.
    ///
    /// It never reads past damage: the damaged batch could hold the latest state of any id. The leadership goes to
    /// another in-sync replica instead. While there is none, this keeps trying, and nothing is served.
    /// `None` if the replica has closed, its disk has failed, or it has a record of an unknown version.
    pub(super) async fn load(&self) -> Option<State<M>> {
        let (mut state, mut next) = (State::new(self.shared.clone()), Offset(0));
        let mut reported = None;
        loop {
            match self.read_chunk(&mut state, &mut next) {
                Ok(true) => tokio::task::yield_now().await,
                Ok(false) => break,
                Err(Unread::Closed) => return None,
                Err(Unread::OtherVersion(record)) => {
                    let cause = format!(
                        "{record}; nothing is served from this partition and its files are left alone, so run the \
                         version that wrote it"
                    );
                    tracing::error!("{cause}");
                    self.events.emit(EventKind::ReplicaFailed { partition: self.log.name().clone() }, cause);
                    return None;
                }
                Err(Unread::Damaged(damage)) => {
                    let has_successor = self.log.resign_for_damage(&damage);
                    if reported.replace(has_successor) != Some(has_successor) {
                        self.report_damage(&damage, has_successor);
                    }
                    self.host.sleep(RETRY).await;
                }
            }
        }
        self.log.forget_damage();
        state.start_serving(self.now());
        Some(state)
    }

    /// Returns whether there was anything to read.
    fn read_chunk(&self, state: &mut State<M>, next: &mut Offset) -> Result<bool, Unread> {
        let chunk = self.log.read(*next, CHUNK_BYTES)?;
        for batch in Batches::new(chunk.clone()) {
            let records = records_of::<M::Record>(&batch).map_err(|fault| {
                let (file, byte) = self.log.locate(batch.header().base_offset).unwrap_or_default();
                match fault {
                    Fault::Damage(fault) => Unread::Damaged(format!("{file} is damaged at byte {byte}: {fault}")),
                    Fault::Version(version) => Unread::OtherVersion(format!(
                        "{file} has a record of version {version} at byte {byte}, which this Tercet does not read"
                    )),
                }
            })?;
            for (offset, record) in records {
                let (id, end) = (record.owner().to_owned(), offset.next());
                let effect = Effect::Records(vec![record], batch.header().transactional_producer());
                state.push(Uncommitted { id, end, origin: Origin::Loaded, effect, events: Vec::new() });
            }
            *next = batch.header().next_offset();
            Marker::of(&batch).inspect(|marker| state.push_marker(marker, *next, Origin::Loaded));
        }
        state.commit_up_to(self.log.high_watermark(), self.now());
        Ok(!chunk.is_empty())
    }

    fn report_damage(&self, damage: &str, has_successor: bool) {
        let outlook = match has_successor {
            true => "another in-sync replica takes over",
            false => {
                "no other replica is in sync to take over, so bring one back, restore the file, or stop this broker \
                 and remove that segment to give up what is in it"
            }
        };
        let cause = format!("{damage}; this broker serves nothing from that partition, and {outlook}");
        tracing::error!("{cause}");
        self.events.emit(EventKind::LogDamaged { partition: self.log.name().clone() }, cause);
    }
}

/// Why a batch cannot be replayed.
enum Fault {
    Damage(String),
    Version(i16),
}

/// All of a batch's records of this kind.
fn records_of<R: CoordinatorRecord>(batch: &Batch) -> Result<Vec<(Offset, R)>, Fault> {
    if !batch.crc_is_valid() {
        return Err(Fault::Damage("the batch's CRC does not match".to_owned()));
    }
    let mut decoded = Vec::new();
    if batch.header().attributes.is_control() {
        return Ok(decoded);
    }
    let undecodable = |error: Unreadable| Fault::Damage(error.to_string());
    for record in batch.records(DECOMPRESSED_BYTES_MAX).map_err(undecodable)?.iter() {
        let record = record.map_err(undecodable)?;
        let Some(key) = record.key else { continue };
        let unreadable = |error| match error {
            DecodeError::UnknownVersion(version) => Fault::Version(version),
            DecodeError::Malformed => Fault::Damage(format!("the record at offset {} is malformed", record.offset)),
        };
        decoded.extend(R::decode(key, record.value).map_err(unreadable)?.map(|it| (record.offset, it)));
    }
    Ok(decoded)
}
