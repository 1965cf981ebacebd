//! Why a request failed, and whether to try it again.

use std::time::Duration;

use kafka_protocol::ResponseError;
use tercet_host::Address;
use tercet_ids::{Offset, TopicPartition};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// One of Kafka's errors, with the broker's message or else Kafka's standard one.
    #[error("{message}")]
    Kafka { code: i16, message: String },
    /// Each address that was tried, and what happened there.
    #[error("no broker could be reached ({})", list_attempts(.0))]
    Unreachable(Vec<(Address, String)>),
    /// The request may or may not have been carried out.
    #[error("{address}: {cause}")]
    Network { address: Address, cause: String },
    #[error("{address} does not answer in Kafka's plaintext protocol: {cause}")]
    Protocol { address: Address, cause: String },
    #[error("cannot send {api} to {address}: {cause}")]
    Unsupported { address: Address, api: String, cause: String },
    /// Retries ran out. A write may or may not have been carried out.
    #[error("gave up after {after:.1?}: {last}")]
    TimedOut { after: Duration, last: Box<Error> },
    /// An idempotent producer cannot go on past a gap. The batch may or may not have been stored.
    #[error("an earlier batch for the partition failed: {0}")]
    Abandoned(Box<Error>),
    #[error("cannot read {partition} at offset {offset}: {cause}")]
    Unreadable { partition: TopicPartition, offset: Offset, cause: String },
}

impl Error {
    /// Kafka's error code. After retries, that of the last attempt.
    pub fn code(&self) -> Option<i16> {
        match self {
            Self::Kafka { code, .. } => Some(*code),
            Self::TimedOut { last, .. } => last.code(),
            _ => None,
        }
    }

    /// The name of [`Error::code`], as in `NOT_ENOUGH_REPLICAS`.
    pub fn name(&self) -> Option<&'static str> {
        self.code().map(tercet_wire::error_name)
    }

    pub fn is(&self, error: ResponseError) -> bool {
        self.code() == Some(error.code())
    }

    pub fn is_of_login(&self) -> bool {
        use ResponseError::{IllegalSaslState, SaslAuthenticationFailed, UnsupportedSaslMechanism};
        [IllegalSaslState, SaslAuthenticationFailed, UnsupportedSaslMechanism].into_iter().any(|error| self.is(error))
    }

    pub fn is_denial(&self) -> bool {
        self.name().is_some_and(|name| name.ends_with("_AUTHORIZATION_FAILED"))
    }

    /// Whether the same request may succeed later.
    pub fn is_retriable(&self) -> bool {
        match self {
            Self::Kafka { .. } if self.is(ResponseError::ConcurrentTransactions) => true,
            Self::Kafka { code, .. } => ResponseError::try_from_code(*code).is_some_and(|error| error.is_retriable()),
            Self::Unreachable(_) | Self::Network { .. } => true,
            _ => false,
        }
    }

    /// Reads a response's error code and message.
    pub fn check(code: i16, message: Option<&str>) -> Result<(), Self> {
        if code == 0 { Ok(()) } else { Err(Self::kafka(code, message)) }
    }

    pub(crate) fn kafka(code: i16, message: Option<&str>) -> Self {
        let message = message.filter(|text| !text.is_empty()).unwrap_or(tercet_wire::error_message(code));
        Self::Kafka { code, message: message.to_owned() }
    }

    /// For a response that has no entry for something that the request named.
    pub(crate) fn left_out(what: impl std::fmt::Display) -> Self {
        let message = format!("The broker's response says nothing of {what}.");
        Self::Kafka { code: ResponseError::UnknownServerError.code(), message }
    }

    pub(crate) fn timed_out(self, after: Duration) -> Self {
        Self::TimedOut { after, last: Box::new(self) }
    }
}

impl From<ResponseError> for Error {
    fn from(error: ResponseError) -> Self {
        Self::kafka(error.code(), None)
    }
}

fn list_attempts(attempts: &[(Address, String)]) -> String {
    if attempts.is_empty() {
        return "no address was given".to_owned();
    }
    attempts.iter().map(|(address, cause)| format!("{address}: {cause}")).collect::<Vec<_>>().join("; ")
}
