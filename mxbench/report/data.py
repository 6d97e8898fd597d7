"""What the pages read: one small index, and a file of history for each series."""

import collections
import itertools
from collections.abc import Sequence
from typing import Any

from ..core.case_names import exact_values, plain_label
from ..core.direction import DECLARE_AND_RUN
from ..store.changes import conditions_changed
from ..store.history import Point, Series, Setup, series_id
from . import overview
from .families import Place, places
from .noise import NOISY, noise_of, noise_summary
from .timeline import Timeline


def index(setups: Sequence[Setup]) -> dict[str, Any]:
    timeline = Timeline(setups)
    newest_first = sorted(setups, key=lambda setup: setup.commits[-1:], reverse=True)
    placed = places(series for setup in setups for series in setup.series.values())
    alike = _reading_alike(setups)
    return {
        "declare": DECLARE_AND_RUN,
        "commits": timeline.as_json(),
        "setups": [_setup(setup) for setup in newest_first],
        "series": [
            _series(setup, series, placed[series.benchmark], series.key in alike)
            for setup in newest_first
            for series in setup.series.values()
        ],
        "entries": overview.entries(setups, timeline),
        "cleared": overview.cleared(setups),
    }


def _reading_alike(setups: Sequence[Setup]) -> set[tuple[str, str, str]]:
    """Find the series whose parameters read as those of another do, unless strings are quoted."""
    by_label = collections.defaultdict(set)
    for series in (series for setup in setups for series in setup.series.values() if series.params):
        by_label[series.benchmark, series.version, plain_label(series.params)].add(series.key)
    return {key for keys in by_label.values() if len(keys) > 1 for key in keys}


def history(series: Series) -> list[dict[str, Any]]:
    changed = [
        [],
        *(conditions_changed(a, b) if a.facts and b.facts else [] for a, b in itertools.pairwise(series.points)),
    ]
    return [
        _point(point) | ({"changed": what} if what else {}) for point, what in zip(series.points, changed, strict=True)
    ]


def _point(point: Point) -> dict[str, Any]:
    found: dict[str, Any] = {"commit": point.commit.short, "status": point.status, "value": point.value}
    if point.quartiles:
        found["quartiles"] = point.quartiles
    if point.note or point.warnings:
        found |= {"note": point.note, "warnings": point.warnings, "disturbed": point.is_disturbed}
    return found


def _setup(setup: Setup) -> dict[str, Any]:
    latest = sorted((series.points[-1] for series in setup.series.values()), key=lambda point: point.commit)
    frameworks = {
        point.facts["framework"].partition(" ")[0]: point.facts["framework"]
        for point in latest
        if "framework" in point.facts
    }
    facts = next((point.facts for point in reversed(latest) if point.facts), {})
    gpu = setup.machine.get("gpu") or facts.get("card")
    return {
        "name": setup.name,
        "machine": setup.machine["machine"],
        "environment": setup.environment,
        "gpu": str(gpu) if gpu else None,
        "is_cpu": not gpu and bool(facts or "gpu" in setup.machine),  # asv's own results do not say
        "cpu": str(setup.machine.get("cpu") or facts.get("cpu") or ""),
        "frameworks": sorted(frameworks.values()),
        "facts": facts,
        "commits": [commit.short for commit in setup.commits],
        "noise": noise_summary(setup),
    }


def _series(setup: Setup, series: Series, place: Place, is_quoted: bool) -> dict[str, Any]:
    params = exact_values(series.params, series.reprs) if is_quoted else series.params
    latest, noise = series.points[-1], noise_of(series) or 0
    return {
        "id": series_id(setup, series),
        "setup": setup.name,
        **{key: getattr(series, key) for key in ("benchmark", "case", "version", "unit", "direction")},
        "params": [[name, str(value)] for name, value in params.items()],  # an object would reorder them
        **place._asdict(),
        "current": series.is_current,
        "work": latest.work,
        "facts": latest.facts,
        "noise": noise if noise > NOISY else None,
        "measured": len(series.measured),
        # For the search, each with the latest commit that had it.
        "past_warnings": list({text: p.commit.short for p in series.points[:-1] for text in p.warnings}.items()),
        **_point(latest),
    }
