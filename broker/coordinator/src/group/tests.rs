//! Members of the consumer protocol, among lost answers, refused writes and failovers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use kafka_protocol::ResponseError;
use parking_lot::Mutex;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use tercet_host::Instant;
use tercet_ids::Uuid;
use tercet_proto::metadata::{self, Image, Topic};
use tercet_settings::{GroupSettings, Layers, StaticSettings};

use super::{Cluster, Group, Record};
use crate::classic::{Caller, Join, MemberMetadata};
use crate::codec::CoordinatorRecord;
use crate::consumer::Heartbeat;
use crate::modern::Partitions;
use crate::runtime::{Now, Origin, StateMachine};

const TOPICS: [&str; 3] = ["a", "b", "c"];

struct Metadata(Mutex<Arc<Image>>, GroupSettings);

impl Cluster for Metadata {
    fn image(&self) -> Arc<Image> {
        self.0.lock().clone()
    }

    fn group_settings(&self, _: &str) -> GroupSettings {
        self.1.clone()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Answered,
    AnswerLost,
    WriteRefused,
    /// The coordinator fails over before the write is replicated.
    WriteLost,
}

#[derive(Default)]
struct Client {
    epoch: i32,
    topics: Vec<String>,
    regex: &'static str,
    owned: Partitions,
    assigned: Partitions,
}

struct Bench {
    metadata: Arc<Metadata>,
    group: Group,
    log: Vec<(Vec<u8>, Option<Vec<u8>>)>,
    clients: BTreeMap<String, Client>,
    now: Now,
}

impl Bench {
    fn new() -> Self {
        let settings = Layers::from(&StaticSettings::default()).broker().of_group(None);
        let metadata = Arc::new(Metadata(Mutex::default(), settings));
        let (group, now) = (Group::new("g", &(metadata.clone() as _)), Now { instant: Instant::now(), wall_ms: 1 });
        let bench = Self { metadata, group, log: Vec::new(), clients: BTreeMap::new(), now };
        (0..4).for_each(|_| bench.add_partition(0));
        bench
    }

    fn add_partition(&self, topic: usize) {
        let mut image = self.metadata.0.lock();
        let (image, name) = (Arc::make_mut(&mut image), TOPICS[topic]);
        let partitions = vec![Default::default(); image.topics.get(name).map_or(1, |it| it.partitions.len() + 1)];
        let topic = Topic { id: Uuid([topic as u8 + 1; 16]), name: name.into(), partitions, configs: BTreeMap::new() };
        image.apply(&metadata::Record::Topic(topic));
        image.offset += 1;
    }

    fn pass(&mut self, ms: u64) {
        (self.now.instant, self.now.wall_ms) =
            (self.now.instant + Duration::from_millis(ms), self.now.wall_ms + ms as i64);
        self.group.expire(self.now);
        self.settle(Fate::Answered);
    }

    /// Whether the client hears the answer.
    fn settle(&mut self, fate: Fate) -> bool {
        let records = self.group.take_output().write.map(|write| write.records).unwrap_or_default();
        match fate {
            Fate::WriteRefused => self.group.write_refused(self.now),
            Fate::WriteLost => self.fail_over(),
            Fate::Answered | Fate::AnswerLost => {
                self.log.extend(records.iter().map(Record::encode));
                records.into_iter().for_each(|record| self.group.replay(record, Origin::Own, self.now));
            }
        }
        fate == Fate::Answered
    }

    /// To a coordinator whose log is compacted.
    fn fail_over(&mut self) {
        let mut seen = BTreeSet::new();
        self.log.reverse();
        self.log.retain(|(key, value)| seen.insert(key.clone()) && value.is_some());
        self.log.reverse();
        self.group = Group::new("g", &(self.metadata.clone() as _));
        for (key, value) in &self.log {
            self.group.replay(Record::decode(key, value.as_deref()).unwrap().unwrap(), Origin::Loaded, self.now);
        }
        self.group.start_serving(self.now);
    }

    fn heartbeat(&mut self, id: &str, fate: Fate) {
        let client = &self.clients[id];
        let heartbeat = Heartbeat {
            member_id: id,
            epoch: client.epoch,
            rebalance_timeout_ms: Some(20_000),
            topics: Some(client.topics.clone()),
            regex: Some(client.regex),
            owned: Some(client.owned.clone()),
            ..Heartbeat::default()
        };
        let answer = self.group.consumer_heartbeat(heartbeat, self.now);
        if self.settle(fate) {
            let client = self.clients.get_mut(id).unwrap();
            match answer {
                Ok(heard) => (client.epoch, client.assigned) = (heard.epoch, heard.assigned.unwrap()),
                Err(_) => *client = Client { topics: client.topics.clone(), regex: client.regex, ..Client::default() },
            }
            client.owned.extend(&client.assigned);
        }
    }

    fn join(&mut self, id: &str) {
        self.clients.insert(id.into(), Client { topics: vec!["a".into()], ..Client::default() });
        self.heartbeat(id, Fate::Answered);
    }

    fn members(&self) -> Vec<String> {
        self.group.view().map(|view| view.member_ids()).unwrap_or_default()
    }

    /// By the clients' own account. One that has been removed no longer counts.
    fn owned(&self) -> Vec<(Uuid, i32)> {
        self.members().iter().flat_map(|id| self.clients[id].owned.clone()).collect()
    }
}

#[test]
fn no_partition_has_two_owners_and_each_ends_with_one() {
    for seed in 0..60 {
        let (mut bench, mut random) = (Bench::new(), ChaCha8Rng::seed_from_u64(seed));
        let mut below = |bound: usize| random.next_u32() as usize % bound;
        for _ in 0..400 {
            let id = format!("m{}", below(5));
            let client = bench.clients.entry(id.clone()).or_default();
            match below(20) {
                0 => client.regex = ["", "a", "b", "none"][below(4)],
                1 => client.topics = TOPICS.iter().filter(|_| below(2) == 0).map(ToString::to_string).collect(),
                2..=5 => client.owned = client.assigned.clone(),
                6 => bench.add_partition(below(3)),
                7 => bench.pass([200, 200, 200, 15_000][below(4)]),
                8 => bench.heartbeat(&id, Fate::AnswerLost),
                9 => bench.heartbeat(&id, Fate::WriteRefused),
                10 => bench.heartbeat(&id, Fate::WriteLost),
                _ => bench.heartbeat(&id, Fate::Answered),
            }
            let owned = bench.owned();
            assert_eq!(BTreeSet::from_iter(&owned).len(), owned.len(), "seed {seed}");
        }
        for id in Vec::from_iter(bench.clients.keys().cycle().take(40).cloned()) {
            bench.clients.entry(id.clone()).and_modify(|client| client.owned = client.assigned.clone());
            bench.heartbeat(&id, Fate::Answered);
            bench.pass(100);
        }
        let (image, topics) = (
            bench.metadata.image(),
            BTreeSet::from_iter(
                bench.clients.values().flat_map(|it| it.topics.iter().map(String::as_str).chain([it.regex])),
            ),
        );
        let partitions: usize = topics.into_iter().filter_map(|it| Some(image.topics.get(it)?.partitions.len())).sum();
        assert_eq!((bench.group.listing().unwrap().state, bench.owned().len()), ("Stable", partitions), "seed {seed}");
    }
}

#[test]
fn a_member_that_keeps_a_partition_is_removed_at_its_rebalance_timeout_even_after_a_failover() {
    let mut bench = Bench::new();
    bench.join("keeper");
    bench.pass(100);
    bench.join("newcomer");
    bench.heartbeat("keeper", Fate::Answered);
    bench.fail_over();
    bench.pass(19_999);
    ["keeper", "newcomer"].iter().for_each(|id| bench.heartbeat(id, Fate::Answered));
    assert!(bench.clients["newcomer"].owned.is_empty());
    bench.pass(1);
    bench.heartbeat("newcomer", Fate::Answered);
    assert_eq!((bench.members(), bench.owned().len()), (vec!["newcomer".to_owned()], 4));
}

#[test]
fn a_silent_member_whose_removal_cannot_be_written_gets_another_session() {
    let mut bench = Bench::new();
    bench.join("silent");
    bench.now.instant += Duration::from_secs(45);
    bench.group.expire(bench.now);
    bench.settle(Fate::WriteRefused);
    assert_eq!(bench.group.next_deadline(), Some(bench.now.instant + Duration::from_secs(45)));
    bench.pass(45_000);
    assert_eq!((bench.members().len(), bench.group.next_deadline()), (0, None));
}

#[test]
fn a_deleted_group_leaves_no_record_and_a_refused_join_writes_none() {
    let mut bench = Bench::new();
    let wrong = Heartbeat { member_id: "m", regex: Some("("), ..Heartbeat::default() };
    assert_eq!(
        bench.group.consumer_heartbeat(wrong, bench.now).unwrap_err().0,
        ResponseError::InvalidRegularExpression
    );
    assert!(bench.group.take_output().write.is_none() && !bench.group.exists());
    bench.join("m");
    assert_eq!(bench.group.delete(), Err(ResponseError::NonEmptyGroup));
    bench.pass(45_000);
    bench.group.delete().unwrap();
    bench.settle(Fate::Answered);
    assert!(!bench.group.exists());
    bench.fail_over();
    assert!(bench.log.is_empty());
}

#[test]
fn a_group_that_turns_classic_in_a_rebalance_still_rebalances_after_a_failover() {
    let mut bench = Bench::new();
    bench.join("new");
    let member = MemberMetadata { session_timeout_ms: 9000, rebalance_timeout_ms: 9000, ..MemberMetadata::default() };
    let join = Join {
        member,
        new_id: "old".into(),
        protocol_type: "consumer".into(),
        protocols: vec![("range".into(), b"\0\0\0\0\0\x01\0\x01a\xff\xff\xff\xff"[..].into())],
        requires_known_member_id: false,
        can_skip_assignment: true,
        initial_delay: Duration::ZERO,
        size_max: 9,
    };
    bench.group.join(join, bench.now).unwrap();
    bench.group.evict(Some("new"), bench.now);
    bench.settle(Fate::Answered);
    bench.fail_over();
    let caller = Caller { member_id: "old", instance_id: None, generation: 3 };
    assert!(!bench.group.is_consumer());
    assert_eq!(bench.group.heartbeat(caller, bench.now), Err(ResponseError::RebalanceInProgress));
}
