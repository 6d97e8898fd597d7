"""Profiles as tables of text, for the terminal, Markdown and the dashboard alike."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ..core.units import readable
from ..store.verdicts import Rise
from .shares import OTHER_KERNELS, PYTHON, UNKNOWN

HEADINGS = {"operators": "operator", "layers": "layer", "kernels": "kernel", "functions": "Python function"}
LONGEST_NAME = 110  # a kernel's template arguments can run to thousands of characters
NO_KERNELS = "The kernels are not known: {}."
MOST_ROWS, MOST_RISES = 15, 5
# The rows among the operators that are no operator, each with the kind of row that says more of it.
DETAILED_BY = {PYTHON: "functions", UNKNOWN: "functions", OTHER_KERNELS: "kernels"}
NOT_THE_MEASURED = (
    "Profiled times are not the {} ones. They come from a pass of their own, in which the profiler adds to every "
    "call and MXNet does not bundle its operators."
)

Profile = Mapping[str, Any]  # with the rows for each of HEADINGS
Table = list[dict[str, str]]


def slowest(profile: Profile) -> list[Table]:
    return [_slowest(profile, kind) for kind in HEADINGS if profile[kind]]


def _slowest(profile: Profile, kind: str) -> Table:
    """Tracing slows Python's calls, so the functions are held against their own sum, and not against the step."""
    rows, heading, whole, share = profile[kind], HEADINGS[kind], profile["seconds"], "of the step"
    if kind == "functions":
        whole, share = sum(row["seconds"] for row in rows), "of all these"
    shown, rest = list(rows[:MOST_ROWS]), rows[MOST_ROWS:]
    if rest:
        shown.append({"name": f"{len(rest)} more", "calls": None, "seconds": sum(row["seconds"] for row in rest)})
    return [
        {
            heading: _shortened(row["name"]),
            "calls": _calls(row["calls"]),
            "time": _time(row["seconds"]),
            share: f"{row['seconds'] / whole:.1%}",
        }
        for row in shown
    ]


def rises(explanation: Profile) -> list[Table]:
    """Give a table for each kind, and first the one that names the cause. The functions are left out where they
    hold next to nothing of the rise."""
    operators, functions = explanation["operators"], explanation["functions"]
    first = DETAILED_BY.get(operators[0].name) if operators else None
    kinds = sorted((kind for kind in HEADINGS if explanation[kind]), key=lambda kind: kind != first)
    if operators and functions and _rise(functions[0]) < _rise(operators[0]) / 10:
        kinds.remove("functions")
    return [_rises(explanation[kind], HEADINGS[kind]) for kind in kinds]


def largest_changes(rows: Sequence[Rise]) -> list[Rise]:
    """Keep the largest rises, and the largest fall if it is comparable, as when one operator has replaced another."""
    has_fall = rows[MOST_RISES:] and -_rise(rows[-1]) > _rise(rows[0]) / 10
    return [*rows[:MOST_RISES], rows[-1]] if has_fall else list(rows[:MOST_RISES])


def _rises(rows: Sequence[Rise], heading: str) -> Table:
    return [
        {
            heading: _shortened(row.name),
            "base calls": _calls(row.base_calls),
            "head calls": _calls(row.head_calls),
            "base": _time(row.base),
            "head": _time(row.head),
            "change": ("+" if _rise(row) > 0 else "") + _time(_rise(row)),
        }
        for row in largest_changes(rows)
    ]


def _shortened(name: str) -> str:
    """Shorten a long name, first by its namespaces."""
    name = name if len(name) <= LONGEST_NAME else re.sub(r"\b\w+::", "", name)
    return name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 1]}…"


def _rise(row: Rise) -> float:
    return row.head - row.base


def _calls(count: float | None) -> str:
    return "" if count is None else f"{round(count, 2):g}"


def _time(seconds: float) -> str:
    return readable(seconds, "seconds") if seconds else "0"
