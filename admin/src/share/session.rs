//! One member's share session with one broker, and its requests.

use std::collections::BTreeMap;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::share_fetch_request::{FetchPartition, FetchTopic, ForgottenTopic};
use kafka_protocol::messages::share_fetch_response::PartitionData;
use kafka_protocol::messages::{
    GroupId, ShareAcknowledgeRequest, ShareFetchRequest, share_acknowledge_request, share_fetch_request,
};
use kafka_protocol::protocol::StrBytes;
use tercet_ids::{BrokerId, Offset, TopicPartition, Uuid};

use super::{Acknowledge, Acknowledged, ShareConfig};
use crate::client::millis;
use crate::consumer::records_in;
use crate::{Client, ConsumedRecord, Error};

/// Acknowledges an offset that has no record.
pub const GAP: i8 = 0;
const CLOSING: i32 = -1;
/// Far more than Kafka lets a partition have in flight, and than one batch holds.
const ACQUIRED_MAX: usize = 10_000_000;

type Wanted = BTreeMap<TopicPartition, Uuid>;
/// Each partition's topic id, and how each offset is acknowledged.
type Acknowledgements = BTreeMap<TopicPartition, (Uuid, BTreeMap<Offset, i8>)>;
/// The records, and the acquired offsets that have none.
type Fetched = (Vec<ConsumedRecord>, Vec<Offset>);

#[derive(Default)]
pub struct Session {
    /// Of the next request. 0 opens the session.
    epoch: i32,
    listed: Wanted,
    unsent: Acknowledgements,
    awaits_outcomes: bool,
}

pub struct Request {
    epoch: i32,
    acknowledgements: Acknowledgements,
    /// What is wanted, and what no longer is.
    fetch: Option<(Wanted, Wanted)>,
}

#[derive(Default)]
pub struct Answer {
    /// The request failed as a whole, so the next one opens a new session.
    pub has_ended: bool,
    pub acknowledged: Vec<Acknowledged>,
    pub fetched: Vec<(TopicPartition, Uuid, Result<Fetched, Error>)>,
}

impl Session {
    pub fn is_open(&self) -> bool {
        self.epoch > 0
    }

    pub fn has_acknowledgements(&self) -> bool {
        self.awaits_outcomes || !self.unsent.is_empty()
    }

    pub fn acknowledge(&mut self, partition: &TopicPartition, topic_id: Uuid, offset: Offset, how: i8) {
        self.unsent.entry(partition.clone()).or_insert((topic_id, BTreeMap::new())).1.insert(offset, how);
    }

    /// Acknowledgements of records whose session has ended, which released them.
    pub fn drop_orphans(&mut self) -> Vec<Acknowledged> {
        let orphans = if self.is_open() { Acknowledgements::new() } else { std::mem::take(&mut self.unsent) };
        outcomes(&orphans, |_| Err(ResponseError::ShareSessionNotFound.into()))
    }

    pub fn next_request(&mut self, wanted: Option<Wanted>) -> Option<Request> {
        let acknowledgements = std::mem::take(&mut self.unsent);
        self.awaits_outcomes = !acknowledgements.is_empty();
        // A request that renews a lock may not fetch.
        let fetch = wanted.filter(|_| !renews(&acknowledgements)).map(|wanted| {
            let mut forgotten = std::mem::replace(&mut self.listed, wanted.clone());
            forgotten.extend(acknowledgements.iter().map(|(partition, &(id, _))| (partition.clone(), id)));
            forgotten.retain(|partition, id| wanted.get(partition) != Some(id));
            (wanted, forgotten)
        });
        (fetch.is_some() || self.awaits_outcomes).then_some(Request { epoch: self.epoch, acknowledgements, fetch })
    }

    pub fn take_answer(&mut self, has_ended: bool) {
        self.awaits_outcomes = false;
        self.epoch = if has_ended { 0 } else { self.epoch.checked_add(1).unwrap_or(1) };
        if has_ended {
            self.listed.clear();
        }
    }
}

pub struct Exchange {
    pub client: Client,
    pub broker: BrokerId,
    pub member: StrBytes,
    pub config: ShareConfig,
}

/// A batch for each run of offsets, in the type that one of the two requests has for it.
macro_rules! batches {
    ($module:ident, $offsets:expr) => {{
        let all = Vec::from_iter($offsets.iter().map(|(offset, &how)| (offset.0, how)));
        Vec::from_iter(all.chunk_by(|left, right| (left.0 + 1, left.1) == *right).map(|run| {
            $module::AcknowledgementBatch::default()
                .with_first_offset(run[0].0)
                .with_last_offset(run[run.len() - 1].0)
                .with_acknowledge_types(vec![run[0].1])
        }))
    }};
}

impl Exchange {
    pub async fn send(&self, request: Request) -> Answer {
        let answer = match &request.fetch {
            Some((wanted, forgotten)) => self.fetch(request.epoch, &request.acknowledgements, wanted, forgotten).await,
            None => self.acknowledge(request.epoch, &request.acknowledgements).await,
        };
        answer.unwrap_or_else(|error| {
            let wanted = request.fetch.into_iter().flat_map(|(wanted, _)| wanted);
            let fetched = wanted.map(|(partition, id)| (partition, id, Err(error.clone()))).collect();
            Answer {
                has_ended: true,
                acknowledged: outcomes(&request.acknowledgements, |_| Err(error.clone())),
                fetched,
            }
        })
    }

    /// If this fails, the broker ends the session when the connection closes.
    pub async fn close(self) {
        let _ = self.acknowledge(CLOSING, &Acknowledgements::new()).await;
    }

    async fn acknowledge(&self, epoch: i32, all: &Acknowledgements) -> Result<Answer, Error> {
        use share_acknowledge_request::{AcknowledgePartition, AcknowledgeTopic};
        let partitions = all.iter().map(|(name, (id, offsets))| {
            let partition = AcknowledgePartition::default().with_partition_index(name.partition);
            (*id, partition.with_acknowledgement_batches(batches!(share_acknowledge_request, offsets)))
        });
        let topics =
            by_id(partitions, |id, all| AcknowledgeTopic::default().with_topic_id(id.into()).with_partitions(all));
        let request = ShareAcknowledgeRequest::default()
            .with_group_id(Some(GroupId(self.config.group.clone().into())))
            .with_member_id(Some(self.member.clone()))
            .with_share_session_epoch(epoch)
            .with_is_renew_ack(renews(all))
            .with_topics(topics);
        let response = self.client.send(self.broker, &request).await?;
        Error::check(response.error_code, response.error_message.as_deref())?;
        let outcome = |(id, number)| {
            let mut answers =
                response.responses.iter().filter(|it| id == it.topic_id.into()).flat_map(|it| &it.partitions);
            let answer =
                answers.find(|it| it.partition_index == number).ok_or_else(|| Error::left_out("a partition"))?;
            Error::check(answer.error_code, answer.error_message.as_deref())
        };
        Ok(Answer { acknowledged: outcomes(all, outcome), ..Answer::default() })
    }

    async fn fetch(
        &self,
        epoch: i32,
        acks: &Acknowledgements,
        wanted: &Wanted,
        forgotten: &Wanted,
    ) -> Result<Answer, Error> {
        let blank = |number| FetchPartition::default().with_partition_index(number);
        let mut listed = BTreeMap::from_iter(wanted.iter().map(|(it, &id)| ((id, it.partition), blank(it.partition))));
        for (it, (id, offsets)) in acks {
            let entry = blank(it.partition).with_acknowledgement_batches(batches!(share_fetch_request, offsets));
            listed.insert((*id, it.partition), entry);
        }
        let topic = |id: Uuid, all| FetchTopic::default().with_topic_id(id.into()).with_partitions(all);
        let forget = |id: Uuid, all| ForgottenTopic::default().with_topic_id(id.into()).with_partitions(all);
        let request = ShareFetchRequest::default()
            .with_group_id(Some(GroupId(self.config.group.clone().into())))
            .with_member_id(Some(self.member.clone()))
            .with_share_session_epoch(epoch)
            .with_max_wait_ms(millis(self.config.fetch_wait.min(self.client.config().request_timeout)).max(1))
            .with_min_bytes(1)
            .with_max_bytes(self.config.bytes_max)
            .with_max_records(self.config.records_max)
            .with_batch_size(self.config.records_max)
            .with_share_acquire_mode(self.config.is_exact.into())
            .with_topics(by_id(listed.into_iter().map(|((id, _), entry)| (id, entry)), topic))
            .with_forgotten_topics_data(by_id(forgotten.iter().map(|(it, &id)| (id, it.partition)), forget));
        let response = self.client.send(self.broker, &request).await?;
        Error::check(response.error_code, response.error_message.as_deref())?;
        let answers = BTreeMap::from_iter(response.responses.iter().flat_map(|topic| {
            topic.partitions.iter().map(|data| ((Uuid::from(topic.topic_id), data.partition_index), data))
        }));
        let outcome = |key| {
            let data = answers.get(&key).ok_or_else(|| Error::left_out("a partition"))?;
            Error::check(data.acknowledge_error_code, data.acknowledge_error_message.as_deref())
        };
        let fetched = wanted.iter().filter_map(|(partition, &id)| {
            Some((partition.clone(), id, acquired(partition, answers.get(&(id, partition.partition))?)))
        });
        Ok(Answer { has_ended: false, acknowledged: outcomes(acks, outcome), fetched: fetched.collect() })
    }
}

/// A broker sends whole batches, of which the member may have acquired only a part.
fn acquired(partition: &TopicPartition, data: &PartitionData) -> Result<Fetched, Error> {
    Error::check(data.error_code, data.error_message.as_deref())?;
    let ranges = data.acquired_records.iter();
    let offsets =
        ranges.flat_map(|it| (it.first_offset..=it.last_offset).map(|offset| (Offset(offset), it.delivery_count)));
    let mut counts = BTreeMap::from_iter(offsets.take(ACQUIRED_MAX));
    let mut records = records_in(partition, data.records.clone().unwrap_or_default())?;
    records.retain_mut(|record| {
        record.deliveries = counts.remove(&record.offset);
        record.deliveries.is_some()
    });
    Ok((records, counts.into_keys().collect()))
}

fn renews(all: &Acknowledgements) -> bool {
    all.values().flat_map(|(_, offsets)| offsets.values()).any(|&how| how == Acknowledge::Renew as i8)
}

fn outcomes(all: &Acknowledgements, outcome: impl Fn((Uuid, i32)) -> Result<(), Error>) -> Vec<Acknowledged> {
    let each = all.iter().map(|(partition, (id, offsets))| Acknowledged {
        partition: partition.clone(),
        offsets: offsets.iter().filter(|&(_, &how)| how != GAP).map(|(&offset, _)| offset).collect(),
        outcome: outcome((*id, partition.partition)),
    });
    each.filter(|it| !it.offsets.is_empty()).collect()
}

fn by_id<P, T>(partitions: impl Iterator<Item = (Uuid, P)>, topic: impl Fn(Uuid, Vec<P>) -> T) -> Vec<T> {
    let mut topics: BTreeMap<Uuid, Vec<P>> = BTreeMap::new();
    partitions.for_each(|(id, partition)| topics.entry(id).or_default().push(partition));
    topics.into_iter().map(|(id, partitions)| topic(id, partitions)).collect()
}
