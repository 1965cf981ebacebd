//! `chaos`: running a user's program through incidents, each on a cluster of its own.
//!
//! This crate causes the incidents and gathers the evidence, and [`tercet_checker::application`] judges it.
//! `docs/chaos.md` is the manual.

mod feed;
mod incident;
mod observe;
mod program;
mod report;
mod run;
mod schedule;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

pub use incident::{ListArgs, list};
use tercet_admin::Console;
use tercet_api::Error;
use tercet_host::Host;
use tercet_host::sync::Watch;
use tercet_process::signals::StopSignals;
use tercet_process::{Parts, Shape, TopicSpec, logging};
use tercet_shell::commands::{Failure, Format, Look};
use tercet_shell::out_file;
use tercet_text::{printable, units};

use crate::feed::Template;
use crate::run::Halt;

const PATIENCE_MIN: Duration = Duration::from_secs(1);
const PATIENCE_MAX: Duration = Duration::from_secs(3600);

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Only this one: a name from `tercet incidents`, or a file; may be repeated [default: all built-in ones]
    #[arg(long, value_name = "NAME|FILE")]
    incident: Vec<String>,
    /// Write records with unique keys to this topic, for the program to read
    #[arg(long, value_name = "TOPIC")]
    feed: Option<TopicSpec>,
    /// The values and headers of those records, as JSON Lines
    #[arg(long, value_name = "F", requires = "feed")]
    feed_file: Option<PathBuf>,
    /// Each fed key must come out on this topic
    #[arg(long, value_name = "TOPIC", requires = "feed")]
    expect: Option<TopicSpec>,
    /// No fed key may come out twice
    #[arg(long, requires = "expect")]
    exactly_once: bool,
    /// How long the program may take to start, and may do nothing while input waits
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = patience)]
    patience: Duration,
    /// A shell command that checks the outcome of each incident, and exits 0 if it is right
    #[arg(long, value_name = "CMD")]
    verify: Option<String>,
    /// How many incidents run side by side [default: two for each core, up to 8, unless copies cannot coexist]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=64))]
    jobs: Option<u16>,
    /// Write the results for a CI server, as JUnit's XML
    #[arg(long, value_name = "F")]
    junit: Option<PathBuf>,
    /// Write one web page with each incident's timeline, findings and output
    #[arg(long, value_name = "F.html")]
    report: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    shape: Shape,
    /// The program and its arguments, in which {bootstrap}, {client-config} and {librdkafka-config} are replaced. It
    /// gets the variables of `client-config --format env`, such as KAFKA_BOOTSTRAP_SERVERS, TERCET_DIR and TERCET_INCIDENT
    #[arg(help_heading = None, required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

/// What all runs share.
struct Setup<'a> {
    args: &'a Args,
    templates: Vec<Template>,
    host: &'a Host,
    console: &'a Console,
    parts: Parts,
    is_interrupted: Watch<bool>,
}

/// `dir` is the one given on the command line, if any.
pub async fn run(
    mut args: Args,
    host: &Host,
    dir: Option<PathBuf>,
    console: &Console,
    look: Look,
    parts: Parts,
) -> Result<(), Failure> {
    check(&args, dir)?;
    args.shape.read_files(console).await?;
    let mut incidents = incident::choose(&args.incident, &**host.disk())?;
    incidents.retain(|it| args.shape.is_secured() || !args.incident.is_empty() || !it.needs_security());
    let templates = args.feed_file.as_ref().map_or(Ok(Vec::new()), |file| feed::read_file(file, &**host.disk()))?;
    let setup = Setup { args: &args, templates, host, console, parts, is_interrupted: Watch::new(false) };
    logging::nowhere();

    let mut signals = StopSignals::catch()?;
    // The runs go on, so that each removes its own cluster.
    let interrupt = async {
        signals.next().await;
        setup.is_interrupted.set(true);
        std::future::pending().await
    };
    let outcome = tokio::select! {
        biased;
        never = interrupt => never,
        outcome = schedule::run_all(&setup, &incidents) => outcome,
    };
    let report = match outcome {
        Ok(report) => report,
        Err(Halt::Refused(error)) => return Err(error.into()),
        Err(Halt::Interrupted) => return Err(Error::failed("interrupted; nothing is left running").into()),
        Err(Halt::Unusable { problem, last_lines }) => {
            let lines = String::from_iter(last_lines.iter().map(|line| format!("  {line}\n")));
            let output = if lines.is_empty() { lines } else { format!("\nIt last printed:\n{lines}") };
            console.eprint(format!("error: {}\n{output}", printable(&problem))).await;
            return Err(Failure::Reported(1));
        }
    };
    let printed = args.format.print(console, &report, || report::text(&report, look)).await;
    args.junit.iter().try_for_each(|path| out_file::write(path, &report::junit(&report)))?;
    args.report.iter().try_for_each(|path| out_file::write(path, &report::html(&report)))?;
    // The verdict stands even if nobody reads it.
    if report.ok { printed } else { Err(Failure::Reported(1)) }
}

fn check(args: &Args, dir: Option<PathBuf>) -> Result<(), Error> {
    if dir.is_some() {
        return Err(Error::invalid("chaos makes directories of its own; leave --dir out"));
    }
    if args.feed.as_ref().zip(args.expect.as_ref()).is_some_and(|(feed, expect)| feed.name == expect.name) {
        return Err(Error::invalid("--feed and --expect name one topic, so every key would come out; name two"));
    }
    if args.junit.is_some() && args.junit == args.report {
        return Err(Error::invalid("--junit and --report name one file; name two"));
    }
    args.junit.iter().chain(&args.report).try_for_each(|path| out_file::check(path))
}

fn patience(text: &str) -> Result<Duration, String> {
    let patience = units::parse_duration(text)?;
    (PATIENCE_MIN..=PATIENCE_MAX).contains(&patience).then_some(patience).ok_or("give from 1s to 1h".to_owned())
}
