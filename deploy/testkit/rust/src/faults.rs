use std::fmt::Display;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::error::{items, must};
use crate::waits::broker_id;
use crate::{BrokerId, Cluster};

/// A fault that is in force until this is dropped. One that was in force before stays so.
#[derive(Debug)]
#[must_use = "dropping a fault heals it; call `detach` to leave it in force"]
pub struct Fault<'a> {
    cluster: &'a Cluster,
    ids: Vec<u64>,
    /// The ids that dropping this leaves alone.
    standing: Vec<u64>,
    brokers: Vec<BrokerId>,
}

impl Fault<'_> {
    /// One for each node or link that the target named.
    pub fn ids(&self) -> &[u64] {
        &self.ids
    }

    /// The brokers that the target named.
    pub fn brokers(&self) -> &[BrokerId] {
        &self.brokers
    }

    /// The one broker that the target named.
    #[track_caller]
    pub fn broker(&self) -> BrokerId {
        assert!(self.brokers.len() == 1, "the fault is on brokers {:?}, not on exactly one", self.brokers);
        self.brokers[0]
    }

    /// Waits for proof that it fired: so many hits on each node or link.
    #[track_caller]
    pub fn wait_hits(&self, hits: u64) {
        for id in &self.ids {
            self.cluster.wait("hits", json!({"id": id, "hits": hits}));
        }
    }

    /// Lifts it now, and starts again a node that it took down.
    pub fn heal(mut self) {
        self.standing.clear();
    }

    /// Leaves it in force until [`Cluster::heal`].
    pub fn detach(mut self) {
        self.ids.clear();
    }
}

impl Drop for Fault<'_> {
    fn drop(&mut self) {
        let own = self.ids.iter().filter(|id| !self.standing.contains(id));
        let outcomes: Vec<_> = own.map(|id| self.cluster.post("heal", json!({"id": id}))).collect();
        // A second panic would abort the process.
        if !thread::panicking() {
            for healed in outcomes {
                must(healed);
            }
        }
    }
}

impl Cluster {
    /// Any fault of the control API, with any of its options, such as `one_way` or `for_ms`.
    #[track_caller]
    pub fn inject(&self, route: &str, body: Value) -> Fault<'_> {
        let injected = must(self.post(route, body));
        let ids = items(&injected["faults"]).filter_map(|fault| fault["id"].as_u64()).collect();
        let brokers = items(&injected["faults"]).filter_map(|fault| broker_id(&fault["broker"])).collect();
        let standing = items(&injected["repeated"]).filter(|fault| fault["until_ms"].is_null());
        let standing = standing.filter_map(|fault| fault["id"].as_u64()).collect();
        Fault { cluster: self, ids, standing, brokers }
    }

    /// Stops its fetching as a follower. It still heartbeats, and serves what it leads.
    #[track_caller]
    pub fn stall(&self, target: impl Display) -> Fault<'_> {
        self.inject("stall", json!({"target": target.to_string()}))
    }

    /// SIGKILL.
    #[track_caller]
    pub fn kill(&self, target: impl Display) -> Fault<'_> {
        self.inject("kill", json!({"target": target.to_string()}))
    }

    /// Controlled shutdown.
    #[track_caller]
    pub fn stop(&self, target: impl Display) -> Fault<'_> {
        self.inject("stop", json!({"target": target.to_string()}))
    }

    /// SIGSTOP.
    #[track_caller]
    pub fn pause(&self, target: impl Display) -> Fault<'_> {
        self.inject("pause", json!({"target": target.to_string()}))
    }

    /// Kills it, and loses what it had not synced.
    #[track_caller]
    pub fn powercut(&self, target: impl Display) -> Fault<'_> {
        self.inject("powercut", json!({"target": target.to_string()}))
    }

    /// Kills a node, and loses its disk.
    #[track_caller]
    pub fn wipe(&self, target: impl Display) -> Fault<'_> {
        self.inject("wipe", json!({"target": target.to_string()}))
    }

    /// Cuts it from every other node, but not from clients.
    #[track_caller]
    pub fn isolate(&self, target: impl Display) -> Fault<'_> {
        self.inject("isolate", json!({"target": target.to_string()}))
    }

    /// Silences a link. Either side may be `clients`.
    #[track_caller]
    pub fn cut(&self, a: impl Display, b: impl Display) -> Fault<'_> {
        self.inject("cut", json!({"from": a.to_string(), "to": b.to_string()}))
    }

    /// Delays each message on a link. Either side may be `clients`.
    #[track_caller]
    pub fn slow(&self, a: impl Display, b: impl Display, latency: Duration) -> Fault<'_> {
        self.inject("slow", json!({"from": a.to_string(), "to": b.to_string(), "latency_ms": latency.as_millis()}))
    }

    /// Its writes hit ENOSPC.
    #[track_caller]
    pub fn disk_full(&self, target: impl Display) -> Fault<'_> {
        self.inject("disk", json!({"target": target.to_string(), "mode": "full"}))
    }

    /// Its writes hit EIO.
    #[track_caller]
    pub fn disk_fail(&self, target: impl Display) -> Fault<'_> {
        self.inject("disk", json!({"target": target.to_string(), "mode": "fail"}))
    }

    /// Its writes take longer.
    #[track_caller]
    pub fn disk_slow(&self, target: impl Display, latency: Duration) -> Fault<'_> {
        self.inject("disk", json!({"target": target.to_string(), "mode": "slow", "latency_ms": latency.as_millis()}))
    }

    /// Interferes with clients' requests.
    #[track_caller]
    pub fn rule(&self, rule: Rule) -> Fault<'_> {
        self.inject("rule", rule.0)
    }

    /// Lifts every fault, and starts every node that is down.
    #[track_caller]
    pub fn heal(&self) {
        must(self.post("heal", json!({})));
    }

    /// Expires a group's members now, forcing a rebalance.
    #[track_caller]
    pub fn evict(&self, group: &str) {
        must(self.post("evict", json!({"group": group})));
    }
}

/// Which requests to interfere with, and how. It needs one of `error`, `delay`, `hold`, `throttle`, `drop_request`
/// and `drop_response`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Rule(Value);

impl Rule {
    /// Matches the requests of an API, such as `Produce`.
    pub fn on(api: &str) -> Self {
        Self(json!({"api": api}))
    }

    /// Only at this broker.
    pub fn broker(self, target: impl Display) -> Self {
        self.with("broker", json!(target.to_string()))
    }

    /// Only for this topic.
    pub fn topic(self, topic: &str) -> Self {
        self.with("topic", json!(topic))
    }

    /// Only for this group.
    pub fn group(self, group: &str) -> Self {
        self.with("group", json!(group))
    }

    /// Only requests that name this transactional id.
    pub fn transactional_id(self, transactional_id: &str) -> Self {
        self.with("transactional_id", json!(transactional_id))
    }

    /// Only from this client.
    pub fn client_id(self, client_id: &str) -> Self {
        self.with("client_id", json!(client_id))
    }

    /// Only from this user.
    pub fn user(self, user: &str) -> Self {
        self.with("user", json!(user))
    }

    /// Lets the first so many matches at each broker pass.
    pub fn skip(self, count: u64) -> Self {
        self.with("skip", json!(count))
    }

    /// Fires at most so often at each broker.
    pub fn times(self, count: u64) -> Self {
        self.with("times", json!(count))
    }

    /// Counts `skip` and `times` over all brokers together.
    pub fn cluster_wide(self) -> Self {
        self.with("cluster_wide", json!(true))
    }

    /// Only for this partition of the topic.
    pub fn partition(self, number: i32) -> Self {
        self.with("partition", json!(number))
    }

    /// Only so many in a hundred, at random.
    pub fn percent(self, percent: u8) -> Self {
        self.with("percent", json!(percent))
    }

    /// Keeps the request until the rule is healed.
    pub fn hold(self) -> Self {
        self.with("hold", json!(true))
    }

    /// Answers with this throttle time, and reads nothing more from the connection until it is over.
    pub fn throttle(self, time: Duration) -> Self {
        self.with("throttle_ms", json!(time.as_millis()))
    }

    /// Answers with an error, such as `NOT_ENOUGH_REPLICAS`.
    pub fn error(self, name: &str) -> Self {
        self.with("error", json!(name))
    }

    /// Carries the request out before answering with the error, or before holding the answer.
    pub fn after_apply(self) -> Self {
        self.with("after_apply", json!(true))
    }

    /// Waits before carrying the request out.
    pub fn delay(self, delay: Duration) -> Self {
        self.with("delay_ms", json!(delay.as_millis()))
    }

    /// Closes the connection.
    pub fn drop_request(self) -> Self {
        self.with("drop_request", json!(true))
    }

    /// Carries the request out, and closes the connection.
    pub fn drop_response(self) -> Self {
        self.with("drop_response", json!(true))
    }

    fn with(mut self, name: &str, value: Value) -> Self {
        self.0[name] = value;
        self
    }
}
