"""Readings as tables and as JSON."""

import itertools
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..core import console, errors
from ..core.benchmark import Case
from ..core.measurement import FAILED, NOT_AVAILABLE, OK, Measurement
from ..core.metric import STEPS
from ..core.reason import Reason
from ..core.units import digits, readable
from ..run.record import Outcome
from ..sampling.sampler import Measured
from .output import print_lines, print_table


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
            "facts": r.facts,
            "processes": r.processes,
        }
        for case, measurements in measured
        for r in measurements
    ]
    return {"machine": machine_json(machine), "results": results}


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
        rows = [row for case, measurements in cases for row in _rows(case, measurements, shared, floors)]
        title = " ".join([name, *(f"{key}={value}" for key, value in shared.items())])
        print_table(rows, left={"case", "step"}, title=title)
    print_lines([*_legend(measured), *_notes(measured)])


def _shared_params(cases: Sequence[Case]) -> dict[str, Any]:
    """Give the parameters that all cases have in common, which the title then holds."""
    return {key: v for key, v in cases[0].params.items() if all(repr(c.params.get(key)) == repr(v) for c in cases)}


def _floors(measured: Measured) -> dict[tuple[str, str], float | None]:
    return {(r.benchmark, r.case): r.value for _, measurements in measured for r in measurements}


def _over_floor(case: Case, measurement: Measurement, floors: Mapping[tuple[str, str], float | None]) -> float | None:
    floor = floors.get((f"{case.benchmark.floor}.{measurement.series}", case.name))
    return measurement.value / floor if floor and measurement.value and measurement.series in STEPS else None


def _rows(
    case: Case,
    measurements: Sequence[Measurement],
    shared: Mapping[str, Any],
    floors: Mapping[tuple[str, str], float | None],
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
                "queueing": "" if timed.queueing is None else f"{timed.queueing:.0%}",
                "GFLOP/s": _rate(timed, "flops"),
                "GB/s": _rate(timed, "bytes"),
                "× floor": _scaled(_over_floor(case, timed, floors), 1),
            }
        if step == case.benchmark.main_step:
            columns = {"cold start": "cold_start", "GPU memory": "gpu_memory", "energy": "energy"}
            row |= {title: _value(by_series[series]) for title, series in columns.items() if series in by_series}
        if row:
            yield {"case": label, "step": step, **row}
            label = ""


def _row_of_one_series(case: Case, measurements: Sequence[Measurement]) -> dict[str, str]:
    main, *memory = measurements
    return {
        "benchmark": case.benchmark.name,
        "case": case.label if case.params else "",
        "value": _value(main),
        "spread": _spread(main),
        "GPU memory": _value(memory[0]) if memory else "",
    }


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
    if any(measurement.queueing is not None for measurement in timed):
        yield "queueing: the share of a step in which Python queues work. Near 100%, Python bounds the step."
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
            elif measurement.unit == "seconds" or measurement.benchmark == case.benchmark.name:
                yield f"n/a: {case.benchmark.name}: {measurement.note}"
            elif timed or all(other.unit != "seconds" for other in measurements):
                yield f"n/a: {measurement.series}: {measurement.note}"
        if case.benchmark.note and timed:
            yield f"{case.benchmark.name}: {case.benchmark.note}"


def exit_status(measured: Measured) -> int:
    by_status: Mapping[str, str] = {r.status: r.note for _, measurements in measured for r in reversed(measurements)}
    if FAILED in by_status:
        return errors.FAILED
    if any(r.reason == Reason.OUT_OF_TIME for _, measurements in measured for r in measurements):
        return errors.UNDECIDED
    if OK not in by_status:
        raise errors.UserError(f"Nothing was measured: {by_status[NOT_AVAILABLE]}.")
    return errors.OK
