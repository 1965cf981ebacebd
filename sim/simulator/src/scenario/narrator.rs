//! Telling a play to a person, as it goes.

use std::ops::ControlFlow;

use tercet_admin::{Console, OutputError};
use tercet_shell::commands::Look;
use tercet_shell::commands::text::{BAD, FAINT, GOOD, LEADING, Line, PLAIN, STRONG, hanging};

use super::captured::harmless;
use super::{Entered, Meaning, Observer, PlayEvent, Prediction, Scenario, Transcript, Typed};

/// Prose is easier to read when it is narrower than a wide terminal.
const COLUMNS_MAX: u16 = 100;
const WAIT_WORTH_TELLING_MS: u64 = 200;
const INDENT: &str = "  ";

pub struct Narrator<'a> {
    scenario: &'a Scenario,
    /// What to call the file, where a line of it fails.
    name: &'a str,
    console: &'a Console,
    look: Look,
    pace: Pace,
    transcript: Transcript,
    failure: Option<OutputError>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    Fluent,
    /// Waits for Enter between steps.
    Pausing,
    /// Only keeps the transcript, and reports a failure.
    Silent,
}

impl<'a> Narrator<'a> {
    pub fn new(scenario: &'a Scenario, name: &'a str, console: &'a Console, look: Look, pace: Pace) -> Self {
        Self { scenario, name, console, look, pace, transcript: Transcript::default(), failure: None }
    }

    /// `setting` says where the play takes place.
    pub async fn begin(&mut self, setting: &str) {
        let mut lines = vec![Line::new(STRONG, &self.scenario.title)];
        lines.extend(self.prose(&self.scenario.summary));
        lines.extend(hanging(Line::default(), FAINT, setting, self.columns()));
        let settings = self.scenario.settings_used();
        if !settings.is_empty() {
            lines.extend([Line::default(), Line::new(STRONG, "Settings")]);
            lines.extend(settings.iter().flat_map(|setting| self.explain(setting)));
        }
        self.print(self.look.render(&lines)).await;
    }

    pub async fn end(mut self, has_passed: bool) -> Result<Transcript, OutputError> {
        if has_passed && !self.scenario.takeaway.is_empty() {
            let mut lines = vec![Line::default(), Line::new(GOOD.bold(), "Takeaway")];
            lines.extend(self.prose(&self.scenario.takeaway));
            self.print(self.look.render(&lines)).await;
        }
        self.failure.map_or(Ok(self.transcript), Err)
    }

    fn explain(&self, Meaning { name, values, meaning, default, kafka_default }: &Meaning) -> Vec<Line> {
        let default = match (default.as_deref().filter(|it| !it.is_empty()), kafka_default) {
            (Some(default), Some(kafkas)) => format!("default {default}, and {kafkas} in Kafka"),
            (Some(default), None) => format!("default {default}"),
            (None, _) => "not set by default".to_owned(),
        };
        let head = Line::new(PLAIN, format!("{INDENT}{name} = {}", values.join(", then ")));
        let mut lines = vec![head.then(FAINT, format!("  ({default})"))];
        lines.extend(hanging(Line::new(PLAIN, INDENT.repeat(2)), FAINT, meaning, self.columns()));
        lines
    }

    fn heading(&self, index: usize, at_ms: u64) -> String {
        let Some(step) = self.scenario.steps.get(index) else { return String::new() };
        let title = Line::new(STRONG, format!("Step {} of {}: {}", index + 1, self.scenario.steps.len(), step.title));
        let mut lines = vec![Line::default(), title.then(FAINT, format!("  (at {:.1} s)", at_ms as f64 / 1000.0))];
        lines.extend(self.prose(&step.text));
        lines.extend((!step.lines.is_empty()).then(Line::default));
        self.look.render(&lines)
    }

    fn typed(&self, Typed { say, prompt, line, .. }: &Typed) -> String {
        let remark = hanging(Line::new(PLAIN, INDENT), FAINT, &squeezed(say), self.columns() - 2);
        let mut lines: Vec<Line> = remark.into_iter().map(|row| Line::new(FAINT, "  #").join(row)).collect();
        let mut lead = Some(Line::new(FAINT, prompt));
        let row = |row| Line::new(PLAIN, INDENT).join(lead.take().unwrap_or_default()).then(LEADING, row);
        lines.extend(line.lines().map(row));
        self.look.render(&lines)
    }

    fn output(&self, Entered { output, repeated_ms, index, .. }: &Entered) -> String {
        let mut since = self.transcript.typed().skip(*index);
        let remark = match since.next().zip(since.next()) {
            Some((own, _)) => (!output.is_empty()).then(|| format!("From `{}`:", squeezed(&own.line))),
            None => (*repeated_ms >= WAIT_WORTH_TELLING_MS)
                .then(|| format!("Typed again {:.1} s later:", *repeated_ms as f64 / 1000.0)),
        };
        let later = self.look.render(&Vec::from_iter(remark.map(|it| Line::new(FAINT, format!("{INDENT}# {it}")))));
        let indented = |row: &str| format!("{INDENT}{row}").trim_end().to_owned() + "\n";
        later + &harmless(output, self.look.colour).lines().map(indented).collect::<String>()
    }

    fn failed(&self, Entered { output, exit_code, unmet, place, index, .. }: &Entered) -> String {
        let labelled = |label: &str, text: &str| {
            let rows = harmless(text.trim_end(), false).replace('\n', "\n            ");
            format!("  {label:<10}{rows}\n")
        };
        let head = Line::new(BAD, format!("{}:{place}: this line did not do what was expected", self.name));
        let typed = self.transcript.typed().nth(*index);
        let mut text = self.look.render(&[Line::default(), head]);
        text.extend(typed.map(|it| labelled("line:", &it.line)));
        text.extend(unmet.iter().map(|it| labelled("expected:", it)));
        let printed = if output.trim().is_empty() { "no output" } else { "this output:" };
        text + &labelled("actual:", &format!("exit code {exit_code}, and {printed}\n{}", last_rows(output)))
    }

    fn prose(&self, text: &str) -> Vec<Line> {
        let paragraphs = text.split("\n\n").map(|it| hanging(Line::default(), PLAIN, &squeezed(it), self.columns()));
        paragraphs.collect::<Vec<_>>().join(&Line::default())
    }

    fn columns(&self) -> usize {
        self.look.columns.unwrap_or(COLUMNS_MAX).clamp(20, COLUMNS_MAX).into()
    }

    async fn print(&mut self, text: String) {
        if self.pace != Pace::Silent && self.failure.is_none() {
            self.failure = self.console.print(text).await.err();
        }
    }

    async fn ask(&mut self, Prediction { question, choices, answer }: &Prediction) {
        let mut lines = vec![Line::default(), Line::new(STRONG, "Predict")];
        lines.extend(self.prose(question));
        lines
            .extend((1..).zip(choices).map(|(number, choice)| Line::new(PLAIN, format!("{INDENT}{number}. {choice}"))));
        self.print(self.look.render(&lines)).await;
        self.pause().await;
        self.print(self.look.render(&[Line::new(GOOD, format!("The answer is {answer}."))])).await;
    }

    async fn pause(&mut self) {
        self.console.eprint("\nPress Enter to go on. ").await;
        // With nobody left to press it, tell the rest.
        if !matches!(self.console.stdin.read_line().await, Ok(Some(_))) {
            self.pace = Pace::Fluent;
        }
    }
}

impl Observer for Narrator<'_> {
    async fn observe(&mut self, event: PlayEvent) -> ControlFlow<()> {
        match &event {
            &PlayEvent::Step { index, at_ms } => {
                let scenario = self.scenario;
                match scenario.steps.get(index).and_then(|step| step.prediction.as_ref()) {
                    _ if self.pace != Pace::Pausing => {}
                    Some(prediction) => self.ask(prediction).await,
                    None if index > 0 => self.pause().await,
                    None => {}
                }
                self.print(self.heading(index, at_ms)).await;
            }
            PlayEvent::Typed(typed) => self.print(self.typed(typed)).await,
            PlayEvent::Entered(entered) if entered.unmet.is_empty() => self.print(self.output(entered)).await,
            PlayEvent::Entered(entered) => self.console.eprint(self.failed(entered)).await,
        }
        self.transcript.note(self.scenario, event);
        if self.failure.is_none() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }
}

pub fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// So that what was expected stays on the screen.
fn last_rows(output: &str) -> String {
    const ROWS_MAX: usize = 40;
    let plain = super::captured::without_colour(output);
    let rows: Vec<&str> = plain.lines().collect();
    match rows.len().saturating_sub(ROWS_MAX) {
        0 => plain,
        skipped => format!("({skipped} lines before these; --json has them all)\n{}", rows[skipped..].join("\n")),
    }
}
