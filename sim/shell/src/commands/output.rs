//! How a command gives its answer, or says why it has none.

use std::fmt::Write;

use serde::Serialize;
use tercet_admin::{Console, OutputError};
use tercet_api::Error;
use tercet_text::{LIST_ITEM, printable};

#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub struct Format {
    /// Print JSON, and nothing else, on standard output
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Refused(#[from] Error),
    #[error(transparent)]
    Output(#[from] OutputError),
    /// The reason has been printed, and this is the exit code.
    #[error("exit code {0}")]
    Reported(u8),
}

impl Format {
    /// Prints `value` as one line of JSON, or else `text`.
    pub async fn print(
        self,
        console: &Console,
        value: &impl Serialize,
        text: impl FnOnce() -> String,
    ) -> Result<(), Failure> {
        Ok(console.print(self.render(value, text)?).await?)
    }

    pub(super) fn render(self, value: &impl Serialize, text: impl FnOnce() -> String) -> Result<String, Error> {
        if !self.json {
            return Ok(text());
        }
        Ok(serde_json::to_string(value).map_err(|error| Error::failed(format!("cannot write JSON: {error}")))? + "\n")
    }
}

pub(super) async fn print_hints(console: &Console, hints: &[String]) {
    for hint in hints {
        console.eprintln(format!("hint: {hint}")).await;
    }
}

/// Reports a command's failure, if any, on standard error.
pub async fn exit_code(outcome: Result<(), Failure>, console: &Console) -> u8 {
    let error = match outcome {
        Ok(()) | Err(Failure::Output(OutputError::Closed)) => return 0,
        Err(Failure::Reported(code)) => return code,
        Err(Failure::Output(error)) => Error::failed(error.to_string()),
        Err(Failure::Refused(error)) => error,
    };
    let mut text =
        format!("error: {}\n", Vec::from_iter(error.message.split(LIST_ITEM).map(printable)).join(LIST_ITEM));
    let events = error.recent_events.iter().map(ToString::to_string).chain(error.folded.map(String::from)).collect();
    for (title, lines) in [("Last state", error.last_state), ("Recent events", events)] {
        if !lines.is_empty() {
            let _ = writeln!(text, "\n{title}:");
            text.extend(lines.iter().map(|line| format!("  {}\n", printable(line))));
        }
    }
    console.eprint(text).await;
    error.kind.exit_code()
}
