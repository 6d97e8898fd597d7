"""Headless browsers with no network, for the tests and for measuring the dashboard."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

# Each is looked for under these names, after the path in the variable of its own name, such as CHROMIUM.
BROWSERS = {
    "chromium": ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable"),
    "firefox": ("firefox", "firefox-esr"),
}
# Any name but the loopback address fails to resolve, so not even the browser's own requests leave the machine.
FLAGS = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
PREFERENCES: dict[str, str | float | bool] = {"network.dns.disabled": True}


def find_browser(kind: str) -> str | None:
    return next(filter(None, map(shutil.which, [os.environ.get(kind.upper(), ""), *BROWSERS[kind]])), None)


@contextlib.contextmanager
def open_browser(kind: str = "chromium", downloads: Path | None = None) -> Iterator[Browser]:
    with sync_playwright() as playwright:
        path = find_browser(kind)
        if kind == "firefox":  # this channel drives a stock Firefox, through WebDriver BiDi
            yield playwright.firefox.launch(
                channel="moz-firefox", executable_path=path, firefox_user_prefs=PREFERENCES, downloads_path=downloads
            )
        else:
            yield playwright.chromium.launch(executable_path=path, args=FLAGS, downloads_path=downloads)
