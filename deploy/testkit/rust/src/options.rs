//! What a call may be given besides its subject.

use std::time::Duration;

use serde_json::{Value, json};

/// An option of a `_with` method. One that the call does not take fails it, with a message that names those it does.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Opt<'a> {
    /// Heals a fault by itself after so long.
    For(Duration),
    /// Narrows a stall, a denial or a trace to a topic.
    Topic(&'a str),
    /// Narrows a stall or a read to a partition.
    Partition(u32),
    /// Has a power cut keep a random part of what was not synced.
    Torn,
    /// Spares what goes from the second end of a link to the first.
    OneWay,
    /// Delays each message on a slow link by up to so much more.
    Jitter(Duration),
    /// Loses so many messages in a hundred on a slow link.
    LossPercent(u32),
    /// Limits a slow link to so many bytes a second.
    Rate(u64),
    /// Lets a full disk hold so much.
    AtBytes(u64),
    /// Spares open connections from a certificate or a revocation.
    KeepConnections,
    /// Narrows a denial to an operation, such as Write.
    Operation(&'a str),
    /// Narrows a denial or a trace to a group.
    Group(&'a str),
    /// Narrows a denial or a trace to a transactional id.
    TransactionalId(&'a str),
    /// Aims a denial at the cluster.
    ClusterResource,
    /// Names the user of a quota, a trace or a client's settings.
    User(&'a str),
    /// Narrows a quota or a trace to a client id.
    ClientId(&'a str),
    /// A quota on writing, in bytes a second.
    ProduceRate(u64),
    /// A quota on reading, in bytes a second.
    ConsumeRate(u64),
    /// A quota on a thread's time.
    RequestPercentage(u32),
    /// Narrows an eviction to a member, instance or client id.
    Member(&'a str),
    /// Chooses how a client logs in, such as SCRAM-SHA-512.
    Mechanism(&'a str),
    /// Chooses the listener that a client connects to.
    Listener(&'a str),
    /// Narrows a trace to these kinds of request, such as Produce,Fetch.
    Apis(&'a str),
    /// Narrows a trace to the requests that failed.
    Errors,
    /// Begins the read of a partition at an offset.
    From(u64),
    /// Has a read wait for at least so many records.
    Count(u32),
    /// Has a read include aborted and open transactions.
    Uncommitted,
    /// Where an added broker goes.
    Rack(&'a str),
    /// Moves a broker's replicas away before it is removed.
    Drain,
    /// Restarts one node at a time, waiting for health each time.
    Rolling,
    /// Limits a removal, each wait of a rolling restart, or a read.
    Timeout(Duration),
}

impl Opt<'_> {
    fn field(self) -> (&'static str, Value) {
        match self {
            Self::For(it) => ("for_ms", json!(it.as_millis())),
            Self::Topic(it) => ("topic", json!(it)),
            Self::Partition(it) => ("partition", json!(it)),
            Self::Torn => ("torn", json!(true)),
            Self::OneWay => ("one_way", json!(true)),
            Self::Jitter(it) => ("jitter_ms", json!(it.as_millis())),
            Self::LossPercent(it) => ("loss_percent", json!(it)),
            Self::Rate(it) => ("rate", json!(it)),
            Self::AtBytes(it) => ("at_bytes", json!(it)),
            Self::KeepConnections => ("keep_connections", json!(true)),
            Self::Operation(it) => ("operation", json!(it)),
            Self::Group(it) => ("group", json!(it)),
            Self::TransactionalId(it) => ("transactional_id", json!(it)),
            Self::ClusterResource => ("cluster", json!(true)),
            Self::User(it) => ("user", json!(it)),
            Self::ClientId(it) => ("client_id", json!(it)),
            Self::ProduceRate(it) => ("producer_byte_rate", json!(it)),
            Self::ConsumeRate(it) => ("consumer_byte_rate", json!(it)),
            Self::RequestPercentage(it) => ("request_percentage", json!(it)),
            Self::Member(it) => ("member", json!(it)),
            Self::Mechanism(it) => ("mechanism", json!(it)),
            Self::Listener(it) => ("listener", json!(it)),
            Self::Apis(it) => ("api", json!(it)),
            Self::Errors => ("errors", json!(true)),
            Self::From(it) => ("from", json!(it)),
            Self::Count(it) => ("count", json!(it)),
            Self::Uncommitted => ("uncommitted", json!(true)),
            Self::Rack(it) => ("rack", json!(it)),
            Self::Drain => ("drain", json!(true)),
            Self::Rolling => ("rolling", json!(true)),
            Self::Timeout(it) => ("timeout_ms", json!(it.as_millis())),
        }
    }
}

pub(crate) fn with(mut body: Value, options: &[Opt<'_>]) -> Value {
    for (name, value) in options.iter().map(|option| option.field()) {
        body[name] = value;
    }
    body
}

pub(crate) fn query(route: &str, given: Value, options: &[Opt<'_>]) -> String {
    let escaped = |value: &Value| match value.as_str() {
        Some(text) => text.bytes().map(|byte| format!("%{byte:02X}")).collect(),
        None => value.to_string(),
    };
    let all = with(given, options);
    let pairs = all.as_object().into_iter().flatten().map(|(name, value)| format!("{name}={}", escaped(value)));
    format!("{route}?{}", Vec::from_iter(pairs).join("&"))
}
