//! The command line.

use std::path::PathBuf;

use clap::Parser;
use tercet_sim::{commands, live};

use crate::tools::ToolCall;

#[derive(Parser)]
#[command(name = "tercet", version, about, after_help = "To see what it does, run `tercet demo`.")]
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
    Demo(live::demo::Args),
    /// Start a cluster, or start it again on the data in its directory
    Up(live::up::Args),
    /// Stop the cluster, keeping its data
    Down(live::down::Args),
    #[command(flatten)]
    OnCluster(commands::Command),
    #[command(flatten)]
    Tool(ToolCall),
    /// Run one broker, with no supervisor
    Broker(live::alone::BrokerArgs),
    /// Run one controller, with no supervisor
    Controller(live::alone::NodeArgs),
    /// Run as a supervisor's child
    #[command(hide = true)]
    Node {
        /// Only for `ps` to show
        name: String,
    },
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn no_two_arguments_clash() {
        Arguments::command().debug_assert();
    }
}
