"""Timing the variants, which take turns, and what follows from their times."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..compare.verdict import interval
from ..core import console
from ..core.benchmark import Job
from ..core.metric import ENERGY, GPU_TIME, MEMORY
from ..sampling.plan import Plan
from ..sampling.precision import sample_to_precision
from ..sampling.sampler import Measured, Sampler
from ..sampling.scheduler import grouped
from ..sampling.summary import FEWEST_PROCESSES
from .largest_batch import Limit
from .variant import Variant

ERROR_RATE = 0.05


def measure(runs: Sequence[tuple[Variant, int]]) -> list[Sampler]:
    samplers = []
    for variant, batch in runs:
        job = Job(variant.case(batch), [variant.step, "cold_start", GPU_TIME, *MEMORY, ENERGY])
        samplers.append(Sampler(variant.target, job, Plan(single_steps=True)))
    with console.progress(FEWEST_PROCESSES) as start:
        begun = 0

        def show_the_round() -> None:
            nonlocal begun
            if begun < min(max(len(sampler.runs) for sampler in samplers), FEWEST_PROCESSES):
                begun += 1
                start(f"round {begun}")

        sample_to_precision(samplers, after_each=show_the_round)
    return samplers


def results(samplers: Sequence[Sampler], warnings: Sequence[str]) -> Measured:
    """Give each case's measurements. The step's time comes first, and has `warnings`."""
    measured = []
    for sampler in samplers:
        timed, *others = sampler.measurements()
        measured.append((sampler.case, [replace(timed, warnings=[*timed.warnings, *warnings]), *others]))
    return measured


def speedups(samplers: Sequence[Sampler]) -> list[dict[str, Any]]:
    """Give at each batch the first variant's time over the second's, from the processes of the same rounds."""
    found = []
    for pair in grouped([each for each in samplers if not each.fault], lambda each: each.case.params["batch"]):
        if len(pair) == 2:
            first, second = (sampler.samples(sampler.case.benchmark.main_step) for sampler in pair)
            ratios = [math.log(a.value / b.value) for a, b in zip(first, second, strict=False)]
            ratio, low, high = interval(ratios, ERROR_RATE)
            found.append(
                {"params": pair[1].case.params, "over": pair[0].case.params, "ratio": ratio, "low": low, "high": high}
            )
    return found


def batch_limits(variant: Variant, limit: Limit, measured: Measured) -> dict[str, Any]:
    """Give the largest and the fastest batch. Only a batch that was measured counts as one that fits."""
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
