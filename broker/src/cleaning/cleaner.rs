//! Drives one pass of the cleaner at a time. Its reading and writing happen on another thread,
//! without the log, so produce and fetch never wait for it.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tercet_host::Instant;
use tercet_log::{Log, LogError, Pass, Step, Summary};
use tercet_proto::events::EventKind;

use crate::partition::{Partition, Waiter};
use crate::replicas::ReplicaManager;

#[derive(Default)]
pub(crate) struct Cleaner {
    /// Held for a pass, so that only one offset map exists.
    turn: tokio::sync::Mutex<()>,
    pub last: Mutex<LastRun>,
}

/// Who wants a log cleaned.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Trigger {
    /// One pass, if it is due. The next may go to a dirtier log.
    Timer,
    /// If a pass is due, as many as the keys need.
    Settle,
    /// As many passes as the keys need, due or not, and even after a failure, which may have been put right.
    Asked,
}

/// What a pass swapped in.
struct Outcome {
    summary: Summary,
    ended_early: bool,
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
    pub fn dirtiest(&self, replicas: &ReplicaManager) -> Option<Arc<Partition>> {
        let rated = replicas.partitions().into_iter().filter_map(|partition| Some((partition.dirtiness()?, partition)));
        let rated: Vec<_> = rated.collect();
        let mut last = self.last.lock();
        last.looked_at = Some(replicas.host.now());
        last.dirtiest_ratio = rated.iter().map(|(dirtiness, _)| dirtiness.ratio()).fold(0.0, f64::max);
        let due = rated.into_iter().filter(|(dirtiness, it)| dirtiness.due && it.read_log(Log::cleaning_grace_ms) == 0);
        due.max_by(|(left, _), (right, _)| left.ratio().total_cmp(&right.ratio())).map(|(_, partition)| partition)
    }

    /// Returns how many records were removed. `None` if no pass changed or finished anything.
    pub async fn clean(
        &self,
        replicas: &ReplicaManager,
        partition: &Partition,
        trigger: Trigger,
    ) -> Result<Option<u64>, String> {
        // A log with nothing to do must not wait for another's pass.
        if cause(partition, trigger)?.is_none() {
            return Ok(None);
        }
        let _turn = self.turn.lock().await;
        // What is written from now on is not waited for.
        let (goal, mut removed) = (partition.read_log(Log::log_end), None);
        while let Some(cause) = cause(partition, trigger)? {
            let began = replicas.host.now();
            let Some(outcome) = pass(replicas, partition).await? else { break };
            self.note(replicas, &outcome.summary, replicas.host.now() - began);
            announce(replicas, partition, &outcome, cause);
            let Outcome { summary, ended_early } = outcome;
            *removed.get_or_insert(0) += summary.records_removed;
            if ended_early || trigger == Trigger::Timer || !summary.unfinished || summary.first_dirty >= goal {
                break;
            }
        }
        Ok(removed)
    }

    pub fn is_busy(&self) -> bool {
        self.turn.try_lock().is_err()
    }

    /// Retention leaves a log alone while it is being cleaned, so this waits for a pass over that log.
    pub async fn retain(&self, partition: &Partition) -> Result<(), String> {
        if !partition.retain(Log::retain)? {
            let _turn = self.turn.lock().await;
            partition.retain(Log::retain)?;
        }
        Ok(())
    }

    fn note(&self, replicas: &ReplicaManager, summary: &Summary, took: Duration) {
        let recopied_ratio = summary.bytes_written as f64 / summary.bytes_read.max(1) as f64;
        let mut last = self.last.lock();
        *last = LastRun { took, recopied_ratio, map_utilization: summary.map_utilization, ..*last };
        let mut counters = replicas.counters.lock();
        counters.segments_cleaned += summary.segments_cleaned;
        counters.bytes_compacted += summary.bytes_read.saturating_sub(summary.bytes_written);
    }
}

/// Why a pass should start now, if it should.
fn cause(partition: &Partition, trigger: Trigger) -> Result<Option<String>, String> {
    if trigger == Trigger::Asked {
        return Ok(partition.is_compacted().then(|| "it was asked for".to_owned()));
    }
    partition.read_log(|log| match (log.reason_to_clean(), log.cleaning_failure()) {
        (Some(_), Some(failure)) => Err(failure.to_owned()),
        (reason, _) => Ok(reason),
    })
}

fn announce(replicas: &ReplicaManager, partition: &Partition, outcome: &Outcome, mut cause: String) {
    let Summary { segments_cleaned: segments, records_removed, keyless_removed, tombstones_expired, .. } =
        outcome.summary;
    if outcome.ended_early {
        cause += "; it was ended early, because the log or its settings changed";
    }
    if keyless_removed > 0 {
        cause += &format!("; {keyless_removed} of the removed records had no key, and compaction keeps no such record");
    }
    if tombstones_expired > 0 {
        for id in partition.tombstones_removed() {
            cause += &format!("; tombstones went while broker {id} was out of the ISR, so it may keep deleted values");
        }
    }
    if outcome.summary.markers_expired > 0 {
        for id in partition.markers_removed() {
            cause += &format!("; markers went while broker {id} was out of the ISR, so it may keep a transaction open");
        }
    }
    replicas
        .events
        .emit(EventKind::LogCompacted { partition: partition.name.clone(), segments, records_removed }, cause);
    replicas.checkpoints_stale.notify_one();
}

async fn pass(replicas: &ReplicaManager, partition: &Partition) -> Result<Option<Outcome>, String> {
    let (host, map_bytes) = (&replicas.host, replicas.settings().log_cleaner_dedupe_buffer_size);
    let failed = |error: LogError| partition.cleaning_failed(&error).map_or(Ok(None), Err);
    let mut pass = match partition.change_log(|log| log.begin_cleaning(map_bytes)) {
        Some(Ok(Some(pass))) => pass,
        Some(Err(error)) => return failed(error),
        Some(Ok(None)) | None => return Ok(None),
    };
    let mut so_far = None;
    loop {
        let began = host.now();
        let step;
        (step, pass) = host.unblock(move || (pass.step(), pass)).await;
        match step {
            Ok(Step::Worked { io_bytes }) => {
                replicas.counters.lock().cleaner_io_bytes += io_bytes;
                throttle(replicas, partition, &pass, began, io_bytes).await;
            }
            Ok(Step::Swap(cleaned)) => {
                if !partition.swap_in(cleaned)? {
                    return Ok(so_far);
                }
                so_far = Some(Outcome { summary: pass.progress().clone(), ended_early: true });
            }
            Ok(Step::Done(summary)) => {
                return match partition.change_log(|log| log.finish_cleaning(&summary)) {
                    Some(Ok(true)) => Ok(Some(Outcome { summary, ended_early: false })),
                    Some(Ok(false)) => Ok(so_far),
                    Some(Err(error)) => failed(error),
                    None => Ok(None),
                };
            }
            Err(error) => return failed(error),
        }
    }
}

/// Sleeps off what a step did beyond `log.cleaner.io.max.bytes.per.second`, at the rate now in force.
/// Other logs wait meanwhile, so it wakes when the pass is ended.
async fn throttle(replicas: &ReplicaManager, partition: &Partition, pass: &Pass, began: Instant, io_bytes: u64) {
    let waiter = Waiter::new();
    partition.watch(&waiter);
    loop {
        let rate = replicas.settings().log_cleaner_io_max_bytes_per_second;
        let owed = Duration::try_from_secs_f64(io_bytes as f64 / rate).unwrap_or_default();
        let left = owed.saturating_sub(replicas.host.now() - began);
        if left.is_zero() || pass.is_revoked() {
            // With no threads a step takes no time, and others must still get their turn.
            return tokio::task::yield_now().await;
        }
        tokio::select! {
            biased;
            () = waiter.woken() => {}
            () = replicas.metadata.wait_for(|now| now.settings.log_cleaner_io_max_bytes_per_second != rate) => {}
            () = replicas.host.sleep(left) => {}
        }
    }
}
