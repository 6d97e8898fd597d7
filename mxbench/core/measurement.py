"""One series of one case: the unit in which results are measured, stored and shown."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from .clocks import Clocks
from .reason import Reason

OK = "ok"
NOT_AVAILABLE = "n/a"
FAILED = "failed"

CARD = "card_id"  # the fact that tells equal cards apart

WIDEST_SPREAD = 0.1
WIDE = "The spread stayed over ±10%, so this time is rough: measure again on an idle machine."


class Disturbance(str):
    """A warning that the card was throttled or shared while it was measured."""


@dataclass(frozen=True)
class Measurement:
    benchmark: str
    case: str
    params: Mapping[str, Any]
    version: str
    unit: str
    status: str
    value: float | None = None  # the median, where there are samples
    quartiles: tuple[float, float] | None = None
    samples: Sequence[float] = ()
    number: int = 1  # steps in a sample
    note: str = ""  # why there is no value, or how it was obtained
    warnings: Sequence[str] = ()
    # "items", "flops" and "bytes" in one step, where the workload counts them
    work: Mapping[str, float] = field(default_factory=dict)
    facts: Mapping[str, str] = field(default_factory=dict)
    source: str = ""  # a digest of the subject's code
    reprs: tuple[str, ...] | None = None  # its place along the axes of an ordinary benchmark
    processes: int | None = None  # how many it rests on
    # The "flops" and "bytes" a second that the device reached in a large product and a large copy
    peaks: Mapping[str, float] = field(default_factory=dict)
    # The share of a step in which the card was idle, or on the CPU that in which Python queued work
    queueing: float | None = None
    clocks: Clocks | None = None  # the card's, during the timing
    by_card: Sequence[int] = ()  # GPU memory on each, where there are several
    allocated: int | None = None  # the framework's own figure for GPU memory
    higher_is_better: bool | None = None  # as the benchmark declared it
    reason: Reason | None = None  # why there is no value, where that is known
    is_disturbed: bool = False  # one of the warnings is a `Disturbance`
    measured_at: int | None = field(default=None, compare=False)  # in milliseconds since 1970, once it is stored
    # The same commit's reading under other conditions, where that is to be shown beside this one
    replaces: "Measurement | None" = field(default=None, compare=False)

    @property
    def axes(self) -> tuple[str, ...]:
        return (repr(self.case),) if self.reprs is None else self.reprs

    @property
    def suite(self) -> str:
        return self.benchmark.rpartition(".")[0]

    @property
    def series(self) -> str:
        return self.benchmark.rpartition(".")[2]

    @property
    def p99(self) -> float | None:
        """Give the 99th percentile of a step's time, where enough single steps were timed to have one."""
        enough = self.number == 1 and len(self.samples) >= 100
        return statistics.quantiles(self.samples, n=100, method="inclusive")[-1] if enough else None

    @property
    def spread(self) -> float | None:
        """Give half the distance between the quartiles, over the median."""
        return (self.quartiles[1] - self.quartiles[0]) / 2 / abs(self.value) if self.quartiles and self.value else None

    def is_from_other_conditions_than(self, other: "Measurement") -> bool:
        """Tell whether both measure the same, and record facts that differ."""
        return self.version == other.version and bool(self.facts and other.facts) and self.facts != other.facts

    def marked_if_wide(self) -> "Measurement":
        marks = {WIDE} if (self.spread or 0) > WIDEST_SPREAD else set()
        return replace(self, warnings=sorted({*self.warnings} - {WIDE} | marks))

    def pooled_with(self, later: "Measurement") -> "Measurement":
        processes = self.processes + later.processes if self.processes and later.processes else None
        both = summarise([*self.samples, *later.samples])
        both |= {"warnings": [*self.warnings, *later.warnings], "is_disturbed": self.is_disturbed or later.is_disturbed}
        return replace(later, processes=processes, **both).marked_if_wide()

    def rate(self, what: str) -> float | None:
        """Give the items, flops or bytes a second."""
        return self.work[what] / self.value if self.value and self.work.get(what) else None

    def share_of_peak(self, what: str) -> float | None:
        rate = self.rate(what)
        return rate / self.peaks[what] if rate and self.peaks.get(what) else None


def differences(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    """Say how two measurements' facts differ, as "driver: 535.1 → 550.5"."""
    changed = sorted(key for key in {*before, *after} if before.get(key) != after.get(key))
    return [f"{key}: {before.get(key, 'unset')} → {after.get(key, 'unset')}" for key in changed]


def settings_of(facts: Mapping[str, str]) -> str:
    """List the facts that the user sets through variables."""
    return " ".join(
        f"{key}={facts[key]}" for key in sorted(facts) if key.isupper() or key in ("threads", "tf32", "cache")
    )


def summarise(samples: Sequence[float]) -> dict[str, Any]:
    """Give the value, quartiles and samples of a Measurement. Six digits are more than any clock gives."""
    samples = [float(f"{sample:.6g}") for sample in samples]
    if len(samples) == 1:
        return {"value": samples[0], "samples": samples}
    low, median, high = statistics.quantiles(samples, n=4, method="inclusive")
    return {"value": median, "quartiles": (low, high), "samples": samples}
