"""What goes into one process of a round, and what comes out of it."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..core.benchmark import Case
from ..core.clocks import Clocks
from ..worker.runner import Earlier, Warm
from ..worker.session import Built
from .target import Target
from .workers import Fault

GROWTH_BYTES = 128 * 2**10  # while a process is timed; that much makes a leak worth looking for


@dataclass
class Sample:
    """What one process gave for one series."""

    timings: list[float] = field(default_factory=list)  # each the mean seconds of a step
    number: int = 1  # the steps in a timing
    disturbances: frozenset[str] = frozenset()  # of the card
    further: Sequence[float] = ()  # timings that count only in the total time
    is_sliced: bool = False  # the round's processes took each step at the same time
    clocks: Clocks | None = None

    @property
    def value(self) -> float:
        return statistics.median(self.timings)

    @property
    def mean(self) -> float:
        return statistics.fmean([*self.timings, *self.further])


@dataclass(frozen=True)
class Reading:
    """A figure of memory. `Measurement` describes the fields."""

    value: float
    note: str = ""
    warnings: frozenset[str] = frozenset()
    by_card: Sequence[int] = ()
    allocated: int | None = None


@dataclass(frozen=True)
class Power:
    """The cards' summed power under the main step."""

    watts: float
    warnings: frozenset[str] = frozenset()
    steps: int = 0  # that were taken for it


@dataclass
class ProcessRun:
    """All that one process gave for one case."""

    built: Built = field(default_factory=Built)
    samples: dict[str, Sample] = field(default_factory=dict)  # by series; a cold start only if the process was fresh
    warm: dict[str, Warm] = field(default_factory=dict)  # by step
    queueing: dict[str, float | None] = field(default_factory=dict)  # Python's share on the CPU, by step
    busy: dict[str, Sample | Fault] = field(default_factory=dict)  # the card's seconds, by traced step
    can_be_sliced: dict[str, bool] = field(default_factory=dict)  # by step, where that was asked
    readings: dict[str, Reading | Power | Fault] = field(default_factory=dict)  # by series
    warnings: set[str] = field(default_factory=set)
    uses_card: bool = False
    host_bytes: tuple[int, int] = 0, 0  # its resident memory after its first step, and after its last timing
    keeps_working: bool = False  # it still computed well after its last step

    @property
    def host_growth(self) -> int:
        return self.host_bytes[1] - self.host_bytes[0]


def samples_of(runs: Sequence[ProcessRun], series: str) -> list[Sample]:
    return [run.samples[series] for run in runs if series in run.samples]


def readings_of(runs: Sequence[ProcessRun]) -> dict[str, Reading | Power | Fault]:
    return {series: reading for run in runs for series, reading in run.readings.items()}


@dataclass(frozen=True, eq=False)
class Participant:
    """A case at a target, which is to get one process in a round."""

    target: Target
    case: Case
    steps: Sequence[str]  # that are to be sampled
    earlier_runs: Sequence[ProcessRun] = ()
    traced: Sequence[str] = ()  # the steps whose time on the card is taken last of all, if the case uses the card

    def earlier(self, step: str) -> Earlier | None:
        """Sum up what the earlier processes found of a step, if any has sampled it."""
        if not (runs := [run for run in self.earlier_runs if step in run.samples]):
            return None
        first = runs[0].warm[step]
        return Earlier(first.seconds, min(run.samples[step].value for run in runs), first.number)
