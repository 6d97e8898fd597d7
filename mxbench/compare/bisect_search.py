"""Searching a range for its first slow commit. Each commit that is tried goes through the gate against the good one."""

import contextlib
import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import msgspec

from ..core.measurement import FAILED
from ..store.files import Damaged, read_json, write_json
from .results import Comparison
from .verdict import INCONCLUSIVE, REGRESSED, UNCHANGED, verdict_of
from .view import worst_first

SLOW, GOOD, SKIPPED, NOT_SLOW = "slow", "good", "skipped", "not slow"  # the last is only for the range's end
JOURNAL_FORMAT = 2
MOST_CASES = 3  # the worst that regressed; each further one would only lengthen the search


@dataclass(frozen=True)
class Tried:
    """What the gate has said of one commit."""

    state: str
    cases: Sequence[Comparison] = ()
    note: str | None = None


def key_of(row: Comparison) -> tuple[str, str, str, str]:
    return row.benchmark, row.case, row.environment, row.machine


def worst_regressions(rows: Sequence[Comparison], threshold: float) -> tuple[list[Comparison], float]:
    """From the rows of the range's end, choose the cases to follow and the fraction from which a commit is slow.

    That is half of the worst change, in proportion: 41% for a doubling. So a small slowdown on the way, in that case
    or in another, is not taken for the cause of a large one.
    """
    regressed = [row for row in worst_first(rows) if row.verdict == REGRESSED]
    slow_from = max(threshold, math.sqrt(regressed[0].cost_ratio or 1) - 1) if regressed else threshold
    others = [row for row in regressed[1:] if not row.costs or min(row.costs) > 1 + slow_from]
    return [*regressed[:1], *others][:MOST_CASES], slow_from


def restated(row: Comparison, threshold: float) -> Comparison:
    """Give a row that was gated at a wider threshold the verdict that its interval has at this one."""
    if not row.costs or row.doubt or row.verdict not in (UNCHANGED, INCONCLUSIVE):
        return row
    return replace(row, verdict=verdict_of(min(row.costs), max(row.costs), threshold))


def classify(rows: Sequence[Comparison], at_the_end: Sequence[Comparison], slow_from: float) -> str:
    """Call a commit slow, good or skipped, by its rows for the cases that regressed at the range's end. One that has
    surely regressed is judged by its ratio, so that it is not skipped for lying near `slow_from`."""
    found = {key_of(row): row for row in rows}
    followed = [found.get(key_of(end)) for end in at_the_end]
    if any(row and is_slow(row, slow_from) for row in followed):
        return SLOW

    def is_good(row: Comparison) -> bool:
        if row.verdict == INCONCLUSIVE:
            return not row.doubt and max(row.costs or [math.inf]) <= 1 + slow_from
        return row.verdict != FAILED

    return GOOD if all(row and is_good(row) for row in followed) else SKIPPED


def is_slow(row: Comparison, slow_from: float) -> bool:
    return row.verdict == REGRESSED and (row.cost_ratio or math.inf) > 1 + slow_from


def search(commits: Sequence[str], judge: Callable[[Sequence[str]], Sequence[str]], at_once: int = 1) -> Sequence[str]:
    """Return the commits that may be the first slow one: one, unless some next to it were skipped. `commits` are
    oldest first; the one before them is good and the last is slow."""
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
    entries: dict[str, Tried]

    @staticmethod
    def open(path: Path) -> "Journal":
        with contextlib.suppress(FileNotFoundError, Damaged, KeyError, msgspec.ValidationError):
            return Journal(path, msgspec.convert(read_json(path, JOURNAL_FORMAT)["commits"], dict[str, Tried]))
        return Journal(path, {})

    def add(self, commit: str, entry: Tried) -> None:
        self.entries[commit] = entry
        entries = {commit: asdict(each) for commit, each in self.entries.items()}
        write_json(self.path, {"version": JOURNAL_FORMAT, "commits": entries})
