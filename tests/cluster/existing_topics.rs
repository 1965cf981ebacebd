//! Asking for a topic that exists already.

use crate::support::{Http, LiveCluster, Outcome, Sandbox};

#[test]
fn a_topic_that_exists_must_have_the_shape_that_was_asked_for() {
    let cluster = LiveCluster::start("--brokers 2 --controllers 1");
    let http = Http::to(&cluster);
    let create = |fields: &str| http.send("POST /v1/topics", &format!(r#"{{"name":"orders"{fields}}}"#));
    let whole = r#","assignment":[[1,2],[2,1]],"configs":{"retention.ms":"5000"}"#;
    assert_eq!(create(whole).1["created"], true);

    let same_values = r#","configs":{"retention.ms":" 5000","cleanup.policy":"delete","preallocate":"FALSE"}"#;
    for fields in [whole, "", r#","partitions":2,"replication_factor":2"#, same_values] {
        assert_eq!(create(fields).1["created"], false, "{fields}");
    }
    for (fields, status, said) in [
        (r#","partitions":3"#, 409, "its partition count is 2, not 3"),
        (r#","replication_factor":1"#, 409, "its replication factor is 2, not 1"),
        (r#","assignment":[[2,1],[2,1]]"#, 409, "its assignment is [[1,2],[2,1]], not [[2,1],[2,1]]"),
        (r#","configs":{"retention.ms":"1"}"#, 409, "its retention.ms is 5000, not 1"),
        (r#","configs":{"cleanup.policy":"compact"}"#, 409, "its cleanup.policy is delete, not compact"),
        (r#","configs":{"colour":"red"}"#, 400, "colour"),
    ] {
        let (code, answer) = create(fields);
        assert!(code == status && answer["error"]["message"].as_str().unwrap().contains(said), "{code} {answer}");
    }
}

#[test]
fn up_fails_on_a_topic_with_another_partition_count_and_keeps_the_data() {
    let sandbox = Sandbox::new();
    let up = |topic: &str| sandbox.run(&format!("up --detach --port 0 --brokers 1 --controllers 1 --topic {topic}"));
    up("orders:2").ok();
    sandbox.run("load orders").ok();
    sandbox.run("down").ok();
    up("orders:3").fails(1, &["its partition count is 2, not 3"]);
    up("orders:2 --topic orders").ok();
    assert_eq!(sandbox.run("check --json").json()["acknowledged"], 10);
}
