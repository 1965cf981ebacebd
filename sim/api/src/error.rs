//! How the control API says no.

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::NumberedEvent;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    /// The cause and the next step, for a person to read.
    pub message: String,
    /// What would have been accepted, when something was unknown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<String>,
    /// What still stood in the way when a wait timed out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub last_state: Vec<String>,
    /// What led up to a timeout, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recent_events: Vec<NumberedEvent>,
    /// A line that stands for the recent events about internal topics, which are not among those.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folded: Option<Box<str>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    /// The request is malformed, or can never make sense.
    InvalidRequest,
    /// It names a node, topic, partition or fault that the cluster does not have.
    UnknownTarget,
    /// There is no such path.
    NotFound,
    MethodNotAllowed,
    TooLarge,
    /// The token is missing or wrong.
    Unauthorized,
    /// The `Host` or `Origin` is foreign.
    Forbidden,
    /// It cannot be done as the cluster now stands, but might be later.
    Unavailable,
    TimedOut,
    /// The supervisor did not answer. Only a client reports this.
    Unreachable,
    /// Anything else, which includes the kinds that a newer supervisor may add.
    #[serde(other)]
    Failed,
}

/// The body of an answer that is not a success.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Failure {
    pub error: Error,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            choices: Vec::new(),
            last_state: Vec::new(),
            recent_events: Vec::new(),
            folded: None,
        }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidRequest, message)
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Failed, message)
    }

    /// Something that the cluster does not have. The message goes on to name the first few choices.
    pub fn unknown(problem: String, choices: impl IntoIterator<Item: ToString>) -> Self {
        const NAMED_MAX: usize = 16;
        let choices: Vec<String> = choices.into_iter().map(|choice| choice.to_string()).collect();
        let message = match choices.len() {
            0 => problem,
            1..=NAMED_MAX => format!("{problem}; choose from {}", choices.join(", ")),
            all => format!("{problem}; choose from {} and {} more", choices[..NAMED_MAX].join(", "), all - NAMED_MAX),
        };
        Self { choices, ..Self::new(ErrorKind::UnknownTarget, message) }
    }
}

impl ErrorKind {
    /// 2 for wrong usage or an unknown target, and otherwise 1.
    pub fn exit_code(self) -> u8 {
        match self {
            Self::InvalidRequest | Self::UnknownTarget | Self::NotFound | Self::MethodNotAllowed | Self::TooLarge => 2,
            Self::Unauthorized
            | Self::Forbidden
            | Self::Unavailable
            | Self::TimedOut
            | Self::Unreachable
            | Self::Failed => 1,
        }
    }

    fn status(self) -> StatusCode {
        match self {
            Self::InvalidRequest => StatusCode::BAD_REQUEST,
            Self::UnknownTarget | Self::NotFound => StatusCode::NOT_FOUND,
            Self::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Unauthorized => StatusCode::UNAUTHORIZED,
            Self::Forbidden => StatusCode::FORBIDDEN,
            Self::Unavailable => StatusCode::CONFLICT,
            // Not 408, which browsers and some libraries silently retry.
            Self::TimedOut => StatusCode::GATEWAY_TIMEOUT,
            Self::Unreachable => StatusCode::BAD_GATEWAY,
            Self::Failed => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let challenge = (self.kind == ErrorKind::Unauthorized).then_some([(http::header::WWW_AUTHENTICATE, "Bearer")]);
        (self.kind.status(), challenge, Json(Failure { error: self })).into_response()
    }
}
