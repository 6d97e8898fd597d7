"""A device, an environment and settings, from which fresh workers come."""

import contextlib
import importlib.util
import math
import os
import platform
import tempfile
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..core import console
from ..core.benchmark import ANY_FRAMEWORK, Benchmark, Case, Job, SetupCache
from ..core.errors import UserError
from ..core.privacy import public_text, shown
from ..core.reason import Reason
from ..machine.device import Device
from ..machine.identity import cpu_model
from ..machine.locks import hold_further_cards
from ..machine.nvml import Card, card_of
from ..subject.code import Code
from ..subject.config import DEFAULTS
from ..subject.environments import Environment, Pinned
from ..subject.git import Revision
from ..subject.project import Project
from ..worker import building, discovery, forking, ordinary, reaching, session
from ..worker.adjustments import Adjustment
from ..worker.messages import Call
from .failures import Reporter, held_back
from .frameworks import Started, start_framework
from .remedies import first_that_helps
from .settings import describe_settings, is_single_threaded, ordinary_environ, worker_environ
from .tolerances import EXACT
from .workers import START_SECONDS, Fault, Server, Worker

DEFAULT_TIMEOUT_SECONDS = 300.0


def choose_timeout(request: float | str | None = None) -> float | None:
    """Give the time limit that the user has set, or None."""
    given = request if request is not None else os.environ.get("MXBENCH_TIMEOUT") or None
    with contextlib.suppress(ValueError):
        if given is None or 0 < float(given) < math.inf:
            return None if given is None else float(given)
    raise UserError(f"The timeout must be a positive number of seconds, not {given!r}.")


class Launcher:
    """It is a context, which ends the processes that it has started. An executor holds the device, and the launcher
    only the further cards of a case that has several.

    It is pickled as the recipe for an equal one, from which nothing has been started.
    """

    def __init__(
        self,
        project: Project,
        device: Device,
        environment: Environment | None = None,
        overrides: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> None:
        self.project, self.device, self.environment = project, device, environment or Pinned(project, device)
        self.overrides, self.timeout = dict(overrides or {}), choose_timeout(timeout)
        self.asked = {**self.environment.variables, **self.overrides}  # by the matrix, or for one side of a gate
        self.is_single_threaded = is_single_threaded(self._steps_environ)  # which says nothing of ordinary benchmarks
        self.forks = self.is_single_threaded and project.config.launch_method != "spawn"
        self.shows_output = False  # of cases that do not fail, too
        self.standing_warnings: set[str] = set()
        self.skipped: dict[str, str] = {}  # why, by framework
        self._probes = True
        self._installed: Revision | None = None
        self._announced: set[str] = set()
        self._forget()

    def __reduce__(self) -> tuple[Any, ...]:
        return Launcher, (self.project, self.device, self.environment, self.overrides, self.timeout), {"id": self.id}

    def _forget(self) -> None:
        """Start afresh with all that depends on what is installed."""
        self.id = uuid.uuid4().hex  # which its copies in other processes have too
        self._running = contextlib.ExitStack()
        self._started: dict[str, Started] = {}
        self._variants: dict[object, Launcher] = {}
        self._remedies: dict[str, Adjustment | None] = {}  # by benchmark
        self.unfit_to_fork: set[tuple[Code, str]] = set()  # the modules that sharing.py has found so
        self.peaks: dict[tuple[str, str, str], float | None] = {}  # what peaks.py has measured
        self.bare_contexts: dict[str, int] = {}  # by framework, what memory.py has measured
        self._caches: dict[tuple[Code, str], str | Fault] = {}
        self._reached_for_caches: dict[tuple[Code, str], list[str]] = {}

    @property
    def cards(self) -> list[Card]:
        return list(map(card_of, self.device.gpus))

    @property
    def card(self) -> Card | None:
        return next(iter(self.cards), None)

    @property
    def environ(self) -> dict[str, str]:
        """Give the variables as the user gave them, which an ordinary benchmark gets."""
        return ordinary_environ({**self.environment.environ(), **self.overrides}, self.device)

    @property
    def _steps_environ(self) -> dict[str, str]:
        return worker_environ(self.environ, self.device, self.asked)

    def __enter__(self) -> "Launcher":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._running.close()

    def on(self, device: Device) -> "Launcher":
        """Make an equal launcher for another device of the same kind."""
        return Launcher(self.project, device, self.environment.on(device), self.overrides, self.timeout)

    def use(self, revision: Revision | None) -> Code:
        """Make a commit, or with None the working tree, the one that workers run."""
        if self.environment.installs and (revision is None or revision != self._installed):
            self.close()
            self._forget()
        self._installed = None
        code, self._installed = self.environment.prepare(revision), revision
        return code

    def for_benchmark(self, benchmark: Benchmark) -> "Launcher":
        """Return the launcher that a benchmark needs. One that runs on the CPU whatever the device gets no card, which
        MXNet's key-value store would open for its pinned buffers (src/kvstore/comm.h). A user's model on the CPU gets
        a remedy if it fails without one. One that asks for several cards gets them, if there are enough."""
        if self.card and not benchmark.uses_gpu:
            return self.variant(replace(self.device, gpu=None), {})
        if self.card:
            wider = self.device.with_cards(benchmark.cards)
            return self.variant(wider, {}) if len(self.cards) < benchmark.cards == len(wider.gpus) else self
        if benchmark.tries_remedies and benchmark.framework in self._started and benchmark.name not in self._remedies:
            self._remedies[benchmark.name] = self.find_remedy(benchmark, Code(self.project.working_models))
        return self.with_remedy(remedy) if (remedy := self._remedies.get(benchmark.name)) else self

    @held_back()
    def find_remedy(self, benchmark: Benchmark, code: Code) -> Adjustment | None:
        """Find a variable that lets a failing model run. Each case takes two steps, since the second can fail."""

        def runs(launcher: Launcher) -> bool:
            for case in benchmark.cases("small"):
                with launcher.built(case, code) as worker:
                    worker.call(session.sample, benchmark.main_step, count=2)
            return True

        try:
            runs(self)
        except Fault as fault:
            return (
                first_that_helps(lambda remedy: runs(self.with_remedy(remedy)))
                if fault.reason == Reason.FAILED
                else None
            )
        return None

    def with_remedy(self, remedy: Adjustment) -> "Launcher":
        """Return a launcher that sets this variable, and says so with each result."""
        launcher = self.variant(self.device, {remedy.variable: remedy.value})
        launcher._probes = True
        launcher.standing_warnings.add(f"The model ran with {remedy.variable}={remedy.value}, since {remedy.reason}.")
        return launcher

    def exact(self) -> "Launcher":
        """Return a launcher with the settings with which values are checked."""
        return self.variant(self.device, EXACT) if self.card else self

    def variant(self, device: Device, overrides: Mapping[str, str]) -> "Launcher":
        key = device, *overrides.items()
        if key not in self._variants:
            settings = {**self.overrides, **overrides}
            launcher = Launcher(self.project, device, self.environment, settings, self.timeout)
            launcher.skipped, launcher.asked = self.skipped, self.asked
            launcher.standing_warnings |= self.standing_warnings if device.further else set()
            launcher._probes = device != self.device  # which would open the card once more
            self._variants[key] = self._running.enter_context(launcher)
        self._variants[key].shows_output = self.shows_output
        return self._variants[key]

    def prepare(self, jobs: Sequence[Job]) -> None:
        """Check every framework that the jobs need, so that a fault ends the run before it starts.
        PyTorch is optional, and is skipped instead unless nothing else was asked for."""
        benchmarks = {job.case.benchmark.name: job.case.benchmark for job in jobs}.values()
        frameworks = sorted({benchmark.framework for benchmark in benchmarks})
        for framework in (framework for framework in frameworks if framework not in self.skipped):
            hint = self.environment.why_skip(framework, alone=len(frameworks) == 1)
            try:
                for benchmark in benchmarks if not hint else ():
                    if benchmark.framework == framework:
                        self._announce(self.for_benchmark(replace(benchmark, cards=1)), framework)
            except UserError as error:
                if len(frameworks) == 1 or framework != "torch":
                    raise
                hint = str(error).rstrip(". ")
            if hint:
                self.skipped[framework] = public_text(hint)
                console.say(f"Skipping the PyTorch benchmarks: {hint}.")

    def announce(self, framework: str) -> dict[str, str]:
        self._announce(self, framework)
        return self.facts(framework)

    def _announce(self, launcher: "Launcher", framework: str) -> None:
        facts = launcher.facts(framework)
        using = f"Using {facts['framework']} on {launcher.device}; CPU threads: {facts['threads']}."
        if using not in self._announced:
            self._announced.add(using)
            console.say(using)
            for reason in (*launcher.adjustments(framework), *(launcher.card.notices() if launcher.card else ())):
                console.warn(reason)

    def adjustments(self, framework: str) -> list[str]:
        return self._start(framework).adjustments

    def skips(self, case: Case) -> str | None:
        return self.skipped.get(case.benchmark.framework)

    def why_not(self, case: Case) -> Fault | None:
        """Say why a case cannot run here. Ask the launcher that `for_benchmark` has given. On the CPU, a `Steps` knows
        its device, and so decides for itself what several cards mean there."""
        if hint := self.skips(case):
            return Fault(Reason.UNSUPPORTED, hint)
        benchmark, count = case.benchmark, len(self.device.spare) + 1 if self.card else 0
        if benchmark.cards <= max(1, len(self.cards)) or (not self.card and benchmark.declares_its_device):
            return None
        remedy = " (--device gpu:N allows no others)" if count == 1 else ""
        return Fault(Reason.TOO_FEW_CARDS, f"it needs {benchmark.cards} cards, and can have {count}{remedy}")

    def facts(self, framework: str) -> dict[str, str]:
        """Return all that could explain a change in a result, besides the subject."""
        started = self._start(framework)
        return self._own_facts(framework, started.server.environ) | self.environment.conditions(started.facts)

    def facts_without_starting(self, framework: str) -> dict[str, str]:
        """Return the facts of the machine and of the user's variables, for which nothing needs to be built."""
        return self._own_facts(framework, self.environ if framework == ANY_FRAMEWORK else self._steps_environ)

    def _own_facts(self, framework: str, environ: Mapping[str, str]) -> dict[str, str]:
        is_ordinary = framework == ANY_FRAMEWORK
        settings = describe_settings(environ, self.device, is_ordinary)
        if is_ordinary and self.always_forks:
            settings["launch_method"] = "forkserver"  # MXNet's own operators have one thread after a fork
        facts = {"cpu": cpu_model(), "kernel": platform.release(), **settings}
        if (gpu := self.device.gpu) and self.card:
            facts.update(card=gpu.name, card_id=gpu.short_id, driver_cuda=gpu.cuda, **self.card.facts())
        if self.device.further:
            facts["further_cards"] = ", ".join(gpu.name for gpu in self.device.further)
        return facts

    @contextlib.contextmanager
    def worker(
        self,
        framework: str,
        code: Code,
        timeout: float | None = None,
        work: object = "The benchmarks",
        parent: Server | None = None,
    ) -> Iterator[Worker]:
        """Start a process that has imported the framework and has not touched the device. `work` names it if it
        fails. `parent` is one from `start_parent`."""
        with hold_further_cards(self.device), contextlib.ExitStack() as stack:
            server = parent or self._server(framework, code, stack)
            reporter = Reporter(self.project.cache / "logs", server.environ, self.shows_output, code.places)
            timeout = timeout or self.timeout or DEFAULT_TIMEOUT_SECONDS
            worker = stack.enter_context(server.worker(timeout, reporter, self.label(work, code)))
            if not parent:
                worker.call(session.load, *self._loading(framework, code))
            yield worker
            if not worker.is_spent:
                check_origin(worker, code)

    def label(self, work: object, code: Code) -> str:
        """Name the work with what tells it from the same work at another commit, or on the other side of a gate."""
        revision = code.origin and code.origin.revision
        commit = f" {'in' if revision.is_working_tree else 'at'} {revision.short_name}" if revision else ""
        settings = ", ".join(f"{name}={shown(name, value)}" for name, value in self.asked.items())
        return f"{work}{commit}" + (f" with {settings}" if settings else "")

    def _loading(self, framework: str, code: Code) -> tuple[str, str, session.Folders]:
        """Give the arguments of `session.load`."""
        benchmarks, models = str(code.benchmarks or self.project.benchmarks), str(code.models)
        folders = session.Folders(benchmarks, models, _folder_of("asv_runner"), _folder_of("pympler"), code.places)
        return framework, self.device.kind, folders

    def _server(self, framework: str, code: Code, stack: contextlib.ExitStack) -> Server:
        """Give an ordinary benchmark a new interpreter. Workers of one parent share its layout in memory, which for a
        call of microseconds can favour one side of a comparison in every pair."""
        if framework != ANY_FRAMEWORK:
            return self._start(framework).server
        import_all = Call(discovery.preload, self._loading(framework, code), {})
        return self._new_interpreter(import_all if self.always_forks else None, START_SECONDS, stack)

    def _new_interpreter(self, preload: Call | None, patience: float, stack: contextlib.ExitStack) -> Server:
        environ = self._start(ANY_FRAMEWORK).server.environ if self.device.gpu else self.environ
        server = Server(self.environment.python(ANY_FRAMEWORK), environ, preload, patience)
        return stack.enter_context(contextlib.closing(server))

    @property
    def always_forks(self) -> bool:
        """Tell whether the configuration asks that the whole suite be imported before each worker is forked."""
        return self.project.config.launch_method == "forkserver"

    def start_parent(self, benchmark: Benchmark, code: Code, stack: contextlib.ExitStack) -> Server:
        """Start an interpreter that imports a benchmark's module, and forks the workers of its cases."""
        if self.always_forks:
            return self._server(ANY_FRAMEWORK, code, stack)
        empty = stack.enter_context(tempfile.TemporaryDirectory(prefix="mxbench-", ignore_cleanup_errors=True))
        preload = Call(forking.import_module, (*self._loading(ANY_FRAMEWORK, code), benchmark, empty), {})
        return self._new_interpreter(preload, self._timeout_of(benchmark), stack)

    @contextlib.contextmanager
    def built(
        self, case: Case, code: Code, attributes: Mapping[str, Any] | None = None, parent: Server | None = None
    ) -> Iterator[Worker]:
        """Give a fresh process that has built the case. `attributes` override its benchmark's own."""
        if fault := self.why_not(case):
            raise fault
        with contextlib.ExitStack() as stack:
            folder = self._folder_for(case.benchmark, code, stack)
            worker = stack.enter_context(self.worker(case.benchmark.framework, code, work=case, parent=parent))
            self.build(worker, case, code, attributes, folder)
            yield worker

    def build(
        self, worker: Worker, case: Case, code: Code, attributes: Mapping[str, Any] | None = None, folder: str = ""
    ) -> None:
        """Have a worker build a case, which may not be its first."""
        worker.take_up(self.label(case, code), self._timeout_of(case.benchmark))
        built = worker.call(building.build, case, dict(attributes or {}), folder)
        worker.built = replace(built, note=built.note and public_text(built.note, self.environ))

    def _timeout_of(self, benchmark: Benchmark) -> float:
        """Choose the user's time limit, or the benchmark's own, or the configuration's, or else the usual one."""
        configured = self.project.config.default_benchmark_timeout
        usual = benchmark.usual_timeout if configured == DEFAULTS["default_benchmark_timeout"] else None
        return self.timeout or benchmark.timeout or usual or configured or DEFAULT_TIMEOUT_SECONDS

    def _folder_for(self, benchmark: Benchmark, code: Code, stack: contextlib.ExitStack) -> str:
        """Give the folder in which a case runs, if it needs one: its setup_cache's, or an empty one."""
        if benchmark.setup_cache:
            return self._cache_folder(benchmark, benchmark.setup_cache, code)
        if benchmark.needs_a_folder:
            return stack.enter_context(tempfile.TemporaryDirectory(prefix="mxbench-", ignore_cleanup_errors=True))
        return ""

    def _cache_folder(self, benchmark: Benchmark, cache: SetupCache, code: Code) -> str:
        """Run a setup_cache, once for all the benchmarks that share it, and give the folder in which it ran."""
        key = code, cache.key
        if key not in self._caches:
            folder = self._running.enter_context(tempfile.TemporaryDirectory(prefix="mxbench-"))
            try:
                timeout = cache.timeout or self._timeout_of(benchmark)
                with self.worker(benchmark.framework, code, timeout, f"The setup_cache of {benchmark.name}") as worker:
                    worker.call(ordinary.set_up_cache, benchmark.name, folder)
                    self._reached_for_caches[key] = worker.call(reaching.files)
                self._caches[key] = folder
            except Fault as fault:
                self._caches[key] = fault.of("setup_cache")
        found = self._caches[key]
        if isinstance(found, Fault):
            raise found
        return found

    def reached_for_cache(self, case: Case, code: Code) -> list[str]:
        """List the paths that the case's setup_cache has used."""
        cache = case.benchmark.setup_cache
        return self._reached_for_caches.get((code, cache.key), []) if cache else []

    def _start(self, framework: str) -> Started:
        if framework not in self._started:
            python = self.environment.python(framework)
            environ = self.environ if framework == ANY_FRAMEWORK else self._steps_environ
            started = start_framework(framework, python, environ, self.device, self.card, self.forks, self._probes)
            self._running.callback(started.server.close)
            self._started[framework] = started
        return self._started[framework]


def check_origin(worker: Worker, code: Code) -> None:
    """Raise an error if a worker has run any of the subject from outside its commit."""
    if code.origin:
        code.origin.check(worker.call(session.imported_files), worker.call(reaching.files))


def _folder_of(package: str) -> str:
    spec = importlib.util.find_spec(package)
    assert spec and spec.origin
    return str(Path(spec.origin).parent)
