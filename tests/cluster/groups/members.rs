//! The kinds of member that `load` and the console consumer can be.

use super::run;
use crate::support::{Outcome, simulate};

#[test]
fn each_kind_reads_on_from_the_last_ones_offsets() {
    simulate(1, async |cluster| {
        run(cluster, &["topics --create --topic orders --partitions 3"]).await;
        let classic = ["range", "roundrobin", "sticky", "cooperative-sticky"].map(|it| format!("--assignor {it}"));
        let consumer = ["uniform", "range"].map(|it| format!("--protocol consumer --assignor {it}"));
        for flags in classic.iter().chain(&consumer).chain(&classic[..1]) {
            let report = run(cluster, &["load orders", &format!("load orders --group g {flags}")]).await;
            assert!(report.starts_with("Read 10 records"), "{flags}: {report}");
        }
    });
}

#[test]
fn a_member_that_waits_for_its_partitions_has_not_reached_the_end() {
    simulate(1, async |cluster| {
        let load = "load orders --group g --protocol consumer";
        run(cluster, &["load orders", &format!("{load} --count 1 --work 0s --no-leave")]).await;
        assert!(run(cluster, &[&format!("{load} --timeout 60s")]).await.starts_with("Read 9 records"));
    });
}

#[test]
fn a_busy_classic_member_outlasts_its_session_timeout_in_a_rebalance() {
    simulate(1, async |cluster| {
        let busy = async { run(cluster, &["load orders --group g --work 10s --count 1"]).await };
        let newcomer =
            async { run(cluster, &["wait group g --members 1", "load orders --group g --timeout 60s"]).await };
        run(cluster, &["load orders"]).await;
        let (_, report) = tokio::join!(busy, newcomer);
        assert!(report.starts_with("Read 9 records"), "{report}");
    });
}

#[test]
fn a_busy_cooperative_member_keeps_its_session_between_two_joins() {
    simulate(1, async |cluster| {
        run(cluster, &["topics --create --topic orders --partitions 4", "load orders --count 40"]).await;
        let busy = "load orders --group g --assignor cooperative-sticky --work 8s";
        let (first, second) = (format!("{busy} --count 5"), format!("{busy} --count 1 --timeout 60s"));
        let (first, second) = ([&*first], ["wait group g --members 1", &second]);
        tokio::join!(run(cluster, &first), run(cluster, &second));
        assert!(!run(cluster, &["events --group g"]).await.contains("sent no heartbeat"));
    });
}

#[test]
fn what_does_not_go_together_is_refused() {
    simulate(1, async |cluster| {
        run(cluster, &["load orders"]).await;
        for (flags, said) in [
            ("--protocol share", "--group"),
            ("--group g --assignor uniform", "cooperative-sticky"),
            ("--group g --protocol consumer --assignor sticky", "uniform"),
            ("--group g --protocol share --instance-id a", "leave it out"),
            ("--group g --crash-on x", "--protocol share"),
        ] {
            cluster.run(&format!("load orders {flags}")).await.fails(2, &[said]);
        }
        let line = "console-consumer --topic orders --group g --command-property group.protocol=consumer";
        cluster.run(&format!("{line} --command-property session.timeout.ms=9000")).await.fails(1, &["cannot be set"]);
        cluster.run("why group:nobody").await.fails(2, &["there is no group"]);
    });
}
