"""Our detector beside three others: `python -m scripts.compare_detectors [RESULTS...]`.

It needs `pip install ruptures apache-otava`, which mxbench itself does not. Each detector's cuts count where the
medians of the levels on either side differ by over 5%. A RESULTS folder of a real project has no known truth, so there
the count is of plain steps that are found, and of cuts in all.
"""

import itertools
import math
import random
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import ruptures
from asv.step_detect import detect_steps
from otava.analysis import compute_change_points

from mxbench.history.levels import find_shifts, size_of
from mxbench.history.reading import Stored
from mxbench.history.settings import THRESHOLD

from .planted import COMMITS, NOISE, plant_line

SERIES = 500
PLAIN, QUIET, AROUND = 0.15, 0.03, 5  # a plain step is this large, and so many points on each side scatter so little

Values = Sequence[float]


def _large(values: Values, cuts: Sequence[int]) -> set[int]:
    levels = [statistics.median(values[a:b]) for a, b in itertools.pairwise([0, *cuts, len(values)])]
    return {at for at, pair in zip(cuts, itertools.pairwise(levels), strict=True) if size_of(*pair) > THRESHOLD}


def ours(values: Values) -> set[int]:
    steps = (each for each in find_shifts(values, THRESHOLD) if each.is_clear and not each.is_creep)
    return {min(each.places, key=each.places.__getitem__)[1] for each in steps}


def asv(values: Values) -> set[int]:
    return _large(values, [start for start, *_ in detect_steps(list(values))][1:])


def pelt(values: Values) -> set[int]:
    """Run ruptures' PELT on the logarithms, with the penalty that we use and the scatter of the median distance."""
    logs = np.log(values)
    scatter = max(0.002, float(np.median(np.abs(np.diff(logs)))) / 0.954)
    cuts = ruptures.KernelCPD(kernel="linear", min_size=1).fit(logs / scatter).predict(pen=math.log(len(values)) + 5)
    return _large(values, cuts[:-1])


def e_divisive(values: Values) -> set[int]:
    """Run Otava with one window. Version 0.8.0 raises an error on most series that it takes in several."""
    found, _ = compute_change_points(np.array(values), window_len=2 * len(values))
    return _large(values, sorted(point.index for point in found))


DETECTORS: list[Callable[[Values], set[int]]] = [ours, asv, pelt, e_divisive]


def on_planted_series() -> None:
    rng = random.Random(0)
    lines = [plant_line(rng, has_changes=True) for _ in range(SERIES)]
    series = [[line.levels[at] * rng.gauss(1, NOISE) for at in line.measured] for line in lines]
    flat = [[rng.gauss(1, NOISE) for _ in range(COMMITS)] for _ in range(SERIES)]
    truths = [set(map(line.measured.index, line.visible_steps())) for line in lines]
    for detect in DETECTORS:
        started, found = time.process_time(), list(map(detect, series))
        seconds, pairs = time.process_time() - started, list(zip(found, truths, strict=True))
        right, wrong = sum(len(a & b) for a, b in pairs), sum(len(a - b) for a, b in pairs)
        print(
            f"{detect.__name__}: {right / sum(map(len, truths)):.1%} of steps at the right commit, {wrong} other cuts, "
            f"a cut in {sum(bool(detect(each)) for each in flat) / SERIES:.1%} of flat series, "
            f"{1000 * seconds / SERIES:.1f} ms a series"
        )


def plain_steps(values: Values) -> set[int]:
    """Find the steps that no reader of the numbers would doubt."""
    found = set()
    for at in range(AROUND, len(values) - AROUND + 1):
        sides = values[at - AROUND : at], values[at : at + AROUND]
        are_quiet = all(size_of(min(side), max(side)) < 2 * QUIET for side in sides)
        if are_quiet and size_of(*map(statistics.median, sides)) > PLAIN:
            found.add(at)
    return found


def on_real_results(results: Path) -> None:
    stored = (each for setup in Stored(results).setups for each in setup.series.values())
    series = [[point.value for point in each.measured if point.value and point.value > 0] for each in stored]
    series = [values for values in series if len(values) >= 2 * AROUND]
    plain = list(map(plain_steps, series))
    print(f"{results}: {len(series)} series, {sum(map(len, plain))} plain steps")
    for detect in DETECTORS:
        found = list(map(detect, series))
        right = sum(len(a & b) for a, b in zip(found, plain, strict=True))
        print(f"  {detect.__name__}: {right} of them, among {sum(map(len, found))} cuts")


if __name__ == "__main__":
    on_planted_series()
    for folder in sys.argv[1:]:
        on_real_results(Path(folder))
