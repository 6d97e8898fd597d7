"""Suspected steps, and the verdicts that confirm or clear them."""

import dataclasses
import json

import pytest

from mxbench.compare.suspects import find_suspects
from mxbench.core.measurement import Measurement, summarise
from mxbench.profile.shares import PYTHON
from mxbench.report.data import index
from mxbench.store import verdicts
from mxbench.store.history import load_history
from mxbench.store.result_file import ResultFile, Where
from mxbench.subject.git import Revision

from .scratch import ONE

MACHINE = {"machine": "m", "gpu": ""}
STEP = [1.0] * 5 + [1.3] * 5


def name(number):
    return f"{number:08}".ljust(40, "a")


def history(folder, values, spread=0.01, throttled=(), cards=""):
    for number, value in enumerate(values):
        file = ResultFile.open(folder, "m", Where("env"), Revision(name(number), f"Commit {number}", 0, 0, number))
        numbers = summarise([value * (1 - 2 * spread), value, value * (1 + 2 * spread)])
        warnings = ["The card was throttled by its power cap."] * (number in throttled)
        file.add(
            [
                Measurement(
                    "x.forward",
                    "n=1",
                    {},
                    "1",
                    "seconds",
                    "ok",
                    **numbers,
                    source=str(number),
                    facts={"threads": "1", "card_id": cards[number : number + 1]},
                    warnings=warnings,
                )
            ]
        )
        file.save()


def verdict(number, word, ratio, reach=0.01, base=None):
    where = name(number), "<b>", 0, name(number - 1 if base is None else base), base is None, "env"
    figures = ratio, ratio - reach, ratio + reach, 1.0, ratio
    return verdicts.Verdict(*where, "x.forward", "n=1", "1", "seconds", word, 2, 9, *figures, "", "threads=1")


def listed(folder):
    """The commits that the overview suspects, and those that `confirm` would gate."""
    setups, _ = load_history(folder)
    suspected = [e for e in index(setups)["entries"] if any(move["sureness"] != "confirmed" for move in e["moves"])]
    shown = sorted(int(entry["commit"]) for entry in suspected)
    return shown, sorted(int(suspect.commit[:8]) for suspect in find_suspects(setups))


@pytest.mark.parametrize(
    ("values", "options", "shown", "gated"),
    [
        (STEP, {}, [5], [5]),
        (STEP, {"spread": 0.2}, [], [5]),
        ([1.0] * 4 + [1.3] + [1.0] * 4, {}, [4, 5], [4, 5]),
        ([1.0] * 4 + [1.3] + [1.0] * 4, {"throttled": [4]}, [], [4, 5]),
        ([1.0] * 4 + [1.3], {"throttled": [4]}, [], [4]),
        (STEP, {"throttled": range(10)}, [5], [5]),
        ([1.0, 1.02, 0.99, 1.03, 1.0], {}, [], []),
        ([1.0] * 5 + [1.15] * 5, {"cards": "aaaaabbbbb"}, [], [5]),
        (STEP, {"cards": "aaaaabbbbb"}, [5], [5]),
        (STEP, {"cards": "aaabbbbbaa"}, [5], [5]),
        ([1.0, 1.15, 1.0, 1.15], {"cards": "abab"}, [], [1, 2, 3]),
        ([1.0, 1.04, 8.0], {"cards": "aba"}, [2], [2]),
    ],
)
def test_which_steps_are_suspected(tmp_path, values, options, shown, gated):
    history(tmp_path, values, **options)
    assert listed(tmp_path) == (shown, gated)


@pytest.mark.parametrize(
    ("stored", "still"),
    [
        (verdict(5, "regressed", 1.3), []),
        (verdict(5, "unchanged", 1.0), []),
        (verdict(5, "inconclusive", 1.0, reach=0.05), []),
        (verdict(5, "inconclusive", 1.1, reach=0.3), [5]),
        (verdict(5, "unchanged", 1.3), [5]),  # at a wide threshold
        (verdict(5, "regressed", 1.3, base=1), [5]),
        (dataclasses.replace(verdict(5, "unchanged", 1.0), version="0"), [5]),
        (dataclasses.replace(verdict(5, "unchanged", 1.0), settings="threads=2"), [5]),
    ],
)
def test_which_verdicts_settle_a_step(tmp_path, stored, still):
    history(tmp_path, STEP)
    verdicts.store(tmp_path, MACHINE, [stored])
    assert listed(tmp_path) == (still, still)


def test_a_drift_between_two_groups_of_commits_is_no_step(tmp_path):
    history(tmp_path, STEP)
    file = ResultFile.load(next(tmp_path.glob("m/00000005*.json")))
    (shared,) = file.measurements.values()
    file.add([dataclasses.replace(shared, processes=17, **summarise([1.0] * 4 + [1.3] * 13))])
    file.save()
    assert listed(tmp_path)[0] == []


def test_a_decided_verdict_stays_and_a_revert_undoes_it(tmp_path):
    history(tmp_path, STEP + [1.0] * 5)
    for each in (verdict(5, "regressed", 1.3), verdict(5, "inconclusive", 1.1), verdict(10, "improved", 0.77)):
        verdicts.store(tmp_path, MACHINE, [each])
    moves = [move for entry in index(load_history(tmp_path)[0])["entries"] for move in entry["moves"]]
    assert [(move["ratio"], move["undone"]) for move in moves] == [(1.3, True), (0.77, False)]


@pytest.mark.parametrize(
    "spoilt",
    [
        {"ratio": "1"},
        {"low": None},
        {"date": -1},
        {"commit": 1},
        {"high": -1},
        {"operators": [{"name": 1}]},
        {"layers": 3},
        {"differences": "x"},
    ],
)
def test_a_damaged_file_of_verdicts_is_named_and_set_aside(tmp_path, spoilt):
    path = verdicts.store(tmp_path, MACHINE, [verdict(5, "regressed", 1.3)])
    path.write_text(json.dumps({"version": 1, "verdicts": [{**vars(verdict(5, "regressed", 1.3)), **spoilt}]}))
    assert f"{path.name} is damaged" in load_history(tmp_path)[1][0]
    verdicts.store(tmp_path, MACHINE, [verdict(5, "unchanged", 1.0)])
    assert len(verdicts.load(path)) == 1 and path.with_name(f"{path.name}.damaged-1").exists()


@pytest.mark.slow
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


@pytest.mark.slow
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


@pytest.mark.slow
def test_bisect_ends_with_the_explanation(scratch):
    scratch.commit("Innocent")
    scratch.edit("bench_models/toy.py", "0.002", "0.030")
    slow = scratch.commit("Slow")
    printed = scratch.mxbench("bisect", scratch.first, "HEAD", "-b", ONE, "--threshold", 50).stdout
    why = printed.partition(f"The first slow commit is {slow[:8]}")[2]
    assert why.index("Why toy.forward(n=1) regressed") < why.index(PYTHON) < why.index("_mul_scalar")
