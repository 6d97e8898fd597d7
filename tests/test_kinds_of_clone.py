"""Partial, moved and foreign clones, and those in which git changes files as it checks them out."""

import pytest

from scripts.scratch import git

from .packages import LightSubject


@pytest.fixture
def subject(tmp_path):
    subject = LightSubject(tmp_path / "origin")
    subject.write("lib.py", "VALUE = 1\n")
    subject.first = subject.set_up("lib")
    subject.write("lib.py", "VALUE = 2\n")
    subject.commit("Change the value")
    return subject


@pytest.mark.parametrize("left_out", ["blob:none", "tree:0"])
def test_a_partial_clone_fetches_an_older_commits_files(subject, tmp_path, monkeypatch, left_out):
    monkeypatch.delenv("GIT_NO_LAZY_FETCH", raising=False)
    origin = subject.path
    git(origin, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "-q", f"--filter={left_out}", origin.as_uri(), "partial")
    subject.path = tmp_path / "partial"
    origin.rename(tmp_path / "away")
    assert "could not fetch" in subject.mxbench("run", "HEAD~1^!", status=2).stderr and not subject.paths()
    (tmp_path / "away").rename(origin)
    assert subject.values("HEAD~1^!") == {"lib": [1]}
