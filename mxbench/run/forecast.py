"""How long a run will take: from a pilot at first, and then from how the work done compares with it."""

import time
from collections.abc import Sequence

from ..core import console
from ..core.benchmark import Job, OrdinaryBenchmark
from ..sampling import plan as limits
from ..sampling.energy import WINDOW_SECONDS
from ..sampling.launcher import Launcher
from ..sampling.pilot import MEMORY_SECONDS, Costs, opening_seconds
from ..sampling.plan import Plan
from ..worker.session import CLOCKS_SECONDS, WARM_UP_SECONDS

AUDIT_STEPS = 6
ASV_WARM_UP_SECONDS, ASV_SAMPLE_SECONDS, ASV_SAMPLES = 0.05, 0.01, 3  # of a process's share, on average
USUAL_PROCESSES = {"cpu": 9, "gpu": 7}
PILOT_WEIGHT_SECONDS = 20  # of work done, at which that counts as much as the pilot


class Forecast:
    """Work is counted in the seconds that the pilot foretells."""

    def __init__(self, plan: Plan) -> None:
        self.costs, self._plan = Costs(), plan
        self._total = self._done = self._fraction_done = self._prior = 0.0
        self._started: float | None = None
        self._is_announced = False

    def work(self, launcher: Launcher, batch: Sequence[Job]) -> float:
        """At one commit."""
        jobs = [job for job in batch if job.series and not launcher.skips(job.case)]
        return sum(self._work(launcher, job, len(jobs)) for job in jobs)

    def _work(self, launcher: Launcher, job: Job, sharers: int) -> float:
        case, cost, device = job.case, self.costs.of(job.case), launcher.for_suite(job.case.suite).device.kind
        steps = [cost.step(case, step) for step in case.suite.steps if step in job.series]
        visits = self._plan.rounds or USUAL_PROCESSES[device]
        if isinstance(case.suite, OrdinaryBenchmark):
            loop = ASV_WARM_UP_SECONDS + ASV_SAMPLES * max(cost.main_step, ASV_SAMPLE_SECONDS)
            return visits * (cost.starting + loop) if case.suite.entry["is_timed"] else cost.starting
        if not steps and "cold_start" not in job.series:
            visits = 1
        visit = cost.starting + sum(max(WARM_UP_SECONDS, 1.5 * s) + max(limits.USUAL.seconds, s) for s in steps)
        once = AUDIT_STEPS * sum(steps)
        if device == "gpu":
            openings = min(visits, 1 + max((visits - 1) / sharers, "cold_start" in job.series)) if steps else visits
            visit += CLOCKS_SECONDS / sharers if steps else 0
            once += openings * opening_seconds(launcher, case)
            once += max({"gpu_memory": MEMORY_SECONDS, "energy": WINDOW_SECONDS}.get(each, 0) for each in job.series)
        return visits * visit + once

    def start(self, total: float, is_known: bool) -> None:
        self._total, self._started = total, time.monotonic()
        self._prior = PILOT_WEIGHT_SECONDS if is_known else 0

    @property
    def has_started(self) -> bool:
        return self._started is not None

    def advance(self, work: float, fraction: float = 1) -> None:
        """A batch of that much work is done, or that fraction of it."""
        self._done, self._fraction_done = (self._done + work, 0) if fraction == 1 else (self._done, work * fraction)

    def drop(self, work: float) -> None:
        """It will not be done after all."""
        self._total -= work

    def seconds(self, work: float) -> float:
        """0 until something is known."""
        prior, done = self._prior, self._done + self._fraction_done
        elapsed = time.monotonic() - (self._started or time.monotonic())
        return work * (elapsed + prior) / (done + prior) if done + prior else 0

    @property
    def seconds_left(self) -> float:
        return self.seconds(max(0, self._total - self._done - self._fraction_done))

    def show(self, meter: console.Meter, allowed: float) -> None:
        self._is_announced = self._is_announced or console.announce(self.seconds_left, allowed)
        meter.show_left(self.seconds_left, allowed)
