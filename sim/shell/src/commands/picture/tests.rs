use tercet_api::{NodeState, Segment};
use tercet_ids::{BrokerId, LeaderEpoch, Offset};

use super::*;

const RECORD_BYTES: u64 = 250_000;

/// Broker 1 leads, and segments hold four records each.
fn orders(log_ends: [i64; 3], isr: &[i32]) -> TopicReplicas {
    let replica = |(broker, end): (i32, i64)| Replica {
        broker: BrokerId(broker),
        broker_state: NodeState::Running,
        stalled: !isr.contains(&broker),
        log_start: Some(Offset(0)),
        high_watermark: Some(Offset(end)),
        last_stable_offset: Some(Offset(end)),
        open_transactions: Vec::new(),
        log_end: Some(Offset(end)),
        lag: Some(log_ends[0] - end),
        segments: (0..end.max(1))
            .step_by(4)
            .map(|base| Segment { base_offset: Offset(base), bytes: (end - base).min(4) as u64 * RECORD_BYTES })
            .collect(),
        failure: None,
    };
    let partition = PartitionReplicas {
        partition: 0,
        leader: Some(BrokerId(1)),
        leader_epoch: LeaderEpoch(0),
        isr: isr.iter().copied().map(BrokerId).collect(),
        min_isr: 2,
        replicas: (1..).zip(log_ends).map(replica).collect(),
    };
    TopicReplicas { topic: "orders".into(), partitions: vec![partition] }
}

#[test]
fn a_stalled_follower_shows_a_short_segment_and_a_missing_one() {
    let picture = draw(&orders([9, 9, 6], &[1, 2]), Look { columns: Some(80), colour: false }, false);
    let expected = "\
orders-0   leader 1   epoch 0   ISR 1,2 of 1,2,3   high watermark 9
╭────────────────────────╮ ╭────────────────────────╮ ╭────────────────────────╮
│ broker-1        leader │ │ broker-2        in ISR │ │ broker-3    out of ISR │
├────────────────────────┤ ├────────────────────────┤ ├────────────────────────┤
│ 0 ▇▇▇▇▇▇▇▇▇▇▇▇ 977 KiB │ │ 0 ▇▇▇▇▇▇▇▇▇▇▇▇ 977 KiB │ │ 0 ▇▇▇▇▇▇▇▇▇▇▇▇ 977 KiB │
│ 4 ▇▇▇▇▇▇▇▇▇▇▇▇ 977 KiB │ │ 4 ▇▇▇▇▇▇▇▇▇▇▇▇ 977 KiB │ │ 4 ▇▇▇▇▇▇······ 488 KiB │
│ 8 ▇▇▇          244 KiB │ │ 8 ▇▇▇          244 KiB │ │ 8 ···          missing │
├────────────────────────┤ ├────────────────────────┤ ├────────────────────────┤
│ log end              9 │ │ log end              9 │ │ log end              6 │
│ high watermark       9 │ │ high watermark       9 │ │ high watermark       6 │
│ lag                  - │ │ lag                  0 │ │ lag         stalled  3 │
╰────────────────────────╯ ╰────────────────────────╯ ╰────────────────────────╯
";
    assert_eq!(picture, expected, "\n{picture}");
}

#[test]
fn piped_it_is_plain_ascii() {
    let picture = draw(&orders([9, 0, 6], &[1]), Look::default(), false);
    assert!(picture.bytes().all(|byte| byte == b'\n' || (b' '..=b'~').contains(&byte)), "{picture}");
    assert!(picture.ends_with("acks=all is refused: the ISR is below min.insync.replicas=2\n"), "{picture}");
}

#[test]
fn a_long_log_keeps_its_ends_and_the_place_where_replicas_part() {
    let topic = orders([4000, 4000, 2002], &[1, 2]);
    let picture = draw(&topic, Look::default(), false);
    assert!(picture.lines().count() < 30, "{picture}");
    assert!(["   0 #", "2000 #", "3996 #", "494 more"].iter().all(|row| picture.contains(row)), "{picture}");
    assert!(draw(&topic, Look::default(), true).lines().count() > 1000);
}

#[test]
fn cards_fit_any_terminal_that_has_room_for_one() {
    for columns in 0..200 {
        let picture = draw(&orders([4000, 0, 6], &[1, 2]), Look { columns: Some(columns), colour: false }, false);
        let widest = picture.lines().skip(1).map(|line| line.chars().count()).max().unwrap();
        assert!(widest <= usize::from(columns).max(26), "{columns}:\n{picture}");
    }
}
