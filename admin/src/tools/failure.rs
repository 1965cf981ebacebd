//! Why a tool ends early.

use kafka_protocol::ResponseError;

use crate::{Error, OutputError};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// The command line is wrong. Goes to standard error.
    #[error("{0}")]
    Usage(String),
    /// The work failed. The message goes where Kafka's tool puts it, and the hint to standard error.
    #[error("{message}")]
    Failed { message: String, hint: Option<String> },
    /// The tool has said all that there is to say, and ends with this code.
    #[error("exit code {0}")]
    Exit(u8),
    #[error(transparent)]
    Output(#[from] OutputError),
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self::Failed { message: message.into(), hint: None }
    }

    /// Gives the failure a hint, if there is one to give.
    pub fn or_hint(self, better: Option<String>) -> Self {
        match self {
            Self::Failed { message, hint } => Self::Failed { message, hint: better.or(hint) },
            other => other,
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let hint = match error {
            _ if error.is_of_login() || error.is_denial() => {
                Some("`tercet trace --errors` says why, and what would be allowed.")
            }
            Error::Unreachable(_) if error.to_string().contains("TLS") => {
                Some("`tercet client-config` prints the settings that a client needs.")
            }
            Error::Unreachable(_) if error.to_string().contains("closed") => {
                Some("If the broker is one of Tercet's, `tercet events` says why it closed the connection.")
            }
            Error::Unreachable(_) => Some(
                "If your cluster's brokers are down, `tercet heal` starts them. Otherwise start a cluster with \
                 `tercet up`, or name a running one with --bootstrap-server.",
            ),
            _ if error.is(ResponseError::ConcurrentTransactions) => {
                Some("A transaction is still waiting for its markers. `tercet why TOPIC` says what holds one up.")
            }
            Error::TimedOut { .. } => {
                Some("Check that a majority of the controllers is running; `tercet status` shows them.")
            }
            _ => None,
        };
        Self::Failed { message: error.to_string(), hint: hint.map(str::to_owned) }
    }
}
