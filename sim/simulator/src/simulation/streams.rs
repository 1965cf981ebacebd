//! The members of a streams group. They take up tasks and give them up, and process nothing.

use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use kafka_protocol::ResponseError::{FencedMemberEpoch, UnknownMemberId};
use kafka_protocol::messages::streams_group_heartbeat_request::{Subtopology, TaskIds, TopicInfo, Topology};
use kafka_protocol::messages::{
    FindCoordinatorRequest, GroupId, StreamsGroupHeartbeatRequest, StreamsGroupHeartbeatResponse, TopicName,
    streams_group_heartbeat_response as answered,
};
use tercet_admin::Client;
use tercet_checker::Checker;
use tercet_ids::{BrokerId, TopicPartition};

use super::rng::Rng;
use super::workload::TABLE;
use crate::cluster::VirtualCluster;

const GROUP: &str = "counting";
const MEMBERS: usize = 3;
/// Above the checker's numbers for the members of the consumer group.
const FIRST_MEMBER: usize = 70;
const LIFE_MAX_MS: u64 = 150_000;
const PAUSE_MAX_MS: u64 = 3000;
const ANSWER_LIMIT: Duration = Duration::from_secs(5);
const REBALANCE_TIMEOUT_MS: i32 = 10_000;

pub struct Load<'a> {
    cluster: &'a VirtualCluster,
    checker: &'a RefCell<Checker>,
    ending: Cell<bool>,
}

impl<'a> Load<'a> {
    pub fn new(cluster: &'a VirtualCluster, checker: &'a RefCell<Checker>) -> Self {
        Self { cluster, checker, ending: Cell::new(false) }
    }

    pub fn clients(&self, seed: u64) -> impl Iterator<Item = LocalBoxFuture<'_, Infallible>> {
        (FIRST_MEMBER..FIRST_MEMBER + MEMBERS).map(move |it| self.run(it, Rng::new(seed, it as u64)).boxed_local())
    }

    async fn run(&self, number: usize, mut rng: Rng) -> Infallible {
        let client = self.cluster.client();
        loop {
            let id = format!("{number}-{}", rng.below(u64::MAX));
            let member =
                StreamsGroupHeartbeatRequest::default().with_group_id(GroupId(GROUP.into())).with_member_id(id.into());
            self.take_part(&client, number, &member, &mut rng).await;
            self.checker.borrow_mut().groups.gone(number);
            if rng.below(2) == 0 {
                let _ = self.cluster.host().timeout(ANSWER_LIMIT, send(&client, &member.with_member_epoch(-1))).await;
            }
        }
    }

    /// Returns when its time is up, or it can no longer be sure of its tasks.
    async fn take_part(&self, client: &Client, number: usize, member: &StreamsGroupHeartbeatRequest, rng: &mut Rng) {
        let (host, mut held) = (self.cluster.host(), Vec::new());
        let ends_at = host.now() + rng.ms_below(LIFE_MAX_MS);
        let mut request = owning(member, 0, &[], &[])
            .with_topology(Some(topology()))
            .with_process_id(Some(number.to_string().into()))
            .with_rebalance_timeout_ms(REBALANCE_TIMEOUT_MS);
        while host.now() < ends_at || self.ending.get() {
            // A heartbeat that lands late would report tasks that the member has since been given as free.
            let Ok(answer) = host.timeout(ANSWER_LIMIT, send(client, &request)).await else { return };
            if answer
                .as_ref()
                .is_some_and(|it| [UnknownMemberId.code(), FencedMemberEpoch.code()].contains(&it.error_code))
            {
                return;
            }
            let answer = answer.filter(|it| it.error_code == 0);
            answer.iter().for_each(|it| self.checker.borrow_mut().groups.reached(number, it.member_epoch));
            // It is slow to give tasks up, so that the coordinator has to wait for it.
            host.sleep(rng.ms_below(PAUSE_MAX_MS)).await;
            let Some(StreamsGroupHeartbeatResponse { member_epoch, active_tasks, standby_tasks, .. }) = answer else {
                continue;
            };
            request.member_epoch = member_epoch;
            if let Some(active) = active_tasks {
                let each = active.iter().flat_map(|it| it.partitions.iter().map(|&number| task(it, number)));
                let (before, groups) =
                    (std::mem::replace(&mut held, Vec::from_iter(each)), &mut self.checker.borrow_mut().groups);
                let lacking = |of: &[TopicPartition], from: &[_]| {
                    Vec::from_iter(of.iter().filter(|it| !from.contains(*it)).cloned())
                };
                groups.revoked(number, &lacking(&before, &held));
                groups.assigned(number, &lacking(&held, &before), Some(member_epoch));
                request = owning(member, member_epoch, &active, &standby_tasks.unwrap_or_default());
            }
        }
    }

    pub fn begin_to_end(&self) {
        self.ending.set(true);
    }

    pub async fn finish(&self, awaiting: impl Fn(&str)) {
        let line = format!("wait group {GROUP} --members {MEMBERS}");
        awaiting(&format!("`{line}` does not return"));
        while self.cluster.run(&line).await.code != 0 {}
    }
}

/// For the checker, which knows only partitions.
fn task(ids: &answered::TaskIds, partition: i32) -> TopicPartition {
    TopicPartition::new(format!("the task {}", ids.subtopology_id), partition)
}

async fn send(client: &Client, request: &StreamsGroupHeartbeatRequest) -> Option<StreamsGroupHeartbeatResponse> {
    let find = FindCoordinatorRequest::default().with_coordinator_keys(vec![GROUP.into()]);
    let found = client.send_any(&find).await.ok()?.coordinators.pop().filter(|it| it.error_code == 0)?;
    client.send(BrokerId(found.node_id.0), request).await.ok()
}

fn owning(
    member: &StreamsGroupHeartbeatRequest,
    epoch: i32,
    active: &[answered::TaskIds],
    standby: &[answered::TaskIds],
) -> StreamsGroupHeartbeatRequest {
    let own = |it: &answered::TaskIds| {
        TaskIds::default().with_subtopology_id(it.subtopology_id.clone()).with_partitions(it.partitions.clone())
    };
    (member.clone().with_member_epoch(epoch))
        .with_active_tasks(Some(active.iter().map(own).collect()))
        .with_standby_tasks(Some(standby.iter().map(own).collect()))
        .with_warmup_tasks(Some(Vec::new()))
}

/// It repartitions a topic, and counts in a store. The coordinator has both internal topics created.
fn topology() -> Topology {
    let name = |name: &'static str| TopicName(name.into());
    let (internal, by_key) = (|it| vec![TopicInfo::default().with_name(name(it))], "counting-repartition");
    let first = Subtopology::default().with_subtopology_id("0".into()).with_source_topics(vec![name(TABLE)]);
    let second =
        Subtopology::default().with_subtopology_id("1".into()).with_repartition_source_topics(internal(by_key));
    Topology::default().with_subtopologies(vec![
        first.with_repartition_sink_topics(vec![name(by_key)]),
        second.with_state_changelog_topics(internal("counting-changelog")),
    ])
}
