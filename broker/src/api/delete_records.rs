//! DeleteRecords (key 21), which raises a log's start. Files go at retention's next check.

use std::ops::RangeInclusive;
use std::sync::Arc;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::delete_records_response::{DeleteRecordsPartitionResult, DeleteRecordsTopicResult};
use kafka_protocol::messages::{DeleteRecordsRequest, DeleteRecordsResponse};
use tercet_ids::{Offset, TopicPartition};
use tercet_proto::metadata::is_internal_topic;

use super::{Call, Handler, Reply};
use crate::partition::Partition;

/// Stands for the high watermark.
const ALL_COMMITTED: i64 = -1;

impl Handler for DeleteRecordsRequest {
    const SERVED: RangeInclusive<i16> = 0..=2;
    const PARKS: bool = true;

    async fn answer(self, call: &Call<'_>) -> Reply<DeleteRecordsResponse> {
        let deadline = call.deadline(self.timeout_ms);
        // All is done on the leader before any follower is waited for.
        let begun = Vec::from_iter(self.topics.into_iter().map(|topic| {
            let begin = |index, offset| (index, begin(call, &TopicPartition::new(topic.name.as_str(), index), offset));
            let partitions = Vec::from_iter(topic.partitions.iter().map(|it| begin(it.partition_index, it.offset)));
            (topic.name, partitions)
        }));
        let mut response = DeleteRecordsResponse::default();
        for (name, partitions) in begun {
            let mut topic = DeleteRecordsTopicResult::default().with_name(name);
            for (index, begun) in partitions {
                let outcome = match begun {
                    Ok((partition, offset)) => partition.deleted_everywhere(offset, deadline).await.map_err(Into::into),
                    Err(error) => Err(error),
                };
                let result = DeleteRecordsPartitionResult::default().with_partition_index(index);
                topic.partitions.push(match outcome {
                    Ok(low_watermark) => result.with_low_watermark(low_watermark.0),
                    Err(error) => result.with_low_watermark(-1).with_error_code(error.code()),
                });
            }
            response.topics.push(topic);
        }
        Reply::Send(response)
    }
}

fn begin(call: &Call<'_>, name: &TopicPartition, offset: i64) -> Result<(Arc<Partition>, Offset), ResponseError> {
    let partition = call.broker.partition(name)?;
    if is_internal_topic(&name.topic) {
        return Err(ResponseError::InvalidTopicException);
    }
    let offset = partition.delete_records((offset != ALL_COMMITTED).then_some(Offset(offset)))?;
    Ok((partition, offset))
}
