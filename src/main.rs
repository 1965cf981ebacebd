//! The `tercet` binary: arguments and wiring.

mod arguments;
mod completions;
mod demo;
mod hangup;
mod help;
mod parts;
mod play;
mod scenarios;
mod shell;
mod simulate;
mod standalone;
mod tools;

use std::path::PathBuf;

use arguments::{Arguments, Command};
use clap::CommandFactory;
use parts::PARTS;
use tercet_admin::Console;
use tercet_host::Host;
use tercet_host::live::{self as live_host, Ports};
use tercet_process::ClusterDir;
use tercet_shell::commands;
use tercet_shell::commands::{Context, Failure, Look};

/// musl's own allocator has one lock for all threads. glibc's stays, since a live cluster is smaller and faster with it.
#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::io::Result<()> {
    let runtime = live_host::runtime()?;
    // Building the parser of all commands would cost each node time, and memory that it never gets back.
    if tercet_process::node::is_this_process() {
        runtime.block_on(tercet_process::node::supervised(PARTS));
        std::process::exit(0);
    }
    let Arguments { dir, command } = Arguments::of_this_process();
    let code = runtime.block_on(async {
        let (host, console) = (live_host::host(Ports::Exclusive), Console::standard());
        let outcome = run(command, dir, &host, &console).await;
        commands::exit_code(outcome, &console).await
    });
    // Dropping the runtime would wait for any read of standard input to return.
    std::process::exit(code.into())
}

async fn run(command: Command, given_dir: Option<PathBuf>, host: &Host, console: &Console) -> Result<(), Failure> {
    let look = Look::from_environment(console);
    let dir = || ClusterDir::choose(given_dir.clone());
    match command {
        Command::Demo(args) => demo::run(args, host, console, look).await,
        Command::Up(args) => tercet_process::up::run(args, host, given_dir, console, PARTS).await,
        Command::Exec(args) => tercet_process::exec::run(args, host, given_dir, console, PARTS).await,
        Command::Chaos(args) => tercet_chaos::run(*args, host, given_dir, console, look, PARTS).await,
        Command::Incidents(args) => tercet_chaos::list(args, console, look).await,
        Command::Down(args) => tercet_process::down::run(args, host, &dir()?, console).await,
        Command::Env(format) => tercet_process::env::run(format, &dir()?, console).await,
        Command::Logs(args) => hangup::while_read(tercet_process::logs::run(args, host, &dir()?, console)).await,
        Command::Schema(format) => {
            let schema = tercet_spec::schema();
            format.print(console, &schema, || format!("{schema:#}\n")).await
        }
        Command::Shell(args) => shell::run(args, host, &dir()?, console, look).await,
        Command::OnCluster(commands::Command::Size(args)) => args.run(console).await,
        Command::OnCluster(command) => {
            let only_prints = matches!(command, commands::Command::Events(_) | commands::Command::Trace(_));
            let host = &tercet_process::host_beside(host, &dir()?);
            let cluster = &tercet_process::connect(host, &dir()?)?;
            let running = command.run(Context { host, cluster, console, look });
            if only_prints { hangup::while_read(running).await } else { running.await }
        }
        Command::Tool(call) => call.run(given_dir, host, console).await,
        Command::Scenarios(args) => scenarios::list(args, console, look).await,
        Command::Run(args) => scenarios::run(args, host, console, look).await,
        Command::Play(args) => play::play(args, host, console).await,
        Command::Export(args) => play::export(args, host, console).await,
        Command::Sim(args) => simulate::run(args, console).await,
        Command::Broker(args) => standalone::broker(args, &dir()?, console).await,
        Command::Controller(args) => standalone::controller(args, &dir()?, console).await,
        Command::Attach(args) => tercet_process::attach::run(args, &dir()?, console, PARTS).await,
        Command::Completions(args) => completions::run(args, Arguments::command(), console).await,
    }
}
