"""Stored results as CSV."""

import csv
import datetime
import functools
import io
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Final

from ..compare.results import GateResult
from ..core.privacy import printable
from ..history.history import History
from ..history.series import Setup
from ..run.record import Outcome

COLUMNS = (
    "machine device environment commit date subject benchmark case version status value unit q25 q75 note warnings "
    "better branches measured replaced"
)
PARAMETER = "param_"  # starts the name of a parameter's column
# Excel needs the byte-order mark to read UTF-8. Cells are quoted, for spreadsheets that split at semicolons.
ENCODING = "utf-8-sig"
QUOTING: Final = csv.QUOTE_NONNUMERIC
OF_A_COMPARISON = "machine environment benchmark case unit base head ratio low high verdict note"


@functools.lru_cache
def as_text(cell: str) -> str:
    """Keep a cell text, since a spreadsheet would run one that starts like a formula."""
    cell = printable(cell)
    return f"'{cell}" if cell.lstrip()[:1] in ("=", "+", "-", "@") else cell


def write_csv(path: Path, history: History) -> None:
    all_series = [series for setup in history.stored.setups for series in setup.series.values()]
    params = list(dict.fromkeys(name for series in all_series for name in series.params))
    distinct = {id(point.facts): point.facts for series in all_series for point in series.points}
    facts = sorted({name for each in distinct.values() for name in each})
    fixed, headings = COLUMNS.split(), map(_heading, facts)
    with path.open("w", encoding=ENCODING, newline="") as file:
        writer = csv.writer(file, quoting=QUOTING)
        writer.writerow(map(as_text, [*fixed, *(PARAMETER + name for name in params), *headings]))
        for setup in history.stored.setups:
            writer.writerows(_rows(history, setup, params, facts))


def _rows(history: History, setup: Setup, params: Sequence[str], facts: Sequence[str]) -> Iterator[list[object]]:
    machine = setup.machine
    where = [as_text(str(text)) for text in (machine["machine"], machine.get("device", ""), setup.environment)]
    commits = map(history.commits.__getitem__, setup.commits)
    when = {each.hash: [as_text(each.hash), _date(each.date), as_text(each.subject)] for each in commits}
    named = [branch for branch in history.branches if branch.name]
    branches = {commit: as_text(" ".join(b.name for b in named if commit in b.places)) for commit in setup.commits}
    conditions: dict[int, list[str]] = {}
    for series in setup.series.values():
        what = [as_text(text) for text in series.key]
        values = [_cell(series.params[name]) if name in series.params else "" for name in params]
        for point in series.points:
            if id(point.facts) not in conditions:
                conditions[id(point.facts)] = [as_text(point.facts.get(name, "")) for name in facts]
            numbers = [point.status, point.value, as_text(series.unit), *(point.quartiles or (None, None))]
            remarks = [as_text(point.note), as_text(" ".join(point.warnings)), series.direction]
            reading = [branches[point.commit], _date(point.measured_at), "yes" if point.is_replaced else "no"]
            yield [
                *where,
                *when[point.commit],
                *what,
                *numbers,
                *remarks,
                *reading,
                *values,
                *conditions[id(point.facts)],
            ]


def results_as_csv(outcomes: Sequence[Outcome]) -> bytes:
    """Write one commit's results, under the names that the dashboard's file has for the same columns."""
    rows = [
        {
            **{key: outcome.machine[key] for key in ("machine", "device")},
            "environment": outcome.environment,
            "commit": outcome.revision and outcome.revision.commit,
            **{key: getattr(each, key) for key in ("benchmark", "case", "version", "status", "value", "unit")},
            **dict(zip(("q25", "q75"), each.quartiles or (None, None), strict=True)),
            "note": each.note,
            "warnings": " ".join(each.warnings),
            "measured": _date(each.measured_at),
            **{PARAMETER + name: value for name, value in each.params.items()},
            **{_heading(name): value for name, value in each.facts.items()},
        }
        for outcome in outcomes
        for _, measurements in outcome.measured
        for each in measurements
    ]
    return _as_csv(rows)


def comparisons_as_csv(result: GateResult) -> bytes:
    commits = {"base_commit": result.base.commit, "head_commit": result.head.commit}
    return _as_csv(
        [
            {key: getattr(case, key, None) for key in OF_A_COMPARISON.split()}
            | {"differences": "; ".join(getattr(case, "differences", ())), **commits}
            for case in (*result.cases, *result.skipped)
        ]
    )


def _as_csv(rows: Sequence[Mapping[str, object]]) -> bytes:
    columns, text = list(dict.fromkeys(name for row in rows for name in row)), io.StringIO()
    cells = (["" if row.get(name) is None else _cell(row[name]) for name in columns] for row in rows)
    csv.writer(text, quoting=QUOTING).writerows([list(map(as_text, columns)), *cells])
    return text.getvalue().encode(ENCODING)


def _heading(fact: str) -> str:
    return f"fact_{fact}" if fact in COLUMNS.split() or fact.startswith(PARAMETER) else fact


def _cell(value: object) -> object:
    return value if type(value) in (int, float) else as_text(str(value))


def _date(milliseconds: int | None) -> str:
    if milliseconds is None:
        return ""
    return datetime.datetime.fromtimestamp(milliseconds // 1000, datetime.timezone.utc).isoformat(" ")[:19]
