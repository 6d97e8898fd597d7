"""What goes into one process of a round, and what comes out of it."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..core.benchmark import Case
from ..worker.runner import Earlier, Warm
from ..worker.session import Built
from .target import Target
from .workers import Fault


@dataclass
class Sample:
    """What one process gave for one series."""

    timings: list[float] = field(default_factory=list)  # each the mean seconds of a step
    number: int = 1  # the steps in a timing
    disturbances: frozenset[str] = frozenset()  # of the card
    further: Sequence[float] = ()  # timings that count only in the total time
    is_sliced: bool = False  # the round's processes took each step at the same time

    @property
    def value(self) -> float:
        return statistics.median(self.timings)

    @property
    def mean(self) -> float:
        return statistics.fmean([*self.timings, *self.further])


@dataclass(frozen=True)
class Reading:
    """GPU memory or energy."""

    value: float
    note: str = ""
    warnings: frozenset[str] = frozenset()


@dataclass
class ProcessRun:
    """All that one process gave for one case."""

    built: Built = field(default_factory=Built)
    samples: dict[str, Sample] = field(default_factory=dict)  # by series; a cold start only if the process was fresh
    warm: dict[str, Warm] = field(default_factory=dict)  # by step
    queueing: dict[str, float | None] = field(default_factory=dict)  # Python's share, by step
    can_be_sliced: dict[str, bool] = field(default_factory=dict)  # by step, where that was asked
    readings: dict[str, Reading | Fault] = field(default_factory=dict)  # by series
    warnings: set[str] = field(default_factory=set)
    uses_card: bool = False
    keeps_working: bool = False  # it still computed well after its last step


@dataclass(frozen=True, eq=False)
class Participant:
    """A case at a target, which is to get one process in a round."""

    target: Target
    case: Case
    steps: Sequence[str]  # that are to be sampled
    earlier_runs: Sequence[ProcessRun] = ()

    def earlier(self, step: str) -> Earlier | None:
        """Sum up what the earlier processes found of a step, if any has sampled it."""
        if not (runs := [run for run in self.earlier_runs if step in run.samples]):
            return None
        first = runs[0].warm[step]
        return Earlier(first.seconds, min(run.samples[step].value for run in runs), first.number)
