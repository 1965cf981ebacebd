//! A fetch response in pieces, so that records can be sent between them without passing through it.

use bytes::{BufMut, Bytes, BytesMut};
use kafka_protocol::messages::FetchResponse;
use kafka_protocol::protocol::Encodable;

use crate::message::{EncodeError, encode_response};

const FIRST_FLEXIBLE: i16 = 12;

/// The frame, cut wherever records are left out, so there is one piece more than there are such places.
///
/// `left_out` gives their size for each partition in turn, or `None` for one that is whole. A partition
/// whose records are left out must have empty ones, and no tagged field.
pub fn encode_fetch_response(
    response: &FetchResponse,
    left_out: &[Option<usize>],
    version: i16,
    correlation_id: i32,
) -> Result<Vec<Bytes>, EncodeError> {
    let (frame, is_flexible) = (encode_response(response, version, correlation_id)?, version >= FIRST_FLEXIBLE);
    // Records are a partition's last field: an empty length, then an empty list of tagged fields if flexible.
    let (length_bytes, tag_bytes) = if is_flexible { (1, 1) } else { (size_of::<i32>(), 0) };
    let (mut pieces, mut taken, mut size) = (Vec::new(), 0, 0);
    for (end, records) in partition_ends(response, version, frame.len())?.into_iter().zip(left_out) {
        let &Some(records) = records else { continue };
        let mut piece = BytesMut::from(&frame[taken..end - tag_bytes - length_bytes]);
        if is_flexible {
            put_varint(&mut piece, records + 1)
        } else {
            piece.put_u32(records as u32)
        }
        (taken, size) = (end - tag_bytes, size + piece.len() + records);
        pieces.push(piece);
    }
    pieces.push(BytesMut::from(&frame[taken..]));
    let size = i32::try_from(size + frame.len() - taken - size_of::<i32>()).map_err(EncodeError::new)?;
    pieces[0][..size_of::<i32>()].copy_from_slice(&size.to_be_bytes());
    Ok(pieces.into_iter().map(BytesMut::freeze).collect())
}

/// Worked out from the frame's end, since only tagged fields follow a list.
fn partition_ends(response: &FetchResponse, version: i16, frame_bytes: usize) -> Result<Vec<usize>, EncodeError> {
    fn size(part: &impl Encodable, version: i16) -> Result<usize, EncodeError> {
        part.compute_size(version).map_err(EncodeError::new)
    }
    let tag_bytes = usize::from(version >= FIRST_FLEXIBLE);
    let tagged = FetchResponse::default().with_node_endpoints(response.node_endpoints.clone());
    let mut topic_end = frame_bytes - tag_bytes - (size(&tagged, version)? - size(&FetchResponse::default(), version)?);
    let mut ends = Vec::new();
    for topic in response.responses.iter().rev() {
        let mut end = topic_end - tag_bytes;
        for partition in topic.partitions.iter().rev() {
            ends.push(end);
            end -= size(partition, version)?;
        }
        topic_end -= size(topic, version)?;
    }
    ends.reverse();
    Ok(ends)
}

fn put_varint(out: &mut BytesMut, mut value: usize) {
    while value >= 0x80 {
        out.put_u8(value as u8 | 0x80);
        value >>= 7;
    }
    out.put_u8(value as u8);
}

#[cfg(test)]
mod tests {
    use kafka_protocol::messages::fetch_response::{FetchableTopicResponse, NodeEndpoint, PartitionData};
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    fn partition(rng: &mut ChaCha8Rng, version: i16) -> PartitionData {
        let size = [0, 1, 126, 127, 128, 20_000][rng.random_range(0..6)];
        let mut partition = PartitionData::default()
            .with_aborted_transactions(rng.random_bool(0.5).then(Vec::new))
            .with_records(Some(vec![rng.random(); size].into()));
        if size == 0 && version >= FIRST_FLEXIBLE {
            partition.current_leader.leader_epoch = 3;
        }
        partition
    }

    #[test]
    fn the_pieces_and_the_records_make_the_frame_that_would_have_been_encoded() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        for version in (4..=18).cycle().take(150) {
            let mut response = FetchResponse::default();
            for _ in 0..rng.random_range(0..4) {
                let count = [0, 1, 3, 130][rng.random_range(0..4)];
                let partitions = (0..count).map(|_| partition(&mut rng, version)).collect();
                response.responses.push(FetchableTopicResponse::default().with_partitions(partitions));
            }
            if version >= 16 && rng.random() {
                response.node_endpoints.push(NodeEndpoint::default().with_host("localhost".into()));
            }
            let whole = encode_response(&response, version, 7).unwrap();

            let records =
                response.responses.iter_mut().flat_map(|it| &mut it.partitions).flat_map(|it| &mut it.records);
            let taken = Vec::from_iter(records.map(|it| (!it.is_empty() && rng.random()).then(|| std::mem::take(it))));
            let sizes = Vec::from_iter(taken.iter().map(|it| it.as_ref().map(Bytes::len)));
            let mut taken = taken.into_iter().flatten();
            let pieces = encode_fetch_response(&response, &sizes, version, 7).unwrap();
            let joined = Vec::from_iter(pieces.into_iter().flat_map(|piece| [piece, taken.next().unwrap_or_default()]));
            assert!(joined.concat() == whole, "v{version}");
        }
    }
}
