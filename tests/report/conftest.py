"""Opens reports from files, in headless Chromium with no network."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from bot.report.html.page import render_html
from tests.builders import comparison
from tests.report.pages import small_runs, wait_until_drawn

CHROMIUM_FLAGS = [
    *["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"],
    *["--disable-component-update", "--disable-sync"],
]


@pytest.fixture(scope="module")
def context():
    chromium = shutil.which("chromium")
    if not chromium:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("the report's browser tests need `chromium` on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
        yield browser.new_context(offline=True, permissions=["clipboard-read", "clipboard-write"])


@pytest.fixture
def visit(context):
    """Opens an address in a new tab. Any error, breach of policy, dialog or request fails."""
    pages, faults = [], []

    def open_address(address, width=1280):
        pages.append(page := context.new_page())
        for event in ("pageerror", "console", "dialog"):
            page.on(event, lambda fault: faults.append(fault))
        file = address.partition("#")[0]
        page.on("request", lambda each: each.url.partition("#")[0] == file or faults.append(each))
        page.set_viewport_size({"width": width, "height": 720})
        page.goto(address)
        return wait_until_drawn(page)

    yield open_address
    for page in pages:
        page.close()
    assert faults == []


@pytest.fixture
def show(visit, tmp_path):
    def open_report(base, head, fragment="", width=1280):
        file = tmp_path / "report.html"
        file.write_text(render_html(comparison(base, head)), encoding="utf-8")
        return visit(file.as_uri() + (f"#{fragment}" if fragment else ""), width)

    return open_report


@pytest.fixture
def page(show):
    return show(*small_runs())
