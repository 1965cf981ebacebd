//! Typing a scenario's lines, each at its time.

use std::ops::ControlFlow;
use std::time::Duration;

use futures_util::future::select_all;
use serde::Serialize;
use tercet_host::{Host, Instant};
use tercet_shell::commands::{Attached, Look};
use tercet_shell::terminal::Terminal;
use tercet_text::units;

use super::captured::{CapturedOutput, without_colour};
use super::{CTRL_C, Line, Run, Scenario, Terminals};

pub(super) const LINE_LIMIT: Duration = Duration::from_secs(300);
const OUTPUT_BYTES_MAX: usize = 16 << 20;
/// A repeated line waits a tenth of the time that has gone by, and at least this long.
const REPEAT_GAP_MIN: Duration = Duration::from_millis(50);
/// What `timeout` exits with.
const TIMED_OUT: u8 = 124;

pub struct Player {
    host: Host,
    terminals: Terminals,
    look: Look,
    began: Instant,
    output_bytes: usize,
    typed: usize,
    /// The lines with a `terminal` whose end has not been told, each with its index.
    unfinished: Vec<(usize, Line, Run)>,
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
    /// A line has ended. Unless it has a `terminal`, it is the one that was last typed.
    Entered(Entered),
}

#[derive(Clone, Debug, Serialize)]
pub struct Typed {
    pub at_ms: u64,
    pub say: String,
    pub prompt: String,
    pub line: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub terminal: Option<u16>,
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
    /// How many lines were typed before it.
    #[serde(skip)]
    pub index: usize,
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
        let (terminals, began) = (Terminals::new(host, cluster), host.now());
        Self { host: host.clone(), terminals, look, began, output_bytes: 0, typed: 0, unfinished: Vec::new() }
    }

    /// Whether it came to its end, with every expectation met.
    pub async fn play(&mut self, scenario: &Scenario, observer: &mut impl Observer) -> bool {
        self.type_all(scenario, observer).await.is_continue() && self.finish(None, observer).await.is_continue()
    }

    /// For whoever takes over.
    pub fn into_terminals(self) -> Terminals {
        self.terminals
    }

    /// Lines with a `terminal` may still be running afterwards.
    pub async fn type_all(&mut self, scenario: &Scenario, observer: &mut impl Observer) -> ControlFlow<()> {
        for (index, step) in scenario.steps.iter().enumerate() {
            self.wait_until(step.at, observer).await?;
            self.tell(observer, PlayEvent::Step { index, at_ms: self.elapsed_ms() }).await?;
            for line in &step.lines {
                self.wait_until(line.at, observer).await?;
                self.type_line(line, observer).await?;
            }
        }
        ControlFlow::Continue(())
    }

    async fn type_line(&mut self, line: &Line, observer: &mut impl Observer) -> ControlFlow<()> {
        let (number, is_interrupt) = (line.terminal.unwrap_or(1), line.terminal.is_some() && line.text == CTRL_C);
        if !is_interrupt {
            self.finish(Some(number), observer).await?;
        }
        let prompt = self.terminals.prompt(number).filter(|_| number == 1).unwrap_or_else(|| format!("[{number}] "));
        let (at_ms, say, index) = (self.elapsed_ms(), line.say.clone(), self.typed);
        let typed = Typed { at_ms, say, prompt, line: line.text.clone(), terminal: line.terminal };
        self.tell(observer, PlayEvent::Typed(typed)).await?;
        self.typed += 1;
        let entered = if is_interrupt {
            self.terminals.interrupt(number);
            self.entered(index, line, &CapturedOutput::default(), Some(0))
        } else if line.terminal.is_some() {
            let run = self.terminals.start(number, &line.text, self.look).expect("the terminal is free");
            self.unfinished.push((index, line.clone(), run));
            self.host.idle().await;
            return ControlFlow::Continue(());
        } else {
            let mut terminal = self.terminals.take(number).expect("the terminal is free");
            self.repeat(index, line, &mut terminal).await
        };
        self.tell_end(observer, entered).await
    }

    /// The cluster is idle before and after, so that it makes no difference whether the observer looks at it.
    async fn tell(&mut self, observer: &mut impl Observer, event: PlayEvent) -> ControlFlow<()> {
        self.host.idle().await;
        let before = self.host.now();
        let flow = observer.observe(event).await;
        self.began += self.host.now() - before;
        self.host.idle().await;
        flow
    }

    async fn tell_end(&mut self, observer: &mut impl Observer, mut entered: Entered) -> ControlFlow<()> {
        self.output_bytes += entered.output.len();
        if self.output_bytes > OUTPUT_BYTES_MAX {
            entered.unmet.push("16 MiB of output at most from all lines together; cut some short with head".to_owned());
        }
        let has_failed = !entered.unmet.is_empty();
        self.tell(observer, PlayEvent::Entered(entered)).await?;
        if has_failed { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    async fn wait_until(&mut self, at: Option<Duration>, observer: &mut impl Observer) -> ControlFlow<()> {
        loop {
            self.tell_ends(observer).await?;
            match at.map(|at| self.began + at).filter(|&due| due > self.host.now()) {
                Some(due) => self.wait_for_an_end(due).await,
                None => return ControlFlow::Continue(()),
            }
        }
    }

    /// Waits for the line in one terminal, or in all.
    async fn finish(&mut self, number: Option<u16>, observer: &mut impl Observer) -> ControlFlow<()> {
        let deadline = self.host.now() + LINE_LIMIT;
        loop {
            self.tell_ends(observer).await?;
            let awaited = self.unfinished.iter().find(|(.., run)| number.is_none_or(|number| run.terminal == number));
            let Some((index, line, run)) = awaited else { return ControlFlow::Continue(()) };
            if self.host.now() >= deadline {
                let entered = self.entered(*index, line, &run.output, None);
                return self.tell_end(observer, entered).await;
            }
            self.wait_for_an_end(deadline).await;
        }
    }

    async fn wait_for_an_end(&self, deadline: Instant) {
        if self.unfinished.is_empty() {
            self.host.sleep_until(deadline).await;
        } else {
            let ends = self.unfinished.iter().map(|(.., run)| Box::pin(run.wait()));
            let _ = self.host.timeout_at(deadline, select_all(ends)).await;
        }
        self.host.idle().await;
    }

    async fn tell_ends(&mut self, observer: &mut impl Observer) -> ControlFlow<()> {
        while let Some(place) = self.unfinished.iter().position(|(.., run)| run.end().is_some()) {
            let (index, line, run) = self.unfinished.remove(place);
            let (code, ended) = run.end().unzip();
            let ended_ms = ended.map_or(0, |ended| (ended - self.began).as_millis() as u64);
            self.tell_end(observer, Entered { ended_ms, ..self.entered(index, &line, &run.output, code) }).await?;
        }
        ControlFlow::Continue(())
    }

    fn elapsed_ms(&self) -> u64 {
        (self.host.now() - self.began).as_millis() as u64
    }

    async fn repeat(&self, index: usize, line: &Line, terminal: &mut Terminal) -> Entered {
        let typed = self.host.now();
        loop {
            let (captured, repeated_ms) = (CapturedOutput::default(), (self.host.now() - typed).as_millis() as u64);
            let console = captured.console();
            let ran = self.host.timeout_at(typed + LINE_LIMIT, terminal.run(&line.text, &console, self.look)).await;
            let (entered, spent) = (self.entered(index, line, &captured, ran.ok()), self.host.now() - typed);
            if entered.unmet.is_empty() || line.expect.within.is_none_or(|within| spent >= within) {
                return Entered { repeated_ms, ..entered };
            }
            self.host.sleep(REPEAT_GAP_MIN.max(spent / 10)).await;
        }
    }

    /// A line that has no exit code has run out of time.
    fn entered(&self, index: usize, line: &Line, captured: &CapturedOutput, code: Option<u8>) -> Entered {
        let output = captured.both();
        let unmet = match code {
            Some(code) => line.expect.unmet(code, &without_colour(&captured.stdout()), &without_colour(&output)),
            None => {
                let limit = units::span(LINE_LIMIT);
                vec![format!("an end within {limit}; give a consumer --max-messages, and a load --count")]
            }
        };
        let (ended_ms, exit_code) = (self.elapsed_ms(), code.unwrap_or(TIMED_OUT));
        Entered { ended_ms, repeated_ms: 0, output, exit_code, unmet, place: line.place.0, index }
    }
}
