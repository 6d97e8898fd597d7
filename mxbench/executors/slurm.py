"""A Slurm cluster as an executor. submitit submits the tasks as jobs, and carries them and their results."""

import collections
import contextlib
import itertools
import logging
import os
import pickle
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

from ..core import console
from ..core.deadline import Deadline
from ..core.errors import UserError, explain
from ..core.privacy import redact
from ..core.units import duration
from ..machine.device import Device, Gpu
from ..machine.identity import describe_machine
from ..machine.locks import share_checkout
from ..sampling.workers import Fault
from .executor import Executor
from .progress import Progress
from .serving import do_job
from .slurm_queue import Queue, State
from .slurm_submitting import Submitter
from .tasks import ATTEMPTS, Done, Task, Undone

LOOK_SECONDS = 0.5  # between looks for results
LAG_SECONDS = 60  # NFS can hide a new file for this long, and a node's epilog the end of a job
REMINDER_SECONDS = 600
LOG_LINES = 15
MORE_MEMORY = "raise --slurm-option mem=SIZE"
REMEDIES = {"TIMEOUT": " (raise --slurm-time)", "OUT_OF_MEMORY": f" ({MORE_MEMORY})"}
NOT_THE_NODES_FAULT = ("CANCELLED", "DEADLINE", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT")
MIXED = (
    "Slurm handed out unequal hardware. Each model is a machine of its own, and has only what it ran. "
    "Ask for one, as with --slurm-gres gpu:a100:1 or --slurm-option constraint=NAME."
)
UNSEEN_CARD = Gpu("the cluster's cards", uuid="", cuda="0.0", capability="0.0", visible_as="")

R = TypeVar("R")


@dataclass(frozen=True)
class Request:
    kind: str  # "gpu" or "cpu"
    jobs: int  # in the queue at once
    flags: Mapping[str, object] = field(default_factory=dict)  # sbatch's
    deadline: Deadline = field(default_factory=Deadline)  # the command's


@dataclass
class _Job:
    """One try at a task."""

    handle: Any  # submitit's
    has_additions: bool  # to the user's options
    cards: int  # that it has asked for
    submitted: float = field(default_factory=time.monotonic)
    state: State = field(default_factory=lambda: State("PENDING", "None"))
    node: str = ""
    has_begun: bool = False
    has_result: bool = False
    ending_since: float | None = None  # when it was first seen to have a result, or to be over

    @property
    def id(self) -> str:
        return self.handle.job_id

    def update(self, states: Mapping[str, State] | None, files: Sequence[str]) -> None:
        """Take in what the queue and the folder show. Without an answer from Slurm, the last state holds."""
        if states is not None:
            self.state = states.get(self.id, State("COMPLETED"))
        self.node = self.state.node or self.node
        self.has_result = self.handle.paths.result_pickle.name in files
        is_ending = self.has_result or self.state.is_over
        self.ending_since = (self.ending_since or time.monotonic()) if is_ending else None

    @property
    def has_ended(self) -> bool:
        """Tell whether nothing more is to be learnt. Only the final state shows that a worker was killed for memory."""
        if self.ending_since is None:
            return False
        is_whole = self.state.is_over and (self.has_result or self.state.name != "COMPLETED")
        return is_whole or time.monotonic() - self.ending_since > LAG_SECONDS


@dataclass
class _Work:
    """Where the tasks of one call of `run` stand. Each is known by its place."""

    tasks: Sequence[Task]
    waiting: list[int]
    jobs: dict[int, _Job] = field(default_factory=dict)
    failures: collections.Counter[int] = field(default_factory=collections.Counter)
    has_succeeded: bool = False
    error: Exception | None = None  # which ends the command, once the other jobs have ended

    def fail(self, error: Exception) -> None:
        self.error = self.error or error

    @property
    def wants_jobs(self) -> bool:
        """Tell whether to submit more. An error that no job has escaped would meet the waiting tasks too."""
        return bool(self.waiting) and (self.has_succeeded or not self.error)


class Slurm(Executor):
    builds_at_once = 16  # more than locally, since each group of commits waits in the queue anew
    has_cheap_tasks = False
    mixes_nodes = True

    def __init__(self, cache: Path, request: Request, machine: str | None) -> None:
        device = Device(UNSEEN_CARD if request.kind == "gpu" else None)
        super().__init__(device, {**describe_machine(device, machine, is_one_of_many=True), "cpu": "the cluster's"})
        try:
            import submitit
        except ImportError as error:
            raise UserError('--slurm needs an extra: `make slurm`, or `pip install ".[slurm]"`.') from error
        if missing := [name for name in ("sbatch", "squeue", "scancel", "srun") if not shutil.which(name)]:
            raise UserError(f"--slurm needs Slurm's commands, and {missing[0]} is not on PATH. Use a login node.")
        if "%" in str(cache):
            raise UserError(f"Slurm would take the % in {cache} for a pattern. Move the folder.")
        self._submitit, self._cache, self._request, self._machine = submitit, cache, request, machine
        self.widths, self.cards, self.deadline = {"": request.jobs}, {"": []}, request.deadline
        self._keeps_logs = False
        self._devices: list[Device] = []

    def _hold(self, stack: contextlib.ExitStack) -> int:
        run_number = stack.enter_context(share_checkout(self._cache))
        (self._cache / "slurm").mkdir(exist_ok=True)
        self._folder = Path(tempfile.mkdtemp(prefix="mxbench-", dir=self._cache / "slurm"))
        stack.callback(self._tidy)
        self._queue = stack.enter_context(contextlib.closing(Queue(self._folder)))
        self._submitter = Submitter(self._submitit, self._folder, self._queue, self._request.flags)
        return run_number

    def _tidy(self) -> None:
        if not self._keeps_logs:
            shutil.rmtree(self._folder, ignore_errors=True)

    def devices(self) -> list[Device]:
        self._devices = self._devices or [self.call(Task(attrgetter("device"), "Looking at a card"))]
        return self._devices

    def _run(
        self, tasks: Sequence[Task[R]], deadline: Deadline, progress: Progress
    ) -> Iterator[tuple[int, Done[R] | Undone]]:
        """Keep as many jobs in the queue as were asked for. Slurm's limits count those that wait, in an array too."""
        work = _Work(tasks, list(range(len(tasks))))
        while work.jobs or work.wants_jobs:
            if deadline.has_passed:
                yield from ((place, Undone()) for place in work.waiting)
                work.waiting.clear()
            self._submit(work)
            time.sleep(LOOK_SECONDS)
            yield from self._follow(work, deadline, progress)
            progress.show()
        if work.error:
            raise work.error

    def _submit(self, work: _Work) -> None:
        if not work.wants_jobs or len(work.jobs) >= self._request.jobs:
            return
        cards = work.tasks[work.waiting[0]].cards
        alike = itertools.takewhile(lambda place: work.tasks[place].cards == cards, work.waiting)
        places = list(alike)[: self._request.jobs - len(work.jobs)]
        job = partial(do_job, self._request.kind, self._machine, Path.cwd(), console.log.level)
        handles = self._submitter.submit(job, [work.tasks[place].work for place in places], bool(work.jobs), cards)
        for handle in handles:
            work.jobs[work.waiting.pop(0)] = _Job(handle, self._submitter.has_additions, self._submitter.granted(cards))
        if handles:
            what = work.tasks[places[0]].label if len(handles) == 1 else f"{len(handles)} pieces of work"
            console.say(f"{what}: submitted as job {handles[0].job_id.partition('_')[0]}.")

    def _follow(self, work: _Work, deadline: Deadline, progress: Progress) -> Iterator[tuple[int, Done | Undone]]:
        """Look at each job once, and give the outcome of each task that is settled."""
        states, files = self._queue.states(), os.listdir(self._folder)  # noqa: PTH208
        for place, job in list(work.jobs.items()):
            had_result = job.has_result
            job.update(states, files)
            if job.has_result and not had_result:
                self._queue.expect_changes()
            if not job.has_begun and (job.state.name == "RUNNING" or job.has_result):
                job.has_begun = True
                progress.begin(place, f"in job {job.id}")
            if job.has_ended:
                del work.jobs[place]
                self._submitter.note_room()
                if outcome := self._settle(work, place, job):
                    yield place, outcome
            elif job.state.name == "PENDING" and not job.has_result:
                if deadline.has_passed:
                    self._queue.cancel(work.jobs.pop(place).id)
                    yield place, Undone()
                elif job.state.is_hopeless:
                    self._withdraw(work, place)
                else:
                    self._explain_waiting(job, is_alone=not any(each.has_begun for each in work.jobs.values()))

    def _withdraw(self, work: _Work, place: int) -> None:
        """Cancel a job that would never start. If our own additions or its further cards may be the cause, submit it
        without them."""
        job = work.jobs.pop(place)
        self._queue.cancel(job.id)
        if job.has_additions:
            self._submitter.drop_additions()
            work.waiting.insert(0, place)
        elif job.cards > 1:
            self._submitter.lacks(job.cards)
            work.waiting.insert(0, place)
        else:
            work.fail(UserError(f"Slurm would never start the jobs: {job.state.reason}. Change the --slurm options."))

    def _explain_waiting(self, job: _Job, is_alone: bool) -> None:
        """Say why a job waits, and while none is running, say it again now and then."""
        if job.state.reason != "None":
            waited = (time.monotonic() - job.submitted) // REMINDER_SECONDS * REMINDER_SECONDS
            since = f", for {duration(waited)} now" if waited and is_alone else ""
            self._say_once(_record(logging.INFO, f"Jobs are waiting in the queue{since}: {job.state.reason}."))

    def _settle(self, work: _Work, place: int, job: _Job) -> Done | Undone | None:
        """Return the outcome of a task whose job has ended, or None if it is to be tried again or has raised."""
        reply, task = self._read(job), work.tasks[place]
        is_last = work.failures[place] + 1 == ATTEMPTS
        lacked_memory = job.state.name == "OUT_OF_MEMORY"
        if lacked_memory and not is_last and self._submitter.raise_memory(job.id):
            reply = Undone(f"job {job.id} ran out of memory, so further jobs ask for more")
        elif lacked_memory and job.has_result:
            console.warn(f"Job {job.id} ran out of memory, so a case of it may have been killed: {MORE_MEMORY}.")
        if isinstance(reply, Done):
            work.has_succeeded = True
            return self._accept(reply)
        if isinstance(reply, Fault):  # the benchmarks' own, which any node would meet
            work.fail(reply)
            return None
        if job.state.name not in NOT_THE_NODES_FAULT:
            self._submitter.avoid(job.node)
        work.failures[place] += 1
        if not is_last:
            console.warn(f"{task.label} will be tried again: {_why(job, reply)}.")
            work.waiting.insert(0, place)
        elif isinstance(reply, Undone):
            return self._give_up(task, job, reply.failure)
        else:
            work.fail(reply)
        return None

    def _accept(self, reply: Done[R] | Exception) -> Done[R]:
        done = super()._accept(reply)
        if len(self.machines) > 1:
            self._say_once(_record(logging.WARNING, MIXED))
        return done

    def _read(self, job: _Job) -> Done | Undone | Exception:
        if not job.has_result:
            return Undone(f"job {job.id} ended as {job.state.name}{REMEDIES.get(job.state.name, '')}, with no result")
        status, result = pickle.loads(job.handle.paths.result_pickle.read_bytes())
        if status != "success":
            why = redact(result.strip().splitlines()[-1], os.environ).removeprefix("mxbench.core.errors.UserError: ")
            return Undone(f"job {job.id} failed: {why.rstrip('.')}")
        messages, reply = result
        for message in messages:
            self._say_once(message)
        return reply

    def _give_up(self, task: Task, job: _Job, why: str) -> Undone:
        self._keeps_logs, log = True, job.handle.paths.stdout
        if not log.exists():
            return Undone(f"{why}, in the second try too. It left no log: the nodes must see {self._folder}")
        lines = [line for line in log.read_text(errors="replace").splitlines() if line.strip()][-LOG_LINES:]
        tail = "\n".join([f"{task.label} failed twice. The end of {log}:", *(f"    {line}" for line in lines)])
        console.complain(redact(tail, os.environ))
        return Undone(f"{why}, in the second try too. Its log is {log}")


def _record(level: int, text: str) -> logging.LogRecord:
    return logging.LogRecord(console.log.name, level, __file__, 0, text, None, None)


def _why(job: _Job, reply: Undone | Exception) -> str:
    """Say why a job gave no value, as part of a sentence."""
    if isinstance(reply, Undone):
        return reply.failure
    message = explain(reply) if isinstance(reply, OSError) else str(reply)
    return f"job {job.id} failed on {job.node or 'its node'}: {redact(message, os.environ).rstrip('.')}"
