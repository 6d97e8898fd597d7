"""The checks of the device, the times and the gate. Each function makes one or more, which share measurements."""

import math
import shutil
import tempfile
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from ..compare.gate import compare
from ..compare.stopping import Rules
from ..compare.verdict import INCONCLUSIVE, REGRESSED, UNCHANGED, interval
from ..core.benchmark import Job
from ..core.measurement import FAILED, NOT_AVAILABLE, OK
from ..machine.device import short_id
from ..sampling.peaks import MATRIX_WORKLOADS
from ..sampling.scheduler import Experiment, Scheduler, StoppingRule
from ..sampling.target import Target
from ..sampling.workers import Fault
from ..subject.code import Code
from ..worker import bare
from . import readings
from .check import Check
from .fitting import PRODUCTS, KnownWorkload

TIME_TOLERANCE = 0.10
BARE_SECONDS = 1.0
FEWEST_ROUNDS, MOST_TIMING_SECONDS = 3, 45
# A shared CPU has a fast and a slow state. In three rounds they can fall the same way each time, and the interval
# is then narrow and wrong.
ROUNDS_TO_FAIL = 7
GATE = Rules(threshold=0.05, budget=25, compares_outputs=False)
PLANTED_PRODUCTS = 2


def device(workload: KnownWorkload) -> list[Check]:
    card = workload.launcher.card
    with workload.launcher.built(workload.case(), MATRIX_WORKLOADS) as worker:
        in_use = worker.call(bare.card_in_use)
    used = f"card {short_id(in_use)}" if in_use else "the CPU"
    kind, _, number = workload.asked_for.partition(":")
    wanted = bare.card_number(int(number or 0)) if kind == "gpu" or (kind == "auto" and card) else ""
    expected = f"card {short_id(wanted)}" if wanted else "the CPU"
    if card and (watched := card.uuid_by_nvml()) and watched != wanted:
        used += f", while NVML watches card {short_id(watched)}"
    return [Check("device", OK if used == expected else FAILED, expected, used)]


def times(workload: KnownWorkload) -> list[Check]:
    """Have three measurements take turns until their ratios are clear, since a machine's speed drifts."""
    clocks = [
        _Clock("the bare loop", lambda: workload.bare(BARE_SECONDS)),
        _Clock("the instrument", lambda: {"once": workload.reported()}),
        _Clock("twice the work", lambda: {"twice": workload.reported(2 * PRODUCTS)}),
    ]
    Scheduler(clocks).run(_UntilClear())
    no_events = Check("cuda_events", NOT_AVAILABLE, None, "it needs PyTorch on a card")
    return [ratio.check() for ratio in _ratios(clocks)] + ([] if workload.has_cuda_events else [no_events])


class _Clock(Experiment):
    """One way of timing the workload. Each round gives some seconds, by name."""

    def __init__(self, label: str, measure: Callable[[], dict[str, float]]) -> None:
        super().__init__(label)
        self._measure, self.readings = measure, list[dict[str, float]]()

    def take_round(self) -> None:
        self.readings.append(self._measure())


class _UntilClear(StoppingRule[_Clock]):
    def due(self, experiments: Sequence[_Clock]) -> list[_Clock]:
        rounds = len(experiments[0].readings)
        if rounds < FEWEST_ROUNDS or (rounds < ROUNDS_TO_FAIL and any(each.is_wrong for each in _ratios(experiments))):
            return list(experiments)
        has_time = sum(each.spent for each in experiments) < MOST_TIMING_SECONDS
        return list(experiments) if has_time and not all(each.is_clear for each in _ratios(experiments)) else []

    def rounds_left(self, experiment: _Clock) -> float:
        return max(0, FEWEST_ROUNDS - len(experiment.readings))


def _ratios(clocks: Sequence[_Clock]) -> list["_Ratio"]:
    rounds = [ChainMap(*of_a_round) for of_a_round in zip(*(clock.readings for clock in clocks), strict=True)]
    wanted = [("time", 1, "once", "clock"), ("scaling", 2, "twice", "once"), ("cuda_events", 1, "once", "events")]
    return [
        _Ratio(name, expected, [each[of] / each[over] for each in rounds])
        for name, expected, of, over in wanted
        if over in rounds[0]
    ]


class _Ratio:
    def __init__(self, name: str, expected: float, ratios: Sequence[float]) -> None:
        self._name, self._expected = name, expected
        self._ratio, self._low, self._high = interval([math.log(ratio) for ratio in ratios], error_rate=0.01)
        self._least, self._most = expected * (1 - TIME_TOLERANCE), expected * (1 + TIME_TOLERANCE)
        self.is_wrong = self._high < self._least or self._low > self._most
        self.is_clear = self.is_wrong or self._least <= self._low <= self._high <= self._most

    def check(self) -> Check:
        status = FAILED if self.is_wrong else OK if self._least <= self._ratio <= self._most else INCONCLUSIVE
        expected = f"a ratio of {self._expected:g} ±{TIME_TOLERANCE:.0%}"
        return Check(self._name, status, expected, f"{self._ratio:.3f} ({self._low:.3f} to {self._high:.3f})")


def gate_identical(workload: KnownWorkload) -> list[Check]:
    return [_gate("gate_identical", workload, 0, UNCHANGED)]


def gate_slowdown(workload: KnownWorkload) -> list[Check]:
    return [_gate("gate_slowdown", workload, PLANTED_PRODUCTS, REGRESSED)]


def _gate(name: str, workload: KnownWorkload, extra_products: int, right: str) -> Check:
    with tempfile.TemporaryDirectory() as head:
        shutil.copytree(MATRIX_WORKLOADS.models, head, dirs_exist_ok=True)
        Path(head, "__init__.py").write_text(f"EXTRA_PRODUCTS = {extra_products}\n")
        sides = Target(workload.launcher, MATRIX_WORKLOADS, "base"), Target(workload.launcher, Code(Path(head)), "head")
        (case,) = compare(sides, [Job(workload.case(), ["forward"])], GATE).cases
    status = OK if case.verdict == right else INCONCLUSIVE if case.verdict == INCONCLUSIVE else FAILED
    measured = f"{case.verdict}, at {case.ratio:.3f}" if case.ratio else f"{case.verdict}: {case.note}"
    return Check(name, status, f"{right}, at {1 + extra_products / PRODUCTS:g}", measured)


CHECKS = {
    device: ["device"],
    readings.memory: ["memory", "allocated"],
    readings.host_memory: ["host_memory"],
    readings.second_card: ["second_card"],
    times: ["time", "scaling", "cuda_events"],
    readings.gpu_time: ["gpu_time"],
    readings.sm_clock: ["sm_clock"],
    readings.cold_cache: ["cold_cache"],
    gate_identical: ["gate_identical"],
    gate_slowdown: ["gate_slowdown"],
    readings.energy: ["energy"],
}


def run_checks(workload: KnownWorkload, announce: Callable[[str], None]) -> Iterator[Check]:
    for function, names in CHECKS.items():
        announce(f"Checking {', '.join(names)}.")
        try:
            yield from function(workload)
        except Fault as fault:
            status = NOT_AVAILABLE if fault.not_available else FAILED
            yield from (Check(name, status, None, str(fault)) for name in names)
