use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::ResponseError::{self, *};
use tercet_host::Instant;

use super::group::{Caller, ClassicGroup};
use super::rebalance::{Answer, Join, Joined, Sync, Synced};
use super::records::MemberMetadata;
use crate::runtime::Now;

struct Bench {
    group: ClassicGroup,
    now: Now,
    initial_delay: Duration,
}

fn answered<T>(mut answer: Answer<T>) -> Result<T, ResponseError> {
    answer.try_recv().expect("it is still waiting")
}

impl Bench {
    fn new() -> Self {
        Self {
            group: ClassicGroup::new("g"),
            now: Now { instant: Instant::now(), wall_ms: 0 },
            initial_delay: Duration::ZERO,
        }
    }

    /// Stable in generation 2, with a leading.
    fn with_two() -> Self {
        let mut bench = Self::new();
        bench.join("a", true, None).unwrap();
        bench.join("b", true, Some("b-host")).unwrap();
        bench.join("a", false, None).unwrap();
        bench.sync("b").unwrap();
        bench.sync("a").unwrap();
        bench.group.assignment_stored(2, Ok(()), bench.now);
        assert!(bench.group.is_stable());
        bench
    }

    /// With a session of 10 s and a rebalance timeout of 60 s.
    fn join(&mut self, id: &str, first: bool, instance_id: Option<&str>) -> Result<Answer<Joined>, ResponseError> {
        let member = MemberMetadata {
            id: if first { String::new() } else { id.into() },
            instance_id: instance_id.map(Into::into),
            session_timeout_ms: 10_000,
            rebalance_timeout_ms: 60_000,
            ..MemberMetadata::default()
        };
        let join = Join {
            member,
            new_id: id.into(),
            protocol_type: "consumer".into(),
            protocols: vec![("range".into(), Bytes::new())],
            requires_known_member_id: false,
            can_skip_assignment: true,
            initial_delay: self.initial_delay,
            size_max: 3,
        };
        self.group.join(join, self.now)
    }

    fn caller<'a>(&self, member_id: &'a str) -> Caller<'a> {
        Caller { member_id, instance_id: None, generation: self.group.generation }
    }

    fn sync(&mut self, id: &str) -> Result<Answer<Synced>, ResponseError> {
        let assignments = [("a", Bytes::from("0")), ("b", Bytes::from("1"))].into();
        self.group.sync(Sync { caller: self.caller(id), protocol_type: None, protocol: None, assignments }, self.now)
    }

    fn heartbeat(&mut self, id: &str) -> Result<(), ResponseError> {
        self.group.heartbeat(self.caller(id), self.now)
    }

    fn pass(&mut self, seconds: u64, heartbeating: &[&str]) {
        for _ in 0..seconds {
            self.now.instant += Duration::from_secs(1);
            heartbeating.iter().for_each(|id| _ = self.heartbeat(id));
            self.group.act_on_deadlines(self.now);
            assert!(self.group.earliest_deadline().is_none_or(|next| next > self.now.instant));
        }
    }
}

#[test]
fn a_first_rebalance_waits_for_as_long_as_members_keep_coming() {
    let mut bench = Bench { initial_delay: Duration::from_secs(3), ..Bench::new() };
    let mut first = bench.join("a", true, None).unwrap();
    bench.pass(2, &[]);
    let second = bench.join("b", true, None).unwrap();
    bench.pass(2, &[]);
    assert!(first.try_recv().is_err());
    bench.pass(1, &[]);
    assert_eq!(answered(first).unwrap().members.len(), 2);
    assert_eq!(answered(second).map(|joined| (joined.generation, joined.members.len())), Ok((1, 0)));
}

#[test]
fn a_silent_member_is_removed_and_the_rest_rebalance() {
    let mut bench = Bench::with_two();
    bench.pass(9, &["a"]);
    assert_eq!(bench.heartbeat("a"), Ok(()));
    bench.pass(1, &["a"]);
    assert_eq!((bench.heartbeat("a"), bench.heartbeat("b")), (Err(RebalanceInProgress), Err(UnknownMemberId)));
    assert_eq!(bench.group.may_commit(bench.caller("a"), bench.now), Ok(()));
    assert_eq!(answered(bench.join("a", false, None).unwrap()).unwrap().generation, 3);
    assert_eq!(bench.group.may_commit(bench.caller("a"), bench.now), Err(RebalanceInProgress));
}

#[test]
fn a_member_that_heartbeats_but_does_not_join_is_left_behind_unless_it_is_static() {
    let mut bench = Bench::with_two();
    let newcomer = bench.join("c", true, None).unwrap();
    assert_eq!(bench.join("d", true, None).err(), Some(GroupMaxSizeReached));
    bench.pass(60, &["a", "b"]);
    let joined = answered(newcomer).unwrap();
    assert_eq!((&*joined.leader, Vec::from_iter(joined.members.iter().map(|it| &*it.id))), ("c", vec!["b", "c"]));
}

#[test]
fn a_restarted_static_member_keeps_its_assignment_and_fences_its_old_self() {
    let mut bench = Bench::with_two();
    let mut waiting = bench.join("b2", true, Some("b-host")).unwrap();
    assert!(waiting.try_recv().is_err(), "its new id is not yet stored");
    let write = bench.group.write.take().expect("nothing is stored");
    bench.group.resume(write.continuation.unwrap(), Ok(()), bench.now);
    assert_eq!(answered(waiting).unwrap().generation, 2);
    assert_eq!(answered(bench.sync("b2").unwrap()).unwrap().assignment, "1");
    let old = Caller { instance_id: Some("b-host"), ..bench.caller("b") };
    assert_eq!(bench.group.heartbeat(old, bench.now), Err(FencedInstanceId));
}

#[test]
fn nobody_gets_an_assignment_that_was_not_stored() {
    let mut bench = Bench::new();
    bench.join("a", true, None).unwrap();
    let waiting = bench.sync("a").unwrap();
    bench.group.assignment_stored(1, Err(CoordinatorNotAvailable), bench.now);
    assert_eq!(answered(waiting).err(), Some(CoordinatorNotAvailable));
    assert_eq!(bench.heartbeat("a"), Err(RebalanceInProgress));
}

#[test]
fn a_new_coordinator_keeps_the_members_and_the_generation() {
    let mut bench = Bench::with_two();
    let stored = bench.group.stored();
    bench.group = ClassicGroup::new("g");
    bench.group.restore(stored, bench.now.instant);
    assert_eq!((bench.group.generation, bench.heartbeat("b")), (2, Ok(())));
    assert_eq!(
        bench.group.leave(&[("a", None), ("", Some("b-host")), ("x", None)], bench.now),
        [Ok(()), Ok(()), Err(UnknownMemberId)]
    );
    assert!(bench.group.is_empty());
}
