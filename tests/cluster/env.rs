//! `env`, and the cluster's memory of `--lenient`.

use std::fs;

use crate::support::{Outcome, Sandbox};

const UP: &str = "up --detach --port 0 --brokers 1 --controllers 1";

#[test]
fn the_tools_are_found_whatever_the_directory_is_called_and_a_wipe_removes_them() {
    for name in ["it's a \"$(touch oops)\" `dir`\n*\\é", "with:colon"] {
        let mut sandbox = Sandbox::new();
        sandbox.dir = sandbox.root().join(name);
        sandbox.run("env").fails(1, &["there is no cluster"]);
        sandbox.run(&format!("{UP} --topic orders")).ok();
        let lines = sandbox.run("env").ok();
        assert_eq!(sandbox.run("env").ok(), lines);

        let script = format!("{lines}cd tmp; kafka-topics --list; kafka-topics.sh --list; printf %s \"$TERCET_DIR\"");
        assert_eq!(sandbox.bash(&script).ok(), format!("orders\norders\n{}", sandbox.dir.display()));
        sandbox.run("down --wipe").ok();
        assert!(sandbox.is_untouched());
    }
}

#[test]
fn a_file_that_is_not_ours_is_neither_replaced_nor_wiped() {
    let sandbox = Sandbox::new();
    sandbox.run(UP).ok();
    let theirs = sandbox.dir.join("bin/kafka-topics.sh");
    fs::create_dir(sandbox.dir.join("bin")).unwrap();
    fs::write(&theirs, "mine").unwrap();
    sandbox.run("env").fails(1, &["kafka-topics.sh is not Tercet's"]);
    sandbox.run("down --wipe").ok();
    assert_eq!(fs::read_to_string(theirs).unwrap(), "mine");
    assert_eq!(fs::read_dir(sandbox.dir.join("bin")).unwrap().count(), 1);
}

#[test]
fn dump_log_needs_no_cluster() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.root().join("00000000000000000007.log"), "").unwrap();
    assert!(sandbox.run("dump-log --files 00000000000000000007.log").ok().contains("Log starting offset: 7"));
}

#[test]
fn lenient_is_remembered_until_strict_and_an_older_cluster_file_means_strict() {
    let sandbox = Sandbox::new();
    let mut topics = 0;
    let mut is_lenient = |flags: &str| {
        let up = sandbox.run(&format!("{UP} {flags}"));
        topics += 1;
        let created = sandbox.run(&format!("topics --create --topic t{topics} --config segment.bytes=1000"));
        sandbox.run("down").ok();
        (created.code == 0, up.stderr.contains("--strict forgets it"))
    };
    assert_eq!(["--lenient", "", "--strict"].map(&mut is_lenient), [(true, false), (true, true), (false, false)]);

    let path = sandbox.dir.join("cluster.json");
    let mut file: serde_json::Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    file.as_object_mut().unwrap().remove("lenient").unwrap();
    fs::write(path, file.to_string()).unwrap();
    assert_eq!(["", "--lenient"].map(&mut is_lenient), [(false, false), (true, false)]);
}
