"""What the workflows do around mxbench, for which a script stands in here. test_github.py has the real one."""

import copy
import re
import shutil

import pytest

from scripts.scratch import commit, git
from tests.runner import TOKEN, Runner
from tests.subjects import Subject

# It stores a file named after the commit, records what a build would see, and then does what a test adds.
MXBENCH = """#!/bin/bash
case $1 in
  report) mkdir "$3" && ls results > "$3/index.html"; exit ;;
  confirm) exit ;;
  run) mkdir -p results/m && echo "${VALUE:-1}" > "results/m/$(git rev-parse HEAD).json" ;;
  gate) echo "A table" > "$RUNNER_TEMP/mxbench/gate.md" ;;
esac
{ env; cat .git/config; } > "$RUNNER_TOOL_CACHE/../seen"
eval "$THEN"
"""


@pytest.fixture(scope="module")
def initialised(tmp_path_factory):
    subject = Subject(tmp_path_factory.mktemp("workflows") / "origin")
    subject.commit_factor(1, "Start")
    subject.mxbench("init", "--github")
    return subject


@pytest.fixture
def subject(initialised, tmp_path):
    subject = copy.copy(initialised)
    subject.path = shutil.copytree(initialised.path, tmp_path / "origin")
    subject.start_commit = git(subject.path, "rev-parse", "HEAD")
    subject.main = commit(subject.path, "Add the workflows")
    return subject


@pytest.fixture
def runner(subject, tmp_path):
    runner = Runner(tmp_path / "runner", subject.path)
    runner.add_program("mxbench", MXBENCH)
    runner.add_program("sleep", "#!/bin/sh\n")
    return runner


def stored(subject):
    return git(subject.path, "ls-tree", "-r", "--name-only", "mxbench-results").split()


def seen(runner):
    return (runner.folder / "seen").read_text()


@pytest.mark.parametrize(
    ("is_private", "site_is_public", "consent", "is_published"),
    [("false", "true", "false", True), ("true", "true", "false", False), ("true", "", "false", False), ("", "", "false", False),
     ("true", "false", "false", True), ("true", "true", "true", True)],
    ids=["public", "private", "private with no site", "no answer", "private site", "by consent"],
)  # fmt: skip
def test_a_dashboard_reaches_only_those_who_can_read_the_repository(
    subject, runner, is_private, site_is_public, consent, is_published
):
    runner.repository = {"STAND_IN_PRIVATE": is_private, "STAND_IN_PUBLIC_SITE": site_is_public}
    runner.run("nightly", subject.main, environ={"MXBENCH_CI_PUBLISH_TO_EVERYONE": consent} if is_published else {})
    assert not runner.has_failed and stored(subject) == [f"m/{subject.main}.json"], runner.log
    assert (runner.folder / "site/index.html").exists() == is_published
    assert ("is not published" in runner.summary) != is_published and list(runner.folder.glob("artifacts/*/index.html"))


@pytest.mark.parametrize("workflow", ["nightly", "gate"])
def test_builds_and_benchmarks_get_no_token_and_keep_the_runners_own_variables(subject, runner, workflow, monkeypatch):
    names = "DEVICE", "FLAGS", "HEAD", "BASE", "BRANCH", "RESULTS", "DIRECTORY", "MINUTES"
    for name in names:
        monkeypatch.setenv(name, "ours")
    runner.run(workflow, commit(subject.path, "Nothing"), subject.main)
    assert not runner.has_failed, runner.log
    assert TOKEN not in seen(runner) and {f"{name}=ours" for name in names} <= {*seen(runner).splitlines()}


def test_what_a_pull_request_installs_does_not_reach_the_nightly_run(subject, runner, monkeypatch):
    for name in ("UV_CACHE_DIR", "PIP_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)
    head = commit(subject.path, "Nothing")
    for workflow, then in (
        ("gate", "touch .asv/theirs"),
        ("nightly", "[ ! -e .asv/theirs ] && touch .asv/ours"),
        ("gate", "[ -e .asv/theirs ] && [ ! -e .asv/ours ]"),
        ("nightly", "[ -e .asv/ours ]"),
    ):
        assert not runner.run(workflow, head, subject.main, {"THEN": then}).has_failed, (then, runner.log)
        assert (f"UV_CACHE_DIR={runner.folder}/tools/" in seen(runner)) == (workflow == "nightly")


@pytest.mark.parametrize(
    ("then", "failed"),
    [("touch $RUNNER_TEMP/cancel; exit 130", ["measure"]), ("exit 124", ["measure"]), ("exit 3", [])],
    ids=["cancelled", "out of time", "cases are left"],
)  # fmt: skip
def test_a_night_that_ends_early_is_stored(subject, runner, then, failed):
    runner.run("nightly", subject.main, environ={"THEN": then})
    assert runner.failed_jobs == failed and stored(subject) == [f"m/{subject.main}.json"], runner.log


def test_results_join_those_that_were_pushed_during_the_night(subject, runner, tmp_path):
    runner.run("nightly", subject.main, environ={"THEN": "echo 1 > results/m/old"})
    git(tmp_path, "clone", "-q", "--branch=mxbench-results", str(subject.path), "other")
    (tmp_path / "other/theirs.json").write_text("1")
    (tmp_path / f"other/m/{subject.main}.json").write_text("corrected")
    commit(tmp_path / "other", "Add another machine")
    head = commit(subject.path, "Nothing")
    runner.run("nightly", head, environ={"THEN": f"mv results/m/old results/m/new; git -C '{tmp_path}/other' push -q"})
    assert not runner.has_failed, runner.log
    assert {*stored(subject)} == {f"m/{subject.main}.json", f"m/{head}.json", "m/new", "theirs.json"}
    assert git(subject.path, "show", f"mxbench-results:m/{subject.main}.json") == "corrected"


def test_a_refused_push_is_tried_again_and_can_be_made_up_for(subject, runner):
    hook = subject.path / ".git/hooks/pre-receive"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    runner.run("nightly", subject.main)
    assert runner.failed_jobs == ["store"] and "was refused" in runner.summary, runner.log
    hook.write_text('#!/bin/sh\nrm "$0"; exit 1\n')
    assert not runner.run_again("store").has_failed and stored(subject) == [f"m/{subject.main}.json"], runner.log


def test_a_failed_night_can_be_run_again(subject, runner):
    environ = {"THEN": "exit 1"}
    runner.run("nightly", subject.main, environ=environ)
    environ.update(THEN="", VALUE="2")
    shutil.rmtree(runner.folder / "site")
    runner.run_again()
    assert not runner.has_failed and (runner.folder / "site/index.html").exists(), runner.log
    assert git(subject.path, "show", f"mxbench-results:m/{subject.main}.json") == "2"


def test_a_run_that_is_started_on_another_branch_measures_the_default_one(subject, runner):
    git(subject.path, "checkout", "-qb", "experiment")
    runner.run("nightly", commit(subject.path, "Try something"), event="workflow_dispatch")
    assert stored(subject) == [f"m/{subject.main}.json"]


def test_a_repository_that_tracks_files_in_asvs_folder_keeps_its_environments(subject, runner):
    subject.write(".asv/results/benchmarks.json", "{}")
    git(subject.path, "add", "--force", ".asv/results")
    head = commit(subject.path, "Track the results")
    for then in ("mkdir -p .asv/env/built", "[ -d .asv/env/built ] && [ -f .asv/results/benchmarks.json ]"):
        assert not runner.run("gate", head, subject.main, {"THEN": then}).has_failed, runner.log
    assert "sleeper cannot be kept between runs" in runner.run("gate", head, subject.main, keep="sleeper").summary

    subject.configure(env_dir=".asv/environments")
    shutil.rmtree(subject.path / ".github")
    subject.mxbench("init", "--github")
    head = commit(subject.path, "Move the environments")
    for then in ("mkdir -p .asv/environments/built", "[ -d .asv/environments/built ]"):
        assert not runner.run("gate", head, subject.main, {"THEN": then}).has_failed, runner.log


def test_a_pull_request_from_before_the_configuration_is_told_to_merge_its_base(subject, runner):
    git(subject.path, "checkout", "-qb", "old", subject.start_commit)
    head = commit(subject.path, "Nothing")
    git(subject.path, "checkout", "-q", "main")
    git(subject.path, "merge", "-q", "--no-ff", "--no-gpg-sign", "-m", "As GitHub merges it", "old")
    runner.run("gate", head, subject.main, merge=git(subject.path, "rev-parse", "HEAD"))
    assert runner.outputs == {"verdict": "error"} and "Merge the base into it" in runner.summary


def test_a_merge_queue_is_gated(subject, runner):
    head = commit(subject.path, "Nothing")
    runner.run("gate", head, subject.main, {"THEN": 'echo "$@"'}, event="merge_group")
    assert runner.outputs == {"verdict": "passed"} and f"-- {subject.main} {head}" in runner.log


def test_the_checkout_fetches_what_the_benchmarks_keep_in_lfs_or_in_a_submodule(subject):
    def checkout():
        shutil.rmtree(subject.path / ".github")
        subject.mxbench("init", "--github")
        texts = [path.read_text() for path in (subject.path / ".github/workflows").iterdir()]
        return {tuple(re.findall(r"(?:lfs|submodules): (.*)", text)) for text in texts}

    assert checkout() == {("false", "false")}
    subject.write("benchmarks/weights.bin", "")
    git(subject.path, "add", "benchmarks")
    subject.write(".gitattributes", "*.bin filter=lfs\n")
    git(subject.path, "update-index", "--add", "--cacheinfo", f"160000,{subject.main},benchmarks/shared")
    assert checkout() == {("true", '"recursive"')}
