//! The `.snapshot` files, which save a scan of the log for the producers' state.

use bytes::{Buf, BufMut};
use tercet_ids::{Offset, ProducerEpoch, ProducerId};

use super::{Producer, Producers, Written};

const VERSION: i16 = 1;
const HEAD_BYTES: usize = 10;
const ENTRY_BYTES: usize = 46;

impl Producers {
    pub(crate) fn to_snapshot(&self) -> Vec<u8> {
        let mut body = Vec::with_capacity(4 + self.by_id.len() * ENTRY_BYTES);
        body.put_i32(self.by_id.len() as i32);
        for (id, producer) in self.iter() {
            let last = producer.last_batch();
            body.put_i64(id.0);
            body.put_i16(producer.epoch.0);
            body.put_i32(last.map_or(-1, |last| last.last_sequence));
            body.put_i64(Offset::to_wire(last.map(|last| last.last_offset)));
            body.put_i32(last.map_or(0, |last| last.offset_delta));
            body.put_i64(producer.last_timestamp);
            body.put_i32(producer.coordinator_epoch);
            body.put_i64(Offset::to_wire(producer.transaction_start));
        }
        [&VERSION.to_be_bytes()[..], &crc32c::crc32c(&body).to_be_bytes(), &body].concat()
    }

    /// `None` unless the file is whole and its CRC is right.
    pub fn from_snapshot(mut bytes: &[u8]) -> Option<Self> {
        if bytes.len() < HEAD_BYTES || bytes.get_i16() != VERSION {
            return None;
        }
        if bytes.get_u32() != crc32c::crc32c(bytes) {
            return None;
        }
        if usize::try_from(bytes.get_i32()).ok()?.checked_mul(ENTRY_BYTES)? != bytes.len() {
            return None;
        }
        let mut producers = Self { by_id: bytes.chunks_exact(ENTRY_BYTES).map(entry).collect(), ..Self::default() };
        producers.open = producers.iter().filter_map(|(id, it)| Some((it.transaction_start?, id))).collect();
        Some(producers)
    }
}

fn entry(mut bytes: &[u8]) -> (ProducerId, Producer) {
    let (id, epoch) = (ProducerId(bytes.get_i64()), ProducerEpoch(bytes.get_i16()));
    let last = Written {
        last_sequence: bytes.get_i32(),
        last_offset: Offset(bytes.get_i64()),
        offset_delta: bytes.get_i32(),
        timestamp: bytes.get_i64(),
    };
    let producer = Producer {
        epoch,
        last_timestamp: last.timestamp,
        coordinator_epoch: bytes.get_i32(),
        transaction_start: Offset::from_wire(bytes.get_i64()),
        window: (last.last_offset >= Offset(0)).then_some(last).into_iter().collect(),
        may_lack_earlier: true,
    };
    (id, producer)
}
