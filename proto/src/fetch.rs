//! Encodes a reply to a follower around its records, which prost would copy.

use bytes::{Bytes, BytesMut};
use prost::Message;
use prost::encoding::{WireType, encode_key, encode_varint};
use tercet_host::Rope;

use crate::pb::{FetchResponse, FetchedPartition};

const PARTITIONS_FIELD: u32 = 2;
const RECORDS_FIELD: u32 = 8;
const MORE_RECORDS_FIELD: u32 = 10;
/// A piece of its own costs a system call, which is more than copying this much.
const COPIED_BYTES_MAX: usize = 16 << 10;

pub(crate) fn to_pieces(response: &FetchResponse) -> Rope {
    let (mut rope, mut fields) = (Rope::default(), BytesMut::with_capacity(512));
    FetchResponse { session_lost: response.session_lost, partitions: Vec::new() }.encode_raw(&mut fields);
    for partition in &response.partitions {
        let rest = FetchedPartition { records: Bytes::new(), more_records: Vec::new(), ..partition.clone() };
        let first = Some((RECORDS_FIELD, &partition.records)).filter(|(_, it)| !it.is_empty());
        let pieces = first.into_iter().chain(partition.more_records.iter().map(|it| (MORE_RECORDS_FIELD, it)));
        begin_field(PARTITIONS_FIELD, partition.encoded_len(), &mut fields);
        rest.encode_raw(&mut fields);
        for (field, records) in pieces {
            begin_field(field, records.len(), &mut fields);
            if records.len() <= COPIED_BYTES_MAX {
                fields.extend_from_slice(records);
            } else {
                rope.push(fields.split().freeze());
                rope.push(records.clone());
            }
        }
    }
    rope.push(fields.freeze());
    rope
}

fn begin_field(number: u32, length: usize, out: &mut BytesMut) {
    encode_key(number, WireType::LengthDelimited, out);
    encode_varint(length as u64, out);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prost_reads_it_back_and_large_records_are_never_copied() {
        let partition = |size| {
            let (records, more_records) = (vec![1; size].into(), vec![vec![2; size].into(); 2]);
            FetchedPartition { partition: 7, records, more_records, ..Default::default() }
        };
        let sent = FetchResponse { session_lost: true, partitions: [0, 200_000, 100, 20_000].map(partition).into() };
        let received = FetchResponse::decode(to_pieces(&sent)).unwrap();
        assert_eq!(received, sent);
        assert_eq!(received.partitions[1].records.as_ptr(), sent.partitions[1].records.as_ptr());
        assert_eq!(received.partitions[1].more_records[1].as_ptr(), sent.partitions[1].more_records[1].as_ptr());
    }
}
