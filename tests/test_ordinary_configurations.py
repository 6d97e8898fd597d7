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


@pytest.mark.parametrize(("kind", "remedy"), [("rattler", "pip install py-rattler"), ("mamba", '"rattler" and "conda"')])
def test_a_kind_of_environment_that_asv_cannot_load_gets_its_remedy(subject, kind, remedy):
    subject.set_up("lib", is_light=False)
    subject.configure(environment_type=kind, conda_channels=["conda-forge"])
    assert remedy in subject.mxbench("list", status=2).stderr
