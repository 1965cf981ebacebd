//! `exec`: run a program beside a throw-away cluster.

use std::ffi::OsString;
use std::path::PathBuf;

use tercet_admin::Console;
use tercet_api::Error;
use tercet_host::Host;
use tercet_shell::commands::Failure;
use tercet_text::printable;

use crate::program::{GRACE, Program};
use crate::signals::StopSignals;
use crate::{Parts, Shape, Throwaway};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    shape: Shape,
    /// The program and its arguments, in which {bootstrap}, {client-config} and {librdkafka-config} are replaced. It
    /// gets the variables of `client-config --format env`, such as KAFKA_BOOTSTRAP_SERVERS, and TERCET_DIR
    #[arg(help_heading = None, required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

/// `dir` is the one given on the command line, if any.
pub async fn run(
    mut args: Args,
    host: &Host,
    dir: Option<PathBuf>,
    console: &Console,
    parts: Parts,
) -> Result<(), Failure> {
    if dir.is_some() {
        return Err(Error::invalid("exec makes a directory of its own; leave --dir out").into());
    }
    args.shape.read_files(console).await?;
    let mut signals = StopSignals::catch()?;
    let throwaway = Throwaway::open(host, args.shape, parts).await?;
    let outcome = run_beside(&throwaway, &args.command, &mut signals, console).await;
    if let Some(dir) = throwaway.close().await? {
        console.eprintln(format!("The cluster's data stays in {dir}.")).await;
    }
    outcome
}

async fn run_beside(
    throwaway: &Throwaway,
    command: &[OsString],
    signals: &mut StopSignals,
    console: &Console,
) -> Result<(), Failure> {
    let summary = tokio::select! {
        biased;
        () = signals.next() => return Err(Error::failed("the cluster was stopped before it was ready").into()),
        summary = throwaway.start() => summary?,
    };
    let name = printable(&command[0].to_string_lossy());
    let mut program = match Program::start(command, &throwaway.target(summary)?) {
        Ok(program) => program,
        Err(error) => {
            console.eprintln(format!("error: cannot start {name}: {error}; check its path and permissions")).await;
            // As a shell does.
            return Err(Failure::Reported(if error.kind() == std::io::ErrorKind::NotFound { 127 } else { 126 }));
        }
    };
    let signal = tokio::select! {
        biased;
        () = program.exited() => None,
        signal = signals.which() => Some(signal),
        () = throwaway.cluster().shutdown_requested() => Some(rustix::process::Signal::TERM),
    };
    if let Some(signal) = signal {
        program.pass_on(signal);
        tokio::select! {
            biased;
            () = program.all_exited(throwaway.cluster().host()) => {}
            () = signals.next() => {}
            () = throwaway.cluster().host().sleep(GRACE) => {
                console.eprintln(format!("{name} did not end within {} s, and is killed.", GRACE.as_secs())).await;
            }
        }
    }
    match program.end().await.map_err(|error| Error::failed(format!("cannot wait for {name}: {error}")))? {
        0 => Ok(()),
        code => Err(Failure::Reported(code)),
    }
}
