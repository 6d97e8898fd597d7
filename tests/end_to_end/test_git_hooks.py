"""A command that a git hook runs leaves the user's commit, index and branch as they are."""

import shlex

import pytest

from scripts.scratch import BIN, git
from tests.packages import LightSubject

COMMANDS = pytest.mark.parametrize("command", ["mxbench run --quick HEAD~1^!", "asv run --quick HEAD~1^!"])


@pytest.fixture
def subject(tmp_path):
    """The build and the benchmark each write down their variables."""
    subject = LightSubject(tmp_path / "subject")
    subject.write("lib.py", "VALUE = 1\n")
    subject.write("notes.txt", "old\n")
    subject.set_up("lib")
    subject.configure(build_command=f"/bin/sh -c 'env > {tmp_path}/build.env'")
    subject.write(
        "benchmarks/spy.py", f"import os\ndef track_spy(): return os.system('env > {tmp_path}/benchmark.env')"
    )
    subject.write("notes.txt", "new\n")
    subject.commit("Change the notes")
    return subject


def write_hook(repository, name, command, before=""):
    program, *arguments = command.split()
    (hook := repository / "hooks" / name).parent.mkdir(exist_ok=True)
    hook.write_text(f"#!/bin/sh\n{before}\nexec {shlex.join([str(BIN / program), *arguments])}\n")
    hook.chmod(0o755)


def inherited(folder):
    local = git(folder, "rev-parse", "--local-env-vars").split()
    lines = [line for name in ("build.env", "benchmark.env") for line in (folder / name).read_text().splitlines()]
    return [line for line in lines if line.partition("=")[0] in local and not line.startswith("GIT_CONFIG_COUNT=")]


@COMMANDS
def test_a_commit_holds_what_the_user_changed(subject, tmp_path, command):
    write_hook(subject.path / ".git", "pre-commit", command)
    subject.write("lib.py", "VALUE = 2\n")
    git(subject.path, "commit", "--no-gpg-sign", "-am", "Change the value")
    assert git(subject.path, "diff", "--name-only", "HEAD~1", "HEAD") == "lib.py"
    assert git(subject.path, "show", "HEAD:lib.py") == "VALUE = 2"
    assert not git(subject.path, "status", "--porcelain", "--untracked-files=no") and not inherited(tmp_path)


@COMMANDS
def test_a_push_from_a_worktree_stays_on_its_branch(subject, tmp_path, command):
    git(tmp_path, "init", "-q", "--bare", "remote")
    git(subject.path, "worktree", "add", "-q", "-b", "topic", str(tree := tmp_path / "tree"))
    write_hook(subject.path / ".git", "pre-push", command)
    git(tree, "push", str(tmp_path / "remote"), "topic")
    assert git(tree, "branch", "--show-current") == "topic"
    assert not git(tree, "status", "--porcelain", "--untracked-files=no") and not inherited(tmp_path)


def test_a_server_measures_another_repository_while_it_receives(subject, tmp_path):
    git(tmp_path, "init", "-q", "--bare", "remote")
    write_hook(tmp_path / "remote", "pre-receive", "mxbench run --quick", f"cd {shlex.quote(str(subject.path))}")
    git(subject.path, "push", str(tmp_path / "remote"), "main")
    assert not inherited(tmp_path)


def test_the_build_of_a_shallow_clones_working_tree_can_read_its_commit(subject, tmp_path):
    git(tmp_path, "clone", "-q", "--depth=1", subject.path.as_uri(), "shallow")
    subject.path = tmp_path / "shallow"
    subject.configure(build_command=f"/bin/sh -c 'git show HEAD:lib.py && env > {tmp_path}/build.env'")
    subject.write("lib.py", "VALUE = 3\n")
    assert subject.values("--working-tree")["lib"] == [3] and not inherited(tmp_path)
