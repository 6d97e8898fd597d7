"""The quantities that are measured. Workers import this too."""

from __future__ import annotations

from dataclasses import dataclass

from .direction import Direction, direction_of


@dataclass(frozen=True)
class Metric:
    """What a series is stored as, and which way it is better."""

    name: str
    unit: str
    version: str
    higher_is_better: bool | None = None  # as a benchmark declares it; with None the unit decides

    @property
    def direction(self) -> Direction:
        return direction_of(self.unit, self.higher_is_better)


GPU_TIME, GPU_MEMORY, HOST_MEMORY, ENERGY = "gpu_time", "gpu_memory", "host_memory", "energy"

# Raise a version when a change to the instrument changes what that series means.
METRICS = {
    metric.name: metric
    for metric in (
        Metric("forward", "seconds", "1"),
        Metric("forward_backward", "seconds", "1"),
        Metric("cold_start", "seconds", "1"),
        Metric(GPU_TIME, "seconds", "1"),
        Metric(GPU_MEMORY, "bytes", "2"),
        Metric(HOST_MEMORY, "bytes", "1"),
        Metric(ENERGY, "joules", "2"),
    )
}
STEPS = ("forward", "forward_backward")  # the series that are timed in a warm process
FROM_THE_CARD = (GPU_TIME, GPU_MEMORY, ENERGY)  # the series that the CPU lacks
MEMORY = (GPU_MEMORY, HOST_MEMORY)
