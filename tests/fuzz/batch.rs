//! Record batches, as a producer sends them.

use bytes::Bytes;
use tercet_ids::{LeaderEpoch, Offset, ProducerEpoch, ProducerId, TopicPartition};
use tercet_records::{
    Append, Batch, Batches, Builder, Codec, DECOMPRESSED_BYTES_MAX, Header, NewRecord, RecordHeader, Rules, Unreadable,
    validate,
};
use tercet_settings::TopicSettings;

use crate::allocator::largest_request;
use crate::engine::{ALLOCATION_BYTES_MAX, fuzz, kind_of};

/// Makes the length and CRC true, without which a mutant never gets as far as its records.
pub fn mend(batch: &mut [u8]) {
    if batch.len() >= Header::SIZE {
        let (length, crc) = (batch.len() as u32 - 12, crc32c::crc32c(&batch[21..]));
        batch[8..12].copy_from_slice(&length.to_be_bytes());
        batch[17..21].copy_from_slice(&crc.to_be_bytes());
    }
}

fn sample(codec: Codec) -> Vec<u8> {
    let mut builder = Builder::new().compression(codec).producer(ProducerId(1), ProducerEpoch(0), 0);
    let headers = &[RecordHeader { key: b"header", value: Some(b"value") }];
    builder.push(NewRecord { timestamp: 5, key: Some(b"key"), value: Some(&[7; 70]), headers });
    builder.push(NewRecord { timestamp: 3, ..NewRecord::default() });
    builder.finish().bytes().to_vec()
}

#[test]
fn batch() {
    let (partition, rules) = (&TopicPartition::new("t", 0), Rules::from(&TopicSettings::default()));
    fuzz("batch", 30_000, Codec::ALL.map(sample).into(), |input| {
        Batches::new(Bytes::copy_from_slice(input)).for_each(|batch| drop(batch.records(1 << 20)));
        let mut sent = input.to_vec();
        mend(&mut sent);
        let compression = [None, Some(Codec::None.into()), Some(Codec::Lz4.into())][input.len() % 3];
        let rules = Rules { compression, ..rules };
        let append = Append { partition, rules, base_offset: Offset(9), leader_epoch: LeaderEpoch(1), wall_ms: 0 };
        let outcome = validate(sent.into(), &append).map_or_else(kind_of, |stored| {
            let records = stored.records(DECOMPRESSED_BYTES_MAX).unwrap();
            let headers: usize = records.iter().map(|record| record.unwrap().headers().count()).sum();
            assert!(stored.crc_is_valid());
            format!("{} records, {headers} headers", stored.header().record_count)
        });
        format!("{:?} {outcome}", input.get(22).map(|attributes| attributes & 7))
    });
}

#[test]
fn a_batch_that_expands_past_the_limit_is_refused_without_being_held() {
    for &codec in &Codec::ALL[1..] {
        let mut builder = Builder::new().compression(codec);
        builder.push(NewRecord { value: Some(&vec![0; 1 << 20]), ..NewRecord::default() });
        let small = builder.finish().into_bytes();
        // Streams may be laid end to end, but an LZ4 frame's blocks lie between its preamble and its end mark.
        let (start, end) =
            if codec == Codec::Lz4 { (Header::SIZE + 7, small.len() - 4) } else { (Header::SIZE, small.len()) };
        let mut large = [&small[..start], &small[start..end].repeat(257), &small[end..]].concat();
        mend(&mut large);
        let batch = Batch::parse(large.into()).unwrap();
        let (refusal, largest) = largest_request(|| batch.records(DECOMPRESSED_BYTES_MAX).err());
        assert_eq!(refusal, Some(Unreadable::TooLarge { limit: DECOMPRESSED_BYTES_MAX }), "{codec}");
        assert!(largest <= ALLOCATION_BYTES_MAX, "{codec} asked for {largest} bytes");
    }
}
