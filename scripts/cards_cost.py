"""What one commit of the full suite would cost on 1, 8 and 64 cards: `python -m scripts.cards_cost`.

An estimate, and no GPU result. Each case is built and stepped on the simulated card, a simple model turns that into
seconds, one real run corrects the model, and the tasks are dealt out as the executors deal them.
"""

import contextlib
import heapq
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from mxbench.core.benchmark import Job
from mxbench.machine.device import choose_device
from mxbench.run.dividing import batches_of_each_task
from mxbench.sampling.launcher import Launcher
from mxbench.sampling.sharing import SharedProcess
from mxbench.sampling.summary import FEWEST_PROCESSES
from mxbench.sampling.workers import Fault
from mxbench.selection.discovery import load_benchmarks
from mxbench.selection.patterns import select
from mxbench.subject.project import Project
from mxbench.worker import session

from .calibrate_card import SIMULATOR
from .scratch import ROOT, copy_project, run_mxbench

CARD = {"SIMGPU_TFLOPS": "10", "SIMGPU_CONTEXT_MS": "2000", "SIMGPU_COLD_MS": "200", "MXBENCH_DEVICE": "gpu"}
OPENING_SECONDS = 2.0
STEPS_IN_A_PROCESS, LEAST_SAMPLING_SECONDS = 4, 0.12

Task = Sequence[Sequence[Job]]  # its batches


def real_seconds(jobs: Sequence[Job], *flags: str) -> float:
    patterns = [rf"--bench=^{job.case.benchmark.name}\.\w+\('{re.escape(job.case.name)}'\)" for job in jobs]
    with tempfile.TemporaryDirectory() as folder:
        ran = run_mxbench(copy_project(Path(folder)), "run", *patterns, *flags)
    assert ran.status == 0, ran
    return ran.seconds


def last_end(seconds: Sequence[float], cards: int) -> float:
    """When each card takes the next task as it comes free."""
    ends = [0.0] * cards
    for each in seconds:
        heapq.heapreplace(ends, ends[0] + each)
    return max(ends)


def seconds_in_a_process(jobs: Sequence[Job]) -> dict[str, float]:
    """Build and step each case, and give the seconds that one process would spend on it once the card is open."""
    found = {}
    with Launcher(Project(ROOT), choose_device()) as launcher, contextlib.closing(SharedProcess()) as process:
        code = launcher.use(None)
        for case in (job.case for job in jobs):
            started, step = time.monotonic(), 0.0
            with (
                contextlib.suppress(Fault),
                process.built(launcher.for_benchmark(case.benchmark), case, code) as worker,
            ):
                step = worker.call(session.sample, case.benchmark.main_step, count=2)[1]
            building = time.monotonic() - started - step - (OPENING_SECONDS if process.was_fresh else 0)
            found[str(case)] = max(0, building) + max(STEPS_IN_A_PROCESS * step, LEAST_SAMPLING_SECONDS)
            print(f"tried {len(found)} of {len(jobs)} cases", file=sys.stderr, flush=True)
    return found


def main() -> None:
    listed = select(load_benchmarks(Project(ROOT)), "full", [])
    jobs = [job for job in listed if job.case.benchmark.framework == "mxnet"]
    each_process = seconds_in_a_process(jobs)

    def work(task: Task) -> float:
        """Count two fresh processes for each case, and a shared one for each further round of a batch."""
        openings = sum(2 * len(batch) + max(0, FEWEST_PROCESSES - 1 - len(batch)) for batch in task)
        sampling = sum(each_process[str(job.case)] for batch in task for job in batch)
        return OPENING_SECONDS * openings + FEWEST_PROCESSES * sampling

    alone = sum(map(work, batches_of_each_task(jobs, 1, on_card=True, are_cheap=True)))
    local = list(map(work, batches_of_each_task(jobs, 8, on_card=True, are_cheap=True)))
    tasks = {cards: batches_of_each_task(jobs, cards, on_card=True, are_cheap=False) for cards in (8, 64)}
    submitted = {cards: list(map(work, each)) for cards, each in tasks.items()}
    median = sorted(tasks[8], key=work)[len(tasks[8]) // 2]
    sample, foretold = [job for batch in median for job in batch], work(median)

    starting = real_seconds(jobs[:1], "--quick")
    factor = (real_seconds(sample) - starting) / foretold
    print(f"{len(jobs)} cases. A card or a job starts in {starting:.0f} s.")
    print(f"The median task, of {len(sample)} cases, takes {factor:.2f} of the {foretold:.0f} s foretold.")
    print(f"1 card: {(starting + factor * alone) / 60:.0f} min")
    print(f"8 cards in one machine: {(starting + factor * last_end(local, 8)) / 60:.0f} min, {len(local)} tasks")
    for cards, works in submitted.items():
        seconds = [starting + factor * each for each in works]
        cost = f"{last_end(seconds, cards) / 60:.0f} min, {sum(seconds) / 3600:.1f} card-hours, {len(works)} jobs"
        print(f"{cards} cards under Slurm: {cost}; the longest takes {max(seconds) / 60:.0f} min")


if __name__ == "__main__":
    if "SIMGPU_LEDGER" in os.environ:
        main()
    else:
        subprocess.run([*SIMULATOR, sys.executable, "-m", "scripts.cards_cost"], env=os.environ | CARD, check=True)
