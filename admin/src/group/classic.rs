//! A member of the classic protocol: out, joining or in. Requests run as tasks, so a wait may be dropped.

use std::collections::VecDeque;

use tercet_host::Task;

use super::classic_session::{Joined, Session};
use super::member::{Change, await_commit, finish};
use crate::Error;
use crate::client::Generation;
use crate::client::consumer_protocol::{Partitions, Topics};

pub struct Classic {
    pub session: Session,
    /// The topics of the latest join.
    joined_with: Topics,
    phase: Phase,
    /// The last one that was joined. It outlasts the assignment, for the commit that ends it.
    generation: Option<Generation>,
    held: Partitions,
    untold: VecDeque<Change>,
    /// Sends heartbeats while it is out, since a member that kept partitions may be busy with their records.
    between_joins: Option<Task>,
}

enum Phase {
    Out,
    /// Each of these ends with a task that sends heartbeats until a poll finds that it has ended.
    Joining(Task<Result<(Joined, Task), Error>>),
    In(Task<Result<Task, Error>>),
}

impl Classic {
    pub fn new(session: Session) -> Self {
        let (joined_with, held, untold, between_joins) = Default::default();
        Self { session, joined_with, phase: Phase::Out, generation: None, held, untold, between_joins }
    }

    /// As in Java, a member that was busy while it joined again commits what it kept in the new generation.
    pub fn generation(&self) -> Option<Generation> {
        self.session.kept_into().or_else(|| self.generation.clone())
    }

    pub fn is_in(&self) -> bool {
        matches!(self.phase, Phase::In(_))
    }

    /// `committing` is awaited before joining, so that whoever gets a partition next finds its offset.
    pub async fn next_change(&mut self, topics: &Topics, committing: &mut Option<Task>) -> Result<Change, Error> {
        let host = self.session.coordinator.client.host().clone();
        loop {
            if let Some(change) = self.untold.pop_front() {
                return Ok(change);
            }
            match &mut self.phase {
                Phase::Out => {
                    await_commit(committing).await;
                    (self.joined_with, self.between_joins) = (topics.clone(), None);
                    let (session, topics) = (self.session.clone(), topics.clone());
                    self.phase = Phase::Joining(host.spawn_owned(async move {
                        let joined = session.join(&topics).await?;
                        let heartbeats = session.stay_until_polled(joined.generation.clone());
                        Ok((joined, heartbeats))
                    }));
                }
                Phase::Joining(joining) => {
                    let joined = finish(joining).await;
                    self.phase = Phase::Out;
                    let (Joined { generation, mut assignment, kept, shared_out }, heartbeats) =
                        joined.inspect_err(|_| self.fail())?;
                    self.generation = Some(generation.clone());
                    let all = Partitions::from_iter(assignment.keys().cloned());
                    let revoked = &std::mem::replace(&mut self.held, all) - &(&kept & &self.held);
                    assignment.retain(|partition, _| !kept.contains(partition));
                    // The partitions that it gives up are handed on in another round.
                    if kept.is_subset(&self.held) {
                        let session = self.session.clone();
                        self.phase = Phase::In(host.spawn_owned(async move {
                            session.stay(&generation, &shared_out).await?;
                            Ok(session.stay_until_polled(generation))
                        }));
                    } else {
                        self.between_joins = Some(heartbeats);
                    }
                    self.untold.extend((!revoked.is_empty()).then_some(Change::Revoked(revoked)));
                    self.untold.push_back(Change::Assigned(assignment));
                }
                Phase::In(staying) => {
                    let ended = if *topics == self.joined_with { finish(staying).await.map(Some) } else { Ok(None) };
                    self.phase = Phase::Out;
                    self.between_joins = ended.inspect_err(|_| self.fail())?;
                    if !self.session.keeps_partitions() {
                        return Ok(Change::Revoked(std::mem::take(&mut self.held)));
                    }
                }
            }
        }
    }

    fn fail(&mut self) {
        self.held.clear();
        self.session.forget_partitions();
    }

    pub async fn leave(&mut self) -> Result<(), Error> {
        (self.phase, self.between_joins) = (Phase::Out, None);
        self.session.leave().await
    }
}
