//! `shell`: the terminal on this process's keyboard and screen.

mod editor;
mod script;
mod streams;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde_json::json;
use tercet_admin::{Console, Input, Interrupt};
use tercet_api::Error;
use tercet_host::Host;
use tercet_host::sync::Watch;
use tercet_process::ClusterDir;
use tercet_shell::commands::{Failure, Look};
use tercet_shell::terminal::Terminal;
use tercet_simulator::cluster;
use tercet_simulator::cluster::Setup;
use tercet_supervisor::security::SecuritySpec;
use tokio::signal::unix::{SignalKind, signal};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Run this line and end, with its exit code
    #[arg(short = 'c', long = "command", value_name = "LINE", allow_hyphen_values = true)]
    line: Option<String>,
    /// Use a throw-away virtual cluster, whose time moves only while a line runs
    #[arg(long = "virtual")]
    is_virtual: bool,
    /// The virtual cluster's random seed
    #[arg(long, value_name = "N", requires = "is_virtual", default_value = "1")]
    seed: u64,
    /// With -c, print the exit code, standard output and standard error as one JSON object
    #[arg(long, requires = "line")]
    json: bool,
    #[command(flatten)]
    security: SecuritySpec,
}

pub async fn run(args: Args, host: &Host, dir: &ClusterDir, console: &Console, look: Look) -> Result<(), Failure> {
    let mut console = streams::console(console, args.is_virtual);
    // Ctrl+C ends a script in the ordinary way, by killing the process.
    let _listening = match args.line.is_some() || console.stdin.is_terminal() {
        true => Some(listen_for_ctrl_c(host, &mut console.stdin)?),
        false => None,
    };
    let code = if args.is_virtual {
        let play = move || {
            Setup { security: args.security.clone(), ..Setup::new(args.seed) }.play(async |cluster| {
                let host = cluster.host();
                serve(&args, Terminal::new(host, cluster.attached()), host, &console, look).await
            })
        };
        cluster::aside(play).await???
    } else if args.security.tls || args.security.mtls || args.security.sasl || args.security.acls {
        return Err(Error::invalid(
            "those flags make a virtual cluster secure; add --virtual, or give them to `tercet up`",
        )
        .into());
    } else {
        let cluster = tercet_process::connect(host, dir).map_err(|error| Error {
            message: format!("{}; or try `tercet shell --virtual`, which needs none", error.message),
            ..error
        })?;
        serve(&args, Terminal::new(host, &cluster), host, &console, look).await?
    };
    if code == 0 { Ok(()) } else { Err(Failure::Reported(code)) }
}

/// Signals reach only this runtime, and a virtual cluster has another.
fn listen_for_ctrl_c(host: &Host, stdin: &mut Input) -> Result<tercet_host::Task, Error> {
    let mut signals =
        signal(SignalKind::interrupt()).map_err(|error| Error::failed(format!("cannot catch signals: {error}")))?;
    let presses = Arc::new(Watch::new(0_u64));
    let watched = presses.clone();
    *stdin = stdin.clone().interrupts(move || {
        let (presses, before) = (watched.clone(), watched.get());
        Box::pin(async move { presses.wait_map(|&now| (now > before).then_some(Interrupt::CtrlC)).await })
    });
    Ok(host.spawn_owned(async move {
        while signals.recv().await.is_some() {
            presses.update(|presses| *presses += 1);
        }
    }))
}

/// Lines are awaited through [`Host::unblock`]. Live, background loads go on meanwhile; virtually, all stands still.
async fn serve(args: &Args, mut terminal: Terminal, host: &Host, console: &Console, look: Look) -> Result<u8, Failure> {
    match &args.line {
        Some(line) if args.json => {
            let (kept, captured) = Console::capture("");
            let kept = Console { stdin: console.stdin.clone(), ..kept };
            let code = unattended(args, terminal.run(line, &kept, Look::default()), host, console).await;
            let report = json!({ "exit_code": code, "stdout": captured.stdout(), "stderr": captured.stderr() });
            console.println(report.to_string()).await?;
            Ok(code)
        }
        Some(line) => Ok(unattended(args, terminal.run(line, console, look), host, console).await),
        None if console.stdin.is_terminal() => {
            let note =
                if args.is_virtual { "This cluster is virtual: time moves only while a line runs. " } else { "" };
            console.eprintln(format!("{note}`help` lists the commands, and Ctrl+D leaves.")).await;
            Ok(editor::converse(terminal, host, console, look).await?)
        }
        None => {
            // The rest of the script is not a command's input.
            let (console, mut code) = (&Console { stdin: Input::empty(), ..console.clone() }, 0);
            let unreadable = |error| Error::invalid(format!("cannot read the lines to run: {error}"));
            let script = script::Script::of_standard_input();
            while !terminal.has_exited()
                && let Some(line) = script.next_line(host).await.map_err(unreadable)?
            {
                code = unattended(args, terminal.run(&line, console, look), host, console).await;
            }
            Ok(code)
        }
    }
}

/// No outside client can write to a virtual cluster, so a line that waits for one would spin in silence.
async fn unattended(args: &Args, mut line: BoxFuture<'_, u8>, host: &Host, console: &Console) -> u8 {
    const LONG: Duration = Duration::from_secs(300);
    if args.is_virtual {
        if let Ok(code) = host.timeout(LONG, &mut line).await {
            return code;
        }
        let hint = "hint: five virtual minutes have passed; a consumer needs --max-messages or --timeout-ms to end";
        console.eprintln(hint).await;
    }
    line.await
}
