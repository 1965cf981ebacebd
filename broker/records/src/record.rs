//! Reading the records of a batch, without copying them.

use std::iter;

use bytes::Bytes;
use tercet_ids::Offset;

use super::{Header, Unreadable, varint};

/// A batch's records, decompressed but not yet decoded.
#[derive(Clone, Debug)]
pub struct Records {
    header: Header,
    bytes: Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    pub offset: Offset,
    pub timestamp: i64,
    pub key: Option<&'a [u8]>,
    /// `None` in a tombstone.
    pub value: Option<&'a [u8]>,
    /// As encoded, without the varint that gives this size.
    pub size: usize,
    header_count: usize,
    headers: &'a [u8],
}

/// A key and value that the application attached to a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RecordHeader<'a> {
    /// Meant to be UTF-8, though no broker checks.
    pub key: &'a [u8],
    pub value: Option<&'a [u8]>,
}

impl Records {
    pub(super) fn new(header: Header, bytes: Bytes) -> Self {
        Self { header, bytes }
    }

    /// In bytes, decompressed.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// The records in order. An error is the last item.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Result<Record<'_>, Unreadable>> {
        let claimed = self.header.record_count;
        let (mut rest, mut index, mut failed) = (&self.bytes[..], 0, false);
        iter::from_fn(
            #[inline(always)]
            move || {
                if failed || (index == claimed && rest.is_empty()) {
                    return None;
                }
                let record = if index >= claimed || rest.is_empty() {
                    Err(Unreadable::Count { claimed })
                } else {
                    let record = Record::take(&mut rest, &self.header).ok_or(Unreadable::Malformed { index });
                    index += 1;
                    record
                };
                failed = record.is_err();
                Some(record)
            },
        )
    }

    /// Those for which `wanted` is true, stepping over the others undecoded. [`Self::iter`] must have found no error.
    pub fn select(&self, wanted: Vec<bool>) -> impl Iterator<Item = Record<'_>> {
        let mut rest = &self.bytes[..];
        wanted.into_iter().filter_map(move |is_wanted| match is_wanted {
            true => Record::take(&mut rest, &self.header),
            false => varint::take_bytes(&mut rest).and(None),
        })
    }
}

impl<'a> Record<'a> {
    pub fn headers(&self) -> impl ExactSizeIterator<Item = RecordHeader<'a>> + Clone + use<'a> {
        let mut rest = self.headers;
        (0..self.header_count).map(move |_| RecordHeader::take(&mut rest).expect("checked when the record was read"))
    }

    #[inline(always)]
    fn take(input: &mut &'a [u8], batch: &Header) -> Option<Self> {
        let mut body = varint::take_bytes(input)??;
        let size = body.len();
        let _attributes = body.split_off_first()?;
        let created = batch.base_timestamp.wrapping_add(varint::take_i64(&mut body)?);
        let offset = batch.base_offset + i64::from(varint::take_i32(&mut body)?);
        let key = varint::take_bytes(&mut body)?;
        let value = varint::take_bytes(&mut body)?;
        let header_count = usize::try_from(varint::take_i32(&mut body)?).ok()?;
        let headers = body;
        for _ in 0..header_count {
            RecordHeader::take(&mut body)?;
        }
        let timestamp = batch.log_append_time().unwrap_or(created);
        body.is_empty().then_some(Self { offset, timestamp, key, value, size, header_count, headers })
    }
}

impl<'a> RecordHeader<'a> {
    fn take(input: &mut &'a [u8]) -> Option<Self> {
        Some(Self { key: varint::take_bytes(input)??, value: varint::take_bytes(input)? })
    }
}
