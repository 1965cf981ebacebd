//! Being a member of a group: out, joining or in. Requests run as tasks, so a wait may be dropped.

use std::future::pending;
use std::time::Duration;

use tercet_host::{Host, Task};

use super::GroupConfig;
use super::session::{Assignment, Joined, Session};
use crate::client::Generation;
use crate::client::consumer_protocol::Topics;
use crate::{Client, Error, GroupOffsets};

/// How long a commit in the background may hold up a rebalance, and a commit or a farewell the end.
pub const PATIENCE: Duration = Duration::from_secs(5);

pub struct Member {
    host: Host,
    session: Session,
    topics: Topics,
    /// The topics of the latest join.
    joined_with: Topics,
    phase: Phase,
    /// The last one that was joined. It outlasts the assignment, for the commit that ends it.
    generation: Option<Generation>,
    /// Commits go one after another, so that an older one cannot overwrite a newer.
    committing: Option<Task>,
}

enum Phase {
    Out,
    Joining(Task<Result<Joined, Error>>),
    In(Task<Result<(), Error>>),
}

pub enum Change {
    Assigned(Assignment),
    /// Every partition is to be given up. The next wait joins again.
    Revoked,
}

impl Member {
    pub fn new(client: &Client, config: &GroupConfig) -> Self {
        Self {
            host: client.host().clone(),
            session: Session::new(&client.detached(), config),
            topics: Topics::new(),
            joined_with: Topics::new(),
            phase: Phase::Out,
            generation: None,
            committing: None,
        }
    }

    pub fn subscribe(&mut self, topics: Topics) {
        self.topics = topics;
    }

    pub fn generation(&self) -> Option<&Generation> {
        self.generation.as_ref().filter(|_| matches!(self.phase, Phase::In(_)))
    }

    pub fn last_error(&self) -> Option<Error> {
        self.session.last_error()
    }

    /// After an error the member is out, and has no partitions.
    pub async fn next_change(&mut self) -> Result<Change, Error> {
        loop {
            match &mut self.phase {
                Phase::Out => {
                    self.await_commit().await;
                    self.joined_with = self.topics.clone();
                    let (session, topics) = (self.session.clone(), self.topics.clone());
                    self.phase = Phase::Joining(self.host.spawn_owned(async move { session.join(&topics).await }));
                }
                Phase::Joining(joining) => {
                    let joined = finish(joining).await;
                    self.phase = Phase::Out;
                    let Joined { generation, assignment, shared_out } = joined?;
                    self.generation = Some(generation.clone());
                    let session = self.session.clone();
                    let staying = async move { session.stay(&generation, &shared_out).await };
                    self.phase = Phase::In(self.host.spawn_owned(staying));
                    return Ok(Change::Assigned(assignment));
                }
                Phase::In(staying) => {
                    let ended = if self.topics == self.joined_with { finish(staying).await } else { Ok(()) };
                    self.phase = Phase::Out;
                    return ended.map(|()| Change::Revoked);
                }
            }
        }
    }

    pub async fn commit(&mut self, offsets: &GroupOffsets) -> Result<(), Error> {
        self.await_commit().await;
        match &self.generation {
            Some(generation) => self.session.coordinator.commit(generation, offsets).await,
            None => Ok(()),
        }
    }

    pub fn is_committing(&self) -> bool {
        self.committing.as_ref().is_some_and(|task| !task.is_finished())
    }

    /// Commits in the background. If that fails, the next commit makes up for it, or the records are read again.
    pub fn start_commit(&mut self, offsets: GroupOffsets) {
        let Some(generation) = self.generation.clone() else { return };
        let (host, coordinator, earlier) =
            (self.host.clone(), self.session.coordinator.clone(), self.committing.take());
        self.committing = Some(self.host.spawn_owned(async move {
            if let Some(earlier) = earlier {
                let _ = earlier.await;
            }
            let _ = host.timeout(PATIENCE, coordinator.commit(&generation, &offsets)).await;
        }));
    }

    async fn await_commit(&mut self) {
        if let Some(committing) = &mut self.committing {
            finish(committing).await;
            self.committing = None;
        }
    }

    /// Tells the coordinator, so that the others need not wait for the session to expire.
    pub async fn leave(&mut self) -> Result<(), Error> {
        self.phase = Phase::Out;
        self.session.leave().await
    }
}

/// A task fails only when its host is killed, and then nothing more is to happen.
async fn finish<T>(task: &mut Task<T>) -> T {
    match task.await {
        Ok(output) => output,
        Err(_) => pending().await,
    }
}
