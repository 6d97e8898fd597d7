"""The workload at a size that suits the device, and the two ways of timing it."""

import math
from dataclasses import dataclass, replace

from ..core.benchmark import Case, Job, ModuleBenchmark
from ..core.measurement import Measurement
from ..sampling.launcher import Launcher
from ..sampling.peaks import MATRIX_WORKLOADS
from ..sampling.precision import measure_once
from ..sampling.sampler import Sampler
from ..sampling.target import Target
from ..worker import bare

PRODUCTS = 10
# The instrument waits after each step and the bare loop only at its end. Waking from a wait can take most of
# a millisecond on a virtual machine, so a step must be far longer than that.
STEP_SECONDS = 0.03
SIZE_UNIT, LARGEST_SIZE = 64, 16384


@dataclass(frozen=True)
class KnownWorkload:
    launcher: Launcher
    framework: str
    size: int
    asked_for: str  # as --device gave it

    @staticmethod
    def fitted(launcher: Launcher, framework: str, asked_for: str) -> "KnownWorkload":
        workload = KnownWorkload(launcher, framework, 1024 if launcher.card else 256, asked_for)
        while workload.size < LARGEST_SIZE and (seconds := workload.bare(0.1)["clock"]) < STEP_SECONDS / 1.5:
            units = math.ceil(workload.size * (STEP_SECONDS / seconds) ** (1 / 3) / SIZE_UNIT)
            workload = replace(workload, size=min(units * SIZE_UNIT, LARGEST_SIZE))
        return workload

    @property
    def has_cuda_events(self) -> bool:
        return self.framework == "torch" and self.launcher.card is not None

    def case(self, products: int = PRODUCTS, cards: int = 1, **further: float) -> Case:
        arguments = {"framework": self.framework, **further}
        benchmark = ModuleBenchmark(
            "products", 1, [], arguments=arguments, framework=self.framework, trains=False, audit="off", cards=cards
        )
        return Case(benchmark, {"size": self.size, "products": products})

    def reported(self, products: int = PRODUCTS) -> float:
        """Give the seconds of a step, from one of the instrument's rounds."""
        return self.value(self.case(products), "forward")

    def measured(self, case: Case, series: str) -> Measurement:
        return self._sampled(case, series).numbers(series)

    def value(self, case: Case, series: str) -> float:
        return self._sampled(case, series).value(series)

    def _sampled(self, case: Case, series: str) -> Sampler:
        return measure_once(Target(self.launcher, MATRIX_WORKLOADS), Job(case, [series]))

    def bare(self, seconds: float) -> dict[str, float]:
        with self.launcher.built(self.case(), MATRIX_WORKLOADS) as worker:
            return worker.call(bare.loop, seconds, cuda_events=self.has_cuda_events)
