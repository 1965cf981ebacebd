//! Kafka's tools as subcommands. Each reads its own arguments, in Kafka's way, except for `--dir`.

use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{Arg, ArgMatches, FromArgMatches, Subcommand};
use tercet_admin::tools::{self, TOOLS, Tool};
use tercet_admin::{Console, ToolContext};
use tercet_host::Host;
use tercet_process::ClusterDir;
use tercet_shell::commands::Failure;

const WORDS: &str = "ARGUMENTS";

pub struct ToolCall {
    tool: &'static Tool,
    args: Vec<String>,
    dir: Option<PathBuf>,
}

impl ToolCall {
    pub async fn run(self, given_dir: Option<PathBuf>, host: &Host, console: &Console) -> Result<(), Failure> {
        let dir = ClusterDir::choose(self.dir.clone().or(given_dir))?;
        let host = &tercet_process::host_beside(host, &dir);
        let context = match tercet_process::connect(host, &dir) {
            Ok(cluster) => cluster.tool_context(host, console),
            Err(mut error) if self.needs_our_cluster() => {
                error.message += "; for any other cluster, give --bootstrap-server";
                return Err(error.into());
            }
            Err(_) => {
                let (host, console) = (host.clone(), console.clone());
                ToolContext {
                    host,
                    console,
                    bootstrap: Vec::new(),
                    address_map: Default::default(),
                    login: Default::default(),
                }
            }
        };
        match tools::run(self.tool, &self.args, &context).await {
            0 => Ok(()),
            code => Err(Failure::Reported(code)),
        }
    }

    fn needs_our_cluster(&self) -> bool {
        const OFFLINE: [&str; 7] =
            ["-b", "--help", "-h", "--version", "--validate-regex", "version-mapping", "feature-dependencies"];
        // A properties file may name the brokers.
        let names_brokers = |arg: &str| {
            ["bootstrap", "broker-list", "command-config", ".config", "consumer-config"]
                .iter()
                .any(|part| arg.contains(part))
        };
        let excuses = |arg: &String| names_brokers(arg) || OFFLINE.contains(&&**arg);
        let is_positional = self.tool.name == "e2e-latency" && self.args.first().is_some_and(|it| !it.starts_with('-'));
        self.tool.name != "dump-log" && !is_positional && !self.args.is_empty() && !self.args.iter().any(excuses)
    }
}

impl Subcommand for ToolCall {
    fn augment_subcommands(command: clap::Command) -> clap::Command {
        command.subcommands(TOOLS.iter().map(|tool| {
            let words = Arg::new(WORDS).num_args(0..).trailing_var_arg(true).allow_hyphen_values(true);
            let aliases = [format!("kafka-{}", tool.name), format!("kafka-{}.sh", tool.name)];
            let command = clap::Command::new(tool.name).about(tool.summary).override_help(tool.help());
            command.aliases(aliases).disable_help_flag(true).arg(words)
        }))
    }

    fn augment_subcommands_for_update(command: clap::Command) -> clap::Command {
        Self::augment_subcommands(command)
    }

    fn has_subcommand(name: &str) -> bool {
        tools::find(name).is_some()
    }
}

impl FromArgMatches for ToolCall {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let called = matches.subcommand().and_then(|(name, matches)| Some((tools::find(name)?, matches)));
        let (tool, matches) = called.ok_or_else(|| clap::Error::new(ErrorKind::InvalidSubcommand))?;
        let mut call = Self { tool, args: Vec::new(), dir: None };
        let mut words = matches.get_many::<String>(WORDS).into_iter().flatten();
        while let Some(word) = words.next() {
            if word == "--dir" {
                let missing = || clap::Error::raw(ErrorKind::InvalidValue, "--dir needs a directory after it");
                call.dir = Some(words.next().ok_or_else(missing)?.into());
            } else if let Some(dir) = word.strip_prefix("--dir=") {
                call.dir = Some(dir.into());
            } else {
                call.args.push(word.clone());
            }
        }
        Ok(call)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|call| *self = call)
    }
}
