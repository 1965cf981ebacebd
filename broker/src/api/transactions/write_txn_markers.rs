//! WriteTxnMarkers (key 27), by which an operator ends a hanging transaction. Coordinators send theirs over gRPC.

use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::write_txn_markers_response::{
    WritableTxnMarkerPartitionResult, WritableTxnMarkerResult, WritableTxnMarkerTopicResult,
};
use kafka_protocol::messages::{WriteTxnMarkersRequest, WriteTxnMarkersResponse};
use tercet_ids::TopicPartition;
use tercet_records::{Marker, Outcome};

use super::{code, identity};
use crate::api::{Call, Handler, Reply};
use crate::transactions::write_marker_by_hand;

impl Handler for WriteTxnMarkersRequest {
    const SERVED: RangeInclusive<i16> = 1..=2;

    async fn answer(self, call: &Call<'_>) -> Reply<WriteTxnMarkersResponse> {
        let mut response = WriteTxnMarkersResponse::default();
        for asked in self.markers {
            let (producer_id, producer_epoch) = identity(asked.producer_id, asked.producer_epoch);
            let outcome = Outcome::of(asked.transaction_result);
            let marker = Marker { producer_id, producer_epoch, outcome, coordinator_epoch: asked.coordinator_epoch };
            let mut result = WritableTxnMarkerResult::default().with_producer_id(asked.producer_id);
            for topic in asked.topics {
                let mut partitions = Vec::new();
                for number in topic.partition_indexes {
                    let name = TopicPartition::new(topic.name.as_str(), number);
                    let written = match producer_id.0 {
                        0.. => {
                            write_marker_by_hand(
                                call.broker,
                                &call.broker.groups,
                                &name,
                                marker,
                                asked.transaction_version >= 2,
                            )
                            .await
                        }
                        _ => Err(ResponseError::UnknownServerError),
                    };
                    let answer = WritableTxnMarkerPartitionResult::default().with_partition_index(number);
                    partitions.push(answer.with_error_code(code(&written, true)));
                }
                result
                    .topics
                    .push(WritableTxnMarkerTopicResult::default().with_name(topic.name).with_partitions(partitions));
            }
            response.markers.push(result);
        }
        Reply::Send(response)
    }
}
