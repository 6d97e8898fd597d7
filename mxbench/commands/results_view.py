"""Measurements as tables, with their footnotes."""

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..core import errors
from ..core.benchmark import Case
from ..core.measurement import CARD, FAILED, NOT_AVAILABLE, OK, Measurement, differences
from ..core.metric import ENERGY, GPU_MEMORY, GPU_TIME, HOST_MEMORY, STEPS
from ..core.reason import Reason
from ..core.units import digits, readable
from ..run.derived import Floors, beyond_floor, floors_of, is_from_the_cache, over_floor, speedup
from ..sampling.sampler import Measured
from .output import print_lines, print_table

TITLES = {
    "cold_start": "cold start",
    GPU_TIME: "GPU time",
    GPU_MEMORY: "GPU memory",
    HOST_MEMORY: "host memory",
    ENERGY: "energy",
}
FROM_THE_CACHE = "more than the card's memory can do, so its data came from the cache. Try --cache cold"


class Table(NamedTuple):
    rows: Sequence[Mapping[str, str]]
    left: Collection[str]  # the columns that hold text
    title: str = ""


def measured_on(machine: Mapping[str, str]) -> str:
    if not machine["device"]:
        return "Measured by asv, which does not record the device."
    where = machine["gpu"] or f"the CPU ({machine['cpu']}): these are not GPU results"
    return f"Measured on {where}."


def print_results(machine: Mapping[str, str], measured: Measured) -> None:
    print_lines([measured_on(machine), ""])
    for table in tables(measured):
        print_table(*table)
    print_lines(footnotes(measured))


def tables(measured: Measured, among: Measured = ()) -> Iterator[Table]:
    """Give one table for each `Steps`, and one for all other benchmarks. Floors are also looked for `among` others."""
    floors = floors_of(among or measured)
    with_one_series = [item for item in measured if len(item[0].benchmark.series) == 1]
    with_steps = [item for item in measured if len(item[0].benchmark.series) > 1]
    if with_one_series:
        rows = [{**_names(case), **row_of_one_series(case, own)} for case, own in with_one_series]
        yield Table(rows, {"benchmark", "case"})
    for name, group in itertools.groupby(with_steps, key=lambda item: item[0].benchmark.name):
        cases = list(group)
        shared = _shared_params([case for case, _ in cases])
        rows = [row for case, measurements in cases for row in _rows(case, measurements, shared, floors, cases)]
        title = " ".join([name, *(f"{key}={value}" for key, value in shared.items())])
        yield Table(rows, {"case", "step"}, title)


def footnotes(measured: Measured) -> list[str]:
    return [*_legend(measured), *_notes(measured)]


def _shared_params(cases: Sequence[Case]) -> dict[str, Any]:
    """Give the parameters that all cases have in common, which the title then holds."""
    return {key: v for key, v in cases[0].params.items() if all(repr(c.params.get(key)) == repr(v) for c in cases)}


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
                "× floor": _scaled(over_floor(case, timed, floors), 1),
                "speed-up": _scaled(speedup(case, timed, its_benchmark), 1),
                case.benchmark.beyond_floor: _share(beyond_floor(case, timed, floors)),
                "SM MHz": _clock(timed),
            }
        if step == case.benchmark.main_step:
            row |= _further_columns(measurements)
        if row:
            yield {"case": label, "step": step, **row}
            label = ""


def _names(case: Case) -> dict[str, str]:
    return {"benchmark": case.benchmark.name, "case": case.label if case.params else ", ".join(case.reprs or ())}


def row_of_one_series(case: Case, measurements: Sequence[Measurement], value: str = "value") -> dict[str, str]:
    """Give the numbers of a case that has one main series. `value` is the heading of that."""
    main, *further = measurements
    return {
        value: _value(main),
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
    marks = ("*" if measurement.note else "") + ("!" if measurement.warnings else "")
    earlier = measurement.replaces.value if measurement.replaces else None
    was = "" if earlier is None else f" (was {readable(earlier, measurement.unit)})"
    return readable(measurement.value, measurement.unit) + marks + was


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
    if changes := sorted({c for each in timed if each.replaces for c in differences(each.replaces.facts, each.facts)}):
        yield f"was: this commit under earlier conditions ({'; '.join(changes)}). See `mxbench show --against earlier`."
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
                if is_from_the_cache(measurement):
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
