//! The records of the three internal topics. An input is a byte for the key's length, the key, and the value.

use tercet_coordinator::codec::CoordinatorRecord;
use tercet_coordinator::{group, share, transaction};

use crate::engine::{fuzz, kind_of};

#[test]
fn group_record() {
    fuzz_records::<group::Record>("group_record", 24);
}

#[test]
fn transaction_record() {
    fuzz_records::<transaction::Record>("transaction_record", 1);
}

#[test]
fn share_state_record() {
    fuzz_records::<share::StateRecord>("share_state_record", 2);
}

/// What is read can be written, and then reads the same.
fn fuzz_records<R: CoordinatorRecord>(name: &str, types: u8) {
    let bodies = [vec![0; 96], vec![1; 96], [0, 1].repeat(48), [2, 2, 0].repeat(32)];
    let heads = (0..types).flat_map(|kind| (0..5).map(move |version| (kind, version)));
    let seed =
        |(kind, version), body: &[u8]| [&[30, 0, kind][..], &[0, 1, b'a'].repeat(9), &[0, 0, version], body].concat();
    let seeds = heads.flat_map(|head| bodies.iter().map(move |body| seed(head, body))).collect();
    let mut values_read = 0;
    fuzz(name, 20_000, seeds, |input| {
        let split = input.split_first().and_then(|(&length, rest)| rest.split_at_checked(length.into()));
        let Some((key, value)) = split else { return String::new() };
        match R::decode(key, Some(value).filter(|value| !value.is_empty())) {
            Ok(Some(record)) => {
                let written = record.encode();
                values_read += usize::from(written.1.is_some());
                assert_eq!(R::decode(&written.0, written.1.as_deref()).unwrap().unwrap().encode(), written);
                format!("{:?} {}", &key[..2], written.1.map_or(0, |value| value.len().min(256) / 4))
            }
            Ok(None) => String::new(),
            Err(error) => kind_of(error),
        }
    });
    assert!(values_read > 100);
}
