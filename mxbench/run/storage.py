"""Writing a run's results, beside other runs that may write the same files."""

import functools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..core import console
from ..core.benchmark import Benchmark
from ..core.measurement import Measurement, differences
from ..core.privacy import public_name
from ..machine.locks import hold_results
from ..store import ancestry, folder
from ..store.listed import Listed
from ..store.private_values import Environments, name_at
from ..store.result_file import ResultFile, Where
from ..subject.environments import Environment
from ..subject.git import Revision
from ..subject.project import Project
from ..subject.public_names import ASVS_INTERPRETER

Unasked = tuple[Benchmark, Sequence[str]]  # an ordinary benchmark, and the further series that it turned out to have


@dataclass(frozen=True)
class Address:
    """Where a result file is."""

    machine: Mapping[str, str]
    environment: Environment
    revision: Revision

    def read(self, to_write: bool = False) -> ResultFile:
        """Return the stored file, or an empty one. Only a holder of the results' lock may open it `to_write`."""
        environment, name = self.environment, self.machine["machine"]
        results = environment.project.results
        folder.check_machine(results, self.machine)
        stored_name, own = name_at(results / name, self.revision.commit, environment.name), environment.asv_params()
        if "python" in own and not ASVS_INTERPRETER.fullmatch(stored_name):
            own = {**own, "python": public_name(own["python"])}
        params = folder.as_asv_described(results / name) | own
        where = Where(stored_name, params, environment.public.requirements, environment.public.variables)
        return ResultFile.open(results, name, where, self.revision, Listed(results).units, to_write)


@dataclass(frozen=True)
class Addition:
    address: Address
    measurements: Sequence[Measurement]
    append: bool
    unasked: Unasked | None = None


class Storage:
    def __init__(self, project: Project) -> None:
        self._project, self._results, self._cache = project, project.results, project.cache
        self._with_ancestry: set[str] = set()  # the machines whose branches this run has stored
        self._unlisted: Sequence[Benchmark] = ()
        self._written: dict[tuple[str, str, str], tuple[ResultFile, object]] = {}  # each with its stamp

    @functools.cached_property
    def _chains(self) -> dict[str, ancestry.Chain]:
        return ancestry.chains_of(self._project)

    def check_writable(self, machines: Iterable[Mapping[str, str]]) -> None:
        folder.check_writable(self._results, [machine["machine"] for machine in machines])

    def back_up(self) -> None:
        with hold_results(self._cache):
            folder.back_up(self._results)

    def point_to_earlier_names(self, machine: str, environments: Sequence[Environment]) -> None:
        """Tell the user of a history that a new machine or environment could continue."""
        if machine and (self._results / machine).exists():
            self._point_to_earlier_environments(self._results / machine, [each.name for each in environments])
        elif machine:
            self._point_to_earlier_machines(machine)

    def _point_to_earlier_environments(self, machine_folder: Path, names: Sequence[str]) -> None:
        stored = Environments(machine_folder).names() if folder.as_asv_described(machine_folder) else []
        if stored and not set(stored) & set(names):
            is_an_interpreter = all(name.startswith("existing-") for name in stored)
            remedy = (
                "pass --python with that interpreter"
                if is_an_interpreter
                else 'set "environment_type", "pythons" and "matrix" as they were'
            )
            console.warn_once(
                f"This run begins a new history, in {', '.join(names)}. {machine_folder.name} has its results in "
                f"{', '.join(stored)}. To go on there, {remedy}."
            )

    def _point_to_earlier_machines(self, machine: str) -> None:
        # Those of stock asv, and the same model of card under the name for one card or for several.
        theirs = [
            path.name
            for path in folder.machine_folders(self._results)
            if folder.as_asv_described(path) or _without_id(machine) == path.name or _without_id(path.name) == machine
        ]
        if theirs:
            console.warn_once(f"{machine} is a new machine. To continue {theirs[0]}, set MXBENCH_MACHINE to its name.")

    def list_benchmarks(self, benchmarks: Sequence[Benchmark]) -> None:
        with hold_results(self._cache):
            folder.save_benchmarks(self._results, benchmarks)

    def list_with_the_first_result(self, benchmarks: Sequence[Benchmark]) -> None:
        """List the benchmarks no sooner than the first result, so that a run which cannot start leaves no folder."""
        if self._results.exists():
            self.list_benchmarks(benchmarks)
        else:
            self._unlisted = benchmarks

    def add(self, addition: Addition) -> list[Measurement]:
        """Merge measurements into their file. They are on disk when this returns those that they have replaced."""
        if self._unlisted:
            self.list_benchmarks(self._unlisted)
            self._unlisted = ()
        address, new = addition.address, addition.measurements
        key = address.machine["machine"], address.environment.name, address.revision.commit
        with hold_results(self._cache):
            file, stamp = self._written.get(key, (None, None))
            if not file or stamp != _stamp(file.path):  # another run has written it since
                file = address.read(to_write=True)
            if addition.unasked:
                folder.save_benchmarks(self._results, addition.unasked[:1], only=addition.unasked[1])
            folder.save_machine(self._results, address.machine)
            if key[0] not in self._with_ancestry:
                ancestry.store(self._results / key[0], self._chains, self._project.repository)
                self._with_ancestry.add(key[0])
            for old in (replaced := file.add(new, addition.append)):
                changes = differences(old.facts, new[0].facts) if old.facts else ["stock asv has not recorded them"]
                why = f"other conditions ({'; '.join(changes)})" if changes else "another version or no warning"
                console.warn_once(f'{file.path.name} had results with {why}. They stay in it, under "replaced".')
            file.save()
            self._written[key] = file, _stamp(file.path)
        return replaced

    def forget_files(self) -> None:
        """Drop the files of a group of commits that is done, so that a long range does not fill the memory."""
        self._written.clear()


def _without_id(machine: str) -> str:
    return re.sub(r"^(gpu-.+)-[0-9a-f]{6}$", r"\1", machine)


def _stamp(path: Path) -> object:
    status = path.stat() if path.exists() else None
    return status and (status.st_ino, status.st_mtime_ns, status.st_size)
