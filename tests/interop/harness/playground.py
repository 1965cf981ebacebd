"""Chromium, `tercet play`, and the playground as a user handles it."""

import contextlib
import json
import shutil
import subprocess
from collections.abc import Iterator
from http.client import HTTPConnection
from pathlib import Path
from typing import Literal, Self

from playwright.sync_api import Browser, Locator, Page, expect, sync_playwright

from .common import TERCET

Role = Literal["button", "link", "tab"]


@contextlib.contextmanager
def chromium() -> Iterator[Browser]:
    path = shutil.which("chromium")
    assert path, "chromium is not on PATH: run tests/interop/install"
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


class Play:
    """A running `tercet play`."""

    def __init__(self, *words: object, port: int = 0, program: Path = TERCET) -> None:
        command = [str(word) for word in (program, "play", *words, "--port", port, "--json")]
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
