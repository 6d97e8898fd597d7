"""Stored results rearranged as series over commits."""

import hashlib
import itertools
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from ..core.case_names import value_of
from ..core.direction import Direction, stored_direction
from ..core.errors import UserError, explain
from ..core.measurement import Measurement
from ..core.privacy import with_public_names
from ..subject.public_names import shown_environment
from . import folder, verdicts
from .files import Damaged
from .listed import Listed
from .private_values import Environments, shown_name, shown_note
from .result_file import ResultFile
from .verdicts import Verdict

POOLED = 14  # processes; one run takes fewer


class Commit(NamedTuple):
    order: tuple[int, int, int]
    hash: str
    subject: str
    date: int

    @property
    def depth(self) -> int:
        """Count the commits that lead up to it, or give 0 where asv stored it."""
        return self.order[1]

    @property
    def short(self) -> str:
        return self.hash[:8]


class Point(NamedTuple):
    """What the dashboard keeps of a measurement. There can be millions, so they share what is equal."""

    commit: Commit
    status: str
    value: float | None
    quartiles: tuple[float, float] | None
    note: str
    warnings: Sequence[str]
    facts: Mapping[str, str]
    source: str
    work: Mapping[str, float]
    replaced: bool
    span: tuple[float, float] | None  # the least and greatest sample, where those of two runs or groups are pooled
    is_disturbed: bool


@dataclass
class Series:
    benchmark: str
    case: str
    version: str
    unit: str
    params: Mapping[str, Any]
    is_current: bool = True  # of the version that its benchmark was last measured at
    points: list[Point] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)
    reprs: tuple[str, ...] | None = None  # as in a measurement
    direction: Direction = "lower"

    @property
    def measured(self) -> list[Point]:
        """List the points that can be in a ratio."""
        return [point for point in self.points if point.value and point.value > 0]

    @property
    def key(self) -> tuple[str, str, str]:
        return self.benchmark, self.case, self.version


@dataclass
class Setup:
    """A machine and an environment."""

    machine: Mapping[str, Any]
    environment: str
    commits: list[Commit] = field(default_factory=list)
    series: dict[tuple[str, str, str], Series] = field(default_factory=dict)
    verdicts: list[Verdict] = field(default_factory=list)
    # By benchmark and version, the newest commit and what the benchmark declared when that was measured.
    _declared: dict[tuple[str, str], tuple[Commit, bool | None]] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.machine['machine']}/{self.environment}"

    def add(self, file: ResultFile, listed: Listed) -> None:
        commit = Commit(file.order, file.commit, file.subject, file.date)
        self.commits.append(commit)
        for replaced, measurements in ((True, file.replaced), (False, file.measurements.values())):
            for r in measurements:
                key = r.benchmark, shown_name(listed.present_name(r)), r.version
                if key not in self.series:
                    params = with_public_names(r.params or _params(r, listed.entry(r.benchmark)), shown_name)
                    self.series[key] = Series(*key, shown_name(r.unit), params)
                if not replaced:
                    self.series[key].reprs = r.reprs and tuple(map(shown_name, r.reprs))
                    if self._declared.get(key[::2], (commit,))[0] <= commit:
                        self._declared[r.benchmark, r.version] = commit, r.higher_is_better
                series = self.series[key]
                span = (min(r.samples), max(r.samples)) if r.samples and (r.processes or 0) >= POOLED else None
                note, warnings = shown_note(r.note), r.warnings and list(map(shown_note, r.warnings))
                shown = r.status, r.value, r.quartiles, note, warnings, r.facts, sys.intern(r.source)
                work = series.points[-1].work if series.points and series.points[-1].work == r.work else r.work
                series.points.append(Point(commit, *shown, work, replaced, span, r.is_disturbed))

    def set_directions(self, listed: Listed) -> None:
        """Decide which way is better in each series, and word the verdicts to match, once every file is added."""
        by_date = sorted(self.verdicts, key=lambda verdict: verdict.date)
        gated = {(v.benchmark, v.version): v.higher_is_better for v in by_date if v.direction}

        def direction(each: Series | Verdict) -> Direction:
            key = each.benchmark, each.version
            measured = self._declared[key][1] if key in self._declared else None
            return stored_direction(listed.entry(each.benchmark), each.unit, measured, gated.get(key))

        self.verdicts = [verdict.under(direction(verdict)) for verdict in self.verdicts]
        for series in self.series.values():
            series.direction = direction(series)

    def put_in_order(self) -> None:
        """Once every file is added."""
        self.commits = sorted(set(self.commits))
        for verdict in (each for each in self.verdicts if each.series in self.series):
            self.series[verdict.series].verdicts.append(verdict)
        for series in self.series.values():
            series.points.sort(key=lambda point: point.commit)  # stable, so a replaced point stays before its successor
            for place, (point, later) in enumerate(itertools.pairwise(series.points)):
                if point.commit == later.commit and not point.replaced:  # two files, under a token and its successor
                    series.points[place] = point._replace(replaced=True)
        by_age = sorted(self.series.values(), key=lambda s: (s.points[-1].commit, not s.points[-1].replaced))
        current = {series.benchmark: series.version for series in by_age}
        for series in self.series.values():
            series.is_current = current[series.benchmark] == series.version


def series_id(setup: Setup, series: Series) -> str:
    """Give a series an id that is the same in every build, so that links keep working."""
    return hashlib.sha256("\n".join([setup.name, *series.key]).encode(errors="replace")).hexdigest()[:12]


def _params(measurement: Measurement, entry: Mapping[str, Any]) -> dict[str, Any]:
    names, values = entry.get("param_names"), measurement.reprs or ()
    is_usable = isinstance(names, list) and len(names) == len(values)
    return dict(zip(map(str, names), map(value_of, values), strict=True)) if names and is_usable else {}


def _public_verdict(verdict: Verdict, environments: Environments) -> Verdict:
    return replace(
        verdict,
        environment=environments.name(verdict.environment),
        case=shown_name(verdict.case),
        unit=shown_name(verdict.unit),
        note=shown_note(verdict.note),
    )


def load_history(results: Path) -> tuple[list[Setup], list[str]]:
    """Read the setups, and a sentence for each file that had to be left out. A setup may have nothing but verdicts. No
    file is changed."""
    setups: dict[tuple[str, str], Setup] = {}
    problems, listed = [], Listed(results)
    for machine_folder in folder.machine_folders(results):
        machine, environments = {"machine": machine_folder.name}, Environments(machine_folder)
        for path in (
            machine_folder / "machine.json",
            *folder.result_paths(machine_folder),
            *verdicts.paths(machine_folder),
        ):
            name = f"{machine_folder.name}/{shown_environment(path.name)}"
            try:
                if path.name == "machine.json":
                    machine = {**folder.read_machine(machine_folder), "machine": machine_folder.name}
                elif path.suffix == verdicts.SUFFIX:
                    for verdict in (_public_verdict(each, environments) for each in verdicts.load(path)):
                        key = machine_folder.name, verdict.environment
                        setups.setdefault(key, Setup(machine, verdict.environment)).verdicts.append(verdict)
                else:
                    file = ResultFile.load(path, listed.units)
                    problems += [f"{name}: {shown_note(each)}." for each in file.problems]
                    key = machine_folder.name, environments.name(file.environment)
                    setups.setdefault(key, Setup(machine, key[1])).add(file, listed)
            except Damaged as why:
                problems.append(f"{name} is damaged, and is left out: {shown_note(str(why))}.")
            except (UserError, OSError) as error:
                why_not = explain(error) if isinstance(error, OSError) else str(error)
                problems.append(why_not.replace(str(path), name))  # the page may be published
        problems += [
            f"{machine_folder.name}/{shown_environment(path.name)} was set aside as damaged."
            for path in machine_folder.glob("*.damaged-*")
        ]
    for setup in setups.values():
        setup.set_directions(listed)
        setup.put_in_order()
    return [setup for setup in setups.values() if setup.series or setup.verdicts], problems
