"""What one commit of the full suite would cost on 1, 8 and 64 cards: `python -m scripts.cards_cost`.

An estimate, and no GPU result. Each case is built and stepped on the simulated card, the run's own forecast turns that
into seconds, one real run corrects the forecast, and the pieces are dealt out as the pools deal them.
"""

import heapq
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from mxbench.core.benchmark import Job
from mxbench.core.deadline import Deadline
from mxbench.machine.device import choose_device
from mxbench.run.forecast import Forecast
from mxbench.run.piece import pieces
from mxbench.sampling.launcher import Launcher
from mxbench.sampling.plan import Plan
from mxbench.sampling.rounds import batches
from mxbench.selection.discovery import load_suites
from mxbench.selection.patterns import select
from mxbench.subject.project import Project

from .calibrate_card import SIMULATOR
from .scratch import ROOT, copy_project, run_mxbench

CARD = {"SIMGPU_TFLOPS": "10", "SIMGPU_CONTEXT_MS": "2000", "SIMGPU_COLD_MS": "200", "MXBENCH_DEVICE": "gpu"}
TRIED_AT_ONCE = 5  # the pilot always tries this many


def real_seconds(jobs: Sequence[Job], *flags: str) -> float:
    patterns = [rf"--bench=^{job.case.suite.name}\.\w+\('{re.escape(job.case.name)}'\)" for job in jobs]
    with tempfile.TemporaryDirectory() as folder:
        ran = run_mxbench(copy_project(Path(folder)), "run", *patterns, *flags)
    assert ran.status == 0, ran
    return ran.seconds


def last_end(seconds: Sequence[float], cards: int) -> float:
    """When each card takes the next piece as it comes free."""
    ends = [0.0] * cards
    for each in seconds:
        heapq.heapreplace(ends, ends[0] + each)
    return max(ends)


def main() -> None:
    project, forecast = Project(ROOT), Forecast(Plan())
    jobs = [job for job in select(load_suites(project), "full", []) if job.case.suite.framework == "mxnet"]
    with Launcher(project, choose_device()) as launcher:
        code = launcher.use(None)
        for start in range(0, len(jobs), TRIED_AT_ONCE):
            forecast.costs.try_some(launcher, code, jobs[start : start + TRIED_AT_ONCE], Deadline())
            print(f"tried {start} of {len(jobs)} cases", file=sys.stderr, flush=True)

        def work(piece: Sequence[Job]) -> float:
            return sum(forecast.work(launcher, batch) for batch in batches(piece, on_card=True))

        alone = work(jobs)
        local = [work(piece) for piece in pieces(jobs, 8, are_cheap=True)]
        submitted = {cards: [work(piece) for piece in pieces(jobs, cards, are_cheap=False)] for cards in (8, 64)}
        sample = sorted(pieces(jobs, 8, are_cheap=False), key=work)[len(submitted[8]) // 2]
        foretold = work(sample)

    starting = real_seconds(jobs[:1], "--quick")
    factor = (real_seconds(sample) - starting) / foretold
    print(f"{len(jobs)} cases. A card or a job starts in {starting:.0f} s.")
    print(f"The median piece, of {len(sample)} cases, takes {factor:.2f} of the {foretold:.0f} s foretold.")
    print(f"1 card: {(starting + factor * alone) / 60:.0f} min")
    print(f"8 cards in one machine: {(starting + factor * last_end(local, 8)) / 60:.0f} min, {len(local)} pieces")
    for cards, works in submitted.items():
        seconds = [starting + factor * each for each in works]
        cost = f"{last_end(seconds, cards) / 60:.0f} min, {sum(seconds) / 3600:.1f} card-hours, {len(works)} jobs"
        print(f"{cards} cards under Slurm: {cost}; the longest takes {max(seconds) / 60:.0f} min")


if __name__ == "__main__":
    if "SIMGPU_LEDGER" in os.environ:
        main()
    else:
        subprocess.run([*SIMULATOR, sys.executable, "-m", "scripts.cards_cost"], env=os.environ | CARD, check=True)
