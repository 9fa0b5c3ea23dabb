import os
import shutil
from datetime import UTC

import pytest
from playwright.sync_api import sync_playwright

from streamadj.engine import Engine
from streamadj.records.columns import Columns
from streamadj.records.parse import parse_dicts
from streamadj.report.recorder import Recorder
from streamadj.settings import Settings


@pytest.fixture(scope="session")
def replay():
    """Streams rows through a new engine, and gives what was recorded."""

    def run(rows, zone=UTC, **settings):
        settings = Settings.parse({"confounders": ["governing"], "table_mb": 1, "window": 100, **settings})
        recorder = Recorder(Engine(settings), zone)
        inputs = {name: getattr(settings, name) for name in ("confounders", "suggestions", "model_per")}
        recorder.replay(parse_dicts(rows, Columns(label="party", **inputs)).batch)
        return recorder

    return run


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not path:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def show(browser):
    """Opens a file offline. It must ask for nothing else, and raise no error or dialog."""
    context, trouble = browser.new_context(offline=True, bypass_csp=True), []

    def show(path):
        page = context.new_page()
        page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))
        for kind in ("console", "pageerror", "dialog"):
            page.on(kind, lambda event: trouble.append(event))
        page.goto(path.as_uri())
        return page

    yield show
    context.close()
    assert not trouble
