use std::time::Duration;

use tercet_host::Instant;
use tercet_ids::BrokerId;
use tercet_proto::ErrorCode;
use tercet_proto::metadata::{Commit, Image, Partition};
use tercet_proto::pb::*;
use tercet_settings::StaticSettings;

use super::sessions::Sessions;
use super::*;

const SESSION: Duration = Duration::from_secs(9);
const CLUSTER: Uuid = Uuid([7; 16]);

/// A controller with no Raft: each step commits at once.
struct Bench {
    image: Arc<Image>,
    sessions: Sessions,
    now: Instant,
    ids: u8,
}

impl Bench {
    fn new() -> Self {
        let (image, now) = (Arc::default(), Instant::now());
        let mut bench = Self { sessions: Sessions::new(&image, SESSION, now), image, now, ids: 0 };
        bench.step(|draft, _, _| found_cluster(draft, CLUSTER, Uuid([8; 16])));
        (1..=3).for_each(|broker| bench.start(broker, false));
        bench
    }

    fn with_topic(configs: &[(&str, &str)]) -> Self {
        let mut bench = Self::new();
        assert_eq!(bench.create(topic("t", 1, 3, configs)), None);
        bench
    }

    fn step<R>(&mut self, decide: impl FnOnce(&mut Draft<'_>, &mut Sessions, Instant) -> R) -> R {
        let fixed = StaticSettings::default();
        let mut draft = Draft::new(self.image.clone(), &fixed);
        let result = decide(&mut draft, &mut self.sessions, self.now);
        let (records, offset) = (draft.finish().records, self.image.offset + 1);
        if !records.is_empty() {
            Arc::make_mut(&mut self.image).apply_commit(&Commit { offset, records });
        }
        result
    }

    fn epoch(&self, broker: i32) -> i64 {
        self.image.brokers.get(&BrokerId(broker)).map_or(-1, |broker| broker.epoch.0)
    }

    fn register(&mut self, broker: i32, clean: bool) -> Result<(), ErrorCode> {
        self.ids += 1;
        let request = RegisterBrokerRequest {
            broker_id: broker,
            is_secured: false,
            cluster_id: CLUSTER.to_bytes(),
            incarnation_id: vec![self.ids; 16].into(),
            client_address: "here:1".into(),
            other_listeners: Vec::new(),
            rpc_address: "here:2".into(),
            rack: None,
            lost_records: false,
            previous_broker_epoch: if clean { self.epoch(broker) } else { -1 },
        };
        let answer = self.step(|draft, sessions, now| brokers::register(draft, sessions, &request, now));
        answer.map(drop).map_err(|failure| failure.error_code())
    }

    fn heartbeat(&mut self, broker: i32, want_shut_down: bool) -> BrokerHeartbeatResponse {
        let (broker_epoch, metadata_offset) = (self.epoch(broker), self.image.offset);
        let request = BrokerHeartbeatRequest {
            broker_id: broker,
            broker_epoch,
            metadata_offset,
            want_fence: false,
            want_shut_down,
        };
        self.step(|draft, sessions, now| brokers::heartbeat(draft, sessions, &request, now)).unwrap()
    }

    fn start(&mut self, broker: i32, clean: bool) {
        self.register(broker, clean).unwrap();
        assert!(!self.heartbeat(broker, false).is_fenced);
    }

    /// A session passes in which only `alive` are heard from.
    fn only(&mut self, alive: &[i32]) {
        self.now += SESSION;
        for &broker in alive {
            self.heartbeat(broker, false);
        }
        self.step(brokers::expire_sessions);
    }

    fn create(&mut self, topic: NewTopic) -> Option<String> {
        self.ids += 1;
        let (id, request) =
            (Uuid([self.ids; 16]), CreateTopicsRequest { topics: vec![topic], validate_only: false, requester: None });
        match self.step(|draft, _, _| topics::create(draft, &request, || id)) {
            Ok(mut response) => response.topics.remove(0).failure.map(|failure| failure.to_string()),
            Err(failure) => Some(failure.to_string()),
        }
    }

    fn propose(&mut self, sender: i32, isr: &[i32], adjust: impl FnOnce(&mut IsrProposal)) -> ErrorCode {
        let mut proposal = IsrProposal {
            topic_id: self.image.topics["t"].id.to_bytes(),
            leader_epoch: self.state().leader_epoch.0,
            partition_epoch: self.state().partition_epoch.0,
            isr: isr.iter().map(|&broker_id| IsrMember { broker_id, broker_epoch: self.epoch(broker_id) }).collect(),
            ..IsrProposal::default()
        };
        adjust(&mut proposal);
        let request =
            AlterPartitionRequest { broker_id: sender, broker_epoch: self.epoch(sender), proposals: vec![proposal] };
        self.step(|draft, _, _| isr::alter(draft, &request)).unwrap().results[0].error_code.into()
    }

    fn reassign(&mut self, target: Option<&[i32]>) -> Option<ErrorCode> {
        let target = target.map(|brokers| Replicas { brokers: brokers.to_vec() });
        let moves = vec![Move { topic: "t".into(), partition: 0, target }];
        let request = ReassignRequest { moves, allow_replication_factor_change: true };
        self.step(|draft, _, _| reassign::reassign(draft, &request)).results.remove(0).failure.map(|it| it.error_code())
    }

    fn state(&self) -> &Partition {
        &self.image.topics["t"].partitions[0]
    }

    fn shown(&self) -> String {
        let Partition { leader, leader_epoch, isr, elr, .. } = self.state();
        let list = tercet_proto::events::list;
        format!("leader {} epoch {leader_epoch} isr {} elr {}", BrokerId::to_wire(*leader), list(isr), list(elr))
    }

    fn placement(&self, topic: &str) -> Vec<String> {
        self.image.topics[topic].partitions.iter().map(|state| tercet_proto::events::list(&state.replicas)).collect()
    }
}

fn topic(name: &str, partitions: i32, replication_factor: i32, configs: &[(&str, &str)]) -> NewTopic {
    let configs = configs.iter().map(|&(name, value)| ConfigEntry { name: name.into(), value: Some(value.into()) });
    NewTopic { name: name.into(), partitions, replication_factor, assignments: Vec::new(), configs: configs.collect() }
}

#[test]
fn placement_starts_at_broker_one_and_spreads_the_heirs() {
    let mut bench = Bench::new();
    bench.create(topic("a", 5, -1, &[]));
    assert_eq!(bench.placement("a"), ["1,2,3", "2,3,1", "3,1,2", "1,3,2", "2,1,3"]);
    bench.create(topic("b", 1, 2, &[]));
    assert_eq!(bench.placement("b"), ["2,3"]);
}

#[test]
fn a_fenced_broker_fills_the_last_place_and_is_out_of_the_isr() {
    let mut bench = Bench::new();
    bench.only(&[2, 3]);
    bench.create(topic("t", 2, 3, &[]));
    assert_eq!(bench.placement("t"), ["2,3,1", "3,2,1"]);
    assert_eq!(bench.shown(), "leader 2 epoch 0 isr 2,3 elr none");
}

#[test]
fn a_bad_topic_is_refused_and_nothing_is_stored() {
    let mut bench = Bench::new();
    bench.create(topic("a.b", 1, 1, &[]));
    let before = bench.image.clone();
    let assign = |replicas: Vec<i32>| NewTopic {
        assignments: vec![Assignment { partition: 0, replicas }],
        ..topic("x", -1, -1, &[])
    };
    for (asked, expected) in [
        (topic("a.b", 1, 1, &[]), "TOPIC_ALREADY_EXISTS: Topic 'a.b' already exists."),
        (topic("a_b", 1, 1, &[]), "INVALID_TOPIC_EXCEPTION: Topic 'a_b' collides with existing topic: a.b"),
        (topic("..", 1, 1, &[]), "INVALID_TOPIC_EXCEPTION: Topic name is invalid: '..' is not allowed"),
        (topic("x", 0, 1, &[]), "INVALID_PARTITIONS"),
        (topic("x", i32::MAX, 1, &[]), "POLICY_VIOLATION"),
        (topic("x", 1, 4, &[]), "INVALID_REPLICATION_FACTOR: Unable to replicate the partition 4 time(s)"),
        (topic("x", 1, 1, &[("k", "v")]), "INVALID_CONFIG: Unknown topic config name: k"),
        (assign(vec![1, 7]), "INVALID_REPLICA_ASSIGNMENT: The manual partition assignment includes broker 7, but"),
        (assign(vec![1, 1]), "INVALID_REPLICA_ASSIGNMENT: The manual partition assignment includes the broker 1 more"),
    ] {
        let refusal = bench.create(asked).unwrap();
        assert!(refusal.starts_with(expected), "{refusal}");
    }
    assert_eq!(bench.image, before);
}

#[test]
fn only_a_change_of_leader_raises_the_leader_epoch() {
    let mut bench = Bench::with_topic(&[]);
    assert_eq!(bench.propose(1, &[1, 3], |_| ()), ErrorCode::NONE);
    assert_eq!(bench.shown(), "leader 1 epoch 0 isr 1,3 elr none");
    bench.only(&[2, 3]);
    assert_eq!(bench.shown(), "leader 3 epoch 1 isr 3 elr 1");
    assert_eq!(bench.state().partition_epoch.0, 2);
}

#[test]
fn a_leader_that_resigns_is_no_longer_eligible_and_the_last_cannot() {
    let mut bench = Bench::with_topic(&[]);
    bench.only(&[2, 3]);
    assert_eq!(bench.propose(2, &[3], |_| ()), ErrorCode::NEW_LEADER_ELECTED);
    assert_eq!(bench.shown(), "leader 3 epoch 2 isr 3 elr none");
    assert_eq!(bench.propose(3, &[], |_| ()), ErrorCode::INVALID_REQUEST);
}

#[test]
fn proposals_are_checked_by_epoch() {
    let mut bench = Bench::with_topic(&[]);
    bench.only(&[2, 3]);
    assert_eq!(bench.propose(2, &[2], |proposal| proposal.leader_epoch = 2), ErrorCode::NOT_CONTROLLER);
    assert_eq!(bench.propose(2, &[2], |proposal| proposal.leader_epoch = 0), ErrorCode::FENCED_LEADER_EPOCH);
    assert_eq!(bench.propose(3, &[3], |_| ()), ErrorCode::INVALID_REQUEST);
    assert_eq!(bench.propose(2, &[2], |proposal| proposal.partition_epoch = 0), ErrorCode::INVALID_UPDATE_VERSION);
    assert_eq!(bench.propose(2, &[3, 1], |_| ()), ErrorCode::INVALID_REQUEST);
    assert_eq!(bench.propose(2, &[2, 3, 1], |_| ()), ErrorCode::INELIGIBLE_REPLICA);
    let old_epoch = bench.epoch(1);
    bench.start(1, false);
    let late = |proposal: &mut IsrProposal| proposal.isr[2].broker_epoch = old_epoch;
    assert_eq!(bench.propose(2, &[2, 3, 1], late), ErrorCode::INELIGIBLE_REPLICA);
    assert_eq!(bench.propose(2, &[2, 3, 1], |_| ()), ErrorCode::NONE);
}

#[test]
fn a_crashed_broker_waits_out_its_session_and_a_clean_one_does_not() {
    let mut bench = Bench::with_topic(&[]);
    assert_eq!(bench.register(1, false), Err(ErrorCode::DUPLICATE_BROKER_REGISTRATION));
    bench.start(1, true);
    assert_eq!(bench.shown(), "leader 1 epoch 0 isr 1,2,3 elr none");
}

#[test]
fn a_leader_that_dies_while_restarting_cleanly_is_replaced() {
    let mut bench = Bench::with_topic(&[]);
    bench.register(1, true).unwrap();
    bench.only(&[2, 3]);
    assert_eq!(bench.shown(), "leader 2 epoch 1 isr 2,3 elr none");
}

#[test]
fn an_eligible_replica_leads_when_the_last_leader_may_have_lost_data() {
    let mut bench = Bench::with_topic(&[]);
    [&[1, 2][..], &[1], &[]].into_iter().for_each(|alive| bench.only(alive));
    assert_eq!(bench.shown(), "leader -1 epoch 1 isr none elr 1,2");
    bench.start(1, false);
    bench.heartbeat(3, false);
    assert_eq!(bench.shown(), "leader -1 epoch 1 isr none elr 2");
    bench.heartbeat(2, false);
    assert_eq!(bench.shown(), "leader 2 epoch 2 isr 2 elr none");
    assert!(!bench.state().recovering);
}

#[test]
fn the_last_known_leader_returns_when_nobody_is_eligible() {
    let mut bench = Bench::with_topic(&[]);
    [&[1, 2][..], &[1], &[]].into_iter().for_each(|alive| bench.only(alive));
    bench.start(2, false);
    assert_eq!(bench.state().leader, None);
    bench.start(1, false);
    assert_eq!(bench.shown(), "leader 1 epoch 2 isr 1 elr none");
    assert!(bench.state().recovering);
}

#[test]
fn an_unclean_election_needs_its_setting() {
    for (enabled, expected) in
        [("false", "leader -1 epoch 1 isr none elr 1,2"), ("true", "leader 3 epoch 1 isr 3 elr none")]
    {
        let mut bench = Bench::with_topic(&[("unclean.leader.election.enable", enabled)]);
        bench.propose(1, &[1, 2], |_| ());
        bench.only(&[1, 3]);
        bench.only(&[3]);
        assert_eq!(bench.shown(), expected);
    }
}

#[test]
fn a_controlled_shutdown_ends_when_the_others_know_of_it() {
    let mut bench = Bench::with_topic(&[]);
    assert!(!bench.heartbeat(1, true).should_shut_down);
    assert_eq!(bench.shown(), "leader 2 epoch 1 isr 2,3 elr none");
    bench.heartbeat(2, false);
    assert!(!bench.heartbeat(1, true).should_shut_down);
    bench.heartbeat(3, false);
    let released = bench.heartbeat(1, true);
    assert!(released.should_shut_down && released.is_fenced);
    assert!(bench.heartbeat(3, true).should_shut_down, "a follower has nothing to hand over");
}

#[test]
fn rebalancing_waits_for_the_preferred_replica_to_be_in_sync() {
    let mut bench = Bench::with_topic(&[]);
    bench.only(&[2, 3]);
    bench.heartbeat(1, false);
    bench.step(|draft, _, _| leaders::rebalance(draft));
    assert_eq!(bench.state().leader, Some(BrokerId(2)));
    bench.propose(2, &[2, 3, 1], |_| ());
    bench.step(|draft, _, _| leaders::rebalance(draft));
    assert_eq!(bench.shown(), "leader 1 epoch 2 isr 2,3,1 elr none");
}

#[test]
fn a_reassignment_completes_when_the_new_replica_is_in_sync() {
    let mut bench = Bench::new();
    bench.create(topic("t", 1, 2, &[]));
    assert_eq!(bench.reassign(Some(&[3, 2])), None);
    assert_eq!((&*bench.placement("t")[0], &*bench.shown()), ("3,2,1", "leader 1 epoch 0 isr 1,2 elr none"));
    assert_eq!(bench.propose(1, &[1, 2, 3], |_| ()), ErrorCode::NEW_LEADER_ELECTED);
    assert_eq!((&*bench.placement("t")[0], &*bench.shown()), ("3,2", "leader 3 epoch 1 isr 2,3 elr none"));
    assert_eq!(bench.reassign(None), Some(ErrorCode::NO_REASSIGNMENT_IN_PROGRESS));
}

#[test]
fn cancelling_or_going_back_drops_the_added_replica() {
    for back in [None, Some(&[1, 2][..])] {
        let mut bench = Bench::new();
        bench.create(topic("t", 1, 2, &[]));
        bench.reassign(Some(&[1, 3]));
        assert_eq!(bench.reassign(back), None);
        assert_eq!((&*bench.placement("t")[0], &*bench.shown()), ("1,2", "leader 1 epoch 1 isr 1,2 elr none"));
        assert!(bench.state().adding.is_empty() && bench.state().removing.is_empty());
    }
}

#[test]
fn a_cancel_never_drops_the_only_replica_that_holds_everything() {
    let mut bench = Bench::new();
    bench.create(topic("t", 1, 1, &[("min.insync.replicas", "1")]));
    bench.reassign(Some(&[2, 3]));
    bench.propose(1, &[1, 2], |_| ());
    for alive in [&[2, 3][..], &[3]] {
        bench.only(alive);
        assert_eq!(bench.reassign(None), Some(ErrorCode::INVALID_REPLICA_ASSIGNMENT));
    }
}

#[test]
fn the_offsets_topic_gets_no_more_partitions() {
    let mut bench = Bench::new();
    bench.create(topic("__consumer_offsets", 1, 1, &[]));
    let topics = vec![MorePartitions { name: "__consumer_offsets".into(), total: 2, ..MorePartitions::default() }];
    let request = CreatePartitionsRequest { topics, validate_only: false, requester: None };
    assert!(bench.step(|draft, _, _| more_partitions::add(draft, &request)).results[0].failure.is_some());
}
