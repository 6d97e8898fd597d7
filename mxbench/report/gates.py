"""The results of `mxbench gate --json`, as the view Gate reads them."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from ..compare import view
from ..compare.results import GateResult, Side
from ..core.direction import direction_of
from ..core.errors import UserError
from ..store.shape import is_amount
from ..store.verdicts import reworded

LARGEST_GATE_FILE = 2**24


def read_gate(path: Path) -> dict[str, Any]:
    if path.stat().st_size > LARGEST_GATE_FILE:
        raise UserError(f"{path} is over 16 MiB, which no gate's result is.")
    try:
        gate = msgspec.convert(json.loads(path.read_bytes(), parse_constant=lambda _: None), GateResult)
        gate.cases = [replace(c, **reworded(vars(c), c.direction or direction_of(c.unit))) for c in gate.cases]
        return {
            "name": path.stem,
            "sides": [_short_name(gate.base), _short_name(gate.head)],
            "date": gate.date,
            "headline": view.headline(gate),
            "context": [*view.context(gate), *view.rule_changes(gate)],
            "notes": [note for note in view.notes(gate) if note != view.PAIRING],  # which the page always has
            "rows": [
                {
                    "text": text,
                    "unit": case.unit,
                    "direction": case.direction,
                    **{key: _number(getattr(case, key, None)) for key in ("ratio", "low", "high")},
                }
                for text, case in zip(view.rows(gate), view.listed(gate), strict=True)
            ],
            "threshold": gate.threshold,
            "explanations": list(map(vars, view.explanations(gate.cases))),
        }
    except (msgspec.ValidationError, ValueError, TypeError, ArithmeticError, RecursionError) as error:
        raise UserError(f"{path} is not what `mxbench gate --json` prints ({error}).") from error


def _short_name(side: Side) -> str:
    """Name a side by the start of its label, which is a commit and its subject, or the working tree."""
    return side.label.partition(", ")[0][:40]


def _number(value: Any) -> float | None:
    return float(value) if is_amount(value) and value > 0 else None
