//! A page of a segment file: its batches and their records.

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};
use tercet_api::Error;
use tercet_host::Host;
use tercet_host::disk::File;
use tercet_ids::{BrokerId, LeaderEpoch, Offset, TopicPartition, Uuid};
use tercet_log::files;
use tercet_records::{Batch, Damage, Header, Marker, Outcome};
use tercet_shell::commands;
use tercet_shell::commands::{Attached, Context, Look};
use tercet_simulator::scenario::CapturedOutput;
use tercet_supervisor::Cluster;

use super::anatomy;
use super::anatomy::{Field, Shown};

/// What the inspector's side panel holds.
const WHY_COLUMNS: u16 = 60;
const BATCHES_MAX: usize = 20;
const RECORDS_MAX: usize = 50;
const HEADERS_MAX: usize = 100;
/// Of one page, and of a batch's records once they are decompressed.
const BYTES_MAX: usize = 16 << 20;

#[derive(Deserialize)]
pub struct Query {
    broker: BrokerId,
    partition: TopicPartition,
    topic_id: Uuid,
    base_offset: Offset,
    /// The last batch that the page has. Without one, the file is read from its start.
    after: Option<Anchor>,
    /// Asks for more records of that batch, and not for the batches after it.
    skip_records: Option<usize>,
}

/// Tells a batch from any that compaction or truncation may put in its place.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Anchor {
    position: u64,
    base_offset: Offset,
    crc: u32,
}

#[derive(Default, Serialize)]
pub(super) struct Page {
    file: String,
    bytes: u64,
    /// The base offsets of all the replica's segments.
    segments: Vec<Offset>,
    /// The file is no longer the one that `after` was read from, and so this page is from its start.
    is_rewritten: bool,
    batches: Vec<Seen>,
    has_more: bool,
    damage: Option<String>,
    why: String,
}

#[derive(Serialize)]
struct Seen {
    anchor: Anchor,
    bytes: usize,
    last_offset: Offset,
    leader_epoch: i32,
    count: i32,
    codec: &'static str,
    crc_ok: bool,
    marker: Option<&'static str>,
    records: Vec<Row>,
    problem: Option<String>,
    fields: Vec<Field>,
}

#[derive(Serialize)]
struct Row {
    offset: Offset,
    timestamp: i64,
    key: Option<Shown>,
    value: Option<Shown>,
    headers: Vec<(Shown, Option<Shown>)>,
    more_headers: usize,
}

pub(super) async fn inspect(cluster: &Cluster, attached: &Attached, host: &Host, query: Query) -> Result<Page, Error> {
    let Query { broker, partition, base_offset, .. } = &query;
    tercet_settings::check_topic_name(&partition.topic).map_err(Error::invalid)?;
    let unknown = || Error::unknown(format!("there is no broker {broker}"), attached.brokers().keys());
    let root = attached.log_root(*broker).ok_or_else(unknown)?;
    let file = format!("{partition}/{}", files::name(*base_offset, files::LOG));
    let page = root.open(Path::new(&file)).and_then(|file| read(&*file, &query));
    // After the read, so that what was read is known to be of this topic.
    if cluster.topic_id(&partition.topic).await != Some(query.topic_id) {
        let topic = &partition.topic;
        return Err(Error::unavailable(format!(
            "the topic {topic} of this segment has been deleted; close this, and choose again"
        )));
    }
    let page = match page {
        Ok(page) => page,
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return Err(Error::unavailable(format!("broker-{broker} no longer has {file}; choose another segment")));
        }
        Err(error) => return Err(Error::failed(format!("cannot read {file}: {error}"))),
    };
    let segments = cluster.segments_on_disk(*broker, partition).unwrap_or_default();
    let captured = CapturedOutput::default();
    let look = Look { columns: Some(WHY_COLUMNS), colour: false };
    let context = Context { host, cluster: attached, console: &captured.console(), look };
    commands::run_line(&format!("why -- {partition}"), context).await;
    Ok(Page { file, segments: segments.iter().map(|it| it.base_offset).collect(), why: captured.take(), ..page })
}

fn read(file: &dyn File, query: &Query) -> io::Result<Page> {
    let (mut page, mut from) = (Page { bytes: file.size()?, ..Page::default() }, 0);
    if let Some(after) = query.after {
        match batch_at(file, after.position, page.bytes)?.ok().filter(|it| Anchor::of(it, after.position) == after) {
            Some(batch) if let Some(skip) = query.skip_records => {
                return Ok(Page { batches: vec![seen(&batch, after.position, skip)], ..page });
            }
            Some(batch) => from = after.position + batch.header().size() as u64,
            None => page.is_rewritten = true,
        }
    }
    let mut position = from;
    while position < page.bytes {
        if page.batches.len() == BATCHES_MAX || position - from >= BYTES_MAX as u64 {
            page.has_more = true;
            break;
        }
        match batch_at(file, position, page.bytes)? {
            Ok(batch) => {
                page.batches.push(seen(&batch, position, 0));
                position += batch.header().size() as u64;
            }
            Err(damage) => {
                // A batch that is being written or cut off just now is not damaged.
                page.has_more = file.size()? != page.bytes;
                page.damage = (!page.has_more).then(|| format!("at byte {position}, {damage}"));
                break;
            }
        }
    }
    Ok(page)
}

fn batch_at(file: &dyn File, position: u64, file_bytes: u64) -> io::Result<Result<Batch, Damage>> {
    // The length is the file's word, so no more is read than the file has.
    let (position, rest) = (position.min(file_bytes), file_bytes.saturating_sub(position));
    Ok(match Header::parse(&file.read_at(position, Header::SIZE)?) {
        Ok(header) => Batch::parse(file.read_at(position, rest.min(header.size() as u64) as usize)?),
        Err(damage) => Err(damage),
    })
}

impl Anchor {
    fn of(batch: &Batch, position: u64) -> Self {
        Self { position, base_offset: batch.header().base_offset, crc: batch.header().crc }
    }
}

fn seen(batch: &Batch, position: u64, skip: usize) -> Seen {
    let (header, mut records) = (batch.header(), Vec::new());
    let read = batch.records(BYTES_MAX).and_then(|all| {
        for record in all.iter().skip(skip).take(RECORDS_MAX) {
            let record = record?;
            let (key, value) = (record.key.map(Shown::new), record.value.map(Shown::new));
            let headers = record.headers().take(HEADERS_MAX).map(|it| (Shown::new(it.key), it.value.map(Shown::new)));
            let (headers, more_headers) = (headers.collect(), record.headers().len().saturating_sub(HEADERS_MAX));
            records.push(Row { offset: record.offset, timestamp: record.timestamp, key, value, headers, more_headers });
        }
        Ok(())
    });
    Seen {
        anchor: Anchor::of(batch, position),
        bytes: header.size(),
        last_offset: header.last_offset(),
        leader_epoch: LeaderEpoch::to_wire(header.leader_epoch),
        count: header.record_count,
        codec: header.attributes.codec().map_or("unknown", |codec| codec.name()),
        crc_ok: batch.crc_is_valid(),
        marker: Marker::of(batch).map(|marker| if marker.outcome == Outcome::Commit { "commit" } else { "abort" }),
        records,
        problem: read.err().map(|problem| problem.to_string()),
        fields: anatomy::fields(batch, position),
    }
}
