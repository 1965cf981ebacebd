//! The command line.

use std::path::{Path, PathBuf};

use clap::{CommandFactory, FromArgMatches, Parser};
use tercet_admin::tools;
use tercet_shell::commands;

use crate::tools::ToolCall;
use crate::{demo, help, play, scenarios, shell, simulate, standalone};

#[derive(Parser)]
#[command(name = "tercet", version, about)]
pub struct Arguments {
    /// The cluster's directory [default: $TERCET_DIR, or else ./.tercet]
    #[arg(long, global = true, display_order = 100)]
    pub dir: Option<PathBuf>,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Watch a stalled follower fall behind and catch up, on a throw-away cluster
    #[command(after_help = "Example: tercet demo")]
    Demo(demo::Args),
    /// Start a cluster, or start it again on the data in its directory
    #[command(after_help = "Example: tercet up --detach --topic orders:3")]
    Up(tercet_process::up::Args),
    /// Stop the cluster, keeping its data
    #[command(after_help = "Example: tercet down --wipe")]
    Down(tercet_process::down::Args),
    /// Run a program beside a throw-away cluster, and exit with its code
    #[command(after_help = "Example: tercet exec --topic orders -- kcat -L -b {bootstrap}")]
    Exec(tercet_process::exec::Args),
    /// Run a program through incidents, and find how it loses or repeats records
    #[command(after_help = "Example: tercet chaos --feed orders --expect invoices -- java -jar billing.jar")]
    Chaos(Box<tercet_chaos::Args>),
    /// List the incidents of `chaos`, and what each proves, or print one's file
    #[command(after_help = "Example: tercet incidents leader-killed")]
    Incidents(tercet_chaos::ListArgs),
    /// Print shell lines that put Kafka's tools on PATH
    #[command(after_help = "Example: eval \"$(tercet env)\"")]
    Env(commands::Format),
    /// Print what nodes have logged
    #[command(after_help = "Example: tercet logs leader:orders-0 --follow")]
    Logs(tercet_process::logs::Args),
    /// Print the JSON Schema of tercet.toml, for editors
    #[command(after_help = "Example: tercet schema")]
    Schema(commands::Format),
    /// Open a terminal on the brokers, with their files, Kafka's tools and these commands
    #[command(after_help = "Example: tercet shell --virtual")]
    Shell(shell::Args),
    #[command(flatten)]
    OnCluster(commands::Command),
    #[command(flatten)]
    Tool(ToolCall),
    /// List the built-in scenarios, or print one's file
    #[command(after_help = "Example: tercet scenarios acks-one")]
    Scenarios(scenarios::ListArgs),
    /// Play a scenario, on virtual time or live
    #[command(after_help = "Example: tercet run acks-one")]
    Run(scenarios::RunArgs),
    /// Watch scenarios, and break a virtual cluster, in a browser
    #[command(after_help = "Example: tercet play stalled-follower")]
    Play(play::PlayArgs),
    /// Write a scenario as one web page that needs no server
    #[command(after_help = "Example: tercet export acks-one --out story.html")]
    Export(play::ExportArgs),
    /// Try random load and faults on virtual time, and check that nothing is lost
    #[command(after_help = "Example: tercet sim --seeds 20 --acks 1")]
    Sim(simulate::Args),
    /// Run one broker, with no supervisor
    #[command(after_help = "Example: tercet broker --id 1 --controllers 1@localhost:9191")]
    Broker(standalone::BrokerArgs),
    /// Run one controller, with no supervisor
    #[command(after_help = "Example: tercet controller --id 1 --controllers 1@localhost:9191")]
    Controller(standalone::NodeArgs),
    /// Supervise nodes that were started elsewhere, until Ctrl-C
    #[command(after_help = "Example: tercet attach --controllers 1@localhost:9191")]
    Attach(tercet_process::attach::Args),
    /// Print a script that completes these commands in your shell
    #[command(after_help = "Example: eval \"$(tercet completions bash)\"")]
    Completions(crate::completions::Args),
}

impl Arguments {
    /// Called as `kafka-topics`, through a link that `env` made, this program is `tercet kafka-topics`.
    pub fn of_this_process() -> Self {
        let mut words = tercet_process::detach::arguments();
        let called = words.first().and_then(|program| Path::new(program).file_name()?.to_str());
        if let Some(tool) = called.filter(|name| name.starts_with("kafka-")).and_then(tools::find) {
            words.splice(..1, ["tercet".into(), tool.name.into()]);
        } else if matches!(called, Some("kafka-server-stop" | "kafka-server-stop.sh")) {
            words.splice(..1, ["tercet".into(), "stop".into()]);
        }
        let matches = help::grouped(Self::command()).try_get_matches_from(&words);
        let matches = matches.unwrap_or_else(|error| commands::with_typing_hint(error, &words).exit());
        Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_arguments_clash() {
        Arguments::command().debug_assert();
    }
}
