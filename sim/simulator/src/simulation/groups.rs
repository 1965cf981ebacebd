//! A consumer group whose members come and go, and a share group that works through a queue.

use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use tercet_admin::{
    Acknowledge, ConsumedRecord, GroupConfig, GroupConsumer, GroupProtocol, NewTopic, Polled, Producer, ProducerConfig,
    Record, ShareConfig, ShareConsumer,
};
use tercet_api::Error;
use tercet_checker::Checker;
use tercet_host::Host;
use tercet_ids::{Offset, TopicPartition};
use tercet_proto::launch::BrokerConfig;

use super::rng::Rng;
use super::workload::EVENTS;
use crate::cluster::VirtualCluster;

pub const OWNERS: &str = "owners";
pub const WORKERS: &str = "workers";
pub const JOBS: &str = "jobs";
pub const PARTITIONS: [(&str, i32); 1] = [(JOBS, 2)];

const OWNER_COUNT: usize = 3;
const WORKER_COUNT: u64 = 2;
const POLL: Duration = Duration::from_secs(1);
/// A member leaves or crashes after up to this long, and another takes its place.
const LIFE_MAX_MS: u64 = 150_000;

pub struct Load<'a> {
    cluster: &'a VirtualCluster,
    checker: &'a RefCell<Checker>,
    seed: u64,
    delivery_limit: i16,
    ending: Cell<bool>,
    is_writing: Cell<bool>,
}

impl<'a> Load<'a> {
    pub async fn create(cluster: &'a VirtualCluster, seed: u64, checker: &'a RefCell<Checker>) -> Result<Self, Error> {
        let (client, [(_, count)]) = (cluster.client(), PARTITIONS);
        let configs = [("cleanup.policy", "delete"), ("retention.ms", "-1"), ("retention.bytes", "-1")];
        let configs = configs.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        let failed = |error| Error::failed(format!("cannot create the queue {JOBS}: {error}"));
        client
            .create_topic(&NewTopic { partitions: Some(count), configs, ..NewTopic::new(JOBS) })
            .await
            .map_err(failed)?;
        let (image, layout) = (cluster.supervisor().image().unwrap_or_default(), cluster.supervisor().layout());
        let on_broker = |it: &BrokerConfig| image.settings(&it.settings, Some(it.id)).broker().of_group(None);
        let delivery_limit = layout.brokers.values().next().map_or(0, |it| on_broker(it).delivery.delivery_count_limit);
        Ok(Self { cluster, checker, seed, delivery_limit, ending: Cell::new(false), is_writing: Cell::new(true) })
    }

    fn host(&self) -> &Host {
        self.cluster.host()
    }

    pub fn clients(&self) -> impl Iterator<Item = LocalBoxFuture<'_, Infallible>> {
        let owners =
            (0..OWNER_COUNT).map(|member| self.own(member, Rng::new(self.seed, 40 + member as u64)).boxed_local());
        let workers = (0..WORKER_COUNT).map(|worker| self.work(Rng::new(self.seed, 50 + worker)).boxed_local());
        owners.chain(workers).chain([self.write().boxed_local(), self.judge().boxed_local()])
    }

    /// It is slow to give partitions up, so that the coordinator has to wait for it.
    async fn own(&self, member: usize, mut rng: Rng) -> Infallible {
        loop {
            let assignor = Some(rng.pick(["uniform", "range"]).to_owned());
            let mut config = GroupConfig { protocol: GroupProtocol::Consumer { assignor }, ..GroupConfig::new(OWNERS) };
            (config.rebalance_timeout, config.consumer.fetch_wait) = (Duration::from_secs(10), POLL * 2);
            let mut consumer = GroupConsumer::new(&self.cluster.client(), config);
            consumer.subscribe([EVENTS]);
            let ends_at = self.host().now() + rng.ms_below(LIFE_MAX_MS);
            while self.host().now() < ends_at || self.ending.get() {
                let polled = self.host().timeout(POLL * 3, consumer.next()).await;
                let pause = {
                    let (groups, epoch) = (&mut self.checker.borrow_mut().groups, consumer.generation());
                    match &polled {
                        Ok(Ok(Polled::Assigned(all))) => groups.assigned(member, all, epoch),
                        Ok(Ok(Polled::Revoked(all))) => groups.revoked(member, all),
                        Ok(Ok(Polled::Lost(_)) | Err(_)) => groups.gone(member),
                        Ok(Ok(Polled::Records(_))) | Err(_) => {}
                    }
                    epoch.into_iter().for_each(|epoch| groups.reached(member, epoch));
                    rng.ms_below(4000)
                };
                self.host().sleep(pause).await;
            }
            self.checker.borrow_mut().groups.gone(member);
            if rng.below(2) == 0 {
                let _ = consumer.close().await;
            }
        }
    }

    async fn write(&self) -> Infallible {
        let (client, [(_, count)]) = (self.cluster.client(), PARTITIONS);
        // The group starts where a partition ends at its first fetch.
        while client.share_offsets(WORKERS).await.unwrap_or_default().values().flatten().count() < count as usize {
            self.host().sleep(POLL).await;
        }
        let mut producer = Producer::new(&client, ProducerConfig::default());
        while !self.ending.get() {
            let missed = self.checker.borrow().groups.missed();
            for delivery in producer.send_all(JOBS, &vec![Record::new("job"); 4]).await.into_iter().flatten() {
                let partition = TopicPartition::new(JOBS, delivery.partition);
                delivery
                    .offset
                    .into_iter()
                    .for_each(|it| self.checker.borrow_mut().groups.queued(&partition, it, missed));
            }
            self.host().sleep(POLL * 2).await;
        }
        self.is_writing.set(false);
        std::future::pending().await
    }

    async fn work(&self, mut rng: Rng) -> Infallible {
        loop {
            let config = ShareConfig {
                fetch_wait: POLL * 2,
                records_max: 20,
                is_exact: rng.below(2) == 0,
                ..ShareConfig::new(WORKERS)
            };
            let (mut consumer, mut unanswered) = (ShareConsumer::new(&self.cluster.client(), config, [JOBS]), 0);
            let ends_at = self.host().now() + rng.ms_below(LIFE_MAX_MS);
            while self.host().now() < ends_at || self.ending.get() {
                let records = consumer.poll(POLL * 3).await.unwrap_or_default();
                let (limit, before) = (self.delivery_limit, std::mem::replace(&mut unanswered, consumer.unanswered()));
                for record in &records {
                    let (how, count) = (verdict(record), record.deliveries.unwrap_or_default());
                    let finishes = matches!(how, Some(Acknowledge::Accept | Acknowledge::Reject));
                    self.checker.borrow_mut().groups.delivered(
                        &record.partition,
                        record.offset,
                        count,
                        limit,
                        finishes,
                    );
                    how.into_iter().for_each(|how| consumer.acknowledge(record, how));
                }
                self.checker.borrow_mut().groups.may_have_missed(unanswered - before);
                consumer.take_outcomes();
                self.host().sleep(if records.is_empty() { POLL } else { POLL / 10 }).await;
            }
            self.checker.borrow_mut().groups.may_have_missed(1);
            if rng.below(2) == 0 {
                let _ = consumer.close().await;
            }
        }
    }

    /// Looks at how far the group has got.
    async fn judge(&self) -> Infallible {
        let client = self.cluster.client();
        loop {
            self.host().sleep(POLL * 5).await;
            let is_complete = !self.is_writing.get();
            for (partition, offset) in client.share_offsets(WORKERS).await.unwrap_or_default() {
                let Some(offset) = offset else { continue };
                // The stored start offset trails by one acknowledgement, as in Kafka.
                let start = if is_complete && offset.lag == Some(0) { Offset(i64::MAX) } else { offset.start };
                self.checker.borrow_mut().groups.passed(&partition, start, self.delivery_limit, WORKER_COUNT);
            }
        }
    }

    pub fn begin_to_end(&self) {
        self.ending.set(true);
    }

    pub async fn finish(&self, awaiting: impl Fn(&str)) {
        awaiting("the share group does not finish its queue");
        while self.is_writing.get() || !self.checker.borrow().groups.is_queue_empty() {
            self.host().sleep(POLL).await;
        }
        for (group, members) in [(OWNERS, OWNER_COUNT as u64), (WORKERS, WORKER_COUNT)] {
            let line = format!("wait group {group} --members {members}");
            awaiting(&format!("`{line}` does not return"));
            while self.cluster.run(&line).await.code != 0 {}
        }
    }
}

/// `None` lets the lock run out.
fn verdict(record: &ConsumedRecord) -> Option<Acknowledge> {
    match (record.offset.0 % 40, record.deliveries) {
        (7, _) | (3 | 13 | 23, Some(1)) => Some(Acknowledge::Release),
        (17, Some(1)) => None,
        (27, _) => Some(Acknowledge::Reject),
        _ => Some(Acknowledge::Accept),
    }
}
