//! The clients of a simulation. They speak Kafka's protocol, and tell the checker all that they see.

use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tercet_admin::{
    Committed, ConsumedRecord, Consumer, ConsumerConfig, GroupConfig, GroupConsumer, NewTopic, Producer,
    ProducerConfig, Record, Start,
};
use tercet_api::Error;
use tercet_checker::{Checker, Seen};
use tercet_host::Host;
use tercet_ids::{Offset, TopicPartition};
use tercet_proto::launch::BrokerConfig;

use super::operator::Operator;
use super::rng::Rng;
use super::{groups, streams, transactions};
use crate::cluster::VirtualCluster;
use crate::scenario::SimulationSpec;

/// Retained by time.
pub const EVENTS: &str = "events";
/// Compacted.
pub const TABLE: &str = "table";
pub const PARTITIONS: [(&str, i32); 2] = [(EVENTS, 4), (TABLE, 2)];
/// Steps delete it, make it again and write to it.
pub const RECREATED: &str = "recreated";
pub const GROUP: &str = "readers";

/// For each partition. With six, that is 24 records a second.
const MEAN_PAUSE_MS: u64 = 250;
/// A producer that was held up sends what is overdue in several batches at once.
const BATCH_RECORDS: usize = 4;
const OVERDUE_MAX: usize = 24;
const POLL: Duration = Duration::from_secs(1);
/// A reader that gets records as old as this has fallen behind, and does not pause.
const BEHIND_MS: i64 = 5000;
pub const COUNTER_GROUP: &str = "counter";

pub struct Workload<'a> {
    cluster: &'a VirtualCluster,
    spec: &'a SimulationSpec,
    checker: &'a RefCell<Checker>,
    /// Once set, each producer stops after its next acknowledgement.
    ending: Cell<bool>,
    producers_left: Cell<usize>,
    awaited: RefCell<String>,
    transactions: Option<transactions::Load<'a>>,
    groups: Option<groups::Load<'a>>,
    streams: Option<streams::Load<'a>>,
    operator: Option<Operator<'a>>,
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
    let key = record.key.as_ref().and_then(|key| key.first().copied());
    Seen { offset: record.offset, number: number.unwrap_or(u32::MAX), key: key.unwrap_or_default() }
}

impl<'a> Workload<'a> {
    pub async fn create(
        cluster: &'a VirtualCluster,
        spec: &'a SimulationSpec,
        checker: &'a RefCell<Checker>,
    ) -> Result<Self, Error> {
        for (name, count) in PARTITIONS {
            // The checkers judge each topic by its policy, and retention by age alone, whatever the brokers' defaults.
            let configs = [
                ("cleanup.policy", if name == TABLE { "compact" } else { "delete" }.to_owned()),
                ("retention.ms", spec.retention.as_millis().to_string()),
                ("retention.bytes", "-1".to_owned()),
                ("internal.segment.bytes", spec.segment_bytes.to_string()),
            ];
            let configs = configs.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
            let created = cluster
                .client()
                .create_topic(&NewTopic { partitions: Some(count), configs, ..NewTopic::new(name) })
                .await;
            created.map_err(|error| Error::failed(format!("cannot create topic {name}: {error}")))?;
        }
        let (ending, producers_left) = (Cell::new(false), Cell::new(partitions().len()));
        let transactions =
            if spec.transactions { Some(transactions::Load::create(cluster, spec, checker).await?) } else { None };
        let groups = if spec.groups { Some(groups::Load::create(cluster, spec.seed, checker).await?) } else { None };
        let streams = spec.streams.then(|| streams::Load::new(cluster, checker));
        let (awaited, operator) = (RefCell::default(), spec.operator.then(|| Operator::new(cluster)));
        Ok(Self { cluster, spec, checker, ending, producers_left, awaited, transactions, groups, streams, operator })
    }

    fn host(&self) -> &Host {
        self.cluster.host()
    }

    pub async fn run(&self) -> Infallible {
        let producers = (2..)
            .zip(partitions())
            .map(|(stream, partition)| self.produce(partition, Rng::new(self.spec.seed, stream)).boxed_local());
        let readers =
            [self.follow().boxed_local(), self.read_in_group().boxed_local(), self.read_in_group().boxed_local()];
        // This polls only the clients that were woken.
        let mut clients = FuturesUnordered::from_iter(producers.chain(readers));
        clients.push(self.count_by_commits().boxed_local());
        clients.extend(self.transactions.iter().map(|load| load.run().boxed_local()));
        clients.extend(self.groups.iter().flat_map(groups::Load::clients));
        clients.extend(self.streams.iter().flat_map(|load| load.clients(self.spec.seed)));
        clients.extend(self.operator.iter().map(|operator| operator.run(self.spec.seed).boxed_local()));
        loop {
            clients.next().await;
        }
    }

    /// Keeps to its own timetable, so that faults change neither what is written nor how much.
    async fn produce(&self, partition: TopicPartition, mut rng: Rng) -> Infallible {
        let config = ProducerConfig { acks: self.spec.acks, batch_records: BATCH_RECORDS, ..ProducerConfig::default() };
        let (mut producer, mut due) = (Producer::new(&self.cluster.client(), config), self.host().now());
        loop {
            self.host().sleep_until(due).await;
            let (is_last, mut numbers, mut records) = (self.ending.get(), Vec::new(), Vec::new());
            while due <= self.host().now() && records.len() < OVERDUE_MAX {
                let number = self.checker.borrow_mut().sending(&partition, self.host().wall_ms());
                numbers.push(number);
                records.push(self.record(&partition, number, &mut rng));
                due += rng.ms_below(2 * MEAN_PAUSE_MS);
            }
            let outcomes = producer.send_all(&partition.topic, &records).await;
            for (&number, outcome) in numbers.iter().zip(&outcomes) {
                if let Some(offset) = outcome.as_ref().ok().and_then(|delivery| delivery.offset) {
                    self.checker.borrow_mut().acknowledged(&partition, number, offset);
                }
            }
            if is_last && outcomes.iter().all(Result::is_ok) {
                self.producers_left.set(self.producers_left.get() - 1);
                return std::future::pending().await;
            }
        }
    }

    fn record(&self, partition: &TopicPartition, number: u32, rng: &mut Rng) -> Record {
        // A key that is seldom written has its latest value where the cleaner has been many times.
        let keys = if rng.below(40) == 0 { 256 } else { self.spec.keys };
        let is_tombstone = partition.topic == TABLE && rng.below(10) == 0;
        let key = rng.below(keys) as u8;
        if is_tombstone {
            self.checker.borrow_mut().sending_tombstone(partition, key, number, self.host().wall_ms());
        }
        Record {
            partition: Some(partition.partition),
            key: Some(vec![key].into()),
            value: (!is_tombstone).then(|| number.to_string().into()),
            headers: vec![("n".into(), Some(number.to_be_bytes().to_vec().into()))],
            timestamp: Some(self.host().wall_ms()),
        }
    }

    fn consumer(&self, wanted: &[TopicPartition], fetch_wait: Duration) -> Consumer {
        let config = ConsumerConfig { fetch_wait, reset: Some(Start::Earliest), ..ConsumerConfig::default() };
        let mut consumer = Consumer::new(&self.cluster.client(), config);
        wanted.iter().for_each(|partition| consumer.assign(partition.clone(), Start::Earliest));
        consumer
    }

    /// A fetch returns one segment at most, so with small segments a reader that always paused would never catch up.
    async fn observe(&self, polled: Result<Vec<ConsumedRecord>, tercet_admin::Error>, pause: Duration) {
        let Ok(records) = polled else { return self.host().sleep(POLL + pause).await };
        for record in &records {
            if record.headers.is_empty() {
                self.checker.borrow_mut().interfered(format!("wrote to {}", record.partition));
            }
            self.checker.borrow_mut().consumed(&record.partition, seen(record));
        }
        if records.iter().all(|record| self.host().wall_ms() - record.timestamp < BEHIND_MS) {
            self.host().sleep(pause).await;
        }
    }

    /// Reads each record soon after it is committed.
    async fn follow(&self) -> Infallible {
        let mut consumer = self.consumer(&partitions(), POLL);
        loop {
            self.observe(consumer.poll(POLL).await, POLL / 5).await;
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
            self.observe(consumer.poll(POLL).await, POLL).await;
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
            found.into_iter().for_each(|found| self.checker.borrow_mut().offset_read_back(count, found));
        }
    }

    /// What [`Workload::finish`] is waiting for.
    pub fn awaited(&self) -> String {
        self.awaited.borrow().clone()
    }

    /// Demands progress of the healed cluster, and then reads all that it holds.
    pub async fn finish(&self) -> Result<(), String> {
        self.ending.set(true);
        self.transactions.iter().for_each(transactions::Load::begin_to_end);
        self.groups.iter().for_each(groups::Load::begin_to_end);
        self.streams.iter().for_each(streams::Load::begin_to_end);
        if let Some(operator) = &self.operator {
            operator.finish().await;
        }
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
                let said = ran.stderr.trim_start_matches("error: ").lines().map(str::trim);
                return Err(Vec::from_iter(said.take(2)).join("; "));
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
            let expired_ms = (partition.topic == TABLE).then(|| self.host().wall_ms() - self.delete_retention_ms());
            self.checker.borrow_mut().read_to_the_end(&partition, &held, end, expired_ms);
        }
        let awaiting = |awaited: &str| drop(self.awaited.replace(awaited.to_owned()));
        if let Some(load) = &self.groups {
            load.finish(awaiting).await;
        }
        if let Some(load) = &self.streams {
            load.finish(awaiting).await;
        }
        match &self.transactions {
            Some(load) => load.finish(awaiting).await,
            None => Ok(()),
        }
    }

    /// How long the compacted topic keeps a tombstone, on the broker where that is shortest.
    fn delete_retention_ms(&self) -> i64 {
        let (image, layout) =
            (self.cluster.supervisor().image().unwrap_or_default(), self.cluster.supervisor().layout());
        let own = image.topics.get(TABLE).map(|topic| topic.configs.clone()).unwrap_or_default();
        let on_broker = |it: &BrokerConfig| image.settings(&it.settings, Some(it.id)).topic(&own).delete_retention_ms;
        layout.brokers.values().map(on_broker).min().unwrap_or_default()
    }
}
