//! DescribeLogDirs (key 35). A broker has one log directory.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use kafka_protocol::messages::describe_log_dirs_response::{
    DescribeLogDirsPartition, DescribeLogDirsResult, DescribeLogDirsTopic,
};
use kafka_protocol::messages::{DescribeLogDirsRequest, DescribeLogDirsResponse};

use super::cluster_view::text;
use super::{Call, Handler, Reply};

impl Handler for DescribeLogDirsRequest {
    const SERVED: RangeInclusive<i16> = 1..=5;

    async fn answer(self, call: &Call<'_>) -> Reply<DescribeLogDirsResponse> {
        let mut partitions = call.broker.partitions();
        if let Some(topics) = &self.topics {
            let asked = topics.iter().flat_map(|it| it.partitions.iter().map(|&number| (it.topic.as_str(), number)));
            let asked: BTreeSet<(&str, i32)> = asked.collect();
            partitions.retain(|it| asked.contains(&(it.name.topic.as_str(), it.name.partition)));
        }
        let topics = partitions.chunk_by(|left, right| left.name.topic == right.name.topic).map(|of_topic| {
            let described = of_topic.iter().map(|partition| {
                let (bytes, lag) = partition.read_log(|log| (log.bytes(), log.high_watermark() - log.log_end()));
                DescribeLogDirsPartition::default()
                    .with_partition_index(partition.name.partition)
                    .with_partition_size(bytes as i64)
                    .with_offset_lag(lag.max(0))
            });
            DescribeLogDirsTopic::default()
                .with_name(text(&of_topic[0].name.topic).into())
                .with_partitions(described.collect())
        });
        let root = &call.broker.config.log_root;
        let space = call.broker.host.disk().space(root).ok().flatten();
        let result = DescribeLogDirsResult::default()
            .with_log_dir(text(&root.to_string_lossy()))
            .with_topics(topics.collect())
            .with_total_bytes(space.map_or(-1, |space| space.total_bytes as i64))
            .with_usable_bytes(space.map_or(-1, |space| space.usable_bytes as i64));
        Reply::Send(DescribeLogDirsResponse::default().with_results(vec![result]))
    }
}
