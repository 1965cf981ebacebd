//! AlterReplicaLogDirs (key 34). A broker has one log directory, so a replica is always there already.
//! Kafka's reassignment tool sends this for a plan that names directories, as its own rollback plans do.

use std::ops::RangeInclusive;
use std::path::Path;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::alter_replica_log_dirs_response::{
    AlterReplicaLogDirPartitionResult, AlterReplicaLogDirTopicResult,
};
use kafka_protocol::messages::{AlterReplicaLogDirsRequest, AlterReplicaLogDirsResponse};
use tercet_ids::TopicPartition;

use super::{Call, Handler, Reply};

impl Handler for AlterReplicaLogDirsRequest {
    const SERVED: RangeInclusive<i16> = 1..=2;

    async fn answer(self, call: &Call<'_>) -> Reply<AlterReplicaLogDirsResponse> {
        let mut response = AlterReplicaLogDirsResponse::default();
        for (dir, topic) in self.dirs.iter().flat_map(|dir| dir.topics.iter().map(move |topic| (dir, topic))) {
            let partitions = topic.partitions.iter().map(|&number| {
                let code = match call.broker.partition(&TopicPartition::new(topic.name.as_str(), number)) {
                    _ if Path::new(dir.path.as_str()) != call.broker.config.log_root => {
                        ResponseError::LogDirNotFound.code()
                    }
                    Ok(_) => 0,
                    Err(_) => ResponseError::ReplicaNotAvailable.code(),
                };
                AlterReplicaLogDirPartitionResult::default().with_partition_index(number).with_error_code(code)
            });
            let result = AlterReplicaLogDirTopicResult::default().with_topic_name(topic.name.clone());
            response.results.push(result.with_partitions(partitions.collect()));
        }
        Reply::Send(response)
    }
}
