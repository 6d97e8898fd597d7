"""Fitting steps and ramps to a series by weighted least squares.

Each value's weight is one over its variance, so a cost is a sum of squared standard deviations.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

SHORTEST_RAMP = 6  # intervals between points; a shorter one cannot be told from a step or two
STEP_LIKE = 8  # a ramp of this length has twice a step's penalty, and a long one little more than a step's
PASSES = 3
GRID = 24  # a ramp's ends are first sought among this many places, and then near the best of them


class Ramp(NamedTuple):
    """An even change by `height`, from the point at `start` to that at `stop`."""

    start: int
    stop: int
    height: float

    def values(self, length: int) -> Array:
        return self.height * np.clip((np.arange(length) - self.start) / (self.stop - self.start), 0, 1)


def best_steps(values: Array, weights: Array, penalty: float) -> tuple[list[int], float]:
    """Cut a series into flat levels at the least cost, with `penalty` for each cut. Return the places at which new
    levels start, and that cost. This is the optimal partitioning of Jackson and others (2005)."""
    total, first, second = _running_sums(values, weights)
    cost, previous = np.zeros(len(total)), [0] * len(total)
    cost[0] = -penalty
    for stop in range(1, len(total)):
        # The squares add up alike under every cut, so they are left for the end.
        costs = cost[:stop] - (first[stop] - first[:stop]) ** 2 / (total[stop] - total[:stop])
        previous[stop] = start = int(costs.argmin())
        cost[stop] = costs[start] + penalty
    starts, start = [], previous[-1]
    while start:
        starts.append(start)
        start = previous[start]
    return starts[::-1], float(cost[-1] + second[-1])


def costs_of_a_cut(values: Array, weights: Array) -> Array:
    """Give the cost of cutting a series in two before its second point, its third, and so on, less the least."""
    total, first, _ = _running_sums(values, weights)
    costs = -(first[1:-1] ** 2) / total[1:-1] - (first[-1] - first[1:-1]) ** 2 / (total[-1] - total[1:-1])
    return costs - costs.min()


def best_ramp(values: Array, weights: Array, penalty: float, among: Sequence[int]) -> tuple[float, Ramp]:
    """Find the ramp that, beside some of the steps `among`, fits a series at the least cost. Return that cost and the
    ramp. The series must be longer than `SHORTEST_RAMP`."""
    last = len(values) - 1
    coarse = np.unique(np.linspace(0, last, GRID).round())
    ramps = _Ramps(values, weights, penalty, among, coarse, coarse)
    _, chosen, rough = min(ramps.improved(start) for start in (frozenset[int](), frozenset(range(len(among)))))
    offsets = np.linspace(-1, 1, 9) * last / GRID
    starts, stops = (np.unique(np.clip(end + offsets, 0, last).round()) for end in (rough.start, rough.stop))
    cost, _, ramp = _Ramps(values, weights, penalty, among, starts, stops).improved(frozenset(chosen))
    return cost, ramp


class _Ramps:
    """All ramps between some starts and stops, with the sums from which each is quickly fitted beside any steps."""

    def __init__(
        self, values: Array, weights: Array, penalty: float, among: Sequence[int], starts: Array, stops: Array
    ) -> None:
        ends = np.array([pair for pair in itertools.product(starts, stops) if pair[1] - pair[0] >= SHORTEST_RAMP])
        lengths, edges = ends[:, 1] - ends[:, 0], [0, *among, len(values)]
        shapes = np.clip((np.arange(len(values)) - ends[:, :1]) / lengths[:, None], 0, 1)
        weighted = shapes * weights
        self._ends, self._penalty, self._steps = ends, penalty, len(among)
        self._penalties = penalty * (1 + STEP_LIKE / lengths)
        self._total, self._first, self._second = (each[edges] for each in _running_sums(values, weights))
        self._sums = np.pad(np.add.reduceat(weighted, edges[:-1], axis=1).cumsum(axis=1), ((0, 0), (1, 0)))
        self._products = (weighted * (values - values.mean())).sum(axis=1)
        self._squares = (weighted * shapes).sum(axis=1)

    def improved(self, chosen: frozenset[int]) -> tuple[float, list[int], Ramp]:
        """Add or drop one step after another, for as long as that lowers the cost. `chosen` are numbers of steps."""
        best = self._fit(chosen)
        for _ in range(PASSES):
            before = best
            for number in range(self._steps):
                best = min(best, self._fit(frozenset(best[1]) ^ {number}))
            if best == before:
                break
        return best

    def _fit(self, chosen: frozenset[int]) -> tuple[float, list[int], Ramp]:
        edges = [0, *(number + 1 for number in sorted(chosen)), -1]
        total, first, sums = np.diff(self._total[edges]), np.diff(self._first[edges]), np.diff(self._sums[:, edges])
        products = self._products - (sums * (first / total)).sum(axis=1)
        # Steps at every point leave nothing of a ramp.
        squares = np.maximum(self._squares - (sums**2 / total).sum(axis=1), 1)
        costs = self._penalties - products**2 / squares
        best = int(costs.argmin())
        of_the_steps = self._second[-1] - (first**2 / total).sum() + self._penalty * len(chosen)
        ramp = Ramp(int(self._ends[best, 0]), int(self._ends[best, 1]), float(products[best] / squares[best]))
        return float(of_the_steps + costs[best]), sorted(chosen), ramp


def _running_sums(values: Array, weights: Array) -> list[Array]:
    """Sum up the weights, the weighted values and their weighted squares. Centring the values keeps the digits."""
    centred = values - values.mean()
    return [np.concatenate(([0.0], np.cumsum(weights * centred**power))) for power in range(3)]
