"""Turning what a gate has measured into its rows: outputs, time and memory for every job."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..core import clocks
from ..core.benchmark import Case, Job, one_of_each_kind
from ..core.direction import DECLARE
from ..core.measurement import CARD, FAILED, NOT_AVAILABLE, settings_of
from ..core.metric import GPU_MEMORY, GPU_TIME
from ..core.reason import Reason
from ..core.units import percent
from ..sampling.target import Target
from ..sampling.tracing import check_against_the_step
from ..sampling.workers import Fault
from .explaining import NOT_A_TIME, differing_facts, step_of
from .jobs import judged_series
from .memory import MemoryPairs
from .outputs import MISMATCH, NOT_COMPARABLE
from .paired_case import PairedCase
from .results import NEW, NOT_JUDGED, Comparison, Explanation, Findings, Ratio, Unjudged
from .stopping import Rules
from .verdict import INCONCLUSIVE, REGRESSED, Doubt, Estimate

OUT_OF_TIME = "left undecided by --max-time"
WITHOUT_FILES = "without the pages of mapped files, which differ between two installations of the same code"
OF_TOTAL = "the ratio is that of the total time, which stalls have moved more than the typical step"
MOST_FILES_NAMED = 3
WORSE_LEAK = 1.5  # times the base's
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
    Doubt.UNREAD: "so nothing shows that the head needs no more. To pass without it, pass --allow-missing",
    Doubt.OFF_THE_CARD: "the base's step does work there. If that is meant, pass --allow-missing",
}


def undone(jobs: Sequence[Job], head: Target, failure: str) -> Findings:
    """Give the rows of jobs that an executor has lost, or with no `failure` has had no time for."""
    verdict, on_card = FAILED if failure else INCONCLUSIVE, head.launcher.device.gpu
    return Findings(
        cases=[
            Comparison(**_row(job.case, series, {}, head), verdict=verdict, note=failure or OUT_OF_TIME)
            for job in jobs
            for series in judged_series(job, bool(on_card))
        ]
    )


def collect(cases: Sequence[PairedCase], rules: Rules) -> Findings:
    findings = Findings()
    for paired in cases:
        for series in (*paired.timed_series, *paired.memory_series):
            row = _judge(paired, series, rules)
            if isinstance(row, Unjudged):
                findings.skipped.append(row)
            elif rules.explains and row.verdict == REGRESSED:
                findings.cases.append(row.explained(_explanation(paired, series)))
            else:
                findings.cases.append(row)
        if paired.pairs and paired.cold_starts and not (paired.fault or paired.lacking.keys() - {GPU_TIME}):
            findings.cold_starts += _cold_starts(paired)
    taken = [turns for paired in cases for turns in (*paired.pairs, *paired.traces)]
    findings.warnings = sorted({warning for turns in taken for warning in turns.warnings})
    ran = {id(each.job): each for each in cases if not any(side.launcher.skips(each.case) for side in each.sides)}
    kinds = [ran[id(job)] for job in one_of_each_kind([each.job for each in ran.values()])]
    findings.differences = sorted({change for each in kinds for change in differing_facts(each.sides, each.case)})
    return findings


def _judge(paired: PairedCase, series: str, rules: Rules) -> Comparison | Unjudged:
    if paired.fault:
        return _without_numbers(paired, series, FAILED, str(paired.fault))
    if series in paired.lacking:
        return _skipped(paired, series, paired.lacking[series])
    if series in paired.memory:
        return _judge_memory(paired, paired.memory[series], rules)
    if series == GPU_TIME and (why := _why_implausible(paired)):
        return _skipped(paired, series, why)
    if series in paired.test.estimates:
        return _judge_step(paired, series)
    return _without_numbers(paired, series, INCONCLUSIVE, OUT_OF_TIME)


def _why_implausible(paired: PairedCase) -> str:
    """Hold each side's GPU time against its step's time, where that was measured."""
    main = paired.case.benchmark.main_step
    for side in (0, 1) if paired.traces and paired.turns_of(main) else ():
        try:
            check_against_the_step(*([t.sample(s, side).value for t in paired.turns_of(s)] for s in (GPU_TIME, main)))
        except Fault as fault:
            return str(fault)
    return ""


def _comparison(
    paired: PairedCase, series: str, estimate: Estimate, values: Sequence[Sequence[float]], note: str
) -> Comparison:
    """Make a row from an estimate, and each side's value in each pair."""
    base, head = (statistics.median(side) if side else None for side in values)
    ratio, low, high = (None if math.isnan(each) else each for each in (estimate.ratio, estimate.low, estimate.high))
    limit, verdict = paired.limit(series), FAILED if paired.outputs.status == MISMATCH else estimate.verdict
    # A threshold is about the size of a change. It excuses neither other outputs nor a case that cannot run.
    is_judged = limit.is_judged or verdict == FAILED or paired.outputs.draws_others or estimate.doubt == Doubt.SHUT_OUT
    is_beyond = limit.accepted and verdict == REGRESSED and not estimate.is_accepted
    notes = [
        note,
        f"that is more than the {percent(limit.accepted.up_to)} that is accepted"
        if limit.accepted and is_beyond
        else "",
        *(f"{name} differs between the sides" for name in paired.differing_data[:MOST_FILES_NAMED]),
        DOUBTS[estimate.doubt] if estimate.doubt else "",
        paired.outputs.note,
    ]
    return Comparison(
        **_row_of(paired, series),
        verdict=verdict if is_judged else NOT_JUDGED,
        threshold=round(100 * limit.threshold, 9),
        accepted=limit.accepted if estimate.is_accepted and verdict != FAILED else None,
        ratio=ratio,
        low=low,
        high=high,
        doubt=estimate.doubt,
        base=base,
        head=head,
        pairs=len(values[0]),
        of_total=estimate.of_total,
        outputs=paired.outputs.status,
        has_no_outputs=paired.outputs.are_none,
        note="; ".join(dict.fromkeys(filter(None, notes))) or None,
    )


def _without_numbers(paired: PairedCase, series: str, verdict: str, why: str, doubt: Doubt | None = None) -> Comparison:
    return _comparison(paired, series, Estimate(math.nan, math.nan, math.nan, verdict, doubt=doubt), [[], []], why)


def _skipped(paired: PairedCase, series: str, why: str) -> Comparison | Unjudged:
    """Make the row of a series that a side cannot run. A mismatch counts even where there is no number."""
    if paired.outputs.status == MISMATCH:
        return _without_numbers(paired, series, FAILED, "")
    if series in paired.unproved:
        return _without_numbers(paired, series, INCONCLUSIVE, why, paired.unproved[series])
    return Unjudged(**_row_of(paired, series), verdict=NEW if series in paired.new else NOT_AVAILABLE, note=why)


def _explanation(paired: PairedCase, series: str) -> Explanation:
    if found := paired.explanations.get(step_of(paired.case, series)):
        return found
    why = "--max-time left no time for it" if series in paired.timed_series else NOT_A_TIME
    return Explanation(differences=differing_facts(paired.sides, paired.case), no_profile=why)


def _judge_step(paired: PairedCase, step: str) -> Comparison:
    test = paired.test
    estimate = _doubted(test.estimates[step], _doubt(paired, step))
    samples = [[turns.sample(step, side) for turns in paired.turns_of(step)] for side in (0, 1)]
    base, head = (clocks.typical(sample.clocks for sample in side) for side in samples)
    values = [[sample.mean if estimate.of_total else sample.value for sample in side] for side in samples]
    was_cut_short = not estimate.is_final and test.spent < test.budget
    notes = [
        paired.why_alternate,
        f"the sides differ in their {differing}" if (differing := clocks.difference(base, head)) else "",
        WITHOUT_FILES if paired.leaves_out_file_pages else "",
        OF_TOTAL if estimate.of_total else "",
        OUT_OF_TIME if was_cut_short else "",
    ]
    if min(map(min, values)) <= 0:  # there is a verdict, but no ratio
        estimate = replace(estimate, ratio=math.nan, low=math.nan, high=math.nan)
    row = _comparison(paired, step, estimate, values, "; ".join(filter(None, notes)))
    return replace(row, base_sm_clock=base.sm if base else None, head_sm_clock=head.sm if head else None)


def _doubted(estimate: Estimate, doubt: Doubt | None) -> Estimate:
    """Withhold any verdict but a regression, since work that was left out could only add to that."""
    if not doubt or (estimate.verdict == REGRESSED and not estimate.is_accepted):
        return estimate
    return replace(estimate, verdict=INCONCLUSIVE, doubt=doubt, is_accepted=False)


def _doubt(paired: PairedCase, step: str) -> Doubt | None:
    """Find a reason to think that the head's time leaves out some of its work."""
    if paired.doubt:
        return paired.doubt
    pairs = paired.turns_of(step)
    if sum([run.keeps_working for run in turns.runs] == [False, True] for turns in pairs) > len(pairs) / 2:
        return Doubt.UNFINISHED
    base, head = (statistics.median(turns.sample(step, side).value for turns in pairs) for side in (0, 1))
    is_empty = (
        paired.case.benchmark.is_timed and step != GPU_TIME and head < min(EMPTY_CALL_SECONDS, EMPTY_CALL_RATIO * base)
    )
    return Doubt.NO_WORK if is_empty and paired.outputs.status == NOT_COMPARABLE else None


def _cold_starts(paired: PairedCase) -> list[Ratio]:
    if "cold_start" not in paired.case.benchmark.series:
        return []
    base, head = map(statistics.median, zip(*paired.cold_starts, strict=True))
    return [Ratio(**_row_of(paired, "cold_start"), ratio=head / base, base=base, head=head)]


def _judge_memory(paired: PairedCase, pairs: MemoryPairs, rules: Rules) -> Comparison | Unjudged:
    series = pairs.series
    if pairs.fault:
        if pairs.fault.reason == Reason.UNREADABLE and not rules.allow_missing:
            return _without_numbers(paired, series, INCONCLUSIVE, str(pairs.fault), Doubt.UNREAD)
        if pairs.fault.not_available:
            return _skipped(paired, series, str(pairs.fault))
        return _without_numbers(paired, series, FAILED, str(pairs.fault))
    base, head = pairs.leaks()
    # On the host, many a benchmark has always kept something, such as a cache or a list of its results.
    if head.leak and (series == GPU_MEMORY or head.growth > WORSE_LEAK * (base.growth or base.unseen)):
        return _without_numbers(paired, series, FAILED, f"head: {head.leak}")
    notes = {peak.note for peak in (*pairs.base, *pairs.head)}
    notes |= {f"{side}: {peak.leak}" for side, peak in (("base", base), ("head", head)) if peak.leak}
    estimate, *values = pairs.judge()
    return _comparison(paired, series, _doubted(estimate, paired.doubt), values, "; ".join(sorted(filter(None, notes))))


def _row_of(paired: PairedCase, series: str) -> dict[str, Any]:
    return _row(paired.case, series, paired.facts, paired.sides[1])


def _row(case: Case, series: str, facts: Mapping[str, str], head: Target) -> dict[str, Any]:
    """Give the fields of a `Row`."""
    metric = case.metric(series)
    return {
        "benchmark": metric.name,
        "params": case.params,
        "case": case.label,
        "stored_case": case.name,
        "version": metric.version,
        "settings": settings_of(facts),
        "card": facts.get(CARD),
        "unit": metric.unit,
        "direction": metric.direction,
        "suite": case.benchmark.name,
        "environment": head.launcher.environment.name,
    }
