//! One page's terminals on a cluster, and what it can ask there.

use std::collections::VecDeque;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use tercet_api::Error;
use tercet_host::{Host, Instant};
use tercet_shell::commands::{Attached, Look};
use tercet_simulator::scenario::{CTRL_C, Run, Terminals};
use tercet_supervisor::{Cluster, Monitor};

use super::script::Script;
use super::segment;

const ADVANCE_MAX: Duration = Duration::from_secs(60);
/// A busy virtual cluster slows down rather than keep the page waiting.
const TICK_WORK_MAX: Duration = Duration::from_millis(100);
const SLICE: Duration = Duration::from_millis(5);
/// A virtual cluster's disks are memory.
const VIRTUAL_BYTES_MAX: u64 = 512 << 20;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Request {
    Tick { advance_ms: u64 },
    Enter { terminal: u16, line: String },
    Complete { before: String },
    Segment(segment::Query),
    Save,
}

/// When, in which terminal, and what.
pub(super) type Typed = (u64, u16, String);

pub(super) struct Session {
    cluster: Cluster,
    attached: Attached,
    /// Where commands run.
    host: Host,
    began: Instant,
    monitor: Monitor,
    terminals: Terminals,
    /// Those whose end the page has not been told, each with its number.
    unreported: Vec<(u64, Run)>,
    started: u64,
    /// `None` on a live cluster.
    script: Option<Script>,
    replay: Replay,
}

/// What is left to repeat of an earlier session.
#[derive(Default)]
pub(super) struct Replay {
    pub typed: VecDeque<Typed>,
    pub until: Duration,
}

impl Session {
    pub fn live(cluster: &Cluster) -> Self {
        let host = cluster.host();
        Self::new(cluster, host, Terminals::new(host, &Attached::in_process(cluster)), host.now())
    }

    pub fn new(cluster: &Cluster, host: &Host, terminals: Terminals, began: Instant) -> Self {
        let unreported = Vec::from_iter((1..).zip(terminals.running().cloned()));
        Self {
            cluster: cluster.clone(),
            attached: Attached::in_process(cluster),
            host: host.clone(),
            began,
            monitor: Monitor::new(cluster),
            terminals,
            started: unreported.len() as u64,
            unreported,
            script: None,
            replay: Replay::default(),
        }
    }

    pub fn on_virtual_time(self, script: Script, replay: Replay) -> Self {
        Self { script: Some(script), replay, ..self }
    }

    /// A virtual cluster is idle before and after.
    pub async fn answer(&mut self, request: Request) -> Result<Value, Error> {
        let answer = match request {
            Request::Tick { advance_ms } => self.tick(Duration::from_millis(advance_ms)).await,
            Request::Enter { .. } | Request::Save if self.is_replaying() => {
                Err(Error::unavailable("the link's lines are still being replayed; try again in a moment"))
            }
            Request::Enter { terminal, line } => self
                .enter(terminal, &line)
                .await
                .map(|run| json!({ "at_ms": self.elapsed().as_millis() as u64, "run": run })),
            Request::Complete { before } => Ok(self.complete(&before)),
            Request::Segment(query) => {
                let inspecting = segment::inspect(&self.cluster, &self.attached, &self.host, query);
                tercet_host::observe(inspecting).await.map(|page| json!(page))
            }
            Request::Save => self.save().map(|file| json!({ "file": file })),
        };
        self.host.idle().await;
        answer
    }

    fn elapsed(&self) -> Duration {
        self.host.now() - self.began
    }

    fn is_replaying(&self) -> bool {
        !self.replay.typed.is_empty() || self.elapsed() < self.replay.until
    }

    /// Returns the number of the run. An interrupt has none.
    async fn enter(&mut self, terminal: u16, line: &str) -> Result<Option<u64>, Error> {
        let run = match line.trim() {
            CTRL_C if !self.terminals.running().any(|run| run.terminal == terminal) => return Ok(None),
            CTRL_C => {
                self.terminals.interrupt(terminal);
                None
            }
            line => Some(self.terminals.start(terminal, line, Look::default())?),
        };
        let at = self.elapsed();
        self.script.iter_mut().for_each(|script| script.note(at, terminal, run.clone()));
        self.host.idle().await;
        Ok(run.map(|run| {
            self.started += 1;
            self.unreported.push((self.started, run));
            self.started
        }))
    }

    async fn tick(&mut self, advance: Duration) -> Result<Value, Error> {
        if self.script.is_some() {
            self.advance(advance.min(ADVANCE_MAX)).await?;
        }
        // Before the frame, so that the picture has all that a line which has ended did.
        let mut runs = Vec::new();
        self.unreported.retain(|(number, run)| {
            let (exit_code, output) = (run.end().map(|(code, _)| code), run.output.take());
            let Run { terminal, prompt, line, .. } = run;
            runs.push(json!({ "number": number, "terminal": terminal, "prompt": prompt, "line": line, "output": output, "exit_code": exit_code }));
            exit_code.is_none()
        });
        let prompt = self.terminals.prompt(1);
        let (frame, news) = self.monitor.look().await;
        if self.script.is_some() && frame.log_bytes() > VIRTUAL_BYTES_MAX {
            return Err(Error::failed("a virtual cluster holds 512 MiB of logs at most; for more, use `tercet up`"));
        }
        Ok(json!({
            "at_ms": self.elapsed().as_millis() as u64,
            "wall_ms": self.host.wall_ms(),
            "is_replaying": self.is_replaying(),
            "frame": frame,
            "events": news.events,
            "requests": news.requests,
            "runs": runs,
            "prompt": prompt,
        }))
    }

    /// A replay goes as fast as it can, whatever is asked.
    async fn advance(&mut self, by: Duration) -> Result<(), Error> {
        let (was_replaying, working) = (self.is_replaying(), std::time::Instant::now());
        let end = if was_replaying { self.replay.until } else { self.elapsed() + by };
        while working.elapsed() < TICK_WORK_MAX {
            let next_line = self.replay.typed.front().map(|(at_ms, ..)| Duration::from_millis(*at_ms));
            let due = next_line.unwrap_or(end);
            if self.elapsed() < due {
                self.host.sleep(SLICE.min(due - self.elapsed())).await;
                continue;
            }
            self.host.idle().await;
            let Some((_, terminal, line)) = self.replay.typed.pop_front() else { break };
            let altered = |error| Error::invalid(format!("this link cannot be replayed, as `{line}` shows: {error}"));
            self.enter(terminal, &line).await.map_err(altered).inspect_err(|_| self.replay = Replay::default())?;
        }
        self.host.idle().await;
        Ok(())
    }

    fn complete(&self, before: &str) -> Value {
        let found = self.terminals.complete(before);
        let (start, candidates) = found.map_or((before.len(), Vec::new()), |it| (it.start, it.candidates));
        json!({ "stem": before.get(..start).unwrap_or(before), "candidates": candidates })
    }

    fn save(&self) -> Result<String, Error> {
        let script = self.script.as_ref().ok_or_else(|| Error::invalid("only a run in `tercet play` can be saved"))?;
        script.to_file(self.elapsed(), self.terminals.running().map(|run| run.terminal))
    }
}
