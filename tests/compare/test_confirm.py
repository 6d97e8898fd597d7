"""The steps in a history that are suspected."""

import dataclasses
import json

import pytest

from mxbench.compare.suspects import find_suspects
from mxbench.core.measurement import Measurement, summarise
from mxbench.history.history import History
from mxbench.report.data import index
from mxbench.store import verdicts
from mxbench.store.result_file import ResultFile, Where
from mxbench.subject.git import Revision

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
    found = History(folder)
    suspected = [e for e in index(found)["entries"] if any(move["cause"] != "confirmed" for move in e["moves"])]
    shown = sorted(int(entry["commit"]) for entry in suspected)
    return shown, sorted(int(suspect.commit[:8]) for suspect in find_suspects(found, found.setups))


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
    moves = [move for entry in index(History(tmp_path))["entries"] for move in entry["moves"]]
    assert [(move["ratio"], move["is_over"]) for move in moves] == [(1.3, True), (0.77, False)]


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
    assert f"{path.name} is damaged" in History(tmp_path).problems[0]
    verdicts.store(tmp_path, MACHINE, [verdict(5, "unchanged", 1.0)])
    assert len(verdicts.load(path)) == 1 and path.with_name(f"{path.name}.damaged-1").exists()
