"""A benchmark's row in one of asv's result files: a grid of parameters, with a cell of columns at each place."""

import itertools
import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

from asv_runner.statistics import compute_stats

from ..core.measurement import NOT_AVAILABLE, Measurement
from .shape import is_amount, require

STATISTICS = ("ci_99_a", "ci_99_b", "q_25", "q_75", "number", "repeat")
PER_CASE = ("result", *(f"stats_{name}" for name in STATISTICS), "samples")
COLUMNS = ["result", "params", "version", "started_at", "duration", *PER_CASE[1:], "profile"]
NOT_RUN = {"result": math.nan}  # as asv marks a combination that was not chosen

Row = Mapping[str, Any]  # by column
Cell = dict[str, Any]  # by column
Place = tuple[str, ...]


def cells_of(row: Row) -> list[tuple[Place, Cell]]:
    """Take a row apart. Raises ValueError where its results do not fit its grid."""
    axes = row.get("params") or []
    require(all(isinstance(axis, list) and set(map(type, axis)) <= {str} for axis in axes), "an axis is misshapen")
    size = math.prod(map(len, axes))
    fitting = {name: row[name] for name in PER_CASE if isinstance(row.get(name), list) and len(row[name]) == size}
    require(row.get("result") is None or "result" in fitting, "the results do not fit the parameters")
    columns = [fitting.get(name) or [None] * size for name in PER_CASE]
    return [
        (place, dict(zip(PER_CASE, values, strict=True)))
        for place, *values in zip(itertools.product(*axes), *columns, strict=True)
    ]


def columns_of(cells: Sequence[Cell]) -> dict[str, Any]:
    """Put cells together. A column with no values is null, since asv reads a list of nulls as statistics."""
    columns = {name: [cell.get(name) for cell in cells] for name in PER_CASE}
    return {
        name: values if name == "result" or any(value is not None for value in values) else None
        for name, values in columns.items()
    }


def axes_of(places: Sequence[Sequence[str]]) -> list[list[str]]:
    """Find the smallest grid that holds these places."""
    return [list(dict.fromkeys(values)) for values in zip(*places, strict=True)]


def usable(cell: Cell) -> Cell:
    """Return a cell that holds only numbers. Stock asv stores whatever a track_* returns: a truth value counts as 0
    or 1, as in our own runs, and anything else that is no number as n/a."""
    result, low, high, samples = cell["result"], cell["stats_q_25"], cell["stats_q_75"], cell["samples"] or []
    if isinstance(result, bool):
        result = int(result)
    elif result is not None and not is_amount(result):
        result = math.nan
    has_sound_statistics = (
        all(cell[name] is None or type(cell[name]) in (int, float) for name in PER_CASE[1:-1])
        and (low is high is None or (is_amount(low) and is_amount(high)))
        and is_amount(cell["stats_number"] or 1)
        and isinstance(samples, list)
        and set(map(type, samples)) <= {int, float}
        and is_amount(sum(map(abs, samples)))
    )
    return {**(cell if has_sound_statistics else dict.fromkeys(PER_CASE)), "result": result}


def oddity(cell: Cell) -> str:
    """Say why a cell that is neither asv's n/a nor its failure has no number. Any other cell gives ""."""
    result = cell["result"]
    if result is None or isinstance(result, bool) or is_amount(result) or result != result:
        return ""
    kind = "a number out of range" if isinstance(result, int | float) else f"a {type(result).__name__}, and no number"
    return f"asv stored {kind}"


def cell_of(measurement: Measurement) -> Cell:
    """Make a measurement's cell. asv writes NaN for n/a, and null for a failure."""
    samples = list(measurement.samples)
    stats = compute_stats(samples, measurement.number)[1] if samples else {}
    return {
        "result": math.nan if measurement.status == NOT_AVAILABLE else measurement.value,
        "samples": samples or None,
        **{f"stats_{name}": _short(stats.get(name)) for name in STATISTICS},
    }


def is_same_run(one: Row, other: Row) -> bool:
    """Say whether two rows hold the same numbers from the same run. Stock asv dates a row anew whenever it measures
    any of its cases, and otherwise only rounds its statistics."""

    def identity(row: Row) -> str:
        cells = [(place, cell["result"]) for place, cell in cells_of(row)]
        return json.dumps([row.get("started_at"), row.get("version"), cells])  # as text, in which NaN equals NaN

    return identity(one) == identity(other)


def is_same_timing(one: Cell, other: Cell) -> bool:
    """Say whether two cells hold one and the same set of samples. Only a timing can tell: a track_* that is
    measured again may well give the same number."""
    return bool(one["stats_repeat"]) and all(one[name] == other[name] for name in ("result", "stats_repeat"))


def _short(value: float | None) -> float | None:
    return float(f"{value:.6g}") if isinstance(value, float) else value
