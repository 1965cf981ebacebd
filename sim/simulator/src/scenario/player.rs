//! Typing a scenario's lines, each at its time.

use std::ops::ControlFlow;
use std::time::Duration;

use serde::Serialize;
use tercet_host::{Host, Instant};
use tercet_shell::commands::{Attached, Look};
use tercet_shell::terminal::Terminal;
use tercet_text::units;

use super::captured::{CapturedOutput, without_colour};
use super::{Line, Scenario};

pub(super) const LINE_LIMIT: Duration = Duration::from_secs(300);
const OUTPUT_BYTES_MAX: usize = 16 << 20;
/// A repeated line waits a tenth of the time that has gone by, and at least this long.
const REPEAT_GAP_MIN: Duration = Duration::from_millis(50);
/// What `timeout` exits with.
const TIMED_OUT: u8 = 124;

pub struct Player {
    host: Host,
    terminal: Terminal,
    look: Look,
    began: Instant,
    output_bytes: usize,
}

/// One thing that happens. Times count from the start of the play.
#[derive(Clone, Debug)]
pub enum PlayEvent {
    /// The step of this index begins.
    Step {
        index: usize,
        at_ms: u64,
    },
    Typed(Typed),
    /// The line that was last typed has ended.
    Entered(Entered),
}

#[derive(Clone, Debug, Serialize)]
pub struct Typed {
    pub at_ms: u64,
    pub say: String,
    pub prompt: String,
    pub line: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Entered {
    pub ended_ms: u64,
    /// For how long the line was repeated before the try that is shown.
    pub repeated_ms: u64,
    pub output: String,
    pub exit_code: u8,
    /// Each completes "Expected". If there is one, the play ends here.
    pub unmet: Vec<String>,
    /// The line's number in its file.
    #[serde(skip)]
    pub place: usize,
}

#[expect(async_fn_in_trait, reason = "a play stays on one thread")]
pub trait Observer {
    /// The time that this takes does not count as the play's. `Break` ends the play.
    async fn observe(&mut self, event: PlayEvent) -> ControlFlow<()>;
}

impl Observer for () {
    async fn observe(&mut self, _: PlayEvent) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }
}

impl Player {
    pub fn new(host: &Host, cluster: &Attached, look: Look) -> Self {
        Self { host: host.clone(), terminal: Terminal::new(host, cluster), look, began: host.now(), output_bytes: 0 }
    }

    /// Whether it came to its end, with every expectation met.
    pub async fn play(&mut self, scenario: &Scenario, observer: &mut impl Observer) -> bool {
        self.steps(scenario, observer).await.is_continue()
    }

    /// For whoever takes over.
    pub fn into_terminal(self) -> Terminal {
        self.terminal
    }

    async fn steps(&mut self, scenario: &Scenario, observer: &mut impl Observer) -> ControlFlow<()> {
        for (index, step) in scenario.steps.iter().enumerate() {
            let at_ms = self.wait_until(step.at).await;
            self.tell(observer, PlayEvent::Step { index, at_ms }).await?;
            for line in &step.lines {
                let (at_ms, prompt) = (self.wait_until(line.at).await, self.terminal.prompt());
                let typed = Typed { at_ms, say: line.say.clone(), prompt, line: line.text.clone() };
                self.tell(observer, PlayEvent::Typed(typed)).await?;
                let entered = self.enter(line).await;
                let has_failed = !entered.unmet.is_empty();
                self.tell(observer, PlayEvent::Entered(entered)).await?;
                if has_failed {
                    return ControlFlow::Break(());
                }
            }
        }
        ControlFlow::Continue(())
    }

    async fn tell(&mut self, observer: &mut impl Observer, event: PlayEvent) -> ControlFlow<()> {
        let before = self.host.now();
        let flow = observer.observe(event).await;
        self.began += self.host.now() - before;
        flow
    }

    async fn wait_until(&self, at: Option<Duration>) -> u64 {
        if let Some(due) = at.map(|at| self.began + at).filter(|&due| due > self.host.now()) {
            self.host.sleep_until(due).await;
        }
        self.elapsed_ms()
    }

    fn elapsed_ms(&self) -> u64 {
        (self.host.now() - self.began).as_millis() as u64
    }

    async fn enter(&mut self, line: &Line) -> Entered {
        let typed = self.host.now();
        loop {
            let (captured, repeated_ms) = (CapturedOutput::default(), (self.host.now() - typed).as_millis() as u64);
            let console = captured.console();
            let ran =
                self.host.timeout_at(typed + LINE_LIMIT, self.terminal.run(&line.text, &console, self.look)).await;
            let (output, spent) = (captured.both(), self.host.now() - typed);
            let mut unmet = match ran {
                Ok(code) => line.expect.unmet(code, &without_colour(&captured.stdout()), &without_colour(&output)),
                Err(_) => {
                    let limit = units::span(LINE_LIMIT);
                    vec![format!("an end within {limit}; give a consumer --max-messages, and a load --count")]
                }
            };
            if !unmet.is_empty() && line.expect.within.is_some_and(|within| spent < within) {
                self.host.sleep(REPEAT_GAP_MIN.max(spent / 10)).await;
                continue;
            }
            self.output_bytes += output.len();
            if self.output_bytes > OUTPUT_BYTES_MAX {
                unmet.push("16 MiB of output at most from all lines together; cut some short with head".to_owned());
            }
            let (ended_ms, exit_code) = (self.elapsed_ms(), ran.unwrap_or(TIMED_OUT));
            return Entered { ended_ms, repeated_ms, output, exit_code, unmet, place: line.place.0 };
        }
    }
}
