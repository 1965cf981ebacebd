//! One attempt at sending batches to one broker, several at a time.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::{ProduceRequest, ProduceResponse, TransactionalId};
use tercet_ids::{BrokerId, Offset};

use super::{Acks, Delivery, Protocol};
use crate::client::{GRACE, millis, topic_name};
use crate::{Client, Error};

/// The last version that names topics. Later ones take ids.
const VERSION_MAX: i16 = 12;
/// The last version that leaves it to the producer to add a partition to its transaction.
const OLDER_PROTOCOL_VERSION_MAX: i16 = 11;

pub(super) struct Pipeline<'a> {
    pub client: &'a Client,
    pub topic: &'a str,
    pub acks: Acks,
    pub window: usize,
    pub timeout: Duration,
    pub transaction: Option<&'a (TransactionalId, Protocol)>,
}

#[derive(Clone)]
pub(super) struct Sealed {
    /// Its place among the batches of the call.
    pub index: usize,
    pub partition: i32,
    pub bytes: Bytes,
}

pub(super) type Outcomes = Vec<(usize, Result<Delivery, Error>)>;

impl Pipeline<'_> {
    /// Returns outcomes in the order of `batches`. Those that were held back, behind a failure in
    /// their partition, have none.
    pub async fn run(&self, broker: BrokerId, batches: Vec<Sealed>) -> Outcomes {
        let mut flight = InFlight { unsent: batches.into(), ..InFlight::default() };
        if let Err(error) = self.exchange(broker, &mut flight).await {
            flight.disconnected(&error);
        }
        flight.outcomes
    }

    async fn exchange(&self, broker: BrokerId, flight: &mut InFlight) -> Result<(), Error> {
        let limit = self.timeout.saturating_add(GRACE);
        let mut connection = self.client.borrow(&self.client.address_of(broker).await?).await?;
        let is_older = matches!(self.transaction, Some((_, Protocol::V1)));
        let version_max = if is_older { OLDER_PROTOCOL_VERSION_MAX } else { VERSION_MAX };
        let mut pending_requests = VecDeque::new();
        loop {
            if let Some(batch) = flight.next_to_send(self.window) {
                let pending = connection.write(&self.request(&batch), version_max, limit).await?;
                match self.acks {
                    Acks::None => flight.answered(Ok(Delivery { partition: batch.partition, offset: None })),
                    Acks::Leader | Acks::All => pending_requests.push_back((pending, batch.partition)),
                }
            } else if let Some((pending, partition)) = pending_requests.pop_front() {
                flight.answered(delivery(&connection.read::<ProduceRequest>(pending, limit).await?, partition));
            } else {
                self.client.give_back(connection);
                return Ok(());
            }
        }
    }

    fn request(&self, batch: &Sealed) -> ProduceRequest {
        let data = PartitionProduceData::default().with_index(batch.partition).with_records(Some(batch.bytes.clone()));
        let topic = TopicProduceData::default().with_name(topic_name(self.topic)).with_partition_data(vec![data]);
        ProduceRequest::default()
            .with_transactional_id(self.transaction.map(|(id, _)| id.clone()))
            .with_acks(self.acks as i16)
            .with_timeout_ms(millis(self.timeout))
            .with_topic_data(vec![topic])
    }
}

/// Decides which batch may go next.
#[derive(Default)]
struct InFlight {
    unsent: VecDeque<Sealed>,
    sent: VecDeque<Sealed>,
    /// Partitions that have taken a batch, and those that have refused one.
    accepting: BTreeSet<i32>,
    failed: BTreeSet<i32>,
    outcomes: Outcomes,
}

impl InFlight {
    fn next_to_send(&mut self, window: usize) -> Option<Sealed> {
        while self.unsent.pop_front_if(|batch| self.failed.contains(&batch.partition)).is_some() {}
        let partition = self.unsent.front()?.partition;
        // A partition's first batch goes alone. A broker takes any sequence from a producer that it
        // does not know, so if the first were refused and the second stored, the first never could be.
        let is_unproven = !self.accepting.contains(&partition);
        if self.sent.len() >= window || (is_unproven && self.sent.iter().any(|sent| sent.partition == partition)) {
            return None;
        }
        self.sent.extend(self.unsent.pop_front());
        self.sent.back().cloned()
    }

    fn answered(&mut self, outcome: Result<Delivery, Error>) {
        if let Some(batch) = self.sent.pop_front() {
            if outcome.is_ok() { &mut self.accepting } else { &mut self.failed }.insert(batch.partition);
            self.outcomes.push((batch.index, outcome));
        }
    }

    /// Fails what was in flight, and the next batch of every other partition.
    fn disconnected(&mut self, error: &Error) {
        while !self.sent.is_empty() {
            self.answered(Err(error.clone()));
        }
        for batch in self.unsent.drain(..).filter(|batch| self.failed.insert(batch.partition)) {
            self.outcomes.push((batch.index, Err(error.clone())));
        }
    }
}

fn delivery(response: &ProduceResponse, partition: i32) -> Result<Delivery, Error> {
    let mut answers = response.responses.iter().flat_map(|topic| &topic.partition_responses);
    let answer = answers.find(|answer| answer.index == partition).ok_or_else(|| Error::left_out("the partition"))?;
    Error::check(answer.error_code, answer.error_message.as_deref())?;
    Ok(Delivery { partition, offset: Offset::from_wire(answer.base_offset) })
}
