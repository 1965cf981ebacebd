"""The static site, from a plain file server and under a sub-path, with its content security policy."""

import gzip
import json
import re
import subprocess
import tempfile
from pathlib import Path

import pytest
from playwright.sync_api import expect

from browsing import STORY
from harness.common import ROOT, TERCET, run
from harness.playground import Playground, launch, serving

pytestmark = pytest.mark.slow
SIZES = [(390, 844), (1280, 720), (1920, 1080)]


@pytest.fixture(scope="module")
def files():
    with tempfile.TemporaryDirectory(prefix="tercet site ") as root:
        subprocess.run([ROOT / "deploy/site", f"{root}/learn/kafka"], check=True)
        yield Path(root, "learn/kafka")


@pytest.fixture(scope="module")
def site(files):
    with serving(files.parent.parent) as address:
        yield f"{address}learn/kafka/"


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request):
    with launch(request.param) as browser:
        yield browser


def transcript(played):
    return [(step["title"], step["at_ms"], step["lines"]) for step in played["steps"]]


def test_every_story_has_the_transcript_of_the_native_binary(files):
    names = [it["name"] for it in json.loads(run(TERCET, "scenarios", "--json").stdout)["scenarios"]]
    assert len(names) >= 75
    for name in names:
        recorded = json.loads(gzip.decompress((files / f"stories/{name}.json.gzipped").read_bytes()))
        assert transcript(recorded) == transcript(json.loads(run(TERCET, "run", name, "--json").stdout)), name


def test_the_largest_visit_downloads_at_most_4_mb(files):
    page = [it for it in [*files.iterdir(), *files.glob("site/*")] if it.is_file()]
    story = max(it.stat().st_size for it in files.glob("stories/*"))
    assert sum(it.stat().st_size for it in page) + story <= 4_000_000


def test_the_manual_has_no_broken_link(files):
    for page in files.glob("manual/*.html"):
        for path, anchor in re.findall(r'(?:href|src)="(?!https?:|data:)([^"#]*)#?([^"]*)"', page.read_text()):
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or f'id="{anchor}"' in target.read_text()), (page, path, anchor)


def test_a_directory_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "index.html").write_text("mine")
    assert b"holds other files" in run(ROOT / "deploy/site", tmp_path, check=False).stderr
    assert (tmp_path / "index.html").read_text() == "mine"


def test_another_seed_is_played_in_the_browser_as_natively(ui, site):
    ui.page.goto(f"{site}#scenario=two-leaders&seed=7&step=5")
    played = json.loads(run(TERCET, "run", "two-leaders", "--seed=7", "--json").stdout)
    outputs = [line["output"] for step in played["steps"] for line in step["lines"]]
    expect(ui["#terminal-log pre"]).to_have_count(len(outputs))
    assert ui["#terminal-log pre"].all_text_contents() == outputs
    assert all(url.startswith((site, "data:")) for url in ui.requests)


def test_a_link_leads_another_reader_to_the_same_cluster(ui, site, browser):
    ui.start_free_play(site)
    for codec in "gzip", "lz4", "zstd", "snappy":
        assert ui.type(f"echo hi | kafka-console-producer --topic orders --sync --compression-codec {codec}") == ""
    ui.type("kill leader:orders-0; wait leader orders-0 --not 1; load --stop writer; cksum orders-0/*.log; events")
    ui.click("Share")
    with browser.new_context() as context:
        other = Playground(context.new_page())
        other.page.goto(ui.page.get_by_label("Link to this cluster").input_value())
        expect(other["#terminal-log .entry:not(.running) .command"]).to_have_count(8)
        assert other["#terminal-log"].text_content() == ui["#terminal-log"].text_content()
        assert other.errors == []


def test_an_embedded_story_is_taken_over(ui, site, tmp_path):
    ui.page.goto(f"{site}{STORY}4")
    ui.click("Share")
    (tmp_path / "index.html").write_text(
        '<!doctype html><link rel="icon" href="data:,">' + ui.page.get_by_label("Snippet to embed").input_value()
    )
    with serving(tmp_path) as blog:
        ui.page.goto(blog)
        frame = ui.page.frame_locator("iframe")
        frame.get_by_role("button", name="Heal stall broker-3").click()
        expect(frame.get_by_role("group", name="orders-0 on broker-3")).to_contain_text("✓ in ISR")


@pytest.mark.parametrize(("width", "height"), SIZES)
def test_the_keyboard_leads_through_a_story_with_no_barrier(ui, site, width, height):
    keys = ui.page.keyboard

    def press(role, name):
        ui.tab_to(ui.page.get_by_role(role, name=name).first)
        keys.press("Enter")

    def check(selector, text):
        expect(ui[selector]).to_contain_text(text)
        assert ui.barriers() == []
        assert ui.page.evaluate("document.documentElement.scrollWidth") <= width

    ui.page.set_viewport_size({"width": width, "height": height})
    ui.page.goto(site)
    check("#catalogue", "Choose a path")
    press("link", "For developers")
    check("#catalogue ol", "acks=1, and")
    press("link", "acks=1, and")
    press("button", "Step forward")
    check("#clock", "Step 1")
    while not ui["fieldset"].count():
        keys.press("Enter")
    check("fieldset", "What does the controller do?")
    press("button", "It elects a follower, which lacks them")
    check("[aria-current=step]", "You were right")
    ui.tab_to(ui["#picture"])
    keys.press("ArrowRight")
    keys.press("Enter")
    check("dialog", "order-3")
    keys.press("Escape")
    press("button", "Take over")
    keys.type("heal; load orders --group billing --background reader; wait group billing --members 1\n")
    check("#client-list", "reader orders-0")
    ui.page.goto(f"{site}manual/testing.html")
    check("main", "fixture")


def test_the_dark_theme_has_no_barrier_either(ui, site):
    ui.page.emulate_media(color_scheme="dark", reduced_motion="reduce")
    for link in "hot-key&step=3", "commit-below-min-isr&step=3", "zone-outage&step=2":
        ui.page.goto("about:blank")
        ui.page.goto(f"{site}#scenario={link}")
        ui.click("Requests", "tab")
        expect(ui["#request-list li"].first).to_be_attached()
        assert ui.barriers() == []
