"""Changes in a series, and what can explain each."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ..core.direction import Direction, is_worse
from ..core.measurement import CARD, differences, settings_of
from .history import Commit, Point, Series
from .levels import find_levels
from .verdicts import DECIDED, Verdict

SMALLEST = 1.05  # as in asv's own list of regressions
SMALLEST_JUMP = 1.1  # between two points, with no others to bear it out
SMALLEST_ACROSS_CARDS = 1.25
ROUGH = (".cold_start", ".energy")  # series that rest on few processes, and that the gate does not judge
NEAR = (0, -1, 1, -2, 2)  # noise can move a detected change by this many points


@dataclass(frozen=True)
class Change:
    before: Point
    after: Point
    old: float
    new: float
    code_changed: bool | None  # None where the results do not say
    conditions: list[str]
    is_clear: bool  # of its points' own spread
    direction: Direction  # its series'

    @property
    def ratio(self) -> float:
        return self.new / self.old

    @property
    def is_worse(self) -> bool | None:
        """Say whether it is for the worse. The answer is None where the series has no known direction."""
        return is_worse(self.direction, self.ratio > 1)

    @property
    def explained(self) -> bool:
        """Tell whether anything that is recorded explains the change. If neither the workload's code nor any recorded
        condition changed, the machine did."""
        return self.code_changed is not False or bool(self.conditions)

    def verdicts(self, series: Series) -> list[Verdict]:
        """List the verdicts on its commit, against the one before it or the last one measured, and under the same
        settings."""
        return [
            verdict
            for verdict in series.verdicts
            if verdict.commit == self.after.commit.hash
            and settings_of(self.after.facts) in (verdict.settings, "")
            and (verdict.base_is_parent or verdict.base_commit == self.before.commit.hash)
        ]

    def is_judged(self, series: Series) -> bool:
        """Tell whether a further gate would add nothing. That is also so where one has proved the change, and only
        its direction is unknown."""

        def has_proved_it(verdict: Verdict) -> bool:
            bound = 1 + verdict.threshold / 100
            if verdict.low is None or verdict.high is None:
                return verdict.base != verdict.head
            return verdict.low > bound or verdict.high < 1 / bound

        lacks_direction = self.direction == "unknown"
        return any(
            self._is_decided_by(each) or (lacks_direction and has_proved_it(each)) for each in self.verdicts(series)
        )

    def is_settled(self, series: Series) -> bool:
        """Confirmed, or shown not to come from any of the commits that it spans."""
        return any(
            (verdict.is_change and verdict.rises == (self.ratio > 1))
            or (verdict.base_commit == self.before.commit.hash and self._is_decided_by(verdict) and not self.conditions)
            for verdict in self.verdicts(series)
        )

    def _is_decided_by(self, verdict: Verdict) -> bool:
        """Even an inconclusive verdict can rule a change of this size out, and a wide threshold can fail to."""
        if verdict.is_change or verdict.low is None or verdict.high is None:
            return verdict.verdict in DECIDED
        halfway = math.sqrt(self.ratio)
        return verdict.high < halfway if self.ratio > 1 else verdict.low > halfway


def conditions_changed(before: Point, after: Point) -> list[str]:
    changed = [] if before.facts == after.facts else differences(before.facts, after.facts)
    if before.note != after.note and None not in (before.value, after.value):
        changed.append("how it was measured")
    return changed


def find_changes(series: Series, faint: bool = False) -> list[Change]:
    """Find the changes that stand clear, or with `faint` all that are worth a gate's time. Equal cards differ, so
    between two of them only a large change is clear. A smaller one takes a gate, which has both commits on one card."""
    points = series.measured
    calm = [point for i, point in enumerate(points) if not _is_disturbed_alone(points, i)]
    found: dict[tuple[Commit, bool], Change] = {}
    stretches = _on_one_card(calm)
    changes = [change for stretch in stretches for change in _changes(stretch, series)]
    if len(stretches) > 1:
        changes += map(_across_cards, _changes(calm, series))
    if faint:
        changes += _jumps(points, series)
    for change in changes:
        key = change.after.commit, change.ratio > 1
        if (change.is_clear or faint) and (key not in found or change.is_clear > found[key].is_clear):
            found[key] = change
    return list(found.values())


def _across_cards(change: Change) -> Change:
    is_large = max(change.ratio, 1 / change.ratio) > SMALLEST_ACROSS_CARDS and change.code_changed is not False
    return replace(change, is_clear=change.is_clear and is_large)


def _on_one_card(points: Sequence[Point]) -> list[list[Point]]:
    return [list(stretch) for _, stretch in itertools.groupby(points, key=lambda point: point.facts.get(CARD))]


def _changes(points: Sequence[Point], series: Series) -> list[Change]:
    return [*_between_levels(points, series), *_jumps(points, series)]


def _is_disturbed_alone(points: Sequence[Point], at: int) -> bool:
    return points[at].is_disturbed and sum(point.is_disturbed for point in points[max(0, at - 1) : at + 2]) == 1


def _between_levels(points: Sequence[Point], series: Series) -> Iterator[Change]:
    levels = find_levels([point.value for point in points if point.value]) if len(points) > 1 else []
    for old, new in itertools.pairwise(levels):
        if _differ(old.value, new.value) and abs(new.value - old.value) > max(old.noise, new.noise):
            is_sharp = _is_sharp(points[new.start - 1], points[new.start], new.value > old.value)
            at = new.start if is_sharp else _nearest_cause(points, new.start, range(old.start + 1, new.stop))
            is_clear = any(_gap(points[i - 1], points[i], new.value > old.value) > 0 for i in (at, new.start))
            yield _change(series, points[at - 1], points[at], old.value, new.value, is_clear)


def _jumps(points: Sequence[Point], series: Series) -> Iterator[Change]:
    """Step detection takes a change that lasts one commit, or comes with the last, for noise."""
    for before, after in () if series.benchmark.endswith(ROUGH) else itertools.pairwise(points):
        if before.source == after.source:
            continue
        old, new = _quartiles(before), _quartiles(after)
        ratio = sorted(b / a for a, b in zip(old, new, strict=True))[1]
        if max(ratio, 1 / ratio) > SMALLEST_JUMP:
            is_clear = _is_sharp(before, after, ratio > 1)
            level = new[1] if is_clear else old[1] * ratio
            yield _change(series, before, after, old[1], level, is_clear)


def _quartiles(point: Point) -> tuple[float, float, float]:
    assert point.value
    low, high = point.quartiles if point.quartiles and min(point.quartiles) > 0 else (point.value, point.value)
    return low, point.value, high


def _gap(before: Point, after: Point, rises: bool) -> float:
    """Between the two points' middle halves, or the whole of one that spans two groups of commits."""
    lower, upper = (before, after) if rises else (after, before)
    return (upper.span or _quartiles(upper))[0] - (lower.span or _quartiles(lower))[-1]


def _is_sharp(before: Point, after: Point, rises: bool) -> bool:
    """Tell whether the gap is wider than the two middle halves together."""
    return _gap(before, after, rises) > sum(_quartiles(point)[2] - _quartiles(point)[0] for point in (before, after))


def _change(series: Series, before: Point, after: Point, old: float, new: float, is_clear: bool) -> Change:
    code_changed = before.source != after.source if before.source and after.source else None
    return Change(before, after, old, new, code_changed, conditions_changed(before, after), is_clear, series.direction)


def _differ(a: float, b: float) -> bool:
    return max(a / b, b / a) > SMALLEST


def _nearest_cause(points: Sequence[Point], at: int, allowed: range) -> int:
    for near in (at + offset for offset in NEAR if at + offset in allowed):
        if points[near - 1].source != points[near].source or conditions_changed(points[near - 1], points[near]):
            return near
    return at
