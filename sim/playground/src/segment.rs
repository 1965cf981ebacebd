//! A page of a segment file: its batches and their records.

use std::io;
use std::path::Path;

use serde::Serialize;
use tercet_api::Error;
use tercet_host::disk::File;
use tercet_ids::{BrokerId, LeaderEpoch, Offset, TopicPartition};
use tercet_log::files;
use tercet_records::{Batch, Header};
use tercet_shell::commands;
use tercet_shell::commands::{Context, Look};
use tercet_simulator::scenario::CapturedOutput;

use super::anatomy;
use super::anatomy::{Field, Shown};
use super::session::Session;

/// What the inspector's side panel holds.
const WHY_COLUMNS: u16 = 60;
const BATCHES_MAX: usize = 20;
const RECORDS_MAX: usize = 50;
/// Of one page, and of a batch's records once they are decompressed.
const BYTES_MAX: usize = 16 << 20;

#[derive(Default, Serialize)]
pub(super) struct Page {
    file: String,
    bytes: u64,
    batches: Vec<Seen>,
    next: Option<u64>,
    damage: Option<String>,
    why: String,
}

#[derive(Serialize)]
struct Seen {
    position: u64,
    bytes: usize,
    base_offset: Offset,
    last_offset: Offset,
    leader_epoch: i32,
    count: i32,
    codec: &'static str,
    crc_ok: bool,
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
    headers: usize,
}

pub(super) async fn inspect(
    session: &Session,
    broker: BrokerId,
    partition: &TopicPartition,
    base_offset: Offset,
    from: u64,
) -> Result<Page, Error> {
    tercet_settings::check_topic_name(&partition.topic).map_err(Error::invalid)?;
    let unknown = || Error::unknown(format!("there is no broker {broker}"), session.attached.brokers().keys());
    let root = session.attached.log_root(broker).ok_or_else(unknown)?;
    let file = format!("{partition}/{}", files::name(base_offset, files::LOG));
    let page = root.open(Path::new(&file)).and_then(|file| read(&*file, from)).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => {
            Error::unavailable(format!("broker-{broker} no longer has {file}; choose another segment"))
        }
        _ => Error::failed(format!("cannot read {file}: {error}")),
    })?;
    let captured = CapturedOutput::default();
    let look = Look { columns: Some(WHY_COLUMNS), colour: false };
    let context = Context { host: &session.host, cluster: &session.attached, console: &captured.console(), look };
    commands::run_line(&format!("why -- {partition}"), context).await;
    Ok(Page { file, why: captured.take(), ..page })
}

fn read(file: &dyn File, from: u64) -> io::Result<Page> {
    let (mut page, mut position) = (Page { bytes: file.size()?, ..Page::default() }, from);
    while position < page.bytes {
        if page.batches.len() == BATCHES_MAX || position - from >= BYTES_MAX as u64 {
            page.next = Some(position);
            break;
        }
        let batch = match Header::parse(&file.read_at(position, Header::SIZE)?) {
            // The length is the file's word, so no more is read than the file has.
            Ok(header) => Batch::parse(file.read_at(position, header.size().min((page.bytes - position) as usize))?),
            Err(damage) => Err(damage),
        };
        match batch {
            Ok(batch) => page.batches.push(seen(&batch, position)),
            Err(damage) => {
                page.damage = Some(format!("at byte {position}, {damage}"));
                break;
            }
        }
        position += page.batches.last().map_or(0, |batch| batch.bytes as u64);
    }
    Ok(page)
}

fn seen(batch: &Batch, position: u64) -> Seen {
    let (header, mut records) = (batch.header(), Vec::new());
    let read = batch.records(BYTES_MAX).and_then(|all| {
        for record in all.iter().take(RECORDS_MAX) {
            let record = record?;
            let (key, value) = (record.key.map(Shown::new), record.value.map(Shown::new));
            let headers = record.headers().len();
            records.push(Row { offset: record.offset, timestamp: record.timestamp, key, value, headers });
        }
        Ok(())
    });
    Seen {
        position,
        bytes: header.size(),
        base_offset: header.base_offset,
        last_offset: header.last_offset(),
        leader_epoch: LeaderEpoch::to_wire(header.leader_epoch),
        count: header.record_count,
        codec: header.attributes.codec().map_or("unknown", |codec| codec.name()),
        crc_ok: batch.crc_is_valid(),
        records,
        problem: read.err().map(|problem| problem.to_string()),
        fields: anatomy::fields(batch, position),
    }
}
