//! Drives one pass of the cleaner at a time. Its reading and writing happen on another thread,
//! without the log, so produce and fetch never wait for it.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tercet_host::Instant;
use tercet_log::{LogError, Step, Summary};
use tercet_proto::events::EventKind;

use crate::broker::Broker;
use crate::partition::Partition;

#[derive(Default)]
pub(crate) struct Cleaner {
    /// Held for a pass, so that only one offset map exists.
    turn: tokio::sync::Mutex<()>,
    pub last: Mutex<LastRun>,
}

/// What Kafka's cleaner metrics report.
#[derive(Clone, Copy, Default)]
pub(crate) struct LastRun {
    pub looked_at: Option<Instant>,
    pub dirtiest_ratio: f64,
    pub took: Duration,
    pub recopied_ratio: f64,
    pub map_utilization: f64,
}

impl Cleaner {
    /// Of the logs that are due, the one with the highest dirty ratio.
    pub fn dirtiest(&self, broker: &Broker) -> Option<Arc<Partition>> {
        let rated = broker.partitions().into_iter().filter_map(|partition| Some((partition.dirtiness()?, partition)));
        let rated: Vec<_> = rated.collect();
        let mut last = self.last.lock();
        last.looked_at = Some(broker.host.now());
        last.dirtiest_ratio = rated.iter().map(|(dirtiness, _)| dirtiness.ratio()).fold(0.0, f64::max);
        let due = rated.into_iter().filter(|(dirtiness, _)| dirtiness.due);
        due.max_by(|(left, _), (right, _)| left.ratio().total_cmp(&right.ratio())).map(|(_, partition)| partition)
    }

    /// Makes one pass. `None` if there was nothing to clean, or the log was cut under the pass.
    pub async fn clean(
        &self,
        broker: &Broker,
        partition: &Partition,
        only_if_due: bool,
    ) -> Result<Option<Summary>, String> {
        let _turn = self.turn.lock().await;
        if let Some(failure) = partition.cleaning_failure() {
            return Err(failure);
        }
        let dirtiness = partition.dirtiness().filter(|dirtiness| dirtiness.due || !only_if_due);
        let Some(dirtiness) = dirtiness else { return Ok(None) };
        let began = broker.host.now();
        let summary = match pass(broker, partition).await {
            Ok(Some(summary)) => summary,
            Ok(None) => return Ok(None),
            Err(error) => return partition.cleaning_failed(&error).map_or(Ok(None), Err),
        };
        let cause = match only_if_due {
            true => format!("{:.0}% of what may be cleaned was dirty", dirtiness.ratio() * 100.0),
            false => "it was asked for".to_owned(),
        };
        self.note(broker, &summary, broker.host.now() - began);
        let (segments, records_removed) = (summary.segments_cleaned, summary.records_removed);
        broker
            .events
            .emit(EventKind::LogCompacted { partition: partition.name.clone(), segments, records_removed }, cause);
        broker.checkpoints_stale.notify_one();
        Ok(Some(summary))
    }

    /// Retention leaves a log alone while it is being cleaned.
    pub async fn between_passes<R>(&self, partition: &Partition, work: impl FnOnce() -> R) -> R {
        let _turn = if partition.is_compacted() { Some(self.turn.lock().await) } else { None };
        work()
    }

    fn note(&self, broker: &Broker, summary: &Summary, took: Duration) {
        let recopied_ratio = summary.bytes_written as f64 / summary.bytes_read.max(1) as f64;
        let mut last = self.last.lock();
        *last = LastRun { took, recopied_ratio, map_utilization: summary.map_utilization, ..*last };
        let mut counters = broker.counters.lock();
        counters.segments_cleaned += summary.segments_cleaned;
        counters.bytes_compacted += summary.bytes_read.saturating_sub(summary.bytes_written);
    }
}

async fn pass(broker: &Broker, partition: &Partition) -> Result<Option<Summary>, LogError> {
    let (host, map_bytes) = (&broker.host, broker.settings().log_cleaner_dedupe_buffer_size);
    let Some(mut pass) = partition.change_log(|log| log.begin_cleaning(map_bytes)).transpose()?.flatten() else {
        return Ok(None);
    };
    loop {
        let began = host.now();
        let step;
        (step, pass) = host.unblock(move || (pass.step(), pass)).await;
        match step? {
            Step::Worked { io_bytes } => {
                broker.counters.lock().cleaner_io_bytes += io_bytes;
                throttle(broker, began, io_bytes).await;
            }
            Step::Swap(cleaned) => {
                if partition.change_log(|log| log.swap_in(cleaned)).transpose()? != Some(true) {
                    return Ok(None);
                }
            }
            Step::Done(summary) => {
                return Ok(partition.change_log(|log| log.finish_cleaning(&summary)).map(|()| summary));
            }
        }
    }
}

/// Sleeps off what a step did beyond `log.cleaner.io.max.bytes.per.second`, at the rate now in force.
async fn throttle(broker: &Broker, began: Instant, io_bytes: u64) {
    loop {
        let rate = broker.settings().log_cleaner_io_max_bytes_per_second;
        let due = began + Duration::try_from_secs_f64(io_bytes as f64 / rate).unwrap_or_default();
        if due <= broker.host.now() {
            // With no threads a step takes no time, and others must still get their turn.
            return tokio::task::yield_now().await;
        }
        let changed = broker.metadata.wait_for(|now| now.settings.log_cleaner_io_max_bytes_per_second != rate);
        let _ = broker.host.timeout_at(due, changed).await;
    }
}
