//! Encodes a reply to a follower around its records, which prost would copy.

use bytes::BytesMut;
use prost::Message;
use prost::encoding::{WireType, encode_key, encode_varint, encoded_len_varint, key_len};
use tercet_host::Rope;

use crate::pb::{FetchResponse, FetchedPartition};

const PARTITIONS_FIELD: u32 = 2;
const RECORDS_FIELD: u32 = 8;
/// A piece of its own costs a system call, which is more than copying this much.
const COPIED_BYTES_MAX: usize = 16 << 10;

pub(crate) fn to_pieces(response: &FetchResponse) -> Rope {
    let (mut rope, mut fields) = (Rope::default(), BytesMut::with_capacity(512));
    FetchResponse { session_lost: response.session_lost, partitions: Vec::new() }.encode_raw(&mut fields);
    for partition in &response.partitions {
        let (records, rest) =
            (&partition.records, FetchedPartition { records: Default::default(), ..partition.clone() });
        let records_bytes = key_len(RECORDS_FIELD) + encoded_len_varint(records.len() as u64) + records.len();
        begin_field(PARTITIONS_FIELD, rest.encoded_len() + records_bytes, &mut fields);
        rest.encode_raw(&mut fields);
        begin_field(RECORDS_FIELD, records.len(), &mut fields);
        if records.len() <= COPIED_BYTES_MAX {
            fields.extend_from_slice(records);
        } else {
            rope.push(fields.split().freeze());
            rope.push(records.clone());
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
        let partition = |size| FetchedPartition { partition: 7, records: vec![1; size].into(), ..Default::default() };
        let sent = FetchResponse { session_lost: true, partitions: [0, 200_000, 100, 20_000].map(partition).into() };
        let received = FetchResponse::decode(to_pieces(&sent)).unwrap();
        assert_eq!(received, sent);
        assert_eq!(received.partitions[1].records.as_ptr(), sent.partitions[1].records.as_ptr());
    }
}
