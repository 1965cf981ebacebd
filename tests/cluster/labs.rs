//! Exercises from Kafka courses, typed into bash as a learner would type them. Only the port differs.

use std::collections::BTreeSet;

use crate::support::{Http, Outcome, Ran, Sandbox, files_under, metric, read_all, texts, unwrapped, with_client};

struct Lab {
    sandbox: Sandbox,
    /// Broker 1's, which stands in for 9092.
    port: String,
    http: Http,
}

impl Lab {
    fn start(flags: &str) -> Self {
        let mut sandbox = Sandbox::new();
        sandbox.dir = sandbox.root().join(".tercet");
        Self::up(sandbox, flags)
    }

    fn up(sandbox: Sandbox, flags: &str) -> Self {
        let summary = sandbox.bash(&format!("tercet up --detach --port 0 --json {flags}")).json();
        let port = summary["brokers"][0]["address"].as_str().unwrap().rsplit_once(':').unwrap().1.to_owned();
        Self { sandbox, port, http: Http::of(&summary) }
    }

    fn sh(&self, lines: &str) -> Ran {
        let lines = lines.replace("localhost:9092", &format!("localhost:{}", self.port));
        self.sandbox.bash(&format!("eval \"$(tercet env)\"; B1=.tercet/broker-1\n{lines}"))
    }

    /// `records` are words such as `u1:a`, where the value `NULL` makes a tombstone.
    fn produce(&self, topic: &str, records: &str) {
        self.sh(&format!(
            "printf '%s\\n' {records} | kafka-console-producer.sh --bootstrap-server localhost:9092 \\
               --topic {topic} --property parse.key=true --property key.separator=: --property null.marker=NULL"
        ))
        .ok();
    }

    fn alter(&self, topic: &str, settings: &str) -> String {
        self.sh(&format!(
            "kafka-configs.sh --bootstrap-server localhost:9092 --entity-type topics --entity-name {topic} --alter \
             --add-config {settings}"
        ))
        .ok()
    }

    fn read(&self, partition: &str) -> Vec<String> {
        texts(with_client(&format!("127.0.0.1:{}", self.port), async |client| read_all(client, partition).await))
    }

    /// The base offsets of broker 1's segments, by their files.
    fn segments(&self, partition: &str) -> Vec<u64> {
        let listing = self.sh(&format!("ls $B1/{partition}")).ok();
        listing.lines().filter_map(|name| name.strip_suffix(".log")).map(|base| base.parse().unwrap()).collect()
    }
}

fn field<'a>(line: &'a str, name: &str) -> &'a str {
    line.split_whitespace().skip_while(|word| *word != name).nth(1).unwrap_or_else(|| panic!("no {name} in {line:?}"))
}

#[test]
fn segments_roll_by_time() {
    let lab = Lab::start("");
    let deleted = lab.sh("kafka-topics.sh --delete --topic payments --bootstrap-server kafka-1:29092");
    assert!(deleted.code == 1 && deleted.stdout.contains("does not exist"), "{deleted:?}");
    lab.sh(r"kafka-topics.sh --create --topic payments --bootstrap-server kafka-1:29092 \
               --partitions 3 --replication-factor 3 --config segment.ms=500")
        .ok();
    let described = lab.sh("kafka-topics.sh --describe --topic payments --bootstrap-server kafka-1:29092").ok();
    let partitions: Vec<&str> = described.lines().skip(1).collect();
    assert!(partitions.iter().all(|line| field(line, "Isr:") == field(line, "Replicas:")), "{described}");
    assert_eq!((partitions.len(), BTreeSet::from_iter(partitions.iter().map(|l| field(l, "Leader:"))).len()), (3, 3));

    lab.sh(r#"for i in $(seq 1 100); do echo "payment-$i"; sleep 0.1; done |
                kafka-console-producer.sh --topic payments --bootstrap-server kafka-1:29092"#)
        .ok();
    let listing = lab.sh("ls $B1; ls -la $B1/payments-0").ok();
    let names = ["payments-0", "payments-1", "payments-2"];
    let segments = names.map(|partition| lab.segments(partition));
    assert!(names.iter().all(|name| listing.contains(name)), "{listing}");
    assert!(segments.iter().all(|bases| bases.len() >= 3), "{segments:?}");
    let dump =
        lab.sh(r#"for f in $B1/payments-0/*.log; do kafka-dump-log.sh --files "$f" --print-data-log; done"#).ok();
    for base in &segments[0] {
        assert!(["log", "index", "timeindex"].iter().all(|kind| listing.contains(&format!(" {base:020}.{kind}\n"))));
        assert!(dump.contains(&format!("Log starting offset: {base}\nbaseOffset: {base} ")), "{dump}");
    }
    let records = names.map(|partition| lab.read(partition));
    assert_eq!(records.concat().len(), 100);
    assert_eq!(dump.matches("payload: payment-").count(), records[0].len());

    // Only a write rolls a segment by time, however old the active one gets.
    lab.sh("tercet warp 1h").ok();
    assert_eq!(names.map(|partition| lab.segments(partition)), segments);

    let tiny =
        lab.sh("kafka-topics.sh --create --topic tiny --bootstrap-server kafka-1:29092 --config segment.bytes=1000");
    assert!(tiny.code == 1 && tiny.stdout.contains("1048576"), "{tiny:?}");

    lab.sh("tercet down").ok();
    let lab = Lab::up(lab.sandbox, "");
    assert_eq!(names.map(|partition| lab.segments(partition)), segments);
    assert_eq!(names.map(|partition| lab.read(partition)), records);
}

#[test]
fn retention_changes_on_a_live_topic() {
    let lab = Lab::start("");
    lab.sh("kafka-topics.sh --bootstrap-server localhost:9092 --create --topic orders").ok();
    lab.produce("orders", "a:1 b:2 c:3");
    assert_eq!(lab.alter("orders", "retention.ms=86400000"), "Completed updating config for topic orders.\n");
    assert_eq!(
        lab.sh(
            "kafka-configs.sh --bootstrap-server localhost:9092 --entity-type topics --entity-name orders --describe"
        )
        .ok(),
        "Dynamic configs for topic orders are:\n  \
         retention.ms=86400000 sensitive=false synonyms={DYNAMIC_TOPIC_CONFIG:retention.ms=86400000}\n"
    );
    lab.sh("tercet warp 23h").ok();
    assert_eq!(lab.read("orders-0"), ["0 a=1", "1 b=2", "2 c=3"]);
    lab.sh("tercet warp 2h").ok();
    assert_eq!(lab.read("orders-0"), [""; 0]);
    lab.produce("orders", "d:4");
    lab.sh("tercet retain orders").ok();
    assert_eq!(lab.read("orders-0"), ["3 d=4"]);

    for record in ["e:5", "f:6"] {
        lab.sh("tercet roll orders").ok();
        lab.produce("orders", record);
    }
    let logs = || {
        let mut files = files_under(&lab.sandbox.dir.join("broker-1/orders-0"));
        files.retain(|name, _| name.extension().is_some_and(|kind| kind == "log"));
        files
    };
    let mut kept = logs();
    assert_eq!(lab.segments("orders-0"), [3, 4, 5]);
    kept.pop_first();
    lab.alter("orders", &format!("retention.bytes={}", kept.values().map(Vec::len).sum::<usize>() - 1));
    lab.sh("tercet retain orders").ok();
    assert_eq!(logs(), kept);

    assert!(lab.sh("tercet size --per-day 40GB --retention 7d --replication-factor 3").ok().starts_with("840 GB"));
}

#[test]
fn compaction_keeps_the_latest_value_and_a_tombstone_for_a_while() {
    let lab = Lab::start("");
    let created = lab
        .sh("kafka-topics.sh --bootstrap-server localhost:9092 --create --topic user-profile --partitions 1 \
         --replication-factor 1 --config cleanup.policy=compact");
    assert_eq!(created.ok(), "Created topic user-profile.\n");
    lab.produce("user-profile", "u1:a u2:b u1:c u3:d u2:NULL u1:e");
    let after = |commands: &str| {
        lab.sh(commands).ok();
        lab.read("user-profile-0")
    };
    assert_eq!(after("tercet compact user-profile").len(), 6);
    let why = lab.sh("tercet why user-profile").ok();
    assert!(unwrapped(&why).contains("active segment"), "{why}");

    let clean = "tercet roll user-profile && tercet compact user-profile";
    assert_eq!(after(clean), ["3 u3=d", "4 u2=null", "5 u1=e"]);
    assert_eq!(after("tercet warp 25h"), ["3 u3=d", "4 u2=null", "5 u1=e"]);
    assert_eq!(after("tercet compact user-profile"), ["3 u3=d", "5 u1=e"]);

    lab.alter("user-profile", "min.compaction.lag.ms=3600000");
    lab.produce("user-profile", "u4:f u4:g");
    assert_eq!(after(clean), ["3 u3=d", "5 u1=e", "6 u4=f", "7 u4=g"]);
    assert_eq!(after("tercet warp 2h && tercet compact user-profile"), ["3 u3=d", "5 u1=e", "7 u4=g"]);

    assert_eq!(after("tercet warp 8d").len(), 3);
    lab.alter("user-profile", "'cleanup.policy=[compact,delete]'");
    assert_eq!(after("tercet retain user-profile"), [""; 0]);
}

const CREATE_AS_TUTORIALS_DO: &str = r"
kafka-topics.sh --create --bootstrap-server localhost:9092 --replication-factor 1 --partitions 1 --topic test-compact-delete \
  --config cleanup.policy=compact,delete --config retention.ms=120000 --config segment.ms=60000 --config log.segment.bytes=1048576";
const WRITE_KEYLESS: &str =
    "echo keyless | kafka-console-producer.sh --bootstrap-server localhost:9092 --topic test-compact-delete";

#[test]
fn a_lenient_cluster_keeps_keyless_records_until_retention() {
    let lab = Lab::start("--lenient");
    let counters = || {
        let text = lab.http.scrape();
        ["tercet_log_compacted_bytes_total", "tercet_log_cleaned_segments_total", "tercet_log_deleted_bytes_total"]
            .map(|name| metric(&text, name, "broker-1") > 0.0)
    };
    lab.sh(CREATE_AS_TUTORIALS_DO).ok();
    lab.produce("test-compact-delete", "k:1");
    lab.sh(WRITE_KEYLESS).ok();
    lab.produce("test-compact-delete", "k:2");
    assert_eq!(counters(), [false; 3]);

    lab.sh("tercet roll test-compact-delete && tercet compact test-compact-delete").ok();
    assert_eq!(lab.read("test-compact-delete-0"), ["1 null=keyless", "2 k=2"]);
    assert_eq!(counters(), [true, true, false]);
    lab.sh("tercet warp 3m").ok();
    assert_eq!(lab.read("test-compact-delete-0"), [""; 0]);
    assert_eq!(counters(), [true; 3]);
}

#[test]
fn a_lenient_cluster_deletes_a_setting_by_each_name_that_sets_it() {
    let lab = Lab::start("--lenient --topic orders");
    let configs = |flags: &str| {
        lab.sh(&format!("kafka-configs.sh --bootstrap-server localhost:9092 --topic orders {flags}")).ok()
    };
    for (name, stored) in [
        ("log.retention.hours", "retention.ms=7200000 "),
        ("log.retention.minutes", "retention.ms=120000 "),
        ("log.retention.ms", "retention.ms=2 "),
        ("log.roll.hours", "segment.ms=7200000 "),
    ] {
        lab.alter("orders", &format!("{name}=2"));
        assert!(configs("--describe").contains(stored), "{name}");
        configs(&format!("--alter --delete-config {name}"));
        assert!(!configs("--describe").contains(stored), "{name}");
    }
}

#[test]
fn a_strict_cluster_refuses_as_kafka_does_and_says_what_to_do() {
    let lab = Lab::start("");
    let refused = lab.sh(CREATE_AS_TUTORIALS_DO);
    assert_eq!(refused.stdout, "Error while executing topic command : Unknown topic config name: log.segment.bytes\n");
    assert!(refused.stderr.replace("log.segment.bytes", "").contains("segment.bytes"), "{refused:?}");
    refused.fails(1, &["--lenient"]);

    lab.sh(&CREATE_AS_TUTORIALS_DO.replace("log.segment.bytes", "segment.bytes")).ok();
    let Ran { stderr, .. } = lab.sh(WRITE_KEYLESS);
    assert!(["without key", "parse.key", "--lenient"].iter().all(|part| stderr.contains(part)), "{stderr}");
    assert_eq!(lab.read("test-compact-delete-0"), [""; 0]);
}

#[test]
fn operating_from_the_terminal() {
    let lab = Lab::start("--topic orders");
    let kafka = |tool: &str, flags: &str| lab.sh(&format!("kafka-{tool} --bootstrap-server localhost:9092 {flags}"));
    let tercet = |line: &str| lab.sh(&format!("tercet {line}"));
    let status = tercet("status --json").json();

    // The hosts, and the active controller.
    let quorum = kafka("metadata-quorum", "describe --status").ok();
    assert!(quorum.contains("LeaderId:") && quorum.contains("CurrentVoters:"), "{quorum}");
    let cluster_id = lab.sh("kafka-cluster cluster-id --bootstrap-server localhost:9092").ok();
    assert_eq!(cluster_id, format!("Cluster ID: {}\n", status["cluster_id"].as_str().unwrap()));

    // A stopped consumer's lag grows, and drains when it returns.
    let lag = || {
        let described = kafka("consumer-groups", "--describe --group billing").ok();
        let row = described.lines().find(|line| line.starts_with("billing")).unwrap();
        row.split_whitespace().nth(5).unwrap().to_owned()
    };
    tercet("load orders --count 5").ok();
    kafka("console-consumer", "--topic orders --group billing --from-beginning --max-messages 5").ok();
    assert_eq!(lag(), "0");
    tercet("load orders --count 7").ok();
    assert_eq!(lag(), "7");
    kafka("console-consumer", "--topic orders --group billing --max-messages 7").ok();
    assert_eq!(lag(), "0");

    // One follower out, and then two.
    let listed = |flag: &str| kafka("topics", &format!("--describe --topic orders {flag}")).ok().contains("orders");
    lab.sh("tercet stall follower:orders-0 --topic orders && tercet load orders").ok();
    assert!(listed("--under-replicated-partitions") && !listed("--under-min-isr-partitions"));
    lab.sh("tercet stall followers:orders-0 --topic orders && tercet load orders --acks 1 && tercet wait isr orders-0 --size 1").ok();
    assert!(listed("--under-min-isr-partitions"));
    tercet("load orders --timeout 1s").fails(1, &["NOT_ENOUGH_REPLICAS"]);
    lab.sh("tercet heal && tercet wait healthy && tercet wait high-watermark orders-0 32").ok();

    // Resetting offsets previews, needs --execute, and refuses an active group.
    let reset = "--group billing --topic orders --reset-offsets --to-earliest";
    assert!(kafka("consumer-groups", reset).ok().contains("NEW-OFFSET"));
    assert_eq!(lag(), "20");
    kafka("consumer-groups", &format!("{reset} --execute")).ok();
    assert_eq!(lag(), "32");
    let active = lab.sh(&format!(
        "tercet load orders --group billing --rate 1000 & tercet wait group billing --members 1
         kafka-consumer-groups {reset} --execute 2>&1; tercet wait lag billing 0; kill $!; wait"
    ));
    assert!(active.ok().contains("can only be reset if the group 'billing' is inactive"));
    assert_eq!(lag(), "0");

    // Lower retention moves the earliest offset.
    kafka("configs", "--alter --entity-type topics --entity-name orders --add-config retention.ms=1").ok();
    tercet("wait log-start orders-0 32").ok();
    assert_eq!(kafka("get-offsets", "--topic orders --time earliest").ok(), "orders:0:32\n");

    // A throttled move is slow, and --verify reports its end and lifts the throttle.
    kafka("topics", "--create --topic moved --replica-assignment 1").ok();
    tercet("load moved --count 40 --size 100kB").ok();
    lab.sh(r#"echo '{"version":1,"partitions":[{"topic":"moved","partition":0,"replicas":[2]}]}' > move.json"#).ok();
    let reassign =
        |flags: &str| kafka("reassign-partitions", &format!("--reassignment-json-file move.json {flags}")).ok();
    let is_throttled =
        || kafka("configs", "--describe --entity-type topics --entity-name moved").ok().contains("throttled");
    reassign("--execute --throttle 1000");
    tercet("wait isr moved-0 2 --timeout 1s").fails(1, &["timed out"]);
    assert!(reassign("--verify").contains("still in progress") && is_throttled());
    reassign("--execute --additional --throttle 100000000");
    tercet("wait isr moved-0 2").ok();
    assert!(reassign("--verify").contains("is completed") && !is_throttled());

    // A stop hands over before the broker exits, and a kill only after.
    let hands_over_first = |command: &str| {
        let leader = tercet("wait leader orders-0 --json").json()["leader"].clone();
        lab.sh(&format!("{command} {leader} && tercet wait leader orders-0 --not {leader}")).ok();
        let last = |wanted: &dyn Fn(&serde_json::Value) -> bool| {
            let events = lab.http.send("GET /v1/events?tail=1000", "").1;
            events["events"].as_array().unwrap().iter().rfind(|event| wanted(event)).unwrap()["at_ms"].as_i64()
        };
        lab.sh("tercet heal && tercet wait healthy").ok();
        let elected = last(&|event| {
            event["type"] == "leader_elected" && event["partition"] == "orders-0" && event["leader"] != leader
        });
        elected <= last(&|event| event["type"] == "node_exited")
    };
    assert!(hands_over_first("kafka-server-stop.sh --node-id") && !hands_over_first("tercet kill"));

    // With two clusters, the address alone decides.
    let other = Lab::start("--topic elsewhere --brokers 1 --controllers 1");
    assert_eq!(lab.sh(&format!("kafka-topics --bootstrap-server localhost:{} --list", other.port)).ok(), "elsewhere\n");
    assert!(!kafka("topics", "--list").ok().contains("elsewhere"));
}
