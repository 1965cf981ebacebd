//! Replacing a coordinator's log that this broker gave up leading because it is damaged.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tercet_proto::convert::Convert;
use tercet_proto::pb::LoadedRequest;
use tercet_proto::rpc;

use crate::partition::Partition;
use crate::replicas::ReplicaManager;
use crate::replication::Fetchers;

const CHECK_INTERVAL: Duration = Duration::from_millis(500);
const ANSWER_LIMIT: Duration = Duration::from_secs(1);

/// A damaged log is kept until the new leader has loaded all of its own. If that one is damaged too,
/// this one may hold the only sound copy of some batch.
pub(crate) async fn copy_damaged_logs_again(fetchers: &Fetchers, replicas: &ReplicaManager) -> Infallible {
    loop {
        replicas.damage_found.notified().await;
        while let damaged @ [_, ..] = &damaged_replicas(replicas)[..] {
            for partition in damaged {
                if leader_has_loaded(replicas, partition).await && partition.discard_damaged_log() {
                    fetchers.assign(replicas);
                }
            }
            replicas.host.sleep(CHECK_INTERVAL).await;
        }
    }
}

fn damaged_replicas(replicas: &ReplicaManager) -> Vec<Arc<Partition>> {
    let mut damaged = replicas.partitions();
    damaged.retain(|replica| replica.is_damaged());
    damaged
}

async fn leader_has_loaded(replicas: &ReplicaManager, partition: &Partition) -> bool {
    let image = replicas.image();
    let leader = image.partition(&partition.name).and_then(|state| state.leader).filter(|&id| id != replicas.id);
    let Some(leader) = leader.and_then(|id| image.brokers.get(&id)) else { return false };
    let request = LoadedRequest { partition: partition.name.to_message() };
    rpc::call(&replicas.host, &leader.rpc_address, &request, ANSWER_LIMIT).await.is_ok_and(|answer| answer.is_loaded)
}
