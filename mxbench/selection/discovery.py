"""Finding the benchmarks. Their files are imported by a worker, never by the instrument."""

import sys
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from asv.benchmarks import Benchmarks

from ..core.benchmark import ANY_FRAMEWORK, Benchmark
from ..core.errors import UserError
from ..executors.executor import Executor
from ..inputs.models_toml import registered_models
from ..machine.device import Device
from ..sampling.failures import held_back
from ..sampling.launcher import Launcher
from ..sampling.target import Target
from ..sampling.workers import START_SECONDS, Fault
from ..store.source_versions import with_stored_versions
from ..subject.building import BuildFailed
from ..subject.config import as_asv_runs
from ..subject.environments import Pinned
from ..subject.git import Revision
from ..subject.project import Project
from ..worker import discovery
from .masking import masked


@held_back()
def find_benchmarks(
    executor: Executor, launcher: Launcher, revisions: Sequence[Revision | None], skips_broken: bool = False
) -> list[Benchmark]:
    """List the benchmarks in the launcher's environment, at the first of these revisions that builds. Where a module
    does not import there, list them at HEAD, or with `skips_broken` leave that module out."""
    project = launcher.project
    with as_asv_runs(project.root):
        Benchmarks.check_tree(str(project.benchmarks))
    if project.is_built_in and (found := _without_an_environment(launcher, revisions[0])):
        return found
    failures: list[UserError] = []
    for revision in revisions:
        try:
            return _discover(executor, launcher, revision, skips_broken)
        except BuildFailed as failure:
            failures.append(failure)
        except _DoesNotImport:
            if skips_broken or revision is None or revision == project.revision():
                raise
            return _discover(executor, launcher, project.revision())  # the benchmarks may be newer than the commit
    raise failures[0]


def in_our_interpreter(project: Project, variables: Mapping[str, str] | None = None) -> Launcher:
    environment = Pinned(project, Device(None), Path(sys.executable))
    return Launcher(project, Device(None), environment, variables)


def load_benchmarks(project: Project) -> list[Benchmark]:
    with in_our_interpreter(project) as launcher:
        return _discover(None, launcher, None)


def _without_an_environment(launcher: Launcher, revision: Revision | None) -> list[Benchmark] | None:
    """Our own kind of benchmark imports no framework until it is built, so a list of them needs none installed."""
    try:
        with in_our_interpreter(launcher.project, {**launcher.environment.variables, **launcher.overrides}) as ours:
            found = _discover(None, ours, revision)
    except _DoesNotImport:
        return None
    return None if any(benchmark.framework == ANY_FRAMEWORK for benchmark in found) else found


class _DoesNotImport(UserError):
    pass


def _import_benchmarks(skips_broken: bool, target: Target) -> list[Benchmark]:
    with target.launcher.worker(ANY_FRAMEWORK, target.code, START_SECONDS) as worker:
        return worker.call(discovery.discover, skips_broken)


def _discover(
    executor: Executor | None, launcher: Launcher, revision: Revision | None, skips_broken: bool = False
) -> list[Benchmark]:
    """List the benchmarks where the executor's device is, or with no executor in this process."""
    question, target = partial(_import_benchmarks, skips_broken), Target(launcher, launcher.use(revision))
    try:
        found = executor.ask(question, target, ANY_FRAMEWORK) if executor else question(target)
    except Fault as fault:
        raise _DoesNotImport(str(fault)) from fault
    if launcher.project.is_built_in or launcher.project.is_mxnet:  # elsewhere, a models.toml may be the user's own kind
        found += registered_models(launcher.project.root)
    seen = set()
    for benchmark in found:
        if not benchmark.has_a_valid_name or (benchmark.framework != ANY_FRAMEWORK and benchmark.name in seen):
            raise UserError(f"The name {benchmark.name!r} must be unique, and of letters, digits and _ alone.")
        seen.add(benchmark.name)
    found = [masked(benchmark, launcher.environ) for benchmark in found]
    return with_stored_versions(found, launcher.project.results, launcher.project.benchmarks)
