"""Readings as tables and as JSON."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .. import errors
from ..reading import FAILED, NOT_AVAILABLE, OK, Reading
from ..suite import STEPS, Case
from ..units import digits, readable
from .output import print_lines, print_table

Measured = Sequence[tuple[Case, Sequence[Reading]]]


def as_json(machine: Mapping[str, str], measured: Measured) -> dict[str, Any]:
    floors = _floors(measured)
    results = [
        {
            "benchmark": r.benchmark,
            "params": r.params,
            "value": r.value,
            "unit": r.unit,
            "status": r.status,
            "note": r.note or None,
            "warnings": r.warnings,
            "quartiles": r.quartiles,
            "p99": r.p99,
            "samples": r.samples,
            "samples_per_second": r.rate("items"),
            "flops_per_second": r.rate("flops"),
            "bytes_per_second": r.rate("bytes"),
            "over_floor": _over_floor(case, r, floors),
            "facts": r.facts,
        }
        for case, readings in measured
        for r in readings
    ]
    return {"machine": machine_json(machine), "results": results}


def machine_json(machine: Mapping[str, str]) -> dict[str, str | None]:
    return {"name": machine["machine"], "device": machine["device"], "gpu": machine["gpu"] or None}


def measured_on(machine: Mapping[str, str]) -> str:
    where = machine["gpu"] or f"the CPU ({machine['cpu']}): these are not GPU results"
    return f"Measured on {where}."


def print_results(machine: Mapping[str, str], measured: Measured) -> None:
    print_lines([measured_on(machine), ""])
    floors = _floors(measured)
    for name, group in itertools.groupby(measured, key=lambda item: item[0].suite.name):
        cases = list(group)
        shared = _shared_params([case for case, _ in cases])
        rows = [row for case, readings in cases for row in _rows(case, readings, shared, floors)]
        title = " ".join([name, *(f"{key}={value}" for key, value in shared.items())])
        print_table(rows, left={"case", "step"}, title=title)
    print_lines(_notes(measured))
    if any(_over_floor(case, reading, floors) for case, readings in measured for reading in readings):
        print("× floor divides times taken at different moments, so it is only as steady as this machine.")


def _shared_params(cases: Sequence[Case]) -> dict[str, Any]:
    """What all cases have in common, which the title then holds."""
    return {key: v for key, v in cases[0].params.items() if all(case.params.get(key) == v for case in cases)}


def _floors(measured: Measured) -> dict[tuple[str, str], float | None]:
    return {(r.benchmark, r.case): r.value for _, readings in measured for r in readings}


def _over_floor(case: Case, reading: Reading, floors: Mapping[tuple[str, str], float | None]) -> float | None:
    floor = floors.get((f"{case.suite.floor}.{reading.series}", case.name))
    return reading.value / floor if floor and reading.value and reading.series in STEPS else None


def _rows(
    case: Case,
    readings: Sequence[Reading],
    shared: Mapping[str, Any],
    floors: Mapping[tuple[str, str], float | None],
) -> Iterator[dict[str, str]]:
    by_series = {reading.series: reading for reading in readings}
    label = " ".join(f"{key}={value}" for key, value in case.params.items() if key not in shared)
    for step in STEPS:
        row = {}
        if timed := by_series.get(step):
            row = {
                "time": _value(timed),
                "spread": f"±{(q[1] - q[0]) / 2 / timed.value:.1%}" if (q := timed.quartiles) and timed.value else "",
                "99th percentile": readable(timed.p99, "seconds") if timed.p99 else "",
                "samples/s": _scaled(timed.rate("items"), 1),
                "GFLOP/s": _scaled(timed.rate("flops"), 1e9),
                "GB/s": _scaled(timed.rate("bytes"), 1e9),
                "× floor": _scaled(_over_floor(case, timed, floors), 1),
            }
        if step == case.suite.main_step:
            columns = {"cold start": "cold_start", "GPU memory": "gpu_memory", "energy": "energy"}
            row |= {title: _value(by_series[series]) for title, series in columns.items() if series in by_series}
        if row:
            yield {"case": label, "step": step, **row}
            label = ""


def _value(reading: Reading) -> str:
    if reading.value is None:
        return reading.status
    return readable(reading.value, reading.unit) + ("*" if reading.note else "") + ("!" if reading.warnings else "")


def _scaled(value: float | None, unit: float) -> str:
    return digits(value / unit) if value else ""


def _notes(measured: Measured) -> Iterator[str]:
    for case, readings in measured:
        timed = any(reading.status == OK for reading in readings)
        for reading in readings:
            if reading.status == FAILED:
                yield f"failed: {case}: {reading.note}"
            elif reading.status == OK:
                yield from [f"* {reading.note}"] * bool(reading.note)
                yield from (f"! {warning}" for warning in reading.warnings)
            elif reading.unit == "seconds":
                yield f"n/a: {case.suite.name}: {reading.note}"
            elif timed or all(other.unit != "seconds" for other in readings):
                yield f"n/a: {reading.series}: {reading.note}"
        if case.suite.note and timed:
            yield f"{case.suite.name}: {case.suite.note}"


def exit_status(measured: Measured) -> int:
    by_status: Mapping[str, str] = {r.status: r.note for _, readings in measured for r in reversed(readings)}
    if FAILED in by_status:
        return errors.FAILED
    if OK not in by_status:
        raise errors.UserError(f"Nothing was measured: {by_status[NOT_AVAILABLE]}.")
    return errors.OK
