//! The follower's side: one long poll after another to one leader, for all that it leads.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tercet_host::{Address, Instant};
use tercet_ids::{BrokerEpoch, BrokerId, Offset};
use tercet_proto::{pb, rpc};
use tercet_settings::BrokerSettings;

use super::{Key, Sweeps, messages};
use crate::partition::{Context, FollowOutcome, Partition, Position};

pub(super) struct Fetcher {
    context: Arc<Context>,
    leader: BrokerId,
    address: Address,
    followed: BTreeMap<Key, Followed>,
    /// Those that were just answered or are resting. A sweep finds any other whose log start has moved.
    unsettled: BTreeSet<Key>,
    sweeps: Sweeps,
    session_id: u64,
    sequence: u64,
}

struct Followed {
    partition: Arc<Partition>,
    /// The position and log start that the leader's session holds, if the partition is in it.
    sent: Option<(Position, Offset)>,
    resting_until: Option<Instant>,
}

impl Fetcher {
    pub fn new(
        context: Arc<Context>,
        leader: BrokerId,
        address: Address,
        partitions: impl Iterator<Item = (Key, Arc<Partition>)>,
    ) -> Self {
        let follow = |(key, partition)| (key, Followed { partition, sent: None, resting_until: None });
        let (followed, unsettled, sweeps) = (partitions.map(follow).collect(), BTreeSet::new(), Sweeps::default());
        Self { context, leader, address, followed, unsettled, sweeps, session_id: 0, sequence: 0 }
    }

    pub async fn run(mut self) {
        let host = self.context.host.clone();
        self.open_session();
        loop {
            let settings = self.context.settings();
            let request = self.next_request(&settings);
            let limit = settings.replica_fetch_wait_max + settings.replica_socket_timeout;
            match rpc::call(&host, &self.address, &request, limit).await {
                Ok(response) if !response.session_lost => {
                    self.sequence += 1;
                    let rest_until = host.now() + settings.replica_fetch_backoff;
                    response.partitions.into_iter().for_each(|reply| self.handle(reply, rest_until));
                }
                failed => {
                    tracing::debug!(error = ?failed.err(), "the fetch session with broker {} ended", self.leader);
                    self.open_session();
                    host.sleep(settings.replica_fetch_backoff).await;
                }
            }
        }
    }

    fn open_session(&mut self) {
        (self.session_id, self.sequence) = (u64::from_be_bytes(self.context.host.random_bytes()), 0);
        self.followed.values_mut().for_each(|followed| followed.sent = None);
    }

    fn next_request(&mut self, settings: &BrokerSettings) -> pb::FetchRequest {
        let now = self.context.host.now();
        let (mut partitions, mut forgotten) = (Vec::new(), Vec::new());
        let mut wait = settings.replica_fetch_wait_max;
        let keys = match self.sweeps.is_due(now, settings) || self.sequence == 0 {
            true => Vec::from_iter(self.followed.keys().copied()),
            false => Vec::from_iter(self.unsettled.iter().copied()),
        };
        self.unsettled.clear();
        for key in keys {
            let Some(followed) = self.followed.get_mut(&key) else { continue };
            followed.resting_until.take_if(|until| *until <= now);
            let throttled = followed.partition.follower_throttled().filter(|throttled| !throttled.in_sync);
            // The throttle is shared, so another partition's reply can hold this one back.
            self.unsettled.extend(throttled.map(|_| key));
            let held_until = throttled.and_then(|it| self.context.follower_throttle.held_until(it.rate, now));
            let position = match followed.resting_until.or(held_until) {
                Some(until) => {
                    self.unsettled.insert(key);
                    wait = wait.min(until - now + Duration::from_millis(1));
                    None
                }
                None => followed.partition.position(self.leader),
            };
            match position {
                _ if position == followed.sent => {}
                Some((position, log_start)) => partitions.push(messages::encode_position(key, position, log_start)),
                None => forgotten.push(pb::PartitionKey { topic_id: key.0.to_bytes(), partition: key.1 }),
            }
            followed.sent = position;
        }
        let wire = |number: usize| u32::try_from(number).unwrap_or(u32::MAX);
        pb::FetchRequest {
            replica_id: self.context.id.0,
            broker_epoch: BrokerEpoch::to_wire(self.context.epoch.get()),
            session_id: self.session_id,
            sequence: self.sequence,
            max_wait_ms: wire(wait.as_millis() as usize),
            min_bytes: wire(settings.replica_fetch_min_bytes),
            max_bytes: wire(settings.replica_fetch_response_max_bytes),
            partition_max_bytes: wire(settings.replica_fetch_max_bytes),
            partitions,
            forgotten,
            metadata_offset: self.context.image().offset,
        }
    }

    fn handle(&mut self, reply: pb::FetchedPartition, rest_until: Instant) {
        let key = messages::key(&reply.topic_id, reply.partition);
        let Some(followed) = self.followed.get_mut(&key) else { return };
        let Some((asked, _)) = followed.sent else { return };
        self.unsettled.insert(key);
        let bytes = reply.records.len() + reply.more_records.iter().map(|it| it.len()).sum::<usize>();
        let outcome = match messages::decode_reply(reply) {
            Ok(reply) => followed.partition.handle_reply(self.leader, asked, reply),
            Err(code) => {
                tracing::debug!("broker {} answered {code} for {}", self.leader, followed.partition.name);
                FollowOutcome::BackOff
            }
        };
        followed.resting_until = (outcome == FollowOutcome::BackOff).then_some(rest_until);
        if let Some(throttled) = followed.partition.follower_throttled().filter(|_| bytes > 0) {
            self.context.follower_throttle.record(bytes, throttled.rate, self.context.host.now());
        }
    }
}
