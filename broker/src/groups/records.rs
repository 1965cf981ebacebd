//! The records of `__consumer_offsets`, in Kafka's format.
//!
//! Keys and values begin with a 16-bit number: the kind of a key, the version of a value. A null
//! value deletes its key.

use bytes::{Buf, BufMut, Bytes};
use tercet_ids::{TopicPartition, Uuid};

use super::offsets::Committed;

const OFFSET_KEY: i16 = 1;
const GROUP_KEY: i16 = 2;
/// From this version on, lengths are varints and structures end in tagged fields.
const FIRST_FLEXIBLE: i16 = 4;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Record {
    Offset { group: String, partition: TopicPartition, value: Option<Committed> },
    Group { group: String, value: Option<StoredGroup> },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct StoredGroup {
    pub protocol_type: String,
    pub generation: i32,
    pub protocol: Option<String>,
    pub leader: Option<String>,
    pub state_since_ms: i64,
    pub members: Vec<StoredMember>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct StoredMember {
    pub id: String,
    pub instance_id: Option<String>,
    pub client_id: String,
    pub client_host: String,
    pub rebalance_timeout_ms: i32,
    pub session_timeout_ms: i32,
    pub subscription: Bytes,
    pub assignment: Bytes,
}

impl Record {
    pub fn group(&self) -> &str {
        let (Self::Offset { group, .. } | Self::Group { group, .. }) = self;
        group
    }

    /// Kafka keeps the records of its other kinds of group in the same topic.
    pub fn is_of_classic_group(mut key: &[u8]) -> bool {
        key.try_get_i16().is_ok_and(|kind| (0..=GROUP_KEY).contains(&kind))
    }

    pub fn key(&self) -> Vec<u8> {
        let mut key = Vec::new();
        match self {
            Self::Offset { group, partition, .. } => {
                key.put_i16(OFFSET_KEY);
                put_text(&mut key, Some(group));
                put_text(&mut key, Some(&partition.topic));
                key.put_i32(partition.partition);
            }
            Self::Group { group, .. } => {
                key.put_i16(GROUP_KEY);
                put_text(&mut key, Some(group));
            }
        }
        key
    }

    pub fn value(&self) -> Option<Vec<u8>> {
        match self {
            Self::Offset { value, .. } => value.as_ref().map(offset_value),
            Self::Group { value, .. } => value.as_ref().map(group_value),
        }
    }

    /// `None` for a record that is malformed, or of a kind that classic groups do not use.
    pub fn parse(key: &[u8], value: Option<&[u8]>) -> Option<Self> {
        let mut key = Reader { rest: key, flexible: false };
        let (kind, group) = (key.rest.try_get_i16().ok()?, key.text()??);
        match kind {
            0 | OFFSET_KEY => {
                let partition = TopicPartition::new(key.text()??, key.rest.try_get_i32().ok()?);
                Some(Self::Offset {
                    group,
                    partition,
                    value: value.map_or(Some(None), |it| parse_offset(it).map(Some))?,
                })
            }
            GROUP_KEY => Some(Self::Group { group, value: value.map_or(Some(None), |it| parse_group(it).map(Some))? }),
            _ => None,
        }
    }
}

fn offset_value(committed: &Committed) -> Vec<u8> {
    let mut value = Vec::new();
    // Only version 1 has room for a retention that the client chose.
    value.put_i16(if committed.expires_ms.is_some() { 1 } else { FIRST_FLEXIBLE });
    value.put_i64(committed.offset);
    if let Some(expires_ms) = committed.expires_ms {
        put_text(&mut value, Some(&committed.metadata));
        value.put_i64(committed.at_ms);
        value.put_i64(expires_ms);
        return value;
    }
    value.put_i32(committed.leader_epoch);
    let mut length = committed.metadata.len() + 1;
    while length >= 0x80 {
        value.put_u8(length as u8 | 0x80);
        length >>= 7;
    }
    value.put_u8(length as u8);
    value.put_slice(committed.metadata.as_bytes());
    value.put_i64(committed.at_ms);
    match committed.topic_id {
        // One tagged field: tag 0, of 16 bytes.
        Some(id) => value.extend([1, 0, 16].into_iter().chain(id.0)),
        None => value.put_u8(0),
    }
    value
}

fn group_value(group: &StoredGroup) -> Vec<u8> {
    let mut value = Vec::new();
    value.put_i16(3);
    put_text(&mut value, Some(&group.protocol_type));
    value.put_i32(group.generation);
    put_text(&mut value, group.protocol.as_deref());
    put_text(&mut value, group.leader.as_deref());
    value.put_i64(group.state_since_ms);
    value.put_i32(group.members.len() as i32);
    for member in &group.members {
        for text in
            [Some(&*member.id), member.instance_id.as_deref(), Some(&member.client_id), Some(&member.client_host)]
        {
            put_text(&mut value, text);
        }
        value.put_i32(member.rebalance_timeout_ms);
        value.put_i32(member.session_timeout_ms);
        for bytes in [&member.subscription, &member.assignment] {
            value.put_i32(bytes.len() as i32);
            value.put_slice(bytes);
        }
    }
    value
}

/// Requests are refused before any text gets longer than [`super::TEXT_BYTES_MAX`].
fn put_text(into: &mut Vec<u8>, text: Option<&str>) {
    into.put_i16(text.map_or(-1, |text| text.len() as i16));
    into.put_slice(text.unwrap_or_default().as_bytes());
}

fn parse_offset(value: &[u8]) -> Option<Committed> {
    let (version, mut value) = Reader::versioned(value)?;
    let offset = value.rest.try_get_i64().ok()?;
    let leader_epoch = if version >= 3 { value.rest.try_get_i32().ok()? } else { -1 };
    let (metadata, at_ms) = (value.text()??, value.rest.try_get_i64().ok()?);
    let expires_ms = if version == 1 { Some(value.rest.try_get_i64().ok()?).filter(|&at| at >= 0) } else { None };
    let topic_id = value.first_tag()?.map(Uuid::from_slice).filter(|&id| id != Uuid::ZERO);
    Some(Committed { offset, leader_epoch, metadata, at_ms, expires_ms, topic_id })
}

fn parse_group(value: &[u8]) -> Option<StoredGroup> {
    let (version, mut value) = Reader::versioned(value)?;
    let mut group = StoredGroup {
        protocol_type: value.text()??,
        generation: value.rest.try_get_i32().ok()?,
        protocol: value.text()?,
        leader: value.text()?,
        state_since_ms: if version >= 2 { value.rest.try_get_i64().ok()? } else { -1 },
        members: Vec::new(),
    };
    for _ in 0..value.length(4)?? {
        group.members.push(StoredMember {
            id: value.text()??,
            instance_id: if version >= 3 { value.text()? } else { None },
            client_id: value.text()??,
            client_host: value.text()??,
            rebalance_timeout_ms: if version >= 1 { value.rest.try_get_i32().ok()? } else { -1 },
            session_timeout_ms: value.rest.try_get_i32().ok()?,
            subscription: Bytes::copy_from_slice(value.sized(4)??),
            assignment: Bytes::copy_from_slice(value.sized(4)??),
        });
        value.first_tag()?;
    }
    Some(group)
}

/// The topics in a consumer's subscription, which every version of it begins with.
pub(super) fn subscribed_topics(subscription: &[u8]) -> Option<Vec<String>> {
    let mut reader = Reader { rest: subscription.get(2..)?, flexible: false };
    (0..reader.length(4)??).map(|_| reader.text()?).collect()
}

/// Each method gives `None` if the bytes are malformed, and an inner `None` for a null.
struct Reader<'a> {
    rest: &'a [u8],
    flexible: bool,
}

impl<'a> Reader<'a> {
    fn versioned(mut rest: &'a [u8]) -> Option<(i16, Self)> {
        let version = rest.try_get_i16().ok().filter(|version| (0..=FIRST_FLEXIBLE).contains(version))?;
        Some((version, Self { rest, flexible: version >= FIRST_FLEXIBLE }))
    }

    fn varint(&mut self) -> Option<usize> {
        let mut value = 0;
        for shift in [0, 7, 14, 21] {
            let byte = self.rest.try_get_u8().ok()?;
            value |= usize::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    fn length(&mut self, width: usize) -> Option<Option<usize>> {
        match self.flexible {
            true => Some(self.varint()?.checked_sub(1)),
            false if width == 2 => Some(self.rest.try_get_i16().ok()?.try_into().ok()),
            false => Some(self.rest.try_get_i32().ok()?.try_into().ok()),
        }
    }

    fn sized(&mut self, width: usize) -> Option<Option<&'a [u8]>> {
        self.length(width)?.map_or(Some(None), |length| self.rest.split_off(..length).map(Some))
    }

    fn text(&mut self) -> Option<Option<String>> {
        Some(self.sized(2)?.map(|bytes| String::from_utf8_lossy(bytes).into_owned()))
    }

    /// Reads past a structure's tagged fields, and gives tag 0.
    fn first_tag(&mut self) -> Option<Option<&'a [u8]>> {
        let mut first = None;
        for _ in 0..if self.flexible { self.varint()? } else { 0 } {
            let (tag, length) = (self.varint()?, self.varint()?);
            first = Some(self.rest.split_off(..length)?).filter(|_| tag == 0).or(first);
        }
        Some(first)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_read_back_and_no_prefix_of_one_does() {
        let partition = TopicPartition::new("orders", 3);
        let committed = Committed {
            offset: 9,
            leader_epoch: -1,
            metadata: "é".repeat(90),
            at_ms: 5,
            expires_ms: None,
            topic_id: None,
        };
        let offset = |value| Record::Offset { group: "g".into(), partition: partition.clone(), value };
        let member = StoredMember { id: "m".into(), subscription: "s".into(), ..StoredMember::default() };
        let group = StoredGroup { leader: Some("m".into()), members: vec![member], ..StoredGroup::default() };
        for record in [
            offset(None),
            offset(Some(Committed { topic_id: Some(Uuid([7; 16])), leader_epoch: 2, ..committed.clone() })),
            offset(Some(Committed { expires_ms: Some(77), ..committed })),
            Record::Group { group: "g".into(), value: Some(group) },
        ] {
            let (key, value) = (record.key(), record.value());
            assert_eq!(Record::parse(&key, value.as_deref()), Some(record));
            let value = value.unwrap_or_default();
            assert!((0..value.len()).all(|end| Record::parse(&key, Some(&value[..end])).is_none()));
        }
    }
}
