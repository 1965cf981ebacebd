//! What a broker tells `check` about its replicas.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use tercet_ids::{Offset, ProducerId};
use tercet_log::Log;
use tercet_proto::audit::{
    Digest, DigestRequest, Flaw, FlawKind, ForgetRequest, Forgotten, Histories, HistoriesRequest, History,
};
use tercet_records::{Batch, Batches, DECOMPRESSED_BYTES_MAX, Marker, Outcome};

use crate::broker::Broker;
use crate::partition::open_transactions;

const CHUNK_BYTES: usize = 1 << 20;
const FLAWS_MAX: usize = 100;

pub(crate) async fn histories(broker: Arc<Broker>, _: HistoriesRequest) -> Histories {
    let histories = broker.partitions().into_iter().map(|partition| {
        let missing = partition.missing_offsets();
        partition.read_log(|log| History {
            partition: partition.name.clone(),
            topic_id: partition.topic_id,
            log_start: log.log_start(),
            high_watermark: log.high_watermark(),
            log_end: log.log_end(),
            epochs: log.epoch_starts().to_vec(),
            // A pass that is under way has already swapped segments in.
            cleaned_to: if log.is_cleaning() { Some(log.last_stable_offset()) } else { log.first_dirty_offset() },
            missing,
            last_stable_offset: log.last_stable_offset(),
            open_transactions: open_transactions(log).collect(),
        })
    });
    Histories { replicas: histories.collect(), journal_is_written: broker.journal.is_written() }
}

pub(crate) async fn forget(broker: Arc<Broker>, _: ForgetRequest) -> Forgotten {
    Forgotten { error: broker.journal.forget(&broker.image()).err().map(|error| error.to_string()) }
}

pub(crate) async fn digest(broker: Arc<Broker>, request: DigestRequest) -> Result<Digest, String> {
    let partition = broker.partition(&request.partition).map_err(|error| error.to_string())?;
    let (mut contents, mut endings, mut next) = (Contents::default(), Endings::default(), request.from);
    while next < request.to {
        if partition.read_log(Log::log_start) > next {
            return Err(format!("offset {next} was deleted while it was being read"));
        }
        let read = partition.read_own(next, CHUNK_BYTES);
        let (chunk, mut aborted) = read.map_err(|error| format!("at offset {next}, {error}"))?;
        if chunk.is_empty() {
            break;
        }
        for batch in Batches::new(chunk) {
            let header = batch.header();
            next = header.next_offset();
            if header.base_offset < request.to {
                let is_aborted = Some(aborted.includes(header)).filter(|_| header.base_offset < request.stable_to);
                let damaged = || format!("the batch before offset {next} is damaged");
                contents.add(&batch, is_aborted, &request).ok_or_else(damaged)?;
                endings.add(&batch, is_aborted, &request);
            }
        }
        tokio::task::yield_now().await;
    }
    contents.latest.hash(&mut contents.batches);
    Ok(Digest { checksum: contents.batches.finish(), flaws: endings.flaws })
}

#[derive(Default)]
struct Contents {
    batches: DefaultHasher,
    /// From a hash of each key to a hash of its record.
    latest: BTreeMap<u64, u64>,
}

impl Contents {
    /// `is_aborted` is `None` where that is not decided on both replicas. Neither has been cleaned there.
    fn add(&mut self, batch: &Batch, is_aborted: Option<bool>, request: &DigestRequest) -> Option<()> {
        batch.crc_is_valid().then_some(())?;
        let is_control = batch.header().attributes.is_control();
        if request.cleaned_to.is_none_or(|it| batch.header().base_offset >= it) || is_aborted.is_none() {
            (batch.bytes(), is_aborted.filter(|_| !is_control)).hash(&mut self.batches);
        }
        if request.cleaned_to.is_none() || is_control || is_aborted != Some(false) {
            return Some(());
        }
        let records = batch.records(DECOMPRESSED_BYTES_MAX).ok()?;
        for record in records.iter() {
            let record = record.ok()?;
            let Some(key) = record.key.filter(|_| (request.from..request.to).contains(&record.offset)) else {
                continue;
            };
            match record.value {
                Some(value) => self.latest.insert(hash_of(key), hash_of((record.offset, value))),
                None => self.latest.remove(&hash_of(key)),
            };
        }
        Some(())
    }
}

/// Compares how each transaction ended with what consumers are told of it.
#[derive(Default)]
struct Endings {
    /// Where each producer's present transaction starts, and whether the `.txnindex` has it.
    open: BTreeMap<ProducerId, (Offset, Option<bool>)>,
    /// Those that a client has ended, and whose coordinator's marker is still to come.
    ended_by_hand: BTreeMap<ProducerId, (Offset, Outcome)>,
    flaws: Vec<Flaw>,
}

impl Endings {
    fn add(&mut self, batch: &Batch, is_aborted: Option<bool>, request: &DigestRequest) {
        let (header, marker) = (batch.header(), Marker::of(batch));
        let Some(producer_id) = header.transactional_producer() else { return };
        if !header.attributes.is_control() {
            self.open.entry(producer_id).or_insert((header.base_offset, is_aborted));
            return;
        }
        let ended = self.open.remove(&producer_id);
        let Some(Marker { outcome, .. }) = marker else { return };
        if let Some((first_offset, Some(is_aborted))) = ended
            && is_aborted != (outcome == Outcome::Abort)
        {
            self.note(Flaw { kind: FlawKind::Misindexed, producer_id, first_offset });
        }
        if request.markers_by_hand.contains(&header.base_offset) {
            let first_offset = ended.map_or(header.base_offset, |(first_offset, _)| first_offset);
            self.ended_by_hand.entry(producer_id).or_insert((first_offset, outcome));
        } else if let Some((first_offset, _)) = self.ended_by_hand.remove(&producer_id).filter(|it| it.1 != outcome) {
            self.note(Flaw { kind: FlawKind::Torn, producer_id, first_offset });
        }
    }

    fn note(&mut self, flaw: Flaw) {
        self.flaws.extend((self.flaws.len() < FLAWS_MAX).then_some(flaw));
    }
}

fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
