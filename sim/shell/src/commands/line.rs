//! Running a command or one of Kafka's tools from the words that a person would type.

use std::ffi::OsStr;

use clap::Parser;
use clap::error::{ContextKind, ContextValue};
use tercet_admin::tools;
use tercet_api::Error;
use tercet_text::{printable, typing_hint};

use super::{Command, Context, Failure, exit_code};

#[derive(Parser)]
#[command(name = "tercet", no_binary_name = true, disable_version_flag = true)]
pub struct Words {
    #[command(subcommand)]
    command: Command,
}

impl Words {
    pub fn read(words: &[String]) -> Result<Command, clap::Error> {
        Self::try_parse_from(words).map(|words| words.command).map_err(|error| with_typing_hint(error, words))
    }
}

/// Adds what is probably wrong with words that were refused, where that cannot be seen.
pub fn with_typing_hint(mut error: clap::Error, words: &[impl AsRef<OsStr>]) -> clap::Error {
    let hint = |word: &str| Some(format!("check {}: {}", printable(word), typing_hint(word)?));
    if let Some(hint) = words.iter().filter_map(|word| word.as_ref().to_str()).find_map(hint) {
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![hint.into()]));
    }
    error
}

/// Runs one line, split as a shell would split it, and returns its exit code. `tercet` may be left out.
pub async fn run_line(line: &str, context: Context<'_>) -> u8 {
    exit_code(try_line(line, context).await, context.console).await
}

pub(super) async fn try_line(line: &str, context: Context<'_>) -> Result<(), Failure> {
    let words = shlex::split(line).ok_or_else(|| Error::invalid("a quote is not closed"))?;
    let words = words.strip_prefix(&["tercet".to_owned()]).unwrap_or(&words);
    if let Some((name, args)) = words.split_first()
        && let Some(tool) = tools::find(name)
    {
        let code = tools::run(tool, args, &context.cluster.tool_context(context.host, context.console)).await;
        return if code == 0 { Ok(()) } else { Err(Failure::Reported(code)) };
    }
    match Words::read(words) {
        Ok(command) => command.run(context).await,
        Err(error) if error.use_stderr() => {
            context.console.eprint(error.to_string()).await;
            Err(Failure::Reported(2))
        }
        Err(help) => Ok(context.console.print(help.to_string()).await?),
    }
}
