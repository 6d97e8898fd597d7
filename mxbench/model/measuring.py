"""Timing the variants, which take turns, and what follows from their times."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..compare.rule import interval
from ..core import console
from ..core.benchmark import Job
from ..sampling.entry import Entry, Measured
from ..sampling.plan import FEWEST_PROCESSES, Plan
from ..sampling.rounds import measure_in_rounds
from .largest_batch import Limit
from .variant import Variant

ERROR_RATE = 0.05


def measure(runs: Sequence[tuple[Variant, int]]) -> list[Entry]:
    entries = []
    for variant, batch in runs:
        job = Job(variant.case(batch), [variant.step, "cold_start", "gpu_memory", "energy"])
        entries.append(Entry(variant.launcher, job, variant.launcher.use(None), Plan(single_steps=True)))
    with console.progress(FEWEST_PROCESSES) as start:
        begun = 0
        for _ in measure_in_rounds(entries):
            if begun < min(max(entry.tally.visits for entry in entries), FEWEST_PROCESSES):
                begun += 1
                start(f"round {begun}")
    return entries


def results(entries: Sequence[Entry], warnings: Sequence[str]) -> Measured:
    """Each step's time comes first, and has `warnings`."""
    measured = []
    for entry in entries:
        timed, *others = entry.measurements()
        measured.append((entry.case, [replace(timed, warnings=[*timed.warnings, *warnings]), *others]))
    return measured


def speedups(entries: Sequence[Entry]) -> list[dict[str, Any]]:
    """At each batch, the first variant's time over the second's, from the processes of the same rounds."""
    by_batch: dict[int, list[Entry]] = {}
    for entry in entries:
        by_batch.setdefault(entry.case.params["batch"], []).extend([] if entry.fault else [entry])
    found = []
    for pair in by_batch.values():
        if len(pair) == 2:
            first, second = (entry.tally.samples[entry.case.suite.main_step] for entry in pair)
            ratios = [math.log(a.value / b.value) for a, b in zip(first, second, strict=False)]
            ratio, low, high = interval(ratios, ERROR_RATE)
            found.append(
                {"params": pair[1].case.params, "over": pair[0].case.params, "ratio": ratio, "low": low, "high": high}
            )
    return found


def batch_limits(variant: Variant, limit: Limit, measured: Measured) -> dict[str, Any]:
    """Only a batch that was measured counts as one that fits."""
    own = [
        (case.params["batch"], found[0]) for case, found in measured if variant.params.items() <= case.params.items()
    ]
    rates = {batch: rate for batch, timed in own if (rate := timed.rate("items"))}
    return {
        "params": variant.params,
        "largest": max(rates, default=None),
        "fastest": max(rates, key=rates.__getitem__, default=None),
        "samples_per_second": max(rates.values(), default=None),
        "note": f"batch {limit.beyond} does not run: {limit.why}",
    }
