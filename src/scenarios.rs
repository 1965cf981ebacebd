//! `tercet scenarios` and `tercet run`.

use std::ops::ControlFlow;

use clap::builder::PossibleValuesParser;
use serde::Serialize;
use tercet_admin::Console;
use tercet_api::Error;
use tercet_host::Host;
use tercet_shell::commands::text::{FAINT, LEADING, Line, PLAIN, STRONG, grouped};
use tercet_shell::commands::{Attached, Failure, Format, Look};
use tercet_simulator::cluster;
use tercet_simulator::scenario::library::Entry;
use tercet_simulator::scenario::narrator::{Narrator, Pace, squeezed};
use tercet_simulator::scenario::{Meaning, Observer, PlayEvent, Player, Scenario, Transcript, library, paths};
use tercet_simulator::simulation::Verdict;
use tercet_text::counted;
use tokio::sync::mpsc;

use crate::parts::PARTS;

#[derive(Debug, clap::Args)]
pub struct ListArgs {
    /// Print this one's file instead
    name: Option<String>,
    /// List only this path through the course, in its order
    #[arg(long, conflicts_with = "name", ignore_case = true, value_parser = PossibleValuesParser::new(paths::ALL.iter().map(|it| it.name)))]
    path: Option<String>,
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
    /// The same seed gives the same transcript [default: the file's, or else 1]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Wait for Enter between steps, and ask what will happen
    #[arg(long, conflicts_with = "json")]
    pause: bool,
    #[command(flatten)]
    format: Format,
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
    let mut entries = library::catalogue()?.to_vec();
    if let Some(path) =
        paths::ALL.iter().find(|it| args.path.as_ref().is_some_and(|name| name.eq_ignore_ascii_case(it.name)))
    {
        let entry = |name: &&str| entries.iter().find(|it| it.name == *name).cloned();
        entries = path.scenarios.iter().filter_map(entry).map(|it| Entry { chapter: path.title, ..it }).collect();
    }
    let listed = serde_json::json!({ "scenarios": entries, "paths": paths::ALL });
    args.format.print(console, &listed, || look.render(&listing(&entries))).await
}

fn listing(catalogue: &[Entry]) -> Vec<Line> {
    let width = catalogue.iter().map(|entry| entry.name.len()).max().unwrap_or(0);
    let row = |entry: &Entry| {
        let named = Line::new(LEADING, format!("  {:width$}  ", entry.name)).then(PLAIN, &entry.title);
        named.then(FAINT, if entry.live { "" } else { " (virtual time only)" })
    };
    let mut lines = Vec::new();
    for (chapter, entries) in grouped(catalogue.iter().map(|entry| (entry.chapter, entry))) {
        lines.push(Line::new(STRONG, chapter));
        lines.extend(entries.into_iter().map(row).chain([Line::default()]));
    }
    lines.push(Line::new(PLAIN, "Play one here with `tercet run NAME`, or in a browser with `tercet play NAME`."));
    lines
}

pub async fn run(args: RunArgs, host: &Host, console: &Console, look: Look) -> Result<(), Failure> {
    let scenario = &library::open(&args.name, &**host.disk())?;
    if let Some(reason) = scenario.exact_timing.as_ref().filter(|_| args.live) {
        let reason = squeezed(reason);
        return Err(Error::invalid(format!("{} needs virtual time, so leave out --live. {reason}", args.name)).into());
    }
    if scenario.simulation.is_some() && args.live {
        return Err(Error::invalid("a [trial] needs virtual time, so leave out --live").into());
    }
    let seed = scenario.seed(args.seed);
    let pace = match (args.format.json, args.pause) {
        (true, _) => Pace::Silent,
        (false, true) => Pace::Pausing,
        (false, false) => Pace::Fluent,
    };
    let mut narrator = Narrator::new(scenario, &args.name, console, look, pace);
    // What a line prints is judged, so it must not depend on the width of the window.
    let look = Look { columns: None, ..look };
    let brokers = counted(scenario.cluster.settings.brokers.into(), "broker");
    let (passed, trial) = if args.live {
        narrator.begin(&format!("{brokers}, as real processes.")).await;
        tercet_process::throwaway(host, &scenario.cluster, PARTS, async |cluster| {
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
    // After a failed step the checkers have judged only a part of the story, so their pass would mislead.
    let telling = report.trial.iter().filter(|verdict| passed || !verdict.violations.is_empty());
    let verdict = || telling.map(|verdict| format!("\n{}", verdict.text())).collect();
    args.format.print(console, &report, verdict).await?;
    if passed { Ok(()) } else { Err(Failure::Reported(1)) }
}

/// A virtual cluster has a runtime of its own, and so needs a thread of its own.
async fn play_virtually(
    scenario: &Scenario,
    seed: u64,
    look: Look,
    observer: &mut impl Observer,
) -> Result<(bool, Option<Verdict>), Error> {
    let ((sender, mut events), scenario) = (mpsc::unbounded_channel(), scenario.clone());
    let played = cluster::aside(move || {
        scenario.play_virtually(seed, async |cluster| {
            Player::new(cluster.host(), cluster.attached(), look).play(&scenario, &mut Relay(sender)).await
        })
    });
    while let Some(event) = events.recv().await {
        if observer.observe(event).await.is_break() {
            return Ok((false, None));
        }
    }
    let (passed, verdict) = played.await??;
    Ok((passed && verdict.as_ref().is_none_or(|verdict| verdict.violations.is_empty()), verdict))
}

struct Relay(mpsc::UnboundedSender<PlayEvent>);

impl Observer for Relay {
    async fn observe(&mut self, event: PlayEvent) -> ControlFlow<()> {
        if self.0.send(event).is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }
}
