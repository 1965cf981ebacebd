//! What a broker tells `check` about its replicas.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use tercet_log::Log;
use tercet_proto::audit::{DigestRequest, Histories, HistoriesRequest, History};
use tercet_records::{Batch, Batches, DECOMPRESSED_BYTES_MAX};

use crate::broker::Broker;

const CHUNK_BYTES: usize = 1 << 20;

pub(crate) async fn histories(broker: Arc<Broker>, _: HistoriesRequest) -> Histories {
    let histories = broker.partitions().into_iter().map(|partition| {
        partition.read_log(|log| History {
            partition: partition.name.clone(),
            topic_id: partition.topic_id,
            log_start: log.log_start(),
            high_watermark: log.high_watermark(),
            log_end: log.log_end(),
            epochs: log.epoch_starts().to_vec(),
            // A pass that is under way has already swapped segments in.
            cleaned_to: if log.is_cleaning() { Some(log.high_watermark()) } else { log.first_dirty_offset() },
            gaps: log.gaps().collect(),
        })
    });
    Histories { replicas: histories.collect(), journal_is_written: broker.journal.is_written() }
}

pub(crate) async fn digest(broker: Arc<Broker>, request: DigestRequest) -> Result<u64, String> {
    let partition = broker.partition(&request.partition).map_err(|error| error.to_string())?;
    let (mut digest, mut next) = (Digest::default(), request.from);
    while next < request.to {
        if partition.read_log(Log::log_start) > next {
            return Err(format!("offset {next} was deleted while it was being read"));
        }
        let chunk = partition.read_own(next, CHUNK_BYTES).map_err(|error| format!("at offset {next}, {error}"))?;
        if chunk.is_empty() {
            break;
        }
        for batch in Batches::new(chunk) {
            next = batch.header().next_offset();
            if batch.header().base_offset < request.to {
                digest.add(&batch, &request).ok_or_else(|| format!("the batch before offset {next} is damaged"))?;
            }
        }
        tokio::task::yield_now().await;
    }
    digest.latest.hash(&mut digest.batches);
    Ok(digest.batches.finish())
}

#[derive(Default)]
struct Digest {
    batches: DefaultHasher,
    /// From a hash of each key to a hash of its record.
    latest: BTreeMap<u64, u64>,
}

impl Digest {
    fn add(&mut self, batch: &Batch, request: &DigestRequest) -> Option<()> {
        batch.crc_is_valid().then_some(())?;
        if !request.latest_only {
            batch.bytes().hash(&mut self.batches);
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

fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
