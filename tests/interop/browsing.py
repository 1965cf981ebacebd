"""What the tests of the playground share. Any error on the browser's console fails a test."""

import pytest

from harness.playground import Play, Playground, launch

STORY = "#scenario=partition-on-disk&seed=1&step="


@pytest.fixture(scope="module")
def browser():
    with launch("chromium") as browser:
        yield browser


@pytest.fixture(scope="module")
def play():
    with Play() as server:
        yield server


@pytest.fixture
def ui(browser):
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        playground = Playground(context.new_page())
        yield playground
        # Leaving closes the page's session.
        playground.page.goto("about:blank")
    assert playground.errors == []


@pytest.fixture
def live(tercet, ui):
    """The page leaves before the cluster does."""
    yield tercet
    ui.page.goto("about:blank")
