//! Kafka's command-line tools, with the same flags, standard output and exit codes.
//!
//! Standard error is our own: it has a hint where Kafka has a stack trace. To add a tool, describe it
//! in a [`Tool`] and list it in [`TOOLS`]. Parsing, `--help`, `--version` and failures are handled here.

mod acls;
mod advice;
mod broker_api_versions;
mod client_metrics;
mod cluster;
mod configs;
mod connect;
mod console_consumer;
mod console_producer;
mod consumer_groups;
mod consumer_settings;
mod context;
mod delegation_tokens;
mod delete_records;
mod dump_log;
mod failure;
mod features;
mod files;
mod get_offsets;
mod groups;
mod internal_records;
mod java;
mod leader_election;
mod log_dirs;
mod metadata_quorum;
mod options;
mod pace;
mod perf;
mod reassign;
mod replica_verification;
mod share_groups;
mod streams_groups;
mod table;
mod topic_filter;
mod topics;
mod transactions;
mod verifiable;

pub use context::{AddressMap, Login, ToolContext};
use failure::Failure;
use futures_util::future::BoxFuture;
use options::{Opt, Options};

use crate::OutputError;

/// The release whose tools these were compared with.
const KAFKA_VERSION: &str = "4.3.2";
const HELP: Opt = Opt::flag("help", "Print this text.").or_short("h");
const VERSION: Opt = Opt::flag("version", "Print the version of Kafka whose tool this one follows.");

pub static TOOLS: &[Tool] = &[
    topics::TOOL,
    configs::TOOL,
    acls::TOOL,
    delegation_tokens::TOOL,
    console_producer::TOOL,
    console_consumer::TOOL,
    console_consumer::share::TOOL,
    groups::TOOL,
    consumer_groups::TOOL,
    share_groups::TOOL,
    streams_groups::TOOL,
    transactions::TOOL,
    get_offsets::TOOL,
    dump_log::TOOL,
    delete_records::TOOL,
    log_dirs::TOOL,
    leader_election::TOOL,
    reassign::TOOL,
    metadata_quorum::TOOL,
    cluster::TOOL,
    features::TOOL,
    client_metrics::TOOL,
    broker_api_versions::TOOL,
    replica_verification::TOOL,
    perf::producer::TOOL,
    perf::consumer::TOOL,
    perf::consumer::SHARE_TOOL,
    perf::latency::TOOL,
    verifiable::producer::TOOL,
    verifiable::consumer::TOOL,
    verifiable::share_consumer::TOOL,
];

pub struct Tool {
    /// Kafka's name for it, without `kafka-` and `.sh`.
    pub name: &'static str,
    pub summary: &'static str,
    /// Its arguments in a typical use.
    pub example: &'static str,
    /// The words of which it needs one, if it has subcommands.
    commands: &'static [&'static str],
    options: &'static [Opt],
    /// Options of Kafka's tool that this one refuses. Their help says why.
    lacks: &'static [Opt],
    /// What Kafka's tool prints before the reason for a failure, if it prints that on standard output.
    failure_prefix: Option<&'static str>,
    main: for<'a> fn(&'a Options, &'a ToolContext) -> BoxFuture<'a, Result<(), Failure>>,
}

impl Tool {
    /// Finds unknown options, missing values and a wrong subcommand without running anything.
    pub fn check(&self, args: &[String]) -> Result<(), String> {
        let options = self.parse(args).map_err(|failure| failure.to_string())?;
        if self.commands.is_empty() || args.is_empty() || options.has(HELP) || options.has(VERSION) {
            return Ok(());
        }
        options.command(self.commands).map(drop).map_err(|failure| failure.to_string())
    }

    pub fn help(&self) -> String {
        let commands = if self.commands.is_empty() {
            String::new()
        } else {
            format!("Commands: {}\n\n", self.commands.join(", "))
        };
        let (Self { name, summary, example, .. }, options) = (self, options::help(&self.accepted()));
        format!("{summary}\n\n{commands}Options:\n{options}\nExample: tercet {name} {example}\n")
    }

    /// Its subcommands and options, as they are typed.
    pub fn words(&self) -> Vec<String> {
        let options = self.accepted().into_iter().map(|option| format!("--{}", option.name));
        self.commands.iter().map(|&command| command.to_owned()).chain(options).collect()
    }

    fn accepted(&self) -> Vec<Opt> {
        [self.options, &[HELP, VERSION]].concat()
    }

    fn parse(&self, args: &[String]) -> Result<Options, Failure> {
        let options = Options::parse(&[&self.accepted(), self.lacks].concat(), args)?;
        match self.lacks.iter().find(|option| options.has(**option)) {
            Some(lacked) => Err(Failure::Usage(format!("--{} is not supported: {}", lacked.name, lacked.help))),
            None => Ok(options),
        }
    }
}

/// The tool called `topics`, `kafka-topics` or `kafka-topics.sh`, and so on.
pub fn find(name: &str) -> Option<&'static Tool> {
    let name = name.strip_prefix("kafka-").map_or(name, |name| name.strip_suffix(".sh").unwrap_or(name));
    TOOLS.iter().find(|tool| tool.name == name)
}

/// Runs a tool on the arguments that follow its name, and returns its exit code.
pub async fn run(tool: &Tool, args: &[String], context: &ToolContext) -> u8 {
    let console = &context.console;
    match execute(tool, args, context).await {
        Ok(code) | Err(Failure::Exit(code)) => return code,
        Err(Failure::Output(OutputError::Closed)) => return 0,
        Err(Failure::Output(error)) => console.eprintln(error.to_string()).await,
        Err(Failure::Usage(message)) => {
            console.eprintln(format!("{message}\n`tercet {} --help` lists the options.", tool.name)).await;
        }
        Err(Failure::Failed { message, hint }) => {
            let is_printed = match tool.failure_prefix {
                Some(prefix) => console.println(format!("{prefix}{message}")).await.is_ok(),
                None => false,
            };
            if !is_printed {
                console.eprintln(message).await;
            }
            if let Some(hint) = hint {
                console.eprintln(hint).await;
            }
        }
    }
    1
}

async fn execute(tool: &Tool, args: &[String], context: &ToolContext) -> Result<u8, Failure> {
    let options = tool.parse(args)?;
    // Only the address was ever required of this one, and that has a default here.
    let needs_none = tool.name == broker_api_versions::TOOL.name;
    if args.is_empty() && !needs_none || options.has(HELP) {
        let help = tool.help();
        // Kafka's tools count even help that was asked for as a failure, except those with subcommands.
        if options.has(HELP) && !tool.commands.is_empty() {
            context.console.print(help).await?;
            return Ok(0);
        }
        context.console.eprint(help).await;
        return Ok(1);
    }
    if options.has(VERSION) {
        context.console.println(KAFKA_VERSION).await?;
    } else {
        (tool.main)(&options, context).await?;
    }
    Ok(0)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_tool_answers_to_kafkas_names() {
        for name in ["topics", "kafka-topics", "kafka-topics.sh"] {
            assert_eq!(super::find(name).unwrap().name, "topics");
        }
        assert!(super::find("kafka-").is_none());
    }
}
