//! After an incident: healing the cluster, and waiting until the program has caught up or will not.

use std::collections::BTreeMap;
use std::time::Duration;

use tercet_api::{HealRequest, ReplicasQuery, WaitHealthy};
use tercet_checker::application::{Ending, Fed, Stall};
use tercet_host::Instant;
use tercet_ids::TopicPartition;
use tercet_text::units;

use super::evidence::OutputReader;
use super::{Halt, POLL, Run};
use crate::feed::{FAST_PACE, PACE};

const HEALING_LIMIT: Duration = Duration::from_secs(120);
/// For a retry that the program makes itself.
const SETTLE: Duration = Duration::from_secs(3);
/// Clients commit automatically every five seconds.
const COMMIT_WAIT: Duration = Duration::from_secs(6);
/// A program that works in batches may wait for more input. After so many times of getting more, it is alive.
const REFILLS_MAX: u32 = 2;
/// In patiences: how long a program that keeps working has to catch up.
const CATCH_UP_FACTOR: u32 = 4;

/// No code of the program can cause or cure this, so it is no finding.
const LIBRDKAFKA_HANG: &str = "librdkafka hung in send_offsets_to_transaction, so the program was killed and started again. \
    That is a known defect of the library, which shows when the group's coordinator leaves the cluster.";

pub(super) struct Recovery {
    /// From the healing to the first progress.
    pub took: Option<Duration>,
    /// When the last progress was seen.
    pub caught_up: Instant,
    pub stall: Option<Stall>,
    pub has_outwaited_retries: bool,
    pub unjudged: Vec<String>,
}

/// Where the program stands, on a healthy cluster.
#[derive(Clone, Copy, Debug, Default)]
struct Standing {
    /// `None` with no feed.
    input: Option<Input>,
    has_recovered: bool,
    /// See [`crate::observe::Activity::has_moved_on`].
    has_moved_on: Option<bool>,
    /// Since it could first have worked.
    waited: Duration,
    /// Since then, or since its last progress.
    quiet: Duration,
    /// Since its first progress.
    writing: Duration,
    refills: u32,
}

#[derive(Clone, Copy, Debug, Default)]
struct Input {
    is_at_rest: bool,
    is_fetched: bool,
    /// `None` for a program that does not commit.
    is_committed: Option<bool>,
    /// `None` with no `--expect`.
    has_come_out: Option<bool>,
    /// It commits often with no fault, and has not since the healing.
    owes_a_commit: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Next {
    Wait,
    Feed,
    Done {
        has_outwaited_retries: bool,
    },
    Stuck,
    /// It has not recovered, but nothing shows that it should have.
    Silent,
    /// It works, and does not catch up.
    Behind,
}

impl Standing {
    fn next(&self, patience: Duration) -> Next {
        let Some(input) = self.input else {
            return match self.has_recovered {
                true => self.after_retries(false, patience),
                false if self.waited >= patience => Next::Silent,
                false => Next::Wait,
            };
        };
        if input.owes_a_commit && input.is_committed == Some(false) {
            return match () {
                () if self.waited >= patience && (self.quiet >= patience || self.writing >= patience) => Next::Stuck,
                () if self.waited >= patience * CATCH_UP_FACTOR + COMMIT_WAIT => Next::Behind,
                () if self.quiet >= COMMIT_WAIT.min(patience / 2) || self.writing >= SETTLE => Next::Feed,
                () => Next::Wait,
            };
        }
        let is_done = match (input.has_come_out, input.is_committed) {
            (Some(true), Some(false)) => self.quiet >= COMMIT_WAIT.min(patience),
            (Some(true), _) => true,
            // The output may come from a later stage, or from an outbox.
            (Some(false), is_committed) => is_committed == Some(true) && self.quiet >= patience,
            (None, Some(is_committed)) => is_committed,
            (None, None) => input.is_fetched && self.has_recovered,
        };
        let awaits_output = input.has_come_out == Some(false) && input.is_committed == Some(true);
        match () {
            () if is_done && input.is_at_rest && input.has_come_out == Some(true) => {
                Next::Done { has_outwaited_retries: true }
            }
            () if is_done && input.is_at_rest => self.after_retries(input.is_committed == Some(true), patience),
            () if self.refills >= REFILLS_MAX && self.quiet >= SETTLE.min(patience) && !awaits_output => {
                Next::Done { has_outwaited_retries: false }
            }
            () if self.quiet >= patience && input.is_committed != Some(true) => Next::Stuck,
            () if self.waited >= patience * CATCH_UP_FACTOR + COMMIT_WAIT => Next::Behind,
            () if self.quiet >= COMMIT_WAIT.min(patience / 2) && input.is_committed != Some(true) => Next::Feed,
            () => Next::Wait,
        }
    }

    fn after_retries(&self, has_committed_all: bool, patience: Duration) -> Next {
        match self.has_moved_on {
            None => Next::Done { has_outwaited_retries: false },
            Some(_) if self.waited >= patience.max(SETTLE) => Next::Done { has_outwaited_retries: true },
            Some(has_moved_on)
                if self.waited >= SETTLE && (has_moved_on || has_committed_all && self.quiet >= SETTLE) =>
            {
                Next::Done { has_outwaited_retries: !has_moved_on }
            }
            Some(_) => Next::Wait,
        }
    }
}

impl Run<'_> {
    pub(super) async fn recover(&self) -> Result<Recovery, Halt> {
        let healed_us = self.host().wall_us();
        self.heal().await?;
        let (began, healthy_us) = (self.host().now(), self.host().wall_us());
        // Input that comes after the incident shows whether the program still works.
        if let Some(feed) = self.feed.as_ref().filter(|_| self.activity().aim.input.is_some()) {
            self.await_fed(1).await?;
            feed.turn(false);
        }

        let (patience, mut output) = (self.setup.args.patience, self.output_reader().await?);
        let mut recovery =
            Recovery { took: None, caught_up: began, stall: None, has_outwaited_retries: false, unjudged: Vec::new() };
        let (mut refills, mut is_refilling, mut has_all_come_out) = (0, false, false);
        let (mut active, mut first_active, log_starts) = (began, None, self.log_starts().await?);
        let mut progress = self.activity().progress.len();
        let next = loop {
            match &mut output {
                Some(output) => output.read_on(POLL).await?,
                None => self.host().sleep(POLL).await,
            }
            self.look()?;
            let hung_us =
                self.activity().in_send_offsets_us().map(|at_us| self.host().wall_us() - at_us.max(healthy_us));
            if hung_us.is_some_and(|it| it >= SETTLE.min(patience / 2).as_micros() as i64)
                && recovery.unjudged.is_empty()
            {
                recovery.unjudged.push(LIBRDKAFKA_HANG.to_owned());
                self.kill_program().await?;
                self.heal().await?;
                active = self.host().now();
            }
            if std::mem::replace(&mut progress, self.activity().progress.len()) < progress {
                active = self.host().now();
                first_active.get_or_insert(active);
                refills += u32::from(std::mem::take(&mut is_refilling));
                recovery.caught_up = if has_all_come_out { recovery.caught_up } else { active };
            }
            let standing = self.standing(output.as_ref(), &log_starts, healed_us, healthy_us);
            let writing = first_active.map_or(Duration::ZERO, |first| self.since(first));
            let standing =
                Standing { waited: self.since(began), quiet: self.since(active), writing, refills, ..standing };
            has_all_come_out = standing.input.is_some_and(|it| it.has_come_out == Some(true));
            let next = standing.next(patience);
            is_refilling |= next == Next::Feed;
            if let Some(feed) = &self.feed {
                feed.turn(next == Next::Feed);
                if next == Next::Feed
                    && self.normal().is_none()
                    && feed.pace.get() == PACE
                    && standing.quiet >= patience / 2
                {
                    feed.pace.set(FAST_PACE);
                }
            }
            match (self.last_ending(), next) {
                (Some(Ending::Exited(0)), Next::Wait | Next::Feed) if self.should_go_on() => break Next::Stuck,
                (Some(Ending::Exited(0)), _)
                    if self.feed.is_none() && self.normal().is_some_and(|it| !it.is_finite) =>
                {
                    recovery
                        .unjudged
                        .push("It ended with code 0, which it did not with no fault. It may have given up.".to_owned());
                    break Next::Done { has_outwaited_retries: true };
                }
                (Some(_), Next::Wait | Next::Feed) => break Next::Done { has_outwaited_retries: true },
                (None, Next::Wait | Next::Feed) => {}
                _ => break next,
            }
        };
        self.feed.iter().for_each(|feed| feed.turn(false));
        recovery.took =
            self.first_progress_us(healed_us).map(|at_us| Duration::from_micros((at_us - healed_us) as u64));
        match next {
            Next::Done { has_outwaited_retries } => recovery.has_outwaited_retries = has_outwaited_retries,
            Next::Stuck => {
                let stall = Stall { patience, has_written: self.since(active) < patience };
                (recovery.stall, recovery.has_outwaited_retries) = (Some(stall), true);
            }
            Next::Silent => {
                let span = units::span(patience);
                recovery
                    .unjudged
                    .push(format!("It did nothing for {span}, but with no --feed it may have had nothing to do."));
                recovery.has_outwaited_retries = true;
            }
            _ => recovery
                .unjudged
                .push("It kept working, but did not catch up with its input; raise --patience.".to_owned()),
        }
        Ok(recovery)
    }

    /// Returns when the cluster is healthy, and a process that was started again is at work or has had its time.
    async fn heal(&self) -> Result<(), Halt> {
        let control = &self.attached.control;
        control.call(&HealRequest { id: None }).await?;
        self.end_zombies().await?;
        if !self.is_running() && !self.has_ended() {
            self.start_program()?;
        }
        control.call(&WaitHealthy { timeout_ms: Some(units::ms(HEALING_LIMIT)) }).await?;
        let is_at_work = || self.activity().newest_connection_us >= self.last_start_us() || self.has_ended();
        self.until(self.startup_limit(), is_at_work).await.map(drop)
    }

    fn should_go_on(&self) -> bool {
        self.feed.is_some() && self.normal().is_some_and(|it| !it.is_finite)
    }

    /// By partition of the fed topic. What an incident has deleted is not owed.
    async fn log_starts(&self) -> Result<BTreeMap<i32, i64>, Halt> {
        let Some(feed) = &self.feed else { return Ok(BTreeMap::new()) };
        let partitions = self.attached.control.call(&ReplicasQuery::of(&feed.topic)).await?.partitions;
        let starts = partitions.iter().filter_map(|partition| {
            Some((partition.partition, partition.replicas.iter().filter_map(|it| it.log_start).max()?.0))
        });
        Ok(starts.collect())
    }

    fn standing(
        &self,
        output: Option<&OutputReader<'_>>,
        log_starts: &BTreeMap<i32, i64>,
        healed_us: i64,
        healthy_us: i64,
    ) -> Standing {
        let activity = self.activity();
        let aim = self.normal().map_or(&activity.aim, |it| &it.aim);
        let commits = if self.normal().is_some() { aim.commit.is_some() } else { aim.group.is_some() };
        let input = self.feed.as_ref().map(|feed| {
            let fed = feed.fed();
            let ends: BTreeMap<TopicPartition, i64> = fed
                .iter()
                .rev()
                .take(4 * feed.partitions as usize)
                .rev()
                .map(|it| (it.partition.clone(), it.offset + 1))
                .collect();
            Input {
                is_at_rest: feed.is_at_rest(),
                is_fetched: activity.has_fetched(&ends),
                is_committed: commits.then(|| activity.has_committed(&ends)),
                has_come_out: output.map(|output| {
                    let is_deleted =
                        |it: &Fed| log_starts.get(&it.partition.partition).is_some_and(|&start| it.offset < start);
                    fed.iter().rev().all(|it| output.has(&it.key) || is_deleted(it))
                }),
                owes_a_commit: self.normal().is_some_and(|it| it.commits_often)
                    && activity.commits.last() < Some(&healed_us),
            }
        });
        let has_recovered = match aim.output {
            Some(_) => activity.progress_us() > healed_us.max(self.last_start_us()),
            None => activity.fetch_us > healed_us.max(self.last_start_us()),
        };
        Standing { input, has_recovered, has_moved_on: activity.has_moved_on(healthy_us), ..Standing::default() }
    }

    fn first_progress_us(&self, healed_us: i64) -> Option<i64> {
        let activity = self.activity();
        activity.progress.iter().copied().filter(|&at_us| at_us > healed_us).min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATIENCE: Duration = Duration::from_secs(30);

    /// What is done after 1, 4, 7 and 30 seconds with no progress.
    fn while_quiet(is_committed: Option<bool>, has_come_out: Option<bool>, refills: u32) -> String {
        let input =
            Some(Input { is_at_rest: true, is_fetched: true, is_committed, has_come_out, owes_a_commit: false });
        let after = |seconds| {
            let (waited, quiet) = (Duration::from_secs(seconds), Duration::from_secs(seconds));
            let next = Standing { input, waited, quiet, refills, ..Standing::default() }.next(PATIENCE);
            format!("{next:?}").split(' ').next().unwrap().to_owned()
        };
        [1, 4, 7, 30].map(after).join(" ")
    }

    #[test]
    fn a_program_is_stuck_only_if_more_input_does_not_move_it() {
        assert_eq!(while_quiet(Some(true), Some(true), 0), "Done Done Done Done");
        assert_eq!(while_quiet(Some(false), Some(true), 0), "Wait Wait Done Done");
        assert_eq!(while_quiet(Some(true), Some(false), 0), "Wait Wait Wait Done");
        assert_eq!(while_quiet(Some(false), Some(false), 0), "Wait Wait Feed Stuck");
        assert_eq!(while_quiet(Some(false), None, 1), "Wait Wait Feed Stuck");
        assert_eq!(while_quiet(Some(false), None, 2), "Wait Done Done Done");
    }

    #[test]
    fn one_that_writes_and_has_ceased_to_commit_is_fed_for_its_patience_and_then_stuck() {
        let input =
            Input { is_committed: Some(false), has_come_out: Some(true), owes_a_commit: true, ..Input::default() };
        let after = |seconds| {
            let waited = Duration::from_secs(seconds);
            Standing { input: Some(input), waited, writing: waited, refills: 9, ..Standing::default() }.next(PATIENCE)
        };
        assert_eq!([1, 7, 30].map(after), [Next::Wait, Next::Feed, Next::Stuck]);
    }
}
