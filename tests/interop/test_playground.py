"""The playground in headless Chromium."""

import json
import re

import pytest
from confluent_kafka import Producer
from playwright.sync_api import expect

from browsing import STORY
from harness.common import TERCET, run, until
from harness.playground import Play

MARKUP = "<img src=x onerror=alert(1)></script><b>it's"


@pytest.fixture(scope="module")
def steps():
    return json.loads(run(TERCET, "run", "partition-on-disk", "--json").stdout)["steps"]


def bases(segments):
    return [int(label.split()[1].rstrip(",")) for label in segments.evaluate_all("all => all.map(it => it.title)")]


@pytest.mark.slow
def test_a_scenario_plays_through_its_five_steps(ui, play, steps):
    ui.page.goto(play.url)
    ui.page.get_by_role("link", name="A partition on disk").click()
    ui.page.get_by_label("Speed").select_option("16")
    expect(ui[".steps .name"].last).to_have_text("What happens next?")
    ui.click("0: offsets start again from 0")
    expect(ui[".verdict"].last).to_contain_text("The answer: 4: the oldest file is deleted whole")
    expect(ui[".takeaway"]).to_be_in_viewport()
    expect(ui["#play"]).to_have_accessible_name("Play")
    lines = [line for step in steps for line in step["lines"]]
    assert ui["#terminal-log pre"].all_text_contents() == [line["output"] for line in lines]

    leader_and_stalled = [([0], [0]), ([0, 4], [0, 4]), ([0, 4, 8], [0, 4]), ([0, 4, 8], [0, 4]), ([4, 8], [0, 4])]
    asked = len([url for url in ui.requests if "hello" not in url])
    for number in range(5, 0, -1):
        expect(ui["[aria-current=step]"]).to_contain_text(steps[number - 1]["title"])
        assert ui.page.url.endswith(f"{STORY}{number}")
        assert tuple(bases(ui.segments("orders-0", broker)) for broker in (1, 3)) == leader_and_stalled[number - 1]
        ui.click("Step back")
    expect(ui["#rest"]).to_contain_text("No topics yet")
    ui.click("Step forward")
    expect(ui["#terminal-log .command"]).to_have_count(len(steps[0]["lines"]))
    ui["#scrubber"].press("End")
    expect(ui["#clock"]).to_contain_text("Step 5 of 5")
    assert len([url for url in ui.requests if "hello" not in url]) == asked
    ui.click("Next: A stalled follower falls behind", "link")
    expect(ui["#title"]).to_have_text("A stalled follower falls behind")


def test_a_link_opens_its_step_drawn_to_scale(ui, play):
    ui.page.emulate_media(reduced_motion="reduce")
    ui.page.goto(f"{play.url}{STORY}4")
    expect(ui["#terminal-log"]).to_contain_text("Isr: 1,2")
    expect(ui["#play"]).to_have_accessible_name("Play")
    expect(ui[".summary"]).to_contain_text("leader 1 epoch 0 ISR 1,2")
    expect(ui.replica("orders-0", 3)).to_contain_text(re.compile("out of ISR.*stalled.*lag 3"))
    expect(ui.replica("orders-0", 3).locator(".ghost")).to_have_count(2)
    expect(ui["#events"]).to_contain_text("rolled segment 8")
    expect(ui["#charts"]).to_contain_text(re.compile("Follower lag 3.*Under-replicated 1"))
    widths = [it.bounding_box()["width"] for broker in (1, 3) for it in ui.segments("orders-0", broker).all()]
    assert [round(400 * width / widths[0]) for width in widths] == [400, 400, 100, 400, 200]


def test_the_scenarios_commands_can_be_typed(ui, play, steps):
    ui.page.goto(f"{play.url}{STORY}1")
    ui.click("Step back")
    printed = {}
    for line in (line["line"] for step in steps for line in step["lines"]):
        printed[line] = ui.type(line)
        assert "exit code" not in printed[line], line
        if line.startswith("kafka-topics --create"):
            assert printed[line] == "Created topic orders."
    assert "leader-epoch-checkpoint" in printed["tree"]
    assert '"order":1004' in printed["kafka-dump-log --files orders-0/00000000000000000000.log --print-data-log"]
    # Time passes while one types, so the ISR and retention may each have acted before or after a line.
    assert re.search(r"Isr: 1,2\s", ui.type("wait isr orders-0 1,2; kafka-topics --describe --topic orders"))
    assert ui.type("retain orders; kafka-get-offsets --topic orders --time earliest").endswith("orders:0:4")
    expect(ui["#events"]).to_contain_text("deleted segment 0")


@pytest.mark.slow
def test_the_terminal_recalls_completes_interrupts_and_clears(ui, play):
    ui.start_free_play(play.url)
    line = ui["#line"]
    assert ui.type("nonsense").endswith("exit code 127")
    line.press("ArrowUp")
    expect(line).to_have_value("nonsense")
    line.fill("ls orde")
    line.press("Tab")
    expect(line).to_have_value("ls orders-0/")
    line.fill("sleep 1000")
    line.press("Enter")
    expect(ui["#stop-line"]).to_be_visible()
    assert "Stalled broker-3" in ui.act("Stall")
    line.fill("kill 2")
    line.press("Enter")
    expect(ui["#terminal-log"]).to_contain_text("next: kill 2")
    line.press("Control+c")
    expect(ui["#terminal-log"]).to_contain_text(re.compile("exit code 130.*not run: kill 2", re.DOTALL))
    assert "kill" not in ui.type("faults")
    line.fill("clear; echo fresh")
    line.press("Enter")
    expect(ui["#terminal-log"]).to_have_text("fresh")


@pytest.mark.slow
def test_a_heal_does_not_wait_for_the_write_that_waits_for_it(ui, play):
    ui.start_free_play(play.url)
    ui.type("stall 2; stall 3; wait isr orders-0 --size 1")
    ui.click("Write 10")
    assert "Lifted" in ui.act("Heal all")
    expect(ui["#action-log"]).to_contain_text("Wrote 10 records")


def test_a_truncation_is_marked_though_no_frame_shows_it(ui, play):
    ui.page.goto(f"{play.url}#scenario=diverged-after-power-cut&step=3")
    expect(ui[".replica"].filter(has_text="truncated to 2").locator(".cut")).to_be_visible()


def test_a_segment_is_inspected_without_leaving_the_recording(ui, play):
    ui.page.goto(f"{play.url}{STORY}4")
    ui.segments("orders-0", 3).last.click()
    expect(ui["dialog .file"]).to_contain_text("orders-0/00000000000000000004.log · 200 B")
    expect(ui["dialog .datum"]).to_have_text([re.compile("1005"), re.compile("1006")])
    expect(ui["dialog .bytes"].first).to_contain_text("00 00 00 00 00 00 00 04")
    expect(ui["dialog .why"]).to_contain_text("broker-3 is stalled")
    with ui.page.expect_response("**/close"):
        ui.click("Close")
    expect(ui["#scrubber"]).to_be_visible()


def test_a_run_that_was_taken_over_is_saved_as_a_scenario(ui, play, tmp_path):
    ui.page.goto(f"{play.url}{STORY}4")
    ui.click("Take over")
    assert ui.type("du -sb orders-0") == "719\torders-0"
    assert "Lifted fault 1" in ui.act("Heal stall broker-3")
    ui.type("wait healthy")
    expect(ui.segments("orders-0", 3)).to_have_count(3)
    with ui.page.expect_download() as saving:
        ui.click("Save as scenario")
    saving.value.save_as(tmp_path / "mine.toml")
    played = json.loads(run(TERCET, "run", tmp_path / "mine.toml", "--json").stdout)
    assert played["passed"]
    assert [step["title"] for step in played["steps"][4:]] == [
        "du -sb orders-0",
        "heal 1",
        "wait healthy",
        "Time passes",
    ]
    with ui.page.expect_response("**/close"):
        ui.click("Back to the scenario")
    expect(ui.segments("orders-0", 3)).to_have_count(2)
    ui.click("Go back to it", "link")
    expect(ui["#terminal-log"]).to_contain_text("The cluster is healthy")
    expect(ui.segments("orders-0", 3)).to_have_count(3)


@pytest.mark.slow
def test_every_button_runs_a_command_that_works(ui, play):
    ui.start_free_play(play.url)
    ui.page.get_by_label("Speed").select_option("16")
    for title in ("Break a link", "Break requests", "Create a topic"):
        ui.page.get_by_text(title, exact=True).click()
    ui.fill("Key", "k")
    ui.page.get_by_label("Request", exact=True).select_option("Heartbeat")
    ui.fill("Refuse with", "REBALANCE_IN_PROGRESS")
    ui.type("load orders --group billing --rate 5 --background reader; wait group billing --members 1")
    harmless = ["Status", "Check for loss", "Create topic", "Produce", "Tombstone", "Write 10", "Evict members"]
    harmless += ["Consume", "Roll", "Retain", "Why", "Change setting", "Warp"]
    faults = ["Refuse", "Delay", "Drop request", "Drop response", "Cut", "Cut one way", "Slow", "Jitter", "Lose 20%"]
    faults += ["Heal all", "Stall", "Pause", "Resume", "Stop", "Start", "Isolate", "Slow disk", "Fill disk"]
    faults += ["Fail disk", "Kill", "Power cut", "Torn write", "Wipe"]
    assert set(ui["#act button"].all_text_contents()) == {*harmless, *faults, "Compact"}
    for button in harmless:
        assert "exit code" not in ui.act(button)
    ui.fill("Setting", "cleanup.policy")
    ui.fill("New value", "compact,delete")
    for button in ["Change setting", "Compact", *faults]:
        assert "exit code" not in ui.act(button)


def test_a_follower_of_a_live_cluster_is_stalled_while_a_client_writes(ui, live):
    live.run("topics", "--create", "--topic", "orders", "--replica-assignment", "1:2:3")
    ui.page.goto(live.control)
    producer = Producer({"bootstrap.servers": live.bootstrap, "acks": 1})
    follower = ui.replica("orders-0", 3)

    def write_until(text):
        def shown():
            producer.produce("orders", b"order")
            producer.flush()
            return re.search(text, follower.inner_text(), re.DOTALL)

        until(shown, text)

    write_until(r"in ISR.*\b[1-9]\d* B")
    assert ui.act("Stall").startswith("$ stall broker-3\nStalled broker-3")
    write_until(r"out of ISR.*stalled.*lag \d")
    assert live.json("status")["partitions"][0]["isr"] == [1, 2]
    ui.click("Heal stall broker-3")
    expect(follower).to_contain_text("✓ in ISR")


def test_a_live_cluster_ignores_links_and_asks_before_it_loses_data(ui, live):
    ui.page.goto(f"{live.control}/{STORY}4")
    expect(ui["#notice"]).to_contain_text("a link runs nothing")
    expect(ui["#brokers h2"]).to_have_count(3)
    ui.page.goto(f"{live.control}/#free")
    for button, line in (("Wipe", "wipe broker-3"), ("Warp", "warp 7d")):
        ui.click(button)
        expect(ui["dialog"]).to_contain_text(line)
        ui.click("Cancel")
    assert not [url for url in ui.requests if re.search("playground/recording", url)]
    assert live.json("status")["partitions"] == [] and live.json("faults")["faults"] == []
    ui.click("Wipe")
    ui.click("Run it")
    expect(ui["#faults"]).to_contain_text("wipe broker-3")


def test_records_stay_text(ui, live):
    live.run("topics", "--create", "--topic", "orders")
    producer = Producer({"bootstrap.servers": live.bootstrap})
    for key, value in [(b"\xff\x00", MARKUP.encode()), ("\u202eevil".encode(), b"x" * 500_000)]:
        producer.produce("orders", value, key)
    producer.flush()
    ui.page.goto(live.control)
    expect(ui.segments("orders-0", 1)).to_have_count(1)
    ui.fill("Key", f"a:{MARKUP}")
    ui.fill("Value", "$(x) %s \\n; `y`")
    assert "exit code" not in ui.act("Produce") + ui.act("Tombstone")
    assert MARKUP in ui.type("kafka-console-consumer --topic orders --from-beginning --max-messages 1")
    ui.segments("orders-0", 1).click()
    expect(ui["dialog tbody tr"].first).to_contain_text(re.compile(f"ff ?00 binary{re.escape(MARKUP)}"))
    while ui["dialog tbody tr"].count() < 4:
        ui.click("More batches")
        expect(ui["dialog [role=status]"]).not_to_contain_text("Reading")
    rows = ui["dialog tbody tr"].all_text_contents()
    assert "cut short, of 488 KiB" in rows[1] and len(rows[1]) < 400 and "\u202e" not in rows[1]
    assert f"a:{MARKUP}$(x) %s \\n; `y`" in rows[2]
    assert f"a:{MARKUP}† tombstone" in rows[3]
    expect(ui["img"]).to_have_count(0)


def test_scenario_text_stays_text(ui, tmp_path):
    text = json.dumps(MARKUP)
    step = f"title = {text}\ntext = {text}\nrun = [{{ say = {text}, line = \"echo '<img src=x>'\" }}]"
    story, exported = tmp_path / "markup.toml", tmp_path / "markup.html"
    story.write_text(f"version = 1\ntitle = {text}\nsummary = {text}\ntakeaway = {text}\n[[step]]\n{step}\n")
    run(TERCET, "export", story, "--out", exported)
    with Play(story) as server:
        for address in (f"{server.url}#step=1", exported.as_uri()):
            ui.page.goto(address)
            for place in ("#title", ".lead", ".steps .name", ".steps .text", ".takeaway p", "#terminal-log .remark"):
                expect(ui[place]).to_contain_text(MARKUP)
            expect(ui["#terminal-log pre"]).to_have_text("<img src=x>")
            expect(ui["img"]).to_have_count(0)


@pytest.mark.slow
def test_a_bad_link_says_what_is_wrong(ui, play):
    for link, complaint in [
        ("#scenario=<b>nope", 'no scenario named "<b>nope"'),
        ("#scenario=acks-one&seed=-1", 'seed is "-1"'),
        (f"{STORY}0", 'step is "0"'),
        (f"{STORY}9", "the scenario has 5 steps"),
        ("#step=2", "names no scenario"),
        ("#run=wipe%201%", '"run", which means nothing'),
        ("#free&typed=stall+3", "should read MS,TERMINAL,LINE"),
        ("#free&typed=0,1,sleep+9&typed=5,1,ls", "cannot be replayed, as `ls` shows"),
        ("#free&at=99999999999", "20 hours at most"),
        ("#path=manager", 'no path named "manager"'),
    ]:
        ui.page.goto(play.url + link)
        expect(ui["#notice"]).to_contain_text(complaint)
    ui.page.get_by_role("link", name="A partition on disk").click()
    expect(ui["#notice"]).to_be_hidden()
    ui.excuse("400")


@pytest.mark.slow
def test_a_server_that_wants_a_token_gets_it(ui, play):
    def guard(route):
        if route.request.headers.get("authorization") == "Bearer secret":
            route.fallback()
        else:
            route.fulfill(status=401, json={"error": {"kind": "unauthorized", "message": "no token"}})

    ui.page.route("**/playground/*", guard)
    ui.page.goto(f"{play.url}{STORY}1")
    for token, words in (("wrong", "needs its token"), (" secret ", "was refused")):
        expect(ui["dialog"]).to_contain_text(words)
        ui["dialog input"].fill(token)
        ui.click("Connect")
    expect(ui["#brokers h2"]).to_have_count(3)
    ui.page.reload()
    expect(ui["#brokers h2"]).to_have_count(3)
    ui.excuse("401")


@pytest.mark.slow
def test_the_keyboard_is_enough(ui, play):
    keys, tab_to = ui.page.keyboard, ui.tab_to
    ui.page.goto(f"{play.url}{STORY}3")
    tab_to(ui["#picture"])
    keys.press("ArrowRight")
    keys.press("ArrowRight")
    keys.press("Enter")
    expect(ui["dialog"]).to_contain_text('"order":1008')
    keys.press("Escape")
    expect(ui.segments("orders-0", 1).nth(1)).to_be_focused()
    tab_to(ui["#forward"])
    keys.press("Enter")
    expect(ui["#clock"]).to_contain_text("Step 4")
    keys.press("Enter")
    tab_to(ui.page.get_by_role("button", name="Just show me"))
    keys.press("Enter")
    expect(ui["#clock"]).to_contain_text("Step 5")
    tab_to(ui["#tab-story"])
    keys.press("ArrowRight")
    tab_to(ui.page.get_by_role("button", name="Heal all"))
    keys.press("Space")
    expect(ui["#action-log"]).to_contain_text("Lifted fault 1")
    keys.press("Control+`")
    keys.type("pwd\n")
    expect(ui["#terminal-log pre"].last).to_have_text("/var/lib/kafka/data")
    tab_to(ui["#events"])
    keys.press("Control+`")
    keys.press("Control+`")
    expect(ui["#terminal"]).to_be_hidden()


@pytest.mark.slow
def test_of_300_partitions_only_those_in_view_are_drawn(ui, play):
    ui.start_free_play(play.url)
    ui.type("kafka-topics --create --topic wide --partitions 300")
    expect(ui[".row"]).to_have_count(301)
    assert ui[".replica"].count() < 100
    ui[".row"].last.scroll_into_view_if_needed()
    expect(ui.replica("wide-299", 1)).to_be_in_viewport()
    expect(ui.replica("orders-0", 1)).to_have_count(0)
    ui.fill("Filter topics", "wide-150")
    expect(ui[".row h3"]).to_have_text(["wide-150"])


@pytest.mark.slow
def test_an_export_plays_in_a_frame_with_the_network_off(ui, play, tmp_path):
    ui.page.goto(f"{play.url}{STORY}4")
    ui.click("Share")
    snippet = ui.page.get_by_label("Snippet to embed").input_value()
    with ui.page.expect_download() as saving:
        ui.click("Download partition-on-disk.html")
    run(TERCET, "export", "partition-on-disk", "--out", tmp_path / "partition-on-disk.html")
    assert saving.value.path().read_bytes() == (tmp_path / "partition-on-disk.html").read_bytes()
    (tmp_path / "post.html").write_text(f'<!doctype html><div style="width:760px">{snippet}</div>')

    ui.page.goto("about:blank")
    ui.page.context.set_offline(True)
    ui.requests.clear()
    ui.page.goto((tmp_path / "post.html").as_uri())
    frame = ui.page.frame_locator("iframe")
    expect(frame.locator("#terminal-log")).to_contain_text("Isr: 1,2")
    for part in (".replica >> nth=2", "#legend", "#terminal", "#side", "#transport"):
        expect(frame.locator(part)).to_be_in_viewport(ratio=0.99)
    assert frame.locator("html").evaluate("it => [it.scrollWidth, it.scrollHeight]") == [760, 520]
    for part in ("#line", "#take-over", "#tab-act", "#to-catalogue"):
        expect(frame.locator(part)).to_be_hidden()
    frame.get_by_label("Speed").select_option("16")
    frame.get_by_role("button", name="Play").click()
    frame.get_by_role("button", name="Just show me").click()
    expect(frame.locator("#terminal-log")).to_contain_text("orders:0:4")
    frame.get_by_role("link", name="Six records make two segments").click()
    frame.get_by_role("button", name="Menu").click()
    frame.get_by_role("button", name="Share").click()
    expect(frame.get_by_label("Snippet to embed")).to_have_value(re.compile(r'disk\.html#.*step=2" .*height="520"'))
    assert {url.split(":")[0] for url in ui.requests} <= {"file", "data"}


def test_an_open_transaction_is_shown_until_it_ends(ui, play):
    ui.page.goto(f"{play.url}#scenario=transaction-timeout&seed=1&step=2")
    notes = ui[".replica .transactions:visible"]
    expect(notes).to_have_text(["last stable offset 0 · producer 0 has a transaction open"] * 3)
    ui.page.goto(f"{play.url}#scenario=transaction-timeout&seed=1&step=4")
    expect(notes).to_have_count(0)
