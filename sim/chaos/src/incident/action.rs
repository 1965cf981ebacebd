//! The lines of an incident that `chaos` carries out itself. All others go to the terminal.

use std::time::Duration;

use clap::Parser;
use kafka_protocol::messages::ApiKey;
use tercet_ids::TopicPartition;
use tercet_text::units;
use tercet_wire::{api_name, error_named};

#[derive(Debug, Parser)]
#[command(no_binary_name = true, disable_help_flag = true, disable_help_subcommand = true)]
pub enum Action {
    #[command(subcommand, arg_required_else_help = false)]
    Program(ProgramAction),
    /// Waits until so many more records have been fed.
    Feed {
        #[arg(value_parser = clap::value_parser!(u16).range(1..=1000))]
        records: u16,
    },
}

#[derive(Debug, clap::Subcommand)]
pub enum ProgramAction {
    Kill,
    Pause,
    Resume,
    Start,
    Wait(Awaited),
}

/// A request of the program. With no flag, one that a broker is keeping waiting also counts.
#[derive(Debug, clap::Args)]
pub struct Awaited {
    #[arg(value_parser = api)]
    pub api: ApiKey,
    #[arg(long)]
    pub partition: Option<TopicPartition>,
    /// It has succeeded.
    #[arg(long)]
    pub ok: bool,
    /// It has got this error, at any time since the incident began.
    #[arg(long, conflicts_with = "ok", value_parser = error)]
    pub error: Option<i16>,
    #[arg(long, value_parser = units::parse_duration)]
    pub timeout: Option<Duration>,
}

impl Action {
    /// `None` if the line is the terminal's.
    pub fn parse(line: &str) -> Option<Result<Self, String>> {
        if !matches!(line.split_whitespace().next()?, "program" | "feed") {
            return None;
        }
        let Some(words) = shlex::split(line) else { return Some(Err("a quote is not closed".to_owned())) };
        Some(Self::try_parse_from(words).map_err(|error| {
            let said = error.to_string();
            let problem = Vec::from_iter(said.lines().take_while(|line| !line.is_empty()).map(str::trim)).join(" ");
            let usage =
                "write `program kill`, `pause`, `resume`, `start` or `wait API`, or `feed N`, on a line of its own";
            format!("{}; {usage}", problem.trim_start_matches("error: "))
        }))
    }
}

fn api(name: &str) -> Result<ApiKey, &'static str> {
    ApiKey::iter().find(|&api| api_name(api as i16).eq_ignore_ascii_case(name)).ok_or("name a request, as in Produce")
}

fn error(name: &str) -> Result<i16, &'static str> {
    error_named(name).map(|error| error.code()).ok_or("name one of Kafka's errors, as in OFFSET_OUT_OF_RANGE")
}
