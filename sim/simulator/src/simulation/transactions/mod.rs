//! The transactional clients of a simulation: a writer, two copiers, and a reader that tells the checker what it gets.

mod copier;
mod writer;

use std::cell::{Cell, RefCell, RefMut};
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tercet_admin::{
    Client, ClientConfig, ConsumedRecord, Consumer, ConsumerConfig, NewTopic, ProducerConfig, Protocol, Start,
    TransactionConfig, TransactionalProducer,
};
use tercet_api::{Error, ReplicasQuery};
use tercet_checker::{Checker, Part, Property, Transactions};
use tercet_host::Host;
use tercet_ids::{Offset, TopicPartition};
use tercet_proto::groups::OFFSETS_TOPIC;

use super::rng::Rng;
use crate::cluster::VirtualCluster;
use crate::scenario::SimulationSpec;

/// Written in transactions.
pub const PAYMENTS: &str = "payments";
/// Compacted, and written in the same transactions.
const BALANCES: &str = "balances";
const COPIES: &str = "copies";
pub const PARTITIONS: [(&str, i32); 3] = [(PAYMENTS, 2), (BALANCES, 1), (COPIES, 2)];
pub const GROUP: &str = "copiers";
pub const WRITER: &str = "writer";
pub const COPIERS: [&str; 2] = ["copier-1", "copier-2"];

/// Short, so that a request which is delayed is tried again, and lands late.
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(2);
const CALL_TIMEOUT: Duration = Duration::from_secs(8);
const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(12);
/// Enough for a transaction that was left open to time out.
const STABLE_LIMIT: Duration = Duration::from_secs(40);
const POLL: Duration = Duration::from_secs(1);
/// The seed's streams below this belong to the other clients.
const FIRST_STREAM: u64 = 100;

pub struct Load<'a> {
    cluster: &'a VirtualCluster,
    seed: u64,
    checker: &'a RefCell<Checker>,
    /// Once set, no client aborts or stalls on purpose, and the writer stops after its next commit.
    is_ending: Cell<bool>,
    writer_has_stopped: Cell<bool>,
    /// How far the reader has got.
    positions: RefCell<BTreeMap<TopicPartition, Offset>>,
}

fn partitions(topic: &str) -> impl Iterator<Item = TopicPartition> {
    let own = PARTITIONS.into_iter().filter(move |(name, _)| *name == topic);
    own.flat_map(|(topic, count)| (0..count).map(move |number| TopicPartition::new(topic, number)))
}

fn value_of(Part { transaction, index }: Part) -> String {
    format!("{transaction}.{index}")
}

fn part_in(record: &ConsumedRecord) -> Part {
    let read = || {
        let (transaction, index) = str::from_utf8(record.value.as_deref()?).ok()?.split_once('.')?;
        Some(Part { transaction: transaction.parse().ok()?, index: index.parse().ok()? })
    };
    read().unwrap_or(Part { transaction: u32::MAX, index: 0 })
}

impl<'a> Load<'a> {
    pub async fn create(
        cluster: &'a VirtualCluster,
        spec: &SimulationSpec,
        checker: &'a RefCell<Checker>,
    ) -> Result<Self, Error> {
        for (name, count) in PARTITIONS {
            // Neither retention nor the cleaner may outrun a reader or a replica, whatever the brokers' defaults.
            let configs = [
                ("cleanup.policy", if name == BALANCES { "compact" } else { "delete" }.to_owned()),
                ("retention.ms", "-1".to_owned()),
                ("retention.bytes", (1 << 20).to_string()),
                ("delete.retention.ms", "90000".to_owned()),
                ("internal.segment.bytes", spec.segment_bytes.max(1000).to_string()),
            ];
            let configs = configs.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
            let topic = NewTopic { partitions: Some(count), configs, ..NewTopic::new(name) };
            let created = cluster.client().create_topic(&topic).await;
            created.map_err(|error| Error::failed(format!("cannot create topic {name}: {error}")))?;
        }
        let (is_ending, writer_has_stopped, positions) = Default::default();
        Ok(Self { cluster, seed: spec.seed, checker, is_ending, writer_has_stopped, positions })
    }

    pub async fn run(&self) -> Infallible {
        let rng = |number| Rng::new(self.seed, FIRST_STREAM + number);
        let mut clients = FuturesUnordered::from_iter([
            self.write(rng(0)).boxed_local(),
            self.copy(COPIERS[0], Some(Protocol::V1), rng(1)).boxed_local(),
            self.copy(COPIERS[1], None, rng(2)).boxed_local(),
            self.read().boxed_local(),
        ]);
        loop {
            clients.next().await;
        }
    }

    fn host(&self) -> &Host {
        self.cluster.host()
    }

    fn checker(&self) -> RefMut<'_, Transactions> {
        RefMut::map(self.checker.borrow_mut(), |checker| &mut checker.transactions)
    }

    /// Whether to make trouble this time, which is one time in `odds`.
    fn strays(&self, rng: &mut Rng, odds: u64) -> bool {
        rng.below(odds) == 0 && !self.is_ending.get()
    }

    /// Returns once every earlier producer with this id is fenced.
    async fn start_producer(&self, id: &str, protocol: Option<Protocol>) -> TransactionalProducer {
        let config = ClientConfig { request_timeout: REQUEST_TIMEOUT, api_timeout: CALL_TIMEOUT, ..Default::default() };
        let client: Client = self.cluster.client().reconfigured(ClientConfig { retry_backoff: POLL / 5, ..config });
        let writing = ProducerConfig { delivery_timeout: CALL_TIMEOUT, batch_records: 2, ..ProducerConfig::default() };
        // Without fencing, a late request tears a transaction of the older protocol, on Kafka too.
        let config =
            TransactionConfig { id: id.to_owned(), timeout: TRANSACTION_TIMEOUT, protocol, fences_late_requests: true };
        let mut producer = TransactionalProducer::new(&client, writing, config);
        while producer.init().await.is_err() {
            self.host().sleep(POLL).await;
        }
        producer
    }

    fn consumer(&self, topics: &[&str], fetch_wait: Duration) -> Consumer {
        let config =
            ConsumerConfig { fetch_wait, reset: Some(Start::Earliest), read_committed: true, ..Default::default() };
        let mut consumer = Consumer::new(&self.cluster.client(), config);
        topics.iter().flat_map(|topic| partitions(topic)).for_each(|name| consumer.assign(name, Start::Earliest));
        consumer
    }

    async fn read(&self) -> Infallible {
        let mut consumer = self.consumer(&[PAYMENTS, COPIES], POLL);
        loop {
            let Ok(records) = consumer.poll(POLL).await else {
                self.host().sleep(POLL).await;
                continue;
            };
            for record in &records {
                if part_in(record).transaction == u32::MAX {
                    self.checker.borrow_mut().interfered(format!("wrote to {}", record.partition));
                }
                match &*record.partition.topic {
                    PAYMENTS => self.checker().read_original(&record.partition, record.offset, part_in(record)),
                    _ => self.checker().read_copy(&record.partition, part_in(record)),
                }
            }
            let all = partitions(PAYMENTS).chain(partitions(COPIES));
            self.positions.replace(all.filter_map(|name| Some((name.clone(), consumer.position(&name)?))).collect());
            if !self.is_ending.get() {
                self.host().sleep(POLL / 4).await;
            }
        }
    }

    pub fn begin_to_end(&self) {
        self.is_ending.set(true);
    }

    /// Demands progress of the healed cluster, and then judges all that it holds. `awaiting` is told each wait.
    pub async fn finish(&self, awaiting: impl Fn(&str)) -> Result<(), String> {
        awaiting("no transaction commits");
        while !self.writer_has_stopped.get() {
            self.host().sleep(POLL).await;
        }
        awaiting("the copiers do not catch up");
        let mut ends = self.stable_ends(&[PAYMENTS, BALANCES]).await?;
        while self.cluster.run(&format!("wait lag {GROUP} 0")).await.code != 0 {}
        ends.extend(self.stable_ends(&[COPIES]).await?);
        self.stable_ends(&[OFFSETS_TOPIC]).await?;
        awaiting("the committed records cannot be read to their end");
        let is_read = |(name, end): (&TopicPartition, &Offset)| {
            name.topic == BALANCES || self.positions.borrow().get(name) >= Some(end)
        };
        while !ends.iter().all(is_read) {
            self.host().sleep(POLL).await;
        }
        let (name, mut latest) = (TopicPartition::new(BALANCES, 0), BTreeMap::new());
        let mut consumer = self.consumer(&[BALANCES], POLL / 20);
        while consumer.position(&name) < ends.get(&name).copied() {
            let records = consumer.poll(POLL / 20).await.map_err(|error| format!("cannot read {name}: {error}"))?;
            latest.extend(records.iter().filter_map(|it| Some((*it.key.as_ref()?.first()?, part_in(it).transaction))));
        }
        self.checker().read_to_the_end(&latest);
        Ok(())
    }

    /// The leaders' log ends, once no replica has a transaction open.
    async fn stable_ends(&self, topics: &[&str]) -> Result<BTreeMap<TopicPartition, Offset>, String> {
        let deadline = self.host().now() + STABLE_LIMIT;
        loop {
            let (mut ends, mut held_back) = (BTreeMap::new(), None);
            for topic in topics {
                let found = self.cluster.attached().control.call(&ReplicasQuery::of(topic)).await;
                for partition in found.map_err(|error| error.to_string())?.partitions {
                    let name = TopicPartition::new(*topic, partition.partition);
                    if let Some((replica, open)) =
                        partition.replicas.iter().find_map(|it| Some((it, it.open_transactions.first()?)))
                    {
                        let (broker, from) = (replica.broker, open.first_offset);
                        held_back =
                            Some(format!("{name} on broker-{broker} has a transaction open from offset {from}"));
                    }
                    ends.insert(name, partition.replicas.iter().filter_map(|it| it.log_end).max().unwrap_or_default());
                }
            }
            match held_back {
                None => return Ok(ends),
                Some(detail) if self.host().now() >= deadline => {
                    self.checker().violated(Property::LastStableOffsetCatchesUp, detail.clone());
                    return Err(detail);
                }
                Some(_) => self.host().sleep(POLL).await,
            }
        }
    }
}
