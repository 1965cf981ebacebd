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

#[test]
fn a_topic_is_created_and_every_route_is_described() {
    let cluster = LiveCluster::start("--controllers 1");
    let http = Http::to(&cluster);
    let topic = r#"{"name":"orders","partitions":2,"configs":{"retention.ms":"5000"}}"#;
    for created in [true, false] {
        let (_, answer) = http.send("POST /v1/topics", topic);
        assert_eq!((&answer["created"], &answer["partitions"][1]["partition"]), (&created.into(), &1.into()));
    }
    for wrong in [r#"{"name":"a b"}"#, r#"{"name":"a","replication_factor":9}"#, r#"{"name":"a","configs":{"x":"1"}}"#]
    {
        assert_eq!(http.send("POST /v1/topics", wrong).0, 400, "{wrong}");
    }

    let (_, document) = http.send("GET /openapi.json", "");
    let text = document.to_string();
    for reference in text.split("\"$ref\":\"#").skip(1).map(|rest| rest.split('"').next().unwrap()) {
        assert!(document.pointer(reference).is_some(), "{reference}");
    }
    let body = &document["paths"]["/v1/kill"]["post"]["requestBody"]["content"]["application/json"];
    let span = &body["schema"]["properties"]["for_ms"];
    assert_eq!([&span["minimum"], &span["maximum"]], [1, 86_400_000], "{span}");
    let docs = include_str!("../../docs/commands.md");
    for (path, item) in document["paths"].as_object().unwrap() {
        assert!(docs.contains(&format!("`{}`", path.trim_start_matches("/v1/"))), "{path} is not in the docs");
        if item.get("post").is_some() {
            assert_eq!(http.send(&format!("POST {path}"), r#"{"surprise":1}"#).0, 400, "{path}");
        }
    }
    assert_eq!(
        document["paths"]["/v1/cut"]["post"]["requestBody"]["content"]["application/json"]["schema"]["required"][0],
        "from"
    );
}

#[test]
fn the_event_stream_resumes_and_then_follows() {
    use std::io::{BufRead, BufReader, Write};

    let cluster = LiveCluster::start("--brokers 1 --controllers 1");
    let http = Http::to(&cluster);
    assert_eq!(http.send("GET /v1/events?tail=2", "").1["events"].as_array().unwrap().len(), 2);
    let mut stream = std::net::TcpStream::connect(&http.address).unwrap();
    stream.set_read_timeout(Some(crate::support::PATIENCE)).unwrap();
    write!(stream, "GET /v1/events/stream HTTP/1.0\r\nHost: {}\r\nLast-Event-ID: 2\r\n\r\n", http.address).unwrap();
    let mut lines = BufReader::new(stream).lines().map(Result::unwrap);
    assert_eq!(lines.find(|line| line.starts_with("id:")).unwrap(), "id: 3");
    cluster.run("pause 1").ok();
    assert!(lines.any(|line| line.starts_with("data: {") && line.contains("pause broker-1")));
}

#[test]
fn beyond_loopback_the_api_needs_its_token_and_one_of_its_names() {
    use std::os::unix::fs::PermissionsExt;

    let flags = "--listen 0.0.0.0 --advertise broker.invalid --allow-host ui.invalid --topic orders --controllers 1";
    let cluster = LiveCluster::start(flags);
    let (http, token) = (Http::to(&cluster), cluster.summary["token"].as_str().unwrap());
    for (headers, status) in [
        ("Host: localhost".to_owned(), 401),
        (format!("Host: localhost\r\nAuthorization: Bearer {}", &token[1..]), 401),
        (format!("Host: localhost\r\nAuthorization: Bearer {token}"), 200),
        (format!("Host: broker.invalid:1\r\nOrigin: http://ui.invalid:1\r\nAuthorization: bearer {token}"), 200),
        (format!("Host: other.invalid\r\nAuthorization: Bearer {token}"), 403),
        (format!("Host: ui.invalid\r\nOrigin: http://other.invalid\r\nAuthorization: Bearer {token}"), 403),
    ] {
        assert_eq!(http.send_with(&headers, "GET /v1/status", "").0, status, "{headers}");
    }
    assert_eq!([http.send("GET /metrics", "").0, http.send("GET /openapi.json", "").0], [401, 401]);
    assert_eq!(cluster.sandbox.dir.join("token").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(cluster.bootstrap().starts_with("broker.invalid:"));
    assert!(!cluster.run("status --json").ok().contains(token));
    cluster.run("load orders").ok();
    assert_eq!(cluster.run("get-offsets --topic orders").ok(), "orders:0:10\n");
}

#[test]
fn exposure_lasts_one_start_and_a_wrong_one_leaves_nothing() {
    let sandbox = crate::support::Sandbox::new();
    let up = |flags: &str| sandbox.run(&format!("up --detach --json --port 0 --brokers 1 --controllers 1 {flags}"));
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    up(&format!("--control-port {}", taken.local_addr().unwrap().port())).fails(1, &["--control-port"]);
    up("--listen 0.0.0.0:9092").fails(2, &["no port"]);
    up("--advertise 0.0.0.0").fails(2, &["nobody can connect"]);
    up("--allow-host a/b").fails(2, &["host name"]);
    assert!(sandbox.is_untouched());

    assert!(up("--listen 0.0.0.0").json()["token"].is_string());
    sandbox.run("down").ok();
    let summary = up("").json();
    assert_eq!((summary.get("token"), Http::of(&summary).send("GET /v1/status", "").0), (None, 200));
    sandbox.run("down --wipe").ok();
    assert!(sandbox.is_untouched());
}
