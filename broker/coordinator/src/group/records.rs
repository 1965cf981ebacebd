//! The records that groups keep in `__consumer_offsets`.

use tercet_ids::{TopicPartition, Uuid};

use super::offsets::Committed;
use crate::classic::GroupMetadataValue;
use crate::codec::{CoordinatorRecord, DecodeError, Key, Value, schema};
use crate::consumer::Consumer;
use crate::modern::Change;
use crate::modern::records::{decode, encode};
use crate::share::Share;
use crate::streams::Streams;

#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    Offset { group: String, partition: TopicPartition, value: Option<Committed> },
    Classic { group: String, value: Option<GroupMetadataValue> },
    Consumer { group: String, change: Change<Consumer> },
    Share { group: String, change: Change<Share> },
    Streams { group: String, change: Change<Streams> },
}

schema! {
    struct OffsetCommitKey {
        group: String;
        topic: String;
        partition: i32;
    }
}

impl Key for OffsetCommitKey {
    const TYPE: i16 = 1;
}

schema! {
    struct OffsetCommitValue {
        offset: i64;
        leader_epoch: i32, in 3.. => else -1;
        metadata: String;
        commit_timestamp: i64;
        expire_timestamp: i64, in 1 => else -1;
    }
    tagged {
        0 => topic_id: Uuid;
    }
}

impl Value for OffsetCommitValue {
    const VERSIONS: &[i16] = &[1, 4];
    const FIRST_FLEXIBLE: i16 = 4;
}

schema! {
    struct GroupMetadataKey {
        group: String;
    }
}

impl Key for GroupMetadataKey {
    const TYPE: i16 = 2;
}

impl CoordinatorRecord for Record {
    fn owner(&self) -> &str {
        let (Self::Offset { group, .. }
        | Self::Classic { group, .. }
        | Self::Consumer { group, .. }
        | Self::Share { group, .. }
        | Self::Streams { group, .. }) = self;
        group
    }

    fn encode(&self) -> (Vec<u8>, Option<Vec<u8>>) {
        let group = self.owner().to_owned();
        match self {
            Self::Offset { partition, value, .. } => {
                let key = OffsetCommitKey { group, topic: partition.topic.clone(), partition: partition.partition };
                (key.encode(), value.as_ref().map(encode_offset))
            }
            Self::Classic { value, .. } => (GroupMetadataKey { group }.encode(), value.as_ref().map(|it| it.encode(3))),
            Self::Consumer { change, .. } => encode(change, &group),
            Self::Share { change, .. } => encode(change, &group),
            Self::Streams { change, .. } => encode(change, &group),
        }
    }

    fn decode(key: &[u8], value: Option<&[u8]>) -> Result<Option<Self>, DecodeError> {
        if let Some(OffsetCommitKey { group, topic, partition }) = OffsetCommitKey::decode(key)? {
            let value = value.map(decode_offset).transpose()?;
            return Ok(Some(Self::Offset { group, partition: TopicPartition::new(topic, partition), value }));
        }
        if let Some(GroupMetadataKey { group }) = GroupMetadataKey::decode(key)? {
            return Ok(Some(Self::Classic { group, value: value.map(GroupMetadataValue::decode).transpose()? }));
        }
        let consumer = decode(key, value)?.map(|(group, change)| Self::Consumer { group, change });
        let share = decode(key, value)?.map(|(group, change)| Self::Share { group, change });
        Ok(consumer.or(share).or(decode(key, value)?.map(|(group, change)| Self::Streams { group, change })))
    }
}

fn encode_offset(committed: &Committed) -> Vec<u8> {
    let value = OffsetCommitValue {
        offset: committed.offset,
        leader_epoch: committed.leader_epoch,
        metadata: committed.metadata.clone(),
        commit_timestamp: committed.at_ms,
        expire_timestamp: committed.expires_ms.unwrap_or(-1),
        topic_id: committed.topic_id,
    };
    // Only version 1 has room for a retention that the client chose.
    value.encode(if committed.expires_ms.is_some() { 1 } else { 4 })
}

fn decode_offset(bytes: &[u8]) -> Result<Committed, DecodeError> {
    let value = OffsetCommitValue::decode(bytes)?;
    Ok(Committed {
        offset: value.offset,
        leader_epoch: value.leader_epoch,
        metadata: value.metadata,
        at_ms: value.commit_timestamp,
        expires_ms: Some(value.expire_timestamp).filter(|&at| at >= 0),
        topic_id: value.topic_id.filter(|&id| id != Uuid::ZERO),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::classic::MemberMetadata;

    const COMMITTED: Committed =
        Committed { offset: 9, leader_epoch: -1, metadata: String::new(), at_ms: 5, expires_ms: None, topic_id: None };

    fn offset(value: Option<Committed>) -> Record {
        Record::Offset { group: "g".into(), partition: TopicPartition::new("t", 3), value }
    }

    #[test]
    fn records_read_back_and_no_prefix_of_one_does() {
        let committed = Committed { metadata: "é".repeat(90), ..COMMITTED };
        let member = MemberMetadata { id: "m".into(), subscription: "s".into(), ..Default::default() };
        let group = GroupMetadataValue { leader: Some("m".into()), members: vec![member], ..Default::default() };
        for record in [
            offset(None),
            offset(Some(Committed { topic_id: Some(Uuid([7; 16])), leader_epoch: 2, ..committed.clone() })),
            offset(Some(Committed { expires_ms: Some(77), ..committed })),
            Record::Classic { group: "g".into(), value: Some(group) },
        ] {
            let (key, value) = record.encode();
            assert_eq!(Record::decode(&key, value.as_deref()), Ok(Some(record)));
            let value = value.unwrap_or_default();
            assert!((0..value.len()).all(|end| Record::decode(&key, Some(&value[..end])).is_err()));
        }
    }

    #[test]
    fn an_offset_has_kafkas_bytes() {
        let (key, value) = offset(Some(Committed { topic_id: Some(Uuid([7; 16])), ..COMMITTED })).encode();
        assert_eq!(key, b"\0\x01\0\x01g\0\x01t\0\0\0\x03");
        let fields: [&[u8]; 7] =
            [&[0, 4], &9_i64.to_be_bytes(), &[0xff; 4], &[1], &5_i64.to_be_bytes(), &[1, 0, 16], &[7; 16]];
        assert_eq!(value, Some(fields.concat()));
    }

    #[test]
    fn another_type_of_key_is_skipped_and_a_later_version_is_refused() {
        assert_eq!(Record::decode(&[0, 99, 1], None), Ok(None));
        assert_eq!(Record::decode(&offset(None).encode().0, Some(&[0, 5])), Err(DecodeError::UnknownVersion(5)));
    }
}
