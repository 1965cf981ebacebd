//! AddOffsetsToTxn (key 25), which adds a group's partition of `__consumer_offsets` to a transaction.

use std::ops::RangeInclusive;

use kafka_protocol::messages::{AddOffsetsToTxnRequest, AddOffsetsToTxnResponse};
use tercet_ids::TopicPartition;
use tercet_proto::groups::{OFFSETS_TOPIC, partition_of_group};
use tercet_proto::metadata::partition_for_key;

use super::{code, identity};
use crate::api::{Call, Handler, Reply};

impl Handler for AddOffsetsToTxnRequest {
    const SERVED: RangeInclusive<i16> = 0..=4;

    async fn answer(self, call: &Call<'_>) -> Reply<AddOffsetsToTxnResponse> {
        let broker = call.broker;
        // A producer looks for the group's coordinator only afterwards, so the topic may not exist yet.
        let partition = partition_of_group(&broker.image(), &self.group_id).unwrap_or_else(|| {
            let count = broker.settings().offsets_topic_num_partitions;
            TopicPartition::new(OFFSETS_TOPIC, partition_for_key(&self.group_id, count).unwrap_or(0))
        });
        let producer = identity(self.producer_id, self.producer_epoch);
        let added = broker.transactions.add_partitions(&self.transactional_id, producer, &[partition], false).await;
        Reply::Send(AddOffsetsToTxnResponse::default().with_error_code(code(&added, call.version >= 2)))
    }
}
