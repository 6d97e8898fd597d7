"""Taking profiled steps, in processes of their own."""

import collections
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from ..core.benchmark import Case
from ..sampling.failures import held_back
from ..sampling.process_run import Participant
from ..sampling.processes import Process, Processes
from ..sampling.round import Pacing, take_round
from ..sampling.target import Target
from ..sampling.tracing import as_untraced
from ..sampling.workers import Fault
from ..subject.own_files import own_name
from ..worker import profiling, python_profile
from ..worker.profiling import ProfiledStep
from ..worker.python_profile import OwnTimes

R = TypeVar("R")

# Otherwise MXNet's engine runs many operators as one, and the profile names the bundle.
UNBUNDLED = {
    f"MXNET_EXEC_BULK_EXEC_{name}": "0"
    for name in ("INFERENCE", "TRAIN", "MAX_NODE_TRAIN", "MAX_NODE_TRAIN_FWD", "MAX_NODE_TRAIN_BWD")
}
SECONDS, FEWEST_STEPS, MOST_STEPS = 0.15, 3, 40  # for each of the functions, the operators and the layers


@dataclass
class Recording:
    """Naming the layers takes a wait after each, and tracing slows Python down, so both have steps of their own."""

    steps: list[ProfiledStep] = field(default_factory=list)
    by_layer: list[ProfiledStep] = field(default_factory=list)
    by_function: list[OwnTimes] = field(default_factory=list)
    no_kernels: str | None = None  # why the kernels are not known, on a card

    def extend(self, other: "Recording") -> None:
        self.steps += other.steps
        self.by_layer += other.by_layer
        self.by_function += other.by_function
        self.no_kernels = self.no_kernels or other.no_kernels


class _Profiling(Pacing):
    """The processes take turns step by step, so that a drift of the machine falls on all alike."""

    audits = False

    def __init__(self, fewest: int, traces: bool) -> None:
        self._fewest, self._traces = fewest, traces
        self.has_traced = False
        self.recordings: list[Recording] = []

    def sample(self, processes: Processes, step: str) -> None:
        by_function = _time_functions(processes, step, self._fewest)
        self.has_traced = self._traces and processes.use_a_card
        processes.each(lambda process: process.call(profiling.start, self.has_traced))

        def take_step(process: Process) -> None:
            process.call(profiling.take_step, step)

        plain = len(_take_steps(processes, take_step, self._fewest))
        if any(processes.each(lambda process: process.call(profiling.watch_layers))):
            _take_steps(processes, take_step, FEWEST_STEPS)
        recorded = processes.each(lambda process: process.call(profiling.stop))
        self.recordings = [
            Recording(steps[1 : 1 + plain], steps[2 + plain :], functions)
            for steps, functions in zip(recorded, by_function, strict=True)
        ]


def _take_steps(processes: Processes, take_step: Callable[[Process], R], fewest: int) -> list[list[R]]:
    """Take a step that pays for the profiler's own start, and then those that count. Give what each of those gave."""
    processes.each(take_step)
    taken, deadline = list[list[R]](), time.monotonic() + SECONDS
    while len(taken) < fewest or (len(taken) < MOST_STEPS and time.monotonic() < deadline):
        taken.append(processes.each(take_step))
    return taken


def _time_functions(processes: Processes, step: str, fewest: int) -> list[list[OwnTimes]]:
    """Give each process's steps. A file is known as the user's from the step after the one in which it first ran."""
    names = collections.defaultdict[int, dict[str, str | None]](dict)

    def take_step(process: Process) -> OwnTimes:
        target, known = process.participant.target, names[id(process)]
        own_files = {file: name for file, name in known.items() if name}
        times, files = process.call(python_profile.take_step, step, own_files)
        known |= {file: own_name(target.launcher.project, target.code, file) for file in files - known.keys()}
        return times

    return list(map(list, zip(*_take_steps(processes, take_step, fewest), strict=True)))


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
