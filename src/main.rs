//! The `tercet` binary: arguments and wiring.

mod arguments;
mod completions;
mod tools;

use std::path::PathBuf;

use arguments::{Arguments, Command};
use tercet_admin::Console;
use tercet_host::Host;
use tercet_host::live::{self as live_host, Ports};
use tercet_sim::commands::{self, Context, Failure, Look};
use tercet_sim::live::{self, ClusterDir};
use tercet_sim::scenario;

fn main() -> std::io::Result<()> {
    let Arguments { dir, command } = Arguments::of_this_process();
    let runtime = live_host::runtime()?;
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
        Command::Demo(args) => live::demo::run(args, host, console, look).await,
        Command::Up(args) => live::up::run(args, host, given_dir, console).await,
        Command::Down(args) => live::down::run(args, host, &dir()?, console).await,
        Command::Env(format) => live::env::run(format, &dir()?, console).await,
        Command::Shell(args) => live::shell::run(args, host, &dir()?, console, look).await,
        Command::OnCluster(commands::Command::Size(args)) => args.run(console).await,
        Command::OnCluster(command) => {
            let only_prints = matches!(command, commands::Command::Events(_));
            let host = &live::host_beside(host, &dir()?);
            let cluster = &live::connect(host, &dir()?)?;
            let running = command.run(Context { host, cluster, console, look });
            if only_prints { live::while_read(running).await } else { running.await }
        }
        Command::Tool(call) => call.run(given_dir, host, console).await,
        Command::Scenarios(args) => scenario::command::list(args, console, look).await,
        Command::Run(args) => scenario::command::run(args, host, console, look).await,
        Command::Play(args) => live::play::play(args, host, console).await,
        Command::Export(args) => live::play::export(args, host, console).await,
        Command::Sim(args) => tercet_sim::trial::command::run(args, console).await,
        Command::Broker(args) => live::alone::broker(args, &dir()?, console).await,
        Command::Controller(args) => live::alone::controller(args, &dir()?, console).await,
        Command::Attach(args) => live::attach::run(args, &dir()?, console).await,
        Command::Completions(args) => completions::run(args, console).await,
        Command::Node { .. } => {
            live::node::supervised().await;
            Ok(())
        }
    }
}
