"""Opening the dashboard in each browser, and reading its pages."""

import os
from urllib.parse import urlencode

import pytest

from scripts.browser import find_browser, open_browser

PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True}


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module", params=["chromium", pytest.param("firefox", marks=pytest.mark.slow)])
def browser(request, downloads):
    if not find_browser(request.param):
        assert not os.environ.get("CI"), f"CI must install {request.param}"
        pytest.skip(f"this test needs {request.param}: install it, or set {request.param.upper()} to its path")
    with open_browser(request.param, downloads) as opened:
        yield opened


@pytest.fixture
def visit(browser):
    """Opens a view. Afterwards, no page may have logged an error, left its folder or run a user's script."""
    faults, pages = [], []

    def visit(page_path, context=None, /, **state):
        url = page_path if isinstance(page_path, str) else page_path.as_uri()
        page = browser.new_page(offline=url.startswith("file:"), **(context or {}))
        pages.append(page)
        page.set_default_timeout(120_000)  # Plotly loads slowly on busy cores
        page.on(
            "console",
            lambda message: message.type == "error" and "ERR_FILE" not in message.text and faults.append(message.text),
        )
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on(
            "request", lambda r: r.url.startswith((url.rpartition("/")[0], "data:", "blob:")) or faults.append(r.url)
        )
        page.goto(f"{url}#{urlencode(state)}")
        page.wait_for_selector("main[data-view]")
        return page

    yield visit
    for page in pages:
        faults += ["a user's text became markup"] * page.evaluate(
            "+!!(window.hacked || document.querySelector('main img, main script, svg a'))"
        )
        page.close()
    assert not faults, faults


def traces(page):
    return {trace["name"]: trace for trace in page.evaluate("document.querySelector('.chart').data")}


def rows(page):
    """Of the first table, each as its cells' texts by heading."""
    cells = "row => Object.fromEntries([...row.cells].map(cell => [cell.dataset.heading, cell.innerText]))"
    return page.locator("table").first.locator("tbody tr").evaluate_all(f"rows => rows.map({cells})")


def after(page, action, *arguments):
    """Does something that leads to another page, and waits for that."""
    page.evaluate("window.before = document.querySelector('main')")
    action(*arguments)
    page.wait_for_selector("main[data-view]")
    while page.evaluate("(document.querySelector('main[data-view]') ?? before) === before"):
        page.wait_for_timeout(20)
    return page


def downloaded(page, selector, folder):
    """Clicks, and waits for the file itself, since Firefox sends no event for the download of a blob."""
    before = set(folder.iterdir())
    page.click(selector)
    for _ in range(600):
        new = list(set(folder.iterdir()) - before)
        if len(new) == 1 and new[0].suffix not in (".part", ".crdownload") and new[0].stat().st_size:
            return new[0]
        page.wait_for_timeout(100)
    pytest.fail("nothing was downloaded")


def menu(page, name):
    return page.input_value(f"select[name={name}]")
