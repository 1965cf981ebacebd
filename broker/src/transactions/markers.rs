//! A leader's side of ending a transaction: appending the marker, and waiting until it is committed.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use kafka_protocol::ResponseError;
use tercet_host::Instant;
use tercet_ids::TopicPartition;
use tercet_proto::groups::OFFSETS_TOPIC;
use tercet_proto::rpc;
use tercet_proto::transactions::{MarkersRequest, TransactionsRequest};
use tercet_records::{Marker, Outcome};

use crate::groups::GroupCoordinator;
use crate::partition::{LogAppendInfo, MarkerSource, Partition};
use crate::replicas::ReplicaManager;

pub(super) const COMMIT_WAIT: Duration = Duration::from_secs(5);
/// Kafka's `request.timeout.ms`.
const CLIENT_COMMIT_WAIT: Duration = Duration::from_secs(30);
const LOOKUP_LIMIT: Duration = Duration::from_secs(1);

type Appended = Result<(Arc<Partition>, LogAppendInfo), ResponseError>;

/// Answers a coordinator.
pub(crate) async fn write_markers(
    replicas: &ReplicaManager,
    groups: &GroupCoordinator,
    request: MarkersRequest,
) -> Vec<i16> {
    let MarkersRequest { producer_id, producer_epoch, is_commit, coordinator_epoch, raises_epoch, serial, .. } =
        request;
    let marker = Marker { producer_id, producer_epoch, outcome: Outcome::of(is_commit), coordinator_epoch };
    let appended = Vec::from_iter(request.partitions.iter().map(|target| {
        let source = MarkerSource::Coordinator { leader_epoch: target.leader_epoch, serial, raises_epoch };
        append(replicas, groups, &target.partition, marker, source)
    }));
    let (deadline, mut codes) = (replicas.host.now() + COMMIT_WAIT, Vec::new());
    for appended in appended {
        codes.push(committed(appended, deadline).await.err().map_or(0, |error| error.code()));
    }
    codes
}

/// Answers a client, such as `kafka-transactions abort`.
pub(crate) async fn write_marker_by_hand(
    replicas: &ReplicaManager,
    groups: &GroupCoordinator,
    name: &TopicPartition,
    marker: Marker,
    raises_epoch: bool,
) -> Result<(), ResponseError> {
    let partition = replicas.partition(name).map_err(|_| ResponseError::UnknownTopicOrPartition)?;
    let open_since = || partition.read_log(|log| log.producers().get(marker.producer_id)?.transaction_start);
    let before = open_since();
    let is_live = before.is_some() && coordinator_has_it_open(replicas, name, &marker).await && open_since() == before;
    let appended = append(replicas, groups, name, marker, MarkerSource::Client { raises_epoch });
    if let Some((_, info)) = appended.as_ref().ok().filter(|_| is_live) {
        partition.note_marker_by_hand(info.base_offset);
    }
    committed(appended, replicas.host.now() + CLIENT_COMMIT_WAIT).await
}

/// If so, the coordinator may yet decide otherwise, and `check` must be able to tell.
async fn coordinator_has_it_open(replicas: &ReplicaManager, name: &TopicPartition, marker: &Marker) -> bool {
    let request = TransactionsRequest { transactional_id: None, producer_ids: [marker.producer_id].into() };
    let image = replicas.image();
    let asked = image.brokers.values().map(|it| rpc::call(&replicas.host, &it.rpc_address, &request, LOOKUP_LIMIT));
    join_all(asked).await.iter().flatten().flat_map(|it| &it.found).any(|it| it.partitions_left.contains(name))
}

fn append(
    replicas: &ReplicaManager,
    groups: &GroupCoordinator,
    name: &TopicPartition,
    marker: Marker,
    source: MarkerSource,
) -> Appended {
    let partition = replicas.partition(name)?;
    let append = || Ok(partition.append_marker(marker, source).map(|info| (info.last_offset.next(), info))?);
    let info = if name.topic == OFFSETS_TOPIC {
        // The groups' coordinator must learn how the offsets that it holds back have ended.
        let shard = groups.shards.get(name).filter(|shard| shard.is_loaded());
        shard.ok_or(ResponseError::NotLeaderOrFollower)?.end_transaction(&marker, append)?
    } else {
        append()?.1
    };
    Ok((partition, info))
}

async fn committed(appended: Appended, deadline: Instant) -> Result<(), ResponseError> {
    let (partition, info) = appended?;
    partition.committed(&info, deadline).await?;
    partition.acknowledgement(&info, -1).into_iter().for_each(|ack| partition.note(ack));
    Ok(())
}
