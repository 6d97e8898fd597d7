"""The figures that follow from several measurements, such as a time over its floor."""

from collections.abc import Mapping

from ..core.benchmark import Case
from ..core.measurement import CARD, Measurement
from ..core.metric import STEPS
from ..sampling.sampler import Measured

BEYOND_THE_MEMORY = 1.15  # times a large copy's rate, which is about nine tenths of what a card's memory can do

Floors = Mapping[tuple[str, str], float | None]


def floors_of(measured: Measured) -> Floors:
    return {(r.benchmark, r.case): r.value for _, measurements in measured for r in measurements}


def over_floor(case: Case, measurement: Measurement, floors: Floors) -> float | None:
    floor = floors.get((f"{case.benchmark.floor}.{measurement.series}", case.name))
    return measurement.value / floor if floor and measurement.value and measurement.series in STEPS else None


def beyond_floor(case: Case, measurement: Measurement, floors: Floors) -> float | None:
    """Give the share of the main step that lies beyond its floor, where the benchmark has a name for that."""
    is_named = case.benchmark.beyond_floor and measurement.series == case.benchmark.main_step
    times = over_floor(case, measurement, floors) if is_named else None
    return times and max(0.0, 1 - 1 / times)


def speedup(case: Case, measurement: Measurement, measured: Measured) -> float | None:
    """Give how many times as fast a step is as on one card, where a parameter gives the number of cards."""
    if not (case.benchmark.cards_parameter and measurement.value and measurement.series in STEPS):
        return None
    params = {**case.params, case.benchmark.cards_parameter: 1}
    alone = (each for other, found in measured if other.params == params for each in found)
    seconds = next((each.value for each in alone if each.benchmark == measurement.benchmark), None)
    return seconds and seconds / measurement.value


def is_from_the_cache(measurement: Measurement) -> bool:
    return CARD in measurement.facts and (measurement.share_of_peak("bytes") or 0) > BEYOND_THE_MEMORY
