"""The action and the workflows that `init --github` writes. None of this is GitHub itself."""

import http.server
import json
import shutil
import subprocess
import threading
import time

import pytest
import yaml

from mxbench import github
from scripts.scratch import ROOT, commit, git
from tests.runner import TOKEN, Runner
from tests.scratch import copy_with_the_instrument
from tests.subjects import Subject

HOSTILE = "$(touch pwned) `touch pwned`; <img src=x> @someone"
ON_THE_CPU = {"device": "cpu", "flags": "-b time_\n\n  --threshold 40\n"}


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


@pytest.fixture
def subject(tmp_path):
    subject = Subject(tmp_path / "origin")
    subject.commit_factor(1, "Start")
    subject.initialise()
    subject.configure(environment_type="uv", env_dir="my env")
    subject.said = subject.mxbench("init", "--github")
    subject.main = commit(subject.path, "Add the workflows")
    return subject


@pytest.fixture
def runner(subject, tmp_path):
    return Runner(tmp_path / "runner", subject.path)


def scripts(subject):
    action, *workflows = (
        yaml.safe_load((subject.path / ".github" / name).read_text()) for name in github.NAMES.values()
    )
    jobs = [action["runs"], *(job for workflow in workflows for job in workflow["jobs"].values())]
    return [step["run"] for job in jobs for step in job["steps"] if "run" in step]


def test_init_warns_of_strangers_and_overwrites_nothing(subject):
    assert "strangers' pull requests" in subject.said.stderr and subject.said.stdout.count("Wrote") == 3
    assert len(scripts(subject)) == 12 and not any("${{" in script for script in scripts(subject))
    git(subject.path, "rm", "-q", "asv.conf.json", ".github/actions/mxbench/action.yml")
    assert "mxbench-gate.yml exists already" in subject.mxbench("init", "--github", status=2).stderr
    assert not git(subject.path, "ls-files", "--others")


def test_init_in_a_subfolder_that_has_no_configuration(tmp_path):
    subject = Subject(tmp_path / "top")
    subject.write("it's: a #folder/model.py", "")
    commit(subject.path, "Start")
    subject.path /= "it's: a #folder"
    assert len(subject.json("init", "--github")["files"]) == 6
    workflow = yaml.safe_load((tmp_path / "top/.github/workflows/mxbench-gate.yml").read_text())
    assert workflow["jobs"]["gate"]["steps"][-1]["with"]["directory"] == "it's: a #folder"


@pytest.mark.parametrize(
    ("url", "expected"),
    [("https://me:secret@example.invalid/mxbench", "git+https://example.invalid/mxbench@abc"),
     ("ssh://git@example.invalid/mxbench", "git+ssh://git@example.invalid/mxbench@abc"), ("file:///home/me/mxbench", "")],
)  # fmt: skip
def test_the_workflows_install_the_mxbench_that_wrote_them(tmp_path, monkeypatch, url, expected):
    (tmp_path / "mxbench-1.dist-info").mkdir()
    (tmp_path / "mxbench-1.dist-info/direct_url.json").write_text(
        json.dumps({"url": url, "vcs_info": {"commit_id": "abc"}})
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert github.where_from() == expected


@needs("actionlint")
@needs("shellcheck")
def test_actionlint_and_shellcheck_pass(subject):
    done = subprocess.run(["actionlint", "-verbose"], cwd=subject.path, capture_output=True, text=True)
    assert done.returncode == 0 and "Found 0 errors in 2 files" in done.stderr, done.stdout + done.stderr
    for script in scripts(subject):  # actionlint leaves out those of an action
        script = f"set -eo pipefail\n{script}"
        done = subprocess.run(["shellcheck", "--shell=bash", "-"], input=script, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout


def test_a_pull_request_is_held_against_its_merge_base(subject, runner):
    git(subject.path, "checkout", "-qb", "$(touch${IFS}pwned)")
    slower = subject.commit_factor(2.5, HOSTILE)
    git(subject.path, "checkout", "-qb", "harmless", "main")
    harmless = commit(subject.path, "Nothing")
    git(subject.path, "checkout", "-q", "main")
    subject.write("benchmarks/new.py", "import sleeper\ndef time_new():\n    assert sleeper.FACTOR == 5\n")
    main = subject.commit_factor(5, "Main is slower than either, and has a benchmark that neither can run")
    git(subject.path, "merge", "-q", "--no-ff", "--no-gpg-sign", "-m", "As GitHub merges it", "harmless")
    merge = git(subject.path, "rev-parse", "HEAD")

    runner.run("gate", slower, main, **ON_THE_CPU)
    assert runner.has_failed and runner.outputs == {"verdict": "failed"}, runner.log
    assert runner.summary.startswith("## Failed") and f"base: {subject.main[:8]}" in runner.summary
    assert (
        "Why bench.time_work" in runner.summary
        and f"{HOSTILE}, on the CPU (not a GPU result), machine" in runner.summary
    )
    assert "Creating the environment" in runner.log and not list(runner.folder.rglob("pwned"))
    assert not git(runner.workspace, "status", "--porcelain", ".asv", "my env")

    runner.run("gate", harmless, main, merge=merge, **ON_THE_CPU)
    assert git(runner.workspace, "rev-parse", "HEAD") == merge
    assert not runner.has_failed and runner.summary.startswith("## Passed"), runner.log
    assert "Creating the environment" not in runner.log

    runner.run("gate", harmless, main, device="cpu", flags="--bench=time_work\n--threshold=0.0001\n--budget=0.1")
    assert runner.has_failed and runner.summary.startswith("## Undecided") and "inconclusive" in runner.summary


@pytest.mark.parametrize(
    ("inputs", "message"),
    [({"flags": f"--no-such={HOSTILE}"}, "unrecognized arguments"), ({"device": "gpu:99"}, "error: "), ({"base": ""}, "no pull request"),
     ({"head": "f" * 40}, "lacks the base or the head"), ({"base": "HEAD"}, "nothing to compare"), ({"minutes": "a[$(touch pwned)]"}, "whole number"), ({"directory": "none"}, "No such file")],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)  # fmt: skip
def test_a_gate_that_cannot_run_says_why_in_the_summary(subject, runner, inputs, message):
    runner.run("gate", commit(subject.path, "Nothing"), **{"base": subject.main, **inputs})
    title, _, *log = runner.summary.splitlines()
    assert runner.has_failed and runner.outputs == {"verdict": "error"} and "could not run" in title
    assert message in runner.summary and all(line.startswith("    ") for line in log)
    assert not list(runner.folder.rglob("pwned"))


def test_a_fork_is_not_run_and_does_not_pass(subject, runner):
    runner.run("gate", commit(subject.path, "Theirs"), subject.main, fork=True)
    assert runner.has_failed and "not a pass" in runner.summary and not list(runner.workspace.iterdir())


def test_the_total_time_ends_even_a_build(subject, runner, tmp_path):
    subject.configure(build_command=['python -c "import time; time.sleep(600)"'])
    head, started = commit(subject.path, "Build for ever"), time.monotonic()
    # As if setting up had taken 54 s of the minute.
    (tmp_path / "date").write_text('#!/bin/sh\n[ -s "$RUNNER_TEMP/mxbench/started" ] && echo 54 || echo 0\n')
    (tmp_path / "date").chmod(0o755)
    runner.path.insert(0, str(tmp_path))
    runner.run("gate", head, subject.main, minutes=1, **ON_THE_CPU)
    assert runner.has_failed and "ended at its time limit" in runner.summary and time.monotonic() - started < 300


def test_the_action_installs_the_mxbench_that_it_came_with(subject, runner, tmp_path):
    runner.path = ["/usr/local/bin:/usr/bin:/bin"]
    assert "not on the runner's PATH" in runner.run("gate", subject.main, subject.main).summary
    source = {"GITHUB_ACTION_PATH": str(copy_with_the_instrument(tmp_path / "action"))}
    runner.run("gate", commit(subject.path, "Nothing"), subject.main, source, flags="--no-such")
    assert "unrecognized arguments: --no-such" in runner.summary, runner.log
    shutil.rmtree(subject.path / ".github")
    subject.run(next(runner.folder.glob("tools/mxbench/*/bin/mxbench")), "init", "--github")
    assert (subject.path / ".github/actions/mxbench/action.yml").read_text() == (ROOT / "action.yml").read_text()


def test_the_nightly_run_keeps_a_history_and_publishes_it(subject, runner):
    def night(head):
        runner.run("nightly", head, environ={"MXBENCH_DEVICE": "cpu"})
        assert (runner.folder / "site/index.html").is_file(), runner.log
        return git(subject.path, "ls-tree", "-r", "--name-only", "mxbench-results")

    night(subject.main)
    assert not runner.has_failed, runner.log
    slower = subject.commit_factor(2.5, HOSTILE)
    files = night(slower)
    assert not runner.has_failed and "Creating the environment" not in runner.log.partition("Stored in")[0]
    assert f"/{subject.main[:8]}-" in files and f"/{slower[:8]}-" in files and f"/{slower[:8]}.verdicts" in files
    assert "confirmed" in (runner.folder / "site/mxbench/data.js").read_text()
    assert night(slower) == files and git(subject.path, "rev-list", "--count", "mxbench-results") == "2"

    subject.write("sleeper/__init__.py", "FACTOR = 2.5\ndef work():\n    raise ValueError\n")
    broken = commit(subject.path, "Break it")
    assert f"/{broken[:8]}-" in night(broken) and runner.has_failed
    assert git(subject.path, "rev-parse", "main") == broken


@pytest.fixture
def comments(runner):
    """A stand-in for GitHub's comments on one pull request, the first page of which is full of other people's."""
    found = [{"id": n, "user": {"type": "User"}, "body": "<!-- mxbench gate -->"} for n in range(100)]

    class Api(http.server.BaseHTTPRequestHandler):
        def answer(self):
            path, _, query = self.path.removeprefix("/repos/ours/issues/").partition("?")
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
            is_allowed = self.headers["Authorization"] == f"Bearer {TOKEN}" and (not body or runner.may_comment)
            if is_allowed and (self.command, path) == ("POST", "7/comments"):
                found.append({"id": len(found), "user": {"type": "Bot"}, **body})
            elif is_allowed and self.command == "PATCH":
                found[int(path.removeprefix("comments/"))].update(body)
            page = int(query.partition("&page=")[2] or 1)
            self.send_response(200 if is_allowed else 403)
            self.end_headers()
            self.wfile.write(json.dumps(found[100 * page - 100 : 100 * page]).encode())

        do_GET = do_POST = do_PATCH = answer

    with http.server.HTTPServer(("127.0.0.1", 0), Api) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        runner.api, runner.may_comment = f"http://127.0.0.1:{server.server_port}", True
        yield found
        server.shutdown()


def test_one_comment_is_kept_up_to_date_where_that_is_allowed(subject, runner, comments):
    slower, local = subject.commit_factor(2.5, HOSTILE), {"environ": {"no_proxy": "127.0.0.1"}}
    runner.run("gate", slower, subject.main, **local, **ON_THE_CPU)
    assert len(comments) == 101 and "## Failed" in comments[100]["body"] and "1 regressed" in comments[100]["body"]
    mended = subject.commit_factor(1, "Mend it")
    runner.run("gate", mended, subject.main, **local, **ON_THE_CPU)
    assert len(comments) == 101 and "## Passed" in comments[100]["body"] and mended[:8] in comments[100]["body"]
    runner.run("gate", mended, subject.main, **local, device="cpu", flags="--no-such-flag")
    assert "could not run" in comments[101]["body"] and "no-such-flag" not in comments[101]["body"]
    assert "## Passed" in comments[100]["body"]  # a gate with other flags has a comment of its own
    runner.may_comment = False
    runner.run("gate", subject.commit_factor(1, "Later"), subject.main, **local, **ON_THE_CPU)
    assert not runner.has_failed and "pull-requests: write" in runner.log and mended[:8] in comments[100]["body"]
