use std::{fmt, iter};

use serde_json::Value;

/// A failure, in the cluster's own words.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Error {
    /// The control API's, such as `unknown_target` or `timed_out`, or else `not_installed` or `unreachable`.
    pub kind: String,
    /// The cause. After a timeout it goes on to the last state and recent events.
    pub message: String,
    /// What would have been accepted, when something was unknown.
    pub choices: Vec<String>,
}

impl Error {
    pub(crate) fn new(kind: &str, message: String) -> Self {
        Self { kind: kind.to_owned(), message, choices: Vec::new() }
    }

    pub(crate) fn refusal(error: &Value) -> Self {
        let events = items(&error["recent_events"]).map(|event| &event["text"]);
        let lines = iter::once(&error["message"]).chain(items(&error["last_state"])).chain(events);
        let lines = lines.chain(error.get("folded"));
        Self {
            kind: text(&error["kind"]),
            message: lines.map(text).collect::<Vec<_>>().join("\n  "),
            choices: items(&error["choices"]).map(text).collect(),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Panics at the line of the test, with the message as it was written.
#[track_caller]
pub(crate) fn must<T>(result: Result<T, Error>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}

pub(crate) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub(crate) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
