//! Seeded scripts of everything that can be done to a log, checked against a [`Model`].
//!
//! Each script is run once for every change that it makes to the disk, with the power cut there, and
//! now and then cut again during recovery. A script that fails is shrunk to a short one.
//! `PROPTEST_CASES` and `PROPTEST_RNG_SEED` pick more scripts, and others.

mod oracle;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tercet_host::memory::{MemoryDisk, World, runtime};
use tercet_host::{Disk, Host};
use tercet_ids::{LeaderEpoch, Offset, ProducerEpoch, ProducerId, Warp, Warps};
use tercet_records::{Batch, Builder, Codec, Marker, NewRecord, Outcome};
use tercet_settings::{CleanupPolicy, TopicSettings};

use self::oracle::{Entry, Model, RETENTION_WARPS, WARP_MS, entries_of};
use super::tests::open;
use crate::cleaner::tests::compact;
use crate::{AppendError, Appended, Checkpointed, Flush, Log, LogError, Pass, Step};

const SEEDS_THAT_FOUND_FAULTS: [u64; 7] = [9, 18, 42, 48, 59, 72, 210];
const SCRIPT_LENGTH: usize = 70;
/// How much of the script is run after a cut, to show that the log still works.
const STEPS_AFTER_CUT: usize = 8;

#[derive(Clone, Copy, Debug)]
enum Action {
    Append,
    /// A batch of one of two transactional producers.
    Transact,
    EndTransaction,
    Roll,
    Commit,
    Truncate,
    DeleteRecords,
    Retain,
    Warp,
    /// Some steps of a pass, so that the other actions fall in the middle of one.
    Clean,
    Flush,
    Unlink,
    Checkpoint,
    Restart,
    Crash,
}

const WEIGHTS: [(Action, usize); 13] = [
    (Action::Append, 36),
    (Action::Roll, 3),
    (Action::Commit, 12),
    (Action::Truncate, 3),
    (Action::DeleteRecords, 1),
    (Action::Retain, 5),
    (Action::Warp, 4),
    (Action::Clean, 20),
    (Action::Flush, 5),
    (Action::Unlink, 2),
    (Action::Checkpoint, 4),
    (Action::Restart, 1),
    (Action::Crash, 2),
];

/// Apart, since the seeds that found faults draw from [`WEIGHTS`] alone.
const TRANSACTION_WEIGHTS: [(Action, usize); 2] = [(Action::Transact, 18), (Action::EndTransaction, 16)];
const IDEMPOTENT: ProducerId = ProducerId(1);
const TRANSACTIONAL: [ProducerId; 2] = [ProducerId(2), ProducerId(3)];

/// An action, and the seed of its own choices, so that shrinking a script changes none of the actions that stay.
/// Without a seed, it goes on from the choices before it.
type Scripted = (Action, Option<u64>);

struct Run {
    rng: World,
    host: Host,
    disk: Arc<MemoryDisk>,
    log: Log,
    warps: Warps,
    /// Stale on purpose, as a broker's files are, except for the log start.
    checkpointed: Checkpointed,
    pass: Option<Pass>,
    flush: Option<Flush>,
    epoch: LeaderEpoch,
    model: Model,
    /// What a failure prints.
    trace: Vec<String>,
}

fn weighted(weights: &[(Action, usize)]) -> Vec<Action> {
    weights.iter().flat_map(|&(action, weight)| vec![action; weight]).collect()
}

fn scripts() -> impl Strategy<Value = Vec<Scripted>> {
    let actions = [weighted(&WEIGHTS), weighted(&TRANSACTION_WEIGHTS)].concat();
    let scripted = (prop::sample::select(actions), any::<u64>().prop_map(Some));
    prop::collection::vec(scripted.no_shrink(), 0..2 * SCRIPT_LENGTH)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 8,
        max_shrink_iters: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn nothing_is_lost_or_resurrected_wherever_the_power_goes(seed in any::<u64>().no_shrink(), script in scripts()) {
        runtime().unwrap().block_on(check_script(seed, &script, &World::new(!seed)));
    }
}

#[test]
fn the_scripts_that_found_faults_pass() {
    let actions = weighted(&WEIGHTS);
    for seed in SEEDS_THAT_FOUND_FAULTS {
        let rng = World::new(!seed);
        let draw = |_| (actions[rng.random_below(actions.len() as u64) as usize], None);
        let script = Vec::from_iter((0..SCRIPT_LENGTH).map(draw));
        runtime().unwrap().block_on(check_script(seed, &script, &rng));
    }
}

/// `seed` picks the topic's settings, and `rng` what each power cut spares.
async fn check_script(seed: u64, script: &[Scripted], rng: &World) {
    let mut run = Run::new(seed);
    run.play(script, true).await;
    run.settle();
    for (index, &action) in script.iter().enumerate() {
        for changes in 0.. {
            let mut run = Run::new(seed);
            run.play(&script[..index], false).await;
            run.disk.fail_after(changes);
            if run.act(action).is_ok() {
                break;
            }
            run.trace.push(format!("the disk fails after {changes} changes"));
            run.rng = World::new(rng.random_below(u64::MAX));
            run.crash_until_recovered();
            run.play(&script[index + 1..script.len().min(index + STEPS_AFTER_CUT)], false).await;
            run.settle();
        }
    }
}

impl Run {
    fn new(seed: u64) -> Self {
        let (rng, world) = (World::new(seed), World::new(seed));
        let settings = TopicSettings {
            cleanup_policy: CleanupPolicy { compact: seed % 6 != 5, delete: seed % 2 == 1 },
            segment_bytes: 250 + rng.random_below(300),
            segment_index_bytes: 1200,
            index_interval_bytes: rng.random_below(200),
            preallocate: rng.random_below(4) == 0,
            retention_ms: RETENTION_WARPS as i64 * WARP_MS,
            retention_bytes: if rng.random_below(2) == 0 { 700 } else { -1 },
            delete_retention_ms: WARP_MS,
            ..TopicSettings::default()
        };
        let disk = world.disk();
        disk.create_dir_synced(Path::new("/data")).unwrap();
        let host = world.host("broker", disk.clone());
        Self {
            log: open(&host, settings.into(), Checkpointed::default()).unwrap(),
            trace: Vec::new(),
            rng,
            host,
            disk,
            warps: Warps::default(),
            checkpointed: Checkpointed::default(),
            pass: None,
            flush: None,
            epoch: LeaderEpoch(0),
            model: Model::default(),
        }
    }

    async fn play(&mut self, script: &[Scripted], check_each: bool) {
        for &action in script {
            self.act(action).unwrap();
            if check_each {
                self.model.check(&mut self.log);
            }
            tokio::time::advance(Duration::from_millis(2)).await;
        }
    }

    fn act(&mut self, (action, seed): Scripted) -> Result<(), LogError> {
        if let Some(seed) = seed {
            self.rng = World::new(seed);
        }
        let segments: Vec<_> = self.log.segments().map(|it| (it.base_offset.0, it.bytes)).collect();
        self.trace.push(format!("{action:?} on {segments:?} to {}", self.log.log_end()));
        match action {
            Action::Append => self.append(None)?,
            Action::Transact => self.append(Some(TRANSACTIONAL[self.rng.random_below(2) as usize]))?,
            Action::EndTransaction => {
                let producer = TRANSACTIONAL[self.rng.random_below(2) as usize];
                self.end_transaction(producer, Outcome::of(self.rng.random_below(2) == 0))?;
            }
            Action::Roll => drop(self.log.roll("the script says so")?),
            Action::Commit => self.log.set_high_watermark(self.log.log_end() - self.rng.random_below(3) as i64),
            Action::Truncate => self.truncate()?,
            Action::DeleteRecords => {
                let offset = self.between(self.log.log_start(), self.log.high_watermark());
                self.model.allow_start(offset);
                self.log.raise_log_start(offset)?;
            }
            Action::Retain => {
                self.model.before_retention(&mut self.log);
                self.log.retain(&|_| ())?;
            }
            Action::Warp => {
                self.warps.0.push(Warp { at_ms: self.host.wall_ms(), by_ms: WARP_MS });
                self.log.set_warps(self.warps.clone().into());
                self.model.warps += 1;
            }
            Action::Clean => self.clean()?,
            Action::Flush => {
                let flush = std::mem::replace(&mut self.flush, self.log.take_flush());
                if let Some(flush) = flush {
                    flush.sync()?;
                    self.log.flushed(flush.result)?;
                }
            }
            Action::Unlink => {
                self.log.take_unlink().iter().flat_map(|it| &it.files).try_for_each(|file| file.remove())?;
            }
            Action::Checkpoint => self.checkpoint(),
            Action::Restart => {
                self.pass = None;
                self.log.close()?;
                self.model.note_promises(&self.log);
                self.checkpoint();
                self.reopen(true)?;
            }
            Action::Crash => self.crash()?,
        }
        self.model.note_promises(&self.log);
        self.checkpointed.log_start = self.log.log_start();
        Ok(())
    }

    fn between(&self, low: Offset, high: Offset) -> Offset {
        low + self.rng.random_below((high - low) as u64 + 1) as i64
    }

    fn append(&mut self, transactional: Option<ProducerId>) -> Result<(), LogError> {
        let below = |bound| self.rng.random_below(bound);
        // The others are slow to set up, and the cleaner's own tests cover them.
        let mut builder = Builder::new().compression(if below(4) == 0 { Codec::Snappy } else { Codec::None });
        if let Some(id) = transactional.or((below(3) == 0).then_some(IDEMPOTENT)) {
            let last = self.log.producers().get(id).and_then(|known| known.last_batch());
            builder = builder.producer(id, self.producer_epoch(id), last.map_or(0, |last| last.last_sequence + 1));
        }
        if transactional.is_some() {
            builder = builder.transactional();
        }
        for _ in 0..=below(3) {
            let (key, value) = ([below(6) as u8], below(u64::MAX).to_be_bytes());
            let value = (below(4) > 0).then_some(&value[..]);
            builder.push(NewRecord { timestamp: self.host.wall_ms(), key: Some(&key), value, headers: &[] });
        }
        let batch: Batch = builder.finish();
        self.model.append(&batch.clone().stamped(self.log.log_end(), self.epoch));
        stored(self.log.append_as_leader(batch.into_bytes(), self.epoch))
    }

    fn producer_epoch(&self, id: ProducerId) -> ProducerEpoch {
        self.log.producers().get(id).map_or(ProducerEpoch(0), |known| known.epoch)
    }

    /// The second producer's markers raise its epoch, as in KIP-890.
    fn end_transaction(&mut self, producer_id: ProducerId, outcome: Outcome) -> Result<(), LogError> {
        let raises_epoch = producer_id == TRANSACTIONAL[1];
        let producer_epoch = ProducerEpoch(self.producer_epoch(producer_id).0 + i16::from(raises_epoch));
        let marker = Marker { producer_id, producer_epoch, outcome, coordinator_epoch: 0 };
        self.model.append_marker(self.log.log_end(), marker);
        stored(self.log.append_marker(marker, raises_epoch, self.epoch))
    }

    /// Mostly as a follower does, and sometimes below the high watermark, as after an unclean election.
    fn truncate(&mut self) -> Result<(), LogError> {
        let low = if self.rng.random_below(3) == 0 { Offset(0) } else { self.log.high_watermark() };
        let offset = self.between(low, self.log.log_end());
        self.trace.push(format!("  to {offset}"));
        self.epoch = self.epoch.next();
        let must_reach = self.model.before_truncation(&mut self.log, offset);
        self.log.truncate_to(offset)?;
        assert!((must_reach..=offset).contains(&self.log.log_end()));
        self.model.cut(self.log.log_end());
        Ok(())
    }

    fn clean(&mut self) -> Result<(), LogError> {
        if self.pass.is_none() {
            self.model.before_cleaning(&self.log);
            self.pass = self.log.begin_cleaning([72, 1 << 20][self.rng.random_below(2) as usize])?;
        }
        for _ in 0..=self.rng.random_below(24) {
            let Some(pass) = &mut self.pass else { break };
            match pass.step()? {
                Step::Worked { .. } => {}
                Step::Swap(cleaned) => assert!(self.log.swap_in(cleaned)?),
                Step::Done(summary) => {
                    self.log.finish_cleaning(&summary)?;
                    self.pass = None;
                }
            }
        }
        Ok(())
    }

    fn checkpoint(&mut self) {
        self.checkpointed.recovery_point = self.log.recovery_point();
        self.checkpointed.high_watermark = self.log.high_watermark();
        self.checkpointed.first_dirty = self.log.first_dirty_offset();
    }

    /// A kill, or a power cut that spares nothing or some of what was not synced.
    fn lose_power(&mut self) {
        // A dead process tidies nothing up.
        self.disk.fail_after(0);
        (self.pass, self.flush) = (None, None);
        let kind = self.rng.random_below(4);
        self.trace.push(format!("  {}", ["a kill", "a clean cut", "a torn cut", "a torn cut"][kind as usize]));
        match kind {
            0 => self.disk.restore_power(),
            1 => self.disk.power_cut(|_| 0),
            _ => self.disk.power_cut(|unsynced| self.rng.random_below(unsynced + 2)),
        }
    }

    fn crash(&mut self) -> Result<(), LogError> {
        self.lose_power();
        self.reopen(false)
    }

    fn crash_until_recovered(&mut self) {
        loop {
            self.lose_power();
            if self.rng.random_below(3) == 0 {
                self.disk.fail_after(self.rng.random_below(30));
            }
            match self.open(false) {
                Ok(()) => break,
                Err(error) => assert!(error.to_string().contains("lost power"), "{error}"),
            }
        }
        self.disk.restore_power();
        self.model.after_recovery(&mut self.log);
        self.checkpointed.log_start = self.log.log_start();
    }

    fn reopen(&mut self, clean_shutdown: bool) -> Result<(), LogError> {
        self.open(clean_shutdown)?;
        self.model.after_recovery(&mut self.log);
        Ok(())
    }

    fn open(&mut self, clean_shutdown: bool) -> Result<(), LogError> {
        self.flush = None;
        self.log = open(&self.host, self.log.settings.clone(), Checkpointed { clean_shutdown, ..self.checkpointed })?;
        self.log.set_warps(self.warps.clone().into());
        self.trace.push(format!("  opened from {:?}: {:?}", self.checkpointed, self.log.take_notices()));
        let names = self.log.dir.list()?;
        assert!(!names.iter().any(|name| name.ends_with(".cleaned") || name.ends_with(".swap")), "{names:?}");
        Ok(())
    }

    /// Left alone, the cleaner must end with one record a key.
    fn settle(&mut self) {
        self.model.check(&mut self.log);
        self.checkpointed.first_dirty = None;
        self.crash().unwrap();
        for producer in Vec::from_iter(self.log.producers().in_transactions().map(|(_, id, _)| id)) {
            self.end_transaction(producer, Outcome::Abort).unwrap();
        }
        self.log.roll("the script is over").unwrap();
        self.log.set_high_watermark(self.log.log_end());
        self.model.before_cleaning(&self.log);
        if compact(&mut self.log, 1 << 20).unwrap().is_some() {
            let left: Vec<Entry> = entries_of(&mut self.log).into_values().collect();
            assert!(left.iter().all(|one| left.iter().filter(|other| other.key == one.key).count() == 1), "{left:?}");
        }
        self.model.check(&mut self.log);
    }
}

fn stored(appended: Result<Appended, AppendError>) -> Result<(), LogError> {
    match appended {
        Ok(_) => Ok(()),
        Err(AppendError::Storage(error)) => Err(error),
        Err(refusal) => panic!("{refusal}"),
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.trace.join("\n"));
        }
    }
}
