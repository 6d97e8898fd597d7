"""These tests run the real commands, so each is slow unless it is one of the few that are marked quick."""

from pathlib import Path

import pytest

from tests.browsing import browser, downloads, visit  # noqa: F401


@pytest.hookimpl(tryfirst=True)  # before -m chooses
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent == Path(__file__).parent and not item.get_closest_marker("quick"):
            item.add_marker(pytest.mark.slow)
