"""The playground's time to be usable, a step back, and its frames while a client writes as fast as it can."""

import statistics
import subprocess
import tempfile
from pathlib import Path

from playwright.sync_api import Browser, Page

from harness.common import ROOT, TERCET
from harness.playground import Play, launch, serving
from harness.tercet import Tercet

RUNS, WATCH_MS = 5, 5000

# Each time ends in the task after a frame, when that frame has been painted.
USABLE = """
window.usable = new Promise(done => {
  const look = () => document.querySelector(".segment") ? setTimeout(() => done(performance.now())) : next();
  const next = () => requestAnimationFrame(look);
  next();
})"""
STEP_BACK = """() => new Promise(done => {
  const began = performance.now();
  document.getElementById("back").click();
  requestAnimationFrame(() => setTimeout(() => done(performance.now() - began)));
})"""
FRAMES = """ms => new Promise(done => {
  const times = [];
  const note = now => times.push(now) > 1 && now - times[0] > ms
    ? done(times.slice(1).map((time, index) => time - times[index]))
    : requestAnimationFrame(note);
  requestAnimationFrame(note);
})"""


def visit(browser: Browser, address: str) -> tuple[Page, float]:
    """A page with an empty cache, and when it first showed a segment."""
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.add_init_script(USABLE)
    page.goto(address)
    return page, page.evaluate("window.usable")


def row(name: str, times: list[float]) -> None:
    high = sorted(times)[int(len(times) * 0.95)]
    print(f"| {name} | {statistics.median(times):.0f} | {high:.0f} | {max(times):.0f} |")


def recording(browser: Browser) -> None:
    usable: list[float] = []
    back: list[float] = []
    with Play() as server:
        for _ in range(RUNS):
            page, ms = visit(browser, f"{server.url}#scenario=partition-on-disk&step=5")
            usable.append(ms)
            back += [page.evaluate(STEP_BACK) for _ in range(4)]
            page.close()
    row("A link to a step, until usable", usable)
    row("A step back", back)


def site(browser: Browser) -> None:
    with tempfile.TemporaryDirectory() as files, serving(Path(files)) as address:
        subprocess.run([ROOT / "deploy/site", files], check=True, stdout=subprocess.DEVNULL)
        largest = max(Path(files).glob("stories/*"), key=lambda it: it.stat().st_size).name.split(".")[0]
        for name, link in [
            ("the largest story", f"#scenario={largest}&step=2"),
            ("a story under another seed", "#scenario=partition-on-disk&seed=2&step=5"),
            ("free play", "#free"),
        ]:
            usable = []
            for _ in range(RUNS):
                page, ms = visit(browser, address + link)
                usable.append(ms)
                page.close()
            row(f"The static site, {name}, until usable", usable)


def live(browser: Browser, partitions: int) -> None:
    with Tercet() as cluster:
        small = ["--config", "segment.bytes=4194304", "--config", "retention.bytes=20000000"]
        cluster.run("topics", "--create", "--topic", "orders", "--partitions", partitions, *small)
        usable = []
        for _ in range(RUNS):
            page, ms = visit(browser, cluster.control)
            usable.append(ms)
            page.close()
        row(f"Live, {partitions} partitions, until usable", usable)
        page, _ = visit(browser, cluster.control)
        load = [str(TERCET), "--dir", str(cluster.dir), "load", "orders", "--count", "1000000000"]
        with subprocess.Popen(load, stdout=subprocess.DEVNULL) as writer:
            try:
                row(f"Live, {partitions} partitions, a frame under full load", page.evaluate(FRAMES, WATCH_MS))
                assert writer.poll() is None, "the writer ended early"
            finally:
                writer.kill()
        page.close()


def main() -> None:
    print("| Milliseconds | Median | 95th percentile | Worst |\n|---|---|---|---|")
    with launch("chromium") as browser:
        recording(browser)
        site(browser)
        for partitions in (3, 300):
            live(browser, partitions)


if __name__ == "__main__":
    main()
