//! Deleting the start of a log.

use std::collections::BTreeMap;

use kafka_protocol::messages::DeleteRecordsRequest;
use kafka_protocol::messages::delete_records_request::{DeleteRecordsPartition, DeleteRecordsTopic};
use tercet_ids::{BrokerId, Offset, TopicPartition};

use super::{Client, Outcomes, by_topic};
use crate::Error;

impl Client {
    /// Deletes the records before each offset, where -1 means the high watermark. Returns the low watermarks.
    pub async fn delete_records(&self, before: BTreeMap<TopicPartition, Offset>) -> Result<Outcomes<Offset>, Error> {
        self.ask_leaders(before, |leader, part| self.delete_records_at(leader, part)).await
    }

    async fn delete_records_at(
        &self,
        leader: BrokerId,
        before: BTreeMap<TopicPartition, Offset>,
    ) -> Result<Outcomes<Offset>, Error> {
        let entry = |partition, offset: &Offset| {
            DeleteRecordsPartition::default().with_partition_index(partition).with_offset(offset.0)
        };
        let topic = |name, partitions| DeleteRecordsTopic::default().with_name(name).with_partitions(partitions);
        let request = DeleteRecordsRequest::default()
            .with_topics(by_topic(&before, entry, topic))
            .with_timeout_ms(self.request_timeout_ms());
        let mut outcomes = Outcomes::new();
        for topic in self.send(leader, &request).await?.topics {
            for answer in topic.partitions {
                let outcome = Error::check(answer.error_code, None).map(|()| Offset(answer.low_watermark));
                outcomes.insert(TopicPartition::new(topic.name.as_str(), answer.partition_index), outcome);
            }
        }
        Ok(outcomes)
    }
}
