"""Holding stored results against each other. They were not taken in pairs, so an interval covers the scatter between
processes, and not what the machine did between the two runs."""

import math
import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from ..core import clocks
from ..core.benchmark import Case
from ..core.direction import direction_of
from ..core.measurement import CARD, FAILED, NOT_AVAILABLE, OK, Measurement, differences, settings_of
from ..core.metric import GPU_MEMORY, HOST_MEMORY
from ..history.series import ROUGH
from ..sampling.leak_search import PAGE_BYTES
from ..store.verdicts import reworded
from .memory import HOST_NOISE_BYTES
from .results import NOT_JUDGED, Comparison, Findings, Unjudged
from .stopping import Limit
from .student import critical_value
from .verdict import FEWEST_PAIRS, INCONCLUSIVE, UNCHANGED, verdict_of

ERROR_RATE = 0.05
NOISE_BYTES = {GPU_MEMORY: PAGE_BYTES, HOST_MEMORY: HOST_NOISE_BYTES}
UNPAIRED = (
    "Stored results were not measured in pairs, so a ratio also holds whatever else changed on the machine between "
    "the two runs."
)


@dataclass(frozen=True)
class Readings:
    """One series of one case on both sides. One of the two may be absent."""

    case: Case
    base: Measurement | None
    head: Measurement | None
    environment: str
    machine: str


def compare_stored(readings: Iterable[Readings], limit: Callable[[Case, Measurement], Limit]) -> Findings:
    findings, changes = Findings(warnings=[UNPAIRED], is_paired=False), set[str]()
    for each in readings:
        base, head = each.base, each.head
        if why := _why_not(base, head):
            findings.skipped.append(Unjudged(**_row(each), note=why, verdict=NOT_AVAILABLE))
            continue
        assert base and head
        findings.cases.append(row := _compare(each, base, head, limit(each.case, head)))
        changes.update(row.differences)
        findings.warnings += [
            f"Recorded with some of these results: {text}" for text in (*base.warnings, *head.warnings)
        ]
    findings.differences, findings.warnings = sorted(changes), list(dict.fromkeys(findings.warnings))
    return findings


def _why_not(base: Measurement | None, head: Measurement | None) -> str:
    for name, side, usable in (("base", base, (OK,)), ("head", head, (OK, FAILED))):
        if not side:
            return f"the {name} has no stored reading"
        if side.status not in usable:
            return f"{name}: {side.note or side.status}"
    assert base and head
    return "" if (base.version, base.unit) == (head.version, head.unit) else "the benchmark has changed between the two"


def _row(readings: Readings) -> dict[str, Any]:
    shown = readings.head or readings.base
    assert shown
    return {
        "benchmark": shown.benchmark,
        "params": shown.params,
        "case": readings.case.label,
        "stored_case": shown.case,
        "suite": readings.case.benchmark.name,
        "version": shown.version,
        "settings": settings_of(shown.facts),
        "card": shown.facts.get(CARD),
        "unit": shown.unit,
        "direction": direction_of(shown.unit, shown.higher_is_better),
        "environment": readings.environment,
        "machine": readings.machine,
    }


def _compare(readings: Readings, base: Measurement, head: Measurement, limit: Limit) -> Comparison:
    changed = differences(base.facts, head.facts) if base.facts and head.facts else []  # stock asv records none
    changed += filter(None, [clocks.difference(base.clocks, head.clocks)])
    row: dict[str, Any] = _row(readings) | {"base": base.value, "head": head.value, "differences": changed}
    if base.value is None or head.value is None:
        return Comparison(**row, verdict=FAILED, note=f"head: {head.note or FAILED}")
    if min(base.value, head.value) <= 0:
        verdict = UNCHANGED if base.value == head.value else INCONCLUSIVE
        return Comparison(**row, verdict=verdict, note=None if verdict == UNCHANGED else "0 or less gives no ratio")
    ratio, has_samples = head.value / base.value, all(_has_samples(each) for each in (base, head))
    low, high = _interval(base, head) if has_samples else _range(base, head)
    noise = NOISE_BYTES.get(head.series, 0) / min(base.value, head.value) + 1e-9
    judged: dict[str, Any] = {
        "verdict": verdict_of(low, high, max(limit.threshold, noise)),
        "direction": "lower",
        "note": None,
    }
    judged |= reworded(judged, row["direction"])
    if not has_samples and any(map(_is_one_timing, (base, head))):
        judged |= {"verdict": INCONCLUSIVE, "note": "a single timing has no spread to judge it by"}
    if head.benchmark.endswith(ROUGH) or not limit.is_judged:
        judged |= {"verdict": NOT_JUDGED, "note": None}
    judged |= {"low": low, "high": high} if has_samples else {}
    return Comparison(**row | judged, ratio=ratio, threshold=round(100 * limit.threshold, 9))


def _has_samples(reading: Measurement) -> bool:
    """Tell whether a reading has enough samples for an interval, each from a process of its own. Stock asv, which
    records no facts, takes several samples in each process."""
    count = min(len(reading.samples), reading.processes or math.inf)
    return bool(reading.facts) and count >= FEWEST_PAIRS and min(reading.samples) > 0


def _is_one_timing(reading: Measurement) -> bool:
    return reading.unit == "seconds" and len(set(reading.quartiles or ())) == 1


def _interval(base: Measurement, head: Measurement) -> tuple[float, float]:
    """Give Welch's interval on the logarithms, around the ratio of the medians. A median's variance is π/2 times a
    mean's."""
    assert base.value and head.value
    counts = [len(each.samples) for each in (base, head)]
    variances = [statistics.variance(map(math.log, each.samples)) / len(each.samples) for each in (base, head)]
    spread = sum(variance**2 / (count - 1) for variance, count in zip(variances, counts, strict=True))
    degrees = int(sum(variances) ** 2 / spread) if spread else min(counts) - 1
    reach = math.exp(critical_value(max(1, degrees), ERROR_RATE) * math.sqrt(math.pi / 2 * sum(variances)))
    return head.value / base.value / reach, head.value / base.value * reach


def _range(base: Measurement, head: Measurement) -> tuple[float, float]:
    """Give the least and the greatest ratio of the quartiles. A single reading stands for both of its own."""
    (base_low, base_high), (head_low, head_high) = (
        each.quartiles if each.quartiles and min(each.quartiles) > 0 else (each.value or 1,) * 2
        for each in (base, head)
    )
    return head_low / base_high, head_high / base_low
