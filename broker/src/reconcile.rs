//! Follows the controller's metadata, and brings the replicas in line with it.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tercet_host::sync::Watch;
use tercet_ids::{TopicPartition, Uuid};
use tercet_proto::ErrorCode;
use tercet_proto::convert::Convert;
use tercet_proto::events::EventKind;
use tercet_proto::metadata::{self, Commit, Image, Topic};
use tercet_proto::pb::FetchMetadataRequest;

use crate::Error;
use crate::broker::Broker;
use crate::log_root::{LogRoot, Wanted};
use crate::partition::{Metadata, Partition};

/// A fetch from a controller that has been replaced ends sooner, when heartbeats find the new one.
const FETCH_WAIT: Duration = Duration::from_secs(10);
const FILES_IN_A_ROW: usize = 32;

/// Keeps `latest` at the newest committed image.
pub(crate) async fn follow_metadata(broker: &Broker, latest: &Watch<Arc<Image>>) -> Result<Infallible, Error> {
    loop {
        let mut image = latest.get();
        let request = FetchMetadataRequest {
            after_offset: image.offset,
            max_wait_ms: FETCH_WAIT.as_millis() as u32,
            log_id: image.metadata_log_id().map(Uuid::to_bytes).unwrap_or_default(),
        };
        let response = match broker.controller.insist(&request, FETCH_WAIT * 2).await {
            Ok(response) => response,
            Err(failure) if failure.error_code() == ErrorCode::INCONSISTENT_CLUSTER_ID => {
                return Err(Error::MetadataLost { root: broker.config.log_root.clone() });
            }
            Err(_) => {
                broker.host.sleep(broker.settings().broker_heartbeat_interval).await;
                continue;
            }
        };
        if let Some(whole) = response.image {
            image = Convert::from_message(whole)?;
        }
        for commit in response.commits {
            Arc::make_mut(&mut image).apply_commit(&Commit::from_message(commit)?);
        }
        latest.set(image);
    }
}

/// Acts on each image from `offset` on. Images that come while logs are being opened are skipped.
pub(crate) async fn reconcile_from(
    broker: &Broker,
    root: &LogRoot,
    latest: &Watch<Arc<Image>>,
    mut offset: u64,
) -> Result<Infallible, Error> {
    loop {
        let image = latest.wait_map(|image| (image.offset >= offset).then(|| image.clone())).await;
        offset = image.offset + 1;
        reconcile(broker, root, image).await?;
    }
}

async fn reconcile(broker: &Broker, root: &LogRoot, image: Arc<Image>) -> Result<(), Error> {
    delete_unwanted(broker, root, &image).await?;
    let changed = open_replicas(broker, root, &image).await?;
    let before = broker.image();
    // No waiting from here on, so that no request sees the new image with the old roles.
    broker.metadata.set(Metadata::new(image.clone(), &broker.config));
    if image.deleted_topics.len() != before.deleted_topics.len() {
        broker.traffic.lock().forget_deleted_topics(&image);
    }
    let mut led = Vec::new();
    for (Wanted { name, settings, .. }, state) in changed {
        if let Ok(partition) = broker.partition(&name) {
            partition.apply_metadata(state, &settings);
            led.extend((state.leader == Some(broker.id)).then_some(partition));
        }
    }
    broker.fetchers.assign(broker);
    broker.assign_coordinators();
    let warped = before.warps != image.warps;
    if warped || before.topic_names.keys().any(|id| !image.topic_names.contains_key(id)) {
        broker.groups.delete_expired(warped);
        broker.share_states.forget_deleted_topics();
    }
    if warped {
        broker.transactions.delete_expired();
    }
    for (done, partition) in (1..).zip(led) {
        partition.save_epochs();
        yield_now_and_then(done).await;
    }
    Ok(())
}

/// Thousands of files in a row would keep heartbeats from going out, and get a healthy broker fenced.
async fn yield_now_and_then(done: usize) {
    if done.is_multiple_of(FILES_IN_A_ROW) {
        tokio::task::yield_now().await;
    }
}

/// Opens the logs that `image` adds to this broker. Returns all its replicas that `image` may change.
pub(crate) async fn open_replicas<'a>(
    broker: &Broker,
    root: &LogRoot,
    image: &'a Image,
) -> Result<Vec<(Wanted, &'a metadata::Partition)>, Error> {
    let changed = changed_replicas(broker, image);
    let wanted = changed.iter().map(|(wanted, _)| wanted);
    let missing = Vec::from_iter(wanted.filter(|it| !broker.hosted.lock().contains_key(&it.name)).cloned());
    if !missing.is_empty() || broker.image().offset == 0 {
        let adopt = |Wanted { name, topic_id, settings }, log| {
            let partition = Partition::new(broker.context.clone(), name.clone(), topic_id, log, settings);
            broker.hosted.lock().insert(name, partition);
        };
        root.open_logs(broker, missing, adopt).await?;
    }
    Ok(changed)
}

/// This broker's replicas that differ in `image` from the image that it last acted on.
pub(crate) fn changed_replicas<'a>(broker: &Broker, image: &'a Image) -> Vec<(Wanted, &'a metadata::Partition)> {
    let before = broker.image();
    let same_defaults = (&before.cluster_configs, &before.broker_configs, &before.warps)
        == (&image.cluster_configs, &image.broker_configs, &image.warps);
    let unchanged = |topic: &Arc<Topic>| same_defaults && before.topics.get(&topic.name) == Some(topic);
    let layers = image.settings(&broker.config.settings, Some(broker.id));
    let mut changed = Vec::new();
    for topic in image.topics.values().filter(|topic| !unchanged(topic)) {
        let settings = Arc::new(layers.topic(&topic.configs));
        for (number, state) in topic.numbered().filter(|(_, state)| state.replicas.contains(&broker.id)) {
            let name = TopicPartition::new(&topic.name, number);
            changed.push((Wanted { name, topic_id: topic.id, settings: settings.clone() }, state));
        }
    }
    changed
}

async fn delete_unwanted(broker: &Broker, root: &LogRoot, image: &Image) -> Result<(), Error> {
    let mut deleted = Vec::new();
    for partition in broker.partitions() {
        let topic = image.topic_by_id(partition.topic_id);
        let cause = match topic.and_then(|topic| topic.partition(partition.name.partition)) {
            Some(state) if state.replicas.contains(&broker.id) => continue,
            Some(_) => "it was assigned to other brokers",
            None => "its topic was deleted",
        };
        broker.hosted.lock().remove(&partition.name);
        partition.retire(|_| root.delete(broker, &partition.name))?;
        deleted.push((EventKind::ReplicaDeleted { partition: partition.name.clone() }, cause));
        yield_now_and_then(deleted.len()).await;
    }
    if !deleted.is_empty() {
        root.sync().await?;
        deleted.into_iter().for_each(|(kind, cause)| broker.events.emit(kind, cause));
        broker.checkpoints_stale.notify_one();
    }
    Ok(())
}
