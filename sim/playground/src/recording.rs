//! A scenario as pictures: one for each line, and one whenever the cluster changes in between.

use std::convert::Infallible;
use std::ops::ControlFlow;
use std::time::Duration;

use serde::Serialize;
use tercet_api::{Error, NumberedEvent};
use tercet_host::Instant;
use tercet_shell::commands::Look;
use tercet_shell::terminal::Terminal;
use tercet_simulator::cluster;
use tercet_simulator::cluster::VirtualCluster;
use tercet_simulator::scenario::{Meaning, Observer, PlayEvent, Player, Scenario, Transcript};
use tercet_supervisor::Frame;
use tokio::sync::Mutex;

const MOMENT_GAP: Duration = Duration::from_millis(100);
/// After so many frames the gap doubles, so that a long story stays small.
const FRAMES_PER_GAP: usize = 100;
const EVENTS_MAX: usize = 10_000;
/// In replicas and segments, over all frames: some tens of megabytes of JSON.
const WEIGHT_MAX: usize = 500_000;

#[derive(Serialize)]
pub struct Recording {
    name: String,
    title: String,
    summary: String,
    takeaway: String,
    seed: u64,
    pub passed: bool,
    settings: Vec<Meaning>,
    #[serde(flatten)]
    timeline: Timeline,
}

#[derive(Default, Serialize)]
struct Timeline {
    #[serde(flatten)]
    transcript: Transcript,
    moments: Vec<Moment>,
    frames: Vec<Frame>,
    events: Vec<NumberedEvent>,
    #[serde(skip)]
    now: Moment,
    #[serde(skip)]
    weight: usize,
}

#[derive(Clone, Copy, Default, Serialize)]
struct Moment {
    at_ms: u64,
    step: usize,
    typed: usize,
    ended: usize,
    frame: usize,
    events: usize,
}

struct Recorder<'a> {
    cluster: &'a VirtualCluster,
    scenario: &'a Scenario,
    began: Instant,
    /// How many lines to play.
    lines: usize,
    /// Held while a frame is taken, so that frames stay in order.
    timeline: Mutex<Timeline>,
}

impl Recording {
    pub async fn make(name: &str, scenario: &Scenario, seed: u64) -> Result<Self, Error> {
        let staged = scenario.clone();
        let make = move || staged.play_virtually(seed, async |cluster| record(cluster, &staged, usize::MAX).await);
        let ((timeline, passed, _), verdict) = cluster::aside(make).await??;
        if timeline.weight > WEIGHT_MAX {
            return Err(Error::invalid(format!("{name} is too large to draw; use fewer partitions, or `tercet run`")));
        }
        let Scenario { title, summary, takeaway, .. } = scenario.clone();
        let passed = passed && verdict.is_none_or(|verdict| verdict.violations.is_empty());
        Ok(Self {
            name: name.to_owned(),
            title,
            summary,
            takeaway,
            seed,
            passed,
            settings: scenario.settings_used(),
            timeline,
        })
    }
}

/// Plays until so many lines have ended. Looking at a cluster changes its timing, so this takes the
/// same pictures as the recording did, and so arrives at the same state.
pub(super) async fn replay(cluster: &VirtualCluster, scenario: &Scenario, lines: usize) -> Terminal {
    record(cluster, scenario, lines).await.2
}

async fn record(cluster: &VirtualCluster, scenario: &Scenario, lines: usize) -> (Timeline, bool, Terminal) {
    let recorder = Recorder { cluster, scenario, began: cluster.host().now(), lines, timeline: Mutex::default() };
    let (mut player, mut observer) = (Player::new(cluster.host(), cluster.attached(), Look::default()), &recorder);
    let passed = tokio::select! {
        biased;
        passed = player.play(scenario, &mut observer) => passed,
        never = recorder.watch() => match never {},
    };
    (recorder.timeline.into_inner(), passed, player.into_terminal())
}

impl Recorder<'_> {
    fn elapsed_ms(&self) -> u64 {
        (self.cluster.host().now() - self.began).as_millis() as u64
    }

    async fn watch(&self) -> Infallible {
        let mut gap = MOMENT_GAP;
        loop {
            self.cluster.host().sleep(gap).await;
            let timeline = &mut *self.timeline.lock().await;
            if self.look(timeline).await && !timeline.moments.is_empty() {
                timeline.moments.push(timeline.now);
            }
            gap = MOMENT_GAP * (1 << (timeline.frames.len() / FRAMES_PER_GAP).min(16));
        }
    }

    /// Brings `timeline.now` up to date, and says whether anything has changed.
    async fn look(&self, timeline: &mut Timeline) -> bool {
        let (supervisor, before) = (self.cluster.supervisor(), (timeline.frames.len(), timeline.events.len()));
        timeline.now.at_ms = self.elapsed_ms();
        let frame = supervisor.frame().await;
        if timeline.weight <= WEIGHT_MAX && timeline.frames.last().is_none_or(|last| !last.looks_like(&frame)) {
            timeline.weight += frame.weight();
            timeline.frames.push(frame);
        }
        let after = timeline.events.last().map_or(0, |event| event.number);
        let page = supervisor.events_after(after, 0, None).await;
        timeline.events.extend(page.events.into_iter().take(EVENTS_MAX - timeline.events.len()));
        (timeline.now.frame, timeline.now.events) = (timeline.frames.len() - 1, timeline.events.len());
        before != (timeline.frames.len(), timeline.events.len())
    }
}

impl Observer for &Recorder<'_> {
    async fn observe(&mut self, event: PlayEvent) -> ControlFlow<()> {
        let timeline = &mut *self.timeline.lock().await;
        match event {
            PlayEvent::Step { index, .. } => timeline.now.step = index,
            PlayEvent::Typed(_) => timeline.now.typed += 1,
            PlayEvent::Entered(_) => timeline.now.ended += 1,
        }
        // A line that is typed has done nothing yet, and a look would only hold it up.
        if matches!(event, PlayEvent::Typed(_)) {
            timeline.now.at_ms = self.elapsed_ms();
        } else {
            self.look(timeline).await;
        }
        timeline.moments.push(timeline.now);
        timeline.transcript.note(self.scenario, event);
        if timeline.now.ended < self.lines { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }
}
