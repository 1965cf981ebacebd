//! What stands behind the page: recordings, and sessions on virtual time.

use serde_json::{Value, json};
use tercet_host::memory::World;
use tercet_playground::{Recording, VirtualSession};
use tercet_shell::commands::Look;
use tercet_simulator::scenario::{Location, Player, Scenario, library};

use crate::support::{Outcome, Sandbox};

/// What a page keeps of its session.
struct Page {
    session: VirtualSession,
    opening: Value,
    /// Each with its time.
    events: Vec<(i64, String)>,
    last: Value,
}

impl Page {
    fn open(opening: Value) -> Self {
        let scenario = opening["scenario"].as_str().map(|name| library::find(name).unwrap().scenario().unwrap());
        let session = VirtualSession::open(serde_json::from_value(opening.clone()).unwrap(), scenario).unwrap();
        let mut page = Self { session, opening, events: Vec::new(), last: Value::Null };
        while page.tick(0)["is_replaying"] == true {}
        page
    }

    fn after(lines: &str) -> Self {
        let mut page = Self::open(json!({ "typed": [] }));
        page.run(lines);
        page
    }

    fn ask(&mut self, request: Value) -> Result<Value, String> {
        self.session.answer(serde_json::from_value(request).unwrap()).map_err(|error| error.message)
    }

    fn tick(&mut self, advance_ms: u64) -> &Value {
        self.last = self.ask(json!({ "type": "tick", "advance_ms": advance_ms })).unwrap();
        self.opening["until_ms"] = self.last["at_ms"].clone();
        let events = self.last["events"].as_array().unwrap().iter().filter(|it| it["type"] != "folded");
        self.events.extend(events.map(|it| (it["at_ms"].as_i64().unwrap(), it["text"].as_str().unwrap().to_owned())));
        &self.last
    }

    /// A tick may fall short on a busy machine.
    fn wait(&mut self, ms: u64) {
        let now = |page: &Self| page.last["at_ms"].as_u64().unwrap();
        let until = now(self) + ms;
        while now(self) < until {
            self.tick(until - now(self));
        }
    }

    /// Does nothing if that terminal is busy.
    fn enter(&mut self, terminal: u64, line: &str) {
        if let Ok(entered) = self.ask(json!({ "type": "enter", "terminal": terminal, "line": line })) {
            self.opening["typed"].as_array_mut().unwrap().push(json!([entered["at_ms"], terminal, line]));
        }
    }

    fn run(&mut self, lines: &str) -> Value {
        self.enter(1, lines);
        while self.tick(100)["prompt"].is_null() {}
        assert_eq!(self.last["runs"][0]["exit_code"], 0, "{}", self.last["runs"]);
        self.last["frame"].clone()
    }

    fn segment(&mut self, topic_id: &Value, part: Value) -> Result<Value, String> {
        let mut query =
            json!({ "type": "segment", "broker": 1, "partition": "orders-0", "topic_id": topic_id, "base_offset": 0 });
        query.as_object_mut().unwrap().extend(part.as_object().unwrap().clone());
        self.ask(query)
    }

    fn topic_id(&self) -> Value {
        let id = self.last["frame"]["partitions"][0]["topic_id"].as_str();
        id.unwrap_or("AAAAAAAAAAAAAAAAAAAABw").into()
    }

    fn saved(&mut self) -> Scenario {
        let file = self.ask(json!({ "type": "save" })).unwrap();
        Scenario::parse(file["file"].as_str().unwrap(), Location::nowhere()).unwrap()
    }

    /// Its file passes, and both that and its link lead to the events that it has seen.
    fn assert_replays(mut self) {
        let (saved, now_ms) = (self.saved(), self.last["wall_ms"].as_i64().unwrap());
        let (events, _) = saved
            .play_virtually(saved.seed(None), async |cluster| {
                let mut player = Player::new(cluster.host(), cluster.attached(), Look::default());
                assert!(player.play(&saved, &mut ()).await, "{}", saved.to_toml());
                cluster.supervisor().recent_events(usize::MAX)
            })
            .unwrap();
        let shown = events.into_iter().filter(|it| !tercet_api::is_internal(&it.event.kind));
        let replayed = Vec::from_iter(shown.map(|it| (it.event.at_ms, it.text)));
        let linked = Self::open(self.opening.clone());
        // The file ends by interrupting what is still running.
        let listed = |mut events: Vec<(i64, String)>| {
            events.retain(|(at_ms, _)| *at_ms < now_ms);
            events.sort();
            String::from_iter(events.into_iter().map(|(_, text)| text + "\n"))
        };
        let seen = listed(self.events);
        snapbox::assert_data_eq!(listed(replayed), snapbox::Data::text(&seen).raw());
        snapbox::assert_data_eq!(listed(linked.events), snapbox::Data::text(&seen).raw());
        assert_eq!(linked.last["frame"]["partitions"], self.last["frame"]["partitions"]);
    }
}

const LINES: &[&str] = &[
    "kafka-console-consumer --topic orders --group billing --from-beginning --max-messages 30",
    "echo hello | kafka-console-producer --topic orders --sync",
    "load orders --count 10 --keys 3",
    "load orders --rate 5 --background writer",
    "load orders --count 3 --transactional-id shop",
    "load orders --group workers --protocol share --work 300ms --count 5",
    "wait healthy; nonsense",
    "nonsense; echo '#'\n# remark\nsleep 1",
    "stall 3",
    "kill 1",
    "pause 2 --for 1s",
    "kill controller",
    "slow 1 2 --jitter 100ms",
    "disk 3 full",
    "cut client:writer 1,2,3",
    "roll orders; warp 8d",
    "heal",
    "heal",
    "^C",
    "^C",
];

#[test]
fn any_session_replays_to_the_same_events() {
    for seed in 0..8 {
        let world = tercet_host::memory::runtime().unwrap().block_on(async { World::new(seed) });
        let mut page = Page::open(match seed % 2 {
            0 => json!({ "seed": seed, "typed": [] }),
            _ => json!({ "scenario": "consumer-lag", "seed": seed, "lines": 4 + seed, "typed": [] }),
        });
        page.enter(1, "kafka-topics --create --if-not-exists --topic orders --config internal.segment.bytes=900");
        for _ in 0..40 {
            match world.random_below(8) {
                0..4 => page.enter(1 + world.random_below(4), LINES[world.random_below(LINES.len() as u64) as usize]),
                4 => drop(page.segment(&page.topic_id(), json!({}))),
                5 => page.wait(world.random_below(3)),
                _ => page.wait(world.random_below(700)),
            }
        }
        page.wait(500);
        page.assert_replays();
    }
}

#[test]
fn a_consumer_that_waits_for_a_button_is_saved_as_it_ran() {
    let mut page = Page::after("kafka-topics --create --topic fresh");
    page.enter(1, "kafka-console-consumer --topic fresh --max-messages 1");
    page.wait(1000);
    page.enter(2, "echo hello | kafka-console-producer --topic fresh --sync");
    while page.tick(100)["prompt"].is_null() {}
    page.enter(1, "sleep 1d");
    page.wait(50);

    let sandbox = Sandbox::new();
    std::fs::write(sandbox.root().join("mine.toml"), page.saved().to_toml()).unwrap();
    let told = sandbox.run("run mine.toml").ok();
    assert!(told.contains("--max-messages 1`:\n  hello"), "{told}");
    page.assert_replays();
}

#[test]
fn a_line_of_more_than_five_minutes_is_saved() {
    let file =
        "version = 1\ntitle = 'T'\ncluster = { brokers = 1, controllers = 1, timing = 'kafka' }\n[[step]]\ntitle = 'S'";
    let opening = serde_json::from_value(json!({ "typed": [[0, 1, "sleep 310"]], "until_ms": 320_000 })).unwrap();
    let session = VirtualSession::open(opening, Some(Scenario::parse(file, Location::nowhere()).unwrap())).unwrap();
    let mut page = Page { session, opening: json!({}), events: Vec::new(), last: Value::Null };
    while page.tick(0)["is_replaying"] == true {}
    let recording = json!(Recording::make("mine", &page.saved(), 1).unwrap());
    assert_eq!((&recording["passed"], &recording["steps"][0]["lines"][0]["ended_ms"]), (&json!(true), &json!(310_000)));
    assert_eq!(recording["steps"][1]["at_ms"], 320_000);
}

fn recording(name: &str) -> Value {
    json!(Recording::make(name, &library::find(name).unwrap().scenario().unwrap(), 1).unwrap())
}

/// The frame that a link to a step shows.
fn frame_at(recording: &Value, step: usize) -> &Value {
    let moment = &recording["moments"][recording["steps"][step - 1]["moment"].as_u64().unwrap() as usize];
    &recording["frames"][moment["frame"].as_u64().unwrap() as usize]
}

fn each(list: &Value, key: &str) -> Value {
    list.as_array().unwrap().iter().map(|it| it[key].clone()).collect()
}

#[test]
fn recording_a_story_does_not_change_it() {
    let sandbox = Sandbox::new();
    for name in ["two-leaders", "hot-key", "torn-transaction", "no-group-acl"] {
        let told = sandbox.run(&format!("run {name} --json")).json();
        assert_eq!(each(&recording(name)["steps"], "lines"), each(&told["steps"], "lines"), "{name}");
    }
}

#[test]
fn a_step_shows_the_moment_that_its_text_describes() {
    let on_disk = recording("partition-on-disk");
    assert_eq!(each(&frame_at(&on_disk, 2)["partitions"][0]["replicas"], "log_end"), json!([6, 6, 6]));
    let acks_one = recording("acks-one");
    assert_eq!(frame_at(&acks_one, 2)["brokers"][0]["state"], "down");
    let idle = recording("idle-stall");
    assert_eq!(frame_at(&idle, 4)["partitions"][0]["isr"], json!([1, 2]));
    assert_eq!(frame_at(&recording("reset-offsets"), 4)["totals"]["group_lag"]["known"], 4);

    let two = recording("two-leaders");
    assert_eq!(each(&frame_at(&two, 2)["partitions"][0]["replicas"], "leads_in"), json!([0, 1, null]));
    let compacted = recording("compaction-and-tombstones");
    let records = &frame_at(&compacted, 3)["partitions"][0]["replicas"][0]["records"];
    assert_eq!((each(records, "key"), each(records, "value")), (json!(["u3", "u2", "u1"]), json!(["d", null, "e"])));
    assert_eq!(frame_at(&compacted, 4)["warped_ms"], 25 * 3_600_000);
    let moving = recording("throttled-reassignment");
    let partition = &frame_at(&moving, 3)["partitions"][0];
    assert_eq!((&partition["adding"], &partition["under_replicated"]), (&json!([3]), &json!(false)));
}

#[test]
fn totals_count_everything_once_and_what_is_unknown_is_not_zero() {
    let groups = String::from_iter((0..20).map(|number| format!("load orders --group g{number} --count 1; ")));
    let mut page =
        Page::after("kafka-topics --create --topic orders --replica-assignment 1:2:3 --config cleanup.policy=compact");
    let frame = page.run(&format!("load orders --count 10 --keys 2; {groups} roll orders; compact orders; sleep 1"));
    assert_eq!(frame["totals"]["group_lag"], json!({ "known": 20 * 9, "is_partial": false }));
    assert_eq!(frame["totals"]["cleaned"], 8);

    let frame = page.run("kill 3; wait isr orders-0 1,2; sleep 1");
    assert_eq!(
        (&frame["totals"]["follower_lag"]["is_partial"], &frame["totals"]["under_replicated"]),
        (&json!(true), &json!(51))
    );
    let shown = format!("{:?}", page.events);
    assert!(shown.contains("broker-3 exited") && !shown.contains("__consumer_offsets-"), "{shown}");

    let frame = page.run("kill 1,2");
    assert_eq!(frame["totals"]["group_lag"], json!({ "known": 0, "is_partial": true }));
    assert_eq!(each(&frame["groups"], "state"), json!(vec![Value::Null; 20]));
}

#[test]
fn clients_are_shown_with_their_assignments_retries_transactions_and_locks() {
    let mut page = Page::after("kafka-topics --create --topic orders --partitions 2");
    let frame = page.run(
        "load orders --group billing --background reader; wait group billing --members 1
         load orders --group workers --protocol share --work 1h --renew --background worker
         wait group workers --members 1; sleep 1
         rule --api Produce --client-id shop --error NOT_ENOUGH_REPLICAS --times 2; load orders --count 1 --client-id shop
         load orders --count 1 --transactional-id pay --open-for 1h --background payer; sleep 1",
    );
    assert_eq!(frame["groups"][0]["members"], json!([{ "client_id": "reader", "assigned": ["orders-0", "orders-1"] }]));
    assert_eq!(each(&frame["groups"][1]["in_flight"], "client_id"), json!(["worker"]));
    let shop = frame["clients"].as_array().unwrap().iter().find(|it| it["id"] == "shop").unwrap();
    assert_eq!(
        json!([shop["written"], shop["errors"], shop["retries"], shop["last_error"]]),
        json!([1, 2, 2, "NOT_ENOUGH_REPLICAS"])
    );
    assert_eq!(
        (each(&frame["transactions"], "id"), each(&frame["transactions"], "state")),
        (json!(["pay"]), json!(["Ongoing"]))
    );
}

#[test]
fn the_inspector_never_mixes_two_files() {
    let create =
        "kafka-topics --create --topic orders --config cleanup.policy=compact; load orders --count 30 --keys 2";
    let mut page = Page::after(create);
    let id = page.topic_id();
    let after = json!({ "after": page.segment(&id, json!({})).unwrap()["batches"][19]["anchor"] });
    assert_eq!(
        each(&page.segment(&id, after.clone()).unwrap()["batches"], "last_offset"),
        json!(Vec::from_iter(20..30))
    );

    page.run("roll orders; compact orders");
    let again = page.segment(&id, after.clone()).unwrap();
    assert_eq!(
        json!([again["is_rewritten"], again["damage"], each(&again["batches"], "last_offset")]),
        json!([true, null, [28, 29]])
    );

    page.run(&format!("kafka-topics --delete --topic orders; {create}"));
    assert!(page.segment(&id, after).unwrap_err().contains("has been deleted"));
}
