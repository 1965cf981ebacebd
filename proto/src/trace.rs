//! Holding what brokers record of clients, within bounds. Brokers and the supervisor both do.

use std::collections::{BTreeMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use prost::Message;
use tercet_host::Disk;
use tercet_host::disk::Open;

use crate::pb::{ClientView, TracePage, TracedRequest};

/// In the place of an API key, for a connection that failed before its first request.
pub const TLS_HANDSHAKE: i32 = -1;
/// How many topics, groups or transactional ids are kept in each of a client's lists.
const NAMES_MAX: usize = 16;
const CLIENTS_MAX: usize = 1024;
/// Far above what a broker's bounds allow.
const FILE_BYTES_MAX: u64 = 64 << 20;

/// The latest requests, numbered from 1. They are held encoded, in a fifth of the memory, and in chunks,
/// since thousands of small blocks that outlive their neighbours would pin far more of the heap than they fill.
#[derive(Default)]
pub struct RequestLog<const BYTES_MAX: usize> {
    chunks: VecDeque<Chunk>,
    /// What the chunks have room for.
    bytes: usize,
    forgotten: u64,
    last: u64,
}

struct Chunk {
    /// The number of its first request, which may be forgotten.
    first: u64,
    /// When the latest of its requests began.
    latest_us: i64,
    /// Each has its length before it.
    encoded: Vec<u8>,
}

impl<const BYTES_MAX: usize> RequestLog<BYTES_MAX> {
    const CHUNK_BYTES: usize = BYTES_MAX / 64;

    pub fn push(&mut self, request: &TracedRequest) {
        self.last += 1;
        let length = request.encoded_len();
        let needed = prost::length_delimiter_len(length) + length;
        if self.chunks.back().is_none_or(|it| it.encoded.capacity() - it.encoded.len() < needed) {
            let encoded = Vec::with_capacity(needed.max(Self::CHUNK_BYTES));
            self.bytes += encoded.capacity();
            self.chunks.push_back(Chunk { first: self.last, latest_us: i64::MIN, encoded });
        }
        if let Some(Chunk { latest_us, encoded, .. }) = self.chunks.back_mut() {
            *latest_us = request.at_us.max(*latest_us);
            prost::encoding::encode_varint(length as u64, encoded);
            request.encode_raw(encoded);
        }
        while self.bytes > BYTES_MAX {
            self.forget_up_to(self.end_of_oldest());
        }
    }

    /// The number of the last request in the oldest chunk.
    fn end_of_oldest(&self) -> u64 {
        self.chunks.get(1).map_or(self.last, |next| next.first - 1)
    }

    pub fn forget_up_to(&mut self, number: u64) {
        self.forgotten = number.clamp(self.forgotten, self.last);
        while self.end_of_oldest() <= self.forgotten
            && let Some(oldest) = self.chunks.pop_front()
        {
            self.bytes -= oldest.encoded.capacity();
        }
    }

    pub fn last(&self) -> u64 {
        self.last
    }

    /// The number of the last request that is no longer held.
    pub fn forgotten(&self) -> u64 {
        self.forgotten
    }

    /// Those that are held and numbered above `number`.
    pub fn after(&self, number: u64) -> impl Iterator<Item = (u64, TracedRequest)> {
        self.chunks_after(number).flat_map(|(_, requests)| requests)
    }

    /// The same a chunk at a time, each with when its latest request began. One that is passed over is not decoded.
    pub fn chunks_after(&self, number: u64) -> impl Iterator<Item = (i64, impl Iterator<Item = (u64, TracedRequest)>)> {
        let number = number.max(self.forgotten);
        let passed = self.chunks.partition_point(|it| it.first <= number).saturating_sub(1);
        self.chunks.range(passed..).map(move |chunk| {
            let encoded = chunk.requests().skip_while(move |&(own, _)| own <= number);
            (chunk.latest_us, encoded.filter_map(|(own, encoded)| Some((own, TracedRequest::decode(encoded).ok()?))))
        })
    }

    /// All that are held, as a [`TracePage`] has them.
    pub fn encoded(&self) -> Vec<Bytes> {
        let held = self.chunks.iter().flat_map(Chunk::requests).skip_while(|&(own, _)| own <= self.forgotten);
        held.map(|(_, encoded)| Bytes::copy_from_slice(encoded)).collect()
    }
}

impl TracePage {
    pub fn decode_finished(&self) -> impl Iterator<Item = TracedRequest> {
        self.finished.iter().filter_map(|encoded| TracedRequest::decode(&encoded[..]).ok())
    }
}

impl Chunk {
    fn requests(&self) -> impl Iterator<Item = (u64, &[u8])> {
        let mut rest = &self.encoded[..];
        (self.first..).zip(std::iter::from_fn(move || {
            let length = prost::decode_length_delimiter(&mut rest).ok()?;
            rest.split_off(..length)
        }))
    }
}

/// Clients, with the connections of each added up. Beyond its bound it forgets the one that was heard longest ago,
/// and one that is connected only if all are.
#[derive(Clone, Default)]
pub struct Clients(BTreeMap<(String, String, [Option<String>; 2]), ClientView>);

impl Clients {
    pub fn add(&mut self, view: &ClientView) {
        let key = (view.client_id.clone(), view.host.clone(), [view.library.clone(), view.principal.clone()]);
        self.0.entry(key).and_modify(|known| known.absorb(view)).or_insert_with(|| view.clone());
        if self.0.len() > CLIENTS_MAX {
            let stalest = self.0.iter().min_by_key(|(_, it)| (it.connections > 0, it.last_at_us));
            stalest.map(|(key, _)| key.clone()).map(|key| self.0.remove(&key));
        }
    }

    pub fn into_views(self) -> Vec<ClientView> {
        self.0.into_values().collect()
    }
}

impl ClientView {
    fn absorb(&mut self, other: &Self) {
        self.connections += other.connections;
        self.requests += other.requests;
        self.rebalances = self.rebalances.max(other.rebalances);
        self.last_at_us = self.last_at_us.max(other.last_at_us);
        self.writes_without_idempotence |= other.writes_without_idempotence;
        self.session_timeout_ms = other.session_timeout_ms.or(self.session_timeout_ms);
        other.acks.iter().for_each(|acks| include(&mut self.acks, acks));
        for (own, others) in [
            (&mut self.writes, &other.writes),
            (&mut self.writes_in_transactions, &other.writes_in_transactions),
            (&mut self.reads_committed, &other.reads_committed),
            (&mut self.reads_uncommitted, &other.reads_uncommitted),
            (&mut self.groups, &other.groups),
            (&mut self.transactional_ids, &other.transactional_ids),
        ] {
            others.iter().for_each(|name| include(own, name));
        }
    }
}

/// Adds `item` to a sorted list of a [`ClientView`], unless it is there or the list is full.
pub fn include<T: Ord + Clone>(list: &mut Vec<T>, item: &T) {
    if let Err(place) = list.binary_search(item)
        && list.len() < NAMES_MAX
    {
        list.insert(place, item.clone());
    }
}

/// The same in a broker and in whoever reads the record back, since both are one binary.
pub fn content_hash<'a>(
    key: Option<&[u8]>,
    value: Option<&[u8]>,
    headers: impl Iterator<Item = (&'a [u8], Option<&'a [u8]>)>,
) -> u64 {
    let mut hasher = DefaultHasher::new();
    (key, value).hash(&mut hasher);
    headers.for_each(|header| header.hash(&mut hasher));
    hasher.finish()
}

/// Where a broker leaves its last page when it exits and can no longer be asked. It lasts until a supervisor reads it.
fn last_page_file(notes: &Path) -> PathBuf {
    notes.join("broker-trace")
}

pub fn leave_last_page(disk: &dyn Disk, notes: &Path, page: &TracePage) -> io::Result<()> {
    if page.clients.is_empty() {
        return Ok(());
    }
    disk.create_dir_all(notes)?;
    disk.open(&last_page_file(notes), Open::Truncate)?.write_at(0, &page.encode_to_vec())
}

pub fn take_last_page(disk: &dyn Disk, notes: &Path) -> Option<TracePage> {
    let encoded = disk.read(&last_page_file(notes), FILE_BYTES_MAX).ok()?;
    let _ = disk.remove_file(&last_page_file(notes));
    TracePage::decode(encoded).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_keeps_the_latest_requests_that_fit_and_their_numbers() {
        let mut log = RequestLog::<6400>::default();
        let request =
            |at_us| TracedRequest { at_us, client_id: "x".repeat(at_us as usize % 150), ..Default::default() };
        for last in 1..=600 {
            log.push(&request(last as i64));
            if last % 250 == 0 {
                log.forget_up_to(last - 3);
                assert_eq!(log.forgotten(), last - 3);
            }
            for number in [0, last - 1, last.saturating_sub(7), last, u64::MAX] {
                let from = number.clamp(log.forgotten(), last);
                assert!(log.after(number).eq((from + 1..=last).map(|own| (own, request(own as i64)))));
            }
        }
        let held: usize = log.after(0).map(|(_, it)| it.encoded_len()).sum();
        assert!((4000..=6400).contains(&held), "{held}");
    }

    #[test]
    fn a_flood_of_clients_that_left_pushes_out_none_that_is_connected() {
        let mut clients = Clients::default();
        clients.add(&ClientView { client_id: "stays".into(), connections: 1, ..ClientView::default() });
        for number in 1..=2 * CLIENTS_MAX as i64 {
            clients.add(&ClientView { client_id: number.to_string(), last_at_us: number, ..ClientView::default() });
        }
        let views = clients.into_views();
        assert_eq!((views.len(), views.iter().any(|it| it.client_id == "stays")), (CLIENTS_MAX, true));
    }
}
