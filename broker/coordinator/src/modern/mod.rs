//! What consumer, share and streams groups have in common: the coordinator assigns, and members follow by heartbeats.
//!
//! ```text
//! a subscription or topic changes ─▶ group epoch ─▶ target assignment ─▶ each member's own assignment and epoch
//!                                        (Assigning)              (Reconciling)
//! ```
//!
//! All of it is stored, so a failover changes nothing. A request is judged by what has been written, and answered
//! when that is committed.

pub mod assignors;
mod commits;
mod deadlines;
mod group;
mod reconcile;
pub(crate) mod records;
mod stored;

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::time::Duration;

pub(crate) use group::{AnyGroup, ModernGroup};
use kafka_protocol::ResponseError;
pub(crate) use reconcile::Reconciliation;
pub use stored::{Assignment, Change, Progress, State, Stored};
use tercet_ids::{TopicPartition, Uuid};
use tercet_proto::metadata::Image;
use tercet_settings::{GroupSettings, Membership};

/// A topic's id, and a partition's number.
pub type Partition = (Uuid, i32);
pub type Partitions = BTreeSet<Partition>;

pub(crate) const TOPICS_CHANGED: &str = "a topic that it reads was created, deleted or given more partitions";

/// What differs between the types of group.
pub trait Protocol: Clone + Debug + PartialEq + Sized + 'static {
    const NAME: &str;
    /// The group's epoch, with what it was raised for.
    type Epoch: Clone + Debug + PartialEq;
    type Member: Clone + Debug + PartialEq;
    /// What is assigned: a partition, or a task.
    type Unit: Clone + Debug + Ord;
    /// The one type of record that only this type of group has.
    type Detail: Clone + Debug + PartialEq;
    /// What a coordinator knows and does not store.
    type Memory: Default;

    fn number(epoch: &Self::Epoch) -> i32;

    fn membership(settings: &GroupSettings) -> Membership;

    fn profile(member: &Self::Member) -> Profile<'_>;

    fn state(stored: &Stored<Self>) -> State {
        stored.progress()
    }

    fn subscribed_topics(stored: &Stored<Self>) -> BTreeSet<&String>;

    /// What a member must be assigned to commit this partition's offset.
    fn unit_of(stored: &Stored<Self>, name: &TopicPartition, topic_id: Option<Uuid>) -> Option<Self::Unit>;

    /// Called once their records are deleted.
    fn members_left(group: &mut ModernGroup<Self>, cause: String);
}

/// What is known of a member of any type.
#[derive(Default)]
pub struct Profile<'a> {
    pub client_id: &'a str,
    pub instance_id: Option<&'a str>,
    /// Those that it subscribes to by name.
    pub topics: &'a [String],
    pub regex: Option<&'a String>,
    pub rebalance_timeout_ms: i32,
    /// Only a member that speaks the classic protocol has one of its own.
    pub session_timeout_ms: Option<i32>,
}

/// The answer to a heartbeat.
#[derive(Debug, PartialEq)]
pub struct Heard<Unit = Partition> {
    pub epoch: i32,
    pub interval: Duration,
    /// `None` if the member knows it already.
    pub assigned: Option<BTreeSet<Unit>>,
}

impl<Unit> Heard<Unit> {
    pub(crate) fn left(epoch: i32) -> Self {
        Self { epoch, interval: Duration::ZERO, assigned: None }
    }
}

/// An error, with Kafka's words for it. They are empty where Kafka has only its usual ones.
#[derive(Clone, Debug, PartialEq)]
pub struct Refusal(pub ResponseError, pub String);

impl Refusal {
    pub fn invalid(message: impl Into<String>) -> Self {
        Self(ResponseError::InvalidRequest, message.into())
    }

    /// For a group that is of another type, or does not exist. Kafka has two ways to say the latter.
    pub fn no_group<P: Protocol>(group: &str, exists: bool, is_brief: bool) -> Self {
        let (initial, rest) = P::NAME.split_at(1);
        let message = match (exists, is_brief) {
            (true, _) => format!("Group {group} is not a {} group.", P::NAME),
            (false, true) => format!("Group {group} not found."),
            (false, false) => format!("{}{rest} group {group} not found.", initial.to_uppercase()),
        };
        Self(ResponseError::GroupIdNotFound, message)
    }
}

impl From<Refusal> for ResponseError {
    fn from(refusal: Refusal) -> Self {
        refusal.0
    }
}

impl From<ResponseError> for Refusal {
    fn from(error: ResponseError) -> Self {
        Self(error, String::new())
    }
}

/// Changes when one of the topics appears, grows or goes. Without any, it is 0.
pub(crate) fn hash_of_topics<'a>(names: impl IntoIterator<Item = &'a String>, image: &Image) -> i64 {
    let topics = names.into_iter().filter_map(|name| image.topics.get(name));
    let bytes = topics.flat_map(|topic| topic.id.0.into_iter().chain((topic.partitions.len() as u32).to_be_bytes()));
    bytes.fold(0, |hash: i64, byte| (hash ^ i64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

pub(crate) fn sorted(mut topics: Vec<String>) -> Vec<String> {
    topics.sort_unstable();
    topics.dedup();
    topics
}
