//! Rules, by which a broker interferes with its clients' requests.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::convert::wrapper;
use crate::{message, method, oneof, pb};

/// The first rule that matches a request and has firings left acts on it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rule {
    pub id: u64,
    pub api_key: i16,
    /// With an error, only this topic's part of a Produce, Fetch or ListOffsets request fails.
    pub topic: Option<String>,
    /// Of that topic.
    pub partition: Option<i32>,
    pub group: Option<String>,
    pub transactional_id: Option<String>,
    pub client_id: Option<String>,
    pub principal: Option<String>,
    /// The share of those requests that it matches, picked at random.
    pub percent: Option<u64>,
    pub action: Action,
    /// How many matching requests pass before the rule first fires.
    pub skip: u64,
    /// `None` for no limit.
    pub times: Option<u64>,
    /// Whether the supervisor counts `skip` and `times`, over all brokers.
    pub cluster_wide: bool,
    /// How many requests it matched in this broker's earlier processes.
    pub matched_before: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Answer with this code, without carrying the request out unless `after_apply`.
    Error { code: i16, after_apply: bool },
    /// Wait before carrying it out.
    Delay { ms: u64 },
    /// Close the connection.
    DropRequest,
    /// Carry it out, and close the connection.
    DropResponse,
    /// Keep the request until the rule is healed, or with `after_apply` its response.
    Hold { after_apply: bool },
    /// Answer with a throttle time, and read nothing more from the connection for that long, as a quota does.
    Throttle { ms: u64 },
}

/// Whether a rule acts on a request, after it has `matched` so many others.
pub fn is_due(matched: u64, skip: u64, times: Option<u64>) -> bool {
    matched.checked_sub(skip).is_some_and(|fired| times.is_none_or(|times| fired < times))
}

/// What a rule can do with one kind of request. `tercet_broker::rule_targets` lists them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RuleTarget {
    pub api_key: i16,
    /// As in `Produce`.
    pub name: String,
    pub has_topics: bool,
    pub has_partitions: bool,
    pub has_groups: bool,
    pub has_transactions: bool,
    pub has_throttle_time: bool,
}

/// Asks a broker how often each of its stalls and rules has acted in this process, by id.
#[derive(Clone, Copy, Debug, Default)]
pub struct HitsRequest {}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hits {
    /// Including those that a rule skipped, or had no firings left for.
    pub matched: u64,
    /// For a stall, how many times it has taken a replica off its fetcher.
    pub fired: u64,
}

/// Where a broker leaves its [`Hits`], as JSON, when it exits and can no longer be asked.
pub fn last_hits_file(notes: &Path) -> PathBuf {
    notes.join("broker-hits")
}

message!(Rule as pb::Rule {
    id, api_key, topic, partition, group, transactional_id, client_id, principal, percent, action, skip, times, cluster_wide,
    matched_before,
});
oneof!(Action as pb::rule::Action {
    Error { code, after_apply } in pb::ErrorAction,
    Delay { ms } in pb::DelayAction,
    DropRequest,
    DropResponse,
    Hold { after_apply } in pb::HoldAction,
    Throttle { ms } in pb::ThrottleAction,
});

method!(HitsRequest => BTreeMap<u64, Hits>, as pb::HitsRequest);
message!(HitsRequest as pb::HitsRequest {});
wrapper!(BTreeMap<u64, Hits> as pb::HitsResponse { by_fault });
message!(Hits as pb::Hits { matched, fired });

/// Asks the wrappers around a node's host how often each link and disk fault has acted in this process, by id.
#[derive(Clone, Copy, Debug)]
pub struct HostHitsRequest {}

method!(HostHitsRequest => BTreeMap<u64, u64>, as pb::HostHitsRequest);
message!(HostHitsRequest as pb::HostHitsRequest {});
wrapper!(BTreeMap<u64, u64> as pb::HostHitsResponse { by_fault });
