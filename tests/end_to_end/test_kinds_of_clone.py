"""Partial, moved and foreign clones, and those in which git changes files as it checks them out."""

import os
import shutil
import sys

import pytest

from scripts.scratch import git
from tests.packages import LightSubject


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


def test_a_subfolder_of_another_users_repository_gets_gits_own_remedy(subject):
    subject.write("inner/model.py", "")
    subject.commit("Add a folder")
    subject.path /= "inner"
    unsafe = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_COUNT": "0"}
    assert "safe.directory" in subject.mxbench("init", status=2, GIT_TEST_ASSUME_DIFFERENT_OWNER="1", **unsafe).stderr


def test_another_commits_file_is_noticed_whatever_its_line_ends(subject):
    subject.write(".gitattributes", "*.py text eol=crlf\n")
    subject.commit("Check out with CRLF")
    site = f"{{env_dir}}/lib/python3.{sys.version_info.minor}/site-packages"
    subject.configure(install_command=f"return-code=any /bin/cp --no-clobber lib.py {site}")
    assert subject.values() == {"lib": [2]}
    subject.write("lib.py", "VALUE = 3\n")
    subject.commit("Change the value again")
    assert "another commit's version" in subject.mxbench("run", "--quick", status=2).stderr


def test_workloads_come_with_their_submodules_and_through_gits_filters(scratch, tmp_path):
    inner = LightSubject(tmp_path / "inner")
    inner.write("__init__.py", "VALUE = 40\n")
    inner.commit("Start")
    git(
        scratch.path,
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        "-q",
        str(inner.path),
        "bench_models/inner",
    )
    for step, script in (("clean", "s/2/POINTER/"), ("smudge", "s/POINTER/2/")):  # as Git LFS does
        git(scratch.path, "config", f"filter.large.{step}", f"sed {script}")
    LightSubject.write(scratch, ".gitattributes", "large.py filter=large\n")
    LightSubject.write(scratch, "bench_models/large.py", "VALUE = 2\n")
    LightSubject.write(scratch, "benchmarks/b.py", "def track_sum():\n    from bench_models import inner, large\n    return inner.VALUE + large.VALUE\n")  # fmt: skip
    scratch.commit("Add them")
    assert LightSubject.values(scratch, "-b", "track_sum") == {"sum": [42]}


def test_a_project_that_was_moved_or_copied_runs_its_own_code(subject, tmp_path):
    assert subject.values() == {"lib": [2]}
    subject.path = subject.path.rename(tmp_path / "moved")
    assert subject.values() == {"lib": [2]}
    subject.path = shutil.copytree(subject.path, tmp_path / "copied", symlinks=True)
    assert subject.values() == {"lib": [2]}
    (script,) = subject.path.glob(".asv/env/*/bin/activate")
    assert str(subject.path) in script.read_text()
