//! `tercet scenarios` and `tercet run`.

use std::ops::ControlFlow;

use serde::Serialize;
use tercet_admin::Console;
use tercet_host::Host;
use tokio::sync::{mpsc, oneshot};

use super::narrator::{Manner, Narrator};
use super::{Audience, Beat, Meaning, Player, Scenario, Transcript, library};
use crate::commands::text::{FAINT, LEADING, Line, PLAIN, STRONG, counted, grouped};
use crate::commands::{Attached, Failure, Format, Look};
use crate::control::Error;
use crate::live;
use crate::trial::{self, TrialSpec, Verdict};

#[derive(Debug, clap::Args)]
pub struct ListArgs {
    /// Print this one's file instead
    name: Option<String>,
    #[command(flatten)]
    format: Format,
}

#[derive(Debug, clap::Args)]
pub struct RunArgs {
    /// A name from `tercet scenarios`, or a file
    #[arg(value_name = "NAME|FILE")]
    name: String,
    /// Use a throw-away cluster of real processes, and real time
    #[arg(long, conflicts_with = "seed")]
    live: bool,
    /// The same seed gives the same transcript [default: 1, or that of the file's trial]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Wait for Enter between steps
    #[arg(long, conflicts_with = "json")]
    pause: bool,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
pub struct Catalogue {
    scenarios: Vec<Entry>,
}

#[derive(Serialize)]
struct Entry {
    name: &'static str,
    chapter: &'static str,
    title: String,
    summary: String,
    /// Whether `--live` can play it.
    live: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    scenario: &'a str,
    title: &'a str,
    /// `None` for a live run.
    seed: Option<u64>,
    passed: bool,
    settings: Vec<Meaning>,
    #[serde(flatten)]
    transcript: Transcript,
    takeaway: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    trial: Option<Verdict>,
}

pub async fn list(args: ListArgs, console: &Console, look: Look) -> Result<(), Failure> {
    if let Some(name) = &args.name {
        let text = library::find(name)?.text;
        return args.format.print(console, &serde_json::json!({ "name": name, "file": text }), || text.into()).await;
    }
    let catalogue = Catalogue::new()?;
    args.format.print(console, &catalogue, || look.render(&catalogue.lines())).await
}

impl Catalogue {
    pub fn new() -> Result<Self, Error> {
        let entry = |built_in: &library::BuiltIn| {
            let Scenario { title, summary, exact_timing, .. } = built_in.scenario()?;
            Ok(Entry { name: built_in.name, chapter: built_in.chapter, title, summary, live: exact_timing.is_none() })
        };
        Ok(Self { scenarios: library::all().iter().map(entry).collect::<Result<_, Error>>()? })
    }

    fn lines(&self) -> Vec<Line> {
        let width = self.scenarios.iter().map(|entry| entry.name.len()).max().unwrap_or(0);
        let row = |entry: &Entry| {
            let named = Line::new(LEADING, format!("  {:width$}  ", entry.name)).then(PLAIN, &entry.title);
            named.then(FAINT, if entry.live { "" } else { " (virtual time only)" })
        };
        let mut lines = Vec::new();
        for (chapter, entries) in grouped(self.scenarios.iter().map(|entry| (entry.chapter, entry))) {
            lines.push(Line::new(STRONG, chapter));
            lines.extend(entries.into_iter().map(row).chain([Line::default()]));
        }
        lines.push(Line::new(PLAIN, "Play one with `tercet run NAME`."));
        lines
    }
}

pub async fn run(args: RunArgs, host: &Host, console: &Console, look: Look) -> Result<(), Failure> {
    let scenario = &library::open(&args.name, &**host.disk())?;
    if let Some(reason) = scenario.exact_timing.as_ref().filter(|_| args.live) {
        let reason = reason.split_whitespace().collect::<Vec<_>>().join(" ");
        return Err(Error::invalid(format!("{} needs virtual time, so leave out --live. {reason}", args.name)).into());
    }
    if scenario.trial.is_some() && args.live {
        return Err(Error::invalid("a [trial] needs virtual time, so leave out --live").into());
    }
    let seed = args.seed.or(scenario.trial.as_ref().map(|spec| spec.seed)).unwrap_or(1);
    let manner = match (args.format.json, args.pause) {
        (true, _) => Manner::Silent,
        (false, true) => Manner::Pausing,
        (false, false) => Manner::Fluent,
    };
    let mut narrator = Narrator::new(scenario, &args.name, console, look, manner);
    // What a line prints is judged, so it must not depend on the width of the window.
    let look = Look { columns: None, ..look };
    let brokers = counted(scenario.cluster.settings.brokers.into(), "broker");
    let (passed, trial) = if args.live {
        narrator.begin(&format!("{brokers}, as real processes.")).await;
        live::throwaway(host, &scenario.cluster, async |cluster| {
            Ok(Player::new(cluster.host(), &Attached::in_process(cluster), look).play(scenario, &mut narrator).await)
        })
        .await
        .map(|passed| (passed, None))?
    } else {
        narrator.begin(&format!("{brokers} on virtual time, from seed {seed}.")).await;
        play_virtually(scenario, seed, look, &mut narrator).await?
    };
    let report = Report {
        scenario: &args.name,
        title: &scenario.title,
        seed: (!args.live).then_some(seed),
        passed,
        settings: scenario.settings_used(),
        transcript: narrator.end(passed).await?,
        takeaway: &scenario.takeaway,
        trial,
    };
    let verdict = || report.trial.iter().map(|verdict| format!("\n{}", verdict.text())).collect();
    args.format.print(console, &report, verdict).await?;
    if passed { Ok(()) } else { Err(Failure::Reported(1)) }
}

/// A virtual cluster has a runtime of its own, and so needs a thread of its own.
async fn play_virtually(
    scenario: &Scenario,
    seed: u64,
    look: Look,
    audience: &mut impl Audience,
) -> Result<(bool, Option<Verdict>), Error> {
    let ((sender, mut beats), (done, ended)) = (mpsc::unbounded_channel(), oneshot::channel());
    let scenario = scenario.clone();
    crate::simulated::spawn(move || {
        let played = trial::setup(&scenario, seed).play(async |cluster| {
            let (mut relay, mut passed) = (Relay(sender), false);
            let steps = async {
                passed = Player::new(cluster.host(), cluster.attached(), look).play(&scenario, &mut relay).await;
            };
            let Some(spec) = &scenario.trial else {
                steps.await;
                return Ok((passed, None));
            };
            let verdict = trial::beside(cluster, &TrialSpec { seed, ..spec.clone() }, steps).await?;
            Ok((passed && verdict.violations.is_empty(), Some(verdict)))
        });
        drop(done.send(played.flatten()));
    })?;
    while let Some(beat) = beats.recv().await {
        if audience.hear(beat).await.is_break() {
            return Ok((false, None));
        }
    }
    ended.await.map_err(|_| Error::failed("a bug in Tercet stopped the run: it panicked"))?
}

struct Relay(mpsc::UnboundedSender<Beat>);

impl Audience for Relay {
    async fn hear(&mut self, beat: Beat) -> ControlFlow<()> {
        if self.0.send(beat).is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }
}
