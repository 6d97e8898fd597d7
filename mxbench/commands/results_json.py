"""Measurements as JSON."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..core.measurement import Measurement, differences
from ..run.derived import beyond_floor, floors_of, is_from_the_cache, over_floor, speedup
from ..run.record import Outcome
from ..sampling.sampler import Measured


def as_json(machine: Mapping[str, str], measured: Measured) -> dict[str, Any]:
    floors = floors_of(measured)
    results = [
        {
            "benchmark": r.benchmark,
            "params": r.params,
            "value": r.value,
            "unit": r.unit,
            "status": r.status,
            "reason": r.reason,
            "note": r.note or None,
            "warnings": r.warnings,
            "quartiles": r.quartiles,
            "p99": r.p99,
            "samples": r.samples,
            "samples_per_second": r.rate("items"),
            "flops_per_second": r.rate("flops"),
            "bytes_per_second": r.rate("bytes"),
            "share_of_peak": r.share_of_peak("flops") or r.share_of_peak("bytes"),
            "queueing": r.queueing,
            "over_floor": over_floor(case, r, floors),
            "share_beyond_floor": beyond_floor(case, r, floors),
            "speedup": speedup(case, r, measured),
            "from_the_cache": is_from_the_cache(r),
            **_clocks_json(r),
            "by_card": r.by_card,
            "allocated": r.allocated,
            "facts": r.facts,
            "processes": r.processes,
            "earlier": r.replaces
            and {"value": r.replaces.value, "differences": differences(r.replaces.facts, r.facts)},
        }
        for case, measurements in measured
        for r in measurements
    ]
    return {"machine": machine_json(machine), "results": results}


def _clocks_json(measurement: Measurement) -> dict[str, Any]:
    keys = {"sm_clock": "sm", "memory_clock": "memory", "clock_locked": "is_locked", "power_capped": "is_power_capped"}
    return {key: getattr(measurement.clocks, name, None) for key, name in keys.items()}


def outcomes_json(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """Make a run's JSON document. Where unequal cards make several machines, "machine" is the first."""
    results = [
        {
            **result,
            "commit": outcome.revision and outcome.revision.commit,
            "environment": outcome.environment,
            "machine": outcome.machine["machine"],
        }
        for outcome in outcomes
        for result in as_json(outcome.machine, outcome.measured)["results"]
    ]
    return {"machine": machine_json(outcomes[0].machine), "results": results}


def machine_json(machine: Mapping[str, str]) -> dict[str, str | None]:
    return {"name": machine["machine"], "device": machine["device"] or None, "gpu": machine["gpu"] or None}
