//! The records that transactional ids keep in `__transaction_state`.

use std::collections::BTreeSet;

use tercet_ids::{ProducerEpoch, ProducerId, TopicPartition};
use tercet_proto::transactions::TransactionState;

use crate::codec::{CoordinatorRecord, DecodeError, Key, Value, schema};

/// All that is stored of a transactional id.
#[derive(Clone, Debug, PartialEq)]
pub struct Metadata {
    pub producer_id: ProducerId,
    pub producer_epoch: ProducerEpoch,
    /// The producer id before this record.
    pub previous_producer_id: Option<ProducerId>,
    /// The one that takes over when this transaction is complete, because the epochs are used up.
    pub next_producer_id: Option<ProducerId>,
    pub timeout_ms: i32,
    pub state: TransactionState,
    pub partitions: BTreeSet<TopicPartition>,
    pub updated_ms: i64,
    pub started_ms: Option<i64>,
    /// The producer speaks the protocol of KIP-890, in which the end of each transaction raises its epoch.
    pub raises_epoch: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub id: String,
    pub value: Option<Metadata>,
    /// Of the value: 0 at `transaction.version=0`, and else 1.
    pub version: i16,
}

schema! {
    struct TransactionLogKey {
        id: String;
    }
}

impl Key for TransactionLogKey {
    const TYPE: i16 = 0;
}

schema! {
    struct TransactionLogValue {
        producer_id: i64;
        producer_epoch: i16;
        timeout_ms: i32;
        status: i8;
        topics: Option<Vec<Topic>>;
        updated_ms: i64;
        started_ms: i64;
    }
    tagged {
        0 => previous_producer_id: i64;
        1 => next_producer_id: i64;
        2 => client_transaction_version: i16;
    }
}

impl Value for TransactionLogValue {
    const VERSIONS: &[i16] = &[0, 1];
    const FIRST_FLEXIBLE: i16 = 1;
}

schema! {
    struct Topic {
        name: String;
        partitions: Vec<i32>;
    }
}

impl CoordinatorRecord for Record {
    fn owner(&self) -> &str {
        &self.id
    }

    fn encode(&self) -> (Vec<u8>, Option<Vec<u8>>) {
        let value = self.value.as_ref().map(|metadata| TransactionLogValue::from(metadata).encode(self.version));
        (TransactionLogKey { id: self.id.clone() }.encode(), value)
    }

    fn decode(key: &[u8], value: Option<&[u8]>) -> Result<Option<Self>, DecodeError> {
        let Some(TransactionLogKey { id }) = TransactionLogKey::decode(key)? else { return Ok(None) };
        let version = value.and_then(<[u8]>::first_chunk).copied().map_or(0, i16::from_be_bytes);
        let value = value.map(|bytes| TransactionLogValue::decode(bytes)?.try_into()).transpose()?;
        Ok(Some(Self { id, value, version }))
    }
}

impl From<&Metadata> for TransactionLogValue {
    fn from(metadata: &Metadata) -> Self {
        let partitions = Vec::from_iter(&metadata.partitions);
        let topics = partitions.chunk_by(|left, right| left.topic == right.topic).map(|of_topic| Topic {
            name: of_topic[0].topic.clone(),
            partitions: of_topic.iter().map(|it| it.partition).collect(),
        });
        Self {
            producer_id: metadata.producer_id.0,
            producer_epoch: metadata.producer_epoch.0,
            timeout_ms: metadata.timeout_ms,
            status: metadata.state as i8,
            topics: (metadata.state != TransactionState::Empty).then(|| topics.collect()),
            updated_ms: metadata.updated_ms,
            started_ms: metadata.started_ms.unwrap_or(-1),
            previous_producer_id: metadata.previous_producer_id.map(|id| id.0),
            next_producer_id: metadata.next_producer_id.map(|id| id.0),
            client_transaction_version: metadata.raises_epoch.then_some(2),
        }
    }
}

impl TryFrom<TransactionLogValue> for Metadata {
    type Error = DecodeError;

    fn try_from(value: TransactionLogValue) -> Result<Self, DecodeError> {
        let topics = value.topics.iter().flatten();
        let partitions =
            topics.flat_map(|topic| topic.partitions.iter().map(|&it| TopicPartition::new(&topic.name, it)));
        Ok(Self {
            producer_id: ProducerId(value.producer_id),
            producer_epoch: ProducerEpoch(value.producer_epoch),
            previous_producer_id: value.previous_producer_id.and_then(ProducerId::from_wire),
            next_producer_id: value.next_producer_id.and_then(ProducerId::from_wire),
            timeout_ms: value.timeout_ms,
            state: TransactionState::from_repr(value.status).ok_or(DecodeError::Malformed)?,
            partitions: partitions.collect(),
            updated_ms: value.updated_ms,
            started_ms: Some(value.started_ms).filter(|&at| at >= 0),
            raises_epoch: value.client_transaction_version >= Some(2),
        })
    }
}
