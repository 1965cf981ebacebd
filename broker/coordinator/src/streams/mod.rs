//! Streams groups (KIP-1071): the coordinator knows the application's topology, and assigns its tasks.

mod assignor;
mod group;
mod records;
mod topology;

pub use group::{Heartbeat, Hosted, Outcome, Status, Streams};
pub use records::{CopartitionGroup, Endpoint, KeyValue, Member, Subtopology, TopicInfo, Topology};
pub use topology::Configured;

use crate::modern;

pub(crate) type StreamsGroup = modern::ModernGroup<Streams>;
pub type Stored = modern::Stored<Streams>;

/// The work on one partition of each of a subtopology's sources.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Task {
    pub role: Role,
    pub subtopology: String,
    pub partition: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Active,
    /// It only keeps a copy of the task's stores.
    Standby,
}

impl Task {
    fn in_role(&self, role: Role) -> Self {
        Self { role, ..self.clone() }
    }

    /// The partitions of each subtopology among those of `tasks` that have this role. `tasks` are sorted.
    pub fn by_subtopology<'a>(tasks: impl IntoIterator<Item = &'a Self>, role: Role) -> Vec<(String, Vec<i32>)> {
        let tasks = Vec::from_iter(tasks.into_iter().filter(|task| task.role == role));
        let runs = tasks.chunk_by(|left, right| left.subtopology == right.subtopology);
        runs.map(|run| (run[0].subtopology.clone(), run.iter().map(|task| task.partition).collect())).collect()
    }
}
