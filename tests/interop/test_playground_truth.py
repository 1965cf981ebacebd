"""The playground shows what is so, and keeps what the user has done."""

import os
import re
import signal

import pytest
from confluent_kafka import Consumer, Producer
from playwright.sync_api import expect

from browsing import STORY
from harness.common import until
from harness.playground import Play

slow = pytest.mark.slow


def test_stories_draw_beliefs_keys_moves_and_warps(ui, play):
    ui.page.goto(f"{play.url}#scenario=two-leaders&step=2")
    expect(ui[".role"]).to_have_text(["★ thinks it leads", "★ leader", "✓ in ISR"])
    expect(ui.replica("orders-0", 1).locator(".records li")).to_have_text(["0 order-1", "1 order-2", "2 order-3"])
    ui["#brokers .term"].click()
    expect(ui["dialog .wanted"]).to_contain_text("The controller fences a broker")

    ui.page.goto("about:blank")
    ui.page.goto(f"{play.url}#scenario=compaction-and-tombstones&step=4")
    expect(ui[".records li"]).to_have_text(["3 u3=d", "4 u2=†", "5 u1=e"])
    expect(ui["#clock"]).to_contain_text("warped by 25 h")
    expect(ui["#charts"]).to_contain_text("Records cleaned 3")
    ui["[aria-current=step]"].get_by_role("button", name="tombstone").click()
    expect(ui["dialog .wanted dt"]).to_have_text("tombstone")

    ui.page.goto(f"{play.url}#scenario=throttled-reassignment&step=3")
    expect(ui[".summary .trouble"]).to_have_text("reassigning")
    expect(ui["#charts"]).to_contain_text("Under-replicated 0")


@slow
def test_an_outage_shows_its_cause_and_what_is_unknown(ui, play):
    ui.start_free_play(play.url)
    ui.type("kafka-topics --create --topic wide --partitions 4 --replication-factor 1; load wide --group billing")
    ui.type("load orders --group billing; kill 1; wait leader orders-0 --not 1")
    expect(ui["#events"]).to_contain_text(re.compile(r"UTC supervisor broker-1 exited.*orders-0 elected", re.DOTALL))
    expect(ui["#events"]).not_to_contain_text("__consumer_offsets-")
    expect(ui.replica("orders-0", 1)).to_contain_text("lag ?")
    expect(ui["#charts"]).to_contain_text(re.compile(r"Follower lag (unknown|\d+ or more)"))
    ui.fill("Filter topics", "under")
    expect(ui[".summary .trouble"].filter(has_text="offline").first).to_be_attached()


@slow
def test_a_server_that_hangs_is_noticed(ui, play):
    ui.start_free_play(play.url)
    os.kill(play.process.pid, signal.SIGSTOP)
    try:
        expect(ui["#age"]).to_have_text(re.compile(r"No answer. This picture is from 00:00:\d\d UTC."))
        expect(ui["#gone"]).to_be_visible()
    finally:
        os.kill(play.process.pid, signal.SIGCONT)
    expect(ui["#age"]).to_be_hidden()
    expect(ui["#gone"]).to_be_hidden()


def test_the_inspector_shows_headers_every_record_and_every_segment(ui, live):
    live.run("topics", "--create", "--topic", "orders", "--config", "internal.segment.bytes=5000")
    producer = Producer({"bootstrap.servers": live.bootstrap, "linger.ms": 5000})
    producer.list_topics("orders")
    for number in range(120):
        producer.produce("orders", b"n%d" % number, headers={"trace": "abc", "none": None} if number == 0 else {})
    producer.flush()
    live.run("load", "orders", "--count=70", "--size=3000")
    ui.page.goto(live.control)
    ui.segments("orders-0", 1).first.press("Enter")
    expect(ui["dialog .headers li"]).to_have_text(["header trace: abc", "header none: null"])
    expect(ui["dialog tbody tr"].first).to_contain_text(" UTC")
    for left in 70, 20:
        ui.click(f"More records ({left} left)")
    expect(ui["dialog .batch"].first.locator("tbody tr").last).to_contain_text("n119")
    ui.page.get_by_label("Segment", exact=True).select_option("Segment 122")
    expect(ui["dialog .file"]).to_contain_text("00000000000000000122.log")

    live.run("topics", "--delete", "--topic", "orders")
    live.run("load", "orders")
    ui.page.get_by_label("Segment", exact=True).select_option("Segment 0")
    expect(ui["dialog"]).to_contain_text("has been deleted")
    expect(ui["dialog .batch"]).to_have_count(0)
    ui.excuse("409")


def test_act_follows_a_new_topic_confirms_a_write_and_never_switches(ui, play):
    ui.start_free_play(play.url)
    topic = ui.page.get_by_label("Topic", exact=True)
    ui.page.get_by_text("Create a topic", exact=True).click()
    ui.act("Create topic")
    expect(topic).to_have_value("payments")
    assert "The record is written" in ui.act("Produce")
    ui.type("kafka-topics --delete --topic payments")
    expect(topic.locator("option:checked")).to_have_text("payments (gone)")
    ui.click("Produce")
    assert topic.evaluate("it => it.validationMessage") == "payments no longer exists. Choose another."
    expect(ui["#action-log .command"]).to_have_count(2)


def test_a_pasted_block_runs_whole_and_a_slow_button_holds_up_no_other(ui, play):
    ui.start_free_play(play.url)
    assert ui.type("echo one  # a remark\n# another\necho \\\n  two\r\necho '# three'") == "one\ntwo\n# three"
    ui.type("rule --api Produce --client-id tercet --hold")
    ui.click("Write 10")
    expect(ui["#action-log .entry.running"]).to_have_count(1)
    assert "broker-1" in ui.act("Status")
    ui.click("Stop load orders --count 10 --keys 3")
    expect(ui["#action-log .entry"].first).to_contain_text("exit code")


@slow
def test_a_cluster_outlives_a_reload_a_link_and_its_server(ui):
    def is_back():
        expect(ui["#terminal-log"]).to_contain_text("Stalled broker-3")
        expect(ui["#faults"]).to_contain_text("stall broker-3")

    with Play() as first:
        ui.start_free_play(first.url)
        ui.type("stall 3")
        ui.page.reload()
        is_back()
        ui.click("Scenarios", "link")
        expect(ui["#notice"]).to_contain_text("is not lost")
        ui.page.go_back()
        is_back()
        ui.click("Share")
        assert "stall+3" in ui.page.get_by_label("Link to this cluster").input_value()
        ui.click("Close")
    expect(ui["#gone"]).to_be_visible()
    with Play(port=first.port):
        expect(ui["#notice"]).to_contain_text("it is replayed")
        is_back()
        assert ui.type("kafka-topics --list") == "orders"
        expect(ui["#terminal-log .command"]).to_have_count(5)
        ui.page.goto("about:blank")
    ui.excuse("Failed to load resource")


def test_play_takes_the_same_port_again():
    with Play(port=None) as first:
        pass
    with Play(port=None) as again, Play(port=None) as beside:
        assert first.port == again.port != beside.port


@slow
def test_an_application_is_drawn_and_cut_off_with_a_click(ui, live):
    live.run("topics", "--create", "--topic", "orders", "--partitions=2")
    ui.page.goto(live.control)
    producer = Producer({"bootstrap.servers": live.bootstrap, "client.id": "my shop's <b>"})
    consumer = Consumer({"bootstrap.servers": live.bootstrap, "client.id": "biller", "group.id": "billing"})
    consumer.subscribe(["orders"])
    card, delivered = ui["#client-list .client"].filter(has_text="my shop's <b>"), []

    def work_until(holds, what):
        def work():
            producer.produce("orders", b"order", on_delivery=lambda error, _: delivered.append(error))
            producer.poll(0.05)
            consumer.poll(0)
            return holds()

        until(work, what)

    try:
        work_until(lambda: "biller orders-0, orders-1" in ui["#client-list"].inner_text(), "the assignment")
        expect(card).to_contain_text(re.compile(r"producer.*→ orders · acks=all.*confluent-kafka"))
        work_until(ui["#flights span"].filter(has_text="Produce").count, "a request on its way")
        ui.click("Requests", "tab")
        expect(ui["#request-list"]).to_contain_text(re.compile(r"my shop's <b>Produce · \d+ ms to broker-\d"))
        producer.flush()
        assert "Cut the link" in ui.act("Cut off my shop's <b>")
        producer.produce("orders", b"held")
        assert producer.flush(1) == 1
        ui.act("Reconnect my shop's <b>")
        assert producer.flush(30) == 0 and not any(delivered)
    finally:
        consumer.close()


CLIPPED = """all => all
    .filter(it => it.getBoundingClientRect().right > it.closest(".replica").getBoundingClientRect().right)
    .map(it => it.textContent)"""


@slow
def test_offsets_and_tables_can_be_read_at_1280(ui, play):
    ui.page.set_viewport_size({"width": 1280, "height": 720})
    ui.start_free_play(play.url)
    ui.type("load --stop writer; stall 3; load orders --count 1200 --acks 1; heal; wait healthy; retain orders")
    expect(ui.replica("orders-0", 3).locator(".offsets .end dd")).to_have_text(re.compile(r"12\d\d"))
    assert ui[".offsets dd, .standing span"].evaluate_all(CLIPPED) == []
    expect(ui.segments("orders-0", 3).first.locator("b")).to_be_in_viewport(ratio=0.9)
    output = ui.type("kafka-topics --describe --topic orders")
    assert ui["#terminal-log pre"].last.bounding_box()["height"] < 20 * len(output.splitlines())


@slow
def test_the_text_stays_where_the_reader_has_put_it(ui, play):
    ui.page.set_viewport_size({"width": 900, "height": 560})
    ui.page.goto(f"{play.url}{STORY}2")
    expect(ui["[aria-current=step]"]).to_contain_text("Six records")
    ui.page.evaluate("new Promise(requestAnimationFrame)")
    for place in "#story", "#terminal-log":
        assert ui[place].evaluate("it => it.scrollHeight - it.clientHeight") > 30
        ui[place].evaluate("it => new Promise(done => { it.onscroll = done; it.scrollTop = it.scrollTop ? 0 : 30 })")
    tops = ui["#story, #terminal-log"].evaluate_all("all => all.map(it => it.scrollTop)")
    ui.page.set_viewport_size({"width": 900, "height": 550})
    ui.click("Play")
    expect(ui["#terminal-log"]).to_contain_text("Three more orders")
    assert ui["#story, #terminal-log"].evaluate_all("all => all.map(it => it.scrollTop)") == tops


@slow
def test_autoplay_leaves_time_to_read(ui, play):
    ui.page.clock.install()
    ui.page.goto(f"{play.url}#scenario=shared-group-id&path=developer&step=2")
    words = len(ui["[aria-current=step] .text"].inner_text().split())
    ui.click("Step back")
    ui.page.clock.pause_at(ui.page.evaluate("Date.now()") / 1000 + 1)
    ui.click("Play")
    seconds = 0
    while "Step 3" not in ui["#clock"].inner_text():
        ui.page.clock.run_for(1000)
        seconds += 1
        assert seconds < 200
    assert words / seconds * 60 < 200
    expect(ui["#story footer a"]).to_have_attribute("href", "#scenario=hot-key&path=developer")


def test_a_click_on_the_next_step_asks_its_question(ui, play):
    ui.page.goto(f"{play.url}#scenario=crashed-consumer&step=1")
    ui.page.get_by_role("link", name="What happens next?").click()
    ui.click("When the session of second has timed out")
    expect(ui["[aria-current=step]"]).to_contain_text("You were right")
    expect(ui["#client-list li"].filter(has_text="second consumer")).to_contain_text("disconnected")


@slow
def test_the_page_is_truthful_beyond_its_limits(ui, play):
    ui.start_free_play(play.url)
    for _ in range(2):
        ui.type(f"echo {'x' * 40_000} | wc -c")
    expect(ui["#notice"]).to_contain_text("Save as scenario")
    ui.type("kafka-topics --create --topic aaa --partitions 1000 --replication-factor 1")
    expect(ui["#rest"]).to_contain_text("cannot be shown")
    expect(ui["#act"]).not_to_contain_text("(gone)")


TOO_SMALL = """all => all.filter(it => it.checkVisibility() && it.getBoundingClientRect().height < 40)
    .map(it => it.outerHTML)"""


@slow
def test_a_phone_hides_nothing_and_has_room_for_a_finger(ui, play):
    ui.page.set_viewport_size({"width": 390, "height": 640})
    ui.page.goto(f"{play.url}{STORY}4")
    expect(ui["[aria-current=step] .name"]).to_be_in_viewport()
    for part in "#controllers", "#terminal-log pre >> nth=-1", "#events", "#client-list":
        ui[part].scroll_into_view_if_needed()
        expect(ui[part]).to_be_in_viewport()
        expect(ui["#play"]).to_be_in_viewport(ratio=1)
    ui.click("Act", "tab")
    assert ui["button:not(.segment, .term), select, summary"].evaluate_all(TOO_SMALL) == []
    assert "Lifted" in ui.act("Heal all")
    assert ui.type("echo hello") == "hello"
    assert ui["html, #workspace"].evaluate_all("all => all.map(it => it.scrollWidth)") == [390, 390]
