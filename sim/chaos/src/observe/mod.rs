//! Following the brokers' trace files, for the requests of the program.

mod activity;

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

pub use activity::Activity;
use bytes::{Buf, Bytes};
use kafka_protocol::messages::ApiKey;
use prost::Message;
use tercet_checker::application::Exchange;
use tercet_host::Disk;
use tercet_host::disk::{File, Open};
use tercet_proto::pb::{Ending, TracedRequest};

/// Of the feed, the readers, and the commands in an incident's lines.
const OWN_CLIENT_ID: &str = "tercet";
/// Of one run. Judging takes some 400 bytes for each record.
const RECORDS_MAX: usize = 2_000_000;
const REQUESTS_MAX: usize = 500_000;

pub struct Observer {
    disk: Arc<dyn Disk>,
    dirs: Vec<PathBuf>,
    files: BTreeMap<PathBuf, Followed>,
    exchanges: Vec<Exchange>,
    /// By the file's number and the client's address.
    connections: HashMap<(usize, String), Connection>,
    connections_made: usize,
    /// Read, each with its file's number, and too new to be put in order.
    pending: Vec<(usize, TracedRequest)>,
    records: usize,
    pub activity: Activity,
}

/// The file of one broker's process.
struct Followed {
    file: Arc<dyn File>,
    read_to: u64,
    number: usize,
}

struct Connection {
    number: usize,
    connected_us: i64,
    /// The index of the request that is under way.
    waiting: Option<usize>,
}

impl Observer {
    pub fn new(disk: Arc<dyn Disk>, dirs: Vec<PathBuf>, activity: Activity) -> Self {
        let (files, exchanges, connections, pending) = Default::default();
        Self { disk, dirs, files, exchanges, connections, connections_made: 0, pending, records: 0, activity }
    }

    /// In the order in which they were found.
    pub fn exchanges(&self) -> &[Exchange] {
        &self.exchanges
    }

    /// Takes in what the brokers have written up to `now_us`, in order. A request that led to one from before then is
    /// already in its own broker's file, whichever file is read first.
    pub fn catch_up(&mut self, now_us: i64) -> io::Result<()> {
        for dir in &self.dirs {
            for path in
                self.disk.list(dir)?.iter().filter(|name| name.starts_with("requests-")).map(|name| dir.join(name))
            {
                if !self.files.contains_key(&path) {
                    let file = self.disk.open(&path, Open::Read)?;
                    self.files.insert(path, Followed { file, read_to: 0, number: self.files.len() });
                }
            }
        }
        self.files.values_mut().try_for_each(|followed| followed.read_on(&mut self.pending))?;
        let due = self.pending.extract_if(.., |(_, request)| written_us(request) <= now_us);
        let mut due = Vec::from_iter(due);
        due.sort_by_key(|(_, request)| written_us(request));
        due.into_iter().for_each(|(file, request)| self.add(file, request));
        if self.records > RECORDS_MAX || self.exchanges.len() > REQUESTS_MAX {
            let limits = format!("{RECORDS_MAX} records and {REQUESTS_MAX} requests");
            return Err(io::Error::other(format!("one run can be judged up to {limits}; make the program write less")));
        }
        Ok(())
    }

    fn add(&mut self, file: usize, mut request: TracedRequest) {
        let is_beginning = request.ending() == Ending::Waiting;
        // A port may be used again, and clients begin each connection with this request.
        if is_beginning && request.api_key == ApiKey::ApiVersions as i32 {
            self.connections.remove(&(file, request.peer.clone()));
        }
        let connection = self.connections.entry((file, request.peer.clone())).or_insert_with(|| {
            self.connections_made += 1;
            Connection { number: self.connections_made, connected_us: request.at_us, waiting: None }
        });
        let index = match connection.waiting.take().filter(|_| !is_beginning) {
            Some(index) => {
                let begun = &mut self.exchanges[index].request;
                for (entry, earlier) in request.entries.iter_mut().zip(&mut begun.entries) {
                    entry.contents = std::mem::take(&mut earlier.contents);
                }
                *begun = request;
                index
            }
            None => {
                self.records += request.entries.iter().map(|entry| entry.contents.len()).sum::<usize>();
                let Connection { number, connected_us, .. } = *connection;
                self.exchanges.push(Exchange { request, connection: number, connected_us });
                self.exchanges.len() - 1
            }
        };
        connection.waiting = is_beginning.then_some(index);
        self.activity.see(&self.exchanges[index]);
    }

    /// In the order in which brokers read them. Call it once the program has ended.
    pub fn take_exchanges(&mut self) -> Vec<Exchange> {
        let mut exchanges = std::mem::take(&mut self.exchanges);
        self.dirs.clear();
        self.files.clear();
        self.pending.clear();
        for exchange in exchanges.iter_mut().filter(|it| it.request.ending() == Ending::Waiting) {
            exchange.request.set_ending(Ending::BrokerEnded);
        }
        exchanges.sort_by_key(|it| it.request.at_us);
        exchanges
    }
}

impl Followed {
    fn read_on(&mut self, into: &mut Vec<(usize, TracedRequest)>) -> io::Result<()> {
        let new = self.file.size()?.saturating_sub(self.read_to);
        let mut rest = self.file.read_at(self.read_to, new as usize)?;
        while let Some((size, encoded)) = next_message(&mut rest) {
            self.read_to += size as u64;
            let request = TracedRequest::decode(encoded).map_err(io::Error::other)?;
            into.extend((request.client_id != OWN_CLIENT_ID).then_some((self.number, request)));
        }
        Ok(())
    }
}

fn written_us(request: &TracedRequest) -> i64 {
    request.at_us.saturating_add_unsigned(request.took_us)
}

/// With how many bytes it took. `None` if the bytes end before it does, since it is still being written.
fn next_message(rest: &mut Bytes) -> Option<(usize, Bytes)> {
    let length = prost::decode_length_delimiter(&rest[..]).ok()?;
    let size = length.checked_add(prost::length_delimiter_len(length)).filter(|&size| size <= rest.len())?;
    rest.advance(size - length);
    Some((size, rest.split_to(length)))
}
