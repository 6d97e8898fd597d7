"""What a gate found, as rows: outputs, time and GPU memory for every job."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..core.benchmark import VALUE, Case, Job
from ..core.direction import DECLARE
from ..core.measurement import CARD, FAILED, NOT_AVAILABLE, settings_of
from ..sampling.memory import Peak
from ..sampling.workers import Fault
from .comparison import Comparison
from .explaining import NOT_A_TIME, Explanation, differing_facts
from .outputs import MISMATCH, NOT_CHECKED, NOT_COMPARABLE
from .pairs import Turns
from .rule import INCONCLUSIVE, REGRESSED, Doubt, Estimate, judge_memory
from .schedule import Rules, Sampling
from .sides import Sides

OUT_OF_TIME = "left undecided by --max-time"
WITHOUT_FILES = "without the pages of mapped files, which differ between two installations of the same code"
OF_TOTAL = "the ratio is that of the total time, which stalls have moved more than the typical step"
NEW = "new"  # a skipped case that only the head can run
MOST_FILES_NAMED = 3
EMPTY_CALL_SECONDS, EMPTY_CALL_RATIO = 5e-6, 0.01
DOUBTS = {
    Doubt.TOO_FEW_PAIRS: "there was no time for as many pairs as a verdict needs",
    Doubt.SLOW_PROCESSES: "some of the head's processes are far slower than the rest, so the ratio is the mean's",
    Doubt.NO_DIRECTION: f"it has changed: {DECLARE}",
    Doubt.UNFINISHED: "a thread or a process of the head goes on computing after the call has returned, which its time "
    "leaves out: wait for that work in the benchmark, or end it",
    Doubt.NO_WORK: "the head's call takes next to no time, and no output shows that it still does its work. If that is "
    "meant, pass --ignore-outputs",
    Doubt.OTHER_DATA: "the sides may have done different work: keep a benchmark's data in the benchmark folder, which "
    "is the same for both",
    Doubt.OTHER_DRAWS: "the head's outputs are not the base's, and nothing shows that they are right. If that is "
    "meant, pass --ignore-outputs",
    Doubt.SHUT_OUT: "the base runs this case with its own benchmark files, but not with today's. Use what only the "
    "head has inside the new benchmarks alone, or pass --allow-missing",
}


@dataclass
class Findings:
    """As `--json` prints them."""

    cases: list[dict[str, Any]] = field(default_factory=list)
    cold_starts: list[dict[str, Any]] = field(default_factory=list)
    skipped: list[dict[str, Any]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    differences: list[str] = field(default_factory=list)  # between the sides' facts

    @staticmethod
    def undone(jobs: Sequence[Job], sides: Sides, failure: str) -> "Findings":
        """Of jobs that a pool lost, or with no `failure` had no time for."""
        blank: dict[str, Any] = dict.fromkeys(("ratio", "low", "high", "base", "head", "doubt"))
        blank |= {"verdict": FAILED if failure else INCONCLUSIVE, "note": failure or OUT_OF_TIME}
        blank |= {"pairs": 0, "of_total": False, "outputs": NOT_CHECKED, "has_no_outputs": False, **vars(Explanation())}
        on_card, environment = sides[1].launcher.device.gpu, sides[1].launcher.environment.name
        return Findings(
            [
                {**_describe(job.case, series, {}, environment), **blank}
                for job in jobs
                for series in job.series
                if series in job.case.suite.steps or (series == "gpu_memory" and on_card and job.case.suite.uses_gpu)
            ]
        )

    def on(self, machine: str) -> "Findings":
        """With the machine's name in each row."""
        for row in (*self.cases, *self.cold_starts, *self.skipped):
            row["machine"] = machine
        return self

    def sort_as(self, jobs: Sequence[Job]) -> None:
        places = {(job.case.suite.name, job.case.name): place for place, job in enumerate(jobs)}
        for rows in (self.cases, self.cold_starts, self.skipped):
            rows.sort(key=lambda row: places[row["suite"], row["stored_case"]])

    def add(
        self, comparison: Comparison, series: str, result: Estimate, values: Sequence[Sequence[float]], note: str
    ) -> None:
        base, head = (statistics.median(side) if side else None for side in values)
        bounds = {key: getattr(result, key) for key in ("ratio", "low", "high")}
        notes = [
            note,
            *(f"{name} differs between the sides" for name in comparison.differing_data[:MOST_FILES_NAMED]),
            DOUBTS[result.doubt] if result.doubt else "",
            comparison.outputs.note,
        ]
        self.cases.append(
            {
                **_name(comparison, series),
                **{key: None if math.isnan(value) else value for key, value in bounds.items()},
                "verdict": FAILED if comparison.outputs.status == MISMATCH else result.verdict,
                "doubt": result.doubt,
                "base": base,
                "head": head,
                "pairs": len(values[0]),
                "of_total": result.of_total,
                "outputs": comparison.outputs.status,
                "has_no_outputs": comparison.outputs.are_none,
                "note": "; ".join(dict.fromkeys(filter(None, notes))) or None,
                **vars(Explanation()),
            }
        )

    def extend(self, other: "Findings") -> None:
        for name, entries in vars(other).items():
            getattr(self, name).extend(entries)
        self.warnings, self.differences = list(dict.fromkeys(self.warnings)), sorted(set(self.differences))

    def fail(self, comparison: Comparison, series: str, why: str) -> None:
        self.add(comparison, series, Estimate(math.nan, math.nan, math.nan, FAILED), [[], []], why)

    def leave(self, comparison: Comparison, series: str, why: str = OUT_OF_TIME, doubt: Doubt | None = None) -> None:
        self.add(comparison, series, Estimate(math.nan, math.nan, math.nan, INCONCLUSIVE, doubt=doubt), [[], []], why)

    def skip(self, comparison: Comparison, series: str, why: str) -> None:
        """Record a series that a side cannot run. A mismatch counts even where there is no number."""
        if comparison.outputs.status == MISMATCH:
            self.fail(comparison, series, "")
        elif series in comparison.shut_out:
            self.leave(comparison, series, why, Doubt.SHUT_OUT)
        else:
            verdict = NEW if series in comparison.new else NOT_AVAILABLE
            self.skipped.append({**_name(comparison, series), "verdict": verdict, "note": why})


def collect(comparisons: Sequence[Comparison], samplings: Sequence[Sampling], rules: Rules) -> Findings:
    findings = Findings()
    for comparison, sampling in zip(comparisons, samplings, strict=True):
        first = len(findings.cases)
        _add_times(findings, comparison, sampling, rules)
        if comparison.judges_memory:
            _add_memory(findings, comparison, rules.threshold)
        for row in findings.cases[first:]:
            if rules.explains and row["verdict"] == REGRESSED:
                row.update(vars(_explanation(comparison, row["benchmark"])))
        _add_cold_start(findings, comparison)
        for turns in comparison.pairs:
            standing = [side.launcher.standing_warnings for side in comparison.sides if turns.uses_card]
            findings.warnings = sorted(turns.warnings.union(findings.warnings, *standing))
    ran = [each for each in comparisons if not any(side.launcher.skips(each.case) for side in each.sides)]
    kinds = {(each.case.suite.framework, each.case.suite.uses_gpu): each for each in ran}.values()
    findings.differences = sorted({change for each in kinds for change in differing_facts(each.sides, each.case)})
    return findings


def _explanation(comparison: Comparison, benchmark: str) -> Explanation:
    step = next((step for step in comparison.steps if comparison.case.benchmark(step) == benchmark), None)
    if step in comparison.explanations:
        return comparison.explanations[step]
    why = "--max-time left no time for it" if step else NOT_A_TIME
    return Explanation(differences=differing_facts(comparison.sides, comparison.case), no_profile=why)


def _add_times(findings: Findings, comparison: Comparison, sampling: Sampling, rules: Rules) -> None:
    for step in comparison.steps:
        if comparison.fault:
            findings.fail(comparison, step, str(comparison.fault))
        elif step in comparison.lacking:
            findings.skip(comparison, step, comparison.lacking[step])
        elif step not in sampling.estimates:
            findings.leave(comparison, step)
        else:
            estimate = sampling.estimates[step]
            pairs = [turns for turns in comparison.pairs if step in turns.values]
            centre = Turns.mean if estimate.of_total else Turns.median
            values = [[centre(turns, step, side) for turns in pairs] for side in (0, 1)]
            estimate = _doubted(estimate, _doubt(comparison, step))
            was_cut_short = not estimate.is_final and sampling.spent < sampling.budget(rules)
            notes = [
                comparison.why_alternate,
                WITHOUT_FILES if comparison.leaves_out_file_pages else "",
                OF_TOTAL if estimate.of_total else "",
                OUT_OF_TIME if was_cut_short else "",
            ]
            if min(map(min, values)) <= 0:  # there is a verdict, but no ratio
                estimate = replace(estimate, ratio=math.nan, low=math.nan, high=math.nan)
            findings.add(comparison, step, estimate, values, "; ".join(filter(None, notes)))


def _doubted(estimate: Estimate, doubt: Doubt | None) -> Estimate:
    """Withhold any verdict but a regression, since work that was left out could only add to that."""
    return replace(estimate, verdict=INCONCLUSIVE, doubt=doubt) if doubt and estimate.verdict != REGRESSED else estimate


def _doubt(comparison: Comparison, step: str) -> Doubt | None:
    """Find a reason to think that the head's time leaves out some of its work."""
    if comparison.doubt:
        return comparison.doubt
    pairs = [turns for turns in comparison.pairs if step in turns.values]
    if sum(turns.keeps_working == [False, True] for turns in pairs) > len(pairs) / 2:
        return Doubt.UNFINISHED
    base, head = (statistics.median(turns.median(step, side) for turns in pairs) for side in (0, 1))
    is_empty = step != VALUE and head < min(EMPTY_CALL_SECONDS, EMPTY_CALL_RATIO * base)
    return Doubt.NO_WORK if is_empty and comparison.outputs.status == NOT_COMPARABLE else None


def _add_cold_start(findings: Findings, comparison: Comparison) -> None:
    is_whole = not (comparison.fault or comparison.lacking)
    if is_whole and comparison.pairs and comparison.cold_starts and "cold_start" in comparison.case.suite.series:
        base, head = map(statistics.median, zip(*comparison.cold_starts, strict=True))
        findings.cold_starts.append(
            {**_name(comparison, "cold_start"), "ratio": head / base, "base": base, "head": head}
        )


def _add_memory(findings: Findings, comparison: Comparison, threshold: float) -> None:
    if comparison.fault:
        return findings.fail(comparison, "gpu_memory", str(comparison.fault))
    if "gpu_memory" in comparison.lacking:
        return findings.skip(comparison, "gpu_memory", comparison.lacking["gpu_memory"])
    if comparison.memory is None:
        return findings.leave(comparison, "gpu_memory")
    if isinstance(comparison.memory, Fault):
        fault = comparison.memory
        return (findings.skip if fault.not_available else findings.fail)(comparison, "gpu_memory", str(fault))
    base, head = comparison.memory
    if leak := _leak(head):
        return findings.fail(comparison, "gpu_memory", f"head: {leak}")
    notes = {peak.note for peak in (*base, *head)} | {_leak(base) and f"base: {_leak(base)}"}
    values = [[peak.bytes for peak in peaks] for peaks in (base, head)]
    estimate = _doubted(judge_memory(values[0], values[1], threshold), comparison.doubt)
    return findings.add(comparison, "gpu_memory", estimate, values, "; ".join(sorted(filter(None, notes))))


def _leak(peaks: Sequence[Peak]) -> str:
    """As most of the processes saw it."""
    return sorted(peaks, key=lambda peak: peak.growth)[len(peaks) // 2].leak


def _name(comparison: Comparison, series: str) -> dict[str, Any]:
    return _describe(comparison.case, series, comparison.facts, comparison.sides[1].launcher.environment.name)


def _describe(case: Case, series: str, facts: Mapping[str, str], environment: str) -> dict[str, Any]:
    return {
        "benchmark": case.benchmark(series),
        "params": case.params,
        "case": case.label,
        "stored_case": case.name,
        "version": case.suite.stored_version(series),
        "settings": settings_of(facts),
        "card": facts.get(CARD),
        "unit": case.suite.unit(series),
        "direction": case.suite.direction(series),
        "suite": case.suite.name,
        "environment": environment,
    }
