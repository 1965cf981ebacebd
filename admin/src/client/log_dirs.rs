//! How much each replica takes up on a broker.

use kafka_protocol::messages::DescribeLogDirsRequest;
use kafka_protocol::messages::describe_log_dirs_response::DescribeLogDirsResult;
use tercet_ids::{BrokerId, TopicPartition};

use super::Client;
use crate::Error;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogDir {
    pub path: String,
    /// Why the directory is offline.
    pub error: Option<Error>,
    /// In the order that the broker gave.
    pub replicas: Vec<ReplicaSize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReplicaSize {
    pub partition: TopicPartition,
    /// Of the `.log` files.
    pub bytes: i64,
    /// How far the log ends before the high watermark.
    pub offset_lag: i64,
    /// Whether it is a copy on its way from another directory.
    pub is_future: bool,
}

impl Client {
    pub async fn describe_log_dirs(&self, broker: BrokerId) -> Result<Vec<LogDir>, Error> {
        let request = DescribeLogDirsRequest::default().with_topics(None);
        let response = self.retry(|| self.send(broker, &request)).await?;
        Error::check(response.error_code, None)?;
        Ok(response.results.iter().map(log_dir).collect())
    }
}

fn log_dir(result: &DescribeLogDirsResult) -> LogDir {
    let replicas = result.topics.iter().flat_map(|topic| {
        topic.partitions.iter().map(|replica| ReplicaSize {
            partition: TopicPartition::new(topic.name.as_str(), replica.partition_index),
            bytes: replica.partition_size,
            offset_lag: replica.offset_lag,
            is_future: replica.is_future_key,
        })
    });
    LogDir {
        path: result.log_dir.to_string(),
        error: Error::check(result.error_code, None).err(),
        replicas: replicas.collect(),
    }
}
