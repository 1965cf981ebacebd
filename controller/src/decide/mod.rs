//! The controller's rules, as plain functions that add records to a [`Draft`].
//!
//! Nothing here waits, or reads a clock: time and randomness arrive as arguments.

pub mod brokers;
mod checks;
pub mod configs;
pub mod isr;
pub mod leaders;
pub mod more_partitions;
pub mod mutations;
mod partition;
mod placement;
pub mod reassign;
pub mod security;
pub mod sessions;
#[cfg(test)]
mod tests;
pub mod topics;

use std::sync::Arc;

use tercet_ids::{Uuid, Warp};
use tercet_proto::events::EventKind;
use tercet_proto::metadata::{ConfigResource, Image, Partition, Record};
use tercet_settings::{Layers, StaticSettings, initial_cluster_configs};

/// Decisions that are not yet committed. Each sees the image as the ones before it left it.
pub struct Draft<'a> {
    /// Its offset is still that of the last commit.
    image: Arc<Image>,
    fixed: &'a StaticSettings,
    records: Vec<Record>,
    news: Vec<(EventKind, String)>,
    needs_quorum: bool,
    allowance: Option<mutations::Allowance>,
}

/// What to commit, and the events to emit once that is done.
pub struct Decided {
    pub records: Vec<Record>,
    pub news: Vec<(EventKind, String)>,
    /// Even with no records, the answers must wait until a majority confirms this controller.
    pub needs_quorum: bool,
}

impl<'a> Draft<'a> {
    pub fn new(image: Arc<Image>, fixed: &'a StaticSettings) -> Self {
        Self { image, fixed, records: Vec::new(), news: Vec::new(), needs_quorum: false, allowance: None }
    }

    pub fn settings(&self) -> Layers<'_> {
        self.image.settings(self.fixed, None)
    }

    pub fn finish(self) -> Decided {
        Decided { needs_quorum: self.needs_quorum || !self.records.is_empty(), records: self.records, news: self.news }
    }

    /// An offset that a node reaches exactly when it has applied this draft.
    fn offset(&self) -> u64 {
        self.image.offset + 1
    }

    /// As [`Draft::offset`], for a draft that may stay empty.
    fn offset_so_far(&self) -> u64 {
        self.image.offset + u64::from(!self.records.is_empty())
    }

    fn record(&mut self, record: Record) {
        Arc::make_mut(&mut self.image).apply(&record);
        self.records.push(record);
    }

    /// Changes one partition that a request names.
    fn change_named(&mut self, topic: &str, number: i32, change: &partition::Change, cause: &str) -> Option<Partition> {
        let found = self.image.topics.get(topic)?;
        let (id, old, policy) = (found.id, found.partition(number)?.clone(), self.policy(found));
        Some(self.change_partition((id, topic), number, &old, change, policy, cause)).filter(|new| *new != old)
    }

    fn tell(&mut self, kind: EventKind, cause: impl Into<String>) {
        self.news.push((kind, cause.into()));
    }
}

/// Gives a new cluster its id and first settings.
pub fn found_cluster(draft: &mut Draft<'_>, id: Uuid, log_id: Uuid) {
    if draft.image.cluster_id.is_none() {
        draft.record(Record::Cluster { id, log_id });
        let configs = initial_cluster_configs(draft.fixed);
        draft.record(Record::Configs { resource: ConfigResource::Cluster, configs });
    }
}

/// Ages what is stored, unless this very warp is committed already. Returns an offset that includes it.
pub fn warp(draft: &mut Draft<'_>, warp: Warp) -> u64 {
    if warp.by_ms <= 0 || draft.image.warps.0.contains(&warp) {
        return draft.offset_so_far();
    }
    draft.record(Record::Warp(warp));
    draft.tell(EventKind::Warped { by_ms: warp.by_ms }, "");
    draft.offset()
}
