"""Tables and JSON on standard output."""

import dataclasses
import json
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from ..core.console import plain
from ..core.markdown import filled_columns

STYLES = {"failed": "red", "regressed": "red", "fault": "red", "improved": "green", "inconclusive": "yellow"}


def print_json(document: Any) -> None:
    print(json.dumps(_finite(document), indent=2))


def _finite(value: Any) -> Any:
    """Turn a value into what JSON can hold, which is no NaN, no infinity and no dataclass."""
    if dataclasses.is_dataclass(value):
        return _finite(vars(value))
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_table(rows: Sequence[Mapping[str, str]], left: Collection[str], title: str = "") -> None:
    """Print rows as a table. Columns that are empty throughout are left out. Those named in `left` hold text and not
    numbers."""
    columns = filled_columns(rows)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for name in columns:
        table.add_column(plain(name), justify="left" if name in left else "right", no_wrap=True)
    for row in rows:
        table.add_row(*(plain(row.get(name, ""), STYLES.get(row.get(name, ""), "")) for name in columns))
    if title:
        print_title(title)
    _console().print(table)
    print()


def print_title(title: str) -> None:
    _console().print(plain(title, "bold"))


def _console() -> Console:
    """Make a console that is never narrowed to the terminal, since Rich would cut digits off."""
    return Console(width=10_000, highlight=False)


def print_lines(lines: Iterable[str]) -> None:
    for line in dict.fromkeys(lines):
        print(plain(line).plain)
