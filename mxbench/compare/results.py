"""What a gate gives. `--json` prints these fields, and the tables, Markdown, the store and the dashboard read them.

A field has a default if `mxbench report --gate` can do without it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from ..core.benchmark import Job
from ..core.direction import Direction
from ..core.measurement import FAILED, NOT_AVAILABLE
from ..history.accepted import Accepted
from ..store.verdicts import IMPROVED, INCONCLUSIVE, REGRESSED, UNCHANGED, Rise, Verdict
from .outputs import NOT_CHECKED
from .verdict import Doubt

NEW = "new"  # the verdict on a skipped case that only the head can run
NOT_JUDGED = "not judged"  # the verdict on a series that is only reported
ACCEPTED = "accepted"  # the outcome of a row that is within an accepted slowdown
WORST_FIRST = (FAILED, REGRESSED, INCONCLUSIVE, ACCEPTED, IMPROVED, UNCHANGED, NOT_JUDGED)


@dataclass(frozen=True, kw_only=True)
class Row:
    """Which series of which case, and where it ran."""

    benchmark: str
    case: str
    unit: str
    suite: str = ""  # the benchmark's name without the series
    params: Mapping[str, Any] = field(default_factory=dict)
    stored_case: str = ""
    version: str = ""
    settings: str = ""
    direction: Direction | None = None
    environment: str = ""
    machine: str = ""
    card: str | None = None
    commit: str | None = None  # the head, where one command gates several


@dataclass(frozen=True, kw_only=True)
class Ratio(Row):
    """Head over base, and the median of each. A cold start has no more than this, since it is not judged."""

    ratio: float | None = None
    base: float | None = None
    head: float | None = None


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """Why a case regressed."""

    operators: Sequence[Rise] = ()
    layers: Sequence[Rise] = ()
    kernels: Sequence[Rise] = ()
    functions: Sequence[Rise] = ()
    no_kernels: str | None = None  # why they are not known, on a card
    differences: Sequence[str] = ()  # between the sides' facts
    no_profile: str | None = None  # why there is none, where one was asked for


@dataclass(frozen=True, kw_only=True)
class Comparison(Explanation, Ratio):
    """The verdict on one series of one case."""

    verdict: str
    threshold: float | None = None  # in percent
    accepted: Accepted | None = None  # what it is surely within
    low: float | None = None
    high: float | None = None
    doubt: Doubt | None = None
    pairs: int = 0
    base_sm_clock: int | None = None  # in MHz
    head_sm_clock: int | None = None
    of_total: bool = False  # the ratio is that of the total times
    outputs: str = NOT_CHECKED
    has_no_outputs: bool = False
    note: str | None = None

    @staticmethod
    def of(stored: Verdict) -> "Comparison":
        names = {each.name for each in fields(Comparison)} & vars(stored).keys()
        return Comparison(**{name: getattr(stored, name) for name in names})

    def explained(self, explanation: Explanation) -> "Comparison":
        return replace(self, **vars(explanation))

    @property
    def outcome(self) -> str:
        return ACCEPTED if self.accepted else self.verdict

    @property
    def costs(self) -> tuple[float, float, float] | None:
        """Give the lower bound, the ratio and the upper bound, turned so that above 1 is worse."""
        if not (self.low and self.ratio and self.high):
            return None
        if self.direction == "higher":
            return 1 / self.high, 1 / self.ratio, 1 / self.low
        return self.low, self.ratio, self.high

    @property
    def cost_ratio(self) -> float | None:
        return self.costs[1] if self.costs else None


@dataclass(frozen=True, kw_only=True)
class Unjudged(Row):
    """A series that a side cannot run."""

    note: str
    verdict: str = NOT_AVAILABLE  # or NEW


@dataclass(kw_only=True)
class Findings:
    cases: list[Comparison] = field(default_factory=list)
    cold_starts: list[Ratio] = field(default_factory=list)
    skipped: list[Unjudged] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    differences: list[str] = field(default_factory=list)  # between the sides' facts
    is_paired: bool = True  # False where stored results are compared

    def extend(self, other: "Findings") -> None:
        self.cases += other.cases
        self.cold_starts += other.cold_starts
        self.skipped += other.skipped
        self.warnings = list(dict.fromkeys([*self.warnings, *other.warnings]))
        self.differences = sorted({*self.differences, *other.differences})

    def marked(self, **where: Any) -> "Findings":
        """Give every row these values, such as its machine."""
        return replace(
            self,
            cases=[replace(row, **where) for row in self.cases],
            cold_starts=[replace(row, **where) for row in self.cold_starts],
            skipped=[replace(row, **where) for row in self.skipped],
        )

    def sort_as(self, jobs: Sequence[Job]) -> None:
        places = {(job.case.benchmark.name, job.case.name): place for place, job in enumerate(jobs)}
        for rows in (self.cases, self.cold_starts, self.skipped):
            rows.sort(key=lambda row: places[row.suite, row.stored_case])


@dataclass(frozen=True, kw_only=True)
class Side:
    """How the base or the head is shown."""

    label: str
    device: str = ""
    gpu: str | None
    machine: str = ""
    commit: str | None = None


@dataclass(kw_only=True)
class GateResult(Findings):
    base: Side
    head: Side
    threshold: float  # in percent
    budget: float | None = None
    date: str | None = None  # when it ended, in ISO 8601
    rule_changes: Sequence[str] = ()  # how the thresholds and the accepted slowdowns differ from the base's
    excluded: Sequence[str] = ()  # the patterns of --exclude
