"""Configurations that asv takes work as they are, or the message says what is missing."""

import pytest

from .packages import LightSubject


@pytest.fixture
def subject(tmp_path):
    return LightSubject(tmp_path / "my repo")


def test_a_key_that_asv_ignores_is_named_once_and_stops_nothing(scratch):
    LightSubject.configure(scratch, regression_thresholds={}, colour="blue", **{"//": "a comment"})
    done = scratch.mxbench("list", "-b", "toy")
    assert "toy.forward" in done.stdout and done.stderr.count("means nothing") == 2
    assert '"colour"' in done.stderr and 'Did you mean "regressions_thresholds"?' in done.stderr
