//! Being a member of a group, by either protocol, and committing as one.

use std::collections::BTreeMap;
use std::future::pending;
use std::time::Duration;

use tercet_host::Task;
use tercet_ids::TopicPartition;

use super::classic::Classic;
use super::classic_session::Session;
use super::heartbeats::{Heartbeats, Kind};
use super::modern::Modern;
use super::{GroupConfig, GroupProtocol};
use crate::client::consumer_protocol::{Partitions, Topics};
use crate::client::{Coordinator, Generation};
use crate::{Client, Committed, Error, GroupOffsets};

/// How long a commit in the background may hold up a rebalance, and a commit or a farewell the end.
pub const PATIENCE: Duration = Duration::from_secs(5);

/// Partitions, each with what the group has committed for it.
pub type Assignment = BTreeMap<TopicPartition, Option<Committed>>;

pub struct Member {
    coordinator: Coordinator,
    instance_id: Option<String>,
    topics: Topics,
    protocol: Protocol,
    /// Commits go one after another, so that an older one cannot overwrite a newer.
    committing: Option<Task>,
}

enum Protocol {
    Classic(Box<Classic>),
    Modern(Modern),
}

pub enum Change {
    /// Beside those that it has.
    Assigned(Assignment),
    /// They are to be committed and given up, before the next wait.
    Revoked(Partitions),
    /// The group has gone on without this member, so others may have them already.
    Lost(Partitions),
}

impl Member {
    pub fn new(client: &Client, config: &GroupConfig) -> Self {
        let (coordinator, instance_id) = (Coordinator::new(&client.detached(), &config.group), &config.instance_id);
        let protocol = match &config.protocol {
            GroupProtocol::Classic(assignors) => {
                Protocol::Classic(Box::new(Classic::new(Session::new(coordinator.clone(), config, assignors))))
            }
            GroupProtocol::Consumer { assignor } => {
                let kind = Kind::Consumer {
                    instance_id: instance_id.clone().map(Into::into),
                    assignor: assignor.clone().map(Into::into),
                    rebalance_timeout: config.rebalance_timeout,
                };
                Protocol::Modern(Modern::new(coordinator.clone(), Heartbeats::new(coordinator.clone(), kind)))
            }
        };
        Self { coordinator, instance_id: instance_id.clone(), topics: Topics::new(), protocol, committing: None }
    }

    pub fn subscribe(&mut self, topics: Topics) {
        self.topics = topics;
    }

    /// `None` during a rebalance.
    pub fn generation(&self) -> Option<Generation> {
        self.last_generation().filter(|_| match &self.protocol {
            Protocol::Classic(member) => member.is_in(),
            Protocol::Modern(member) => member.is_in(),
        })
    }

    fn last_generation(&self) -> Option<Generation> {
        match &self.protocol {
            Protocol::Classic(member) => member.generation(),
            Protocol::Modern(Modern { heartbeats, .. }) => {
                let (id, instance) = (heartbeats.state().epoch, self.instance_id.clone().map(Into::into));
                Some(Generation { id, member: heartbeats.member(), instance })
            }
        }
    }

    pub fn last_error(&self) -> Option<Error> {
        match &self.protocol {
            Protocol::Classic(member) => member.session.last_error(),
            Protocol::Modern(member) => member.heartbeats.state().last_error.clone(),
        }
    }

    /// After an error the member has no partitions. Dropping the future loses nothing.
    pub async fn next_change(&mut self) -> Result<Change, Error> {
        match &mut self.protocol {
            Protocol::Classic(member) => member.next_change(&self.topics, &mut self.committing).await,
            Protocol::Modern(member) => member.next_change(&self.topics, &mut self.committing).await,
        }
    }

    pub async fn commit(&mut self, offsets: &GroupOffsets) -> Result<(), Error> {
        await_commit(&mut self.committing).await;
        match self.last_generation() {
            Some(generation) => self.coordinator.commit(&generation, offsets).await,
            None => Ok(()),
        }
    }

    pub fn is_committing(&self) -> bool {
        self.committing.as_ref().is_some_and(|task| !task.is_finished())
    }

    /// Commits in the background. If that fails, the next commit makes up for it, or the records are read again.
    pub fn start_commit(&mut self, offsets: GroupOffsets) {
        let Some(generation) = self.last_generation() else { return };
        let (coordinator, earlier) = (self.coordinator.clone(), self.committing.take());
        self.committing = Some(self.coordinator.client.host().spawn_owned(async move {
            if let Some(earlier) = earlier {
                let _ = earlier.await;
            }
            let _ = coordinator.client.host().timeout(PATIENCE, coordinator.commit(&generation, &offsets)).await;
        }));
    }

    /// Tells the coordinator, so that the others need not wait for the session to expire.
    pub async fn leave(&mut self) -> Result<(), Error> {
        match &mut self.protocol {
            Protocol::Classic(member) => member.leave().await,
            Protocol::Modern(member) => member.heartbeats.leave().await,
        }
    }
}

pub async fn await_commit(committing: &mut Option<Task>) {
    if let Some(task) = committing {
        finish(task).await;
        *committing = None;
    }
}

/// A task fails only when its host is killed, and then nothing more is to happen.
pub async fn finish<T>(task: &mut Task<T>) -> T {
    match task.await {
        Ok(output) => output,
        Err(_) => pending().await,
    }
}

pub fn passes(error: &Error) -> bool {
    error.is_retriable() || matches!(error, Error::TimedOut { .. })
}
