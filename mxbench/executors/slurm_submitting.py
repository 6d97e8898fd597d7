"""Submitting jobs within a cluster's limits, and learning from those that fail what to ask for next."""

import contextlib
import io
import math
import os
import re
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..core import console
from ..core.errors import UserError
from ..subject.project import PACKAGE
from .slurm_queue import Queue

# Of sbatch's options whose variable is not named after them.
VARIABLES = {"time": "TIMELIMIT", "array": "ARRAY_INX", "mem": "MEM_PER_NODE"}
MEMORY_OPTIONS = ("mem", "mem-per-cpu", "mem-per-gpu")
LAYOUT_OPTIONS = ("hint", "threads-per-core", "ntasks-per-core", "extra-node-info")  # sbatch takes none with a hint
LEAST_RAISED_MEGABYTES = 16 * 1024
# How long refusals are borne while none of our jobs is in the queue. Once Slurm has taken a job, the options are good.
FIRST_PATIENCE_SECONDS, PATIENCE_SECONDS = 3, 1800
LONGEST_PAUSE_SECONDS = 60


class Submitter:
    """It adds to the user's options only the nodes to avoid, more memory and further cards, and drops each if Slurm
    objects. A case that does not get its cards finds that out in its job, and is n/a."""

    def __init__(self, submitit: Any, folder: Path, queue: Queue, flags: Mapping[str, object]) -> None:
        self._submitit, self._folder, self._queue, self._flags = submitit, folder, queue, dict(flags)
        self._chooses_memory = not any(map(self._is_set, MEMORY_OPTIONS))
        if not any(map(self._is_set, LAYOUT_OPTIONS)) and "SLURM_HINT" not in os.environ:
            self._flags["hint"] = "nomultithread"  # Slurm counts hardware threads, so two CPUs could be one core
        for name in ("job-name", "output", "error", "array", "export", "requeue", "wait", *self._flags):
            os.environ.pop(_variable(name), None)  # sbatch puts its variables before the options in a script
        self._avoided: list[str] = []
        self._megabytes = 0
        self._too_many_cards = math.inf if "gres" in flags else 1
        self._patience = FIRST_PATIENCE_SECONDS
        self._refused_since: float | None = None
        self._due = 0.0

    def _is_set(self, option: str) -> bool:
        return option in self._flags or _variable(option) in os.environ

    @property
    def has_additions(self) -> bool:
        return bool(self._avoided or self._megabytes)

    def drop_additions(self) -> None:
        self._avoided, self._megabytes = [], 0

    def granted(self, cards: int) -> int:
        """Give the cards that a job which wants so many asks for."""
        return cards if cards < self._too_many_cards else 1

    def lacks(self, cards: int) -> None:
        """Note that the cluster gives no job so many cards."""
        self._too_many_cards = min(self._too_many_cards, cards)

    def avoid(self, node: str) -> None:
        """Keep later jobs off a node. A broken one fails fast and is always free, so it would take most of them."""
        if node and node not in self._avoided:
            self._avoided.append(node)

    def raise_memory(self, job_id: str) -> bool:
        """Have later jobs ask for twice the memory of that one. Return False if the user has chosen the memory."""
        if self._chooses_memory:
            self._megabytes = max(self._megabytes, LEAST_RAISED_MEGABYTES, 2 * self._queue.megabytes_of(job_id))
        return self._chooses_memory

    def note_room(self) -> None:
        """End the pause after a refusal, since one of our jobs has left the queue."""
        self._refused_since, self._due = None, 0.0

    def submit(self, job: Callable, works: Sequence[object], has_jobs: bool, cards: int = 1) -> list[Any]:
        """Submit as many of the first `works` as Slurm takes now, which may be none, and return submitit's jobs.

        A limit on a user's jobs, a controller that is down and a wrong option all make sbatch exit 1. They are told
        apart by trying: with fewer jobs, without our additions, and later. `has_jobs` is whether some are queued."""
        if time.monotonic() < self._due:
            return []
        counts = [len(works) >> halvings for halvings in range(len(works).bit_length())]
        cards = self.granted(cards)
        tries = [(count, self._avoided, self._megabytes, cards) for count in counts]
        tries += [(1, [], self._megabytes, cards)] if self._avoided else []
        tries += [(1, [], 0, cards)] if self._megabytes else []
        # The cards are blamed only after a second refusal, and not beside other jobs, where a limit may be the cause.
        tries += [(1, [], 0, cards), (1, [], 0, 1)] if cards > 1 and not has_jobs else []
        for count, avoided, megabytes, asked in tries:
            try:
                jobs = self._sbatch(job, works[:count], avoided, megabytes, asked)
            except self._submitit.core.utils.FailedJobError as error:
                refusal = str(error).strip()
                continue
            self._avoided, self._megabytes = avoided, megabytes
            if asked < cards:
                self.lacks(cards)
            self._patience, self._refused_since = PATIENCE_SECONDS, None
            self._queue.expect_changes()
            return jobs
        self._pause(refusal, has_jobs)
        return []

    def _pause(self, refusal: str, has_jobs: bool) -> None:
        """Put the next try off, or raise if refusals have gone on for too long."""
        now = time.monotonic()
        if self._refused_since is None:
            self._refused_since = now
            if not has_jobs:
                console.warn(f"Slurm takes no job, and will be asked again: {refusal}")
        if not has_jobs and now - self._refused_since >= self._patience:
            raise UserError(f"Slurm refused the jobs: {refusal}")
        self._due = now + min(1 + now - self._refused_since, LONGEST_PAUSE_SECONDS)

    def _sbatch(
        self, job: Callable, works: Sequence[object], avoided: Sequence[str], megabytes: int, cards: int
    ) -> list[Any]:
        flags = dict(self._flags)
        if cards > 1:  # a thread of the framework serves each
            flags["gres"] = re.sub(r"(^|,)(gpu(:[^,]+?)??)(:1)?(?=,|$)", rf"\1\2:{cards}", str(flags["gres"]))
            flags["cpus-per-task"] = int(str(flags["cpus-per-task"])) + cards - 1
        if avoided:
            flags["exclude"] = ",".join([*([str(flags["exclude"])] if "exclude" in flags else []), *avoided])
        if megabytes:
            flags["mem"] = f"{megabytes}M"
        executor = self._submitit.SlurmExecutor(self._folder)
        executor.update_parameters(
            job_name=self._queue.name,
            array_parallelism=len(works),
            time=None,
            wckey=None,
            stderr_to_stdout=True,
            use_srun=False,  # there is one task, and a step would not inherit its cores in every Slurm
            # `python -m` searches the first folder first, so it must find this mxbench and none of the user's files.
            additional_parameters={**flags, "chdir": PACKAGE.parent, "no-requeue": True, "export": "ALL"},
        )
        with contextlib.redirect_stderr(io.StringIO()):  # submitit prints each refusal, besides raising it
            return executor.map_array(job, works)


def _variable(option: str) -> str:
    return f"SBATCH_{VARIABLES.get(option) or option.upper().replace('-', '_')}"
