"""A temporary copy of the results for asv's own commands to read, so that reading never changes the user's files.

asv breaks on a cell that is no number, on a user's own JSON, and on a file that an editor has saved in another
encoding. It also passes over a folder with no machine.json. The copy has none of these.
"""

import contextlib
import json
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

from ..core import console
from ..core.errors import UserError
from ..selection.discovery import load_benchmarks
from ..store import folder
from ..store.files import Damaged
from ..store.result_file import ResultFile
from ..subject.project import Project
from .hooks import Original


@contextlib.contextmanager
def readable_results(project: Project, commits: Sequence[str] = ("",), with_list: bool = True) -> Iterator[None]:
    """Make the copy the project's folder of results. It has the files of these `commits`, by default of all."""
    results, machines = project.results, folder.machine_folders(project.results)
    if not any(path for machine in machines for path in folder.result_paths(machine)):
        raise UserError(f"There are no results in {results}. Measure some with `asv run`.")
    with tempfile.TemporaryDirectory(prefix="mxbench-") as name:
        copy = Path(name)
        for machine in machines:
            _copy_machine(machine, copy / machine.name, commits)
        if with_list:
            _copy_list(project, copy)
        with mock.patch.object(project.config, "results_dir", name):
            yield


def on_the_copy(command: Callable[..., Any]) -> Callable[..., Any]:
    """Have a replacement of one of asv's commands read the copy."""

    def run(original: Original, project: Project, **given: Any) -> Any:
        with readable_results(project):
            return command(original, project, **given)

    return run


def _copy_machine(machine: Path, copy: Path, commits: Sequence[str]) -> None:
    copy.mkdir()
    description = {"machine": machine.name, "version": folder.MACHINE_FORMAT}
    with _leaving_out(machine / "machine.json"), contextlib.suppress(FileNotFoundError):
        description = folder.read_machine(machine)
    _write(copy / "machine.json", description)
    for path in sorted({path for commit in commits for path in folder.result_paths(machine, commit)}):
        with _leaving_out(path):
            file = ResultFile.load(path)
            for problem in file.problems:
                console.warn(f"{path}: {problem}.")
            _write(copy / path.name, file.for_asv())


def _copy_list(project: Project, copy: Path) -> None:
    path = project.results / "benchmarks.json"
    with _leaving_out(path), contextlib.suppress(FileNotFoundError):
        _write(copy / path.name, folder.read_benchmarks(path))
    if project.is_built_in:  # the list may have come from another machine, with the results
        with contextlib.suppress(UserError):
            folder.save_benchmarks(copy, load_benchmarks(project))
    if not (copy / path.name).exists():
        raise UserError(f"asv needs its list of benchmarks, {path}. `asv run -b just-discover` writes it.")


@contextlib.contextmanager
def _leaving_out(path: Path) -> Iterator[None]:
    try:
        yield
    except Damaged as why:
        console.warn(f"{path} is damaged, and is left out: {why}.")


def _write(path: Path, data: Any) -> None:
    path.write_text(json.dumps(data))
