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
use tercet_simulator::scenario::{Audience, Beat, Meaning, Player, Scenario, Transcript};
use tercet_supervisor::Frame;
use tokio::sync::Mutex;

const SHOT_GAP: Duration = Duration::from_millis(100);
/// After so many frames the gap doubles, so that a long story stays small.
const FRAMES_PER_GAP: usize = 100;
const EVENTS_MAX: usize = 10_000;
/// In replicas and segments, over all frames: some tens of megabytes of JSON.
const WEIGHT_MAX: usize = 500_000;

#[derive(Serialize)]
pub struct Film {
    name: String,
    title: String,
    summary: String,
    takeaway: String,
    seed: u64,
    pub passed: bool,
    settings: Vec<Meaning>,
    #[serde(flatten)]
    reel: Reel,
}

#[derive(Default, Serialize)]
struct Reel {
    #[serde(flatten)]
    transcript: Transcript,
    shots: Vec<Shot>,
    frames: Vec<Frame>,
    events: Vec<NumberedEvent>,
    #[serde(skip)]
    now: Shot,
    #[serde(skip)]
    weight: usize,
}

#[derive(Clone, Copy, Default, Serialize)]
struct Shot {
    at_ms: u64,
    step: usize,
    typed: usize,
    ended: usize,
    frame: usize,
    events: usize,
}

struct Camera<'a> {
    cluster: &'a VirtualCluster,
    scenario: &'a Scenario,
    began: Instant,
    /// How many lines to play.
    lines: usize,
    /// Held while a frame is taken, so that frames stay in order.
    reel: Mutex<Reel>,
}

impl Film {
    pub async fn shoot(name: &str, scenario: &Scenario, seed: u64) -> Result<Self, Error> {
        let staged = scenario.clone();
        let shoot = move || staged.stage(seed, async |cluster| record(cluster, &staged, usize::MAX).await);
        let ((reel, passed, _), verdict) = cluster::aside(shoot).await??;
        if reel.weight > WEIGHT_MAX {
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
            reel,
        })
    }
}

/// Plays until so many lines have ended. Looking at a cluster changes its timing, so this takes the
/// same pictures as the film did, and so arrives at the same state.
pub(super) async fn replay(cluster: &VirtualCluster, scenario: &Scenario, lines: usize) -> Terminal {
    record(cluster, scenario, lines).await.2
}

async fn record(cluster: &VirtualCluster, scenario: &Scenario, lines: usize) -> (Reel, bool, Terminal) {
    let camera = Camera { cluster, scenario, began: cluster.host().now(), lines, reel: Mutex::default() };
    let (mut player, mut audience) = (Player::new(cluster.host(), cluster.attached(), Look::default()), &camera);
    let passed = tokio::select! {
        biased;
        passed = player.play(scenario, &mut audience) => passed,
        never = camera.watch() => match never {},
    };
    (camera.reel.into_inner(), passed, player.into_terminal())
}

impl Camera<'_> {
    fn elapsed_ms(&self) -> u64 {
        (self.cluster.host().now() - self.began).as_millis() as u64
    }

    async fn watch(&self) -> Infallible {
        let mut gap = SHOT_GAP;
        loop {
            self.cluster.host().sleep(gap).await;
            let reel = &mut *self.reel.lock().await;
            if self.look(reel).await && !reel.shots.is_empty() {
                reel.shots.push(reel.now);
            }
            gap = SHOT_GAP * (1 << (reel.frames.len() / FRAMES_PER_GAP).min(16));
        }
    }

    /// Brings `reel.now` up to date, and says whether anything has changed.
    async fn look(&self, reel: &mut Reel) -> bool {
        let (supervisor, before) = (self.cluster.supervisor(), (reel.frames.len(), reel.events.len()));
        reel.now.at_ms = self.elapsed_ms();
        let frame = supervisor.frame().await;
        if reel.weight <= WEIGHT_MAX && reel.frames.last().is_none_or(|last| !last.looks_like(&frame)) {
            reel.weight += frame.weight();
            reel.frames.push(frame);
        }
        let after = reel.events.last().map_or(0, |event| event.number);
        let page = supervisor.events_after(after, 0, None).await;
        reel.events.extend(page.events.into_iter().take(EVENTS_MAX - reel.events.len()));
        (reel.now.frame, reel.now.events) = (reel.frames.len() - 1, reel.events.len());
        before != (reel.frames.len(), reel.events.len())
    }
}

impl Audience for &Camera<'_> {
    async fn hear(&mut self, beat: Beat) -> ControlFlow<()> {
        let reel = &mut *self.reel.lock().await;
        match beat {
            Beat::Step { index, .. } => reel.now.step = index,
            Beat::Typed(_) => reel.now.typed += 1,
            Beat::Entered(_) => reel.now.ended += 1,
        }
        // A line that is typed has done nothing yet, and a look would only hold it up.
        if matches!(beat, Beat::Typed(_)) {
            reel.now.at_ms = self.elapsed_ms();
        } else {
            self.look(reel).await;
        }
        reel.shots.push(reel.now);
        reel.transcript.note(self.scenario, beat);
        if reel.now.ended < self.lines { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }
}
