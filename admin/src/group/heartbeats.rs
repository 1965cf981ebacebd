//! The heartbeats by which a member of a consumer group or a share group joins, stays and learns its partitions.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use kafka_protocol::ResponseError::{self, FencedMemberEpoch, GroupIdNotFound, UnknownMemberId};
use kafka_protocol::messages::consumer_group_heartbeat_request::TopicPartitions;
use kafka_protocol::messages::{ConsumerGroupHeartbeatRequest, ShareGroupHeartbeatRequest};
use kafka_protocol::protocol::StrBytes;
use parking_lot::{Mutex, MutexGuard};
use tercet_host::Task;
use tercet_ids::Uuid;
use tokio::sync::Notify;

use super::member::passes;
use crate::Error;
use crate::client::consumer_protocol::{Partitions, Topics, flat, nest};
use crate::client::{Coordinator, millis, topic_name};

const JOINING: i32 = 0;
const LEAVING: i32 = -1;
const LEAVING_FOR_NOW: i32 = -2;

pub enum Kind {
    Consumer { instance_id: Option<StrBytes>, assignor: Option<StrBytes>, rebalance_timeout: Duration },
    Share,
}

pub struct Heartbeats {
    shared: Arc<Shared>,
    task: Option<Task>,
}

struct Shared {
    coordinator: Coordinator,
    kind: Kind,
    member: StrBytes,
    state: Mutex<State>,
    /// The member has something to say, and the coordinator has said something.
    changed_here: Notify,
    changed_there: Notify,
}

#[derive(Default)]
pub struct State {
    pub epoch: i32,
    /// What the coordinator wants it to read.
    pub assigned: Partitions,
    /// The group has gone on without it. It joins again once it has been told, and has given up its partitions.
    pub is_fenced: bool,
    /// A refusal that ended the heartbeats.
    fatal: Option<Error>,
    pub last_error: Option<Error>,
    topics: Topics,
    owned: Partitions,
    topic_ids: BTreeMap<String, Uuid>,
}

struct Heard {
    epoch: i32,
    interval_ms: i32,
    assigned: Option<Vec<(Uuid, Vec<i32>)>>,
}

/// The two responses have the same shape, in types that are not related.
macro_rules! heard {
    ($response:ident) => {
        Error::check($response.error_code, $response.error_message.as_deref()).map(|()| Heard {
            epoch: $response.member_epoch,
            interval_ms: $response.heartbeat_interval_ms,
            assigned: ($response.assignment)
                .map(|it| it.topic_partitions.into_iter().map(|it| (it.topic_id.into(), it.partitions)).collect()),
        })
    };
}

impl Heartbeats {
    pub fn new(coordinator: Coordinator, kind: Kind) -> Self {
        let member = Uuid::from_random(coordinator.client.host().random_bytes()).to_string().into();
        let (state, changed_here, changed_there) = Default::default();
        Self { shared: Arc::new(Shared { coordinator, kind, member, state, changed_here, changed_there }), task: None }
    }

    pub fn member(&self) -> StrBytes {
        self.shared.member.clone()
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.shared.state.lock()
    }

    /// Begins or goes on, with this to report. After an error the next call joins again.
    pub fn report(&mut self, topics: &Topics, owned: &Partitions) -> Result<(), Error> {
        let mut state = self.shared.state.lock();
        if let Some(error) = state.fatal.take() {
            (self.task, *state) = Default::default();
            return Err(error);
        }
        if (&state.topics, &state.owned) != (topics, owned) {
            (state.topics, state.owned) = (topics.clone(), owned.clone());
            self.shared.changed_here.notify_one();
        }
        if self.task.is_none() && !topics.is_empty() {
            let shared = self.shared.clone();
            self.task = Some(self.shared.coordinator.client.host().spawn_owned(async move { shared.run().await }));
        }
        Ok(())
    }

    /// Returns whether it was fenced. The caller gives up all of its partitions.
    pub fn take_fencing(&mut self) -> bool {
        let mut state = self.shared.state.lock();
        let was_fenced = std::mem::take(&mut state.is_fenced);
        if was_fenced {
            (self.task, state.owned) = Default::default();
        }
        was_fenced
    }

    pub async fn changed(&self) {
        self.shared.changed_there.notified().await;
    }

    pub async fn leave(&mut self) -> Result<(), Error> {
        if self.task.take().is_none() {
            return Ok(());
        }
        let is_static = matches!(self.shared.kind, Kind::Consumer { instance_id: Some(_), .. });
        let farewell = || self.shared.send(if is_static { LEAVING_FOR_NOW } else { LEAVING });
        let left = self.shared.coordinator.client.retry(farewell).await.map(drop);
        left.or_else(|error| if error.is(UnknownMemberId) || error.is(GroupIdNotFound) { Ok(()) } else { Err(error) })
    }
}

impl Shared {
    async fn run(&self) {
        let client = &self.coordinator.client;
        loop {
            let outcome = self.beat().await;
            self.state.lock().last_error = outcome.as_ref().err().cloned();
            self.changed_there.notify_one();
            match outcome {
                Ok(interval) => _ = client.host().timeout(interval, self.changed_here.notified()).await,
                Err(error) if passes(&error) => client.back_off().await,
                Err(error) => {
                    let mut state = self.state.lock();
                    let is_unknown = error.is(UnknownMemberId) || error.is(GroupIdNotFound) && state.epoch != JOINING;
                    state.is_fenced = is_unknown || error.is(FencedMemberEpoch);
                    state.fatal = (!state.is_fenced).then(|| self.explained(error));
                    (state.epoch, state.assigned, state.last_error) = Default::default();
                    return;
                }
            }
        }
    }

    fn explained(&self, error: Error) -> Error {
        let feature = if let Kind::Share = self.kind { "share.version" } else { "group.version" };
        match error {
            Error::Kafka { code, message } if code == ResponseError::UnsupportedVersion.code() => {
                Error::Kafka { code, message: format!("{message} Is the feature {feature} switched off?") }
            }
            other => other,
        }
    }

    /// Returns how soon the next is due.
    async fn beat(&self) -> Result<Duration, Error> {
        let epoch = self.state.lock().epoch;
        let heard = self.send(epoch).await?;
        self.state.lock().epoch = heard.epoch;
        if let Some(assigned) = heard.assigned {
            let assigned = self.with_names(&assigned).await?;
            self.state.lock().assigned = assigned;
        }
        Ok(Duration::from_millis(heard.interval_ms.max(1).unsigned_abs().into()))
    }

    /// Each heartbeat says everything, so each answer has the assignment, and one that is lost does no harm.
    async fn send(&self, epoch: i32) -> Result<Heard, Error> {
        let (topics, owned) = {
            let state = self.state.lock();
            // What it has been given counts as its own already, since it may be taking that up just now.
            let owned = nest(&(&state.owned | &state.assigned), |name, numbers| {
                let id = state.topic_ids.get(name.as_str()).copied().unwrap_or_default();
                TopicPartitions::default().with_topic_id(id.into()).with_partitions(numbers)
            });
            (Some(state.topics.iter().map(|name| topic_name(name)).collect()), owned)
        };
        let Kind::Consumer { instance_id, assignor, rebalance_timeout } = &self.kind else {
            let request = ShareGroupHeartbeatRequest::default()
                .with_group_id(self.coordinator.group())
                .with_member_id(self.member.clone())
                .with_member_epoch(epoch)
                .with_subscribed_topic_names(topics);
            return self.coordinator.ask_once(&request, i16::MAX, |response, _| heard!(response)).await;
        };
        let request = ConsumerGroupHeartbeatRequest::default()
            .with_group_id(self.coordinator.group())
            .with_member_id(self.member.clone())
            .with_member_epoch(epoch)
            .with_instance_id(instance_id.clone())
            .with_rebalance_timeout_ms(millis(*rebalance_timeout))
            .with_subscribed_topic_names(topics)
            .with_server_assignor(assignor.clone())
            .with_topic_partitions(Some(owned));
        self.coordinator.ask_once(&request, i16::MAX, |response, _| heard!(response)).await
    }

    async fn with_names(&self, assigned: &[(Uuid, Vec<i32>)]) -> Result<Partitions, Error> {
        let named = || {
            let (state, mut partitions) = (self.state.lock(), Partitions::new());
            for (id, numbers) in assigned {
                partitions.extend(flat(state.topic_ids.iter().find(|(_, known)| *known == id)?.0, numbers));
            }
            Some(partitions)
        };
        if let Some(partitions) = named() {
            return Ok(partitions);
        }
        let topics = self.state.lock().topics.clone();
        let names = Vec::from_iter(topics.iter().map(String::as_str));
        let metadata = self.coordinator.client.metadata(Some(&names)).await?;
        self.state.lock().topic_ids.extend(metadata.topics.into_iter().map(|(name, topic)| (name, topic.id)));
        named().ok_or_else(|| ResponseError::UnknownTopicId.into())
    }
}
