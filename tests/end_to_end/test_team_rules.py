"""Accepted slowdowns, thresholds by benchmark and --exclude, in the gate."""

import re

import pytest

from scripts.scratch import commit, git
from tests.stored import Shared

BENCHMARKS = """
import lib
now = 0
def time_work():  # by a clock of its own, which no other load can move
    global now
    now += 0.002 * lib.COST
time_work.timer, time_work.warmup_time = lambda: now, 0
def track_cost(n):
    return lib.COST * n
track_cost.params, track_cost.param_names, track_cost.unit = [1, 2], ["n"], "seconds"
"""
REASON = "It checks <b>the</b> input, @someone"


@pytest.fixture
def subject(tmp_path):
    subject = Shared(tmp_path / "subject")
    subject.write("benchmarks/b.py", BENCHMARKS)
    subject.write(".gitignore", "__pycache__\n/results\n/dashboard\n*.md\n")
    subject.commit("Start")
    return subject


def cost(subject, value):
    subject.write("lib.py", f"COST = {value}")
    return subject.commit(f"Cost {value}")


def test_an_intended_slowdown_from_its_pull_request_to_the_dashboard(subject, visit):
    work = "-b", "time_work"
    git(subject.path, "checkout", "-qb", "feature")
    cost(subject, 1.3)
    subject.commit("Change nothing")
    subject.mxbench("gate", "main", *work, status=1)
    (file,) = re.findall(r"in (\S+json)\. Commit", subject.mxbench("accept", "HEAD", *work, "--reason", REASON).stdout)
    assert git(subject.path, "status", "--porcelain", "-uall") == f"?? {file}"
    subject.commit("Accept it")
    found = subject.json("gate", "main", "HEAD", *work, "--markdown", "gate.md")
    assert found["cases"][0]["accepted"]["reason"] == REASON and REASON in found["rule_changes"][0]
    assert found["cases"][0]["accepted"]["ratio"] == pytest.approx(1.3, rel=0.02)
    assert (subject.path / "gate.md").read_text().startswith("### mxbench gate: 1 accepted, at a threshold of 2%. The rules have changed.")  # fmt: skip
    assert [bool(case["accepted"]) for case in subject.json("gate", "main", status=1)["cases"]] == [True, False, False]  # fmt: skip
    subject.write("lib.py", "COST = 1.43")
    assert "more than the +3" in subject.mxbench("gate", "main", *work, status=1).stdout

    git(subject.path, "checkout", "-qf", "main")
    commit(subject.path, "Meanwhile")
    git(subject.path, "merge", "--squash", "feature")
    squashed = subject.commit("Check the input (#7)")
    git(subject.path, "branch", "-D", "feature")
    subject.measure("ALL", *work)
    assert subject.json("confirm", "--machine", "box", *work)["cases"][0]["accepted"]
    further = cost(subject, 1.43)
    found = subject.json("gate", "HEAD~1", "HEAD", *work, "--store", "--machine", "box", status=1)
    assert not found["cases"][0]["accepted"] and not found["rule_changes"]

    page = visit(subject.path / subject.json("report")["page"])
    listed = {title: page.locator(f"section:has(h2:text-is('{title}')) article") for title in ("Slower or hungrier", "Slower, and accepted")}  # fmt: skip
    assert [each.get_attribute("data-commit") for each in listed.values()] == [further[:8], squashed[:8]]
    assert REASON in listed["Slower, and accepted"].inner_text()
    (record := subject.path / file).write_text(re.sub(r'"up_to": [\d.]+', '"up_to": 1.1', record.read_text()))
    page = visit(subject.path / subject.json("report")["page"])
    assert "more than is accepted" in page.locator(f"article[data-commit='{squashed[:8]}']").inner_text().lower()


def test_nothing_is_accepted_that_is_not_slower(subject):
    cost(subject, 0.5)
    assert "nothing was accepted" in subject.mxbench("accept", "HEAD", "-b", "track", "--reason", "x", status=2).stderr
    assert "with -b" in subject.mxbench("accept", "HEAD", "--reason", "x", status=2).stderr
    assert not (subject.path / "mxbench-accepted").exists()


def test_thresholds_by_benchmark_and_a_head_that_changes_them(subject):
    subject.configure(regressions_thresholds={r"b\.track_cost\(1\)": 0.5, r".*n=2": 10})
    cost(subject, 1.3)
    found = subject.json("gate", "HEAD~1", "-b", "track", "--threshold", 1)
    assert [(c["verdict"], c["threshold"], round(c["ratio"], 2)) for c in found["cases"]] == [("unchanged", 50, 1.3), ("not judged", 1000, 1.3)]  # fmt: skip
    assert found["rule_changes"] == ["the threshold for .*n=2 goes from none to 1000%", r"the threshold for b\.track_cost\(1\) goes from none to 50%"]  # fmt: skip
    cost(subject, 2.6)
    shown = subject.mxbench("gate", "HEAD~1", "-b", "track", "--markdown", "gate.md", status=1).stdout
    assert "1 regressed, 1 not judged" in shown and "rules" not in shown
    assert "The worst is +100% in ` b.track_cost `." in (subject.path / "gate.md").read_text().splitlines()[0]


def test_a_threshold_that_matches_nothing_is_not_ignored_silently(subject):
    patterns = "track_cost", r"b\.gone", ".*@main", r"b\.time", r".*\(2\)", ".*@HEAD"
    subject.configure(regressions_thresholds=dict.fromkeys(patterns, 0.1))
    said = subject.mxbench("gate", "HEAD", "-b", r"track_cost\(1\)").stderr
    assert re.findall(r'thresholds" has (\S+), which matches no .* such as b.time_work@HEAD', said) == [*patterns[:3]]


def test_another_branchs_threshold_loosens_nothing_and_a_gate_that_judges_nothing_is_no_pass(subject):
    subject.configure(branches=["main", "dev"], regressions_thresholds={".*@dev": 10})
    subject.commit("Let dev be")
    git(subject.path, "checkout", "-qb", "dev")
    cost(subject, 2)
    assert "2 not judged" in subject.mxbench("gate", "main", "dev", "-b", "track", status=3).stdout
    git(subject.path, "checkout", "-qb", "feature", "main")
    cost(subject, 3)
    subject.mxbench("gate", "main", "feature", "-b", "track", status=1)


def test_what_is_excluded_is_not_judged_and_the_verdict_says_so(subject):
    cost(subject, 2)
    shown = subject.mxbench("gate", "HEAD~1", "--exclude", "time_", "--exclude", "n=2", status=1).stdout
    assert "1 regressed" in shown and "--exclude has left out time_ and n=2" in shown
    assert "every case" in subject.mxbench("gate", "HEAD~1", "--exclude", "b", status=2).stderr


def test_the_markdown_folds_away_what_is_unchanged(subject):
    subject.edit("benchmarks/b.py", "lib.COST * n", "lib.COST ** (n - 1)")
    cost(subject, 2)
    subject.mxbench("gate", "HEAD~1", "-b", "track", "--markdown", "gate.md", status=1)
    shown, folded = (subject.path / "gate.md").read_text().split("<details>")
    assert "n=2" in shown and "n=1" not in shown and "n=1" in folded and "n=2" not in folded


def test_bisect_goes_on_where_its_commit_is_only_a_part(subject):
    commits = [cost(subject, value) for value in (1.2, 1.2001, 1.8, 1.8001, 2.2, 2.2001)]
    found = subject.json("bisect", "HEAD~6", "HEAD", "-b", r"track_cost\(1\)")
    assert [each["commit"] for each in (found, *found["further"])] == [commits[2], commits[0], commits[4]]
    shown = subject.mxbench("bisect", "HEAD~4", "HEAD", "-b", r"track_cost\(1\)").stdout
    assert "only a part of the whole slowdown: +50% of +83%" in shown and "A further slow commit is" in shown
