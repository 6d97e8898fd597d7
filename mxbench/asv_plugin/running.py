"""Hooks into the asv commands that measure: run, continuous, find and setup."""

import contextlib
import datetime
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from asv import environment, runner
from asv.benchmarks import Benchmarks
from asv.commands import asv_profiling, check, continuous, find, run, setup
from asv.console import log
from asv.machine import Machine
from asv.results import Results

from .. import console, errors
from ..catalogue import load_suites, select
from ..environments import MXNET
from ..locks import hold_checkout
from ..machine.device import Device, choose_device, choose_size
from ..machine.identity import describe_machine
from ..measure.rig import Rig, choose_timeout
from ..measure.rounds import FEWEST_ROUNDS, Plan
from ..project import Project
from ..reading import FAILED, NOT_AVAILABLE, OK, Reading
from ..run import Options, open_results, run_jobs, warn_of_uncommitted
from ..store import folder
from ..store.result_file import asv_value
from ..suite import Job
from .environment import Environment, choose_environments
from .hooks import around

SKIPS = {
    "skip_successful": (OK, NOT_AVAILABLE),
    "skip_failed": (FAILED,),
    "skip_existing_commits": (OK, NOT_AVAILABLE, FAILED),
}


@dataclass
class _Command:
    """What one asv command has chosen, which asv does not pass from hook to hook."""

    project: Project
    device: Device
    machine: dict[str, str]
    results: Path
    jobs: list[Job]
    open: contextlib.ExitStack
    skip: Sequence[str] = ()
    rigs: dict[str, Rig] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)  # the first note for each status that was seen

    def rig(self, env: Environment, timeout: float | None) -> Rig:
        if env.name not in self.rigs:
            rig = self.open.enter_context(Rig(self.project, self.device, env.own, timeout=timeout))
            rig.prepare(self.jobs)
            self.rigs[env.name] = rig
        return self.rigs[env.name]


_active: list[_Command] = []


def install() -> None:
    for command in (run.Run, continuous.Continuous, find.Find, check.Check):
        around(command, "run", _measuring)
    around(setup.Setup, "run", _set_up)
    around(asv_profiling.Profile, "run", _refuse_to_profile)
    around(Machine, "load", _load_machine)
    around(Benchmarks, "discover", _discover)
    # open_results writes these two atomically, once the machine has proved usable.
    Machine.save = Benchmarks.save = lambda *_: None
    environment.get_environments = _environments
    run.run_benchmarks = find.run_benchmarks = _run_benchmarks


def _measuring(original: Callable[..., Any], conf: Any, **arguments: Any) -> Any:
    if _active:  # continuous calls run
        return original(conf, **arguments)
    if arguments.get("profile"):
        _refuse_to_profile(original)
    with _command(conf, arguments) as command:
        status = original(conf, **arguments)
    if command.notes and OK not in command.notes:
        raise errors.UserError(f"Nothing was measured: {command.notes.get(FAILED) or command.notes[NOT_AVAILABLE]}.")
    return status


@contextlib.contextmanager
def _command(conf: Any, arguments: dict[str, Any]) -> Iterator[_Command]:
    project, device = Project(Path.cwd()), choose_device()
    patterns = [pattern for pattern in _as_list(arguments.get("bench")) if pattern != "just-discover"]
    jobs = select(load_suites(project), choose_size(None, device), patterns)
    machine = describe_machine(device, arguments.get("machine"))
    # asv would skip a whole benchmark, or a whole commit, of which one case is stored.
    skip = [status for flag, statuses in SKIPS.items() if arguments.pop(flag, False) for status in statuses]
    # There is nothing to build in parallel, and a case's rounds must end before it is stored.
    arguments.update({flag: off for flag, off in (("parallel", 1), ("interleave_rounds", False)) if flag in arguments})
    with contextlib.ExitStack() as stack:
        stack.enter_context(hold_checkout(project.cache))
        if any(arguments.get(flag) for flag in ("quick", "dry_run", "skip_save")):
            console.say("This run's results will not be stored.")
            conf.results_dir = stack.enter_context(tempfile.TemporaryDirectory())
        folder.repair(Path(conf.results_dir))
        warn_of_uncommitted(project)
        _active.append(_Command(project, device, machine, Path(conf.results_dir), jobs, stack, skip))
        stack.callback(_active.clear)
        yield _active[0]


def _as_list(patterns: str | list[str] | None) -> list[str]:
    return [patterns] if isinstance(patterns, str) else patterns or []


def _set_up(original: Callable[..., Any], conf: Any, env_spec: list[str] | None = None, **_: Any) -> Any:
    if _active:  # find calls setup
        return list(_environments(conf, env_spec))
    device = choose_device()
    if any(env.own is None for env in choose_environments(conf, env_spec, device)):
        console.say(f"{MXNET[device.kind].python(Project(Path.cwd()).cache)} is ready for {device}.")
    return None


def _refuse_to_profile(original: Callable[..., Any], **_: Any) -> None:
    raise errors.UserError(
        "cProfile would see only the queueing of MXNet's work. For operators' times, use `mxbench model --profile`."
    )


def _load_machine(original: Callable[..., Any], **arguments: Any) -> Any:
    if not _active:
        return original(**arguments)
    machine = Machine()
    machine.__dict__.update(_active[0].machine)
    return machine


def _environments(conf: Any, env_specifiers: list[str] | None, verbose: bool = True) -> Iterator[Environment]:
    return choose_environments(conf, env_specifiers, _active[0].device if _active else choose_device())


def _discover(original: Callable[..., Any], conf: Any, regex: Any = None, **_: Any) -> Benchmarks:
    """Each benchmark with only the cases that will run."""
    command, suites = _active[0], load_suites(_active[0].project)
    if regex == ["just-discover"]:
        folder.save_benchmarks(command.results, suites)
        return Benchmarks(conf, [])
    cases: dict[str, list[str]] = {}
    for job in command.jobs:
        for series in job.series:
            cases.setdefault(job.case.benchmark(series), []).append(repr(job.case.name))
    entries = folder.describe_benchmarks(suites)
    return Benchmarks(
        conf, [{**entry, "params": [cases[entry["name"]]]} for entry in entries if entry["name"] in cases]
    )


def _run_benchmarks(
    benchmarks: Benchmarks,
    env: Environment,
    results: Results | None = None,
    quick: bool = False,
    extra_params: dict[str, Any] | None = None,
    append_samples: bool = False,
    **_: Any,
) -> Results:
    command, attributes = _active[0], dict(extra_params or {})
    results = results or Results.unnamed()
    if unknown := attributes.keys() - {"rounds", "timeout"}:
        raise errors.UserError(f"mxbench chooses {', '.join(sorted(unknown))} itself; -a takes rounds and timeout.")
    if attributes.get("rounds", FEWEST_ROUNDS) < FEWEST_ROUNDS:
        raise errors.UserError(f"A stored result needs at least {FEWEST_ROUNDS} rounds. For one, use --quick.")
    how = Options(Plan(1 if quick else attributes.get("rounds")), command.skip, append_samples)
    log.flush()
    rig = command.rig(env, choose_timeout(attributes.get("timeout")))
    revision = command.project.revision(results.commit_hash or env.commit)
    file = open_results(command.results, rig, command.machine, revision, load_suites(command.project))
    by_benchmark: dict[str, list[Reading]] = {}
    jobs = [Job(j.case, [s for s in j.series if j.case.benchmark(s) in benchmarks]) for j in command.jobs]
    for readings in run_jobs(rig, [job for job in jobs if job.series], revision.models, file, how):
        for reading in readings:
            by_benchmark.setdefault(reading.benchmark, []).append(reading)
            command.notes.setdefault(reading.status, reading.note)
    results.save = lambda _: None  # each case was stored as it ended
    for name, readings in by_benchmark.items():
        _show(results, benchmarks[name], readings)
    return results


def _show(results: Results, benchmark: dict[str, Any], readings: Sequence[Reading]) -> None:
    """Hand the readings to asv, which prints them and derives its exit status."""
    result = runner.BenchmarkResult(
        result=[asv_value(reading) for reading in readings],
        samples=[list(reading.samples) or None for reading in readings],
        number=[reading.number if reading.samples else None for reading in readings],
        errcode=int(any(reading.status == FAILED for reading in readings)),
        stderr="",
        profile=None,
    )
    results.add_result(benchmark, result, datetime.datetime.now(datetime.timezone.utc), record_samples=True)
    log.step()
    log.info(benchmark["name"], reserve_space=True)
    runner.log_benchmark_result(results, benchmark)
    for note in dict.fromkeys(f"{r.case}: {r.note}" if r.status == FAILED else r.note for r in readings if r.note):
        log.info(console.plain(note).plain, color="default")


def active_machine() -> str:
    return _active[0].machine["machine"]


def environments_by_name(conf: Any, specs: list[str], verbose: bool = True) -> Iterator[Environment]:
    """For commands that only filter stored results, where a spec may also be any stored name."""
    interpreters = [spec for spec in specs if ":" in spec or spec == "existing"]
    return _environments(conf, interpreters) if interpreters else iter(())
