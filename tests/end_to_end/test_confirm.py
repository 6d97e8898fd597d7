"""Suspected steps, and the verdicts that confirm or clear them."""

import pytest

from mxbench.profile.shares import PYTHON
from mxbench.store import verdicts
from tests.scratch import ONE

pytestmark = pytest.mark.toy_alone


def test_confirm_names_the_slow_commit_and_clears_an_innocent_one(scratch):
    assert "no results" in scratch.mxbench("confirm", status=2).stderr
    scratch.edit("bench_models/toy.py", "0.002", "0.010")
    slow = scratch.commit("Slow")
    scratch.edit("bench_models/toy.py", "import os", "# A comment\nimport os")
    innocent = scratch.commit("Innocent")
    scratch.mxbench("run", "HEAD~3..HEAD~1", "-b", ONE)
    scratch.mxbench("run", "-b", ONE, TOY_SECONDS="0.03")  # as if the machine had been busy
    left = scratch.json("confirm", "--max-time", 0.0001, status=3)
    assert not left["cases"] and set(left["left"]) == {slow, innocent}
    assert "Set the same variables" in scratch.mxbench("confirm", status=3, MXNET_ENGINE_TYPE="NaiveEngine").stdout
    cases = scratch.json("confirm", "--threshold", 20, status=1)["cases"]
    assert {case["commit"]: case["verdict"] for case in cases} == {slow: "regressed", innocent: "unchanged"}
    assert {case["commit"]: [row["name"] for row in case["operators"][:1]] for case in cases} == {
        slow: [PYTHON],
        innocent: [],
    }
    assert "No suspected change" in scratch.mxbench("confirm").stdout
    shown = scratch.asv("compare", scratch.first, "HEAD").stdout.partition("Stored verdicts")[2]
    assert all(word in shown for word in (slow[:8], "regressed", innocent[:8], "unchanged"))
    scratch.asv("publish")


def test_gate_stores_only_a_verdict_on_two_commits(scratch):
    scratch.edit("bench_models/toy.py", "0.002", "0.020")
    slow = scratch.commit("Slow")
    assert "two different commits" in scratch.mxbench("gate", "HEAD~1", "--store", status=2).stderr
    assert "older commit comes first" in scratch.mxbench("gate", "HEAD", "HEAD~1", "--store", status=2).stderr
    flags = "HEAD~1", "HEAD", "-b", ONE, "--machine", "mine"
    assert "needs --store" in scratch.mxbench("gate", *flags, status=2).stderr
    assert "only in their commit" in scratch.mxbench("gate", *flags, "--store", "--head-env", "A=1", status=2).stderr
    (case,) = scratch.json("gate", *flags, "--store", status=1)["cases"]
    (stored,) = verdicts.load(scratch.path / f"results/mine/{slow[:8]}.verdicts")
    assert (stored.base_commit, stored.base_is_parent, stored.ratio) == (scratch.first, True, case["ratio"])
    assert stored.series == ("toy.forward", "n=1", "1.1")


@pytest.mark.toy_on_mxnet
def test_bisect_ends_with_the_explanation(scratch):
    scratch.commit("Innocent")
    scratch.edit("bench_models/toy.py", "0.002", "0.030")
    slow = scratch.commit("Slow")
    printed = scratch.mxbench("bisect", scratch.first, "HEAD", "-b", ONE, "--threshold", 50).stdout
    why = printed.partition(f"The first slow commit is {slow[:8]}")[2]
    assert why.index("Why toy.forward(n=1) regressed") < why.index(PYTHON) < why.index("_mul_scalar")
