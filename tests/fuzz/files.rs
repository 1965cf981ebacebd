//! The files of a log root. An input is a byte that picks one file of a sound root, and then its new content.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tercet_host::Host;
use tercet_host::disk::Open;
use tercet_host::memory::{EPOCH_MS, World, runtime};
use tercet_ids::{BrokerId, LeaderEpoch, Offset, ProducerEpoch, ProducerId, TopicPartition, Uuid};
use tercet_log::root::{Checkpoint, CleanShutdown, MetaProperties};
use tercet_log::{Checkpointed, Log, LogError, Step};
use tercet_records::{Batches, Builder, Header, NewRecord};
use tercet_settings::{CleanupPolicy, TopicSettings};

use crate::batch::mend;
use crate::engine::{fuzz, kind_of};

const ROOT: &str = "/data";
const RECORDS: i64 = 14;

type Outcome = Result<(), Box<dyn Error>>;

/// Whatever an index says, a read from any offset starts at that offset and skips none after it.
#[test]
fn index() {
    fuzz_files("index", &[".index", ".timeindex"], |host, clean_shutdown| {
        let mut log = open(host, Checkpointed { clean_shutdown, ..Checkpointed::default() }).unwrap();
        for offset in (0..RECORDS).rev() {
            let read = log.read(Offset(offset), Offset(RECORDS), 9999, true).unwrap();
            let found: Vec<i64> = Batches::new(read).map(|batch| batch.header().base_offset.0).collect();
            assert!(!found.is_empty() && found.iter().copied().eq(offset..offset + found.len() as i64), "{found:?}");
            log.offset_for_timestamp(EPOCH_MS + offset).unwrap();
        }
        exercise(log)
    });
}

#[test]
fn checkpoint() {
    let endings = ["checkpoint", ".snapshot", ".metadata", ".properties", "cleanshutdown", "memory"];
    fuzz_files("checkpoint", &endings, |host, _| {
        let (disk, root) = (&**host.disk(), Path::new(ROOT));
        MetaProperties::read(disk, root)?;
        let read = |checkpoint: Checkpoint| checkpoint.read(disk, root).map(|offsets| offsets.into_values().next());
        let checkpointed = Checkpointed {
            clean_shutdown: CleanShutdown::read(disk, root)?.is_some_and(|marker| marker.broker_epoch.is_some()),
            recovery_point: read(Checkpoint::RecoveryPoint)?.unwrap_or_default(),
            high_watermark: read(Checkpoint::HighWatermark)?.unwrap_or_default(),
            log_start: read(Checkpoint::LogStart)?.unwrap_or_default(),
            first_dirty: read(Checkpoint::Cleaner)?,
        };
        exercise(open(host, checkpointed)?)
    });
}

#[test]
fn segment() {
    fuzz_files("segment", &[".log"], |host, clean_shutdown| {
        exercise(open(host, Checkpointed { clean_shutdown, ..Checkpointed::default() })?)
    });
}

fn fuzz_files(name: &str, endings: &[&str], target: impl Fn(&Host, bool) -> Outcome) {
    let runtime = runtime().unwrap();
    let _paused_clock = runtime.enter();
    let sound = sound_root();
    let is_target = |path: &Path| endings.iter().any(|ending| path.to_str().unwrap().ends_with(ending));
    let targets: Vec<_> = sound.iter().filter(|(path, _)| is_target(path)).collect();
    let seeds = targets.iter().zip(0..).map(|((_, content), number)| [&[number][..], content].concat()).collect();
    fuzz(name, 3000, seeds, |input| {
        let Some((&choice, content)) = input.split_first() else { return String::new() };
        let (path, mut content) = (&targets[usize::from(choice) % targets.len()].0, content.to_vec());
        // The input also decides how it is used, so that it alone replays a failure.
        let flags = crc32c::crc32c(input);
        if flags & 1 == 0 {
            mend_checksums(path, &mut content);
        }
        let host = new_host();
        for (path, content) in sound.iter().map(|(path, content)| (path, content)).chain([(path, &content)]) {
            host.disk().open(path, Open::Truncate).unwrap().write_at(0, content).unwrap();
        }
        format!("{} {}", path.display(), target(&host, flags & 6 != 0).map_or_else(kind_of, |()| String::new()))
    });
}

fn mend_checksums(path: &Path, mut content: &mut [u8]) {
    if path.extension().is_some_and(|it| it == "snapshot") && content.len() >= 6 {
        let crc = crc32c::crc32c(&content[6..]);
        content[2..6].copy_from_slice(&crc.to_be_bytes());
    }
    while let Ok(header) = Header::parse(content) {
        let (batch, rest) = content.split_at_mut(header.size().min(content.len()));
        mend(batch);
        content = rest;
    }
}

/// Everything that a broker does with a log. Errors are fine.
fn exercise(mut log: Log) -> Outcome {
    log.set_high_watermark(log.log_end());
    log.explain(&settings());
    log.read(log.log_start(), log.log_end(), 9999, true)?;
    log.offset_of_max_timestamp()?;
    log.end_of_epoch(LeaderEpoch(1));
    if let Some(mut pass) = log.begin_cleaning(120)? {
        loop {
            match pass.step()? {
                Step::Worked { .. } => {}
                Step::Swap(cleaned) => assert!(log.swap_in(cleaned)?),
                Step::Done(summary) => break assert!(log.finish_cleaning(&summary)?),
            }
        }
    }
    log.retain(&|_| ())?;
    log.explain(&settings());
    append(&mut log, RECORDS)?;
    log.truncate_to(log.log_start() + 2)?;
    Ok(log.close()?)
}

fn settings() -> TopicSettings {
    TopicSettings {
        cleanup_policy: CleanupPolicy { compact: true, delete: true },
        segment_bytes: 400,
        segment_index_bytes: 1200,
        index_interval_bytes: 0,
        retention_bytes: 500,
        ..TopicSettings::default()
    }
}

fn new_host() -> Host {
    let world = World::new(0);
    let host = world.host("broker", world.disk());
    host.disk().create_dir_all(&Path::new(ROOT).join("t-0")).unwrap();
    host
}

fn open(host: &Host, checkpointed: Checkpointed) -> Result<Log, LogError> {
    Log::open(host, Path::new(ROOT), &TopicPartition::new("t", 0), Uuid([1; 16]), Arc::new(settings()), checkpointed)
}

fn append(log: &mut Log, number: i64) -> Outcome {
    let mut builder = Builder::new().producer(ProducerId(1), ProducerEpoch(0), number as i32);
    let value = (number % 4 > 0).then_some(&b"value"[..]);
    builder.push(NewRecord { timestamp: EPOCH_MS + number, key: Some(&[number as u8 % 3]), value, headers: &[] });
    log.append_as_leader(builder.finish().into_bytes(), LeaderEpoch(number as i32 / 4))?;
    Ok(())
}

/// Every file of a root with one log of three segments, after a clean stop.
fn sound_root() -> Vec<(PathBuf, Vec<u8>)> {
    let host = new_host();
    let (disk, root) = (&**host.disk(), Path::new(ROOT));
    let mut log = open(&host, Checkpointed::default()).unwrap();
    (0..RECORDS).try_for_each(|number| append(&mut log, number)).unwrap();
    log.close().unwrap();
    for (checkpoint, offset) in Checkpoint::ALL.into_iter().zip([12, 10, 1, 5]) {
        checkpoint.write(disk, root, &[(TopicPartition::new("t", 0), Offset(offset))].into()).unwrap();
    }
    let memory = format!("0\n4\nown 1 {EPOCH_MS} 5\nfound 2 3 4\ntombstones 1 {EPOCH_MS} 9\nunfinished 0 0 0\n");
    disk.replace(&root.join("t-0").join(tercet_log::files::CLEANER_MEMORY), memory.as_bytes()).unwrap();
    let id = Uuid([2; 16]);
    MetaProperties { node_id: BrokerId(1), directory_id: id, cluster_id: id }.write(disk, root).unwrap();
    CleanShutdown { broker_epoch: Some(Default::default()) }.write(disk, root).unwrap();
    let paths_in = |dir: PathBuf| disk.list(&dir).unwrap().into_iter().map(move |name| dir.join(name));
    let paths = paths_in(root.to_owned()).chain(paths_in(root.join("t-0")));
    paths.filter_map(|path| Some((path.clone(), disk.read(&path, 1 << 20).ok()?.to_vec()))).collect()
}
