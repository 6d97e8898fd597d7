"""Searching a range for its first slow commit. Each commit that is tried goes through the gate against the good one."""

import contextlib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core.measurement import FAILED
from ..store.files import Damaged, read_json, write_json
from .rule import INCONCLUSIVE, REGRESSED, UNCHANGED, verdict_of
from .view import cost_ratio, worst_first

SLOW, GOOD, SKIPPED = "slow", "good", "skipped"
JOURNAL_FORMAT = 2
MOST_CASES = 3  # the worst that regressed; each further one would only lengthen the search

Row = Mapping[str, Any]  # a case of the gate's result


def key_of(row: Row) -> tuple[str, str, str, str]:
    return row["benchmark"], row["case"], row["environment"], row.get("machine", "")


def worst_regressions(rows: Sequence[Row], threshold: float) -> tuple[list[Row], float]:
    """From the rows of the range's end, choose the cases to follow and the fraction from which a commit is slow.

    That is half of the worst change, in proportion: 41% for a doubling. So a small slowdown on the way, in that case
    or in another, is not taken for the cause of a large one.
    """
    regressed = [row for row in worst_first({"cases": rows}) if row["verdict"] == REGRESSED]
    slow_from = max(threshold, math.sqrt(cost_ratio(regressed[0]) or 1) - 1) if regressed else threshold
    others = [row for row in regressed[1:] if (cost_ratio(row, "low") or math.inf) > 1 + slow_from]
    return [*regressed[:1], *others][:MOST_CASES], slow_from


def restated(row: Row, threshold: float) -> Row:
    """Give a row that was gated at a wider threshold the verdict that its interval has at this one."""
    low, high = cost_ratio(row, "low"), cost_ratio(row, "high")
    if not (low and high) or row["doubt"] or row["verdict"] not in (UNCHANGED, INCONCLUSIVE):
        return row
    return {**row, "verdict": verdict_of(low, high, threshold)}


def classify(rows: Sequence[Row], at_the_end: Sequence[Row], slow_from: float) -> str:
    """Call a commit slow, good or skipped, by its rows for the cases that regressed at the range's end. One that has
    surely regressed is judged by its ratio, so that it is not skipped for lying near `slow_from`."""
    found = {key_of(row): row for row in rows}
    followed = [found.get(key_of(end)) for end in at_the_end]
    if any(row and is_slow(row, slow_from) for row in followed):
        return SLOW

    def is_good(row: Row) -> bool:
        if row["verdict"] == INCONCLUSIVE:
            return not row["doubt"] and (cost_ratio(row, "high") or math.inf) <= 1 + slow_from
        return row["verdict"] != FAILED

    return GOOD if all(row and is_good(row) for row in followed) else SKIPPED


def is_slow(row: Row, slow_from: float) -> bool:
    return row["verdict"] == REGRESSED and (cost_ratio(row) or math.inf) > 1 + slow_from


def search(commits: Sequence[str], judge: Callable[[Sequence[str]], Sequence[str]], at_once: int = 1) -> Sequence[str]:
    """`commits` are oldest first; the one before them is good and the last is slow. Returns those that may be the
    first slow one: one, unless some next to it were skipped."""
    good, slow, skipped = -1, len(commits) - 1, set[int]()
    while untried := [i for i in range(good + 1, slow) if i not in skipped]:
        tried = sorted({untried[len(untried) * part // (at_once + 1)] for part in range(1, at_once + 1)})
        for place, state in zip(tried, judge([commits[i] for i in tried]), strict=True):
            if state == SLOW:
                slow = place
                break
            if state == GOOD:
                good = place
            else:
                skipped.add(place)
    return commits[good + 1 : slow + 1]


@dataclass
class Journal:
    """What has been learnt of each commit, kept on disk until the search ends."""

    path: Path
    entries: dict[str, Any]

    @staticmethod
    def open(path: Path) -> "Journal":
        with contextlib.suppress(FileNotFoundError, Damaged, KeyError):
            return Journal(path, read_json(path, JOURNAL_FORMAT)["commits"])
        return Journal(path, {})

    def add(self, commit: str, entry: Mapping[str, Any]) -> None:
        self.entries[commit] = entry
        write_json(self.path, {"version": JOURNAL_FORMAT, "commits": self.entries})
