//! Where the records come from: every selected partition, including those that appear later.

use std::collections::BTreeSet;
use std::time::Duration;

use tercet_host::Instant;
use tercet_ids::TopicPartition;

use super::flags::{Reading, Selection};
use super::reader::Reader;
use crate::{Client, ConsumedRecord, Error, Jump, Start};

/// How often to look for new partitions: while there is none to read, and once there is.
const SEARCH_EAGER: Duration = Duration::from_millis(100);
const SEARCH_IDLE: Duration = Duration::from_secs(1);
/// A failure that is being retried is mentioned once it has lasted this long.
const TROUBLE_AFTER: Duration = Duration::from_secs(2);

pub struct Source<'a> {
    client: &'a Client,
    selection: &'a Selection,
    reading: &'a Reading,
    reader: Reader,
    assigned: BTreeSet<TopicPartition>,
    searched: Instant,
    /// Since when requests have been failing, and whether that has been said.
    trouble: Option<(Instant, bool)>,
    /// Why the topic could not be looked up.
    missing: Option<Error>,
}

impl<'a> Source<'a> {
    pub async fn open(client: &'a Client, selection: &'a Selection, reading: &'a Reading) -> Result<Self, Error> {
        let mut source = Self {
            client,
            selection,
            reading,
            reader: Reader::new(client, selection, reading),
            assigned: BTreeSet::new(),
            searched: client.host().now(),
            trouble: None,
            missing: None,
        };
        source.search(reading.start).await?;
        Ok(source)
    }

    /// The next records. It returns within `limit`, and may return none sooner.
    pub async fn poll(&mut self, limit: Duration) -> Result<Vec<ConsumedRecord>, Error> {
        let host = self.client.host();
        let interval = if self.assigned.is_empty() { SEARCH_EAGER } else { SEARCH_IDLE };
        if host.now() - self.searched >= interval {
            // All that is in a new partition was written since we began. A failed search is simply repeated.
            let start = if let Start::At(_) = self.reading.start { self.reading.start } else { Start::Earliest };
            let _ = host.timeout(limit.min(SEARCH_IDLE), self.search(start)).await;
            self.searched = host.now();
            return Ok(Vec::new());
        }
        match self.missing.as_ref().filter(|error| !error.is_retriable()) {
            Some(error) => Err(error.clone()),
            None => self.reader.poll(limit.min(interval)).await,
        }
    }

    async fn search(&mut self, start: Start) -> Result<(), Error> {
        let named = match self.selection {
            Selection::Partition(TopicPartition { topic, .. }) | Selection::Topic(topic) => Some([topic.as_str()]),
            Selection::Matching(_) => None,
        };
        // Only until it is found, so that a topic which is deleted stays deleted.
        let creates = named.is_some() && self.reading.creates_topic && self.assigned.is_empty();
        let metadata = self.client.lookup(named.as_ref().map(|names| &names[..]), creates).await?;
        self.missing = match self.selection {
            Selection::Partition(only) => {
                metadata.topic(&only.topic).and_then(|topic| topic.partition(only.partition)).err()
            }
            Selection::Topic(name) => metadata.topic(name).err(),
            Selection::Matching(_) => None,
        };
        for topic in metadata.topics.values() {
            for found in &topic.partitions {
                let partition = TopicPartition::new(&topic.name, found.partition);
                let is_selected = match self.selection {
                    Selection::Partition(only) => partition == *only,
                    Selection::Topic(name) => topic.name == *name,
                    Selection::Matching(filter) => {
                        filter.matches(&topic.name) && (self.reading.reads_internal || !topic.is_internal)
                    }
                };
                if is_selected && self.assigned.insert(partition.clone()) {
                    self.reader.add(partition, start);
                }
            }
        }
        self.reader.subscribe(match named {
            Some([name]) => [name.to_owned()].into(),
            None => self.assigned.iter().map(|partition| partition.topic.clone()).collect(),
        });
        Ok(())
    }

    pub async fn close(self, unprinted: &[ConsumedRecord]) -> Result<(), Error> {
        self.reader.close(unprinted).await
    }

    /// The failure that is being retried, if any.
    pub fn last_error(&self) -> Option<Error> {
        self.missing.clone().or_else(|| self.reader.last_error())
    }

    /// Lines for standard error, about what has happened since the last call.
    pub fn notices(&mut self) -> String {
        let end = if self.reading.consumer.reset == Some(Start::Earliest) { "start" } else { "end" };
        let line = |(partition, jump)| match jump {
            Jump::Truncated { from, to } => format!(
                "Warning: {partition} was truncated: its new leader lacks offsets {to} to {}, which were \
                 already printed. Reading on from {to}.\n",
                from - 1
            ),
            Jump::OutOfRange { from } => {
                format!("Warning: {partition} has no offset {from}. Reading on from its {end}.\n")
            }
        };
        let mut notices: String = self.reader.take_jumps().into_iter().map(line).collect();
        let now = self.client.host().now();
        self.trouble = self.last_error().map(|error| {
            let (since, was_said) = self.trouble.unwrap_or((now, false));
            let is_due = now - since >= TROUBLE_AFTER;
            if is_due && !was_said {
                notices += &format!("Warning: still trying: {error}\n");
            }
            (since, is_due)
        });
        notices
    }
}
