"""Reports in a real browser."""

import base64
import os
import shutil

import pytest

from tests.reports.conftest import RESPONSE

# The labels of a figure that leave it or touch each other.
MISPLACED = """() => {
    const frame = document.querySelector("svg").getBoundingClientRect();
    const boxes = [...document.querySelectorAll("text")]
        .map(t => [t.textContent, t.getBoundingClientRect()]);
    const outside = b => b.left < frame.left - 1 || b.right > frame.right + 1
        || b.top < frame.top - 2 || b.bottom > frame.bottom + 2;
    const touch = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 3
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 3;
    return boxes
        .filter(([, a]) => outside(a) || boxes.some(([, b]) => a !== b && touch(a, b)))
        .map(([text]) => text);
}"""


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.mark.parametrize("width", [1280, 360])
def test_a_report_opens_offline_and_fits_the_screen(browser, awkward_report, width):
    page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda complaint: complaints.append(complaint))
    page.goto(awkward_report.as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [awkward_report.as_uri()]
    assert complaints == []
    assert RESPONSE in page.inner_text("h1")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    images = page.evaluate("[...document.images].map(i => [i.alt, i.width, i.naturalWidth])")
    assert len(images) > 25
    # Each has loaded, and is not shrunk so far that its 11-pixel labels fall below 9.
    assert [alt for alt, shown, natural in images if not (alt and shown > 0.82 * natural > 0)] == []


def test_no_label_is_clipped_or_overlaps(browser, awkward_report):
    page = browser.new_page(offline=True)
    page.goto(awkward_report.as_uri())
    sources = page.evaluate(
        "[...document.querySelectorAll('img, source')].map(i => i.src || i.srcset)"
    )
    page, misplaced = browser.new_page(offline=True), []
    for source in sources:
        page.set_content(base64.b64decode(source.partition(",")[2]).decode())
        assert page.locator("text").count() > 1
        misplaced += page.evaluate(MISPLACED)
    assert misplaced == []
