//! The clients of a trial. They speak Kafka's protocol, and tell the judge all that they see.

use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{join_all, select_all};
use tercet_admin::{
    Acks, Committed, ConsumedRecord, Consumer, ConsumerConfig, GroupConfig, GroupConsumer, NewTopic, Producer,
    ProducerConfig, Record, Start,
};
use tercet_host::Host;
use tercet_ids::{Offset, TopicPartition};

use super::checkers::{Judge, Seen, Sent};
use super::plan::{EVENTS, GROUP, PARTITIONS, Plan, TABLE};
use crate::control::Error;
use crate::simulated::VirtualCluster;

/// For each partition. With six, that is about 24 records a second.
const MEAN_PAUSE_MS: u64 = 250;
const POLL: Duration = Duration::from_secs(1);
const COUNTER_GROUP: &str = "counter";

pub struct Workload<'a> {
    cluster: &'a VirtualCluster,
    plan: &'a Plan,
    acks: Acks,
    judge: &'a RefCell<Judge>,
    /// Once set, each producer stops after its next acknowledgement.
    ending: Cell<bool>,
    producers_left: Cell<usize>,
    awaited: RefCell<String>,
}

fn partitions() -> Vec<TopicPartition> {
    PARTITIONS
        .iter()
        .flat_map(|&(topic, count)| (0..count).map(move |number| TopicPartition::new(topic, number)))
        .collect()
}

/// A record's number travels in a header, so that a tombstone has one too.
fn seen(record: &ConsumedRecord) -> Seen {
    let number =
        record.headers.first().and_then(|(_, number)| Some(u32::from_be_bytes(number.as_deref()?.try_into().ok()?)));
    Seen { offset: record.offset, number: number.unwrap_or(u32::MAX) }
}

impl<'a> Workload<'a> {
    pub async fn create(
        cluster: &'a VirtualCluster,
        plan: &'a Plan,
        acks: Acks,
        judge: &'a RefCell<Judge>,
    ) -> Result<Self, Error> {
        for (name, count) in PARTITIONS {
            let cleanup = match name {
                TABLE => ("cleanup.policy", "compact".to_owned()),
                _ => ("retention.ms", plan.retention.as_millis().to_string()),
            };
            let configs = [cleanup, ("internal.segment.bytes", plan.segment_bytes.to_string())];
            let configs = configs.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
            let created = cluster
                .client()
                .create_topic(&NewTopic { partitions: Some(count), configs, ..NewTopic::new(name) })
                .await;
            created.map_err(|error| Error::failed(format!("cannot create topic {name}: {error}")))?;
        }
        let (ending, producers_left) = (Cell::new(false), Cell::new(partitions().len()));
        Ok(Self { cluster, plan, acks, judge, ending, producers_left, awaited: RefCell::default() })
    }

    fn host(&self) -> &Host {
        self.cluster.host()
    }

    pub async fn run(&self) -> Infallible {
        let producers = async {
            join_all(partitions().into_iter().map(|partition| self.produce(partition))).await;
            std::future::pending().await
        };
        let readers =
            [self.follow().boxed_local(), self.read_in_group().boxed_local(), self.read_in_group().boxed_local()];
        select_all(readers.into_iter().chain([producers.boxed_local(), self.count_by_commits().boxed_local()])).await.0
    }

    async fn produce(&self, partition: TopicPartition) {
        let config =
            ProducerConfig { acks: self.acks, idempotent: self.acks == Acks::All, ..ProducerConfig::default() };
        let mut producer = Producer::new(&self.cluster.client(), config);
        loop {
            self.host().sleep(Duration::from_millis(self.host().random_below(2 * MEAN_PAUSE_MS))).await;
            let (is_last, key) = (self.ending.get(), self.host().random_below(self.plan.keys) as u8);
            let is_tombstone = partition.topic == TABLE && self.host().random_below(10) == 0;
            let at_ms = self.host().wall_ms();
            let number = self.judge.borrow_mut().sending(&partition, Sent { key, at_ms, acked_at: None });
            let record = Record {
                partition: Some(partition.partition),
                key: Some(vec![key].into()),
                value: (!is_tombstone).then(|| number.to_string().into()),
                headers: vec![("n".into(), Some(number.to_be_bytes().to_vec().into()))],
                timestamp: Some(at_ms),
            };
            if let Ok(delivery) = producer.send(&partition.topic, record).await {
                if let Some(offset) = delivery.offset {
                    self.judge.borrow_mut().acknowledged(&partition, Seen { offset, number });
                }
                if is_last {
                    return self.producers_left.set(self.producers_left.get() - 1);
                }
            }
        }
    }

    fn consumer(&self, wanted: &[TopicPartition], fetch_wait: Duration) -> Consumer {
        let config = ConsumerConfig { fetch_wait, reset: Some(Start::Earliest), ..ConsumerConfig::default() };
        let mut consumer = Consumer::new(&self.cluster.client(), config);
        wanted.iter().for_each(|partition| consumer.assign(partition.clone(), Start::Earliest));
        consumer
    }

    async fn observe(&self, polled: Result<Vec<ConsumedRecord>, tercet_admin::Error>) {
        match polled {
            Ok(records) => {
                records.iter().for_each(|record| self.judge.borrow_mut().consumed(&record.partition, seen(record)))
            }
            Err(_) => self.host().sleep(POLL).await,
        }
    }

    /// Reads each record as soon as it is committed.
    async fn follow(&self) -> Infallible {
        let mut consumer = self.consumer(&partitions(), POLL);
        loop {
            self.observe(consumer.poll(POLL).await).await;
        }
    }

    async fn read_in_group(&self) -> Infallible {
        let mut config = GroupConfig::new(GROUP);
        (config.consumer.reset, config.consumer.fetch_wait) = (Some(Start::Earliest), POLL);
        (config.session_timeout, config.heartbeat_interval) = (Duration::from_secs(6), Duration::from_secs(2));
        (config.rebalance_timeout, config.auto_commit) = (Duration::from_secs(10), Some(POLL * 2));
        let mut consumer = GroupConsumer::new(&self.cluster.client(), config);
        consumer.subscribe([EVENTS]);
        loop {
            self.observe(consumer.poll(POLL).await).await;
            self.host().sleep(POLL).await;
        }
    }

    /// Commits 1, 2, 3 and so on, reading back after a pause in which the coordinator may change.
    async fn count_by_commits(&self) -> Infallible {
        let (client, partition) = (self.cluster.client(), TopicPartition::new(EVENTS, 0));
        let mut count = Offset(0);
        loop {
            let next = Committed { offset: count.next(), leader_epoch: None };
            // A commit that failed is sent again, so that none that lands late can be an older one.
            if client.alter_group_offsets(COUNTER_GROUP, &[(partition.clone(), next)].into()).await.is_ok() {
                count = count.next();
            }
            self.host().sleep(POLL * 2).await;
            let read =
                async || Some(client.committed_offsets(COUNTER_GROUP).await.ok()?.get(&partition).map(|it| it.offset));
            let mut found = read().await;
            // A coordinator that is cut off goes on answering from what it last knew, as Kafka's does.
            if found.is_some_and(|found| found < Some(count)) && count > Offset(0) {
                while self.cluster.run("wait healthy").await.code != 0 {}
                found = read().await;
            }
            found.into_iter().for_each(|found| self.judge.borrow_mut().offset_read_back(count, found));
        }
    }

    /// What [`Workload::finish`] is waiting for.
    pub fn awaited(&self) -> String {
        self.awaited.borrow().clone()
    }

    /// Demands progress of the healed cluster, and then reads all that it holds.
    pub async fn finish(&self) -> Result<(), String> {
        self.ending.set(true);
        self.awaited.replace("some partition takes no write".to_owned());
        while self.producers_left.get() > 0 {
            self.host().sleep(POLL).await;
        }
        for line in
            ["wait healthy".to_owned(), format!("wait group {GROUP} --members 2"), format!("wait lag {GROUP} 0")]
        {
            self.awaited.replace(format!("`{line}` does not return"));
            let ran = self.cluster.run(&format!("{line} --timeout 100s")).await;
            if ran.code != 0 {
                return Err(ran.stderr.lines().next().unwrap_or_default().to_owned());
            }
        }
        for partition in partitions() {
            self.awaited.replace(format!("{partition} cannot be read to its end"));
            let (mut consumer, mut held) = (self.consumer(std::slice::from_ref(&partition), POLL / 20), Vec::new());
            while consumer.high_watermark(&partition).is_none_or(|end| consumer.position(&partition) < Some(end)) {
                let records =
                    consumer.poll(POLL / 20).await.map_err(|error| format!("cannot read {partition}: {error}"))?;
                held.extend(records.iter().map(seen));
            }
            let end = consumer.position(&partition).unwrap_or_default();
            self.judge.borrow_mut().read_to_the_end(&partition, &held, end, partition.topic == TABLE);
        }
        Ok(())
    }
}
