//! The faults that a seed picks, as lines that a person could type.
//!
//! Most come alone and overlap by chance. Some come as a sequence, timed to strike while the cluster
//! is dealing with the first, which chance would seldom manage.

use std::time::Duration;

use tercet_ids::TopicPartition;

use super::groups::{self, OWNERS, WORKERS};
use super::rng::Rng;
use super::transactions::{self, COPIERS, PAYMENTS, REQUEST_TIMEOUT, WRITER};
use super::workload::{EVENTS, GROUP, PARTITIONS, RECREATED};

const MEAN_GAP_MS: u64 = 12_000;
/// Longer than a broker's session and than a follower may lag, which are two seconds each.
const NOTICED_MS: u64 = 2600;

/// One step of the schedule. It makes sense without any of the others.
pub struct FaultStep {
    pub at: Duration,
    pub title: &'static str,
    pub line: String,
}

struct Picker {
    rng: Rng,
    brokers: u64,
}

pub fn pick(rng: Rng, brokers: u16, duration: Duration) -> Vec<FaultStep> {
    let mut picker = Picker { rng, brokers: brokers.into() };
    let (mut steps, mut at) = (Vec::new(), Duration::ZERO);
    loop {
        // Bursts, so that faults land on a cluster that is still dealing with the last.
        let gap_max = picker.pick([MEAN_GAP_MS / 4, MEAN_GAP_MS * 15 / 4]);
        at += picker.rng.ms_below(gap_max);
        if at >= duration {
            return steps;
        }
        let (title, line) = match picker.below(38) {
            0..2 => ("A leader fails with writes on their way", picker.failover()),
            2..4 => ("A leader fails as a follower rejoins", picker.rejoin()),
            4..6 => ("Only a broker that fell behind is left", picker.straggler()),
            6..8 => ("A broker of a healthy cluster loses data", picker.data_loss()),
            8..10 => ("A topic is deleted and made again while a broker is away", picker.recreation()),
            10 => ("A controller loses its directory while another is behind", picker.metadata_loss()),
            11..13 => ("A partition is reassigned", picker.reassignment()),
            13..16 => ("A transaction's request lands late, or its answer is lost", picker.late_request()),
            16..18 => ("A partition has no leader when its marker is due", picker.leaderless()),
            _ => {
                let (title, fault) = picker.single();
                (title, format!("{fault} --for {}ms", picker.span_ms()))
            }
        };
        steps.push(FaultStep { at, title, line });
    }
}

impl Picker {
    fn below(&mut self, bound: u64) -> u64 {
        self.rng.below(bound)
    }

    fn pick<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        self.rng.pick(choices)
    }

    /// Three different ones.
    fn three_brokers(&mut self) -> [u64; 3] {
        let mut left = Vec::from_iter(1..=self.brokers);
        [(); 3].map(|()| left.swap_remove(self.below(left.len() as u64) as usize))
    }

    fn transactional_id(&mut self) -> &'static str {
        self.pick([WRITER, WRITER, COPIERS[0], COPIERS[1]])
    }

    /// Either too short to be noticed, or long enough for sessions and ISRs to give way.
    fn span_ms(&mut self) -> u64 {
        let longest = self.pick([1500, 12_000]);
        10 + self.below(longest)
    }

    fn noticed_ms(&mut self) -> u64 {
        NOTICED_MS + self.below(2000)
    }

    fn partition(&mut self) -> TopicPartition {
        let (topic, count) = match self.below(7) {
            0..2 => self.pick(transactions::PARTITIONS),
            2 => self.pick(groups::PARTITIONS),
            _ => self.pick(PARTITIONS),
        };
        TopicPartition::new(topic, self.below(count as u64) as i32)
    }

    fn broker(&mut self) -> String {
        match self.below(5) {
            0 => format!("leader:{}", self.partition()),
            1 => format!("coordinator:{}", self.pick([GROUP, transactions::GROUP, OWNERS, WORKERS])),
            2 => format!("transaction-coordinator:{}", self.transactional_id()),
            _ => format!("broker-{}", 1 + self.below(self.brokers)),
        }
    }

    fn controller(&mut self) -> String {
        self.pick(["controller", "controller", "controller-1", "controller-2", "controller-3"]).to_owned()
    }

    fn node(&mut self) -> String {
        if self.below(3) == 0 { self.controller() } else { self.broker() }
    }

    fn link(&mut self) -> String {
        let (one, other) = match self.below(8) {
            0..2 => (self.broker(), "clients".to_owned()),
            2 => (self.controller(), self.controller()),
            _ => (self.broker(), self.node()),
        };
        let ends = if self.below(2) == 0 { format!("{one} {other}") } else { format!("{other} {one}") };
        ends + self.pick(["", " --one-way"])
    }

    /// A way to take a broker from the others, with nothing lost.
    fn outage(&mut self) -> &'static str {
        self.pick(["kill", "kill", "pause", "isolate"])
    }

    fn rule(&mut self) -> String {
        let action = match self.below(4) {
            0 => "Produce --error NOT_ENOUGH_REPLICAS_AFTER_APPEND --after-apply".to_owned(),
            1 => "Produce --drop-response".to_owned(),
            _ => {
                let classic = self.pick(["JoinGroup", "SyncGroup", "Heartbeat"]);
                let modern = self.pick(["ConsumerGroupHeartbeat", "ShareGroupHeartbeat", "ShareFetch"]);
                let api = self.pick(["Produce", "Fetch", "Metadata", "OffsetCommit", classic, classic, modern, modern]);
                format!("{api} {}", self.pick(["--drop-request", "--drop-response", "--delay 700ms"]))
            }
        };
        format!("rule --api {action} --times {}", 1 + self.below(8))
    }

    fn single(&mut self) -> (&'static str, String) {
        match self.below(21) {
            0..3 => ("A node is killed", format!("kill {}", self.node())),
            3 => ("A node is stopped", format!("stop {}", self.node())),
            4..6 => ("A node is paused", format!("pause {}", self.node())),
            6..8 => ("A broker stops fetching", format!("stall {}", self.broker())),
            8 => ("Both followers stop fetching", format!("stall followers:{EVENTS}-{}", self.below(4))),
            9..12 => ("A link is cut", format!("cut {}", self.link())),
            12 => ("A node is isolated", format!("isolate {}", self.node())),
            13 => ("A link is slow", format!("slow {} --latency {}ms", self.link(), 1 + self.below(900))),
            14 => ("A link reorders messages", format!("slow {} --jitter {}ms", self.link(), 1 + self.below(3000))),
            15..17 => {
                let (link, loss, jitter) = (self.link(), 5 + self.below(50), 1 + self.below(300));
                ("A link loses messages", format!("slow {link} --loss {loss}% --jitter {jitter}ms"))
            }
            17 => ("A disk goes bad", format!("disk {} {}", self.node(), self.pick(["full", "fail", "slow"]))),
            18..20 => ("Requests go wrong", self.rule()),
            _ => ("A controller loses power", format!("powercut {}{}", self.controller(), self.pick(["", " --torn"]))),
        }
    }

    /// Kafka promises to survive the loss of one replica, and only while the others are in sync. So
    /// this fault has the cluster to itself, until the broker has caught up again.
    fn data_loss(&mut self) -> String {
        let (broker, ms) = (self.broker(), self.span_ms());
        let fault = match self.below(4) {
            0 => format!("wipe {broker}"),
            1 => format!("powercut {broker}"),
            _ => format!("powercut {broker} --torn"),
        };
        format!("heal && wait healthy && {fault} && sleep {ms}ms && heal && wait healthy")
    }

    /// Makes sure that the topic exists, and writes to it. Sizes differ, so that no two topics have the same records.
    fn fill_recreated(&mut self, least_bytes: u64) -> String {
        let create = format!("topics --create --if-not-exists --topic {RECREATED} --replica-assignment 1:2:3");
        format!("{create} && load {RECREATED} --count {} --size {}", 1 + self.below(20), least_bytes + self.below(50))
    }

    /// Deletes the topic and makes it again after `fault`. As with [`Self::data_loss`], nothing else is wrong then.
    fn recreate_after(&mut self, fault: &str) -> String {
        let (before, after) = (self.fill_recreated(1), self.fill_recreated(51));
        format!("heal && wait healthy && {before} && {fault} && topics --delete --topic {RECREATED} && {after}")
    }

    /// The broker comes back with a log of the old topic, which it must not take for the new one's.
    fn recreation(&mut self) -> String {
        let fault = self.pick(["kill", "stop", "pause", "isolate", "powercut", "powercut --torn", "powercut --torn"]);
        let fault = format!("{fault} broker-{} && sleep {}ms", 1 + self.below(3), self.noticed_ms());
        self.recreate_after(&fault) + "; heal && wait healthy"
    }

    /// Only the third controller has the new topic, and it is away. The other two must not elect a leader.
    fn metadata_loss(&mut self) -> String {
        let first = self.below(3);
        let [behind, emptied, whole] = [0, 1, 2].map(|step| format!("controller-{}", 1 + (first + step) % 3));
        let lines = [
            self.recreate_after(&format!("kill {behind}")),
            format!("wipe {emptied} && {} {whole}", self.pick(["kill", "pause", "isolate"])),
            format!("start {behind} && start {emptied} && sleep {}ms", self.span_ms()),
        ];
        lines.join(" && ") + "; heal && wait healthy"
    }

    /// The followers hold more than they know to be committed, and the next leader may fail as well.
    fn failover(&mut self) -> String {
        let (it, latency, ms) = (self.partition(), 50 + self.below(400), self.noticed_ms());
        let mut lines = vec![
            format!("slow leader:{it} followers:{it} --latency {latency}ms --for 3s"),
            format!("sleep {}ms", 1000 + self.below(1000)),
        ];
        let again = self.below(2) == 0;
        lines.extend(again.then(|| format!("stall followers:{it} --for {}ms", 2 * ms)));
        lines.push(format!("{} leader:{it} --for {}ms", self.outage(), 2 * ms));
        lines.extend(again.then(|| format!("sleep {ms}ms; {} leader:{it} --for {ms}ms", self.outage())));
        lines.join("; ")
    }

    /// The leader asks for a larger ISR and does not hear the answer.
    fn rejoin(&mut self) -> String {
        let (it, behind_ms, down_ms) = (self.partition(), self.noticed_ms() + 1000, 2 * self.noticed_ms());
        let stall = format!("stall {}:{it}", self.pick(["follower", "followers", "followers"]));
        let lines = [
            format!("{stall} --for {behind_ms}ms"),
            format!("sleep {}ms", behind_ms - 100),
            format!("cut controller leader:{it} --one-way --for {down_ms}ms"),
            format!("sleep {}ms", 150 + self.below(600)),
            format!("{} leader:{it} --for {down_ms}ms", self.pick(["isolate", "isolate", "kill"])),
        ];
        lines.join("; ")
    }

    /// With three brokers, this changes only the preferred leader.
    fn reassignment(&mut self) -> String {
        let (TopicPartition { topic, partition }, replicas) = (self.partition(), self.three_brokers());
        let plan = format!(
            r#"{{"partitions": [{{"topic": "{topic}", "partition": {partition}, "replicas": {replicas:?}}}]}}"#
        );
        format!("echo '{plan}' | reassign-partitions --execute --additional --reassignment-json-file /dev/stdin")
    }

    /// A delay outlasts the client's patience, so that the request lands after its retry, or in a later transaction.
    fn late_request(&mut self) -> String {
        let api = self.pick(["EndTxn", "EndTxn", "Produce", "AddPartitionsToTxn", "TxnOffsetCommit", "InitProducerId"]);
        let action = match self.below(3) {
            0 => "--drop-response".to_owned(),
            _ => format!("--delay {}ms", REQUEST_TIMEOUT.as_millis() as u64 + self.below(6000)),
        };
        format!("rule --api {api} --transactional-id {} {action} --times 1 --for 15s", self.transactional_id())
    }

    /// The writer's transaction is open when the only replica in sync goes.
    fn leaderless(&mut self) -> String {
        let (it, behind_ms, down_ms) = (self.below(2), self.noticed_ms() + 1000, 8000 + self.below(4000));
        let lines = [
            format!("stall followers:{PAYMENTS}-{it} --topic {PAYMENTS} --for {}ms", behind_ms + 2000),
            format!("sleep {behind_ms}ms"),
            format!("kill leader:{PAYMENTS}-{it} --for {down_ms}ms"),
        ];
        lines.join("; ")
    }

    /// The partition has to wait for a broker that holds all that is committed.
    fn straggler(&mut self) -> String {
        let (behind_ms, down_ms) = (self.noticed_ms() + 2000, self.noticed_ms() + 1000);
        let [behind, one, other] = self.three_brokers().map(|id| format!("broker-{id}"));
        let lines = [
            format!("{} {behind} --for {}ms", self.pick(["stall", "stall", "kill"]), behind_ms + 100),
            format!("sleep {behind_ms}ms"),
            format!("{} {one} --for {down_ms}ms", self.outage()),
            format!("{} {other} --for {down_ms}ms", self.outage()),
        ];
        lines.join("; ")
    }
}
