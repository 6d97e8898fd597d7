"""Every stored result as CSV."""

import csv
import datetime
import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..core.privacy import printable
from ..history.history import History
from ..history.series import Setup

COLUMNS = (
    "machine device environment commit date subject benchmark case version status value unit q25 q75 note warnings "
    "better branches measured replaced"
)
PARAMETER = "param_"  # starts the name of a parameter's column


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
    fixed = COLUMNS.split()
    headings = [f"fact_{name}" if name in fixed or name.startswith(PARAMETER) else name for name in facts]
    # Excel needs the byte-order mark to read UTF-8. Cells are quoted, for spreadsheets that split at semicolons.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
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


def _cell(value: object) -> object:
    return value if type(value) in (int, float) else as_text(str(value))


def _date(milliseconds: int | None) -> str:
    if milliseconds is None:
        return ""
    return datetime.datetime.fromtimestamp(milliseconds // 1000, datetime.timezone.utc).isoformat(" ")[:19]
