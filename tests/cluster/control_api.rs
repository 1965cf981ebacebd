//! The control API, as a program in another language sees it.

use serde_json::json;

use crate::support::{Http, LiveCluster, Outcome};

#[test]
fn a_fault_is_caused_awaited_and_healed_over_http() {
    let cluster = LiveCluster::start("--topic orders");
    let http = Http::to(&cluster);
    let (_, status) = http.send("GET /v1/status", "");
    for key in cluster.summary.as_object().unwrap().keys() {
        assert_eq!(status[key], cluster.summary[key], "{key}");
    }
    let mark = &http.send("GET /v1/events", "").1["last"];

    let (code, stopped) = http.send("POST /v1/stop", r#"{"target": "follower:orders-0"}"#);
    assert_eq!((code, &stopped["faults"][0]["broker"]), (200, &json!(3)));
    assert_eq!(http.send("POST /v1/wait/isr", r#"{"partition": "orders-0", "without": 3}"#).1["isr"], json!([1, 2]));
    assert_eq!(http.send("POST /v1/wait/healthy", r#"{"timeout_ms": 0}"#).1["error"]["kind"], "timed_out");
    assert_eq!(http.send("POST /v1/heal", "").1["started"], json!(["broker-3"]));
    assert_eq!(http.send("POST /v1/wait/healthy", "{}").0, 200);

    let (_, page) = http.send(&format!("GET /v1/events?after={mark}"), "");
    assert_eq!(page["events"][0]["number"], mark.as_u64().unwrap() + 1);
    assert!(page["events"].as_array().unwrap().iter().any(|event| event["type"] == "isr_changed"), "{page}");
    assert!(cluster.run("events").ok().contains("fault 1 began (stop broker-3)"));
}

#[test]
fn a_wrong_or_foreign_request_is_refused_and_does_nothing() {
    let cluster = LiveCluster::start("--brokers 1 --controllers 1");
    let http = Http::to(&cluster);
    let kill = r#"{"target": "1"}"#;
    for (request, body, code, said) in [
        ("POST /v1/kill", r#"{"target": "1", "force": true}"#, 400, "unknown field `force`"),
        ("POST /v1/kill", "", 400, "missing field `target`"),
        ("POST /v1/kill", "{", 400, "EOF"),
        ("POST /v1/kill", r#"["1"]"#, 400, "JSON object"),
        ("POST /v1/kill", r#"{"target": "2"}"#, 404, "choose from controller-1, broker-1"),
        ("POST /v1/kill", &" ".repeat(70_000), 413, "over 65536 bytes"),
        ("POST /v1/warp", r#"{"by_ms": -1}"#, 400, "invalid value"),
        ("POST /v1/roll", r#"{"topic": "orders"}"#, 404, "there is no topic"),
        ("POST /v1/why", r#"{"target": "orders", "with": {}}"#, 400, "unknown field `with`"),
        ("POST /v1/heal?id=1", "", 400, "JSON body"),
        ("GET /v1/status?verbose=1", "", 400, "unknown field `verbose`"),
        ("GET /v1/kill", kill, 405, "does not take GET"),
        ("GET /v2/status", "", 404, "/v1/status"),
    ] {
        let (status, answer) = http.send(request, body);
        assert!(
            status == code && answer["error"]["message"].as_str().unwrap().contains(said),
            "{request}: {status} {answer}"
        );
    }
    let ours = format!("Host: {}", http.address);
    for headers in [
        "Host: example.test".to_owned(),
        format!("{ours}\r\nOrigin: http://example.test"),
        format!("{ours}\r\nOrigin: null"),
    ] {
        assert_eq!(http.send_with(&headers, "POST /v1/kill", kill).0, 403, "{headers}");
    }
    let (code, status) = http.send_with(&format!("{ours}\r\nOrigin: http://{}", http.address), "GET /v1/status", "");
    assert_eq!((code, &status["faults"], &status["healthy"]), (200, &json!([]), &json!(true)));
}
