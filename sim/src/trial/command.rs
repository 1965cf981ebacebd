//! `tercet sim`.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tercet_admin::{Acks, Console};
use tercet_host::Host;
use tokio::sync::mpsc;

use super::{Trial, Verdict};
use crate::commands::{Failure, Format, units};
use crate::control::Error;

/// Longer, and tombstones would expire, which the checkers do not allow for.
const DURATION_MAX: Duration = Duration::from_secs(20 * 3600);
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
    /// With 1, producers are not idempotent, and the checkers show what that costs
    #[arg(long, default_value = "all", value_parser = ["all", "1"])]
    acks: String,
    /// A broker setting, by Kafka's name; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = units::parse_setting)]
    set: Vec<(String, String)>,
    /// Write every event of the run to this file
    #[arg(long, value_name = "FILE", conflicts_with = "seeds")]
    trace: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

pub async fn run(args: Args, host: &Host, console: &Console) -> Result<(), Failure> {
    if args.duration > DURATION_MAX {
        return Err(Error::invalid("--duration may be 20h at most; for more, try more --seeds").into());
    }
    let acks = if args.acks == "1" { Acks::Leader } else { Acks::All };
    let (settings, keep_trace) = (args.set.iter().cloned().collect(), args.trace.is_some());
    let mut finished =
        start(Trial { seed: args.seed, duration: args.duration, acks, settings, keep_trace }, args.seeds);
    let show_progress = args.seeds > 1 && std::io::IsTerminal::is_terminal(&std::io::stderr());
    // Seeds are reported in order, whichever ends first.
    let (mut waiting, mut reported, mut failed) = (BTreeMap::new(), 0, 0);
    while let Some((index, verdict)) = finished.recv().await {
        waiting.insert(index, verdict?);
        if show_progress {
            console.eprint("\r\x1b[K").await;
        }
        while let Some(verdict) = waiting.remove(&reported) {
            (reported, failed) = (reported + 1, failed + u64::from(!verdict.violations.is_empty()));
            report(&args, &verdict, host, console).await?;
        }
        if show_progress && reported < args.seeds {
            let done = "#".repeat((reported * BAR_WIDTH / args.seeds) as usize);
            console.eprint(format!("[{done:.<0$}] {reported} of {1} seeds", BAR_WIDTH as usize, args.seeds)).await;
        }
    }
    if args.seeds > 1 && !args.format.json {
        console.print(format!("{} of {} seeds passed.\n", reported - failed, args.seeds)).await?;
    }
    if failed == 0 && reported == args.seeds { Ok(()) } else { Err(Failure::Reported(1)) }
}

/// Runs the trials on threads of their own, since each has a runtime of its own.
fn start(first: Trial, count: u64) -> mpsc::UnboundedReceiver<(u64, Result<Verdict, Error>)> {
    let ((sender, finished), next) = (mpsc::unbounded_channel(), Arc::new(AtomicU64::new(0)));
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get) as u64;
    for _ in 0..cores.min(count) {
        let (first, sender, next) = (first.clone(), sender.clone(), next.clone());
        std::thread::spawn(move || {
            let indexes =
                std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&index| index < count);
            let run = |index| (index, Trial { seed: first.seed.wrapping_add(index), ..first.clone() }.run());
            indexes.map(run).try_for_each(|outcome| sender.send(outcome).map_err(drop))
        });
    }
    finished
}

async fn report(args: &Args, verdict: &Verdict, host: &Host, console: &Console) -> Result<(), Failure> {
    if let Some(path) = &args.trace {
        let text: String = verdict.trace.iter().flat_map(|line| [line, "\n"]).collect();
        let written = host.disk().replace(path, text.as_bytes());
        written
            .map_err(|error| Error::failed(format!("cannot write {}: {error}; name another file", path.display())))?;
    }
    let Verdict { seed, trace_hash, acked, violations, .. } = verdict;
    if args.format.json {
        console.print(serde_json::json!(verdict).to_string() + "\n").await?;
    } else if args.seeds == 1 || !violations.is_empty() {
        let outcome = if violations.is_empty() { "passed" } else { "FAILED" };
        let (seconds, faults) = (verdict.virtual_ms / 1000, verdict.faults.values().sum::<u64>());
        let head = format!(
            "Seed {seed} {outcome}: {acked} records and {faults} faults in {seconds} s (trace {trace_hash}).\n"
        );
        console
            .print(violations.iter().fold(head, |text, it| text + &format!("  {}: {}\n", it.property, it.detail)))
            .await?;
    }
    if !violations.is_empty() {
        let settings = args.set.iter().map(|(name, value)| format!("{name}={value}"));
        let settings: String =
            settings.map(|it| format!(" --set {}", shlex::try_quote(&it).unwrap_or_default())).collect();
        let (ms, acks) = (args.duration.as_millis(), &args.acks);
        let line = format!("tercet sim --seed {seed} --duration {ms}ms --acks {acks}{settings} --trace trace.txt");
        console.eprint(format!("  To replay it and keep its events: {line}\n")).await;
    }
    Ok(())
}
