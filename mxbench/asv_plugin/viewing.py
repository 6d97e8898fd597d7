"""asv's commands that read results: compare and show."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from asv.console import log
from asv.results import Results

from ..commands.output import print_table
from ..compare import view
from ..compare.results import Comparison
from ..core import console
from ..core.direction import stored_direction
from ..core.errors import UserError
from ..core.measurement import OK, differences
from ..executors.choosing import choose_executor
from ..machine.device import choose_devices
from ..store import folder, verdicts
from ..store.files import Damaged
from ..store.listed import Listed
from ..store.result_file import ResultFile
from ..subject.matrix import choose_environments
from ..subject.project import Project
from .hooks import Original
from .reading import readable_results


def _stored_names(project: Project, specs: Sequence[str] | None) -> list[str] | None:
    """Find the stored environments that these specs name. A spec may be any stored name. That of an interpreter is a
    hash of its path."""
    interpreters = [spec for spec in specs or () if spec.partition(":")[0] in ("existing", "")]
    named = choose_environments(project, choose_devices()[0], specs=interpreters) if interpreters else []
    return [*(specs or ()), *(environment.name for environment in named)] or None


def show(original: Original, project: Project, env_spec: Sequence[str] | None = None, **given: Any) -> Any:
    return original(env_spec=_stored_names(project, env_spec), **given)


def only_stored_cases(print_benchmark: Original) -> Original:
    """asv would show every case that the benchmark has, and call those that never ran failed."""

    def only_stored(machine: str, result: Results, benchmark: dict[str, Any], show_details: bool = False) -> None:
        stored = result.get_result_params(benchmark["name"])
        fits = len(stored) == len(benchmark["params"])
        print_benchmark(machine, result, {**benchmark, "params": stored} if fits else benchmark, show_details)

    return only_stored


def compare(original: Original, project: Project, hash_1: str, hash_2: str, **given: Any) -> Any:
    """Compare two commits. Where asv would ask which machine, take the only one that has both, or else this one."""
    commits = [_resolve(project, name) for name in (hash_1, hash_2)]
    with readable_results(project, commits):
        if not given.get("machine"):
            machines = folder.machine_folders(project.results)
            both = [path.name for path in machines if all(_files(path, commit) for commit in commits)]
            given["machine"] = both[0] if len(both) == 1 else choose_executor(project, None, None).machine["machine"]
            if not both:
                raise UserError(
                    f"No machine has results for both {hash_1} and {hash_2}. Measure each with `asv run COMMIT^!`."
                )
            if given["machine"] not in both:
                raise UserError(f"Choose a machine with --machine: {', '.join(both)}.")
            console.say(f"Machine: {given['machine']}")
        status = original(
            hash_1=hash_1, hash_2=hash_2, **{**given, "env_spec": _stored_names(project, given.get("env_spec"))}
        )
    warn_of_other_differences(project.results / given["machine"], *commits)
    _print_verdicts(project, project.results / given["machine"], *commits)
    return status


def _print_verdicts(project: Project, machine_folder: Path, before: str, after: str) -> None:
    """Print the stored verdicts between two commits, whichever is the older."""
    repository, between = project.repository, set[str]()
    if repository and all(map(repository.has_object, (before, after))):
        between = {*repository.commits(f"{before}..{after}"), *repository.commits(f"{after}..{before}")}
    prefixes, ends = {commit[:8] for commit in (before, after, *between)}, {before[:8], after[:8]}
    rows, listed = [], Listed(project.results)
    for path in (path for path in verdicts.paths(machine_folder) if path.stem in prefixes):
        try:
            found = verdicts.load(path)
        except Damaged as why:
            console.warn(f"{path} is damaged, and is left out: {why}.")
            continue
        for stored in found:
            each = stored.under(stored_direction(listed.entry(stored.benchmark), stored.unit, stored.higher_is_better))
            is_within = each.commit in between and (each.base_is_parent or each.base_commit[:8] in prefixes)
            if is_within or {each.base_commit[:8], each.commit[:8]} == ends:
                commits = {"commit": each.commit[:8], "against": each.base_commit[:8], "environment": each.environment}
                rows.append({**commits, **view.row(Comparison.of(each))})
    if rows:
        title = "\nStored verdicts of the gate, which are paired, and so surer than the table above"
        print_table(rows, left={"commit", "against", "environment", *view.TEXT_COLUMNS}, title=title)


def _resolve(project: Project, name: str) -> str:
    try:
        return project.revision(name).commit
    except UserError:
        return name  # results can outlive their commit


def _files(machine_folder: Path, commit: str) -> list[ResultFile]:
    return list(folder.readable_files(folder.result_paths(machine_folder, commit)))


def warn_of_other_differences(machine_folder: Path, *commits: str) -> None:
    log.flush()
    before, after = ({file.environment: file.measurements for file in _files(machine_folder, c)} for c in commits)
    if before and after and not before.keys() & after.keys():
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
    for warning in sorted({warning for pair in pairs for each in pair for warning in each.warnings}):
        console.warn(f"Recorded with some of these results: {warning}")
