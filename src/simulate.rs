//! `tercet sim`.

use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tercet_admin::{Acks, Console};
use tercet_api::Error;
use tercet_shell::commands::{Failure, Format};
use tercet_shell::out_file;
use tercet_simulator::cluster;
use tercet_simulator::scenario::{DURATION_MAX, Scenario};
use tercet_simulator::simulation::{Shrunk, Simulation, Verdict, shrink};
use tercet_supervisor::security::SecuritySpec;
use tercet_text::{counted, units};
use tokio::sync::mpsc;

const BAR_WIDTH: u64 = 30;

#[derive(clap::Args)]
pub struct Args {
    /// The first seed
    #[arg(long, default_value_t = 1, value_name = "N")]
    seed: u64,
    /// How many seeds to try, on all cores
    #[arg(long, default_value_t = 1, value_name = "COUNT", value_parser = clap::value_parser!(u64).range(1..))]
    seeds: u64,
    /// How much virtual time the load and the faults last, up to 20h
    #[arg(long, default_value = "10m", value_parser = units::parse_duration)]
    duration: Duration,
    /// With 1, producers are not idempotent, and acknowledged records can be lost
    #[arg(long, default_value = "all", value_parser = ["all", "1"])]
    acks: String,
    /// A broker setting, by Kafka's name; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = units::parse_setting)]
    set: Vec<(String, String)>,
    /// Write every event of the run to this file
    #[arg(long, value_name = "FILE", conflicts_with = "seeds")]
    trace: Option<PathBuf>,
    /// Cut the first seed that fails down to the faults that it needs, and save them here as a scenario
    #[arg(long, value_name = "FILE")]
    shrink: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    security: SecuritySpec,
}

pub async fn run(args: Args, console: &Console) -> Result<(), Failure> {
    if args.duration > DURATION_MAX {
        return Err(Error::invalid("--duration may be 20h at most; for more, try more --seeds").into());
    }
    let acks = if args.acks == "1" { Acks::Leader } else { Acks::All };
    let (settings, keep_trace) = (args.set.iter().cloned().collect(), args.trace.is_some());
    let first = Simulation {
        seed: args.seed,
        duration: args.duration,
        acks,
        settings,
        security: args.security.clone(),
        keep_trace,
    };
    [&args.trace, &args.shrink].into_iter().flatten().try_for_each(|path| out_file::check(path))?;
    let (mut finished, mut first_failure) = (start(first.clone(), args.seeds)?, None);
    let show_progress = args.seeds > 1 && std::io::stderr().is_terminal();
    // Seeds are reported in order, whichever ends first.
    let (mut waiting, mut reported, mut failed) = (BTreeMap::new(), 0, 0);
    while let Some((index, verdict)) = finished.recv().await {
        waiting.insert(index, verdict?);
        if show_progress {
            console.eprint("\r\x1b[K").await;
        }
        while let Some(verdict) = waiting.remove(&reported) {
            (reported, failed) = (reported + 1, failed + u64::from(!verdict.violations.is_empty()));
            report(&args, &verdict, console).await?;
            first_failure = first_failure.or((!verdict.violations.is_empty()).then_some(verdict));
        }
        if show_progress && reported < args.seeds {
            let done = "#".repeat((reported * BAR_WIDTH / args.seeds) as usize);
            console.eprint(format!("[{done:.<0$}] {reported} of {1} seeds", BAR_WIDTH as usize, args.seeds)).await;
        }
    }
    if args.seeds > 1 && !args.format.json {
        console.print(format!("{} of {} seeds passed.\n", reported - failed, args.seeds)).await?;
    }
    match (&args.shrink, first_failure) {
        (Some(path), Some(verdict)) => save_shrunk(&first, verdict, path, console).await?,
        (Some(path), None) => console.eprint(format!("Nothing failed, so {} was not written.\n", path.display())).await,
        (None, _) => {}
    }
    if failed == 0 && reported == args.seeds { Ok(()) } else { Err(Failure::Reported(1)) }
}

/// A simulation's place among the seeds, and how it went.
type Finished = (u64, Result<Verdict, Error>);

/// Runs the simulations on threads of their own, since each has a runtime of its own.
fn start(first: Simulation, count: u64) -> Result<mpsc::UnboundedReceiver<Finished>, Error> {
    let ((sender, finished), next) = (mpsc::unbounded_channel(), Arc::new(AtomicU64::new(0)));
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get) as u64;
    for _ in 0..cores.min(count) {
        let (first, sender, next) = (first.clone(), sender.clone(), next.clone());
        cluster::spawn(move || {
            let indexes =
                std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&index| index < count);
            let run = |index| (index, Simulation { seed: first.seed.wrapping_add(index), ..first.clone() }.run());
            let _ = indexes.map(run).try_for_each(|outcome| sender.send(outcome).map_err(drop));
        })?;
    }
    Ok(finished)
}

async fn report(args: &Args, verdict: &Verdict, console: &Console) -> Result<(), Failure> {
    if let Some(path) = &args.trace {
        let text: String = verdict.trace.iter().flat_map(|line| [line, "\n"]).collect();
        out_file::write(path, &text)?;
    }
    let Verdict { seed, violations, .. } = verdict;
    if args.format.json {
        console.print(serde_json::json!(verdict).to_string() + "\n").await?;
    } else if args.seeds == 1 || !violations.is_empty() {
        console.print(verdict.text()).await?;
    }
    if !violations.is_empty() {
        let settings = args.set.iter().map(|(name, value)| format!("{name}={}", tercet_settings::shown(name, value)));
        let settings: String =
            settings.map(|it| format!(" --set {}", shlex::try_quote(&it).unwrap_or_default())).collect();
        let (duration, acks) = (units::span(args.duration), &args.acks);
        let line =
            format!("tercet sim --seed {seed} --duration {duration} --acks {acks}{settings}{}", args.security.flags());
        console.eprint(format!("  To replay it and keep its events: {line} --trace trace.txt\n")).await;
        if args.shrink.is_none() {
            console.eprint(format!("  To find the faults that it needs: {line} --shrink shrunk.toml\n")).await;
        }
    }
    Ok(())
}

/// All that this says goes to standard error, so that `--json` still prints only seeds.
async fn save_shrunk(like: &Simulation, verdict: Verdict, path: &Path, console: &Console) -> Result<(), Error> {
    let (seed, (sender, mut progress)) = (verdict.seed, mpsc::unbounded_channel());
    let scenario = Simulation { seed, ..like.clone() }.scenario()?;
    console.eprint(format!("Shrinking seed {seed} from {}.\n", size(&scenario))).await;
    let (done, shrunk) = tokio::sync::oneshot::channel();
    cluster::spawn(move || {
        let mut tell = |so_far: &Shrunk| drop(sender.send((size(&so_far.scenario), so_far.runs)));
        drop(done.send(shrink(scenario, verdict, &mut tell)));
    })?;
    let (in_place, mut shown) = (std::io::stderr().is_terminal(), String::new());
    while let Some((size, runs)) = progress.recv().await {
        if in_place {
            console.eprint(format!("\r\x1b[K  run {runs}: {size}")).await;
        } else if size != shown {
            console.eprint(format!("  run {runs}: {size}\n")).await;
        }
        shown = size;
    }
    let Shrunk { scenario, verdict, runs } =
        shrunk.await.map_err(|_| Error::failed("a bug in Tercet stopped the shrinking; try another seed"))?;
    out_file::write(path, &scenario.to_toml())?;
    let (clear, name) = (if in_place { "\r\x1b[K" } else { "" }, path.to_string_lossy());
    let saved = format!("{clear}Saved {} to {name}, after {runs} runs.\n{}", size(&scenario), verdict.text());
    // A bare name could be that of a built-in scenario.
    let file = Path::new(if path.extension().is_some() { "" } else { "." }).join(path);
    let file = shlex::try_quote(&file.to_string_lossy()).unwrap_or_default().into_owned();
    console.eprint(format!("{saved}  To play it: tercet run {file}\n")).await;
    Ok(())
}

fn size(scenario: &Scenario) -> String {
    let (steps, seconds) =
        (scenario.steps.len(), scenario.simulation.as_ref().map_or(0, |spec| spec.duration.as_secs()));
    format!("{} in {seconds} s", counted(steps as u64, "step"))
}
