//! Making a batch from records.

use tercet_ids::{LeaderEpoch, Offset, ProducerEpoch, ProducerId};

use super::{Attributes, Batch, Codec, Compression, Header, NO_TIMESTAMP, Record, RecordHeader, varint};

/// Collects records into one batch. Callers keep it well below the format's 2 GiB, by [`Builder::size`].
#[derive(Clone, Debug)]
pub struct Builder {
    header: Header,
    compression: Compression,
    log_append_time: Option<i64>,
    /// Room for the header, then the records so far, uncompressed.
    bytes: Vec<u8>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NewRecord<'a> {
    pub timestamp: i64,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    pub headers: &'a [RecordHeader<'a>],
}

impl Default for Builder {
    fn default() -> Self {
        Self::new()
    }
}

impl Builder {
    /// A batch as a plain producer sends it: at offset 0, uncompressed, with no epoch or producer id.
    pub fn new() -> Self {
        let header = Header {
            base_offset: Offset(0),
            size: Header::SIZE,
            leader_epoch: None,
            crc: 0,
            attributes: Attributes::default(),
            last_offset_delta: -1,
            base_timestamp: NO_TIMESTAMP,
            max_timestamp: NO_TIMESTAMP,
            producer_id: None,
            producer_epoch: ProducerEpoch(-1),
            base_sequence: -1,
            record_count: 0,
        };
        Self { header, compression: Codec::None.into(), log_append_time: None, bytes: vec![0; Header::SIZE] }
    }

    /// Takes the producer's fields and the transactional flag from a batch that is being rebuilt.
    pub(super) fn for_producer_of(original: &Header) -> Self {
        let mut builder = Self::new();
        builder.header = Header {
            attributes: Attributes::default().with(Attributes::TRANSACTIONAL, original.attributes.is_transactional()),
            producer_id: original.producer_id,
            producer_epoch: original.producer_epoch,
            base_sequence: original.base_sequence,
            ..builder.header
        };
        builder
    }

    /// For what compaction leaves of a batch: it keeps its offsets, producer, flags and codec.
    pub fn for_survivors_of(original: &Header, delete_horizon: Option<i64>) -> Self {
        let attributes = original.attributes.with(Attributes::CODEC, false);
        let header = Header {
            attributes: attributes.with(Attributes::DELETE_HORIZON, delete_horizon.is_some()),
            base_timestamp: delete_horizon.unwrap_or(NO_TIMESTAMP),
            max_timestamp: NO_TIMESTAMP,
            record_count: 0,
            ..*original
        };
        let compression = original.attributes.codec().unwrap_or_default().into();
        Self { header, compression, log_append_time: original.log_append_time(), ..Self::new() }
    }

    /// A batch that has lost all its records, and is only a header.
    pub fn bare(original: &Header) -> Batch {
        let mut builder = Self::for_survivors_of(original, None).compression(Codec::None);
        builder.header.max_timestamp = original.max_timestamp;
        builder.finish()
    }

    #[must_use]
    pub fn at(mut self, base_offset: Offset, leader_epoch: LeaderEpoch) -> Self {
        self.header.base_offset = base_offset;
        self.header.leader_epoch = Some(leader_epoch);
        self
    }

    #[must_use]
    pub fn compression(mut self, compression: impl Into<Compression>) -> Self {
        self.compression = compression.into();
        self
    }

    #[must_use]
    pub fn producer(mut self, id: ProducerId, epoch: ProducerEpoch, base_sequence: i32) -> Self {
        self.header.producer_id = Some(id);
        self.header.producer_epoch = epoch;
        self.header.base_sequence = base_sequence;
        self
    }

    #[must_use]
    pub fn transactional(mut self) -> Self {
        self.header.attributes = self.header.attributes.with(Attributes::TRANSACTIONAL, true);
        self
    }

    pub(super) fn control(mut self) -> Self {
        self.header.attributes = self.header.attributes.with(Attributes::CONTROL, true);
        self
    }

    /// Makes every record read as appended at this time, whatever timestamp it was given.
    #[must_use]
    pub fn log_append_time(mut self, wall_ms: Option<i64>) -> Self {
        self.log_append_time = wall_ms;
        self
    }

    /// Adds a record at the next offset.
    pub fn push(&mut self, record: NewRecord<'_>) -> &mut Self {
        self.header.last_offset_delta += 1;
        self.write(
            self.header.last_offset_delta.into(),
            record.timestamp,
            record.key,
            record.value,
            record.headers.iter().copied(),
        )
    }

    /// Adds another batch's record, at the next offset.
    pub fn copy(&mut self, record: &Record<'_>) -> &mut Self {
        self.header.last_offset_delta += 1;
        self.write(self.header.last_offset_delta.into(), record.timestamp, record.key, record.value, record.headers())
    }

    /// Adds a survivor, at the offset that it had.
    pub fn keep(&mut self, record: &Record<'_>) -> &mut Self {
        self.write(
            record.offset - self.header.base_offset,
            record.timestamp,
            record.key,
            record.value,
            record.headers(),
        )
    }

    pub fn reserve(&mut self, bytes: usize) {
        self.bytes.reserve(bytes);
    }

    /// The size of the batch so far, before compression.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn finish(self) -> Batch {
        let Self { mut header, compression, log_append_time, mut bytes } = self;
        if compression.codec != Codec::None {
            let plain = std::mem::replace(&mut bytes, vec![0; Header::SIZE]);
            compression.compress(&plain[Header::SIZE..], &mut bytes);
        }
        assert!(i32::try_from(bytes.len()).is_ok(), "a batch of {} bytes was built", bytes.len());
        header.size = bytes.len();
        header.max_timestamp = log_append_time.unwrap_or(header.max_timestamp);
        header.attributes = Attributes(header.attributes.0 | compression.codec as i16)
            .with(Attributes::LOG_APPEND_TIME, log_append_time.is_some());
        header.write(&mut bytes);
        header.seal(&mut bytes);
        Batch { header, bytes: bytes.into() }
    }

    fn write<'a>(
        &mut self,
        offset_delta: i64,
        timestamp: i64,
        key: Option<&[u8]>,
        value: Option<&[u8]>,
        headers: impl ExactSizeIterator<Item = RecordHeader<'a>> + Clone,
    ) -> &mut Self {
        let batch = &mut self.header;
        if batch.record_count == 0 && !batch.attributes.has_delete_horizon() {
            batch.base_timestamp = timestamp;
        }
        batch.record_count += 1;
        batch.max_timestamp = batch.max_timestamp.max(timestamp);

        let timestamp_delta = timestamp.wrapping_sub(batch.base_timestamp);
        let header_count = headers.len() as i64;
        let numbers = [timestamp_delta, offset_delta, header_count].map(varint::size);
        let strings = [key, value].into_iter().chain(headers.clone().flat_map(|h| [Some(h.key), h.value]));
        let size = 1 + numbers.iter().sum::<usize>() + strings.map(varint::size_of_bytes).sum::<usize>();

        let out = &mut self.bytes;
        varint::put(out, size as i64);
        out.push(0); // A record's attributes are unused.
        varint::put(out, timestamp_delta);
        varint::put(out, offset_delta);
        varint::put_bytes(out, key);
        varint::put_bytes(out, value);
        varint::put(out, header_count);
        for header in headers {
            varint::put_bytes(out, Some(header.key));
            varint::put_bytes(out, header.value);
        }
        self
    }
}
