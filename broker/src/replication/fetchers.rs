//! Keeps one fetcher running for each leader that this broker follows.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tercet_host::{Address, Task};
use tercet_ids::{BrokerId, LeaderEpoch};

use super::Key;
use super::fetcher::Fetcher;
use crate::partition::Partition;
use crate::replicas::ReplicaManager;

#[derive(Default)]
pub(crate) struct Fetchers(Mutex<Running>);

#[derive(Default)]
struct Running {
    stopped: bool,
    by_leader: BTreeMap<BrokerId, (Job, Task)>,
}

/// What a fetcher was started for. When any of it changes, the fetcher is replaced, which drops
/// the reply on its way and spares a new partition the wait for a parked fetch.
#[derive(PartialEq)]
struct Job {
    address: Address,
    epochs: BTreeMap<Key, LeaderEpoch>,
    /// Only an active broker's fetch gets it into the ISR.
    active: bool,
}

impl Fetchers {
    /// Brings the fetchers in line with the replicas' roles and the stalls in force.
    pub fn assign(&self, replicas: &ReplicaManager) {
        let image = replicas.image();
        let mut wanted: BTreeMap<BrokerId, BTreeMap<Key, (LeaderEpoch, Arc<Partition>)>> = BTreeMap::new();
        for partition in replicas.partitions() {
            if let Some((leader, epoch)) = partition.followed()
                && !replicas.faults.lock().stalls(&partition.name, epoch)
            {
                let key = (partition.topic_id, partition.name.partition);
                wanted.entry(leader).or_default().insert(key, (epoch, partition));
            }
        }

        let running = &mut *self.0.lock();
        running.by_leader.retain(|leader, _| wanted.contains_key(leader));
        for (leader, partitions) in wanted {
            let Some(registration) = image.brokers.get(&leader).filter(|_| !running.stopped) else { continue };
            let job = Job {
                address: registration.rpc_address.clone(),
                epochs: partitions.iter().map(|(&key, (epoch, _))| (key, *epoch)).collect(),
                active: image.is_active(replicas.id),
            };
            if running.by_leader.get(&leader).is_none_or(|(current, _)| *current != job) {
                let partitions = partitions.into_iter().map(|(key, (_, partition))| (key, partition));
                let fetcher = Fetcher::new(replicas.context.clone(), leader, job.address.clone(), partitions);
                running.by_leader.insert(leader, (job, replicas.host.spawn_owned(fetcher.run())));
            }
        }
    }

    /// Ends all fetching for good.
    pub fn stop(&self) {
        *self.0.lock() = Running { stopped: true, by_leader: BTreeMap::new() };
    }
}
