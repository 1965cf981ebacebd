//! The records that the program is given, and finding their keys in what it writes.

mod file;

use std::cell::{Cell, Ref, RefCell};
use std::collections::BTreeSet;
use std::convert::Infallible;
use std::time::Duration;

pub use file::{Template, read_file};
use tercet_admin::{Client, ConsumedRecord, Producer, ProducerConfig, Record};
use tercet_checker::application::Fed;
use tercet_ids::TopicPartition;

/// Between two records, unless the program is slower.
pub const PACE: Duration = Duration::from_millis(20);
/// For a program that waits until it has a large batch.
pub const FAST_PACE: Duration = Duration::from_millis(2);
/// For one that takes so long over a poll's records that it seems stuck.
pub const SLOW_PACE: Duration = Duration::from_secs(2);
/// So that a consumer gets batches.
const RECORDS_AT_ONCE: usize = 2;
const NUMBER_DIGITS: usize = 7;
const IDLE_POLL: Duration = Duration::from_millis(5);

pub struct Feed {
    pub topic: String,
    pub partitions: i32,
    /// Every key begins with it. It differs in each run, since the program may remember the keys of an earlier one.
    prefix: String,
    /// Between two records.
    pub pace: Cell<Duration>,
    is_on: Cell<bool>,
    is_sending: Cell<bool>,
    fed: RefCell<Vec<Fed>>,
}

impl Feed {
    pub fn new(topic: &str, partitions: i32, pace: Duration, random: u64) -> Self {
        let (prefix, (is_on, is_sending, fed)) = (format!("tercet-{:06}-", random % 1_000_000), Default::default());
        Self { topic: topic.to_owned(), partitions, pace: pace.into(), prefix, is_on, is_sending, fed }
    }

    pub fn turn(&self, on: bool) {
        self.is_on.set(on);
    }

    /// Whether [`Feed::fed`] has all that will be fed until it is turned on again.
    pub fn is_at_rest(&self) -> bool {
        !self.is_on.get() && !self.is_sending.get()
    }

    pub fn fed(&self) -> Ref<'_, Vec<Fed>> {
        self.fed.borrow()
    }

    /// Partitions take records in turn.
    pub async fn run(&self, client: &Client, templates: &[Template]) -> Infallible {
        let (mut producer, mut sent) = (Producer::new(client, ProducerConfig::default()), 0);
        loop {
            while !self.is_on.get() {
                client.host().sleep(IDLE_POLL).await;
            }
            let pace = self.pace.get();
            let at_once =
                (RECORDS_AT_ONCE * PACE.div_duration_f32(pace).max(1.0) as usize).max(self.partitions as usize / 8);
            let numbers = sent..sent + at_once;
            sent = numbers.end;
            let records = Vec::from_iter(numbers.clone().map(|number| self.record(number, templates)));
            self.is_sending.set(true);
            // One that fails is owed nothing, though it may come out.
            for (number, delivery) in numbers.zip(producer.send_all(&self.topic, &records).await) {
                let Some((partition, offset)) = delivery.ok().and_then(|it| Some((it.partition, it.offset?))) else {
                    continue;
                };
                let partition = TopicPartition::new(&self.topic, partition);
                self.fed.borrow_mut().push(Fed { key: self.key(number), partition, offset: offset.0 });
            }
            self.is_sending.set(false);
            client.host().sleep(pace * at_once as u32).await;
        }
    }

    fn key(&self, number: usize) -> String {
        format!("{}{number:0NUMBER_DIGITS$}", self.prefix)
    }

    fn record(&self, number: usize, templates: &[Template]) -> Record {
        let key = self.key(number);
        let record = match templates {
            [] => Record::new(serde_json::json!({ "id": key, "number": number }).to_string()),
            _ => templates[number % templates.len()].with_key(&key),
        };
        Record { key: Some(key.into()), partition: Some((number % self.partitions as usize) as i32), ..record }
    }

    /// The fed keys in a record's key, or else those in its value and headers.
    pub fn keys_in(&self, record: &ConsumedRecord) -> BTreeSet<String> {
        let within = |bytes: &[u8]| {
            let text = String::from_utf8_lossy(bytes).to_ascii_lowercase();
            let keys = text
                .match_indices(&self.prefix)
                .filter_map(|(at, _)| text.get(at..at + self.prefix.len() + NUMBER_DIGITS));
            Vec::from_iter(
                keys.filter(|key| key[self.prefix.len()..].bytes().all(|it| it.is_ascii_digit())).map(str::to_owned),
            )
        };
        let in_key = BTreeSet::from_iter(record.key.iter().flat_map(|key| within(key)));
        if !in_key.is_empty() {
            return in_key;
        }
        let headers = record.headers.iter().filter_map(|(_, value)| value.as_ref());
        record.value.iter().chain(headers).flat_map(|bytes| within(bytes)).collect()
    }
}
