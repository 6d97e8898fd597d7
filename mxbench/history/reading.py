"""Reading all of `results/` into series. No file is changed."""

import contextlib
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ..core.direction import Direction, stored_direction
from ..core.errors import UserError, explain
from ..core.measurement import Measurement
from ..core.privacy import with_public_names
from ..store import ancestry, folder, verdicts
from ..store.files import Damaged
from ..store.listed import Listed
from ..store.private_values import Environments, shown_name, shown_note
from ..store.result_file import ResultFile
from ..store.verdicts import Verdict
from ..subject.public_names import shown_environment
from .branches import Commit
from .series import Point, Series, Setup

POOLED = 14  # processes; one run takes fewer


class Stored:
    """Everything in a folder of results. A setup may have nothing but verdicts."""

    def __init__(self, results: Path) -> None:
        self.listed = Listed(results)
        self.commits: dict[str, Commit] = {}  # that were measured or gated
        self.ancestries: list[ancestry.Ancestry] = []
        self.problems = list(map(shown_note, self.listed.problems))  # a sentence for each part that is left out
        self._setups: dict[tuple[str, str], Setup] = {}
        # By setup, benchmark and version: the newest commit's date, and the direction that was declared there.
        self._declared: dict[tuple[Setup, str, str], tuple[tuple[int, ...], bool | None]] = {}
        for machine_folder in folder.machine_folders(results):
            self._read_machine(machine_folder)
        self.setups = [setup for setup in self._setups.values() if setup.series or setup.verdicts]
        for verdict in (verdict for setup in self.setups for verdict in setup.verdicts):
            date = int(verdict.date)
            self.commits.setdefault(verdict.commit, Commit(verdict.commit, verdict.subject, date, date // 1000))
        order = {name: (each.committed, each.depth, each.date, name) for name, each in self.commits.items()}
        for setup in self.setups:
            self._set_directions(setup)
            setup.sort(order)

    def _read_machine(self, machine_folder: Path) -> None:
        machine, environments = {"machine": machine_folder.name}, Environments(machine_folder)

        def setup(environment: str) -> Setup:
            return self._setups.setdefault((machine_folder.name, environment), Setup(machine, environment))

        with self._reading(machine_folder / "machine.json"):
            machine = {**folder.read_machine(machine_folder), "machine": machine_folder.name}
        for path in machine_folder.glob(ancestry.NAME):
            with self._reading(path):
                self.ancestries.append(ancestry.load(machine_folder))
        for path in folder.result_paths(machine_folder):
            with self._reading(path):
                file = ResultFile.load(path, self.listed.units)
                self.problems += [f"{_public_path(path)}: {shown_note(each)}." for each in file.problems]
                self._add(setup(environments.name(file.environment)), file)
        for path in verdicts.paths(machine_folder):
            with self._reading(path):
                for verdict in (_public_verdict(each, environments) for each in verdicts.load(path)):
                    setup(verdict.environment).verdicts.append(verdict)
        self.problems += [
            f"{_public_path(path)} was set aside as damaged." for path in machine_folder.glob("*.damaged-*")
        ]

    @contextlib.contextmanager
    def _reading(self, path: Path) -> Iterator[None]:
        """Note it if a file cannot be read, and go on."""
        try:
            yield
        except Damaged as why:
            self.problems.append(f"{_public_path(path)} is damaged, and is left out: {shown_note(str(why))}.")
        except (UserError, OSError) as error:
            why_not = explain(error) if isinstance(error, OSError) else str(error)
            self.problems.append(why_not.replace(str(path), _public_path(path)))

    def _add(self, setup: Setup, file: ResultFile) -> None:
        committed, depth, date = file.order
        # Where asv and mxbench have both described a commit, ours counts, since it has the depth and the subject.
        if file.commit not in self.commits or depth > self.commits[file.commit].depth:
            self.commits[file.commit] = Commit(file.commit, file.subject, date, committed, depth)
        setup.commits.append(file.commit)
        for is_replaced, measurements in ((True, file.replaced), (False, file.measurements.values())):
            for each in measurements:
                key = each.benchmark, shown_name(self.listed.present_name(each)), each.version
                if key not in setup.series:
                    params = self.listed.params_of(each)
                    setup.series[key] = Series(*key, shown_name(each.unit), with_public_names(params, shown_name))
                series = setup.series[key]
                series.points.append(_point(file.commit, each, is_replaced, series))
                if not is_replaced:
                    series.reprs = each.reprs and tuple(map(shown_name, each.reprs))
                    declaring = setup, each.benchmark, each.version
                    if self._declared.get(declaring, (file.order,))[0] <= file.order:
                        self._declared[declaring] = file.order, each.higher_is_better

    def _set_directions(self, setup: Setup) -> None:
        """Decide which way is better in each series, and word the verdicts to match."""
        by_date = sorted(setup.verdicts, key=lambda verdict: verdict.date)
        gated = {(v.benchmark, v.version): v.higher_is_better for v in by_date if v.direction}

        def direction(each: Series | Verdict) -> Direction:
            _, measured = self._declared.get((setup, each.benchmark, each.version), ((), None))
            declared = measured, gated.get((each.benchmark, each.version))
            return stored_direction(self.listed.entry(each.benchmark), each.unit, *declared)

        setup.verdicts = [verdict.under(direction(verdict)) for verdict in setup.verdicts]
        for series in setup.series.values():
            series.direction = direction(series)


def _point(commit: str, measurement: Measurement, is_replaced: bool, series: Series) -> Point:
    samples, work = measurement.samples, measurement.work
    return Point(
        commit=commit,
        status=measurement.status,
        value=measurement.value,
        quartiles=measurement.quartiles,
        note=shown_note(measurement.note),
        warnings=measurement.warnings and list(map(shown_note, measurement.warnings)),
        facts=measurement.facts,
        source=sys.intern(measurement.source),
        work=series.points[-1].work if series.points and series.points[-1].work == work else work,
        is_replaced=is_replaced,
        span=(min(samples), max(samples)) if samples and (measurement.processes or 0) >= POOLED else None,
        is_disturbed=measurement.is_disturbed,
        measured_at=measurement.measured_at,
        clocks=measurement.clocks,
    )


def _public_path(path: Path) -> str:
    """Name a file for a page that may be published."""
    return f"{path.parent.name}/{shown_environment(path.name)}"


def _public_verdict(verdict: Verdict, environments: Environments) -> Verdict:
    return replace(
        verdict,
        environment=environments.name(verdict.environment),
        case=shown_name(verdict.case),
        unit=shown_name(verdict.unit),
        note=shown_note(verdict.note),
    )
