use tercet_api::PartitionStatus;
use tercet_ids::{LeaderEpoch, Offset, TopicPartition};
use tercet_proto::logs::SegmentReason;

use super::*;

fn replica(broker: i32, segments: i64, high_watermark: &str) -> ReplicaReasons {
    let segment = |n: i64| SegmentReason {
        base_offset: Offset(n * 4),
        bytes: 100,
        goes_now: false,
        text: match n + 1 == segments {
            true => "It is the active segment, which stays until the next write finds it full.".to_owned(),
            false => format!("It goes in {} seconds.", n + i64::from(broker)),
        },
    };
    let reasons = Reasons {
        partition: TopicPartition::new("orders", 0),
        is_leader: broker == 1,
        segments: (0..segments).map(segment).collect(),
        notes: vec![format!("The oldest record is {} ms old.", if broker == 2 { 11 } else { 10 })],
        isr: if broker == 1 { vec!["Broker 3 is out.\u{1b}".to_owned()] } else { Vec::new() },
        high_watermark: high_watermark.to_owned(),
        share_groups: Vec::new(),
    };
    ReplicaReasons { broker: BrokerId(broker), reasons }
}

#[test]
fn what_replicas_share_is_said_once_and_runs_are_folded() {
    let ids = |ids: &[i32]| ids.iter().copied().map(BrokerId).collect();
    let partition = PartitionExplanation {
        transactions: Vec::new(),
        status: PartitionStatus {
            topic: "orders".to_owned(),
            partition: 0,
            leader: Some(BrokerId(1)),
            leader_epoch: LeaderEpoch(0),
            replicas: ids(&[1, 2, 3]),
            isr: ids(&[1, 2]),
        },
        faults: vec!["broker-3 is stalled.".to_owned()],
        reasons: vec![replica(1, 30, "It is 117."), replica(2, 30, "It is 117."), replica(3, 2, "It is 5.")],
    };
    let explanation = Explanation {
        group: Vec::new(),
        topic: "orders".to_owned(),
        set: Default::default(),
        partitions: vec![partition],
        skipped: vec![],
    };
    let narrow = Look { columns: Some(60), colour: false };
    let expected = r"orders-0   leader 1   ISR 1,2 of 1,2,3
  ! broker-3 is stalled.
  - The oldest record is 10 ms old.

  Segments on brokers 1,2
      0    100 B  It goes in 1 seconds.
    ...  2.6 KiB  27 more segments, which --all lists
    112    100 B  It goes in 29 seconds.
    116    100 B  It is the active segment, which stays
                  until the next write finds it full.

  Segments on broker 3, where they differ
      4    100 B  It is the active segment, which stays
                  until the next write finds it full.
    28 segments from 8 to 116 are not there.

  High watermark
    On brokers 1,2: It is 117.
    On broker 3: It is 5.

  ISR
    Broker 3 is out.\u{1b}
";
    assert_eq!(lay_out(&explanation, narrow, false), expected);
    assert_eq!(lay_out(&explanation, narrow, true).matches("It goes in").count(), 29);
    assert!(lay_out(&explanation, Look { columns: Some(1), colour: true }, false).contains("stalled"));
}
