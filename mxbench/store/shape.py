"""What a result file must look like, so that nothing which reads one meets a value of the wrong kind."""

from collections.abc import Mapping
from typing import Any

from ..core.measurement import OK, Measurement

LAST_DATE = 253_370_764_800_000  # the start of the year 9999, in milliseconds; Python's dates end with that year


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)


def is_amount(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e300


def as_date(value: Any) -> int | None:
    """Give a date in milliseconds since 1970, or None for anything else."""
    return int(value) if is_amount(value) and 0 <= value <= LAST_DATE else None


def check_header(data: Mapping[str, Any]) -> None:
    names = data["commit_hash"], data["env_name"], data["python"], data["params"]["machine"]
    require(all(isinstance(name, str) for name in names), "a name is not text")
    require(data["commit_hash"], "it names no commit")
    require(isinstance(data["requirements"], dict), '"requirements" is not a table')
    for key in ("env_vars", "durations", "results"):
        require(isinstance(data.get(key, {}), dict), f'"{key}" is not a table')
    require({"result", "params", "version"} <= set(data["result_columns"]), "a column is missing")
    date = data["date"]
    require(as_date(date) is not None, f"{date!r:.40} is not a date in milliseconds since 1970")


def check_measurement(measurement: Measurement) -> Measurement:
    """Return the measurement, or raise ValueError if one of its fields is of the wrong kind."""
    texts = (
        measurement.benchmark,
        measurement.case,
        measurement.version,
        measurement.unit,
        measurement.status,
        measurement.note,
        measurement.source,
    )
    where = f"{measurement.benchmark}({measurement.case})"
    require(
        all(isinstance(text, str) for text in (*texts, *measurement.warnings)), f"{where} has a note that is not text"
    )
    numbers = [*measurement.samples, *(measurement.quartiles or ()), *measurement.work.values(), measurement.number]
    numbers += [measurement.processes or 0, measurement.queueing or 0, *measurement.peaks.values()]
    numbers += [*measurement.by_card, measurement.allocated or 0]
    numbers += [measurement.clocks.sm, measurement.clocks.memory] if measurement.clocks else []
    if measurement.status == OK or measurement.value is not None:
        numbers.append(measurement.value)
    are_amounts = set(map(type, numbers)) <= {int, float} and is_amount(sum(map(abs, numbers)))
    require(are_amounts, f"{where} has a number that no measurement gives")
    require(len(measurement.quartiles or (0, 0)) == 2 and isinstance(measurement.params, dict), f"{where} is misshapen")
    return measurement


def facts_as_text(facts: Mapping[str, Any]) -> dict[str, str]:
    """Turn facts into text. A fact that is null was not recorded."""
    return {name: str(value) for name, value in facts.items() if value is not None}
