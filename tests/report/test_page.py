"""The HTML report, in a real browser."""

import pytest

from jetprov.report.formats.html import render
from tests.report.browser import Browser
from tests.report.fleets import fleet, nights_before, saying

NAMES = "#matrix tbody th"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def show(browser, tmp_path):
    """Whatever the test does, the page must raise nothing, break no policy and fetch nothing."""
    page = tmp_path / "report.html"

    def show(report, earlier=()):
        page.write_text(render(report, list(earlier)), encoding="utf-8")
        browser.open(page)

    yield show
    assert browser.happened("Runtime.exceptionThrown", "Log.entryAdded") == []
    fetched = {request["request"]["url"] for request in browser.happened("Network.requestWillBeSent")}
    assert fetched - {"data:,"} == {page.as_uri()}


def test_filters_diffs_and_plots(browser, show):
    report = fleet(20)
    show(report, nights_before(report, 7))
    assert browser.texts(NAMES)[:5] == ["cam-004", "cam-001", "cam-002", "cam-003", "cam-000"]
    assert browser.texts("#plots figcaption")[0] == "speed latency · 20 boards · 1 failing · limit 12"

    browser.click("#statuses button", "drifted")
    assert browser.texts(NAMES) == ["cam-004", "cam-001", "cam-002"]
    browser.click("#news")
    assert browser.texts(NAMES) == ["cam-001"]
    browser.click("#news")
    browser.click("#matrix thead button", "throttling")
    assert browser.texts(NAMES) == ["cam-004"]
    browser.click("#check-filter")

    browser.click("summary", "app.conf")
    browser.click("#troubles .names button", "cam-002")
    assert browser.texts("#board .diff .passed")[-1] == "+batch = 1"
    assert len(browser.texts("#board figure:first-child circle")) == 8
    browser.click("#board button", "Close")

    browser.click("#statuses button", "drifted")
    browser.click("#search")
    browser.call("Input.insertText", text="orin NX cam-01")
    assert browser.texts(NAMES) == [f"cam-01{digit}" for digit in range(10)]


def test_500_boards(browser, show):
    report = fleet(500)
    show(report, nights_before(report, 3))
    assert browser.texts("#statuses button") == ["75 drifted", "25 unreachable", "400 ok"]
    assert len(browser.texts(NAMES)) == 500
    assert len(browser.texts("#matrix .cell.failed")) == 75
    assert len(browser.texts("#troubles summary")) == 7


def test_hostile_text_is_shown_as_text(browser, show):
    text = "</script><img src=x onerror=alert(1)><!--<script>${alert(2)}\"'"
    show(saying(text))
    browser.click("summary")
    browser.click(NAMES)
    assert browser.texts(NAMES) == [text]
    assert text in browser.texts("#board dd")
    assert browser.evaluate("[document.images.length, document.scripts.length]") == [0, 2]


def test_an_empty_shard(browser, show):
    show(fleet(0))
    assert browser.texts("#troubles") == ["No board to show."]
