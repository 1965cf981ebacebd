//! The results: as JSON, for a terminal, for a CI server and for a browser.

mod html;
mod junit;
mod text;
mod timeline;

use std::collections::BTreeSet;
use std::time::Duration;

pub use html::html;
pub use junit::junit;
use serde::Serialize;
use tercet_checker::application::{Finding, Kind};
use tercet_text::{counted, printable, units};
pub use text::text;
pub use timeline::{Timeline, last_requests};

use crate::Setup;
use crate::incident::{Aim, Incident};
use crate::run::Halt;

/// Its JSON is public: add to it, and rename nothing.
#[derive(Serialize)]
pub struct Report {
    pub ok: bool,
    /// The verdict in a sentence.
    pub summary: String,
    pub command: String,
    /// What the program reads and writes, in a sentence.
    pub uses: String,
    pub jobs: usize,
    pub took_ms: u64,
    pub baseline: RunReport,
    pub incidents: Vec<RunReport>,
}

#[derive(Default, Serialize)]
pub struct RunReport {
    pub name: String,
    pub title: String,
    pub fired: bool,
    /// Why it did not fire.
    pub reason: Option<String>,
    /// Why it could not be judged.
    pub error: Option<String>,
    /// From the healing to the program's first acknowledged write or commit.
    pub recovery_ms: Option<u64>,
    pub took_ms: u64,
    pub findings: Vec<Finding>,
    pub unjudged: Vec<String>,
    pub notes: Vec<String>,
    pub output: String,
    /// If there is a finding, the program's last requests, but for heartbeats and empty fetches.
    pub last_requests: Vec<String>,
    #[serde(skip)]
    pub timeline: Timeline,
}

impl Report {
    pub fn new(
        setup: &Setup<'_>,
        aim: &Aim,
        baseline: RunReport,
        incidents: Vec<RunReport>,
        jobs: usize,
        took: Duration,
    ) -> Self {
        let count = |holds: fn(&RunReport) -> bool| incidents.iter().filter(|it| holds(it)).count() as u64;
        let (fired, failed, unjudged) =
            (count(|it| it.fired), count(|it| !it.findings.is_empty()), count(|it| it.error.is_some()));
        let ran = count(|it| it.fired || !it.findings.is_empty());
        let summary = match () {
            () if !baseline.findings.is_empty() => "Failed, even with no fault.".to_owned(),
            () if failed > 0 => format!("Failed in {failed} of {}.", counted(ran, "incident")),
            () if unjudged > 0 => format!("Failed, since {} could not be judged.", counted(unjudged, "incident")),
            () if fired == 0 => "Failed, since no incident fired, and so nothing was proved.".to_owned(),
            () => format!("Passed {}.", counted(fired, "incident")),
        };
        let words = Vec::from_iter(setup.args.command.iter().map(|word| word.to_string_lossy()));
        Self {
            ok: baseline.findings.is_empty() && failed == 0 && unjudged == 0 && fired > 0,
            summary,
            command: printable(&shlex::try_join(words.iter().map(|word| &**word)).unwrap_or_default()),
            uses: printable(&aim.to_string()),
            jobs,
            took_ms: units::ms(took),
            baseline,
            incidents,
        }
    }

    fn runs(&self) -> impl Iterator<Item = &RunReport> + Clone {
        std::iter::once(&self.baseline).chain(&self.incidents)
    }
}

impl RunReport {
    pub fn skipped(incident: &Incident, reason: &str) -> Self {
        let (name, title) = (incident.name.clone(), incident.scenario.title.clone());
        Self { name, title, reason: Some(reason.to_owned()), ..Self::default() }
    }

    pub fn failed(incident: &Incident, halt: &Halt) -> Self {
        let output = match halt {
            Halt::Unusable { last_lines, .. } => last_lines.join("\n"),
            _ => String::new(),
        };
        Self { reason: None, error: Some(halt.to_string()), output, ..Self::skipped(incident, "") }
    }

    pub fn kinds(&self) -> BTreeSet<Kind> {
        self.findings.iter().map(|it| it.kind).collect()
    }

    /// In a few words.
    pub fn result(&self) -> String {
        let with_count = |it: &Finding| {
            if it.records.is_empty() { it.kind.to_string() } else { format!("{} {}", it.count, it.kind) }
        };
        match (&self.error, &self.reason) {
            _ if !self.findings.is_empty() => Vec::from_iter(self.findings.iter().map(with_count)).join(", "),
            (Some(error), _) => format!("not judged: {error}"),
            (None, Some(reason)) => format!("not fired: {reason}"),
            (None, None) if self.unjudged.is_empty() => "ok".to_owned(),
            (None, None) => "ok, with something unjudged".to_owned(),
        }
    }

    fn has_failed(&self) -> bool {
        !self.findings.is_empty() || self.error.is_some()
    }
}

/// For HTML and XML alike, in text and in attributes.
fn escaped(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for symbol in text.chars() {
        match symbol {
            '&' | '<' | '>' | '"' | '\'' => safe += &format!("&#{};", u32::from(symbol)),
            '\n' | '\t' => safe.push(symbol),
            // XML has no way to hold these.
            '\0'..' ' | '\u{fffe}' | '\u{ffff}' => safe.extend(symbol.escape_default()),
            _ => safe.push(symbol),
        }
    }
    safe
}
