"""The checks of what is read from the card and from the kernel: memory, GPU time, the clock, the cache and energy."""

import math
import time
from dataclasses import replace

from ..core.benchmark import Case, ModuleBenchmark
from ..core.measurement import FAILED, NOT_AVAILABLE, OK
from ..core.metric import ENERGY, GPU_MEMORY, GPU_TIME, HOST_MEMORY
from ..core.reason import Reason
from ..machine.nvml import Card
from ..sampling.peaks import MATRIX_WORKLOADS
from ..sampling.workers import Fault
from ..worker import bare
from ..worker.cache import CACHE
from .check import Check
from .fitting import STEP_SECONDS, KnownWorkload

HELD_BYTES = 256 * 2**20
MEMORY_TOLERANCE = 0.02
GPU_TIME_TOLERANCE = 0.10
CLOCK_TOLERANCE = 0.05
ENERGY_TOLERANCE = 0.15
SPIN_CYCLES = 20_000_000
LEAST_COST_OF_A_COLD_CACHE = 1.1
COUNTED_SECONDS, SETTLING_SECONDS = 2.0, 1.0


def memory(workload: KnownWorkload) -> list[Check]:
    _card_of(workload)
    without, with_it = (workload.measured(workload.case(held_bytes=n), GPU_MEMORY) for n in (0, HELD_BYTES))
    by_nvml = Check.of_amount(
        "memory", HELD_BYTES, (with_it.value or 0) - (without.value or 0), "bytes", MEMORY_TOLERANCE
    )
    if not (without.allocated and with_it.allocated):
        return [by_nvml, Check("allocated", NOT_AVAILABLE, None, "the framework keeps no such figure")]
    rise = with_it.allocated - without.allocated
    return [by_nvml, Check.of_amount("allocated", HELD_BYTES, rise, "bytes", MEMORY_TOLERANCE)]


def host_memory(workload: KnownWorkload) -> list[Check]:
    without, with_it = (workload.value(workload.case(host_bytes=n), HOST_MEMORY) for n in (0, HELD_BYTES))
    return [Check.of_amount("host_memory", HELD_BYTES, with_it - without, "bytes", 2 * MEMORY_TOLERANCE)]


def second_card(workload: KnownWorkload) -> list[Check]:
    _card_of(workload)
    cases = (workload.case(cards=2, held_on_card=1, held_bytes=2**20 + n) for n in (0, HELD_BYTES))
    without, with_it = (workload.measured(case, GPU_MEMORY).by_card[1] for case in cases)
    return [Check.of_amount("second_card", HELD_BYTES, with_it - without, "bytes", MEMORY_TOLERANCE)]


def gpu_time(workload: KnownWorkload) -> list[Check]:
    """Let the card wait for the host in half of each step. GPU time is to be the other half."""
    _card_of(workload)
    case = workload.case(pause=STEP_SECONDS)
    measured = workload.value(case, GPU_TIME)
    with workload.launcher.built(case, MATRIX_WORKLOADS) as worker:
        expected = worker.call(bare.launches_alone)
    return [Check.of_amount("gpu_time", expected, measured, "seconds", GPU_TIME_TOLERANCE)]


def sm_clock(workload: KnownWorkload) -> list[Check]:
    _card_of(workload)
    if not workload.has_cuda_events:
        raise Fault(Reason.UNSUPPORTED, "it needs PyTorch on a card")
    timed = workload.measured(_case_of(workload, "spin", cycles=SPIN_CYCLES), "forward")
    if not (timed.clocks and timed.value):
        raise Fault(Reason.UNSUPPORTED, "NVML gives no clock")
    return [Check.of_amount("sm_clock", SPIN_CYCLES / timed.value / 1e6, timed.clocks.sm, "MHz", CLOCK_TOLERANCE)]


def cold_cache(workload: KnownWorkload) -> list[Check]:
    """Copy an array that fits into the L2 cache several times over. From a cold cache that must take longer."""
    _card_of(workload)
    launcher = workload.launcher
    with launcher.worker(workload.framework, MATRIX_WORKLOADS) as worker:
        size = math.isqrt(worker.call(bare.cache_bytes) // 8 // 4)  # values of four bytes
    case = _case_of(workload, "large", framework=workload.framework, dtype="float32", size=size, multiplies=False)
    warm, cold = (
        replace(workload, launcher=launcher.variant(launcher.device, {CACHE: state})).value(case, GPU_TIME)
        for state in ("warm", "cold")
    )
    status = OK if cold >= LEAST_COST_OF_A_COLD_CACHE * warm else FAILED
    return [Check("cold_cache", status, f"a ratio of at least {LEAST_COST_OF_A_COLD_CACHE:g}", f"{cold / warm:.3f}")]


def energy(workload: KnownWorkload) -> list[Check]:
    """Read the energy counter before and after a bare loop, once the card's power has settled."""
    card = _card_of(workload)
    joules = workload.value(workload.case(), ENERGY)
    with workload.launcher.built(workload.case(), MATRIX_WORKLOADS) as worker:
        worker.call(bare.loop, SETTLING_SECONDS)
        before, started = card.energy_joules(), time.monotonic()
        seconds = worker.call(bare.loop, COUNTED_SECONDS)["clock"]
        after, ended = card.energy_joules(), time.monotonic()
    if before is None or after is None:
        raise Fault(Reason.UNSUPPORTED, "NVML has no energy counter for this card")
    return [
        Check.of_amount("energy", (after - before) / (ended - started) * seconds, joules, "joules", ENERGY_TOLERANCE)
    ]


def _card_of(workload: KnownWorkload) -> Card:
    if not workload.launcher.card:
        raise Fault(Reason.UNSUPPORTED, "it ran on the CPU")
    return workload.launcher.card


def _case_of(workload: KnownWorkload, module: str, **arguments: object) -> Case:
    benchmark = ModuleBenchmark(
        module, 1, [], arguments=arguments, framework=workload.framework, trains=False, audit="off"
    )
    return Case(benchmark, {})
