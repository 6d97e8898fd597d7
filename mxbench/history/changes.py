"""Changes in a series of stored points, and what can explain each."""

import itertools
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ..core import clocks
from ..core.measurement import CARD, differences
from .levels import LARGE, Shift, find_shifts, size_of
from .series import Key, Point

SMALLEST_ACROSS_CARDS = 0.25  # equal cards differ, so a smaller change takes a gate, which has both commits on one
FEW = 8  # points in a level; with fewer, a change must also be wider than the points' own quartiles
SMALL_SPIKE, HABITUAL_SPIKES = 0.15, 3
WITHOUT_A_CAUSE = 6  # the cost of putting a change where nothing that is recorded changed


@dataclass(frozen=True)
class Gap:
    """Two points between which a change may lie."""

    before: Point
    after: Point
    cost: float = 0  # in squared standard deviations

    @property
    def code_changed(self) -> bool | None:
        """Tell whether the measured code differs. The answer is None where the results do not say."""
        if self.before.commit == self.after.commit:
            return False
        return self.before.source != self.after.source if self.before.source and self.after.source else None

    @property
    def conditions(self) -> list[str]:
        return conditions_changed(self.before, self.after)


@dataclass(frozen=True)
class Change:
    old: float
    new: float
    gaps: Sequence[Gap]  # the likeliest first; a creep has one, from its start to its end
    is_clear: bool  # of the noise; one that is not may still be worth a gate's time
    is_creep: bool = False
    is_of_a_spike: bool = False
    ends_a_spike: bool = False


def conditions_changed(before: Point, after: Point) -> list[str]:
    """Say how the conditions of two points differ. Nothing is known of one that stock asv has stored."""
    differ = before.facts and after.facts and before.facts != after.facts
    changed = differences(before.facts, after.facts) if differ else []
    if before.note != after.note and None not in (before.value, after.value):
        changed.append("how it was measured")
    if clocks.difference(before.clocks, after.clocks):  # with no figures, which differ from case to case
        changed.append("the card's clock")
    return changed


def find_changes(points: Sequence[Point], threshold: float, series: int) -> Iterator[Change]:
    """Find the changes of more than `threshold` among the points of one of so many `series`."""
    for line in _lines([point for point in points if point.value is not None]):
        calm = [point for place, point in enumerate(line) if not _is_disturbed_alone(line, place)]
        for shift in find_shifts(list(map(_value, calm)), threshold, series):
            gaps = [Gap(calm[before], calm[after], cost) for (before, after), cost in shift.places.items()]
            gaps = sorted(map(_weighed, gaps), key=lambda gap: gap.cost)
            is_clear = shift.is_clear and (shift.is_creep or _stands_out(shift, gaps[0]))
            yield Change(shift.old, shift.new, gaps, is_clear, shift.is_creep, shift.is_of_a_spike, shift.ends_a_spike)


def without_habitual_spikes(changes: Mapping[Key, Sequence[Change]]) -> dict[Key, list[Change]]:
    """Take the small spikes in one setup's series for noise, if it has them at many commits."""

    def is_small(change: Change) -> bool:
        return change.is_of_a_spike and size_of(change.old, change.new) < SMALL_SPIKE

    commits = {
        each.gaps[0].after.commit for own in changes.values() for each in own if is_small(each) and each.is_clear
    }
    is_a_habit = len(commits) >= 2 * HABITUAL_SPIKES  # each has two steps
    return {
        key: [replace(each, is_clear=False) if is_a_habit and is_small(each) else each for each in own]
        for key, own in changes.items()
    }


def faint_jumps(points: Sequence[Point], threshold: float) -> Iterator[Change]:
    """Find the large jumps between neighbours. On a busy machine, a real change can be no more than one of these."""
    for before, after in itertools.pairwise(point for point in points if point.value is not None):
        pairs = zip(_quartiles(before), _quartiles(after), strict=True)
        old, new = sorted(pairs, key=lambda pair: pair[1] - pair[0])[1]
        if size_of(old, new) > max(threshold, LARGE):
            yield Change(old, new, [Gap(before, after)], is_clear=False)


def _lines(points: Sequence[Point]) -> list[list[Point]]:
    """Arrange the points so that code and conditions change one at a time, as far as the readings allow.

    Where a commit was measured again under other conditions, the replaced reading ends the stretch of the old ones. If
    the commits after it have the old conditions too, the two readings form a line of their own.
    """
    by_commit = [list(readings) for _, readings in itertools.groupby(points, key=lambda point: point.commit)]
    line: list[Point] = []
    pairs = []
    for readings, following in zip(by_commit, [*by_commit[1:], None], strict=False):
        *earlier, last = readings
        facts = line[-1].facts if line else readings[0].facts
        old = next((point for point in earlier if point.facts and point.facts == facts != last.facts), None)
        if old and following and following[-1].facts == facts:
            pairs.append([old, last])
            line.append(old)
        else:
            line += [old, last] if old else [last]
    return [line, *pairs]


def _is_disturbed_alone(points: Sequence[Point], at: int) -> bool:
    return points[at].is_disturbed and sum(point.is_disturbed for point in points[max(0, at - 1) : at + 2]) == 1


def _weighed(gap: Gap) -> Gap:
    has_a_cause = gap.code_changed is not False or gap.conditions
    return gap if has_a_cause else Gap(gap.before, gap.after, gap.cost + WITHOUT_A_CAUSE)


def _stands_out(shift: Shift, gap: Gap) -> bool:
    """Tell whether a step is more than its two points' own spread, or another card, can account for."""
    ends, height = (gap.before, gap.after), abs(shift.new - shift.old)
    cards = {each.facts[CARD] for each in ends if CARD in each.facts}
    if len(cards) > 1 and (size_of(shift.old, shift.new) <= SMALLEST_ACROSS_CARDS or gap.code_changed is False):
        return False
    # A point that two groups of commits share holds both levels if the machine drifted between the groups.
    if any(
        each.span and all(_is_near(level, each.span, height / 4) for level in (shift.old, shift.new)) for each in ends
    ):
        return False
    return shift.points >= FEW or height > statistics.mean(high - low for low, _, high in map(_quartiles, ends))


def _is_near(value: float, span: tuple[float, float], margin: float) -> bool:
    return span[0] - margin <= value <= span[1] + margin


def _value(point: Point) -> float:
    assert point.value is not None
    return point.value


def _quartiles(point: Point) -> tuple[float, float, float]:
    value = _value(point)
    low, high = point.quartiles or (value, value)
    return low, value, high
