"""The overview's entries: one for each commit at which something moved, on any machine."""

import bisect
import collections
import math
import statistics
from collections.abc import Sequence
from typing import Any

from ..compare.results import Comparison
from ..compare.view import explanation
from ..store.history import Setup, series_id
from ..store.verdicts import Verdict
from .moves import SURENESS, Move, find_moves, is_back, narrowed, undone_by
from .timeline import Timeline

PLOTTED_BEFORE, PLOTTED_AFTER = 20, 40
OF_A_VERDICT = ("benchmark", "case", "unit", "direction", "ratio", "low", "high", "pairs", "threshold")


def entries(setups: Sequence[Setup], timeline: Timeline) -> list[dict[str, Any]]:
    """List the overview's entries, the most pressing first, as are the moves within each."""
    by_case = collections.defaultdict(list)
    for move in (move for setup in setups for move in find_moves(setup)):
        by_case[move.case].append(move)
    by_commit = collections.defaultdict(list)
    for moves in by_case.values():
        for move in moves:
            row = _row(move, undone_by(move, moves, timeline), timeline)
            by_commit[narrowed(move, moves, timeline)].append((row, move))
    found = []
    for commit, rows in by_commit.items():
        rows.sort(key=lambda pair: (pair[1].commit != commit, _rank(pair[0])))
        found.append({"commit": commit[:8], "moves": [row for row, _ in rows], "plot": _plot(rows[0][1], timeline)})
    return sorted(found, key=lambda entry: _rank(entry["moves"][0]))


def cleared(setups: Sequence[Setup]) -> list[dict[str, Any]]:
    """List the verdicts that found no change."""
    return [
        {
            "commit": verdict.commit[:8],
            "setup": setup.name,
            "id": series_id(setup, setup.series[verdict.series]) if verdict.series in setup.series else None,
            "verdict": verdict.verdict,
            **_judged(verdict),
        }
        for setup in setups
        for verdict in setup.verdicts
        if not verdict.is_change
    ]


def _rank(row: dict[str, Any]) -> tuple[Any, ...]:
    """Cold starts come after the steady series, since they are single steps and far noisier."""
    size, is_rough = abs(math.log(row["ratio"] or 1)), row["benchmark"].endswith(".cold_start")
    sureness = SURENESS.index(row["sureness"])
    harm = [True, None, False].index(row["worse"])  # None, with no known direction, may be for the worse
    return not row["blames"], harm, row["undone"], sureness, row["is_back"], is_rough, -size


def _row(move: Move, undoing: Move | None, timeline: Timeline) -> dict[str, Any]:
    series, change = move.series, move.change
    before, after = _around(move, timeline)
    stored_before = change.old if change else statistics.median(before[-3:]) if before else None
    has_come_back = bool(stored_before and after and is_back(move, after[-1] / stored_before))
    row = {
        "id": series and series_id(move.setup, series),
        "setup": move.setup.name,
        "sureness": move.sureness,
        "worse": move.is_worse,
        "rises": move.rises,
        "commit": move.commit[:8],
        "blames": move.blames,
        "stored_before": stored_before,
        "is_back": has_come_back,
        # A faster driver, or noise, does not undo what a commit did.
        "undone": bool(undoing) if move.blames else has_come_back,
        "undone_by": undoing and {"commit": undoing.commit[:8], "setup": undoing.setup.name},
    }
    if move.verdict:
        why = move.verdict.operators or move.verdict.differences
        row |= {
            "is_alone": move.verdict.base_is_parent,
            "explanation": vars(explanation(Comparison.of(move.verdict))) if why else None,
        }
        return row | _judged(move.verdict)
    assert series and change
    return row | {
        **{key: getattr(series, key) for key in ("benchmark", "case", "unit", "direction")},
        **{key: getattr(change, key) for key in ("old", "new", "ratio", "conditions")},
        "base": change.before.commit.short,
        "is_alone": timeline.distance(change.before.commit.hash, move.commit) <= 1 and bool(change.after.commit.depth),
        "gated": next((verdict.verdict for verdict in change.verdicts(series)), None),
        "warnings": sorted({*change.before.warnings, *change.after.warnings}),
    }


def _judged(verdict: Verdict) -> dict[str, Any]:
    named = {"old": verdict.base, "new": verdict.head, "base": verdict.base_commit[:8]}
    return named | {key: getattr(verdict, key) for key in OF_A_VERDICT}


def _around(move: Move, timeline: Timeline) -> tuple[list[float], list[float]]:
    """Give the stored values before a move's commit, and from there on."""
    points, here = move.series.measured if move.series else [], timeline.place(move.commit)
    cut = bisect.bisect_left(points, here, key=lambda point: timeline.place(point.commit.hash))
    values = [point.value for point in points if point.value]
    return values[:cut], values[cut:]


def _plot(move: Move, timeline: Timeline) -> dict[str, Any] | None:
    """Give the points from a little before the commit to the latest value. A long way there is thinned out."""
    before, after = _around(move, timeline)
    if not before or not after:
        return None
    thinned = [*after[: -1 : math.ceil(len(after) / PLOTTED_AFTER)], after[-1]]
    return {"before": before[-PLOTTED_BEFORE:], "after": thinned}
