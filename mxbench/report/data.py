"""What the pages read: one small index, and a file of history for each series."""

import collections
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from ..core.case_names import exact_values, plain_label
from ..core.direction import DECLARE_AND_RUN
from ..history.branches import Branch
from ..history.changes import conditions_changed
from ..history.history import History
from ..history.series import Key, Point, Series, Setup
from ..store.listed import Listed
from ..store.private_values import shown_name
from . import overview
from .families import places
from .in_common import earlier_points_in_common
from .noise import NOISY, noise_of, noise_summary


def index(history: History) -> dict[str, Any]:
    setups = sorted(history.setups, key=lambda setup: _rank(setup, history))
    all_series = [series for setup in setups for series in setup.series.values()]
    placed, alike, earlier = places(all_series), _reading_alike(all_series), earlier_points_in_common(setups)
    facts: dict[tuple[tuple[str, str], ...], int] = {}

    def with_facts(point: Point) -> dict[str, Any]:
        return _point(point) | {"facts": facts.setdefault(tuple(point.facts.items()), len(facts))}

    return {
        "declare": DECLARE_AND_RUN,
        "problems": history.problems,
        "notices": history.notices,
        "commits": [
            {"hash": each.hash, "subject": each.subject, "date": each.date} for each in history.commits.values()
        ],
        "branches": list(map(_branch, history.branches)),
        "benchmarks": _benchmarks(sorted(placed), history.stored.listed),
        "setups": [_setup(setup) | {"branch": history.branches.index(setup.branch)} for setup in setups],
        "series": [
            _series(setup, series, series.key in alike)
            | placed[series.benchmark]._asdict()
            | with_facts(series.points[-1])
            | {"in_common": list(map(with_facts, earlier.get(series, ())))}
            for setup in setups
            for series in setup.series.values()
        ],
        "facts": list(map(dict, facts)),
        "entries": overview.entries(history),
        "failures": overview.failures(history),
        "accepted": overview.acceptances(history),
        "cleared": overview.cleared(history),
    }


def _rank(setup: Setup, history: History) -> tuple[int, float]:
    """Put the first branch first, and on it the setups with the newest commits."""
    newest = setup.branch.places[setup.commits[-1]] if setup.commits else float("-inf")
    return history.branches.index(setup.branch), -newest


def _branch(branch: Branch) -> dict[str, Any]:
    return {
        "name": branch.name,
        "is_apart": branch.is_apart,
        "guessed": len(branch.guessed),
        "commits": [[commit[:8], branch.behind(commit)] for commit in branch.places],
    }


def _benchmarks(names: Sequence[str], listed: Listed) -> list[tuple[str, dict[str, Any]]]:
    """Give each benchmark its title, and the values of the parameters that some of its cases leave out."""
    pretty = {name: listed.entry(name).get("pretty_name") for name in names}
    titles = {name: shown_name(title) for name, title in pretty.items() if title and isinstance(title, str)}
    # A class or a module can give one pretty_name to all its benchmarks.
    counts = collections.Counter([*titles.values(), *(name for name in names if name not in titles)])
    found = []
    for name in names:
        title, defaults = titles.get(name, name), listed.entry(name).get("defaults")
        pairs = defaults.items() if isinstance(defaults, dict) else ()
        described = {
            "title": title if counts[title] == 1 or title == name else f"{title} ({name})",
            "defaults": [[key, shown_name(str(value))] for key, value in pairs],
        }
        found.append((name, described))
    return found


def _reading_alike(all_series: Sequence[Series]) -> set[Key]:
    """Find the series whose parameters read as those of another do, unless strings are quoted."""
    by_label = collections.defaultdict(set)
    for series in (series for series in all_series if series.params):
        by_label[series.benchmark, series.version, plain_label(series.params)].add(series.key)
    return {key for keys in by_label.values() if len(keys) > 1 for key in keys}


def points(series: Series) -> list[dict[str, Any]]:
    """Describe a series' points. Each is held against the last one before it that was not replaced."""
    found = []
    before: Point | None = None
    for _, readings in itertools.groupby(series.points, key=lambda point: point.commit):
        *replaced, last = readings
        for point in replaced:
            found.append(_point(point) | {"replaced": True, "changed": conditions_changed(point, last)})
        changed = conditions_changed(before, last) if before else []
        found.append(
            _point(last) | ({"changed": changed} if changed else {}) | ({"replaced": True} if last.is_replaced else {})
        )
        before = last
    return found


def _point(point: Point) -> dict[str, Any]:
    found: dict[str, Any] = {"commit": point.commit[:8], "status": point.status, "value": point.value}
    if point.quartiles:
        found["quartiles"] = point.quartiles
    if point.note or point.warnings:
        found |= {"note": point.note, "warnings": point.warnings, "disturbed": point.is_disturbed}
    return found


def _setup(setup: Setup) -> dict[str, Any]:
    latest = [series.points[-1] for series in setup.series.values()]
    latest.sort(key=lambda point: setup.branch.places[point.commit])
    frameworks = {
        point.facts["framework"].partition(" ")[0]: point.facts["framework"]
        for point in latest
        if "framework" in point.facts
    }
    facts: Mapping[str, str] = next((point.facts for point in reversed(latest) if point.facts), {})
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
        "commits": [commit[:8] for commit in setup.commits],
        "noise": noise_summary(setup),
    }


def _series(setup: Setup, series: Series, is_quoted: bool) -> dict[str, Any]:
    params = exact_values(series.params, series.reprs) if is_quoted else series.params
    noise = 0 if setup.branch.is_apart else noise_of(series) or 0
    return {
        "id": setup.series_id(series),
        "setup": setup.name,
        **{key: getattr(series, key) for key in ("benchmark", "case", "version", "unit", "direction")},
        "params": [[name, str(value)] for name, value in params.items()],  # an object would reorder them
        "current": series.is_current,
        "work": series.points[-1].work,
        "noise": noise if noise > NOISY else None,
        # For the search, each with the latest commit that had it.
        "past_warnings": list({text: p.commit[:8] for p in series.points[:-1] for text in p.warnings}.items()),
    }
