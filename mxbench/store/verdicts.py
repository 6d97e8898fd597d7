"""The gate's stored verdicts: a JSON file for each commit, beside its results, under a name that asv passes over."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import msgspec

from ..core.direction import DECLARE, Direction, is_worse
from . import folder
from .files import Damaged, read_json, set_aside, write_json
from .shape import LAST_DATE

FORMAT = 1
SUFFIX = ".verdicts"
REGRESSED, IMPROVED, UNCHANGED, INCONCLUSIVE = "regressed", "improved", "unchanged", "inconclusive"
DECIDED = REGRESSED, IMPROVED, UNCHANGED

Amount = Annotated[float, msgspec.Meta(gt=-1e300, lt=1e300)]
Positive = Annotated[float, msgspec.Meta(gt=0, lt=1e300)]


@dataclass(frozen=True)
class Rise:
    """An operator, a layer, a kernel or a Python function, in one profiled step of each side."""

    name: str
    base: Amount
    head: Amount
    base_calls: Amount | None
    head_calls: Amount | None


@dataclass(frozen=True)
class Verdict:
    commit: str
    subject: str
    date: Annotated[float, msgspec.Meta(ge=0, le=LAST_DATE)]  # in milliseconds
    base_commit: str
    base_is_parent: bool
    environment: str
    benchmark: str
    case: str  # as in result files
    version: str
    unit: str
    verdict: str
    threshold: Amount  # in percent
    pairs: int
    ratio: Positive | None
    low: Positive | None
    high: Positive | None
    base: Amount | None
    head: Amount | None
    note: str
    settings: str  # under which it was gated
    # Of an explained regression
    operators: Sequence[Rise] = ()
    layers: Sequence[Rise] = ()
    kernels: Sequence[Rise] = ()
    functions: Sequence[Rise] = ()
    differences: Sequence[str] = ()
    # Which way the gate took to be better. With None it did not ask, and called every rise a regression.
    direction: Direction | None = None

    def __post_init__(self) -> None:
        if len({bound is None for bound in (self.low, self.ratio, self.high)}) > 1:
            raise ValueError("the interval is misshapen")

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
        return msgspec.convert(read_json(path, FORMAT, whose="mxbench's").get("verdicts"), list[Verdict])
    except msgspec.ValidationError as error:
        raise Damaged(f"it is not a file of verdicts ({error})") from error


def store(results: Path, machine: Mapping[str, str], new: Sequence[Verdict]) -> Path:
    """Add verdicts on one commit to its file. An inconclusive verdict does not replace a decided one."""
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
