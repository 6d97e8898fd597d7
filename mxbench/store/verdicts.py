"""The gate's stored verdicts: a JSON file for each commit, beside its results, under a name that asv passes over."""

from collections.abc import Mapping, Sequence
from dataclasses import MISSING, asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any, get_args

from ..core.direction import DECLARE, Direction, is_worse
from . import folder
from .files import Damaged, read_json, set_aside, write_json
from .shape import LAST_DATE, is_amount, require

FORMAT = 1
SUFFIX = ".verdicts"
REGRESSED, IMPROVED, UNCHANGED, INCONCLUSIVE = "regressed", "improved", "unchanged", "inconclusive"
DECIDED = REGRESSED, IMPROVED, UNCHANGED


@dataclass(frozen=True)
class Rise:
    """An operator or a layer, in one profiled step of each side."""

    name: str
    base: float
    head: float
    base_calls: float | None
    head_calls: float | None


@dataclass(frozen=True)
class Verdict:
    commit: str
    subject: str
    date: float  # in milliseconds
    base_commit: str
    base_is_parent: bool
    environment: str
    benchmark: str
    case: str  # as in result files
    version: str
    unit: str
    verdict: str
    threshold: float  # in percent
    pairs: float
    ratio: float | None
    low: float | None
    high: float | None
    base: float | None
    head: float | None
    note: str
    settings: str  # under which it was gated
    # Of an explained regression
    operators: Sequence[Rise] = ()
    layers: Sequence[Rise] = ()
    differences: Sequence[str] = ()
    # Which way the gate took to be better. With None it did not ask, and called every rise a regression.
    direction: Direction | None = None

    @property
    def series(self) -> tuple[str, str, str]:
        return self.benchmark, self.case, self.version

    @property
    def is_change(self) -> bool:
        return self.verdict in (REGRESSED, IMPROVED)

    @property
    def rises(self) -> bool:
        """Say whether the number went up, in a verdict that is a change."""
        return (self.verdict == REGRESSED) != (self.direction == "higher")

    @property
    def higher_is_better(self) -> bool | None:
        return None if self.direction in (None, "unknown") else self.direction == "higher"

    def under(self, direction: Direction) -> "Verdict":
        """Word the verdict for the direction that is known now."""
        return replace(self, **reworded(vars(self), direction))


def reworded(case: Mapping[str, Any], direction: Direction) -> dict[str, Any]:
    """Give the fields of a gate's case that change if `direction` is the better one."""
    if case["verdict"] not in (REGRESSED, IMPROVED) or case.get("direction") == direction:
        return {"direction": direction}
    worse = is_worse(direction, rises=(case["verdict"] == REGRESSED) != (case.get("direction") == "higher"))
    if worse is None:
        return {
            "direction": direction,
            "verdict": INCONCLUSIVE,
            "note": "; ".join(filter(None, [DECLARE, case["note"]])),
        }
    return {"direction": direction, "verdict": REGRESSED if worse else IMPROVED}


def paths(machine_folder: Path) -> list[Path]:
    return sorted(machine_folder.glob(f"*{SUFFIX}"))


def load(path: Path) -> list[Verdict]:
    try:
        return [_read(entry) for entry in read_json(path, FORMAT, whose="mxbench's")["verdicts"]]
    except (LookupError, TypeError, ValueError) as error:
        raise Damaged(f"it is not a file of verdicts ({type(error).__name__}: {error})") from error


def _plain_fields(kind: type, entry: Mapping[str, Any]) -> dict[str, Any]:
    """Those that every entry has."""
    values = {}
    for field in (field for field in fields(kind) if field.default is MISSING):
        value = values[field.name] = entry[field.name]
        fits = isinstance(value, field.type) if field.type in (str, bool) else is_amount(value)
        require(fits or (value is None and field.type == float | None), f'"{field.name}" is misshapen')
    return values


def _read(entry: Mapping[str, Any]) -> Verdict:
    operators, layers = (
        [Rise(**_plain_fields(Rise, row)) for row in entry.get(key, ())] for key in ("operators", "layers")
    )
    differences = entry.get("differences", [])
    require(
        isinstance(differences, list) and all(isinstance(d, str) for d in differences), '"differences" is misshapen'
    )
    direction = entry.get("direction")
    require(direction in (None, *get_args(Direction)), '"direction" is misshapen')
    explained: dict[str, Any] = {"operators": operators, "layers": layers, "differences": differences}
    verdict = Verdict(**_plain_fields(Verdict, entry), **explained, direction=direction)
    require(0 <= verdict.date <= LAST_DATE, '"date" is no date')
    bounds = verdict.low, verdict.ratio, verdict.high
    require(bounds == (None,) * 3 or all(bound and bound > 0 for bound in bounds), "the interval is misshapen")
    return verdict


def store(results: Path, machine: Mapping[str, str], new: Sequence[Verdict]) -> Path:
    """`new` are of one commit. An inconclusive verdict does not replace a decided one."""
    path = results / machine["machine"] / f"{new[0].commit[:8]}{SUFFIX}"
    try:
        old = load(path) if path.exists() else []
    except Damaged as why:
        set_aside(path, why)
        old = []
    kept: dict[object, Verdict] = {}
    for verdict in (*old, *new):
        key = verdict.commit, verdict.base_commit, verdict.environment, verdict.series
        if key not in kept or verdict.verdict in DECIDED or kept[key].verdict not in DECIDED:
            kept[key] = verdict
    folder.save_machine(results, machine)
    write_json(path, {"version": FORMAT, "verdicts": [asdict(verdict) for verdict in kept.values()]}, indent=1)
    return path
