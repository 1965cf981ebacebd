//! Produce (key 0).

use std::collections::BTreeMap;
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
use tercet_log::AppendError;
use tercet_proto::metadata::{Image, is_internal_topic};
use tercet_records::check_shape;

use super::cluster_view::{topic_named, with_endpoint};
use super::refusal::Refusal;
use super::{Call, Handler, Reply, codes};
use crate::partition::{LogAppendInfo, Partition, PartitionError};

const FIRST_WITH_TOPIC_IDS: i16 = 13;
const FIRST_WITH_LEADER_HINTS: i16 = 10;

type Written = Result<(Arc<Partition>, LogAppendInfo), PartitionProduceResponse>;

impl Handler for ProduceRequest {
    const SERVED: RangeInclusive<i16> = 3..=13;
    /// Like Kafka's. librdkafka compresses nothing for a broker that does not list v0.
    const ADVERTISED: RangeInclusive<i16> = 0..=13;
    const FRAME_BYTES_MAX: usize = usize::MAX;
    const PARKS: bool = true;

    async fn answer(self, call: &Call<'_>) -> Reply<ProduceResponse> {
        let (image, deadline) = (call.broker.image(), call.deadline(self.timeout_ms));
        // All is written before anything is waited for.
        let mut topics = Vec::new();
        for topic in self.topic_data {
            let name = topic_named(&image, &topic.name, topic.topic_id, call.version >= FIRST_WITH_TOPIC_IDS);
            let writes = topic.partition_data.into_iter().map(|data| {
                let name = name.map(|name| TopicPartition::new(name, data.index));
                let written = match &name {
                    Ok(name) => write(call, &image, name, data.records.unwrap_or_default(), self.acks),
                    Err(error) => Err(failed(*error)),
                };
                (data.index, name.ok(), written)
            });
            let writes: Vec<(i32, Option<TopicPartition>, Written)> = writes.collect();
            topics.push((TopicProduceResponse::default().with_name(topic.name).with_topic_id(topic.topic_id), writes));
        }

        let mut response = ProduceResponse::default();
        let (mut leaders, mut acknowledged) = (BTreeMap::new(), Vec::new());
        for (mut topic, writes) in topics {
            for (index, name, written) in writes {
                let ack = written
                    .as_ref()
                    .ok()
                    .and_then(|(partition, append_info)| partition.acknowledgement(append_info, self.acks));
                let mut result = settle(written, self.acks, deadline).await.with_index(index);
                acknowledged.extend(ack.filter(|_| result.error_code == 0 && self.acks != 0 && call.is_heard()));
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
        call.broker.journal.note(&image, &acknowledged);
        if self.acks == 0 {
            Reply::Nothing
        } else {
            Reply::Send(response.with_node_endpoints(leaders.into_values().collect()))
        }
    }
}

/// The order of the checks is Kafka's.
#[allow(clippy::result_large_err, reason = "the error is the response")]
fn write(call: &Call<'_>, image: &Image, name: &TopicPartition, records: Bytes, acks: i16) -> Written {
    image.partition(name).ok_or_else(|| failed(ResponseError::UnknownTopicOrPartition))?;
    let header = check_shape(&records, call.version).map_err(|rejection| failed(codes::rejected(&rejection)))?;
    if !(-1..=1).contains(&acks) {
        return Err(failed(ResponseError::InvalidRequiredAcks));
    }
    if is_internal_topic(&name.topic) {
        return Err(failed(ResponseError::InvalidTopicException));
    }
    // No coordinator could ever end it.
    if header.attributes.is_transactional() {
        return Err(failed(ResponseError::InvalidTxnState));
    }
    let partition = call.broker.partition(name).map_err(|error| failed(error.into()))?;
    let append_info = partition.append(records, acks == -1).map_err(|error| refused(&partition, &error))?;
    Ok((partition, append_info))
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
