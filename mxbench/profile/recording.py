"""Taking profiled steps, in processes of their own."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ..core.benchmark import Case
from ..sampling.failures import held_back
from ..sampling.process_run import Participant
from ..sampling.processes import Processes
from ..sampling.round import Pacing, take_round
from ..sampling.target import Target
from ..sampling.tracing import as_untraced
from ..sampling.workers import Fault
from ..worker import profiling
from ..worker.profiling import ProfiledStep

# Otherwise MXNet's engine runs many operators as one, and the profile names the bundle.
UNBUNDLED = {
    f"MXNET_EXEC_BULK_EXEC_{name}": "0"
    for name in ("INFERENCE", "TRAIN", "MAX_NODE_TRAIN", "MAX_NODE_TRAIN_FWD", "MAX_NODE_TRAIN_BWD")
}
SECONDS, FEWEST_STEPS, MOST_STEPS = 0.15, 3, 40  # for the operators, and again for the layers


@dataclass
class Recording:
    """Naming the layers takes a wait after each, so they have steps of their own."""

    steps: list[ProfiledStep] = field(default_factory=list)
    by_layer: list[ProfiledStep] = field(default_factory=list)
    no_kernels: str | None = None  # why the kernels are not known, on a card

    def extend(self, other: "Recording") -> None:
        self.steps += other.steps
        self.by_layer += other.by_layer
        self.no_kernels = self.no_kernels or other.no_kernels


class _Profiling(Pacing):
    """The processes take turns step by step, so that a drift of the machine falls on all alike."""

    audits = False

    def __init__(self, fewest: int, traces: bool) -> None:
        self._fewest, self._traces = fewest, traces
        self.has_traced = False
        self.recordings: list[Recording] = []

    def sample(self, processes: Processes, step: str) -> None:
        self.has_traced = self._traces and processes.use_a_card
        processes.each(lambda process: process.call(profiling.start, self.has_traced))
        plain = _take_steps(processes, step, self._fewest)
        if any(processes.each(lambda process: process.call(profiling.watch_layers))):
            _take_steps(processes, step, FEWEST_STEPS)
        recorded = processes.each(lambda process: process.call(profiling.stop))
        self.recordings = [Recording(steps[1 : 1 + plain], steps[2 + plain :]) for steps in recorded]


def _take_steps(processes: Processes, step: str, fewest: int) -> int:
    """Take a step that pays for the profiler's own start, and then those that count. Return how many do."""
    processes.each(lambda process: process.call(profiling.take_step, step))
    count, deadline = 0, time.monotonic() + SECONDS
    while count < fewest or (count < MOST_STEPS and time.monotonic() < deadline):
        processes.each(lambda process: process.call(profiling.take_step, step))
        count += 1
    return count


def record(targets: Sequence[Target], case: Case, step: str, fewest: int = FEWEST_STEPS) -> list[Recording]:
    """Profile a step in one fresh process for each target. If tracing its kernels fails, it is profiled without."""
    participants, pacing = [], _Profiling(fewest, traces=True)
    for target in targets:
        launcher = target.launcher.for_benchmark(case.benchmark)
        unbundled = replace(target.alone(), launcher=launcher.variant(launcher.device, UNBUNDLED))
        participants.append(Participant(unbundled, case, [step]))
    with held_back():
        try:
            take_round(participants, pacing)
            return pacing.recordings
        except Fault as fault:
            if not pacing.has_traced:
                raise
            why = str(as_untraced(fault))
    take_round(participants, pacing := _Profiling(fewest, traces=False))
    return [replace(recording, no_kernels=why) for recording in pacing.recordings]
