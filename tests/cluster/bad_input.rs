//! Mistakes on the command line: one clear message, nothing half started, no data touched.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use crate::support::{Outcome, Sandbox, files_under, pids};

#[test]
fn a_taken_port_is_named_and_leaves_the_directory_as_it_was() {
    let sandbox = Sandbox::new();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    let said = [&format!("port {port}, which broker-1 needs, is in use"), "--port"];
    sandbox.run(&format!("up --brokers 1 --port {port} --dir a/b")).fails(1, &said);
    assert!(sandbox.is_untouched());

    sandbox.run("up --detach --brokers 1 --port 0").ok();
    sandbox.run("down").ok();
    let data = || (files_under(&sandbox.dir.join("broker-1")), fs::read(sandbox.dir.join("cluster.json")).unwrap());
    let before = data();
    sandbox.run(&format!("up --detach --port {port}")).fails(1, &said);
    assert!(data() == before);
}

#[test]
fn a_second_up_leaves_the_first_alone() {
    let sandbox = Sandbox::new();
    let first = sandbox.run("up --detach --port 0 --json").json();
    let said = ["already running in", sandbox.dir.to_str().unwrap(), &format!("pid {}", first["pid"])];
    sandbox.run("up --port 0").fails(1, &said);
    sandbox.run("up --port 0 --detach").fails(1, &said);
    assert_eq!(pids(&sandbox.run("status --json").json()), pids(&first));
}

#[test]
fn an_unwritable_directory_is_named() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.root().join("file"), "mine").unwrap();
    for dir in ["file", "file/cluster"] {
        sandbox.run(&format!("up --port 0 --dir {dir}")).fails(1, &["cannot use the directory", dir, "--dir"]);
    }
    // Root may write anywhere.
    if !rustix::process::geteuid().is_root() {
        fs::create_dir(&sandbox.dir).unwrap();
        fs::set_permissions(&sandbox.dir, fs::Permissions::from_mode(0o555)).unwrap();
        sandbox.run("up --port 0").fails(1, &["cannot use the directory", "Permission denied"]);
    }
    assert_eq!(Vec::from_iter(files_under(sandbox.root()).into_values()), [b"mine"]);
}

#[test]
fn wrong_usage_exits_2_before_anything_is_made() {
    let sandbox = Sandbox::new();
    for (flags, said) in [
        ("--set log.retension.ms=1", "did you mean log.retention.ms?"),
        ("--set num.partitions=many --detach", "num.partitions"),
        ("--set segment.bytes=1048576 --ephemeral", "log.segment.bytes"),
        ("--set num.partitions", "KEY=VALUE"),
        ("--unset num.partitions", "never given"),
        ("--topic a/b", "ASCII letters"),
        ("--topic orders:0", "1 or more partitions"),
        ("--brokers 0", "--brokers"),
        ("--timing slow", "fast or kafka"),
        ("--ephemeral --detach", "cannot be used with"),
        ("--ephemeral --dir here", "leave --dir out"),
    ] {
        sandbox.run(&format!("up --port 0 {flags}")).fails(2, &[said]);
        assert!(sandbox.is_untouched(), "{flags}");
    }
}

#[test]
fn a_new_cluster_that_fails_late_is_removed_again() {
    let sandbox = Sandbox::new();
    sandbox.run("up --detach --port 0 --set default.replication.factor=5 --topic orders").fails(1, &["topic orders"]);
    assert!(sandbox.is_untouched());
}

#[test]
fn a_node_that_cannot_start_says_why_and_takes_the_rest_down() {
    let sandbox = Sandbox::new();
    sandbox.run("up --detach --port 0").ok();
    sandbox.run("down").ok();
    fs::write(sandbox.dir.join("broker-2/meta.properties"), "version=7").unwrap();
    sandbox.run("up --detach --port 0").fails(1, &["broker-2 did not start", "meta.properties"]);
    sandbox.run("status").fails(1, &["is not running"]);
    assert!(sandbox.dir.join("broker-1/meta.properties").exists());
}

#[test]
fn files_that_are_not_this_versions_are_left_alone() {
    for (file, content, said) in [
        ("cluster.json", r#"{"version": 99}"#, "has version 99"),
        ("cluster.json", "mine", "is not Tercet's"),
        ("broker-2/meta.properties", "mine", "broker-2 in it holds data"),
    ] {
        let sandbox = Sandbox::new();
        fs::create_dir_all(sandbox.dir.join("broker-2")).unwrap();
        fs::write(sandbox.dir.join(file), content).unwrap();
        sandbox.run("up --port 0").fails(1, &[said]);
        sandbox.run("down --wipe").fails(1, &[]);
        assert_eq!(Vec::from_iter(files_under(&sandbox.dir)), [(file.into(), content.into())]);
    }
}

#[test]
fn a_command_that_finds_no_cluster_says_where_it_looked() {
    let sandbox = Sandbox::new();
    for line in ["status", "down", "kill 1", "replicas orders", "load orders", "wait healthy", "topics --list"] {
        sandbox.run(line).fails(1, &[sandbox.dir.to_str().unwrap(), "--dir", "TERCET_DIR"]);
        sandbox.run(&format!("{line} --dir elsewhere")).fails(1, &["/elsewhere;"]);
        sandbox.run(&format!("--dir=elsewhere {line}")).fails(1, &["/elsewhere;"]);
    }
    let help = sandbox.run("topics --help");
    assert!((help.stdout + &help.stderr).contains("--describe"));
    assert!(sandbox.is_untouched());
}

#[test]
fn a_near_miss_is_told_what_was_meant() {
    crate::support::simulate(1, async |cluster| {
        for (line, code, said) in [
            ("heal all", 2, "with nothing after it"),
            ("rule --api Produce --error NOT_LEADER_OR_FOLOWER", 2, "did you mean NOT_LEADER_OR_FOLLOWER?"),
            ("rule --api Produce --error NotEnoughReplicasException", 2, "did you mean NOT_ENOUGH_REPLICAS?"),
            ("rule --api ShareFech --hold", 2, "did you mean ShareFetch?"),
            ("kill 1 --for\u{a0}3s", 2, "no-break space"),
            ("configs --alter --group g --add-config consumer.sesion.timeout.ms=1", 1, "consumer.session.timeout.ms?"),
            ("configs --alter --group g --add-config a=1,share.isolation.level=all", 1, "Also: Invalid value all"),
        ] {
            cluster.run(line).await.fails(code, &[said]);
        }
    });
}

#[test]
fn all_wrong_settings_are_named_together_each_on_its_line() {
    let sandbox = Sandbox::new();
    let sets = ["num.partitons=3", "num.io.threads=0", "group.share.heartbeat.interval.ms=60000"];
    let ran = sandbox.run(&format!("up --set {}", sets.join(" --set ")));
    assert_eq!(ran.stderr.lines().filter(|line| line.starts_with("  ")).count(), 4, "{}", ran.stderr);
    ran.fails(2, &["did you mean num.partitions?"]);
    std::fs::write(sandbox.root().join("node.properties"), "node.id=\"1\"\nnum.io.threads=0\n").unwrap();
    sandbox.run("broker node.properties").fails(2, &["2 settings are wrong", "the quotes count", "num.io.threads"]);
}
