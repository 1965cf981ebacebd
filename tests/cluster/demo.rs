//! `tercet demo`, on real processes.

use serde_json::{Value, json};

use crate::support::{Outcome, Sandbox};

#[test]
fn the_demo_shows_a_stalled_follower_with_fewer_segments_and_leaves_nothing() {
    let sandbox = Sandbox::new();
    let told = sandbox.run("demo").ok();
    let mut rest = told.as_str();
    for part in [
        "ISR 1,2 of 1,2,3   high watermark 9",
        "250072 orders-0/00000000000000000008.log\n",
        "ssh broker-3",
        "500144 orders-0/00000000000000000004.log\n\n",
        "ISR 1,2,3 of 1,2,3   high watermark 9",
        "250072 orders-0/00000000000000000008.log\n",
        "equal",
    ] {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("{part:?} is missing or misplaced in:\n{told}")).1;
    }
    assert!(told.is_ascii() && !told.contains('\x1b'));
    assert!(sandbox.is_untouched());
}

#[test]
fn the_demo_as_json_gives_the_replicas_before_and_after_healing() {
    let outcome = Sandbox::new().run("demo --json").json();
    let bases = |when: &str| {
        let replicas = outcome[when]["partitions"][0]["replicas"].as_array().unwrap().iter();
        let bases = |replica: &Value| {
            replica["segments"].as_array().unwrap().iter().map(|s| s["base_offset"].clone()).collect()
        };
        replicas.map(bases).collect::<Vec<Value>>()
    };
    assert_eq!(json!(bases("stalled")), json!([[0, 4, 8], [0, 4, 8], [0, 4]]));
    assert_eq!(json!(bases("healed")), json!([[0, 4, 8], [0, 4, 8], [0, 4, 8]]));
    assert_eq!(outcome["equal"], true);
    assert_eq!(outcome["stalled"]["partitions"][0]["replicas"][1]["high_watermark"], 9);
}
