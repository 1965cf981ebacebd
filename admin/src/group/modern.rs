//! A member of the consumer protocol (KIP-848). It gives up what it must, says so, and then takes up what is new.

use tercet_host::Task;

use super::heartbeats::Heartbeats;
use super::member::{Assignment, Change, await_commit, finish, passes};
use crate::Error;
use crate::client::Coordinator;
use crate::client::consumer_protocol::{Partitions, Topics};

pub struct Modern {
    pub heartbeats: Heartbeats,
    coordinator: Coordinator,
    held: Partitions,
    /// The partitions that it is about to take up, and the request for their offsets.
    taking: Option<(Partitions, Task<Result<Assignment, Error>>)>,
}

impl Modern {
    pub fn new(coordinator: Coordinator, heartbeats: Heartbeats) -> Self {
        Self { heartbeats, coordinator, held: Partitions::new(), taking: None }
    }

    pub fn is_in(&self) -> bool {
        let state = self.heartbeats.state();
        state.epoch > 0 && state.assigned == self.held
    }

    /// `committing` is awaited before a revocation is reported, so that the next owner finds the offsets.
    pub async fn next_change(&mut self, topics: &Topics, committing: &mut Option<Task>) -> Result<Change, Error> {
        loop {
            await_commit(committing).await;
            if self.heartbeats.take_fencing() {
                self.taking = None;
                return Ok(Change::Lost(std::mem::take(&mut self.held)));
            }
            let assigned = self.heartbeats.state().assigned.clone();
            let revoked = &self.held - &assigned;
            if !revoked.is_empty() {
                self.held.retain(|partition| assigned.contains(partition));
                return Ok(Change::Revoked(revoked));
            }
            let new = &assigned - &self.held;
            self.taking.take_if(|(partitions, _)| *partitions != new);
            // It claims them before it reads their offsets. Else they could go to another member and come back meanwhile.
            self.heartbeats.report(topics, &assigned)?;
            if new.is_empty() {
                self.heartbeats.changed().await;
                continue;
            }
            let (_, task) = self.taking.get_or_insert_with(|| {
                let asking = stable_offsets(self.coordinator.clone(), new.clone());
                (new, self.coordinator.client.host().spawn_owned(asking))
            });
            let assignment = tokio::select! {
                biased;
                () = self.heartbeats.changed() => continue,
                assignment = finish(task) => assignment,
            };
            self.taking = None;
            self.held = if assignment.is_ok() { assigned } else { Partitions::new() };
            return assignment.map(Change::Assigned);
        }
    }
}

async fn stable_offsets(coordinator: Coordinator, partitions: Partitions) -> Result<Assignment, Error> {
    loop {
        match coordinator.committed_once(Some(&partitions)).await {
            Ok(offsets) => return Ok(partitions.iter().map(|it| (it.clone(), offsets.get(it).copied())).collect()),
            Err(error) if passes(&error) => coordinator.client.back_off().await,
            Err(error) => return Err(error),
        }
    }
}
