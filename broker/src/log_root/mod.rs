//! The broker's directory: who owns it, its checkpoints, and whether it was closed cleanly.

mod strays;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::future::join_all;
use tercet_host::Host;
use tercet_host::disk::Lock;
use tercet_ids::{BrokerEpoch, Offset, TopicPartition, Uuid};
use tercet_log::root::{self, Checkpoint, CleanShutdown, MetaProperties, Offsets, Retired, TopicIdFile};
use tercet_log::{Checkpointed, Log, LogError};
use tercet_proto::events::{EventKind, Events};
use tercet_settings::TopicSettings;
use tokio::sync::Mutex;

use self::strays::Mismatch;
use crate::Error;
use crate::broker::Broker;
use crate::partition::{Context, announce_notices};

pub(crate) struct LogRoot {
    host: Host,
    path: PathBuf,
    /// `None` if neither the directory nor the command line names one.
    pub cluster_id: Option<Uuid>,
    /// What the last process left, if it stopped cleanly.
    marker: Option<CleanShutdown>,
    /// Held by work on another thread, which goes on even if its caller is dropped.
    files: Arc<Mutex<Files>>,
}

struct Files {
    lock: Option<Lock>,
    formatted: bool,
    phase: Phase,
    /// A log was found to end before what had been synced.
    lost_records: bool,
    /// What each checkpoint file now holds, in the order of [`Checkpoint::ALL`], which the code here relies on.
    checkpoints: [(Checkpoint, Offsets); 4],
    /// Those that could not be read, each with its fault, until they have been replaced.
    unreadable: Vec<(Checkpoint, String)>,
    /// Recovered before the broker was registered, each with its topic's id.
    recovered: BTreeMap<TopicPartition, (Uuid, Log)>,
}

impl Files {
    fn checkpointed(&self, name: &TopicPartition, clean_shutdown: bool) -> Checkpointed {
        let [offsets @ .., first_dirty] = self.checkpoints.each_ref().map(|(_, offsets)| offsets.get(name).copied());
        let [high_watermark, recovery_point, log_start] = offsets.map(|offset| offset.unwrap_or(Offset(0)));
        Checkpointed { clean_shutdown, recovery_point, high_watermark, log_start, first_dirty }
    }

    /// Checkpoints know a log only by its name, so they must forget one before its namesake is created.
    fn forget(&mut self, host: &Host, path: &Path, is_gone: impl Fn(&TopicPartition) -> bool) -> Result<(), LogError> {
        for (checkpoint, offsets) in &mut self.checkpoints {
            if offsets.keys().any(&is_gone) {
                offsets.retain(|name, _| !is_gone(name));
                checkpoint.write(&**host.disk(), path, offsets)?;
            }
        }
        Ok(())
    }

    /// Without a checkpoint more is scanned, as in Kafka, and no record is lost.
    fn reset_unreadable(&mut self, host: &Host, path: &Path, events: &Events) -> Result<(), LogError> {
        for (checkpoint, fault) in std::mem::take(&mut self.unreadable) {
            checkpoint.write(&**host.disk(), path, &Offsets::new())?;
            let effect = match checkpoint {
                Checkpoint::HighWatermark => "each high watermark starts again from its log's start",
                Checkpoint::RecoveryPoint => "after a crash every segment is scanned",
                Checkpoint::LogStart => "records that a client deleted from a log's first segment may be read again",
                Checkpoint::Cleaner => "each log is compacted again from its start",
            };
            let reset = EventKind::CheckpointReset { file: checkpoint.file_name().to_owned() };
            events.emit(reset, format!("{fault}, so {effect}"));
        }
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// Nothing has been written.
    Unclaimed,
    /// The logs are as the last process left them, or recovered if it crashed.
    Untouched,
    /// Some logs are open that the broker does not hold yet, and so could not close.
    Opening,
    Open,
}

/// A replica that the metadata places on this broker.
#[derive(Clone)]
pub(crate) struct Wanted {
    pub name: TopicPartition,
    pub topic_id: Uuid,
    pub settings: Arc<TopicSettings>,
}

impl LogRoot {
    pub fn open(broker: &Broker) -> Result<Self, Error> {
        let (disk, path) = (&**broker.host.disk(), broker.config.log_root.clone());
        let meta = MetaProperties::read(disk, &path)?;
        if let Some(MetaProperties { node_id, cluster_id, .. }) = meta {
            let other_cluster = broker.config.cluster_id.is_some_and(|given| given != cluster_id);
            if other_cluster || node_id != broker.id {
                return Err(Error::NotOurs { root: path, owner: format!("broker {node_id} of cluster {cluster_id}") });
            }
        }
        // Without the file, no process has the directory, and making it can wait until this one may write.
        let lock = root::has_lock_file(disk, &path)?.then(|| root::lock(disk, &path)).transpose()?;
        let (mut checkpoints, mut unreadable) = (Checkpoint::ALL.map(|it| (it, Offsets::new())), Vec::new());
        for (checkpoint, offsets) in &mut checkpoints {
            match checkpoint.read(disk, &path) {
                Err(LogError::Malformed { fault, .. }) => unreadable.push((*checkpoint, fault)),
                read => *offsets = read?,
            }
        }
        Ok(Self {
            host: broker.host.clone(),
            cluster_id: meta.map(|meta| meta.cluster_id).or(broker.config.cluster_id),
            marker: CleanShutdown::read(disk, &path)?,
            files: Arc::new(Mutex::new(Files {
                lock,
                formatted: meta.is_some(),
                phase: Phase::Unclaimed,
                lost_records: false,
                checkpoints,
                unreadable,
                recovered: BTreeMap::new(),
            })),
            path,
        })
    }

    /// The epoch under which the last process stopped cleanly.
    pub fn previous_epoch(&self) -> Option<BrokerEpoch> {
        self.marker.as_ref().and_then(|marker| marker.broker_epoch)
    }

    pub async fn has_lost_records(&self) -> bool {
        self.files.lock().await.lost_records
    }

    async fn work<T: Send + 'static>(&self, work: impl FnOnce(&Host, &Path, &mut Files) -> T + Send + 'static) -> T {
        let (host, path, mut files) = (self.host.clone(), self.path.clone(), self.files.clone().lock_owned().await);
        self.host.unblock(move || work(&host, &path, &mut files)).await
    }

    /// The first write. It formats a new directory for this broker and cluster.
    pub async fn claim(&self, broker: &Broker, cluster_id: Uuid) -> Result<(), LogError> {
        let directory_id = Uuid::from_random(self.host.random_bytes());
        let meta = MetaProperties { node_id: broker.id, directory_id, cluster_id };
        let events = broker.events.clone();
        self.work(move |host, path, files| {
            if files.lock.is_none() {
                files.lock = Some(root::lock(&**host.disk(), path)?);
            }
            files.phase = Phase::Untouched;
            CleanShutdown::remove(&**host.disk(), path)?;
            Checkpoint::create_all(&**host.disk(), path)?;
            files.reset_unreadable(host, path, &events)?;
            if files.formatted { Ok(()) } else { meta.write(&**host.disk(), path) }
        })
        .await
    }

    /// After a crash, scans the logs that are here while the old session runs out. `wanted` may be
    /// out of date, so this creates nothing and sets nothing aside.
    pub async fn recover(&self, events: Events, wanted: Vec<Wanted>) -> Result<(), LogError> {
        if self.marker.is_some() {
            return Ok(());
        }
        self.work(move |host, path, files| {
            for Wanted { name, topic_id, settings } in wanted {
                if root::topic_id(&**host.disk(), &path.join(name.to_string()))? == Some(topic_id) {
                    let mut log = Log::open(host, path, &name, topic_id, settings, files.checkpointed(&name, false))?;
                    // Now, since the broker may stop before it holds the log.
                    announce_notices(&events, &name, &mut log);
                    files.recovered.insert(name, (topic_id, log));
                }
            }
            Ok(())
        })
        .await
    }

    /// Opens or creates logs, and hands them to `adopt`. The first call must list every replica that
    /// belongs here: it sets the others aside.
    pub async fn open_logs(
        &self,
        broker: &Broker,
        wanted: Vec<Wanted>,
        mut adopt: impl FnMut(Wanted, Log),
    ) -> Result<(), LogError> {
        let (clean_shutdown, events) = (self.marker.is_some(), broker.events.clone());
        let opened = self.work(move |host, path, files| {
            let at_start = std::mem::replace(&mut files.phase, Phase::Opening) == Phase::Untouched;
            let found = find_directories(host, path, &wanted, at_start)?;
            let [(_, recorded), (_, recovery_points), ..] = &files.checkpoints;
            let mismatches = strays::clear_away(host, path, &events, found.clone(), &wanted, recorded)?;
            // Where each log ended at a clean stop, unless it is known to have been another topic's.
            let mut ended_at = if at_start && clean_shutdown { recovery_points.clone() } else { Offsets::new() };
            ended_at.retain(|name, _| !matches!(mismatches.get(name), Some(Mismatch::OtherTopic { .. })));
            if at_start {
                let kept = BTreeSet::from_iter(found.iter().filter(|name| !mismatches.contains_key(name)));
                files.forget(host, path, |name| !kept.contains(name))?;
            } else {
                let new = BTreeSet::from_iter(wanted.iter().map(|it| &it.name));
                files.forget(host, path, |name| new.contains(name))?;
            }
            let mut recovered = std::mem::take(&mut files.recovered);
            let open = |wanted: Wanted| {
                let from = files.checkpointed(&wanted.name, at_start && clean_shutdown);
                let log = match recovered.remove(&wanted.name).filter(|&(id, _)| id == wanted.topic_id) {
                    Some((_, mut log)) => {
                        log.set_settings(wanted.settings.clone());
                        log
                    }
                    None => Log::open(host, path, &wanted.name, wanted.topic_id, wanted.settings.clone(), from)?,
                };
                if let Some(synced) = ended_at.get(&wanted.name).filter(|&&synced| log.log_end() < synced) {
                    let cause =
                        format!("it ended at offset {synced} when the broker stopped, and now at {}", log.log_end());
                    events.emit(EventKind::LogRepaired { partition: wanted.name.clone() }, cause);
                    files.lost_records = true;
                }
                Ok((wanted, log))
            };
            wanted.into_iter().map(open).collect::<Result<Vec<_>, LogError>>()
        });
        let opened = opened.await?;
        let mut files = self.files.lock().await;
        let topic_ids = Vec::from_iter(opened.iter().map(|(_, log)| log.topic_id_file().clone()));
        opened.into_iter().for_each(|(wanted, log)| adopt(wanted, log));
        files.phase = Phase::Open;
        self.host.spawn(sync_topic_ids(broker.context.clone(), topic_ids));
        // The checkpoints are also the record of which directories this broker made.
        broker.checkpoints_stale.notify_one();
        Ok(())
    }

    /// Renames a replica's directory now, and removes it after `log.segment.delete.delay.ms`.
    pub fn delete(&self, broker: &Broker, name: &TopicPartition) -> Result<(), LogError> {
        let dir = root::retire(&self.host, &self.path, name, Retired::Deleted)?;
        let (host, delay) = (self.host.clone(), broker.settings().log_segment_delete_delay);
        self.host.spawn(async move {
            host.sleep(delay).await;
            let disk = host.disk().clone();
            if let Err(error) = host.unblock(move || root::remove_replica(&*disk, &dir)).await {
                tracing::warn!("{error}");
            }
        });
        Ok(())
    }

    /// Makes the deletions so far outlast a power cut.
    pub async fn sync(&self) -> Result<(), LogError> {
        self.work(|host, path, _| root::sync(&**host.disk(), path)).await
    }

    /// Rewrites those of the checkpoints in `which` that are out of date.
    pub async fn checkpoint(&self, broker: &Broker, which: &'static [Checkpoint]) -> Result<(), LogError> {
        // Taken first, so that no log is replaced by its namesake between the reading and the writing.
        let mut files = self.files.clone().lock_owned().await;
        if files.phase != Phase::Open {
            return Ok(());
        }
        let mut now: [Offsets; 4] = Default::default();
        let mut log_starts = Vec::new();
        for partition in broker.partitions() {
            let offsets = partition.read_log(|log| {
                log_starts.push((partition.clone(), log.log_start()));
                // Like Kafka, list a log start only where the first segment's name does not give it.
                let first = log.segments().next().map(|segment| segment.base_offset);
                let start = Some(log.log_start()).filter(|&start| Some(start) > first);
                [Some(log.high_watermark()), Some(log.recovery_point()), start, log.first_dirty_offset()]
            });
            for (listed, offset) in now.iter_mut().zip(offsets) {
                listed.extend(offset.map(|offset| (partition.name.clone(), offset)));
            }
        }
        let (disk, path) = (self.host.disk().clone(), self.path.clone());
        let write = move || {
            for ((checkpoint, stored), now) in files.checkpoints.iter_mut().zip(now) {
                if which.contains(checkpoint) && *stored != now {
                    checkpoint.write(&*disk, &path, &now)?;
                    *stored = now;
                }
            }
            Ok::<_, LogError>(())
        };
        self.host.unblock(write).await?;
        if which.contains(&Checkpoint::LogStart) {
            log_starts.into_iter().for_each(|(partition, log_start)| partition.log_start_saved(log_start));
        }
        Ok(())
    }

    /// Syncs and closes every log, and leaves the marker if the next start can trust them all.
    pub async fn close(&self, broker: &Broker) -> Result<(), Error> {
        let partitions = broker.partitions();
        // All stop serving at once, and then sync side by side.
        partitions.iter().for_each(|partition| partition.retire(|_| ()));
        let closing = partitions.into_iter().map(|partition| self.host.unblock(move || partition.retire(Log::close)));
        join_all(closing).await.into_iter().collect::<Result<(), LogError>>()?;
        self.checkpoint(broker, &Checkpoint::ALL).await?;
        let files = self.files.lock().await;
        let whole = match files.phase {
            Phase::Untouched => self.marker.is_some(),
            Phase::Unclaimed | Phase::Opening => false,
            // Until it has acted on metadata, the controller may not have heard of the loss.
            Phase::Open => !files.lost_records || broker.image().offset > 0,
        };
        if whole {
            let broker_epoch = broker.epoch.get().or(self.previous_epoch());
            CleanShutdown { broker_epoch }.write(&**self.host.disk(), &self.path)?;
        }
        Ok(())
    }
}

/// The directories that must be vetted before `wanted` are opened: at the start all, and later those in the way.
fn find_directories(
    host: &Host,
    path: &Path,
    wanted: &[Wanted],
    at_start: bool,
) -> Result<Vec<TopicPartition>, LogError> {
    let disk = &**host.disk();
    if !at_start {
        let names = wanted.iter().map(|it| it.name.clone());
        return Ok(names.filter(|name| disk.exists(&path.join(name.to_string())).unwrap_or(false)).collect());
    }
    let listing = root::list(disk, path)?;
    // A stop cut these deletions short.
    listing.deleted.iter().try_for_each(|dir| root::remove_replica(disk, dir))?;
    Ok(listing.replicas)
}

/// One at a time, so that the other threads stay free for syncs that someone is waiting for.
async fn sync_topic_ids(context: Arc<Context>, files: Vec<TopicIdFile>) {
    for file in files.into_iter().filter(|file| !file.is_synced()) {
        if let Err(error) = context.host.unblock(move || file.sync()).await {
            return context.fail_disk(&error);
        }
    }
}
