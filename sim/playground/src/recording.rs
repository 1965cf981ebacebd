//! A scenario as pictures: one for each line, and one whenever the cluster changes in between.

use std::convert::Infallible;
use std::ops::ControlFlow;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tercet_api::Error;
use tercet_host::Instant;
use tercet_shell::commands::Look;
use tercet_simulator::cluster::VirtualCluster;
use tercet_simulator::scenario::{Meaning, Observer, PlayEvent, PlayedStep, Player, Prediction, Scenario, Transcript};
use tercet_supervisor::{Frame, Monitor, News};
use tokio::sync::Mutex;

const MOMENT_GAP: Duration = Duration::from_millis(100);
/// After so many moments the gap doubles, so that a long story stays small.
const MOMENTS_PER_GAP: usize = 100;
/// Beyond these, an event is kept only if it is no detail.
const EVENTS_MAX: usize = 10_000;
/// In replicas, segments and records, over all frames: some tens of megabytes of JSON.
const WEIGHT_MAX: usize = 500_000;

/// Which recording is wanted.
#[derive(Deserialize)]
pub struct Showing {
    pub scenario: String,
    pub seed: Option<u64>,
}

#[derive(Serialize)]
pub struct Recording {
    name: String,
    title: String,
    summary: String,
    takeaway: String,
    seed: u64,
    pub passed: bool,
    settings: Vec<Meaning>,
    began_ms: i64,
    steps: Vec<Step>,
    moments: Vec<Moment>,
    frames: Vec<Frame>,
    #[serde(flatten)]
    news: News,
}

#[derive(Serialize)]
struct Step {
    #[serde(flatten)]
    played: PlayedStep,
    /// The index of the moment that its text describes.
    moment: usize,
    prediction: Option<Prediction>,
}

#[derive(Clone, Copy, Default, Serialize)]
struct Moment {
    at_ms: u64,
    step: usize,
    typed: usize,
    /// The index of the line that ends here.
    ends: Option<usize>,
    frame: usize,
    events: usize,
    requests: usize,
}

struct Timeline {
    monitor: Monitor,
    transcript: Transcript,
    moments: Vec<Moment>,
    frames: Vec<Frame>,
    news: News,
    now: Moment,
    weight: usize,
}

struct Recorder<'a> {
    cluster: &'a VirtualCluster,
    scenario: &'a Scenario,
    began: Instant,
    /// Held while a frame is taken, so that frames stay in order.
    timeline: Mutex<Timeline>,
}

impl Recording {
    /// Call this outside any async runtime.
    pub fn make(name: &str, scenario: &Scenario, seed: u64) -> Result<Self, Error> {
        let story = async |cluster: &VirtualCluster| (cluster.host().wall_ms(), record(cluster, scenario).await);
        let ((began_ms, (timeline, passed)), verdict) = scenario.play_virtually(seed, story)?;
        let Timeline { transcript, moments, frames, news, weight, .. } = timeline;
        if weight > WEIGHT_MAX {
            return Err(Error::invalid(format!("{name} is too large to draw; use fewer partitions, or `tercet run`")));
        }
        let Scenario { title, summary, takeaway, .. } = scenario.clone();
        let passed = passed && verdict.is_none_or(|verdict| verdict.violations.is_empty());
        let (name, settings, steps) =
            (name.to_owned(), scenario.settings_used(), steps(scenario, transcript, &moments));
        Ok(Self { name, title, summary, takeaway, seed, passed, settings, began_ms, steps, moments, frames, news })
    }
}

/// A step is shown at the end of the line that it names, or else of the last line that it waits for.
fn steps(scenario: &Scenario, transcript: Transcript, moments: &[Moment]) -> Vec<Step> {
    let (mut steps, mut lines_before) = (Vec::new(), 0);
    for (index, (step, played)) in scenario.steps.iter().zip(transcript.steps).enumerate() {
        let last_awaited = step.lines.len().checked_sub(1).filter(|&last| step.lines[last].terminal.is_none());
        let line = step.moment_line().or(last_awaited).map(|line| lines_before + line);
        let at_line = moments.iter().position(|it| it.step == index && line.is_some() && it.ends == line);
        let moment = at_line.or(moments.iter().rposition(|it| it.step == index)).unwrap_or(0);
        lines_before += step.lines.len();
        steps.push(Step { played, moment, prediction: step.prediction.clone() });
    }
    steps
}

async fn record(cluster: &VirtualCluster, scenario: &Scenario) -> (Timeline, bool) {
    let (transcript, moments, frames, news, now, weight) = Default::default();
    let monitor = Monitor::new(cluster.supervisor());
    let timeline = Mutex::new(Timeline { monitor, transcript, moments, frames, news, now, weight });
    let recorder = Recorder { cluster, scenario, began: cluster.host().now(), timeline };
    let (mut player, mut observer) = (Player::new(cluster.host(), cluster.attached(), Look::default()), &recorder);
    let passed = tokio::select! {
        biased;
        passed = player.play(scenario, &mut observer) => passed,
        never = recorder.watch() => match never {},
    };
    (recorder.timeline.into_inner(), passed)
}

impl Recorder<'_> {
    async fn watch(&self) -> Infallible {
        let mut gap = MOMENT_GAP;
        loop {
            self.cluster.host().sleep(gap).await;
            let timeline = &mut *self.timeline.lock().await;
            if self.look(timeline).await && !timeline.moments.is_empty() {
                timeline.moments.push(timeline.now);
            }
            // A story in which nothing changes for hours must not take long either.
            let quiet = Duration::from_millis(timeline.now.at_ms - timeline.moments.last().map_or(0, |it| it.at_ms));
            gap = (MOMENT_GAP * (1 << (timeline.moments.len() / MOMENTS_PER_GAP).min(16))).max(quiet / 10);
        }
    }

    /// Brings `timeline.now` up to date, and says whether anything has changed.
    async fn look(&self, timeline: &mut Timeline) -> bool {
        let (frame, News { mut events, requests }) = timeline.monitor.look().await;
        let is_new = timeline.weight <= WEIGHT_MAX && timeline.frames.last() != Some(&frame);
        let has_changed = is_new || !events.is_empty() || !requests.is_empty();
        if is_new {
            timeline.weight += frame.weight();
            timeline.frames.push(frame);
        }
        events.retain(|event| !event.is_detail || timeline.news.events.len() < EVENTS_MAX);
        timeline.news.events.extend(events);
        timeline.news.requests.extend(requests);
        timeline.now = Moment {
            at_ms: (self.cluster.host().now() - self.began).as_millis() as u64,
            frame: timeline.frames.len() - 1,
            events: timeline.news.events.len(),
            requests: timeline.news.requests.len(),
            ..timeline.now
        };
        has_changed
    }
}

impl Observer for &Recorder<'_> {
    async fn observe(&mut self, event: PlayEvent) -> ControlFlow<()> {
        let (timeline, mut ends) = (&mut *self.timeline.lock().await, None);
        match &event {
            PlayEvent::Step { index, .. } => timeline.now.step = *index,
            PlayEvent::Typed(_) => timeline.now.typed += 1,
            PlayEvent::Entered(entered) => ends = Some(entered.index),
        }
        // A line that is typed has done nothing yet, so only time that has passed calls for a look.
        if !matches!(&event, PlayEvent::Typed(typed) if typed.at_ms == timeline.now.at_ms) {
            self.look(timeline).await;
        }
        timeline.moments.push(Moment { ends, ..timeline.now });
        timeline.transcript.note(self.scenario, event);
        ControlFlow::Continue(())
    }
}
