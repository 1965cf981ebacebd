//! Logins, ACLs, quotas and their faults, on virtual time.

use tercet_supervisor::security::SecuritySpec;

use crate::support::{Outcome, Setup, VirtualCluster, run_all};

const WRITE: &str = "load orders --user shop --count 1";

/// `shop` may write `orders`.
fn secured<T>(seed: u64, story: impl AsyncFnOnce(&VirtualCluster) -> T) -> T {
    let users = vec!["admin:secret".into(), "shop:secret".into()];
    let security = SecuritySpec { tls: true, sasl: true, acls: true, users, ..SecuritySpec::default() };
    let played = Setup { security, ..Setup::new(seed) }.play(async |cluster| {
        run_all(
            cluster,
            "topics --create --topic orders; acls --add --allow-principal User:shop --producer --topic orders",
        )
        .await;
        story(cluster).await
    });
    played.unwrap()
}

#[test]
fn each_fault_refuses_a_client_until_it_is_healed_and_spares_tercets_own_commands() {
    secured(1, async |cluster| {
        for (fault, told, event) in [
            ("certificate all expired", "its certificate expired at", "as expired"),
            ("certificate all wrong-name", "its certificate is not for broker-", "TLS failed"),
            ("certificate all untrusted", "from no CA in the trust store", "TLS failed"),
            ("revoke shop", "SASL_AUTHENTICATION_FAILED", "has revoked the user"),
            ("deny shop --topic orders --operation write", "TOPIC_AUTHORIZATION_FAILED", "denies it"),
        ] {
            cluster.run(fault).await.ok();
            cluster.run(WRITE).await.fails(1, &[told]);
            let last = cluster.run("events --tail 1").await.ok();
            assert!(last.contains(event), "{last}");
            run_all(cluster, &format!("status; check; heal; {WRITE}")).await;
        }
    });
}

#[test]
fn a_writer_carries_on_through_a_rotation_and_a_failover() {
    secured(1, async |cluster| {
        let writing = cluster.run("load orders --user shop --count 100 --rate 10");
        let faults = "wait high-watermark orders-0 10; certificate all rotated; wait high-watermark orders-0 30; \
                      kill leader:orders-0; kill controller";
        let (written, ()) = tokio::join!(writing, run_all(cluster, faults));
        assert!(written.ok().contains("Wrote 100 records"));
        run_all(cluster, "heal; wait healthy; check").await;
    });
}

#[test]
fn acls_quotas_and_credentials_outlive_every_node() {
    secured(1, async |cluster| {
        let changes = "configs --alter --user shop --add-config consumer_byte_rate=1024; \
                       configs --alter --user late --add-config SCRAM-SHA-512=[password=secret]";
        run_all(cluster, changes).await;
        run_all(cluster, "kill controller-1; kill controller-2; kill controller-3; kill 1; kill 2; kill 3").await;
        run_all(cluster, &format!("heal; wait healthy; {WRITE}")).await;
        let users = cluster.run("configs --describe --entity-type users").await.ok();
        assert!(users.contains("consumer_byte_rate=1024.0") && users.contains("'late' are SCRAM-SHA-512"), "{users}");
        cluster.run("load orders --user shop --group shop").await.fails(1, &["GROUP_AUTHORIZATION_FAILED"]);
    });
}

#[test]
fn a_quota_holds_a_writer_to_its_rate() {
    secured(1, async |cluster| {
        cluster.run("quota --user shop --produce 10kB").await.ok();
        let began = cluster.host().now();
        cluster.run("load orders --user shop --count 600 --size 1kB").await.ok();
        let seconds = (cluster.host().now() - began).as_secs();
        assert!((45..=70).contains(&seconds), "{seconds} s");
    });
}

#[test]
fn the_least_acls_are_enough_and_each_is_needed() {
    secured(1, async |cluster| {
        const COPY: &str = "load orders --user shop --group copier --copy-to invoices --transactional-id copier";
        const ALL: &str = "--allow-principal User:shop --operation All --topic * --group * --transactional-id *";
        let work = async || {
            cluster.run("load orders").await.ok();
            cluster.run(COPY).await.code
        };
        run_all(cluster, &format!("topics --create --topic invoices; acls --add {ALL}")).await;
        assert_eq!(work().await, 0);
        let least = cluster.run("least-acls --user shop").await.ok();
        run_all(cluster, &format!("acls --remove --force {ALL}; acls --remove --force --topic orders")).await;
        let grants = Vec::from_iter(least.lines().map(|line| line.strip_prefix("kafka-").unwrap()));
        assert_eq!(grants.len(), 4, "{least}");
        run_all(cluster, &grants.join("; ")).await;
        assert_eq!(work().await, 0);
        for grant in grants {
            cluster.run(&grant.replace("--add", "--remove --force")).await.ok();
            assert_eq!(work().await, 1, "without {grant}");
            cluster.run(grant).await.ok();
        }
    });
}

#[test]
fn a_secured_cluster_repeats_from_its_seed() {
    let history = |seed| {
        secured(seed, async |cluster| {
            let story = "quota --produce 1kB; load orders --user shop --count 30 --size 1kB; certificate 1 rotated; \
                         kill leader:orders-0; load orders --user shop; heal; wait healthy";
            run_all(cluster, story).await;
            (cluster.trace(), cluster.run("trace --all").await.ok(), cluster.run("client-config").await.ok())
        })
    };
    assert_eq!(history(1), std::thread::spawn(move || history(1)).join().unwrap());
    assert_ne!(history(1).2, history(2).2);
}
