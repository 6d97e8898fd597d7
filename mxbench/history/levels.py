"""Finding the steps and creeps in a series of numbers. docs/figures.md holds this against other detectors."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .fitting import SHORTEST_RAMP, Array, Ramp, best_ramp, best_steps, costs_of_a_cut
from .scatter import scatter_of

LARGE = 0.1  # what a creep must add up to
LONE = 0.08  # what a single point must show, unless its series is very quiet
SURE = 10  # squared deviations beyond what noise is expected to reach in a series
MANY = 2.5  # normal noise would need 2, but a scatter is only estimated
BLUR = 9  # a step may lie wherever it costs this little more than at its best place, which is three deviations
MOST_RAMPS = 4
BRIEF = 2  # points in a level that may be an outlier
HABIT, HABIT_WITHIN = 3, 50  # so many other outliers within so many points show that the series has them by habit


@dataclass(frozen=True)
class Shift:
    """A step or a creep from one level to another."""

    old: float
    new: float
    # Between which two points it may lie, each pair with its cost over the likeliest. A creep has one pair, its ends.
    places: Mapping[tuple[int, int], float]
    points: int  # in the shorter of its two levels
    is_clear: bool  # of the series' scatter
    is_creep: bool = False
    is_of_a_spike: bool = False  # it leads to or from a single point, after which the series is as before
    ends_a_spike: bool = False


def size_of(old: float, new: float) -> float:
    """Give a change as a share of the smaller value. That is infinite from or to 0, and across it."""
    return 0 if old == new else abs(new - old) / min(abs(old), abs(new)) if old * new > 0 else math.inf


def find_shifts(values: Sequence[float], threshold: float, series: int = 1) -> list[Shift]:
    """Find the shifts of more than `threshold`, which is a share such as 0.05. The more `series` are searched, the
    more chances noise has, and the further a shift must stand out to be clear."""
    if len(values) < 2 or size_of(min(values), max(values)) <= threshold:
        return []
    fit = _Fit(values, threshold, series)
    if not (outliers := fit.outliers()):
        return fit.shifts()
    kept = [place for place in range(len(values)) if place not in outliers]
    return [
        replace(shift, places={(kept[before], kept[after]): cost for (before, after), cost in shift.places.items()})
        for shift in find_shifts([values[place] for place in kept], threshold, series)
    ]


def _on_a_log_scale(values: Array) -> tuple[Array, Callable[[float], float]]:
    """Return values whose differences are ratios, and the way back. Where a series reaches 0, the inverse hyperbolic
    sine stands in for the logarithm."""
    if values.min() > 0:
        return np.log(values), math.exp
    unit = float(np.quantile(np.abs(values[values != 0]), 0.25)) / 4
    return np.arcsinh(values / unit), lambda scaled: unit * math.sinh(scaled)


class _Fit:
    """A series as flat levels, on top of any ramps."""

    def __init__(self, values: Sequence[float], threshold: float, series: int) -> None:
        self._values, self._unscale = _on_a_log_scale(np.array(values, dtype=float))
        self._threshold, self._length = threshold, len(values)
        # In squared deviations, noise alone seldom reaches `certain` anywhere in all the series, and seldom twice the
        # penalty in this one. That is what a single point that stands out has to pay, since it takes two steps.
        self._penalty = math.log(self._length) + SURE / 2
        self._certain = 2 * self._penalty + MANY * math.log(series)
        self._ramps: list[Ramp] = []
        self._trend = np.zeros(self._length)
        self._find_steps(without=[])
        # Steps of a few deviations have passed for noise so far, and made it seem wider.
        if lasting := [at for start, at, stop in self._around_steps() if min(at - start, stop - at) > 1]:
            self._find_steps(without=lasting)

    def _find_steps(self, without: Sequence[int]) -> None:
        """Cut the series into levels. Its scatter is judged `without` the jumps at those places."""
        self._scatter = scatter_of(self._values, without, least=min(0.002, max(self._threshold / 10, 1e-5)))
        self._weights = self._scatter**-2
        self._steps, self._cost = best_steps(self._values, self._weights, self._penalty)

    def _around_steps(self) -> list[tuple[int, int, int]]:
        """List each step's place, between the start of the level before it and the end of that after it."""
        edges = [0, *self._steps, self._length]
        return list(zip(edges, edges[1:], edges[2:], strict=False))

    def outliers(self) -> set[int]:
        """Find the points that leave their level only briefly, where many nearby do so too, or where that is within
        the noise. Left in, they would cut a level short, and so hide the step that leads to it."""
        levels = list(itertools.pairwise([0, *self._steps, self._length]))
        heights = [float(np.median(self._values[start:stop])) for start, stop in levels]
        brief = {}
        for number, (start, stop) in enumerate(levels):
            rises = [heights[number] - heights[near] for near in (number - 1, number + 1) if 0 <= near < len(levels)]
            if stop - start <= BRIEF and rises and min(rises) * max(rises) > 0:
                brief[start, stop] = min(map(abs, rises))

        def company(level: tuple[int, int]) -> int:
            near = (other for other in brief if other != level and abs(other[0] - level[0]) <= HABIT_WITHIN)
            return sum(brief[other] > brief[level] / 2 and other[0] > 0 and other[1] < self._length for other in near)

        clear = {at for start, at, stop in self._around_steps() if self._step(start, at, stop).is_clear}
        faint = {level for level in brief if clear.isdisjoint(level) and 0 < level[0] < level[1] < self._length}
        return {place for level in brief if level in faint or company(level) >= HABIT for place in range(*level)}

    def shifts(self) -> list[Shift]:
        self._find_ramps()
        steps = {at: self._step(start, at, stop) for start, at, stop in self._around_steps()}
        large = {at: step for at, step in steps.items() if size_of(step.old, step.new) > self._threshold}
        small = [
            Ramp(at - 1, at, self._level(at, stop) - self._level(start, at))
            for start, at, stop in self._around_steps()
            if at not in large
        ]
        for there, back in ((at, at + 1) for at in list(large) if at + 1 in large):
            if size_of(large[there].old, large[back].new) <= self._threshold:
                is_clear = large[there].is_clear and large[back].is_clear
                large |= {at: replace(large[at], is_clear=is_clear, is_of_a_spike=True) for at in (there, back)}
                large[back] = replace(large[back], ends_a_spike=True)
        return [*large.values(), *self._creeps([*self._ramps, *small])]

    def _find_ramps(self) -> None:
        """Put ramps in the place of staircases, or under steps, for as long as that lowers the cost."""
        while self._steps and len(self._ramps) < MOST_RAMPS and self._length > SHORTEST_RAMP:
            rest = self._values - self._trend
            cost, ramp = best_ramp(rest, self._weights, self._penalty, self._steps)
            if cost >= self._cost:
                return
            self._ramps.append(ramp)
            self._trend += ramp.values(self._length)
            self._steps, self._cost = best_steps(self._values - self._trend, self._weights, self._penalty)

    def _level(self, start: int, stop: int) -> float:
        return float(np.median((self._values - self._trend)[start:stop]))

    def _value(self, scaled: float) -> float:
        return float(f"{self._unscale(scaled):.9g}")

    def _step(self, start: int, at: int, stop: int) -> Shift:
        before, after = self._level(start, at), self._level(at, stop)
        old, new = (self._value(level + self._trend[at]) for level in (before, after))
        costs = costs_of_a_cut((self._values - self._trend)[start:stop], self._weights[start:stop])
        places = {(start + cut, start + cut + 1): float(costs[cut]) for cut in map(int, np.flatnonzero(costs <= BLUR))}
        variance = 1 / self._weights[start:at].sum() + 1 / self._weights[at:stop].sum()
        points = min(at - start, stop - at)
        least = self._threshold + math.sqrt(variance)
        if points == 1:
            least = max(least, min(LONE, 10 * self._scatter[at]))
        is_clear = size_of(old, new) > least and (after - before) ** 2 / variance > self._certain
        return Shift(old, new, places, points, bool(is_clear))

    def _creeps(self, parts: Sequence[Ramp]) -> Iterator[Shift]:
        """Add up the ramps and small steps that follow each other in one direction."""
        for _, group in itertools.groupby(sorted(parts), key=lambda part: part.height > 0):
            run = list(group)
            start, stop = run[0].start, max(part.stop for part in run)
            edges = [0, *self._steps, self._length]
            level = next(self._level(*pair) for pair in itertools.pairwise(edges) if start < pair[1])
            first = level + self._trend[start]
            old, new = self._value(first), self._value(first + sum(part.height for part in run))
            if size_of(old, new) > max(self._threshold, min(LARGE, 2 * self._threshold)):
                yield Shift(old, new, {(start, stop): 0}, stop - start, is_clear=True, is_creep=True)
