"""Hooks into the asv commands that read results: compare, publish, show and rm."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from asv.commands import compare, publish, rm, show
from asv.console import log
from asv.results import Results

from .. import console
from ..catalogue import load_suites
from ..errors import UserError
from ..locks import hold_checkout
from ..machine.device import choose_device
from ..machine.identity import describe_machine
from ..project import Project
from ..reading import OK, differences
from ..store import folder
from ..store.result_file import ResultFile
from . import publishing, running
from .hooks import around


def install() -> None:
    around(compare.Compare, "run", _compare)
    around(compare.Compare, "print_table", _print_table)
    around(publish.Publish, "run", publishing.as_text)
    around(publish.Publish, "run", _repaired)
    around(show.Show, "run", _repaired)
    around(rm.Rm, "run", _remove)
    compare.get_environments = show.get_environments = running.environments_by_name
    Results.save = _save_after_removal


def _repaired(original: Callable[..., Any], conf: Any, **arguments: Any) -> Any:
    results = Path(conf.results_dir)
    folder.repair(results)
    if not any(path for machine in folder.machine_folders(results) for path in folder.result_paths(machine)):
        raise UserError(f"There are no results in {results.resolve()}. Measure some with `asv run`.")
    folder.save_benchmarks(results, load_suites(Project(Path.cwd())))
    return original(conf, **arguments)


def _remove(original: Callable[..., Any], conf: Any, **arguments: Any) -> Any:
    with hold_checkout(Project(Path.cwd()).cache):
        return _repaired(original, conf, **arguments)


def _save_after_removal(results: Results, results_dir: str) -> None:
    """asv's own save would drop our notes."""
    file = ResultFile.load(Path(results_dir, results._filename))
    file.keep_only(results.get_all_result_keys())
    file.save()


def _files(machine_folder: Path, commit: str) -> list[ResultFile]:
    return [ResultFile.load(path) for path in folder.result_paths(machine_folder) if path.name.startswith(commit[:8])]


def _compare(original: Callable[..., Any], conf: Any, hash_1: str, hash_2: str, **arguments: Any) -> Any:
    """Where asv would ask which machine: the only one that has both commits, or else this one."""

    def with_machine(conf: Any) -> Any:
        if not arguments.get("machine"):
            commits = [_resolve(name) for name in (hash_1, hash_2)]
            machines = folder.machine_folders(Path(conf.results_dir))
            both = [path.name for path in machines if all(_files(path, commit) for commit in commits)]
            here = both[0] if len(both) == 1 else describe_machine(choose_device())["machine"]
            if here not in both:
                raise UserError(
                    f"Choose a machine with --machine: {', '.join(both)}."
                    if both
                    else f"No machine has results for both {hash_1} and {hash_2}. Measure each with `asv run COMMIT^!`."
                )
            arguments["machine"] = here
            console.say(f"Machine: {here}")
        return original(conf, hash_1, hash_2, **arguments)

    return _repaired(with_machine, conf)


def _resolve(name: str) -> str:
    try:
        return Project(Path.cwd()).revision(name).commit
    except UserError:
        return name  # results can outlive their commit


def _print_table(original: Callable[..., Any], conf: Any, hash_1: str, hash_2: str, **arguments: Any) -> Any:
    outcome = original(conf, hash_1, hash_2, **arguments)
    log.flush()
    machine_folder = Path(conf.results_dir, arguments.get("machine") or running.active_machine())
    before, after = ({f.environment: f.readings for f in _files(machine_folder, c)} for c in (hash_1, hash_2))
    if not before.keys() & after.keys():
        console.warn("The two commits were measured in different environments. `mxbench gate` compares those.")
    pairs = [
        (old, new)
        for environment in before.keys() & after.keys()
        for key, old in before[environment].items()
        if (new := after[environment].get(key)) and old.status == new.status == OK
    ]
    changes = {change for old, new in pairs for change in differences(old.facts, new.facts)}
    changes |= {f"{old.series} was read in two different ways" for old, new in pairs if old.note != new.note}
    if changes:
        console.warn(f"More than the commit differs between these results: {'; '.join(sorted(changes))}.")
    for warning in sorted({warning for pair in pairs for reading in pair for warning in reading.warnings}):
        console.warn(f"Recorded with some of these results: {warning}")
    return outcome
