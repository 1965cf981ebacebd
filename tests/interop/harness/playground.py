"""Browsers, `tercet play`, a static host, and the playground as a user handles it."""

import contextlib
import json
import shutil
import subprocess
import threading
from collections.abc import Iterator
from functools import partial
from http.client import HTTPConnection
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Literal, Self

from playwright.sync_api import Browser, Locator, Page, expect, sync_playwright

from .common import TERCET, TOOLS

Role = Literal["button", "link", "tab"]


@contextlib.contextmanager
def launch(name: Literal["chromium", "firefox"]) -> Iterator[Browser]:
    path = shutil.which(name) or shutil.which(f"{name}-esr")
    assert path, f"{name} is not on PATH: run tests/interop/install --all"
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        if name == "firefox":
            yield playwright.firefox.launch(executable_path=path, channel="moz-firefox")
        else:
            yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


@contextlib.contextmanager
def serving(directory: Path) -> Iterator[str]:
    """A plain file server's address."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=str(directory))) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


class Play:
    """A running `tercet play`."""

    def __init__(self, *words: object, port: int | None = 0, program: Path = TERCET) -> None:
        flags = ["--json"] if port is None else ["--json", "--port", str(port)]
        command = [str(word) for word in (program, "play", *words, *flags)]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.process.stdout
        self.url: str = json.loads(self.process.stdout.readline())["url"].split("#")[0].rstrip("/") + "/"
        self.port = int(self.url.rstrip("/").rsplit(":", 1)[1])

    def get(self, path: str) -> bytes:
        with contextlib.closing(HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request("GET", f"/{path}")
            return connection.getresponse().read()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.communicate()


class Playground:
    """A page, with every error that it has logged and every request that it has made."""

    def __init__(self, page: Page) -> None:
        self.page = page
        self.errors: list[str] = []
        self.requests: list[str] = []
        page.on("console", lambda message: self.errors.append(message.text) if message.type == "error" else None)
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("request", lambda request: self.requests.append(request.url))

    def __getitem__(self, selector: str) -> Locator:
        return self.page.locator(selector)

    def excuse(self, text: str) -> None:
        """Chromium logs each request that fails, even one that the page expects to."""
        self.errors = [error for error in self.errors if text not in error]

    def click(self, name: str, role: Role = "button") -> None:
        self.page.get_by_role(role, name=name, exact=True).click()

    def fill(self, label: str, text: str) -> None:
        self.page.get_by_label(label, exact=True).fill(text)

    def replica(self, partition: str, broker: int) -> Locator:
        return self.page.get_by_role("group", name=f"{partition} on broker-{broker}", exact=True)

    def segments(self, partition: str, broker: int) -> Locator:
        return self.replica(partition, broker).get_by_role("button")

    def tab_to(self, target: Locator) -> None:
        for _ in range(80):
            self.page.keyboard.press("Tab")
            if target.evaluate("it => it === document.activeElement"):
                return
        raise AssertionError(f"Tab never reaches {target}")

    def start_free_play(self, address: str) -> None:
        self.page.goto(f"{address}#free")
        expect(self["#terminal-log .entry:not(.running) .command"]).to_have_count(3)

    def barriers(self) -> list[Any]:
        """What axe finds that is serious or critical. A segment that is fading away is waited for."""
        expect(self[".segment[inert]"]).to_have_count(0)
        self.page.evaluate((TOOLS / "web/node_modules/axe-core/axe.min.js").read_text())
        found = self.page.evaluate("axe.run({preload: false}).then(it => it.violations)")
        serious = [it for it in found if it["impact"] in ("serious", "critical")]
        return [(it["id"], node["html"][:200], node["failureSummary"]) for it in serious for node in it["nodes"][:3]]

    def type(self, line: str) -> str:
        """Runs a line in the terminal, and returns its output."""
        self["#line"].fill(line)
        count = self["#terminal-log .command"].count()
        self["#line"].press("Enter")
        return self._output("#terminal-log", count)

    def act(self, button: str) -> str:
        """Clicks an action, and returns the command that it ran with its output."""
        count = self["#action-log .command"].count()
        self.click(button)
        self._output("#action-log", count)
        return self["#action-log .entry"].last.inner_text()

    def _output(self, log: str, index: int) -> str:
        entry = self[f"{log} .entry:has(.command)"].nth(index)
        expect(entry).to_have_class("entry")
        return entry.inner_text().partition(entry.locator(".command").inner_text())[2].strip()
