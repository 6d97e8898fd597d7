"""The gate: outputs, time and GPU memory for every job."""

import math
import statistics
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .. import console
from ..measure.memory import peak_memory
from ..measure.workers import Fault
from ..reading import FAILED
from ..suite import STEPS, UNITS, Job
from .outputs import MISMATCH, NOT_CHECKED, Outputs, compare_outputs
from .pairs import Match, alternate, take_turns
from .rule import Estimate, judge_memory
from .schedule import Contest, settle
from .sides import Side

MEMORY_REPEATS = 3
ALTERNATED = "the two sides do not fit on the card together, so whole processes alternated"

Sides = tuple[Side, Side]


@dataclass
class Findings:
    """As `--json` prints them."""

    cases: list[dict[str, Any]] = field(default_factory=list)
    cold_starts: list[dict[str, Any]] = field(default_factory=list)
    skipped: list[dict[str, Any]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass
class Trial:
    """What is learnt about one job."""

    job: Job
    sides: Sides
    outputs: Outputs = field(default_factory=lambda: Outputs(NOT_CHECKED))
    fault: Fault | None = None
    alternates: bool = False
    matches: list[Match] = field(default_factory=list)

    def contest(self) -> Contest:
        steps = [step for step in STEPS if step in self.job.series]
        return Contest(str(self.job.case), steps, self.run_pair, stopped=self.fault is not None)

    def run_pair(self, steps: Sequence[str]) -> tuple[Mapping[str, float], float] | None:
        started, entries = time.monotonic(), [(side, self.job.case) for side in self.sides]
        try:
            match = alternate(entries, steps) if self.alternates else take_turns(entries, steps)
        except Fault as fault:
            if fault.kind == "memory" and not self.alternates:
                self.alternates = True
                return self.run_pair(steps)
            self.fault = fault
            return None
        self.matches.append(match)
        return {step: match.log_ratio(step) for step in steps}, time.monotonic() - started


def compare(sides: Sides, exact: Sides | None, jobs: Sequence[Job], threshold: float, budget: float) -> Findings:
    """`exact` is the same sides under verify's settings, or None to leave outputs unchecked."""
    trials, findings = [Trial(job, sides) for job in jobs], Findings()
    on_cards = all(side.rig.card for side in sides)
    with console.progress(len(jobs) * (1 + bool(exact) + on_cards) + 1) as start:
        for trial in trials if exact else ():
            assert exact
            start(f"outputs of {trial.job.case}")
            try:
                trial.outputs = compare_outputs(*exact, trial.job.case)
            except Fault as fault:
                trial.fault = fault
        contests = [trial.contest() for trial in trials]
        settle(contests, budget, threshold, start)
        for trial, contest in zip(trials, contests, strict=True):
            _add_times(findings, trial, contest)
            if on_cards:
                start(f"memory of {trial.job.case}")
                if "gpu_memory" in trial.job.series and trial.job.case.suite.uses_gpu:
                    _add_memory(findings, trial, threshold)
    warnings = [match.warnings for trial in trials for match in trial.matches]
    findings.warnings = sorted(set().union(*warnings, *(side.rig.standing_warnings for side in sides)))
    return findings


def _add_times(findings: Findings, trial: Trial, contest: Contest) -> None:
    for step in contest.steps:
        turns = [match.turns[step] for match in trial.matches if step in match.turns]
        values = [[statistics.median(turn[side]) for turn in turns] for side in (0, 1)]
        _add(
            findings,
            trial,
            step,
            trial.fault or contest.estimates[step],
            values,
            ALTERNATED * trial.alternates,
        )
    if trial.matches and not trial.fault:
        base, head = (statistics.median(match.cold[side] for match in trial.matches) for side in (0, 1))
        findings.cold_starts.append({**_name(trial, "cold_start"), "ratio": head / base, "base": base, "head": head})


def _add_memory(findings: Findings, trial: Trial, threshold: float) -> None:
    peaks: list[list[int]] = [[], []]
    notes = set()
    try:
        if trial.fault:
            raise trial.fault
        for _ in range(MEMORY_REPEATS):
            for side, found in zip(trial.sides, peaks, strict=True):
                assert side.rig.card
                with side.blamed():
                    peak = peak_memory(side.rig, side.rig.card, trial.job.case, side.models)
                found.append(peak.bytes)
                notes.add(peak.note)
    except Fault as fault:
        _add(findings, trial, "gpu_memory", fault, [[], []], "")
    else:
        _add(findings, trial, "gpu_memory", judge_memory(peaks[0], peaks[1], threshold), peaks, max(notes))


def _name(trial: Trial, series: str) -> dict[str, Any]:
    case = trial.job.case
    return {
        "benchmark": case.benchmark(series),
        "params": case.params,
        "case": case.name,
        "unit": UNITS[series],
    }


def _add(
    findings: Findings,
    trial: Trial,
    series: str,
    result: Estimate | Fault,
    values: Sequence[Sequence[float]],
    note: str,
) -> None:
    if isinstance(result, Fault) and result.kind == "unsupported":
        findings.skipped.append({**_name(trial, series), "note": str(result)})
        return
    if isinstance(result, Fault):
        result, note = Estimate(math.nan, math.nan, math.nan, FAILED), str(result)
    base, head = (statistics.median(side) if side else None for side in values)
    findings.cases.append(
        {
            **_name(trial, series),
            **{key: None if math.isnan(value := getattr(result, key)) else value for key in ("ratio", "low", "high")},
            "verdict": FAILED if trial.outputs.status == MISMATCH else result.verdict,
            "base": base,
            "head": head,
            "pairs": len(values[0]),
            "outputs": trial.outputs.status,
            "note": "; ".join(dict.fromkeys(filter(None, [note, trial.outputs.note]))) or None,
        }
    )
