//! A batch's bytes, each under the name that Kafka's documentation gives it.

use serde::Serialize;
use tercet_records::{Batch, Codec};

const RECORDS_MAX: usize = 3;
const HEADERS_MAX: i64 = 8;
const HEX_BYTES_MAX: usize = 32;
const TEXT_CHARACTERS_MAX: usize = 200;
const BINARY_BYTES_MAX: usize = 64;

const HEADER: [(&str, usize); 13] = [
    ("baseOffset", 8),
    ("batchLength", 4),
    ("partitionLeaderEpoch", 4),
    ("magic", 1),
    ("crc", 4),
    ("attributes", 2),
    ("lastOffsetDelta", 4),
    ("baseTimestamp", 8),
    ("maxTimestamp", 8),
    ("producerId", 8),
    ("producerEpoch", 2),
    ("baseSequence", 4),
    ("recordsCount", 4),
];

#[derive(Debug, Serialize)]
pub(super) struct Field {
    name: &'static str,
    /// `None` in the batch's header.
    record: Option<usize>,
    position: u64,
    bytes: usize,
    hex: String,
    value: String,
}

/// A key or a value, cut short.
#[derive(Debug, Serialize)]
pub(super) struct Shown {
    text: String,
    binary: bool,
    bytes: usize,
    cut: bool,
}

struct Cursor<'a> {
    rest: &'a [u8],
    position: u64,
    record: Option<usize>,
    fields: Vec<Field>,
}

/// Every byte is in exactly one field, whatever the batch holds.
pub(super) fn fields(batch: &Batch, position: u64) -> Vec<Field> {
    let mut cursor = Cursor { rest: batch.bytes(), position, record: None, fields: Vec::new() };
    for (name, length) in HEADER {
        cursor.take(name, length, |bytes| {
            let unsigned = bytes.iter().fold(0_u64, |number, &byte| number << 8 | u64::from(byte));
            let unused = 64 - 8 * length as u32;
            if name == "crc" {
                unsigned.to_string()
            } else {
                ((unsigned << unused).cast_signed() >> unused).to_string()
            }
        });
    }
    let is_plain = batch.header().attributes.codec() == Some(Codec::None);
    for index in 0..if is_plain { RECORDS_MAX } else { 0 } {
        cursor.record = Some(index);
        if cursor.record().is_none() {
            break;
        }
    }
    cursor.record = None;
    cursor.take(if is_plain { "more records" } else { "compressed records" }, cursor.rest.len(), |_| String::new());
    cursor.fields
}

impl Cursor<'_> {
    fn record(&mut self) -> Option<()> {
        let length = self.varint("length")?;
        let end = self.position.checked_add_signed(length)?;
        self.take("attributes", 1, |bytes| bytes[0].to_string())?;
        self.varint("timestampDelta")?;
        self.varint("offsetDelta")?;
        self.sized("keyLength", "key")?;
        self.sized("valueLength", "value")?;
        for _ in 0..self.varint("headersCount")?.min(HEADERS_MAX) {
            self.sized("headerKeyLength", "headerKey")?;
            self.sized("headerValueLength", "headerValue")?;
        }
        self.take("more headers", end.checked_sub(self.position)? as usize, |_| String::new())
    }

    fn sized(&mut self, length_name: &'static str, name: &'static str) -> Option<()> {
        let length = self.varint(length_name)?;
        self.take(name, usize::try_from(length).unwrap_or(0), |bytes| Shown::new(bytes).text)
    }

    /// Zigzag-encoded, seven bits to a byte.
    fn varint(&mut self, name: &'static str) -> Option<i64> {
        let length = 1 + self.rest.iter().take(10).position(|byte| byte & 0x80 == 0)?;
        let raw = self.rest[..length].iter().rev().fold(0_u64, |raw, byte| raw << 7 | u64::from(byte & 0x7f));
        let number = (raw >> 1).cast_signed() ^ -(raw & 1).cast_signed();
        self.take(name, length, |_| number.to_string()).map(|()| number)
    }

    /// A field of no bytes is left out.
    fn take(&mut self, name: &'static str, length: usize, value: impl FnOnce(&[u8]) -> String) -> Option<()> {
        let (bytes, rest) = self.rest.split_at_checked(length)?;
        if length > 0 {
            let (hex, value) = (hex(bytes, HEX_BYTES_MAX), value(bytes));
            self.fields.push(Field { name, record: self.record, position: self.position, bytes: length, hex, value });
        }
        (self.rest, self.position) = (rest, self.position + length as u64);
        Some(())
    }
}

impl Shown {
    pub fn new(bytes: &[u8]) -> Self {
        let is_text = |text: &&str| !text.chars().any(|it| it.is_control() && !it.is_whitespace());
        match str::from_utf8(bytes).ok().filter(is_text) {
            Some(whole) => {
                let text: String = whole.chars().take(TEXT_CHARACTERS_MAX).collect();
                Self { cut: text.len() < whole.len(), text, binary: false, bytes: bytes.len() }
            }
            None => {
                let cut = bytes.len() > BINARY_BYTES_MAX;
                Self { text: hex(bytes, BINARY_BYTES_MAX), binary: true, bytes: bytes.len(), cut }
            }
        }
    }
}

fn hex(bytes: &[u8], most: usize) -> String {
    bytes.iter().take(most).map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A batch with no producer, whose one record has the key `k` and no value.
    fn tombstone() -> Vec<u8> {
        let record = [14, 0, 0, 0, 2, b'k', 1, 0];
        let length = (49 + record.len() as u32).to_be_bytes();
        [&7_u64.to_be_bytes()[..], &length, &[0; 4], &[2], &[0; 26], &[0xff; 14], &[0, 0, 0, 1], &record].concat()
    }

    #[test]
    fn fields_have_kafkas_names_and_values() {
        let fields = fields(&Batch::parse(tombstone().into()).unwrap(), 100);
        let found = |name| fields.iter().find(|it| it.name == name).map(|it| (it.position, &*it.value));
        assert_eq!(
            ["baseOffset", "producerId", "length", "key", "valueLength", "value"].map(found),
            [Some((100, "7")), Some((143, "-1")), Some((161, "7")), Some((166, "k")), Some((167, "-1")), None]
        );
    }

    #[test]
    fn every_byte_is_in_one_field_however_damaged_the_records() {
        for (at, byte) in (61..69).flat_map(|at| (0..=255).map(move |byte| (at, byte))) {
            let mut bytes = tombstone();
            bytes[at] = byte;
            let fields = fields(&Batch::parse(bytes.into()).unwrap(), 0);
            assert_eq!(
                fields.iter().try_fold(0, |at, it| (it.position == at).then_some(at + it.bytes as u64)),
                Some(69)
            );
        }
    }

    #[test]
    fn long_and_binary_values_are_cut_short() {
        let (long, binary) = (Shown::new("é".repeat(300).as_bytes()), Shown::new(&[0x1b; 100]));
        assert_eq!((long.text.chars().count(), long.cut, long.binary, long.bytes), (200, true, false, 600));
        assert_eq!((&binary.text[..5], binary.text.len(), binary.cut, binary.binary), ("1b 1b", 191, true, true));
    }
}
