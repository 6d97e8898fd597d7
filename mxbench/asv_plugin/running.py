"""asv's commands that measure: run, continuous, setup, check and profile."""

import contextlib
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from asv import util

from ..commands.results_view import exit_status
from ..commands.run_tables import RunTables
from ..core import console
from ..core.benchmark import Case
from ..core.errors import UNDECIDED, UserError
from ..core.measurement import FAILED, NOT_AVAILABLE, OK, Measurement
from ..executors.choosing import Placement, choose_executor, first_device, place_environments
from ..machine.device import Device, choose_size
from ..machine.locks import hold_checkout
from ..run.record import Options
from ..run.run import Run, warn_of_uncommitted
from ..sampling.plan import QUICK, Plan
from ..sampling.sampler import FEWEST_PROCESSES, Measured
from ..selection.jobs import Selection
from ..store.rows import axes_of
from ..subject import commits
from ..subject.config import PINNED_TYPE, installs_dependencies
from ..subject.environments import Built
from ..subject.git import Revision
from ..subject.matrix import choose_environments
from ..subject.project import Project
from .comparing import Undecided
from .hooks import Original
from .viewing import warn_of_other_differences

ASV_FAILED = 2
# asv would skip a whole benchmark, or a whole commit, of which one case is stored.
SKIPS = {
    "skip_successful": (OK, NOT_AVAILABLE),
    "skip_failed": (FAILED,),
    "skip_existing_commits": (OK, NOT_AVAILABLE, FAILED),
}
FEWEST_ROUNDS_ASKED = 3


def run(original: Original, project: Project, **given: Any) -> int | None:
    if given.get("profile"):
        raise UserError("mxbench does not store profiles. Leave out --profile.")
    if given.get("durations"):
        console.warn("--durations has no effect: none are recorded.")
    project.config.launch_method = given.get("launch_method") or project.config.launch_method
    executor_for = partial(choose_executor, project, None, given.get("machine"))
    placements = place_environments(project, executor_for, specs=given.get("env_spec"))
    if "_returns" in given and sum(len(each.executor.machines) for each in placements) > 1:
        raise UserError("`asv continuous` compares on one machine, and unequal cards are several. Use `mxbench gate`.")
    statuses = [_run_on(project, each, given, is_one_of_several=len(placements) > 1) for each in placements]
    return next(filter(None, statuses), None)


def _run_on(project: Project, placement: Placement, given: dict[str, Any], is_one_of_several: bool) -> int | None:
    device, machine, environments = placement.executor.device, placement.executor.machine, placement.environments
    revisions, options = _revisions(project, given, environments[0].has_commits), _options(project, given)
    if not revisions:
        console.complain("No commit hashes selected.")
        return 1
    patterns = [given["bench"]] if isinstance(given.get("bench"), str) else given.get("bench") or []
    measured: list[tuple[Case, Sequence[Measurement]]] = []
    with Run(project, placement, options) as running:
        running.choose(
            revisions, Selection(choose_size(None, device), [] if patterns == ["just-discover"] else patterns)
        )
        if patterns == ["just-discover"]:
            running.list_benchmarks()
            return None
        unknown = given.get("attribute") and given["attribute"].keys() - {"rounds", "timeout"}
        if unknown and not all(job.case.benchmark.takes_attributes for job in running.jobs):
            raise UserError(
                f"mxbench chooses {', '.join(sorted(unknown))} itself for Steps; -a takes rounds and timeout."
            )
        tables = RunTables(running.jobs, titled=is_one_of_several or len(revisions) * len(environments) > 1)
        for outcome in running.measure_each(revisions, tables.print_finished):
            tables.print_the_rest(outcome)
            measured += outcome.measured
    if "_returns" in given:  # to `asv continuous`
        given["_returns"].update(benchmarks=_as_run(measured), environments=environments, machine_params=machine)
    return ASV_FAILED if exit_status(measured) else None


def _revisions(project: Project, given: dict[str, Any], has_commits: bool) -> list[Revision | None]:
    spec = given.get("range_spec")
    if not has_commits:
        if spec is not None:
            raise UserError("No range may be given for an existing environment, into which no commit is installed.")
        return [None]
    if given.get("pull", True):
        commits.fetch(project)
    warn_of_uncommitted(project)
    if given.get("set_commit_hash"):
        return [project.revision(given["set_commit_hash"])]
    chosen = spec if isinstance(spec, list) else commits.choose_commits(project, spec)
    if given.get("date_period") is not None:
        done = commits.choose_commits(project, "EXISTING") if spec == "NEW" else None
        chosen = project.asv_repo.filter_date_period(chosen, given["date_period"], done)
    if given.get("steps") is not None:
        chosen = util.pick_n(chosen, given["steps"])
    return [project.revision(commit) for commit in chosen]


def _options(project: Project, given: dict[str, Any]) -> Options:
    attributes = dict(given.get("attribute") or {})
    rounds, timeout = attributes.pop("rounds", None), attributes.pop("timeout", None)
    if "cpu_affinity" in attributes:
        raise UserError("mxbench does not take --cpu-affinity. Start the command with `taskset`.")
    if rounds is not None and rounds < FEWEST_ROUNDS_ASKED:
        raise UserError(f"A stored result needs at least {FEWEST_PROCESSES} rounds. For one, use --quick.")
    if rounds is not None and rounds < FEWEST_PROCESSES:
        console.warn(f"Taking {FEWEST_PROCESSES} rounds and not {rounds}: each gives asv one sample.")
        rounds = FEWEST_PROCESSES
    quick = replace(QUICK, attributes={**attributes, **QUICK.attributes})
    return Options(
        plan=quick if given.get("quick") else Plan(rounds, attributes=attributes),
        # `asv continuous` reads what was stored, and for a quick run has named a scratch folder.
        stores="_returns" in given or not (given.get("quick") or given.get("dry_run")),
        skip=[status for flag, statuses in SKIPS.items() if given.get(flag) for status in statuses],
        append=bool(given.get("append_samples")),
        timeout=timeout,
        shows_output=bool(given.get("show_stderr")),
        claimed=project.revision(given["set_commit_hash"]) if given.get("set_commit_hash") else None,
    )


def _as_run(measured: Measured) -> dict[str, dict[str, Any]]:
    """Describe each benchmark with only the cases that ran."""
    found = [each for _, measurements in measured for each in measurements]
    versions = {each.benchmark: each.version for each in found}
    places = {name: [each.axes for each in found if each.benchmark == name] for name in versions}
    return {name: {"params": axes_of(places[name]), "version": version} for name, version in versions.items()}


def continuous(original: Original, project: Project, **given: Any) -> Any:
    with contextlib.ExitStack() as stack:
        if given.get("quick"):
            console.say("This run's results will not be stored.")
            project.config.results_dir = stack.enter_context(tempfile.TemporaryDirectory())
        commits.fetch(project)
        head = project.revision(given["branch"]).commit if given.get("branch") else commits.branch_tips(project)[0]
        base = project.revision(given.get("base") or f"{head}^").commit
        try:
            status = original(**given)
        except Undecided:
            print("\nSOME BENCHMARKS HAVE CHANGED SIGNIFICANTLY, FOR BETTER OR WORSE.")
            status = UNDECIDED
        machine = choose_executor(project, None, given.get("machine")).machine["machine"]
        warn_of_other_differences(project.results / machine, base, head)
    return status


def set_up(original: Original, project: Project, env_spec: Sequence[str] | None = None, **_: Any) -> None:
    with hold_checkout(project.cache):
        for placement in place_environments(project, partial(first_device, project, None), specs=env_spec):
            for environment in placement.environments:
                if isinstance(environment, Built):
                    environment.create()
                console.say(f"{environment.python('mxnet')} is ready for {placement.executor.device}.")


def check(original: Original, project: Project, env_spec: Sequence[str] | None = None) -> Any:
    if project.config.environment_type != PINNED_TYPE:
        with hold_checkout(project.cache):
            if installs_dependencies(project.config):  # which asv would not, so it is to find the commit installed
                for environment in choose_environments(project, Device(None), specs=env_spec or ()):
                    if environment.installs:
                        environment.prepare(project.revision(commits.branch_tips(project)[0]))
            return original(env_spec=env_spec)
    for placement in place_environments(project, partial(first_device, project, None), specs=env_spec):
        with Run(project, placement, Options()) as running:
            running.choose([None], Selection("full"))
    console.say("No problems found.")
    return None


def profile(original: Original, project: Project, **_: Any) -> None:
    raise UserError(
        "asv's profile would see only the queueing of a framework's work. `mxbench profile` lists the operators and "
        "the Python functions. For asv's own profile, take the plugin out of the configuration."
    )
