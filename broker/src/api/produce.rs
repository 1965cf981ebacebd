//! Produce (key 0).

#![allow(clippy::result_large_err, reason = "a partition's error is its response")]

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Arc;

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::produce_response::{
    BatchIndexAndErrorMessage, LeaderIdAndEpoch, NodeEndpoint, PartitionProduceResponse, TopicProduceResponse,
};
use kafka_protocol::messages::{ProduceRequest, ProduceResponse};
use tercet_host::Instant;
use tercet_ids::TopicPartition;
use tercet_log::{AppendError, Writer};
use tercet_proto::metadata::{Image, is_internal_topic};
use tercet_records::{Header, check_shape};

use super::cluster_view::{topic_named, with_endpoint};
use super::refusal::Refusal;
use super::{Call, Handler, Reply, codes};
use crate::partition::{LogAppendInfo, Partition, PartitionError};
use crate::transactions::{self, FirstWrite, Protocol};

const FIRST_WITH_TOPIC_IDS: i16 = 13;
const FIRST_WITH_LEADER_HINTS: i16 = 10;

/// A batch that has found its partition.
struct Pending {
    partition: Arc<Partition>,
    header: Header,
    records: Bytes,
    writer: Writer,
}

type Admitted = Result<Pending, PartitionProduceResponse>;
type Written = Result<(Arc<Partition>, LogAppendInfo), PartitionProduceResponse>;

impl Handler for ProduceRequest {
    const SERVED: RangeInclusive<i16> = 3..=13;
    /// Like Kafka's. librdkafka compresses nothing for a broker that does not list v0.
    const ADVERTISED: RangeInclusive<i16> = 0..=13;
    const FRAME_BYTES_MAX: usize = usize::MAX;
    const PARKS: bool = true;

    async fn answer(mut self, call: &Call<'_>) -> Reply<ProduceResponse> {
        let (image, deadline) = (call.broker.image(), call.deadline(self.timeout_ms));
        let mut entries = Vec::new();
        for topic in &mut self.topic_data {
            let name = topic_named(&image, &topic.name, topic.topic_id, call.version >= FIRST_WITH_TOPIC_IDS);
            for data in &mut topic.partition_data {
                let name = name.map(|name| TopicPartition::new(name, data.index));
                let records = data.records.take().unwrap_or_default();
                let pending = name.as_ref().map_err(|error| failed(*error));
                let pending = pending.and_then(|name| admit(call, &image, name, records, self.acks));
                entries.push((name.ok(), pending));
            }
        }
        if entries.iter().flat_map(|(_, pending)| pending).any(|it| it.header.attributes.is_transactional()) {
            let pending = entries.iter_mut().map(|(_, pending)| pending).collect();
            call.work(verify(call, self.transactional_id.as_deref().map(|id| &**id), pending)).await;
        }
        // All is written before anything is waited for.
        let writes = entries.into_iter().map(|(name, pending)| (name, pending.and_then(|it| it.write(self.acks))));
        let mut writes = Vec::from_iter(writes).into_iter();

        let mut response = ProduceResponse::default();
        let (mut leaders, mut acknowledged) = (BTreeMap::new(), Vec::new());
        for asked in self.topic_data {
            let mut topic = TopicProduceResponse::default().with_name(asked.name).with_topic_id(asked.topic_id);
            for (data, (name, written)) in asked.partition_data.iter().zip(writes.by_ref()) {
                let ack = written
                    .as_ref()
                    .ok()
                    .and_then(|(partition, append_info)| partition.acknowledgement(append_info, self.acks));
                let mut result = settle(written, self.acks, deadline).await.with_index(data.index);
                acknowledged.extend(ack.filter(|_| result.error_code == 0 && self.acks != 0));
                if self.acks == 0 && result.error_code != 0 {
                    let partition = name.map_or_else(|| "an unknown topic".to_owned(), |name| name.to_string());
                    return Reply::Close(Refusal::UnacknowledgedWriteFailed { partition, code: result.error_code });
                }
                if let Some(name) = name.filter(|_| result.error_code == ResponseError::NotLeaderOrFollower.code()) {
                    hint_at_leader(call, &name, &mut result, &mut leaders);
                }
                topic.partition_responses.push(result);
            }
            response.responses.push(topic);
        }
        if !acknowledged.is_empty() && call.is_heard::<Self>(&response).await {
            call.broker.journal.note(&image, &acknowledged);
        }
        if self.acks == 0 {
            Reply::Nothing
        } else {
            Reply::Send(response.with_node_endpoints(leaders.into_values().collect()))
        }
    }
}

/// The order of the checks is Kafka's.
fn admit(call: &Call<'_>, image: &Image, name: &TopicPartition, records: Bytes, acks: i16) -> Admitted {
    image.partition(name).ok_or_else(|| failed(ResponseError::UnknownTopicOrPartition))?;
    let header = check_shape(&records, call.version).map_err(|rejection| failed(codes::rejected(&rejection)))?;
    if !(-1..=1).contains(&acks) {
        return Err(failed(ResponseError::InvalidRequiredAcks));
    }
    if is_internal_topic(&name.topic) {
        return Err(failed(ResponseError::InvalidTopicException));
    }
    let partition = call.broker.partition(name).map_err(|error| failed(error.into()))?;
    Ok(Pending { partition, header, records, writer: Writer::default() })
}

/// Asks the coordinator about the batches that are a transaction's first in their partitions.
async fn verify(call: &Call<'_>, transactional_id: Option<&str>, mut entries: Vec<&mut Admitted>) {
    let producer_of = |entry: &Admitted| {
        let header = entry.as_ref().ok()?.header;
        Some((header.transactional_producer()?, header.producer_epoch))
    };
    let producers = BTreeSet::from_iter(entries.iter().filter_map(|entry| producer_of(entry)));
    let Some(id) = transactional_id else {
        return entries.into_iter().for_each(|it| *it = Err(failed(ResponseError::TransactionalIdAuthorizationFailed)));
    };
    let lacks_producer = |it: &Pending| it.header.attributes.is_transactional() && it.header.producer_id.is_none();
    if producers.len() > 1 || entries.iter().flat_map(|entry| entry.as_ref()).any(lacks_producer) {
        return entries.into_iter().for_each(|it| *it = Err(failed(ResponseError::InvalidProducerIdMapping)));
    }
    let Some(&producer) = producers.first() else { return };
    let protocol = match call.version {
        ..11 => Protocol::AddsPartitions,
        11 => Protocol::KnowsAbortable,
        12.. => Protocol::RaisesEpoch,
    };
    entries.retain(|entry| producer_of(entry).is_some());
    let first_write = |it: &Pending| FirstWrite { partition: it.partition.clone(), sequence: it.header.base_sequence };
    let writes = Vec::from_iter(entries.iter().flat_map(|entry| entry.as_ref()).map(first_write));
    let verdicts = transactions::verify(call.broker, id, producer, protocol, &writes).await;
    for (entry, verdict) in entries.into_iter().zip(verdicts) {
        match verdict {
            Ok(verification) => entry.iter_mut().for_each(|pending| pending.writer.verification = verification),
            Err(error) => *entry = Err(unverified(error, protocol)),
        }
    }
}

/// Producers do not expect a coordinator's errors here, so they get one that makes them try again.
fn unverified(error: ResponseError, protocol: Protocol) -> PartitionProduceResponse {
    use ResponseError::{
        ConcurrentTransactions, CoordinatorLoadInProgress, CoordinatorNotAvailable, InvalidTxnState, NetworkException,
        NotCoordinator, NotEnoughReplicas,
    };
    match error {
        InvalidTxnState => failed(error).with_error_message(Some("Partition was not added to the transaction".into())),
        ConcurrentTransactions if protocol == Protocol::RaisesEpoch => failed(error),
        ConcurrentTransactions
        | CoordinatorLoadInProgress
        | CoordinatorNotAvailable
        | NetworkException
        | NotCoordinator => {
            let name = tercet_wire::error_name(error.code());
            let message =
                format!("Unable to verify the partition has been added to the transaction. Underlying error: {name}");
            failed(NotEnoughReplicas).with_error_message(Some(message.into()))
        }
        _ => failed(error),
    }
}

impl Pending {
    fn write(self, acks: i16) -> Written {
        let Self { partition, records, writer, .. } = self;
        let append_info = partition.append(writer, records, acks == -1).map_err(|error| refused(&partition, &error))?;
        Ok((partition, append_info))
    }
}

async fn settle(written: Written, acks: i16, deadline: Instant) -> PartitionProduceResponse {
    let (partition, append_info) = match written {
        Ok(written) => written,
        Err(response) => return response,
    };
    let committed = if acks == -1 { partition.committed(&append_info, deadline).await } else { Ok(()) };
    PartitionProduceResponse::default()
        .with_error_code(committed.err().map_or(0, |error| ResponseError::from(error).code()))
        .with_base_offset(append_info.base_offset.0)
        .with_log_append_time_ms(append_info.log_append_time.unwrap_or(-1))
        .with_log_start_offset(append_info.log_start.0)
}

fn failed(error: ResponseError) -> PartitionProduceResponse {
    PartitionProduceResponse::default().with_error_code(error.code()).with_base_offset(-1)
}

fn refused(partition: &Partition, error: &PartitionError) -> PartitionProduceResponse {
    use ResponseError::{CorruptMessage, KafkaStorageError, MessageTooLarge, NotLeaderOrFollower, RecordListTooLarge};
    let code = ResponseError::from(error);
    let mut response = failed(code);
    // Kafka gives the log start with the errors that it does not expect.
    if !matches!(code, NotLeaderOrFollower | MessageTooLarge | RecordListTooLarge | CorruptMessage | KafkaStorageError)
    {
        response.log_start_offset = partition.read_log(|log| log.log_start().0);
    }
    if let PartitionError::Rejected(AppendError::Invalid(rejection)) = error {
        response.error_message = rejection.message().map(Into::into);
        let records = rejection.record_errors().iter().map(|record| {
            BatchIndexAndErrorMessage::default()
                .with_batch_index(record.batch_index)
                .with_batch_index_error_message(Some(record.message.clone().into()))
        });
        response.record_errors = records.collect();
    }
    response
}

fn hint_at_leader(
    call: &Call<'_>,
    name: &TopicPartition,
    result: &mut PartitionProduceResponse,
    leaders: &mut BTreeMap<i32, NodeEndpoint>,
) {
    if call.version >= FIRST_WITH_LEADER_HINTS {
        let image = call.broker.image();
        let (id, epoch, endpoint) = codes::current_leader(&image, name);
        result.current_leader = LeaderIdAndEpoch::default().with_leader_id(id.into()).with_leader_epoch(epoch);
        leaders
            .extend(endpoint.map(|it| (id, with_endpoint!(call, NodeEndpoint::default().with_node_id(id.into()), it))));
    }
}
