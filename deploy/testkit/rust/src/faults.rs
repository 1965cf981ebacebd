use std::fmt::Display;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::error::{items, must};
use crate::options::with;
use crate::waits::broker_id;
use crate::{BrokerId, Cluster, Opt, Rule};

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
    /// Any fault of the control API, with any of its options.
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
        self.stall_with(target, &[])
    }

    /// As [`Self::stall`], with options.
    #[track_caller]
    pub fn stall_with(&self, target: impl Display, options: &[Opt<'_>]) -> Fault<'_> {
        self.inject("stall", with(json!({"target": target.to_string()}), options))
    }

    /// SIGKILL.
    #[track_caller]
    pub fn kill(&self, target: impl Display) -> Fault<'_> {
        self.kill_with(target, &[])
    }

    /// As [`Self::kill`], with options.
    #[track_caller]
    pub fn kill_with(&self, target: impl Display, options: &[Opt<'_>]) -> Fault<'_> {
        self.inject("kill", with(json!({"target": target.to_string()}), options))
    }

    /// Controlled shutdown.
    #[track_caller]
    pub fn stop(&self, target: impl Display) -> Fault<'_> {
        self.stop_with(target, &[])
    }

    /// As [`Self::stop`], with options.
    #[track_caller]
    pub fn stop_with(&self, target: impl Display, options: &[Opt<'_>]) -> Fault<'_> {
        self.inject("stop", with(json!({"target": target.to_string()}), options))
    }

    /// SIGSTOP.
    #[track_caller]
    pub fn pause(&self, target: impl Display) -> Fault<'_> {
        self.pause_with(target, &[])
    }

    /// As [`Self::pause`], with options.
    #[track_caller]
    pub fn pause_with(&self, target: impl Display, options: &[Opt<'_>]) -> Fault<'_> {
        self.inject("pause", with(json!({"target": target.to_string()}), options))
    }

    /// Kills it, and loses what it had not synced.
    #[track_caller]
    pub fn powercut(&self, target: impl Display) -> Fault<'_> {
        self.powercut_with(target, &[])
    }

    /// As [`Self::powercut`], with options.
    #[track_caller]
    pub fn powercut_with(&self, target: impl Display, options: &[Opt<'_>]) -> Fault<'_> {
        self.inject("powercut", with(json!({"target": target.to_string()}), options))
    }

    /// Kills a node, and loses its disk.
    #[track_caller]
    pub fn wipe(&self, target: impl Display) -> Fault<'_> {
        self.wipe_with(target, &[])
    }

    /// As [`Self::wipe`], with options.
    #[track_caller]
    pub fn wipe_with(&self, target: impl Display, options: &[Opt<'_>]) -> Fault<'_> {
        self.inject("wipe", with(json!({"target": target.to_string()}), options))
    }

    /// Cuts it from every other node, but not from clients.
    #[track_caller]
    pub fn isolate(&self, target: impl Display) -> Fault<'_> {
        self.isolate_with(target, &[])
    }

    /// As [`Self::isolate`], with options.
    #[track_caller]
    pub fn isolate_with(&self, target: impl Display, options: &[Opt<'_>]) -> Fault<'_> {
        self.inject("isolate", with(json!({"target": target.to_string()}), options))
    }

    /// Silences a link. Either side may be `clients`.
    #[track_caller]
    pub fn cut(&self, a: impl Display, b: impl Display) -> Fault<'_> {
        self.cut_with(a, b, &[])
    }

    /// As [`Self::cut`], with options.
    #[track_caller]
    pub fn cut_with(&self, a: impl Display, b: impl Display, options: &[Opt<'_>]) -> Fault<'_> {
        self.inject("cut", with(json!({"from": a.to_string(), "to": b.to_string()}), options))
    }

    /// Delays each message on a link, unless the latency is zero. Either side may be `clients`.
    #[track_caller]
    pub fn slow(&self, a: impl Display, b: impl Display, latency: Duration) -> Fault<'_> {
        self.slow_with(a, b, latency, &[])
    }

    /// As [`Self::slow`], with options.
    #[track_caller]
    pub fn slow_with(&self, a: impl Display, b: impl Display, latency: Duration, options: &[Opt<'_>]) -> Fault<'_> {
        self.inject("slow", with(json!({"from": a.to_string(), "to": b.to_string(), "latency_ms": Some(latency.as_millis()).filter(|&ms| ms > 0)}), options))
    }

    /// Its writes hit ENOSPC.
    #[track_caller]
    pub fn disk_full(&self, target: impl Display) -> Fault<'_> {
        self.disk_full_with(target, &[])
    }

    /// As [`Self::disk_full`], with options.
    #[track_caller]
    pub fn disk_full_with(&self, target: impl Display, options: &[Opt<'_>]) -> Fault<'_> {
        self.inject("disk", with(json!({"target": target.to_string(), "mode": "full"}), options))
    }

    /// Its writes hit EIO.
    #[track_caller]
    pub fn disk_fail(&self, target: impl Display) -> Fault<'_> {
        self.disk_fail_with(target, &[])
    }

    /// As [`Self::disk_fail`], with options.
    #[track_caller]
    pub fn disk_fail_with(&self, target: impl Display, options: &[Opt<'_>]) -> Fault<'_> {
        self.inject("disk", with(json!({"target": target.to_string(), "mode": "fail"}), options))
    }

    /// Its writes take longer.
    #[track_caller]
    pub fn disk_slow(&self, target: impl Display, latency: Duration) -> Fault<'_> {
        self.disk_slow_with(target, latency, &[])
    }

    /// As [`Self::disk_slow`], with options.
    #[track_caller]
    pub fn disk_slow_with(&self, target: impl Display, latency: Duration, options: &[Opt<'_>]) -> Fault<'_> {
        self.inject(
            "disk",
            with(json!({"target": target.to_string(), "mode": "slow", "latency_ms": latency.as_millis()}), options),
        )
    }

    /// Interferes with clients' requests.
    #[track_caller]
    pub fn rule(&self, rule: Rule) -> Fault<'_> {
        self.rule_with(rule, &[])
    }

    /// As [`Self::rule`], with options.
    #[track_caller]
    pub fn rule_with(&self, rule: Rule, options: &[Opt<'_>]) -> Fault<'_> {
        self.inject("rule", with(rule.0, options))
    }

    /// Lifts every fault, and starts every node that is down.
    #[track_caller]
    pub fn heal(&self) {
        must(self.post("heal", json!({})));
    }

    /// Expires a group's members now, forcing a rebalance.
    #[track_caller]
    pub fn evict(&self, group: &str) {
        self.evict_with(group, &[]);
    }

    /// As [`Self::evict`], with options.
    #[track_caller]
    pub fn evict_with(&self, group: &str, options: &[Opt<'_>]) {
        must(self.post("evict", with(json!({"group": group}), options)));
    }

    /// Starts a node that is down.
    #[track_caller]
    pub fn start_node(&self, target: impl Display) {
        must(self.post("start", json!({"target": target.to_string()})));
    }

    /// Lets a paused node run again.
    #[track_caller]
    pub fn resume(&self, target: impl Display) {
        must(self.post("resume", json!({"target": target.to_string()})));
    }
}
