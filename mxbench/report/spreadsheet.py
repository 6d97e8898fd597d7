"""Every stored result as CSV."""

import csv
import datetime
import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..core.privacy import printable
from ..store.history import Setup

COLUMNS = (
    "machine device environment commit date subject benchmark case version status value unit q25 q75 note warnings "
    "better"
)


@functools.lru_cache
def as_text(cell: str) -> str:
    """Keep a cell text, since a spreadsheet would run one that starts like a formula."""
    cell = printable(cell)
    return f"'{cell}" if cell.lstrip()[:1] in ("=", "+", "-", "@") else cell


def write_csv(path: Path, setups: Sequence[Setup]) -> None:
    # Excel needs the byte-order mark to read UTF-8. Cells are quoted, for spreadsheets that split at semicolons.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(COLUMNS.split())
        for setup in setups:
            writer.writerows(_rows(setup))


def _rows(setup: Setup) -> Iterator[list[object]]:
    machine = setup.machine
    where = [as_text(str(text)) for text in (machine["machine"], machine.get("device", ""), setup.environment)]
    when = {c: [as_text(c.hash), _date(c.date), as_text(c.subject)] for c in setup.commits}
    for series in setup.series.values():
        what = [as_text(text) for text in (series.benchmark, series.case, series.version)]
        for p in series.points:
            numbers = [p.status, p.value, as_text(series.unit), *(p.quartiles or (None, None))]
            yield [
                *where,
                *when[p.commit],
                *what,
                *numbers,
                as_text(p.note),
                as_text(" ".join(p.warnings)),
                series.direction,
            ]


def _date(milliseconds: int) -> str:
    return f"{datetime.datetime.fromtimestamp(milliseconds / 1000, datetime.timezone.utc):%Y-%m-%d %H:%M:%S}"
