"""Writing the dashboard's folder. Data are scripts and not JSON files, because file:// allows no fetch."""

import json
import re
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import Any

import msgspec

from ..compare import view
from ..compare.results import GateResult
from ..core import console
from ..core.direction import direction_of
from ..core.errors import UserError
from ..core.interrupts import uninterrupted
from ..store.files import check_writable
from ..store.history import Setup, load_history, series_id
from ..store.shape import is_amount
from ..store.verdicts import reworded
from ..subject.git import tracked_in
from ..subject.packaging import takes_any_folder_for_a_package
from ..subject.project import DASHBOARDS
from . import data
from .spreadsheet import write_csv

SITE = Path(__file__).with_name("site")
ASSETS, HISTORIES = Path("mxbench"), Path("mxbench/history")  # within a dashboard
MARK = '<meta name="generator" content="mxbench">'
LARGEST_GATE_FILE = 2**24
FOR_THE_HOST = re.compile(r"\.[^/]*|CNAME|README(\.\w+)?")  # files that hold a folder in git, or set up a site


def default_folder(root: Path) -> Path:
    """Choose the first of our folders that holds no file of the project's, and would not be taken for a package."""
    folders = [root / name for name in DASHBOARDS]
    if not folders[0].exists() and takes_any_folder_for_a_package(root):
        return folders[-1]
    return next((out for out in folders if not _users_files(out) and not any(out.glob("*.py"))), folders[-1])


def _users_files(out: Path) -> list[str]:
    """List the tracked files in `out`, unless the user keeps a dashboard there in git."""
    tracked, page = tracked_in(out), out / "index.html"
    if page.name in tracked and page.is_file() and MARK.encode() in page.read_bytes():
        return []
    return [name for name in tracked if not FOR_THE_HOST.fullmatch(name)]


def build_report(results: Path, out: Path, gate_files: Sequence[Path] = ()) -> Path:
    page = out / "index.html"
    check_writable(page)
    if page.exists() and MARK.encode() not in page.read_bytes():
        raise UserError(f"{page} exists and is not a dashboard of ours. Choose another folder with --out.")
    if results.resolve() in (out.resolve(), *out.resolve().parents):
        raise UserError(f"{out} is inside {results}, where each folder is a machine. Choose another with --out.")
    if theirs := _users_files(out):
        raise UserError(f"{out} holds files that git tracks, such as {theirs[0]}. Choose another folder with --out.")
    gates = [_read_gate(path) for path in gate_files]
    setups, problems = load_history(results)
    for problem in problems:
        console.warn(problem)
    if not setups:
        console.warn(f"There are no results in {results}. `mxbench run` makes some.")

    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".mxbench-", dir=out) as staged:
        _write_site(Path(staged), setups, problems, gates)
        with uninterrupted():
            _move_site(Path(staged), out)
    return page


def _move_site(staged: Path, out: Path) -> None:
    """Replace the old dashboard by renaming alone, which takes no room. Files that are not ours stay."""
    (out / HISTORIES).mkdir(parents=True, exist_ok=True)
    names = {file.relative_to(staged) for file in staged.rglob("*") if file.is_file()}
    for name in names:
        (staged / name).replace(out / name)
    for old in (out / HISTORIES).iterdir():
        if re.fullmatch(r"[0-9a-f]{12}\.js", old.name) and HISTORIES / old.name not in names:
            old.unlink()


def _write_site(folder: Path, setups: Sequence[Setup], problems: Sequence[str], gates: Sequence[Any]) -> None:
    assets, histories = folder / ASSETS, folder / HISTORIES
    histories.mkdir(parents=True)
    for setup in setups:
        for series in setup.series.values():
            name = series_id(setup, series)
            _write_script(histories / f"{name}.js", f'DATA.history["{name}"]', data.history(series))
    index = {
        **data.index(setups),
        "problems": problems,
        "gates": gates,
        "profile_caveat": view.NOT_THE_JUDGED,
        "pairing": view.PAIRING,
        "history": {},
    }
    _write_script(assets / "data.js", "window.DATA", index)
    write_csv(assets / "results.csv", setups)
    (assets / "plotly.min.js").write_bytes((resources.files("plotly") / "package_data/plotly.min.js").read_bytes())
    for file in SITE.iterdir():
        ((folder if file.name == "index.html" else assets) / file.name).write_bytes(file.read_bytes())


def _write_script(path: Path, target: str, value: Any) -> None:
    # JSON.parse is several times faster than a literal, and keeps a key named __proto__ a key.
    path.write_text(f"{target} = JSON.parse({json.dumps(json.dumps(value, separators=(',', ':')))});\n")


def _number(value: Any) -> float | None:
    return float(value) if is_amount(value) and value > 0 else None


def _read_gate(path: Path) -> dict[str, Any]:
    if path.stat().st_size > LARGEST_GATE_FILE:
        raise UserError(f"{path} is over 16 MiB, which no gate's result is.")
    try:
        gate = msgspec.convert(json.loads(path.read_bytes(), parse_constant=lambda _: None), GateResult)
        gate.cases = [replace(c, **reworded(vars(c), c.direction or direction_of(c.unit))) for c in gate.cases]
        return {
            "name": path.stem,
            "headline": view.headline(gate),
            "context": list(view.context(gate)),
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
