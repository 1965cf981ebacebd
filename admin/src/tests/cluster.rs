//! Two pretend brokers on the memory host. They share one partition's log, and fail as a test scripts.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::Request;
use parking_lot::Mutex;
use tercet_host::memory::{self, World};
use tercet_host::net::Stream;
use tercet_host::{Address, Host, Instant};
use tercet_ids::{LeaderEpoch, Offset};
use tercet_records::Batch;
use tercet_wire::{Framed, RequestHead};

use crate::Client;
use crate::client::topic_name;

/// What happens to the next Produce request.
#[derive(Clone, Copy)]
pub enum Fate {
    Stored,
    StoredUnanswered,
    Refused(ResponseError),
    LeaderMoves,
}

#[derive(Default)]
pub struct State {
    /// Broker 1 leads in even epochs, and broker 2 in odd ones.
    pub epoch: i32,
    pub fates: VecDeque<Fate>,
    pub log: Vec<Batch>,
    pub paused: Option<i32>,
    /// When a broker first hears of the topic.
    pub ignorant_until: BTreeMap<i32, Instant>,
    producer_ids: i64,
}

#[derive(Clone)]
pub struct Cluster {
    pub host: Host,
    pub client: Client,
    pub state: Arc<Mutex<State>>,
}

pub fn address(broker: i32) -> Address {
    Address::new("machine", broker as u16)
}

/// Runs `test` as a task, which also proves that what it calls can be spawned.
pub fn run<F: Future<Output: Send> + Send + 'static>(test: impl FnOnce(Cluster) -> F) -> F::Output {
    memory::runtime().unwrap().block_on(async {
        let world = World::new(1);
        let host = world.host("machine", world.disk());
        let client = Client::new(&host, vec![address(1), address(2)]);
        let cluster = Cluster { host: host.clone(), client, state: Arc::default() };
        for broker in [1, 2] {
            let (mut listener, cluster) = (host.network().listen(&address(broker)).await.unwrap(), cluster.clone());
            host.spawn(async move {
                while let Ok((stream, _)) = listener.accept().await {
                    cluster.host.spawn(cluster.clone().serve(broker, stream));
                }
            });
        }
        host.spawn(test(cluster)).await.unwrap()
    })
}

impl Cluster {
    async fn serve(self, broker: i32, stream: Box<dyn Stream>) -> Option<()> {
        let mut framed = Framed::new(stream);
        loop {
            let (head, body) = RequestHead::split(framed.read_frame(1 << 20).await.ok()?).unwrap();
            if self.state.lock().paused == Some(broker) {
                continue;
            }
            self.host.sleep(Duration::from_millis(1)).await;
            let response = self.state.lock().answer(broker, self.host.now(), &head, body)?;
            framed.write_frame(&response).await.ok()?;
        }
    }
}

fn reply<R: Request>(head: &RequestHead, body: Bytes, answer: impl FnOnce(R) -> Option<R::Response>) -> Option<Bytes> {
    let response = answer(tercet_wire::decode_request(body, head.version).unwrap())?;
    Some(tercet_wire::encode_response(&response, head.version, head.correlation_id).unwrap())
}

impl State {
    pub fn end(&self) -> Offset {
        self.log.last().map_or(Offset(0), |batch| batch.header().next_offset())
    }

    fn leader(&self) -> i32 {
        1 + self.epoch % 2
    }

    /// `None` hangs up.
    fn answer(&mut self, broker: i32, now: Instant, head: &RequestHead, body: Bytes) -> Option<Bytes> {
        let not_leader = if broker == self.leader() { 0 } else { ResponseError::NotLeaderOrFollower.code() };
        match ApiKey::try_from(head.api_key).unwrap() {
            ApiKey::ApiVersions => Some(versions(head)),
            ApiKey::Metadata => reply(head, body, |_: MetadataRequest| Some(self.metadata(broker, now))),
            ApiKey::CreateTopics => reply(head, body, |_: CreateTopicsRequest| {
                let created = create_topics_response::CreatableTopicResult::default().with_name(topic_name("t"));
                Some(CreateTopicsResponse::default().with_topics(vec![created]))
            }),
            ApiKey::InitProducerId => reply(head, body, |_: InitProducerIdRequest| {
                self.producer_ids += 1;
                Some(InitProducerIdResponse::default().with_producer_id(self.producer_ids.into()))
            }),
            ApiKey::Produce => reply(head, body, |request: ProduceRequest| {
                let batch = Batch::parse(request.topic_data[0].partition_data[0].records.clone().unwrap()).unwrap();
                let answer = produce_response::PartitionProduceResponse::default();
                let answer = match self.produce(broker, batch)? {
                    Ok(offset) => answer.with_base_offset(offset.0),
                    Err(error) => answer.with_error_code(error.code()),
                };
                let topic = produce_response::TopicProduceResponse::default().with_partition_responses(vec![answer]);
                Some(ProduceResponse::default().with_responses(vec![topic]))
            }),
            ApiKey::Fetch => reply(head, body, |request: FetchRequest| {
                let from = Offset(request.topics[0].partitions[0].fetch_offset);
                let batch = self.log.iter().find(|batch| batch.header().next_offset() > from);
                let data = fetch_response::PartitionData::default()
                    .with_error_code(if from > self.end() {
                        ResponseError::OffsetOutOfRange.code()
                    } else {
                        not_leader
                    })
                    .with_records(batch.map(|batch| batch.bytes().clone()));
                let topic = fetch_response::FetchableTopicResponse::default().with_topic(topic_name("t"));
                Some(FetchResponse::default().with_responses(vec![topic.with_partitions(vec![data])]))
            }),
            other => panic!("{other:?} was not advertised"),
        }
    }

    fn metadata(&self, broker: i32, now: Instant) -> MetadataResponse {
        use metadata_response::*;
        let listed = |id: i32| {
            MetadataResponseBroker::default().with_node_id(id.into()).with_host("machine".into()).with_port(id)
        };
        let partition =
            MetadataResponsePartition::default().with_leader_id(self.leader().into()).with_leader_epoch(self.epoch);
        let topic = MetadataResponseTopic::default().with_name(Some(topic_name("t"))).with_partitions(vec![partition]);
        let knows = self.ignorant_until.get(&broker).is_none_or(|&then| now >= then);
        MetadataResponse::default()
            .with_brokers(vec![listed(1), listed(2)])
            .with_topics(Vec::from_iter(knows.then_some(topic)))
    }

    fn produce(&mut self, broker: i32, batch: Batch) -> Option<Result<Offset, ResponseError>> {
        if broker != self.leader() {
            return Some(Err(ResponseError::NotLeaderOrFollower));
        }
        match self.fates.pop_front().unwrap_or(Fate::Stored) {
            Fate::Stored => Some(self.append(batch)),
            Fate::StoredUnanswered => {
                let _ = self.append(batch);
                None
            }
            Fate::Refused(error) => Some(Err(error)),
            Fate::LeaderMoves => {
                self.epoch += 1;
                Some(Err(ResponseError::NotLeaderOrFollower))
            }
        }
    }

    /// With Kafka's rules for sequences: five batches are remembered, and a stranger may start anywhere.
    fn append(&mut self, batch: Batch) -> Result<Offset, ResponseError> {
        let new = *batch.header();
        let own = self.log.iter().rev().map(Batch::header);
        let recent: Vec<_> =
            own.filter(|old| new.producer_id.is_some() && old.producer_id == new.producer_id).take(5).collect();
        if let Some(original) = recent.iter().find(|old| old.base_sequence == new.base_sequence) {
            return Ok(original.base_offset);
        }
        if recent.first().is_some_and(|last| last.last_sequence() + 1 != new.base_sequence) {
            return Err(ResponseError::OutOfOrderSequenceNumber);
        }
        let offset = self.end();
        self.log.push(batch.stamped(offset, LeaderEpoch(self.epoch)));
        Ok(offset)
    }
}

/// As an old broker would answer, so that every test negotiates.
fn versions(head: &RequestHead) -> Bytes {
    let keys = [
        (ApiKey::Metadata, 9),
        (ApiKey::Produce, 8),
        (ApiKey::Fetch, 11),
        (ApiKey::InitProducerId, 1),
        (ApiKey::CreateTopics, 7),
    ];
    let api = |(key, max)| api_versions_response::ApiVersion::default().with_api_key(key as i16).with_max_version(max);
    let response = match head.version {
        0 => ApiVersionsResponse::default().with_api_keys(keys.map(api).into()),
        _ => ApiVersionsResponse::default().with_error_code(ResponseError::UnsupportedVersion.code()),
    };
    tercet_wire::encode_response(&response, 0, head.correlation_id).unwrap()
}
