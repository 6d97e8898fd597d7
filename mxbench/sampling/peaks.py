"""What a device is measured to reach, in a large product and a large copy. A case's rates are held against these."""

import contextlib
from collections.abc import Collection
from pathlib import Path

from ..core.benchmark import Case, ModuleBenchmark
from ..subject.code import Code
from ..worker import building, frameworks, session
from .failures import held_back
from .launcher import Launcher
from .workers import Fault, Worker

MATRIX_WORKLOADS = Code(Path(__file__).with_name("matrix_workloads"))
PRODUCT_SIZES = (256, 512, 1024, 2048, 4096, 8192)  # up to the first that takes LONG_ENOUGH
LONG_ENOUGH_SECONDS = 0.008
COPY_SIZE = 8192  # 256 MiB of float32, which no cache holds
SAMPLES = 4  # of which the best counts


def peaks(launcher: Launcher, framework: str, dtype: str, work: Collection[str]) -> dict[str, float]:
    """Give the "flops" and "bytes" a second, of those that `work` has. Each is measured once for a launcher, and is
    left out where that fails or the card is disturbed."""
    if launcher.device.further:  # one card's peak is no yardstick for several
        return {}
    keys = {"flops": (framework, "flops", dtype), "bytes": (framework, "bytes", "float32")}
    wanted = {what: key for what, key in keys.items() if what in work and framework in frameworks.KNOWN}
    for key in wanted.values():
        if key not in launcher.peaks:
            launcher.peaks[key] = None
            with held_back(), contextlib.suppress(Fault):
                launcher.peaks[key] = _measure(launcher, *key)
    return {what: peak for what, key in wanted.items() if (peak := launcher.peaks[key])}


def _measure(launcher: Launcher, framework: str, what: str, dtype: str) -> float | None:
    benchmark = ModuleBenchmark(
        "large", 1, [], arguments={"framework": framework, "dtype": dtype, "multiplies": what == "flops"}
    )
    with launcher.worker(framework, MATRIX_WORKLOADS) as worker:
        if what == "bytes":
            rate = 2 * 4 * COPY_SIZE**2 / _best_seconds(worker, benchmark, COPY_SIZE)
        else:
            rate = 0.0
            for size in PRODUCT_SIZES:
                seconds = _best_seconds(worker, benchmark, size)
                rate = max(rate, 2 * size**3 / seconds)
                if seconds >= LONG_ENOUGH_SECONDS:
                    break
        is_disturbed = launcher.card and (launcher.standing_warnings or launcher.card.warnings(ours=1))
    return None if is_disturbed else float(f"{rate:.4g}")


def _best_seconds(worker: Worker, benchmark: ModuleBenchmark, size: int) -> float:
    worker.call(building.build, Case(benchmark, {"size": size}), {}, "")
    worker.call(session.warm_up, "forward")
    return min(worker.call(session.sample, "forward", count=SAMPLES))
