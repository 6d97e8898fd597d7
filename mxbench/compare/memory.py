"""Measuring and judging the two sides' GPU and host memory."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..core.benchmark import Case
from ..core.metric import GPU_MEMORY
from ..sampling.leak_search import PAGE_BYTES
from ..sampling.memory import Peak, bare_context, peak_memory
from ..sampling.target import Sides
from ..sampling.workers import Fault
from .results import WORST_FIRST
from .stopping import Limit
from .verdict import IMPROVED, REGRESSED, UNCHANGED, Estimate, verdict_of

REPEATS = 3  # of peaks that differ, or that seem to grow
MOST_HOST_REPEATS = 5
# Between equal processes, the heap's layout and huge pages move resident memory by a few pages of 2 MiB.
HOST_NOISE_BYTES = 8 * 2**20
COUNT_NOISE_BYTES = 16 * 2**10  # a framework's own count is exact, but a few more scalars are no regression


@dataclass
class MemoryPairs:
    """One series of memory, with a peak for each side from each pair of processes."""

    series: str
    limit: Limit
    base: list[Peak] = field(default_factory=list)
    head: list[Peak] = field(default_factory=list)
    context: int = 0  # the bytes that opening a card takes, which are no part of the case
    fault: Fault | None = None

    def judge(self) -> tuple[Estimate, Sequence[int], Sequence[int]]:
        """Give the verdict, with the figure that it is about in each process of the base and the head."""
        estimate, base, head = self._judge_at(self.limit.threshold)
        if not self.limit.accepted or estimate.verdict in (UNCHANGED, IMPROVED):
            return estimate, base, head
        beyond = self._judge_at(self.limit.in_all)
        is_within = beyond[0].verdict in (UNCHANGED, IMPROVED)
        return (replace(estimate, is_accepted=True), base, head) if is_within else beyond

    def _judge_at(self, threshold: float) -> tuple[Estimate, Sequence[int], Sequence[int]]:
        """Give the verdict on the figure that fares worst, with that figure in each process of the base and the head.
        On the card the figures are each card's rise over the bare context, and the framework's own count."""
        judge = judge_peaks if self.series == GPU_MEMORY else _judge_on_the_host
        rises = [
            list(zip(*([max(part - self.context, PAGE_BYTES) for part in peak.parts] for peak in side), strict=True))
            for side in (self.base, self.head)
        ]
        judged = [(judge(base, head, threshold), base, head) for base, head in zip(*rises, strict=False)]
        counts = [[peak.allocated or 0 for peak in side] for side in (self.base, self.head)]
        if all(map(all, counts)):
            base, head = map(tuple, counts)
            judged.append((judge_peaks(base, head, threshold, COUNT_NOISE_BYTES), base, head))
        return min(judged, key=lambda each: _rank(each[0]))

    def wants_more(self) -> bool:
        """Tell whether to take a further pair. Peaks repeat almost exactly, so one pair that agrees is enough."""
        if self.fault or not self.base:
            return not self.fault
        leaks, threshold = self.base[0].leak or self.head[0].leak, self.limit.threshold
        if self.series == GPU_MEMORY or leaks:
            return len(self.base) < REPEATS and bool(leaks or self._judge_at(threshold / 2)[0].verdict != UNCHANGED)
        return len(self.base) < MOST_HOST_REPEATS and self._judge_at(threshold)[0].verdict != UNCHANGED

    def leaks(self) -> tuple[Peak, Peak]:
        """Give each side's peak with the median growth, so that a leak counts only if most processes have seen it."""
        base, head = (
            sorted(side, key=lambda peak: peak.growth)[(len(side) - 1) // 2] for side in (self.base, self.head)
        )
        return base, head


def _rank(estimate: Estimate) -> tuple[int, float]:
    """Put the worst verdict first, and of several regressions the largest."""
    return WORST_FIRST.index(estimate.verdict), -estimate.ratio if estimate.verdict == REGRESSED else 0


def measure_memory(sides: Sides, case: Case, limits: Mapping[str, Limit]) -> dict[str, MemoryPairs]:
    """Measure each side's series in processes that do nothing else, with autotuning off."""
    found = {name: MemoryPairs(name, limit) for name, limit in limits.items()}
    while due := [name for name, pairs in found.items() if pairs.wants_more()]:
        for side in sides:
            try:
                with side.blamed():
                    peaks = peak_memory(side.launcher, case, side.code, due, autotunes=False)
            except Fault as fault:
                for name in due:
                    found[name].fault = fault
                break
            for name, peak in peaks.items():
                if isinstance(peak, Fault):
                    found[name].fault = peak.of(side.name)
                else:
                    (found[name].base if side is sides[0] else found[name].head).append(peak)
        if GPU_MEMORY in due and not found[GPU_MEMORY].fault:  # the smaller, so that a larger context counts too
            contexts = (bare_context(side.launcher, case.benchmark.framework, side.code) for side in sides)
            try:
                found[GPU_MEMORY].context = min(contexts)
            except Fault as fault:
                found[GPU_MEMORY].fault = fault
    return found


def judge_peaks(base: Sequence[int], head: Sequence[int], threshold: float, noise: int = PAGE_BYTES) -> Estimate:
    """Judge the head's memory against the base's. The interval is the peaks' whole range. A difference of `noise`
    bytes is never a change."""
    low, high = min(head) / max(base), max(head) / min(base)
    ratio = statistics.median_high(head) / statistics.median_high(base)
    return Estimate(ratio, low, high, verdict_of(low, high, max(threshold, noise / min(*base, *head) + 1e-9)))


def _judge_on_the_host(base: Sequence[int], head: Sequence[int], threshold: float) -> Estimate:
    """Judge resident memory. Chance only adds to it, so sides whose lowest peaks agree are unchanged."""
    lowest = judge_peaks([min(base)], [min(head)], threshold, HOST_NOISE_BYTES)
    return lowest if lowest.verdict == UNCHANGED else judge_peaks(base, head, threshold, HOST_NOISE_BYTES)
