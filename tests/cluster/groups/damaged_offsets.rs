//! A coordinator serves nothing from a damaged log.

use std::time::Duration;

use tercet_host::disk::Open;
use tercet_ids::BrokerId;

use super::{OFFSETS, commit, offset_from, run, with_one_coordinator};
use crate::support::VirtualCluster;

const IN_BASE_OFFSET: u64 = 6;
const IN_RECORDS: u64 = 80;

/// Commits 6 and 7, so that the log holds three batches of one size.
async fn commit_twice_more(cluster: &VirtualCluster) {
    for offset in [6, 7] {
        commit(cluster, "g", offset).await.unwrap();
    }
    cluster.host().sleep(Duration::from_secs(1)).await;
}

/// Changes one byte of the last of those batches, or changes it back.
fn flip(cluster: &VirtualCluster, broker: BrokerId, byte: u64) {
    let supervisor = cluster.supervisor();
    let path = supervisor.layout().brokers[&broker].log_root.join(OFFSETS).join("00000000000000000000.log");
    let size = supervisor.disk(broker).read(&path, 1 << 20).unwrap().len() as u64;
    let (file, position) = (supervisor.disk(broker).open(&path, Open::Write).unwrap(), size / 3 * 2 + byte);
    file.write_at(position, &[file.read_at(position, 1).unwrap()[0] ^ 1]).unwrap();
}

#[test]
fn a_sound_replica_takes_over_and_the_damaged_one_is_copied_again() {
    for byte in [IN_RECORDS, IN_BASE_OFFSET] {
        with_one_coordinator(async |cluster, [first, second, third]| {
            commit_twice_more(cluster).await;
            flip(cluster, second, byte);
            run(cluster, &[&format!("stop {first}")]).await;
            assert!(offset_from(cluster, second, "g").await.is_err());
            run(cluster, &[&format!("wait leader {OFFSETS} --not {second}")]).await;
            assert_eq!(offset_from(cluster, third, "g").await, Ok(7));

            let events = run(cluster, &[&format!("wait isr {OFFSETS} {second},{third}"), "events --all"]).await;
            for part in ["is damaged at byte", "another in-sync replica takes over", "it is copied again"] {
                assert!(events.contains(part), "{part}: {events}");
            }
            run(cluster, &[&format!("stop {third}"), &format!("wait leader {OFFSETS} --not {third}")]).await;
            assert_eq!(offset_from(cluster, second, "g").await, Ok(7));
        });
    }
}

#[test]
fn with_no_sound_replica_nothing_is_served_and_nothing_discarded() {
    with_one_coordinator(async |cluster, [first, second, third]| {
        commit_twice_more(cluster).await;
        flip(cluster, second, IN_RECORDS);
        flip(cluster, third, IN_RECORDS);
        run(cluster, &[&format!("stop {first}")]).await;
        cluster.host().sleep(Duration::from_secs(30)).await;
        assert_eq!(offset_from(cluster, second, "g").await, Err("NOT_COORDINATOR"));
        assert_eq!(offset_from(cluster, third, "g").await, Err("COORDINATOR_LOAD_IN_PROGRESS"));
        let events = run(cluster, &["events --all"]).await;
        assert_eq!(events.matches("no other replica is in sync to take over").count(), 1, "{events}");
        assert!(!events.contains("copied again"), "{events}");

        run(cluster, &["heal", "wait healthy"]).await;
        assert_eq!(offset_from(cluster, first, "g").await, Ok(7));
        run(cluster, &["check"]).await;
    });
}
