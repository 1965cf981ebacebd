use std::fmt::Display;

use serde_json::{Value, json};

use crate::error::{must, text};
use crate::{BrokerId, Cluster};

/// What `tercet check` found.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CheckReport {
    /// False if a record was lost, replicas differ, or something could not be judged that was not expected.
    pub ok: bool,
    /// False if anything could not be judged, expected or not.
    pub complete: bool,
    /// How many records were acknowledged.
    pub acknowledged: u64,
    /// How many of those are gone.
    pub lost_records: u64,
    /// The findings, as the command prints them.
    pub text: String,
}

pub(crate) fn broker_id(value: &Value) -> Option<BrokerId> {
    value.as_i64()?.try_into().ok()
}

impl Cluster {
    #[track_caller]
    pub(crate) fn wait(&self, what: &str, mut body: Value) -> Value {
        body["timeout_ms"] = json!(self.wait_timeout.as_millis());
        must(self.post(&format!("wait/{what}"), body))
    }

    /// Waits until every node is up, every ISR is full and all brokers agree.
    #[track_caller]
    pub fn wait_healthy(&self) {
        self.wait("healthy", json!({}));
    }

    /// Waits until the ISR is exactly these brokers.
    #[track_caller]
    pub fn wait_isr(&self, partition: &str, members: &[BrokerId]) {
        self.wait("isr", json!({"partition": partition, "members": members}));
    }

    /// Waits until the ISR has exactly so many members.
    #[track_caller]
    pub fn wait_isr_size(&self, partition: &str, size: usize) {
        self.wait("isr", json!({"partition": partition, "size": size}));
    }

    /// Waits until a broker is out of the ISR.
    #[track_caller]
    pub fn wait_isr_without(&self, partition: &str, broker: BrokerId) {
        self.wait("isr", json!({"partition": partition, "without": broker}));
    }

    /// Waits until the partition has a leader, and returns it.
    #[track_caller]
    pub fn wait_leader(&self, partition: &str) -> BrokerId {
        let waited = self.wait("leader", json!({"partition": partition}));
        broker_id(&waited["leader"]).expect("the wait ends with a leader")
    }

    /// Waits until another broker leads the partition, and returns it.
    #[track_caller]
    pub fn wait_leader_other_than(&self, partition: &str, broker: BrokerId) -> BrokerId {
        let waited = self.wait("leader", json!({"partition": partition, "not": broker}));
        broker_id(&waited["leader"]).expect("the wait ends with a leader")
    }

    /// Waits until the leader's high watermark is `offset` or more.
    #[track_caller]
    pub fn wait_high_watermark(&self, partition: &str, offset: i64) {
        self.wait("high-watermark", json!({"partition": partition, "offset": offset}));
    }

    /// Waits until the leader's log start offset is `offset` or more.
    #[track_caller]
    pub fn wait_log_start(&self, partition: &str, offset: i64) {
        self.wait("log-start", json!({"partition": partition, "offset": offset}));
    }

    /// Waits until a group is stable with exactly so many members.
    #[track_caller]
    pub fn wait_group(&self, group: &str, members: usize) {
        self.wait("group", json!({"group": group, "members": members}));
    }

    /// Waits until a group's lag is `lag` or less.
    #[track_caller]
    pub fn wait_lag(&self, group: &str, lag: u64) {
        self.wait("lag", json!({"group": group, "lag": lag}));
    }

    /// Waits until a transactional id is in a state, such as `"Ongoing"` or `"CompleteCommit"`.
    #[track_caller]
    pub fn wait_transaction(&self, transactional_id: &str, state: &str) {
        self.wait("transaction", json!({"transactional_id": transactional_id, "state": state}));
    }

    /// Panics if an acknowledged record was lost, replicas differ or not all could be judged.
    #[track_caller]
    pub fn check(&self) {
        self.check_expecting_down::<BrokerId>([]);
    }

    /// As [`Self::check`], but the replicas on these brokers need not be judged.
    #[track_caller]
    pub fn check_expecting_down<T: Display>(&self, targets: impl IntoIterator<Item = T>) {
        let report = self.check_report_expecting_down(targets);
        assert!(report.ok, "{}", report.text);
    }

    /// What [`Self::check`] finds, for a test that expects a loss.
    #[track_caller]
    pub fn check_report(&self) -> CheckReport {
        self.check_report_expecting_down::<BrokerId>([])
    }

    /// What [`Self::check_expecting_down`] finds.
    #[track_caller]
    pub fn check_report_expecting_down<T: Display>(&self, targets: impl IntoIterator<Item = T>) -> CheckReport {
        let targets: Vec<String> = targets.into_iter().map(|target| target.to_string()).collect();
        let report = must(self.post("check", json!({"expect_down": targets})));
        CheckReport {
            ok: report["ok"] == true,
            complete: report["complete"] == true,
            acknowledged: report["acknowledged"].as_u64().unwrap_or_default(),
            lost_records: report["lost_records"].as_u64().unwrap_or_default(),
            text: text(&report["text"]),
        }
    }
}
