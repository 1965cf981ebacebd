//! The order of the runs: one with no fault, then the incidents, side by side if the program allows it.

use std::cell::Cell;

use futures_util::future::join;
use futures_util::{StreamExt, stream};
use tercet_checker::application::Kind;
use tercet_text::{counted, printable};

use crate::Setup;
use crate::incident::Incident;
use crate::report::{Report, RunReport};
use crate::run::{self, Halt, Normal, Purpose};

const JOBS_MAX: usize = 8;

pub async fn run_all(setup: &Setup<'_>, incidents: &[Incident]) -> Result<Report, Halt> {
    let began = setup.host.now();
    setup.console.eprintln("Running it once with no fault.").await;
    let (mut baseline, mut normal) = run::once(setup, Purpose::Baseline { is_slow: false }).await?;
    if baseline.kinds().contains(&Kind::Stuck) || normal.was_swamped {
        setup.console.eprintln("It stood still. Running it again with less input, in case it is only slow.").await;
        (baseline, normal) = run::once(setup, Purpose::Baseline { is_slow: true }).await?;
    }
    setup.console.eprintln(printable(&normal.aim.to_string())).await;
    let is_broken = baseline.findings.iter().any(|it| matches!(it.kind, Kind::Crashed | Kind::Stuck));
    let reason_to_skip = |incident: &Incident| match is_broken {
        true => Some("the program fails even with no fault"),
        false => incident.why_not(&normal.aim),
    };
    let due = incidents.iter().filter(|it| reason_to_skip(it).is_none()).count();
    let jobs = if due > 1 { jobs(setup, &normal, &baseline).await?.min(due) } else { 1 };
    if due > 0 {
        let together = if jobs > 1 { format!(", {jobs} at a time") } else { String::new() };
        setup.console.eprintln(format!("Running {}{together}.", counted(due as u64, "incident"))).await;
    }

    let done = Cell::new(0);
    let play = async |(index, incident): (usize, &Incident)| {
        if let Some(reason) = reason_to_skip(incident) {
            return (index, Ok(RunReport::skipped(incident, reason)));
        }
        let report = match run::once(setup, Purpose::Incident(incident, &normal)).await {
            // A mistake in a user's file must not leave their CI green.
            Ok((mut report, _)) if !incident.is_built_in && report.findings.is_empty() => {
                report.error = report.reason.take();
                report
            }
            Ok((report, _)) => report,
            Err(Halt::Interrupted) => return (index, Err(Halt::Interrupted)),
            Err(halt) => RunReport::failed(incident, &halt),
        };
        done.set(done.get() + 1);
        setup
            .console
            .eprintln(printable(&format!("{:>4}/{due}  {}: {}", done.get(), report.name, report.result())))
            .await;
        (index, Ok(report))
    };
    let runs = stream::iter(incidents.iter().enumerate()).map(|it| play(it)).buffer_unordered(jobs);
    let mut reports: Vec<(usize, Result<RunReport, Halt>)> = runs.collect().await;
    reports.sort_by_key(|(index, _)| *index);
    let reports = reports.into_iter().map(|(_, report)| report).collect::<Result<_, _>>()?;
    Ok(Report::new(setup, &normal.aim, baseline, reports, jobs, setup.host.now() - began))
}

/// Two copies that share a port or a directory would fail each other's incidents, so two are first tried with no fault.
async fn jobs(setup: &Setup<'_>, normal: &Normal, baseline: &RunReport) -> Result<usize, Halt> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let wanted = setup.args.jobs.map_or((2 * cores).min(JOBS_MAX), usize::from);
    // A check looks at something that the copies would share, such as a database.
    if wanted == 1 || setup.args.verify.is_some() || setup.args.shape.has_fixed_port() {
        return Ok(1);
    }
    let arrived = Cell::new(0);
    let copy = async || {
        let ran = run::once(setup, Purpose::Beside(&arrived, normal)).await;
        // The other need not wait for one that has failed.
        arrived.set(arrived.get() + 1);
        ran
    };
    let (first, second) = join(copy(), copy()).await;
    if setup.is_interrupted.get() {
        return Err(Halt::Interrupted);
    }
    let is_as_before = |report: &RunReport| report.kinds().is_subset(&baseline.kinds());
    if [first, second].iter().all(|ran| ran.as_ref().is_ok_and(|(report, _)| is_as_before(report))) {
        return Ok(wanted);
    }
    setup
        .console
        .eprintln("Two copies of it do not work side by side, as when they share a port or a directory.")
        .await;
    Ok(1)
}
