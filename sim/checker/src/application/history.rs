//! The evidence of one run.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::ApiKey;
use tercet_ids::TopicPartition;
use tercet_proto::pb::{self, TracedEntry, TracedRequest};

/// Times are in microseconds since 1970.
#[derive(Default)]
pub struct History {
    /// The program's requests, in the order in which brokers read them.
    pub exchanges: Vec<Exchange>,
    /// In the order in which they were started.
    pub processes: Vec<Process>,
    /// The partitions that it wrote, with aborted records too.
    pub written: BTreeMap<TopicPartition, Log>,
    /// The partitions that it read, without them.
    pub read: BTreeMap<TopicPartition, Log>,
    /// By group. A share group has finished with all before these.
    pub committed: BTreeMap<String, BTreeMap<TopicPartition, i64>>,
    pub fed: Vec<Fed>,
    pub output: Option<Output>,
    /// The last process was given all the time that a retry could take, or had nothing left to do.
    pub has_outwaited_retries: bool,
    pub stall: Option<Stall>,
    pub verification: Option<Verification>,
}

/// One request, with what came of it.
#[derive(Clone, Debug)]
pub struct Exchange {
    pub request: TracedRequest,
    pub connection: usize,
    /// When the connection's first request was read.
    pub connected_us: i64,
}

/// What a client learned of one partition of its request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Waiting,
    Acknowledged,
    /// It was sent with acks=0.
    Unasked,
    /// With an error that a retry may cure, or with no answer.
    Failed,
    /// With an error that no retry cures.
    Refused,
}

#[derive(Clone, Debug, Default)]
pub struct Process {
    pub started_us: i64,
    pub paused_us: Option<i64>,
    pub resumed_us: Option<i64>,
    pub ended_us: Option<i64>,
    pub ending: Ending,
    /// Of its output.
    pub last_lines: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ending {
    /// By the incident. A zombie counts as killed however it ends.
    #[default]
    Killed,
    /// With SIGTERM, at the end of the run.
    Stopped,
    /// By itself, with this code as a shell gives it.
    Exited(u8),
}

#[derive(Default)]
pub struct Log {
    pub start: i64,
    pub end: i64,
    pub is_compacted: bool,
    /// By offset.
    pub records: BTreeMap<i64, Stored>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stored {
    pub hash: u64,
    /// `None` if the broker stamped it.
    pub timestamp: Option<i64>,
}

/// A record that was written for the program, and acknowledged.
#[derive(Clone, Debug)]
pub struct Fed {
    pub key: String,
    pub partition: TopicPartition,
    pub offset: i64,
}

/// The topic on which the fed keys must come out.
#[derive(Default)]
pub struct Output {
    pub topic: String,
    pub is_exactly_once: bool,
    /// Where each key came out, in committed records.
    pub places: BTreeMap<String, Vec<(TopicPartition, i64)>>,
}

/// Input waited, on a healthy cluster, and nothing was done with it.
#[derive(Clone, Copy, Debug)]
pub struct Stall {
    pub patience: Duration,
    /// It went on writing, and only its commits ceased.
    pub has_written: bool,
}

pub struct Verification {
    /// Completes "The check", if it failed.
    pub failure: Option<String>,
    pub last_lines: Vec<String>,
}

impl Exchange {
    pub fn is(&self, api: ApiKey) -> bool {
        self.request.api_key == api as i32
    }

    pub fn is_commit(&self) -> bool {
        self.is(ApiKey::OffsetCommit) || self.is(ApiKey::TxnOffsetCommit)
    }

    pub fn is_fetch(&self) -> bool {
        self.is(ApiKey::Fetch) || self.is(ApiKey::ShareFetch)
    }

    /// Whether a member of a share group says in it what became of some records.
    pub fn acknowledges(&self) -> bool {
        self.request.entries.iter().any(|it| it.acknowledged.is_some())
    }

    /// A request by which a member of any type of group joins.
    pub fn may_join(&self) -> bool {
        let heartbeats = [ApiKey::ConsumerGroupHeartbeat, ApiKey::ShareGroupHeartbeat, ApiKey::StreamsGroupHeartbeat];
        self.is(ApiKey::JoinGroup) || heartbeats.into_iter().any(|api| self.is(api))
    }

    pub fn ended_us(&self) -> i64 {
        self.request.at_us.saturating_add_unsigned(self.request.took_us)
    }

    pub fn outcome(&self) -> Outcome {
        self.outcome_with(self.request.error)
    }

    pub fn outcome_of(&self, entry: &TracedEntry) -> Outcome {
        self.outcome_with(entry.error)
    }

    fn outcome_with(&self, error: i32) -> Outcome {
        match (self.request.ending(), ResponseError::try_from_code(error as i16)) {
            (pb::Ending::Waiting, _) => Outcome::Waiting,
            (pb::Ending::NoAnswerExpected, _) => Outcome::Unasked,
            (pb::Ending::Answered, None) => Outcome::Acknowledged,
            (_, Some(error)) if !error.is_retriable() => Outcome::Refused,
            _ => Outcome::Failed,
        }
    }

    /// Whether it met a failure, and not only the errors that are part of joining a group or of closing.
    pub fn is_troubled(&self) -> bool {
        let is_routine = self.request.error == i32::from(ResponseError::MemberIdRequired.code())
            || self.is(ApiKey::ApiVersions)
            || self.request.ending() == pb::Ending::ClientGone && self.request.fault.is_none();
        matches!(self.outcome(), Outcome::Failed | Outcome::Refused) && !is_routine
    }

    pub fn partitions(&self) -> impl Iterator<Item = (TopicPartition, &TracedEntry)> {
        self.request.entries.iter().filter_map(|it| Some((TopicPartition::new(&it.topic, it.partition?), it)))
    }
}

impl History {
    /// The process that sent a request. `None` if two were running when its connection was made.
    pub(super) fn sender(&self, exchange: &Exchange) -> Option<usize> {
        let mut running = (0..self.processes.len()).filter(|&it| self.processes[it].runs_at(exchange.connected_us));
        running.next().filter(|_| running.next().is_none())
    }

    pub(super) fn uses_transactions(&self) -> bool {
        self.exchanges.iter().any(|it| it.is(ApiKey::EndTxn))
    }

    /// The groups that have committed in a topic.
    pub(super) fn groups_on(&self, topic: &str) -> BTreeSet<&str> {
        let groups = self.committed.iter().filter(|(_, offsets)| offsets.keys().any(|it| it.topic == topic));
        groups.map(|(group, _)| &**group).collect()
    }
}

impl Process {
    fn runs_at(&self, at_us: i64) -> bool {
        let has_passed = |moment: Option<i64>| moment.is_some_and(|moment| moment <= at_us);
        self.started_us <= at_us
            && !has_passed(self.ended_us)
            && has_passed(self.paused_us) == has_passed(self.resumed_us)
    }
}
