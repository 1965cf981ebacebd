//! The share groups that read from this broker: their sessions, and their state in each partition that it leads.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use kafka_protocol::ResponseError;
use parking_lot::Mutex;
use tercet_coordinator::group::Cluster;
use tercet_coordinator::modern::{Partition, Refusal};
use tercet_coordinator::share::{Acknowledgement, SharePartition, Wanted};
use tercet_host::{Address, Instant, Task};
use tercet_ids::{LeaderEpoch, TopicPartition};

use super::Persister;
use super::led::{Delivered, Led, Turn};
use super::sessions::{SessionKey, Sessions};
use crate::partition::{ReadLimit, Waiter};
use crate::replicas::ReplicaManager;

/// A fetch is limited in records, and most of a larger read would be thrown away.
const READ_BYTES_MAX: usize = 1 << 20;

pub(crate) struct SharePartitionManager {
    persister: Arc<Persister>,
    pub sessions: Mutex<Sessions>,
    /// By group.
    led: Mutex<BTreeMap<String, BTreeMap<Partition, Running>>>,
    /// Of those in `led`, and of those that have left it with writes under way.
    turns: Mutex<BTreeMap<(String, Partition), Weak<Turn>>>,
}

struct Running {
    led: Arc<Led>,
    _task: Task,
}

impl Drop for Running {
    fn drop(&mut self) {
        self.led.fail(self.led.failure().unwrap_or(ResponseError::NotLeaderOrFollower.into()));
    }
}

pub(crate) struct FetchLimits {
    pub records: i64,
    pub batch_size: i64,
    pub is_exact: bool,
    pub min_bytes: usize,
    pub max_bytes: usize,
    pub deadline: Instant,
}

impl SharePartitionManager {
    pub fn new(persister: Arc<Persister>) -> Self {
        Self { persister, sessions: Mutex::default(), led: Mutex::default(), turns: Mutex::default() }
    }

    /// Forgets the partitions that are no longer led here, or are led in another epoch.
    pub fn follow_leadership(&self) {
        let is_current = |&partition: &Partition, it: &mut Running| {
            self.leadership(partition).is_ok_and(|(_, epoch)| epoch == it.led.leader_epoch)
        };
        self.led.lock().values_mut().for_each(|of_group| of_group.retain(is_current));
    }

    pub fn stop(&self) {
        self.led.lock().clear();
    }

    fn leadership(&self, (topic_id, number): Partition) -> Result<(TopicPartition, LeaderEpoch), ResponseError> {
        let (context, image) = (&self.persister.context, self.persister.context.image());
        let topic = image.topic_by_id(topic_id).ok_or(ResponseError::UnknownTopicId)?;
        let state = topic.partition(number).ok_or(ResponseError::UnknownTopicOrPartition)?;
        if state.leader != Some(context.id) {
            return Err(ResponseError::NotLeaderOrFollower);
        }
        Ok((TopicPartition::new(&topic.name, number), state.leader_epoch))
    }

    fn get(&self, group: &str, partition: Partition) -> Option<Arc<Led>> {
        Some(self.led.lock().get(group)?.get(&partition)?.led.clone())
    }

    /// One that has failed is loaded again.
    fn open(&self, replicas: &ReplicaManager, group: &str, partition: Partition) -> Result<Arc<Led>, Refusal> {
        if let Some(led) = self.get(group, partition).filter(|led| led.failure().is_none()) {
            return Ok(led);
        }
        let (name, leader_epoch) = self.leadership(partition)?;
        let replica = replicas.partition(&name).map_err(ResponseError::from)?;
        let led = Arc::new(Led::new(group, replica, leader_epoch, self.persister.clone()));
        let turn = {
            let mut turns = self.turns.lock();
            let known = turns.entry((group.to_owned(), partition)).or_default();
            let turn = known.upgrade().unwrap_or_default();
            *known = Arc::downgrade(&turn);
            turn
        };
        let running = Running { led: led.clone(), _task: replicas.host.spawn_owned(led.clone().run(turn)) };
        self.led.lock().entry(group.to_owned()).or_default().insert(partition, running);
        Ok(led)
    }

    /// An outcome for each partition. The earlier ones are served first.
    pub async fn fetch(
        &self,
        replicas: &ReplicaManager,
        key: &SessionKey,
        partitions: &[Partition],
        limits: FetchLimits,
    ) -> Vec<Result<Delivered, Refusal>> {
        let opened = Vec::from_iter(partitions.iter().map(|&partition| self.open(replicas, &key.group, partition)));
        let (waiter, member) = (Waiter::new(), Arc::from(key.member.as_str()));
        opened.iter().flatten().for_each(|led| led.watch(&waiter));
        let mut may_wait = limits.records > 0 && opened.iter().any(Result::is_ok);
        loop {
            let settings = replicas.group_settings(&key.group).delivery;
            let limit =
                |left: usize| ReadLimit { max_bytes: left.min(READ_BYTES_MAX), at_least_one: left == limits.max_bytes };
            let ready = || {
                opened
                    .iter()
                    .flatten()
                    .map(|led| led.bytes_ready(limit(limits.max_bytes), &settings))
                    .fold(0, usize::saturating_add)
            };
            may_wait &= opened.iter().flatten().all(|led| led.failure().is_none());
            if !may_wait
                || limits.min_bytes <= 1
                || ready() >= limits.min_bytes.min(limits.max_bytes).min(READ_BYTES_MAX / 2)
            {
                let FetchLimits { records, batch_size, is_exact, max_bytes: mut bytes_left, .. } = limits;
                let mut wanted = Wanted { member: &member, records, batch_size, is_exact };
                let mut has_news = false;
                let outcomes = Vec::from_iter(opened.iter().map(|led| {
                    let led = led.as_ref().map_err(Refusal::clone)?;
                    if wanted.records <= 0 {
                        return Ok(Delivered::default());
                    }
                    let delivered =
                        led.fetch(&wanted, limit(bytes_left), &settings).inspect_err(|_| has_news = true)?;
                    wanted.records -=
                        delivered.acquired.iter().map(|it| it.offsets.end - it.offsets.start).sum::<i64>();
                    bytes_left = bytes_left.saturating_sub(delivered.records.len());
                    has_news |= !delivered.acquired.is_empty();
                    Ok(delivered)
                }));
                if has_news || !may_wait {
                    return outcomes;
                }
            }
            may_wait = replicas.host.timeout_at(limits.deadline, waiter.woken()).await.is_ok();
        }
    }

    /// It is carried out even if the result is not awaited.
    pub fn acknowledge(
        &self,
        key: &SessionKey,
        partition: Partition,
        all: &[Acknowledgement],
    ) -> impl Future<Output = Result<(), Refusal>> + use<> {
        let led = self.get(&key.group, partition).ok_or(ResponseError::UnknownTopicOrPartition);
        let begun = led.map(|led| led.acknowledge(&key.member, all));
        async move { begun?.await }
    }

    /// Releases all that the member holds.
    pub fn close(&self, key: &SessionKey) {
        let (was_last, mut all) = (self.sessions.lock().close(key), self.led.lock());
        for Running { led, .. } in all.get(&key.group).into_iter().flat_map(BTreeMap::values) {
            led.release(|member, _| member == key.member, "their member went away in their last attempt");
        }
        // An operator may now change the group's offsets.
        if was_last {
            all.remove(&key.group);
            self.turns.lock().retain(|_, turn| turn.strong_count() > 0);
        }
    }

    pub fn disconnected(&self, peer: &Address) {
        let keys = self.sessions.lock().opened_by(peer);
        keys.iter().for_each(|key| self.close(key));
    }

    /// Looks at each group in each partition that has loaded.
    pub fn each<R>(&self, mut look: impl FnMut(&str, &TopicPartition, &SharePartition) -> R) -> Vec<R> {
        let all = self.led.lock();
        let all = all.iter().flat_map(|(group, led)| led.values().map(move |it| (group, &it.led)));
        all.filter_map(|(group, led)| led.with(|partition| look(group, &led.replica.name, partition))).collect()
    }
}
