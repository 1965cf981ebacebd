//! A classic member's requests to its coordinator: join, sync, heartbeat and leave.

use std::sync::Arc;
use std::time::Duration;

use kafka_protocol::ResponseError::{
    IllegalGeneration, MemberIdRequired, RebalanceInProgress, TopicAuthorizationFailed, UnknownMemberId,
    UnstableOffsetCommit,
};
use kafka_protocol::messages::join_group_request::JoinGroupRequestProtocol;
use kafka_protocol::messages::join_group_response::JoinGroupResponseMember;
use kafka_protocol::messages::sync_group_request::SyncGroupRequestAssignment;
use kafka_protocol::messages::{HeartbeatRequest, JoinGroupRequest, LeaveGroupRequest, SyncGroupRequest};
use kafka_protocol::protocol::StrBytes;
use parking_lot::Mutex;
use tercet_host::Task;

use super::assignor::PartitionCounts;
use super::member::{Assignment, passes};
use super::{Assignor, GroupConfig};
use crate::client::consumer_protocol::{self, Partitions, Subscription, Topics};
use crate::client::{Coordinator, Generation, millis};
use crate::{Error, GroupOffsets};

const PROTOCOL_TYPE: &str = "consumer";
/// The last version of LeaveGroup that names one member.
const LEAVE_VERSION_MAX: i16 = 2;
/// How often the leader looks for partitions that nobody has been given.
const GROWTH_CHECK: Duration = Duration::from_secs(1);

/// Clones are the same member.
#[derive(Clone)]
pub struct Session {
    pub coordinator: Coordinator,
    config: GroupConfig,
    assignors: Vec<Assignor>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// Empty until the coordinator has given one.
    member: StrBytes,
    /// Its last assignment and the generation of that, unless the group has gone on without it.
    previous: Option<(Partitions, i32)>,
    /// The generation of the last join, if the member kept its partitions through that.
    kept_into: Option<Generation>,
    last_error: Option<Error>,
}

pub struct Joined {
    pub generation: Generation,
    pub assignment: Assignment,
    /// What it told the leader that it still reads.
    pub kept: Partitions,
    /// What this member shared out, if it leads. A topic that was missing counts 0.
    pub shared_out: PartitionCounts,
}

impl Session {
    pub fn new(coordinator: Coordinator, config: &GroupConfig, assignors: &[Assignor]) -> Self {
        Self { coordinator, config: config.clone(), assignors: assignors.to_vec(), state: Arc::default() }
    }

    /// Whether it may go on reading while it joins again. As in Java, all of its assignors must allow that.
    pub fn keeps_partitions(&self) -> bool {
        self.assignors.iter().all(|&it| it == Assignor::CooperativeSticky) && self.state.lock().previous.is_some()
    }

    /// It has given up its partitions, whatever its assignors allow.
    pub fn forget_partitions(&self) {
        self.state.lock().previous = None;
    }

    pub fn kept_into(&self) -> Option<Generation> {
        self.state.lock().kept_into.clone()
    }

    fn instance(&self) -> Option<StrBytes> {
        self.config.instance_id.clone().map(Into::into)
    }

    pub fn last_error(&self) -> Option<Error> {
        self.state.lock().last_error.clone()
    }

    /// Tries until it has joined, or is refused for good.
    pub async fn join(&self, topics: &Topics) -> Result<Joined, Error> {
        loop {
            match self.join_once(topics).await {
                Ok(joined) => {
                    self.state.lock().last_error = None;
                    return Ok(joined);
                }
                Err(error) if error.is(MemberIdRequired) => {}
                Err(error) if self.must_rejoin(&error) => self.back_off(None).await,
                Err(error) if passes(&error) => self.back_off(Some(error)).await,
                Err(error) => return Err(error),
            }
        }
    }

    async fn join_once(&self, topics: &Topics) -> Result<Joined, Error> {
        let (previous, generation) = self.state.lock().previous.clone().unwrap_or((Partitions::new(), -1));
        let kept = if self.keeps_partitions() { previous.clone() } else { Partitions::new() };
        let offer = |assignor: &Assignor| {
            let user_data = assignor.user_data(&previous, generation);
            let subscription = Subscription { topics: topics.clone(), owned: kept.clone(), generation, user_data };
            JoinGroupRequestProtocol::default()
                .with_name(assignor.name().into())
                .with_metadata(consumer_protocol::write_subscription(&subscription))
        };
        let request = JoinGroupRequest::default()
            .with_group_id(self.coordinator.group())
            .with_session_timeout_ms(millis(self.config.session_timeout))
            .with_rebalance_timeout_ms(millis(self.config.rebalance_timeout))
            .with_member_id(self.state.lock().member.clone())
            .with_group_instance_id(self.instance())
            .with_protocol_type(PROTOCOL_TYPE.into())
            .with_protocols(self.assignors.iter().map(offer).collect());
        let asked = self.coordinator.ask_once(&request, i16::MAX, |response, _| {
            if [0, MemberIdRequired.code()].contains(&response.error_code) {
                self.state.lock().member = response.member_id.clone();
            }
            Error::check(response.error_code, None).map(|()| response)
        });
        let joined = asked.await?;
        let generation = Generation { id: joined.generation_id, member: joined.member_id, instance: self.instance() };

        let chosen = self.assignors.iter().find(|it| Some(it.name()) == joined.protocol_name.as_deref());
        let chosen = *chosen.ok_or_else(|| Error::left_out("an assignor that this member has"))?;
        let (mut assignments, shared_out) = self.share_out(chosen, joined.members).await?;
        if joined.skip_assignment {
            assignments.clear();
        }
        let request = SyncGroupRequest::default()
            .with_group_id(self.coordinator.group())
            .with_generation_id(generation.id)
            .with_member_id(generation.member.clone())
            .with_group_instance_id(self.instance())
            .with_protocol_type(Some(PROTOCOL_TYPE.into()))
            .with_protocol_name(Some(chosen.name().into()))
            .with_assignments(assignments);
        let asked = self.coordinator.ask_once(&request, i16::MAX, |response, _| {
            Error::check(response.error_code, None).map(|()| consumer_protocol::read_assignment(response.assignment))
        });
        let partitions = asked.await?;

        let committed = self.stable_offsets(&partitions).await?;
        let assignment = partitions.iter().map(|partition| (partition.clone(), committed.get(partition).copied()));
        let assignment = assignment.collect();
        self.state.lock().previous = Some((partitions, generation.id));
        self.state.lock().kept_into = (!kept.is_empty()).then(|| generation.clone());
        Ok(Joined { generation, assignment, kept, shared_out })
    }

    /// Asks only the broker that has just stored the generation, since a deposed one could answer with older offsets.
    async fn stable_offsets(&self, partitions: &Partitions) -> Result<GroupOffsets, Error> {
        loop {
            match self.coordinator.committed_once(Some(partitions)).await {
                Err(error) if error.is(UnstableOffsetCommit) => self.back_off(Some(error)).await,
                outcome => return outcome,
            }
        }
    }

    /// Only the leader is told of any members.
    async fn share_out(
        &self,
        assignor: Assignor,
        mut members: Vec<JoinGroupResponseMember>,
    ) -> Result<(Vec<SyncGroupRequestAssignment>, PartitionCounts), Error> {
        // Static members first and by their lasting names, as in Java, so that a restart moves nothing.
        members.sort_by_cached_key(|member| {
            (member.group_instance_id.is_none(), member.group_instance_id.clone(), member.member_id.clone())
        });
        let wanted =
            Vec::from_iter(members.iter().map(|member| consumer_protocol::read_subscription(member.metadata.clone())));
        let counts = self.count_partitions(wanted.iter().flat_map(|it| &it.topics).cloned().collect()).await?;
        let assignments = members.into_iter().zip(assignor.assign(&wanted, &counts)).map(|(member, share)| {
            SyncGroupRequestAssignment::default()
                .with_member_id(member.member_id)
                .with_assignment(consumer_protocol::write_assignment(&share))
        });
        Ok((assignments.collect(), counts))
    }

    async fn count_partitions(&self, topics: Topics) -> Result<PartitionCounts, Error> {
        if topics.is_empty() {
            return Ok(PartitionCounts::new());
        }
        let names: Vec<&str> = topics.iter().map(String::as_str).collect();
        let metadata = self.coordinator.client.metadata(Some(&names)).await?;
        // A missing topic may yet be made. One that is denied would leave the group idle, with no word of why.
        metadata.errors.values().find(|it| it.is(TopicAuthorizationFailed)).cloned().map_or(Ok(()), Err)?;
        let count = |name: &str| metadata.topic(name).map_or(0, |topic| topic.partitions.len());
        Ok(topics.iter().map(|name| (name.clone(), count(name))).collect())
    }

    /// Keeps the session alive, and returns when it is time to join again.
    pub async fn stay(&self, generation: &Generation, shared_out: &PartitionCounts) -> Result<(), Error> {
        tokio::select! {
            biased;
            ended = self.send_heartbeats(generation) => ended,
            () = self.await_growth(shared_out), if !shared_out.is_empty() => Ok(()),
        }
    }

    /// As Java's does, a busy member keeps its session through a rebalance, so only the rebalance timeout removes it.
    pub fn stay_until_polled(self, generation: Generation) -> Task {
        let host = self.coordinator.client.host().clone();
        host.clone().spawn_owned(async move {
            let is_final = |error: Error| !error.is(RebalanceInProgress) && !passes(&error);
            loop {
                host.sleep(self.config.heartbeat_interval).await;
                if self.heartbeat(&generation).await.is_err_and(is_final) {
                    return;
                }
            }
        })
    }

    async fn heartbeat(&self, generation: &Generation) -> Result<(), Error> {
        let request = HeartbeatRequest::default()
            .with_group_id(self.coordinator.group())
            .with_generation_id(generation.id)
            .with_member_id(generation.member.clone())
            .with_group_instance_id(self.instance());
        self.coordinator.ask_once(&request, i16::MAX, |answer, _| Error::check(answer.error_code, None)).await
    }

    async fn send_heartbeats(&self, generation: &Generation) -> Result<(), Error> {
        loop {
            match self.heartbeat(generation).await {
                Ok(()) => {
                    self.state.lock().last_error = None;
                    self.coordinator.client.host().sleep(self.config.heartbeat_interval).await;
                }
                Err(error) if self.must_rejoin(&error) => return Ok(()),
                Err(error) if passes(&error) => self.back_off(Some(error)).await,
                Err(error) => return Err(error),
            }
        }
    }

    /// Fewer partitions than before is only a broker that lags, or a deleted topic, which needs no rebalance.
    async fn await_growth(&self, shared_out: &PartitionCounts) {
        loop {
            self.coordinator.client.host().sleep(GROWTH_CHECK).await;
            let counts = self.count_partitions(shared_out.keys().cloned().collect()).await.unwrap_or_default();
            if counts.values().zip(shared_out.values()).any(|(now, before)| now > before) {
                return;
            }
        }
    }

    pub async fn leave(&self) -> Result<(), Error> {
        let member = std::mem::take(&mut self.state.lock().member);
        // A static member keeps its partitions until its session ends, in case it comes back.
        if member.is_empty() || self.config.instance_id.is_some() {
            return Ok(());
        }
        let request = LeaveGroupRequest::default().with_group_id(self.coordinator.group()).with_member_id(member);
        let asked =
            self.coordinator.ask(&request, LEAVE_VERSION_MAX, |answer, _| Error::check(answer.error_code, None));
        asked.await.or_else(|error| if error.is(UnknownMemberId) { Ok(()) } else { Err(error) })
    }

    /// Whether the group has moved on. If it has forgotten this member, the next join is as a new one.
    fn must_rejoin(&self, error: &Error) -> bool {
        if error.is(UnknownMemberId) {
            self.state.lock().member = StrBytes::default();
        }
        if error.is(UnknownMemberId) || error.is(IllegalGeneration) {
            self.forget_partitions();
        }
        [UnknownMemberId, IllegalGeneration, RebalanceInProgress].into_iter().any(|code| error.is(code))
    }

    async fn back_off(&self, error: Option<Error>) {
        self.state.lock().last_error = error;
        self.coordinator.client.back_off().await;
    }
}
