"""The table of `asv compare` and `asv continuous`, by which way each benchmark is better.

asv decides what has changed, and takes every rise for the worse. Its rows are marked, grouped and sorted anew here.
"""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple
from unittest import mock

import tabulate
from asv.commands import compare
from asv.config import Config
from asv_runner.console import color_print

from ..core import clocks
from ..core.direction import DECLARE_AND_RUN, Direction
from ..core.privacy import printable
from ..store import folder
from ..store.listed import Listed
from .hooks import Original

WORSE, BETTER, CHANGED, FAILS, MENDED, OTHER_VERSION, SAME = "+-?!*x "
SECTIONS = {
    "Benchmarks that have improved:": (BETTER, MENDED),
    "Benchmarks that have stayed the same:": (SAME,),
    "Benchmarks that have changed, for better or worse:": (CHANGED,),
    "Benchmarks that have got worse:": (WORSE, FAILS),
    "Benchmarks that are not comparable:": (OTHER_VERSION,),
}


class Undecided(Exception):
    """Nothing is known to be worse, but a benchmark with no known direction has changed."""


class Row(NamedTuple):
    mark: str
    before: str
    after: str
    ratio: str
    name: str

    @property
    def benchmark(self) -> str:
        return re.split(r"\(| \[", self.name, maxsplit=1)[0]


def by_direction(original: Original) -> Original:
    """Wrap `Compare.print_table`, which returns whether anything got worse and whether anything improved."""

    def print_table(conf: Config, hash_1: str, hash_2: str, **given: Any) -> tuple[bool, bool]:
        rows, headers = _rows_of(original, conf, hash_1, hash_2, **given)
        results = Path(conf.results_dir)
        machines = [path for path in folder.machine_folders(results) if given.get("machine") in (None, path.name)]
        directions = Listed(results).directions(
            path for commit in (hash_1, hash_2) for each in machines for path in folder.result_paths(each, commit)
        )
        rows = [_marked(row, directions.get(row.benchmark, "unknown")) for row in rows]
        if given.get("sort") == "ratio":
            rows.sort(key=lambda row: _harm(row, directions.get(row.benchmark, "unknown")), reverse=True)
        _print(rows, headers, given)
        if undecided := dict.fromkeys(row.benchmark for row in rows if row.mark == CHANGED):
            color_print(f"\n{CHANGED} marks a change in {', '.join(undecided)}. To have it judged, {DECLARE_AND_RUN}.")
        for line in _differing_clocks(machines, hash_1, hash_2):
            color_print(line)
        marks = {row.mark for row in rows}
        is_worse = bool(marks & {WORSE, FAILS})
        if undecided and not is_worse and given.get("resultset_1") is not None:  # `asv continuous` would call it a pass
            raise Undecided
        return is_worse, bool(marks & {BETTER, MENDED})

    return print_table


def _differing_clocks(machines: Sequence[Path], first: str, second: str) -> list[str]:
    """Name the results that were measured at another clock in one commit than in the other."""
    lines = []
    for machine in machines:
        before, after = (
            {
                (file.environment, *key): measurement.clocks
                for file in folder.readable_files(folder.result_paths(machine, commit))
                for key, measurement in file.measurements.items()
            }
            for commit in (first, second)
        )
        changes = {key: clocks.difference(before[key], after[key]) for key in before if key in after}
        lines += [
            f"  {printable(f'{name}({case})')}: {change}" for (_, name, case), change in changes.items() if change
        ]
    return ["\nThe card's clock differed between the two commits' results:", *lines] if lines else []


def _rows_of(original: Original, *positional: Any, **given: Any) -> tuple[list[Row], list[str]]:
    """Have asv make its whole table, in the order of the names, and take it in place of the printer."""
    tables = []
    replaced: dict[str, Any] = {
        "tabulate": SimpleNamespace(tabulate=lambda rows, headers, **_: tables.append((rows, headers))),
        "color_print": lambda *_: None,
        "print": lambda *_: None,
        "_is_result_better": _also_below_zero(compare._is_result_better),
    }
    with mock.patch.multiple(compare, create=True, **replaced):
        original(*positional, **{**given, "split": False, "only_changed": False, "sort": "default"})
    ((rows, headers),) = tables
    return [Row(*row) for row in rows], headers


def _also_below_zero(is_lower: Callable[..., bool]) -> Callable[..., bool]:
    """asv's test finds a negative number lower than itself, so it is given the magnitudes of two such."""

    def is_clearly_lower(a: float, b: float, a_stats: Any, b_stats: Any, *more: Any, **named: Any) -> bool:
        sides = (-b, -a, b_stats, a_stats) if a < 0 and b < 0 else (a, b, a_stats, b_stats)
        return is_lower(*sides, *more, **named)

    return is_clearly_lower


def _marked(row: Row, direction: Direction) -> Row:
    if row.mark not in (WORSE, BETTER) or direction == "lower":
        return row
    return row._replace(mark=CHANGED if direction == "unknown" else BETTER if row.mark == WORSE else WORSE)


def _harm(row: Row, direction: Direction) -> tuple[int, float]:
    """Rank a row, so that the worst comes first."""
    ratio = math.nan if row.ratio == "n/a" else abs(float(row.ratio.lstrip("~")))
    rise = math.log(ratio) if ratio > 0 else -math.inf
    if row.mark in (WORSE, CHANGED, BETTER):
        harm = -abs(rise) if row.mark == BETTER else abs(rise)
    else:
        harm = {"lower": rise, "higher": -rise, "unknown": abs(rise)}[direction] if ratio > 0 else 0
    return [BETTER, MENDED, OTHER_VERSION, SAME, CHANGED, WORSE, FAILS].index(row.mark), harm


def _print(rows: Sequence[Row], headers: Sequence[str], given: Mapping[str, Any]) -> None:
    if given.get("only_changed"):
        rows = [row for row in rows if row.mark not in (SAME, OTHER_VERSION, MENDED)]
    split = {title: [row for row in rows if row.mark in marks] for title, marks in SECTIONS.items()}
    for title, shown in (split if given.get("split") else {"All benchmarks:": rows}).items():
        if shown and not given.get("only_changed"):
            color_print(f"\n{title}\n")
        if shown:
            print(tabulate.tabulate(shown, headers=headers, tablefmt="github"))
