"""A move is one series' change at one commit, confirmed or only suspected, and what has become of it since."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..core.direction import Direction, is_worse
from ..store.changes import SMALLEST, Change
from ..store.history import Series, Setup
from ..store.verdicts import Verdict
from .in_parallel import changes_of_each
from .timeline import Timeline

CONFIRMED, SUSPECTED, CONDITIONS, MACHINE = SURENESS = "confirmed", "suspected", "conditions", "machine"


@dataclass(frozen=True)
class Move:
    """It has a verdict that confirms it, a change in the stored values, or both."""

    setup: Setup
    series: Series | None  # a gate can judge what was never stored
    verdict: Verdict | None
    change: Change | None

    @property
    def commit(self) -> str:
        return self.verdict.commit if self.verdict else self._change.after.commit.hash

    @property
    def case(self) -> tuple[str, str, str]:
        """Name its case in a way that is the same on every machine."""
        if self.series:
            return self.series.key
        assert self.verdict
        return self.verdict.series

    @property
    def ratio(self) -> float | None:
        return self.verdict.ratio if self.verdict else self._change.ratio

    @property
    def rises(self) -> bool:
        return self.verdict.rises if self.verdict else self._change.ratio > 1

    @property
    def direction(self) -> Direction:
        return (self.verdict.direction or "lower") if self.verdict else self._change.direction

    @property
    def is_worse(self) -> bool | None:
        """Say whether it is for the worse. The answer is None where the direction is unknown."""
        return is_worse(self.direction, self.rises)

    @property
    def sureness(self) -> str:
        if self.verdict:
            return CONFIRMED
        if self._change.code_changed or (self._change.code_changed is None and not self._change.conditions):
            return SUSPECTED
        return CONDITIONS if self._change.conditions else MACHINE

    @property
    def blames(self) -> bool:
        """Tell whether it is put down to its commit."""
        return self.sureness in (CONFIRMED, SUSPECTED)

    @property
    def _change(self) -> Change:
        assert self.change
        return self.change


def find_moves(setup: Setup) -> Iterator[Move]:
    """Find the changes of each series. Of several verdicts on one commit, that against its parent counts."""
    confirming = sorted((v for v in setup.verdicts if v.is_change), key=lambda verdict: verdict.base_is_parent)
    verdicts = {(v.series, v.commit, v.rises): v for v in confirming}
    all_series = list(setup.series.values())
    for series, changes in zip(all_series, changes_of_each(all_series), strict=True):
        for change in changes:
            verdict = verdicts.pop((series.key, change.after.commit.hash, change.ratio > 1), None)
            if verdict and verdict not in change.verdicts(series):  # it spans more commits, or other settings
                yield Move(setup, series, verdict, None)
                verdict = None
            if verdict or not change.is_settled(series):
                yield Move(setup, series, verdict, change)
    yield from (Move(setup, setup.series.get(verdict.series), verdict, None) for verdict in verdicts.values())


def undone_by(move: Move, others: Sequence[Move], timeline: Timeline) -> Move | None:
    """Find the later commit with which the series came back. `others` are of the same case, on any machine. Another
    machine speaks only for the commits that this one has not measured, and not if it never had the change."""
    measured = move.series.measured if move.series else []
    here = timeline.place(move.commit)
    unseen = max([here, *(timeline.place(point.commit.hash) for point in measured[-1:])])
    later = sorted(
        (other for other in others if other.blames and timeline.place(other.commit) >= here),
        key=lambda other: timeline.place(other.commit),
    )
    own = [other for other in later if other.setup is move.setup and other.commit != move.commit]
    if found := _back_at(move, own):
        return found
    for name in dict.fromkeys(other.setup.name for other in later if other.setup is not move.setup):
        theirs = [other for other in later if other.setup.name == name]
        points = theirs[0].series.measured if theirs[0].series else []
        had_it = theirs[0].rises == move.rises or not points or timeline.place(points[0].commit.hash) >= here
        if had_it and (found := _back_at(move, [*own, *(o for o in theirs if timeline.place(o.commit) > unseen)])):
            return found
    return None


def _back_at(move: Move, later: Sequence[Move]) -> Move | None:
    left = move.ratio or 1
    for other in later:
        if not other.verdict or other.verdict.base_is_parent or other.change:  # else it may span other moves
            left *= other.ratio or 1
            if is_back(move, left):
                return other
    return None


def is_back(move: Move, left: float) -> bool:
    """Within 5% of where it was, and over half the way. `left` is the ratio to before the move."""
    size = abs(math.log(move.ratio or 1))
    return size > 0 and math.log(left) * (1 if move.rises else -1) < min(size / 2, math.log(SMALLEST))


def narrowed(move: Move, others: Sequence[Move], timeline: Timeline) -> str:
    """Give a move's commit, or an earlier one that this machine skipped and at which another saw the same."""
    if move.verdict or not move.change or not move.blames:
        return move.commit
    start, end = timeline.place(move.change.before.commit.hash), timeline.place(move.commit)
    alike = (other.commit for other in others if other.blames and other.rises == move.rises)
    return min((c for c in alike if start < timeline.place(c) < end), key=timeline.place, default=move.commit)
