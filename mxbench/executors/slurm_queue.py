"""One command's jobs in Slurm's queue. submitit would ask `sacct`, which needs an accounting database."""

import os
import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from ..core import console

OVER = (
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "TIMEOUT",
)
# The reasons for which a job would wait for ever, by job_reason_codes.shtml. Slurm accepts a job that is over a limit
# unless the QOS has DenyOnLimit. A limit for a user or a group passes, and so may PartitionNodeLimit, which also means
# that nodes are down.
HOPELESS = re.compile(
    r"Partition(TimeLimit|Config)|BadConstraints|Invalid(Account|QOS)|(Account|QOS)NotAllowed|DependencyNeverSatisfied"
    r"|MaxMemPerLimit|QOSMin\w+|(QOS|Assoc)Max\w+Per(Job|Node)(Limit)?"
    r"|Job's (QOS|account) not (permitted|known)\b.*"  # squeue prints a sentence in the place of some codes
)
MEGABYTES = {"M": 1, "G": 2**10, "T": 2**20}
SLOWEST_POLL_SECONDS = 30  # the controller serves a whole cluster, so the longer the wait, the rarer the question
LEAVING_SECONDS = 10


@dataclass(frozen=True)
class State:
    name: str
    reason: str = ""
    node: str = ""

    @property
    def is_over(self) -> bool:
        return self.name in OVER

    @property
    def is_hopeless(self) -> bool:
        return bool(HOPELESS.fullmatch(self.reason))


class Queue:
    """The jobs that are named after a folder. When this is closed, or the process ends in any way, they are cancelled,
    and the folder's pickles are deleted, since those can hold the values of --head-env."""

    def __init__(self, folder: Path) -> None:
        self.name, self._ours = folder.name, [f"--name={folder.name}", f"--user={os.getuid()}"]
        if cluster := os.environ.pop("SBATCH_CLUSTERS", None):  # squeue and scancel know only the other name
            os.environ.setdefault("SLURM_CLUSTERS", cluster)
        # A user's defaults for these commands could hide the jobs.
        self._environ = {key: value for key, value in os.environ.items() if not key.startswith(("SQUEUE_", "SCANCEL_"))}
        self._guard = subprocess.Popen(
            ["sh", "-c", 'read -r _; rm -f -- "$0"/*.pkl; exec scancel "$@"', folder, *self._ours],
            env=self._environ,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self.expect_changes()

    def expect_changes(self) -> None:
        """Ask Slurm at once, and often for a while, since a job has been submitted or is about to end."""
        self._changed = self._due = time.monotonic()
        self._states: dict[str, State] | None = None

    def states(self) -> dict[str, State] | None:
        """Give each job's state by its id, or None while the controller does not answer. Slurm forgets a job some
        minutes after its end."""
        if (now := time.monotonic()) >= self._due:
            self._due = now + min(1 + (now - self._changed) / 30, SLOWEST_POLL_SECONDS)
            self._states = self._ask()
        return self._states

    def _ask(self) -> dict[str, State] | None:
        done = self._squeue("--format=%i|%T|%N|%r")
        if done.returncode:
            console.warn(f"Slurm does not answer, and will be asked again: {done.stderr.strip()}")
            return None
        rows = [line.split("|", 3) for line in done.stdout.splitlines() if line.count("|") >= 3]
        return {job: State(name, reason, node) for job, name, node, reason in rows}

    def megabytes_of(self, job: str) -> int:
        """Return the memory that a job was given, or 0 if Slurm does not say."""
        found = re.search(r"\bmem=([\d.]+)([MGT])", self._squeue(f"--jobs={job}", "--Format=tres-alloc:500").stdout)
        return round(float(found[1]) * MEGABYTES[found[2]]) if found else 0

    def cancel(self, job: str) -> None:
        self._run("scancel", job)

    def _squeue(self, *flags: str) -> subprocess.CompletedProcess[str]:
        return self._run("squeue", *self._ours, "--all", "--array", "--states=all", "--noheader", *flags)

    def _run(self, *command: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command, env=self._environ, stdin=subprocess.DEVNULL, capture_output=True, errors="replace"
        )

    def close(self) -> None:
        self._guard.communicate()
        if self._guard.returncode:
            console.warn(f"Jobs may be left. End them with `scancel --name={self.name}`.")
            return
        end = time.monotonic() + LEAVING_SECONDS
        while time.monotonic() < end and not all(state.is_over for state in (self._ask() or {}).values()):
            time.sleep(0.5)
