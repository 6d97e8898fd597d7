"""Stored results rearranged as series over commits."""

import hashlib
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ..core.clocks import Clocks
from ..core.direction import Direction
from ..store.verdicts import Verdict
from .branches import Branch

ROUGH = (".cold_start", ".energy")  # series whose readings rest on few processes, and that the gate does not judge

Key = tuple[str, str, str]  # a series' benchmark, case and version


class Point(NamedTuple):
    """What the dashboard keeps of a measurement. There can be millions, so they share what is equal."""

    commit: str
    status: str
    value: float | None
    quartiles: tuple[float, float] | None
    note: str
    warnings: Sequence[str]
    facts: Mapping[str, str]
    source: str
    work: Mapping[str, float]
    is_replaced: bool
    span: tuple[float, float] | None  # the least and greatest sample, where those of two runs or groups are pooled
    is_disturbed: bool
    measured_at: int | None
    clocks: Clocks | None = None


@dataclass(eq=False)
class Series:
    benchmark: str
    case: str
    version: str
    unit: str
    params: Mapping[str, Any]
    points: list[Point] = field(default_factory=list)  # a replaced one stands before its successor
    reprs: tuple[str, ...] | None = None  # as in a measurement
    direction: Direction = "lower"
    is_current: bool = True  # of the version that its benchmark was last measured at

    @property
    def key(self) -> Key:
        return self.benchmark, self.case, self.version

    @property
    def standing(self) -> list[Point]:
        """List each commit's last reading."""
        return list({point.commit: point for point in self.points}.values())

    @property
    def measured(self) -> list[Point]:
        """List each commit's last reading, where that is a number."""
        return [point for point in self.standing if point.value is not None]


@dataclass(eq=False)
class Setup:
    """The results of a machine in an environment: all of them, or those on one branch."""

    machine: Mapping[str, Any]
    environment: str
    commits: list[str] = field(default_factory=list)
    series: dict[Key, Series] = field(default_factory=dict)
    verdicts: list[Verdict] = field(default_factory=list)
    branch: Branch = field(default_factory=Branch)
    suffix: str = ""  # tells its name from that of the same machine and environment on an earlier branch

    @property
    def name(self) -> str:
        return f"{self.machine['machine']}/{self.environment}{self.suffix}"

    def series_id(self, series: Series) -> str:
        """Give a series an id that is the same in every build, so that links keep working."""
        return hashlib.sha256("\n".join([self.name, *series.key]).encode(errors="replace")).hexdigest()[:12]

    def on(self, branch: Branch, suffix: str) -> "Setup":
        """Take the results on a branch, in its order."""
        places, found = branch.places, {}
        for key, series in self.series.items():
            points = sorted((each for each in series.points if each.commit in places), key=lambda p: places[p.commit])
            if points:
                found[key] = replace(series, points=points)
        by_age = sorted(found.values(), key=lambda s: (places[s.points[-1].commit], not s.points[-1].is_replaced))
        current = {series.benchmark: series.version for series in by_age}
        for series in found.values():
            series.is_current = current[series.benchmark] == series.version
        commits = sorted(places.keys() & self.commits, key=places.__getitem__)
        verdicts = [verdict for verdict in self.verdicts if verdict.commit in places]
        return Setup(self.machine, self.environment, commits, found, verdicts, branch, suffix)

    def sort(self, order: Mapping[str, Any]) -> None:
        """Sort all points by their commits, and mark those that a later one of the same commit replaces. That happens
        where two files hold one environment, under a token and its successor."""
        self.commits = sorted(set(self.commits), key=order.__getitem__)
        for series in self.series.values():
            series.points.sort(key=lambda point: order[point.commit])
            for place, (point, later) in enumerate(itertools.pairwise(series.points)):
                if point.commit == later.commit and not point.is_replaced:
                    series.points[place] = point._replace(is_replaced=True)
