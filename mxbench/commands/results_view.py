"""Readings as tables and as JSON."""

import itertools
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..core import console, errors
from ..core.benchmark import Case
from ..core.measurement import CARD, FAILED, NOT_AVAILABLE, OK, Measurement
from ..core.metric import ENERGY, GPU_MEMORY, GPU_TIME, HOST_MEMORY, STEPS
from ..core.reason import Reason
from ..core.units import digits, readable
from ..run.record import Outcome
from ..sampling.sampler import Measured
from .output import print_lines, print_table

TITLES = {
    "cold_start": "cold start",
    GPU_TIME: "GPU time",
    GPU_MEMORY: "GPU memory",
    HOST_MEMORY: "host memory",
    ENERGY: "energy",
}
BEYOND_THE_MEMORY = 1.15  # times a large copy's rate, which is about nine tenths of what a card's memory can do
Floors = Mapping[tuple[str, str], float | None]
FROM_THE_CACHE = "more than the card's memory can do, so its data came from the cache. Try --cache cold"


def as_json(machine: Mapping[str, str], measured: Measured) -> dict[str, Any]:
    floors = _floors(measured)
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
            "over_floor": _over_floor(case, r, floors),
            "share_beyond_floor": _beyond_floor(case, r, floors),
            "speedup": _speedup(case, r, measured),
            "from_the_cache": _is_from_the_cache(r),
            **_clocks_json(r),
            "by_card": r.by_card,
            "allocated": r.allocated,
            "facts": r.facts,
            "processes": r.processes,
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
    for outcome in outcomes:
        _say_where_stored(outcome)
    return {"machine": machine_json(outcomes[0].machine), "results": results}


def print_outcome(outcome: Outcome, titled: bool) -> None:
    if titled:
        print_lines([f"{outcome.revision or 'The working tree'}, in {outcome.environment}"])
    print_results(outcome.machine, outcome.measured)
    sys.stdout.flush()
    _say_where_stored(outcome)
    if titled:
        print()


def _say_where_stored(outcome: Outcome) -> None:
    console.say(f"Stored in {outcome.stored_in}." if outcome.stored_in else "Nothing was stored.")


def machine_json(machine: Mapping[str, str]) -> dict[str, str | None]:
    return {"name": machine["machine"], "device": machine["device"], "gpu": machine["gpu"] or None}


def measured_on(machine: Mapping[str, str]) -> str:
    where = machine["gpu"] or f"the CPU ({machine['cpu']}): these are not GPU results"
    return f"Measured on {where}."


def print_results(machine: Mapping[str, str], measured: Measured) -> None:
    print_lines([measured_on(machine), ""])
    floors = _floors(measured)
    with_one_series = [item for item in measured if len(item[0].benchmark.series) == 1]
    with_steps = [item for item in measured if len(item[0].benchmark.series) > 1]
    if with_one_series:
        print_table([_row_of_one_series(*item) for item in with_one_series], left={"benchmark", "case"})
    for name, group in itertools.groupby(with_steps, key=lambda item: item[0].benchmark.name):
        cases = list(group)
        shared = _shared_params([case for case, _ in cases])
        rows = [row for case, measurements in cases for row in _rows(case, measurements, shared, floors, cases)]
        title = " ".join([name, *(f"{key}={value}" for key, value in shared.items())])
        print_table(rows, left={"case", "step"}, title=title)
    print_lines([*_legend(measured), *_notes(measured)])


def _shared_params(cases: Sequence[Case]) -> dict[str, Any]:
    """Give the parameters that all cases have in common, which the title then holds."""
    return {key: v for key, v in cases[0].params.items() if all(repr(c.params.get(key)) == repr(v) for c in cases)}


def _floors(measured: Measured) -> Floors:
    return {(r.benchmark, r.case): r.value for _, measurements in measured for r in measurements}


def _over_floor(case: Case, measurement: Measurement, floors: Floors) -> float | None:
    floor = floors.get((f"{case.benchmark.floor}.{measurement.series}", case.name))
    return measurement.value / floor if floor and measurement.value and measurement.series in STEPS else None


def _beyond_floor(case: Case, measurement: Measurement, floors: Floors) -> float | None:
    """Give the share of the main step that lies beyond its floor, where the benchmark has a name for that."""
    is_named = case.benchmark.beyond_floor and measurement.series == case.benchmark.main_step
    times = _over_floor(case, measurement, floors) if is_named else None
    return times and max(0.0, 1 - 1 / times)


def _speedup(case: Case, measurement: Measurement, measured: Measured) -> float | None:
    """Give how many times as fast a step is as on one card, where a parameter gives the number of cards."""
    if not (case.benchmark.cards_parameter and measurement.value and measurement.series in STEPS):
        return None
    params = {**case.params, case.benchmark.cards_parameter: 1}
    alone = (each for other, found in measured if other.params == params for each in found)
    seconds = next((each.value for each in alone if each.benchmark == measurement.benchmark), None)
    return seconds and seconds / measurement.value


def _is_from_the_cache(measurement: Measurement) -> bool:
    return CARD in measurement.facts and (measurement.share_of_peak("bytes") or 0) > BEYOND_THE_MEMORY


def _rows(
    case: Case,
    measurements: Sequence[Measurement],
    shared: Mapping[str, Any],
    floors: Floors,
    its_benchmark: Measured,
) -> Iterator[dict[str, str]]:
    by_series = {measurement.series: measurement for measurement in measurements}
    label = case.label_without(shared)
    for step in STEPS:
        row = {}
        if timed := by_series.get(step):
            row = {
                "time": _value(timed),
                "spread": _spread(timed),
                "99th percentile": readable(timed.p99, "seconds") if timed.p99 else "",
                "samples/s": _scaled(timed.rate("items"), 1),
                "queueing": _share(timed.queueing),
                "GFLOP/s": _rate(timed, "flops"),
                "GB/s": _rate(timed, "bytes"),
                "× floor": _scaled(_over_floor(case, timed, floors), 1),
                "speed-up": _scaled(_speedup(case, timed, its_benchmark), 1),
                case.benchmark.beyond_floor: _share(_beyond_floor(case, timed, floors)),
                "SM MHz": _clock(timed),
            }
        if step == case.benchmark.main_step:
            row |= _further_columns(measurements)
        if row:
            yield {"case": label, "step": step, **row}
            label = ""


def _row_of_one_series(case: Case, measurements: Sequence[Measurement]) -> dict[str, str]:
    main, *further = measurements
    return {
        "benchmark": case.benchmark.name,
        "case": case.label if case.params else "",
        "value": _value(main),
        "spread": _spread(main),
        "SM MHz": _clock(main),
        **_further_columns(further),
    }


def _further_columns(measurements: Sequence[Measurement]) -> dict[str, str]:
    by_series, columns = {measurement.series: measurement for measurement in measurements}, {}
    for series in filter(by_series.__contains__, TITLES):
        found = by_series[series]
        columns[TITLES[series]] = f"{_value(found)} {_spread(found)}".strip() if series == ENERGY else _value(found)
        if series == GPU_MEMORY:
            columns["on each card"] = ", ".join(readable(part, "bytes") for part in found.by_card)
            columns["allocated"] = readable(found.allocated, "bytes") if found.allocated else ""
    return columns


def _clock(measurement: Measurement) -> str:
    if not (clocks := measurement.clocks):
        return ""
    return f"{clocks.sm}" + " locked" * clocks.is_locked + " capped" * clocks.is_power_capped


def _share(share: float | None) -> str:
    return "" if share is None else f"{share:.0%}"


def _spread(measurement: Measurement) -> str:
    return "" if measurement.spread is None else f"±{measurement.spread:.1%}"


def _value(measurement: Measurement) -> str:
    if measurement.value is None:
        return measurement.status
    return (
        readable(measurement.value, measurement.unit)
        + ("*" if measurement.note else "")
        + ("!" if measurement.warnings else "")
    )


def _scaled(value: float | None, unit: float) -> str:
    return digits(value / unit) if value else ""


def _rate(measurement: Measurement, what: str) -> str:
    share = measurement.share_of_peak(what)
    return _scaled(measurement.rate(what), 1e9) + (f" {f'({share:.0%})':>6}" if share else "")


def _legend(measured: Measured) -> Iterator[str]:
    timed = [measurement for _, measurements in measured for measurement in measurements]
    for each in (each for each in timed if each.queueing is not None and each.series in STEPS):
        if CARD in each.facts:
            yield "queueing: the share of a step in which the card has no work. Near 100%, the host bounds the step."
        else:
            yield "queueing: the share of a step in which Python queues work. Near 100%, Python bounds the step."
    if any(each.series in STEPS and each.clocks and each.clocks.is_power_capped for each in timed):
        yield "capped: the card's power cap set its clock, as is normal under a heavy load."
    if any(each.facts.get("cache") for each in timed):
        yield "The card's L2 cache was overwritten before each step."
    for what, unit, job in (
        ("flops", "GFLOP/s", "product of the same dtype"),
        ("bytes", "GB/s", "copy, which no cache holds"),
    ):
        if found := sorted({each.peaks[what] for each in timed if each.share_of_peak(what)}):
            figures = " to ".join(dict.fromkeys(digits(peak / 1e9) for peak in (found[0], found[-1])))
            yield f"{unit} (%), of what the framework reached on this device in a large {job}: {figures} {unit}."


def _notes(measured: Measured) -> Iterator[str]:
    for case, measurements in measured:
        timed = any(measurement.status == OK for measurement in measurements)
        for measurement in measurements:
            if measurement.reason == Reason.NO_BUILD:
                yield f"failed: {measurement.note}"
            elif measurement.reason == Reason.OUT_OF_TIME:
                yield f"n/a: {case}: {measurement.note}"
            elif measurement.status == FAILED:
                yield f"failed: {case}: {measurement.note}"
            elif measurement.status == OK:
                if measurement.note:
                    yield f"* {measurement.note}"
                yield from (f"! {warning}" for warning in measurement.warnings)
                if _is_from_the_cache(measurement):
                    yield f"{case}: {_scaled(measurement.rate('bytes'), 1e9)} GB/s is {FROM_THE_CACHE}."
            elif _is_of_the_case(case, measurement):
                yield f"n/a: {case.benchmark.name}: {measurement.note}"
            elif timed or not any(_is_of_the_case(case, other) for other in measurements):
                alike = [
                    each.series
                    for each in measurements
                    if (each.status, each.note) == (NOT_AVAILABLE, measurement.note)
                ]
                yield f"n/a: {', '.join(alike)}: {measurement.note}"
        if case.benchmark.note and timed:
            yield f"{case.benchmark.name}: {case.benchmark.note}"


def _is_of_the_case(case: Case, measurement: Measurement) -> bool:
    """Tell whether a series without a number means that the case itself has not run."""
    return measurement.benchmark == case.benchmark.name or measurement.series in (*STEPS, "cold_start")


def exit_status(measured: Measured) -> int:
    by_status: Mapping[str, str] = {r.status: r.note for _, measurements in measured for r in reversed(measurements)}
    if FAILED in by_status:
        return errors.FAILED
    if any(r.reason == Reason.OUT_OF_TIME for _, measurements in measured for r in measurements):
        return errors.UNDECIDED
    if OK not in by_status:
        raise errors.UserError(f"Nothing was measured: {by_status[NOT_AVAILABLE]}.")
    return errors.OK
