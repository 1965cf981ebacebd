//! What the control API is asked, and answers, about clients and their requests.

use std::fmt::{self, Write};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tercet_text::{counted, units};

use crate::views::time_of_day;

/// The filters combine.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct TraceQuery {
    /// Only requests numbered above this. To resume, pass the last page's `last`.
    #[arg(skip)]
    pub after: u64,
    /// Only the last N
    #[arg(long, short = 'n', value_name = "N")]
    pub tail: Option<usize>,
    /// Only those of clients with this id
    #[arg(long)]
    pub client_id: Option<String>,
    /// Only those of this user
    #[arg(long, value_name = "NAME")]
    pub user: Option<String>,
    /// Only these kinds of request, as in Produce,OffsetCommit
    #[arg(long)]
    pub api: Option<String>,
    /// Only those that name this topic
    #[arg(long)]
    pub topic: Option<String>,
    /// Only those that name this group
    #[arg(long)]
    pub group: Option<String>,
    /// Only those that name this transactional id
    #[arg(long, value_name = "ID")]
    pub transactional_id: Option<String>,
    /// Only those that got an error, or no answer where one was expected
    #[arg(long)]
    pub errors: bool,
    /// List heartbeats and empty fetches too. Naming them with --api also does
    #[arg(long)]
    pub all: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Trace {
    /// In the order in which brokers read them. Those that are `waiting` are listed each time, until they finish.
    pub requests: Vec<TracedRequest>,
    /// The next `after`.
    pub last: u64,
    /// How many requests, of any kind, brokers and the supervisor no longer held. It only grows.
    pub missed: u64,
    /// Brokers that are running and did not answer, so that their latest requests are not listed.
    pub silent: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TracedRequest {
    /// In the order in which the supervisor learned of them. Null while it is `waiting`.
    pub number: Option<u64>,
    /// When the broker read it, in microseconds since 1970.
    pub at_us: i64,
    pub took_us: u64,
    pub broker: i32,
    pub client_id: String,
    /// The client's end of the connection.
    pub peer: String,
    /// Null if it is anonymous. Of a login that failed, who it claimed to be.
    pub principal: Option<String>,
    /// `TLS` for a connection that failed before its first request.
    pub api: String,
    pub version: i32,
    pub outcome: RequestOutcome,
    /// Kafka's name for the first error in the response.
    pub error: Option<String>,
    /// Why the login or the request was refused, and what would allow it.
    pub refusal: Option<String>,
    pub throttle_ms: Option<u64>,
    /// The fault that acted on it.
    pub fault: Option<u64>,
    pub group: Option<String>,
    pub transactional_id: Option<String>,
    /// Of Produce; -1 is all.
    pub acks: Option<i32>,
    /// Of EndTxn; false is an abort.
    pub commits: Option<bool>,
    pub entries: Vec<TracedEntry>,
    /// Beyond the first 64, only those that got records or an error are listed.
    pub entries_left_out: u32,
    /// The line that `tercet trace` prints.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RequestOutcome {
    Waiting,
    Answered,
    /// A write with acks=0.
    NoAnswerExpected,
    /// By the broker, in place of an answer.
    ConnectionClosed,
    /// The client closed the connection first.
    ClientGone,
    /// The broker's process ended first.
    BrokerEnded,
}

/// A topic or partition that a request names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TracedEntry {
    pub topic: String,
    pub partition: Option<i32>,
    /// Where a batch was stored, where a fetch began, or what was committed.
    pub offset: Option<i64>,
    pub error: Option<String>,
    /// Of the batches that were written or fetched.
    pub bytes: Option<u64>,
    /// Of a batch that was written, as are the next two.
    pub records: Option<i32>,
    pub producer_id: Option<i64>,
    /// A retry repeats it.
    pub sequence: Option<i32>,
    /// How many records a member of a share group acknowledges.
    pub acknowledged: Option<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ClientsQuery {}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ClientList {
    pub clients: Vec<KafkaClient>,
    /// Brokers that are running and did not answer. Their connections are listed as they were last seen.
    pub silent: Vec<String>,
}

/// The connections from one host that have the same client id, library and principal. A list of names holds 16 at most.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct KafkaClient {
    pub client_id: String,
    pub host: String,
    /// Null if it is anonymous.
    pub principal: Option<String>,
    /// Its name and version, if it has given them.
    pub library: Option<String>,
    /// 0 once it has left.
    pub connections: u64,
    pub requests: u64,
    pub last_at_ms: i64,
    /// Each that it has written with; -1 is all.
    pub acks: Vec<i32>,
    /// Whether all its batches had a producer id. Null until it has written.
    pub idempotent: Option<bool>,
    pub writes: Vec<String>,
    /// The topics that it reads with each isolation level.
    pub reads_committed: Vec<String>,
    pub reads_uncommitted: Vec<String>,
    pub groups: Vec<String>,
    pub session_timeout_ms: Option<i32>,
    pub transactional_ids: Vec<String>,
    pub warnings: Vec<ClientWarning>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ClientWarning {
    pub kind: Risk,
    /// What can go wrong, and what to change.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Risk {
    WeakAcks,
    NoIdempotence,
    ReadsUncommitted,
    KeepsRebalancing,
}

impl TracedRequest {
    pub fn has_failed(&self) -> bool {
        use RequestOutcome::{BrokerEnded, ClientGone, ConnectionClosed};
        // Every first join is told that.
        self.error.as_ref().is_some_and(|error| error != "MEMBER_ID_REQUIRED")
            || self.refusal.is_some()
            || matches!(self.outcome, ConnectionClosed | ClientGone | BrokerEnded)
    }

    /// Whether it only shows that a consumer is alive.
    pub fn is_idle(&self) -> bool {
        let is_empty_fetch = matches!(&*self.api, "Fetch" | "ShareFetch")
            && self.entries.iter().all(|entry| entry.bytes.is_none() && entry.acknowledged.is_none());
        // A consumer that closes does not wait for its last fetch.
        let is_plain = self.error.is_none()
            && self.fault.or(self.throttle_ms).is_none()
            && self.outcome != RequestOutcome::ConnectionClosed;
        let is_heartbeat = self.api.ends_with("Heartbeat") && self.entries.is_empty();
        (is_empty_fetch || is_heartbeat) && is_plain
    }

    fn subject(&self) -> String {
        const LISTED: usize = 3;
        let mut parts = Vec::from_iter(self.acks.map(|acks| format!("acks={}", acks_name(acks))));
        parts.extend(self.commits.map(|commits| if commits { "commit" } else { "abort" }.to_owned()));
        parts.extend(self.transactional_id.iter().map(|id| format!("transaction {id}")));
        parts.extend(self.group.iter().map(|group| format!("group {group}")));
        let (failed, others): (Vec<_>, Vec<_>) = self.entries.iter().partition(|entry| entry.error.is_some());
        let mark = if others.is_empty() { "" } else { " failed" };
        let entries = failed.iter().map(|it| format!("{it}{mark}")).chain(others.iter().map(|it| it.to_string()));
        parts.extend(entries.take(LISTED));
        let unlisted = self.entries.len().saturating_sub(LISTED) + self.entries_left_out as usize;
        parts.extend((unlisted > 0).then(|| format!("and {unlisted} more")));
        parts.join(", ")
    }
}

pub fn acks_name(acks: i32) -> String {
    if acks == -1 { "all".to_owned() } else { acks.to_string() }
}

impl fmt::Display for TracedRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let client = if self.client_id.is_empty() { &self.peer } else { &self.client_id };
        let client = self.principal.as_ref().map_or(client.clone(), |principal| format!("{client} ({principal})"));
        let what = format!("{} {}", self.api, self.subject());
        write!(f, "{}  broker-{}  {client}  {}: ", time_of_day(self.at_us / 1000), self.broker, what.trim_end())?;
        f.write_str(match self.outcome {
            RequestOutcome::Waiting => "still waiting",
            RequestOutcome::Answered => self.error.as_deref().unwrap_or("ok"),
            RequestOutcome::NoAnswerExpected => "no answer expected",
            RequestOutcome::ConnectionClosed => "the broker closed the connection",
            RequestOutcome::ClientGone => "the client had gone",
            RequestOutcome::BrokerEnded => "the broker ended first",
        })?;
        write!(f, " ({:.1} ms", self.took_us as f64 / 1000.0)?;
        self.throttle_ms.iter().try_for_each(|ms| write!(f, ", throttled for {ms} ms"))?;
        self.fault.iter().try_for_each(|id| write!(f, ", fault {id}"))?;
        f.write_char(')')?;
        self.refusal.iter().try_for_each(|why| write!(f, ": {why}"))
    }
}

impl fmt::Display for TracedEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.topic)?;
        self.partition.iter().try_for_each(|number| write!(f, "-{number}"))?;
        self.acknowledged.iter().try_for_each(|count| write!(f, " [{count} acknowledged]"))?;
        self.offset.iter().try_for_each(|offset| write!(f, " at {offset}"))?;
        match (self.records, self.sequence, self.bytes) {
            (Some(records), None, _) => write!(f, " [{}]", counted(records.max(0) as u64, "record")),
            (Some(records), Some(sequence), _) => {
                write!(f, " [{}, sequence {sequence}]", counted(records.max(0) as u64, "record"))
            }
            (None, _, Some(bytes)) => write!(f, " [{}]", units::size(bytes)),
            (None, _, None) => Ok(()),
        }
    }
}
