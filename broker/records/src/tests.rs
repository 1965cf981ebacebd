use bytes::{Bytes, BytesMut};
use tercet_ids::{LeaderEpoch, Offset, TopicPartition};
use tercet_settings::TopicSettings;

use super::*;

const NOW: i64 = 1_000_000_000;

fn built(codec: Codec, records: &[(i64, Option<&str>)]) -> Bytes {
    let mut builder = Builder::new().compression(codec);
    for &(timestamp, key) in records {
        builder.push(NewRecord { timestamp, key: key.map(str::as_bytes), value: Some(&[7; 32]), headers: &[] });
    }
    builder.finish().into_bytes()
}

fn check(sent: Bytes, change: impl FnOnce(&mut Rules)) -> Result<Batch, Rejection> {
    let mut rules = Rules::from(&TopicSettings::default());
    change(&mut rules);
    let partition = &TopicPartition::new("t", 0);
    validate(sent, &Append { partition, rules, base_offset: Offset(40), leader_epoch: LeaderEpoch(3), wall_ms: NOW })
}

/// Changes bytes at `position`, and renews the CRC.
fn forged(batch: &Bytes, position: usize, bytes: &[u8]) -> Bytes {
    let mut forged = BytesMut::from(&batch[..]);
    forged[position..position + bytes.len()].copy_from_slice(bytes);
    let crc = crc32c::crc32c(&forged[21..]);
    forged[17..21].copy_from_slice(&crc.to_be_bytes());
    forged.freeze()
}

#[test]
fn a_keyless_record_of_32_bytes_makes_a_batch_of_100() {
    assert_eq!(built(Codec::None, &[(NOW, None)]).len(), 100);
}

#[test]
fn each_codec_is_stored_as_sent_or_rebuilt_as_the_topic_asks() {
    for sent_as in Codec::ALL {
        let sent = built(sent_as, &[(NOW, Some("a")), (NOW - 5, None)]);
        assert_eq!(check(sent.clone(), |_| {}).unwrap().bytes()[16..], sent[16..]);
        for stored_as in Codec::ALL {
            let batch = check(sent.clone(), |rules| rules.compression = Some(stored_as.into())).unwrap();
            assert!(batch.crc_is_valid() && batch.header().attributes.codec() == Some(stored_as));
            let records = batch.records(1000).unwrap();
            let read: Vec<_> = records.iter().map(Result::unwrap).map(|it| (it.offset.0, it.timestamp)).collect();
            assert_eq!(read, [(40, NOW), (41, NOW - 5)]);
        }
    }
}

#[test]
fn faults_get_kafkas_errors() {
    let good = built(Codec::None, &[(NOW, None)]);
    let refusal = |sent: Bytes| check(sent, |_| {}).unwrap_err();
    let mut flipped = good.to_vec();
    flipped[99] ^= 1;
    assert!(matches!(refusal(flipped.into()), Rejection::Corrupt(_)));
    assert!(matches!(refusal(good.slice(..99)), Rejection::Invalid(_)));
    assert!(matches!(refusal([&good[..], &good[..]].concat().into()), Rejection::Invalid(_)));
    assert!(matches!(refusal(forged(&good, 57, &i32::MAX.to_be_bytes())), Rejection::Invalid(_)));
    assert!(matches!(refusal(forged(&good, 22, &[0x20])), Rejection::Invalid(_)));
    assert!(matches!(refusal(forged(&good, 22, &[1])), Rejection::Undecodable(_)));
    assert!(matches!(refusal(built(Codec::None, &[(NOW + 3_600_001, None)])), Rejection::InvalidTimestamps(_)));
    assert!(matches!(check(good.clone(), |rules| rules.keys_required = true), Err(Rejection::MissingKeys(_))));
    assert!(matches!(check(good.clone(), |rules| rules.max_message_bytes = 99), Err(Rejection::TooLarge { .. })));
    assert!(check(good, |rules| rules.max_message_bytes = 100).is_ok());
}

#[test]
fn decompression_stops_at_its_limit() {
    for codec in &Codec::ALL[1..] {
        let mut builder = Builder::new().compression(*codec);
        builder.push(NewRecord { value: Some(&vec![0; 1 << 20]), ..NewRecord::default() });
        assert_eq!(builder.finish().records(1000).unwrap_err(), Unreadable::TooLarge { limit: 1000 });
    }
}

#[test]
fn a_large_batch_is_measured_and_then_read() {
    for codec in &Codec::ALL[1..] {
        let mut builder = Builder::new().compression(*codec);
        builder.push(NewRecord { value: Some(&vec![0; 9 << 20]), ..NewRecord::default() });
        let size = builder.size() - Header::SIZE;
        let batch = builder.finish();
        assert_eq!(batch.records(size).unwrap().size(), size);
        assert_eq!(batch.records(size - 1).unwrap_err(), Unreadable::TooLarge { limit: size - 1 });
    }
}

#[test]
fn no_single_wrong_byte_causes_a_panic() {
    for codec in Codec::ALL {
        let good = built(codec, &[(NOW, Some("key")), (NOW, None)]);
        let tries = (0..good.len()).flat_map(|position| [0, 1, 0x7f, 0x80, 0xff].map(|byte| (position, byte)));
        let refused = tries.filter(|&(position, byte)| check(forged(&good, position, &[byte]), |_| {}).is_err());
        assert!(refused.count() > 50);
    }
}
