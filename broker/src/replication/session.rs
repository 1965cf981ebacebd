//! What a leader remembers of one follower between its fetches.
//!
//! A fetch looks only at the partitions where something is going on, so a thousand idle ones do not
//! slow a busy one. A sweep now and then takes a fetch as proof of life for the rest.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;
use tercet_host::Instant;
use tercet_ids::{Offset, TopicPartition};
use tercet_proto::pb;

use super::{Key, Sweeps, messages};
use crate::partition::{FollowerId, LeaderReply, Partition, PartitionError, Position, ReadLimit, Waiter, Wake};
use crate::replicas::ReplicaManager;

/// Keeps a reply within what a call can carry, whatever the follower's settings.
const REPLY_BYTES_MAX: usize = 24 << 20;

const THROTTLED_STEPS_PER_SECOND: usize = 4;

#[derive(Default)]
pub(super) struct Session {
    pub next_sequence: u64,
    entries: BTreeMap<Key, Entry>,
    /// The entries that a fetch must look at.
    unsettled: BTreeSet<Key>,
    /// Where a fetch starts: at the partition that the last had no room for, so that none starves.
    first: Key,
    changes: Arc<Changes>,
    sweeps: Sweeps,
}

struct Entry {
    partition: Option<Arc<Partition>>,
    position: Position,
    log_start: Offset,
    /// The log start and high watermark that the follower was last sent.
    told: Option<(Offset, Offset)>,
    watcher: Arc<Watcher>,
}

#[derive(Default)]
struct Changes {
    keys: Mutex<BTreeSet<Key>>,
    waiter: Waiter,
}

struct Watcher(Key, Arc<Changes>);

impl Wake for Watcher {
    fn wake(&self) {
        let Self(key, changes) = self;
        changes.keys.lock().insert(*key);
        changes.waiter.wake();
    }
}

/// What a session has to say at one moment.
#[derive(Default)]
pub(super) struct Updates {
    pub replies: Vec<(Key, Result<LeaderReply, PartitionError>)>,
    pub record_bytes: usize,
    /// There is an error or a divergence, which the follower must hear at once.
    pub urgent: bool,
    /// How many of the bytes count against the throttle, and its rate.
    pub throttled: Option<(usize, u64)>,
    /// Records are being held back until then.
    pub held_until: Option<Instant>,
    passed_over: Option<Key>,
}

impl Session {
    /// Takes in a fetch as it arrives.
    pub fn update(&mut self, replicas: &ReplicaManager, follower: FollowerId, request: &pb::FetchRequest) {
        self.next_sequence = request.sequence + 1;
        for gone in &request.forgotten {
            self.entries.remove(&messages::key(&gone.topic_id, gone.partition));
        }
        for listed in &request.partitions {
            let (key, position) =
                (messages::key(&listed.topic_id, listed.partition), messages::decode_position(listed));
            let entry = self.entries.entry(key).or_insert_with(|| {
                let watcher = Arc::new(Watcher(key, self.changes.clone()));
                Entry { partition: None, position, log_start: Offset(0), told: None, watcher }
            });
            (entry.position, entry.log_start) = (position, Offset(listed.log_start_offset));
            self.unsettled.insert(key);
        }
        self.take_changes();
        // A follower may know of a partition before its leader does.
        for &key in &self.unsettled {
            if let Some(entry) = self.entries.get_mut(&key).filter(|entry| entry.partition.is_none()) {
                entry.partition = hosted(replicas, key).inspect(|partition| partition.watch_appends(&entry.watcher));
            }
        }
        let record = |entry: &Entry| {
            entry.partition.iter().for_each(|it| it.record_fetch(follower, entry.position, entry.log_start));
        };
        match self.sweeps.is_due(replicas.host.now(), &replicas.settings()) {
            true => self.entries.values().for_each(record),
            false => self.unsettled.iter().filter_map(|key| self.entries.get(key)).for_each(record),
        }
    }

    pub async fn changed(&self) {
        self.changes.waiter.woken().await;
    }

    fn take_changes(&mut self) {
        self.unsettled.extend(std::mem::take(&mut *self.changes.keys.lock()));
    }

    pub fn read(&mut self, replicas: &ReplicaManager, follower: FollowerId, request: &pb::FetchRequest) -> Updates {
        self.take_changes();
        let mut updates = Updates::default();
        let reply_bytes_max = (request.max_bytes as usize).min(REPLY_BYTES_MAX);
        for &key in self.unsettled.range(self.first..).chain(self.unsettled.range(..self.first)) {
            let Some(entry) = self.entries.get(&key) else { continue };
            let room = reply_bytes_max.saturating_sub(updates.record_bytes);
            let max_bytes = room.min(request.partition_max_bytes as usize);
            let mut limit = ReadLimit { max_bytes, at_least_one: updates.record_bytes == 0 };
            let throttled = entry.partition.as_ref().and_then(|partition| partition.leader_throttled(follower.broker));
            if let Some(throttled) = throttled.filter(|throttled| !throttled.in_sync) {
                // In small steps, so that even a short log is seen to copy slowly.
                let step = (throttled.rate as usize / THROTTLED_STEPS_PER_SECOND)
                    .saturating_sub(updates.throttled.map_or(0, |it| it.0));
                updates.held_until = replicas.leader_throttle.held_until(throttled.rate, replicas.host.now());
                limit = updates
                    .held_until
                    .map_or(ReadLimit { max_bytes: max_bytes.min(step), ..limit }, |_| ReadLimit::NOTHING);
            }
            let reply = entry.read(follower, limit);
            match &reply {
                Ok(LeaderReply::Fetched(fetched)) if fetched.diverging.is_none() => {
                    let is_held = throttled.is_some_and(|it| !it.in_sync) && updates.held_until.is_some();
                    if fetched.records.is_empty() && !limit.at_least_one && !is_held && entry.is_behind() {
                        updates.passed_over.get_or_insert(key);
                    }
                    if fetched.records.is_empty() && entry.told == Some((fetched.log_start, fetched.high_watermark)) {
                        continue;
                    }
                    updates.record_bytes += fetched.record_bytes();
                    if let Some(throttled) = throttled.filter(|_| !fetched.records.is_empty()) {
                        updates.throttled.get_or_insert((0, throttled.rate)).0 += fetched.record_bytes();
                    }
                }
                _ => updates.urgent = true,
            }
            updates.replies.push((key, reply));
        }
        updates
    }

    pub fn tell(&mut self, follower: FollowerId, updates: Updates) -> Vec<pb::FetchedPartition> {
        self.first = updates.passed_over.unwrap_or(self.first);
        let tell = |(key, reply)| {
            if let Some(entry) = self.entries.get_mut(&key) {
                entry.told = match &reply {
                    Ok(LeaderReply::Fetched(it)) if it.diverging.is_none() => Some((it.log_start, it.high_watermark)),
                    _ => None,
                };
            }
            messages::encode_reply(key, reply)
        };
        let told = updates.replies.into_iter().map(tell).collect();
        self.unsettled.retain(|key| self.entries.get(key).is_some_and(|entry| !entry.is_settled(follower)));
        told
    }
}

impl Entry {
    fn is_behind(&self) -> bool {
        self.partition.as_ref().is_some_and(|it| it.read_log(|log| self.position.offset < log.log_end()))
    }

    fn is_settled(&self, follower: FollowerId) -> bool {
        let is_level = |partition: &Arc<Partition>| partition.is_level(follower.broker, self.position.offset);
        self.told.is_some() && self.partition.as_ref().is_some_and(is_level)
    }

    fn read(&self, follower: FollowerId, limit: ReadLimit) -> Result<LeaderReply, PartitionError> {
        let partition = self.partition.as_ref().ok_or(PartitionError::UnknownPartition)?;
        match partition.read_for_follower(follower, self.position, limit) {
            Err(PartitionError::OffsetOutOfRange) => Ok(partition
                .read_log(|log| LeaderReply::OutOfRange { log_start: log.log_start(), log_end: log.log_end() })),
            read => read.map(LeaderReply::Fetched),
        }
    }
}

pub(super) fn hosted(replicas: &ReplicaManager, (topic_id, number): Key) -> Option<Arc<Partition>> {
    let name = TopicPartition::new(replicas.image().topic_names.get(&topic_id)?, number);
    replicas.partition(&name).ok().filter(|partition| partition.topic_id == topic_id)
}
