//! Everything notable that happens in a cluster, typed, with its cause in plain words.

mod backlog;
mod kind;
mod message;
mod recorder;
mod subject;

use std::fmt;

pub use backlog::{Backlog, PAGE_EVENTS_MAX, Page};
pub use kind::{Election, EventKind, list};
pub use recorder::{EventPage, Events, EventsRequest};
use serde::{Deserialize, Serialize};

use crate::node::NodeId;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// Milliseconds since 1970, by the node's clock.
    pub at_ms: i64,
    /// Who saw it; `None` for the supervisor.
    pub node: Option<NodeId>,
    #[serde(flatten)]
    pub kind: EventKind,
    /// Completes "this happened because"; empty if there is nothing to add.
    pub cause: String,
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.cause.is_empty() { write!(f, "{}", self.kind) } else { write!(f, "{}: {}", self.kind, self.cause) }
    }
}
