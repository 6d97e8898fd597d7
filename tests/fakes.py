"""An executor, a launcher and a worker that start no process. A test says what each step takes."""

import contextlib
import json
import os
import types
from pathlib import Path

from mxbench.core.benchmark import Case, Job, ModuleBenchmark
from mxbench.executors.inline import Inline
from mxbench.executors.tasks import Undone
from mxbench.machine.device import Device
from mxbench.sampling.launcher import Launcher
from mxbench.sampling.target import Target
from mxbench.subject.code import Code
from mxbench.subject.environments import Pinned
from mxbench.subject.git import Revision
from mxbench.subject.project import Project
from mxbench.worker import cores, session
from mxbench.worker.runner import Beginning, Warm

BENCHMARK = ModuleBenchmark("fake", 1, [], trains=False, audit="off")


def job(n=1):
    return Job(Case(BENCHMARK, {"n": n}), ["forward"])


def revision(number):
    return Revision(str(number) * 40, f"Commit {number}", number * 1000, number, number)


class FakeWorker:
    has_ended = False

    def __init__(self, launcher, commit, n):
        self.pid, self.built, self._log, self._name = os.getpid(), session.Built(), launcher.calls, (commit, n)
        self._seconds = launcher.seconds_of(commit, n)

    def call(self, function, step=None, *arguments):
        if function is session.sample:
            self._log.append(self._name)
            return [self._seconds] * (arguments[1] if arguments[1:] else 1)
        answers = {
            session.begin: Beginning(cold_start=10 * self._seconds),
            session.warm_up: Warm(self._seconds, 1),
            cores.processor_seconds: {cores.ENDED: 0},
        }
        return answers.get(function)

    def pause(self):
        return contextlib.nullcontext(types.SimpleNamespace(lifted=contextlib.nullcontext, find_descendants=list))


class FakeLauncher(Launcher):
    """`seconds_of(commit, n)` gives a step's time in a new process, or raises a Fault. The commit is its number."""

    def __init__(self, environment, seconds_of):
        super().__init__(environment.project, Device(None), environment)
        self.seconds_of, self.calls, self.alive = seconds_of, [], 0

    def use(self, revision):
        return Code(Path(revision.commit[0]))

    def target(self, commit=1):
        return Target(self, self.use(revision(commit)))

    def prepare(self, jobs):
        pass

    def facts(self, framework):
        return {"threads": "1"}

    @contextlib.contextmanager
    def built(self, case, code, attributes=None, parent=None):
        self.alive += 1
        try:
            yield FakeWorker(self, int(code.models.name), case.params["n"])
        finally:
            self.alive -= 1


class FakeExecutor(Inline):
    """It loses the tasks whose labels are in `loses`, as a cluster would."""

    def __init__(self, folder, seconds_of):
        conf = {"version": 1, "project": "fake", "repo": ".", "environment_type": "existing"}
        (folder / "asv.conf.json").write_text(json.dumps(conf))
        self.project = Project(folder)
        super().__init__(self.project.cache, Device(None), {"machine": "m", "device": "cpu", "gpu": ""})
        self.fake, self.loses = FakeLauncher(Pinned(self.project, Device(None)), seconds_of), set()

    def _run(self, tasks, deadline, progress):
        for place, outcome in super()._run(tasks, deadline, progress):
            yield place, Undone("the job was lost") if tasks[place].label in self.loses else outcome
