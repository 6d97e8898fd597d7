"""Writing the dashboard's folder. Data are scripts and not JSON files, because file:// allows no fetch."""

import json
import re
import tempfile
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Any

from ..compare import view
from ..core import console
from ..core.errors import UserError
from ..core.interrupts import uninterrupted
from ..core.privacy import public_link
from ..history.history import History
from ..history.settings import Settings
from ..store.files import check_writable, write_atomically
from ..store.private_values import shown_name
from ..subject.git import tracked_in
from ..subject.packaging import takes_any_folder_for_a_package
from ..subject.project import DASHBOARDS, Project
from . import data
from .gates import read_gate
from .single_file import as_one_file
from .spreadsheet import write_csv

SITE = Path(__file__).with_name("site")
ASSETS, HISTORIES = Path("mxbench"), Path("mxbench/history")  # within a dashboard
SINGLE_FILE = ASSETS / "dashboard.html"  # within the default folder, where git ignores it
MARK = '<meta name="generator" content="mxbench">'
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


def build_report(project: Project, out: Path, gate_files: Sequence[Path] = ()) -> Path:
    """Write the dashboard into a folder, and return its page."""
    page = out / "index.html"
    _check_page(project, page, "Choose another folder with --out.")
    if theirs := _users_files(out):
        raise UserError(f"{out} holds files that git tracks, such as {theirs[0]}. Choose another folder with --out.")
    history, gates = _read(project, gate_files)
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".mxbench-", dir=out) as staged:
        _write_site(Path(staged), project, history, gates)
        with uninterrupted():
            _move_site(Path(staged), out)
    return page


def build_single_file(project: Project, page: Path, gate_files: Sequence[Path] = ()) -> Path:
    _check_page(project, page, "Give --single-file another name.")
    history, gates = _read(project, gate_files)
    with tempfile.TemporaryDirectory() as staged:
        _write_site(Path(staged), project, history, gates)
        write_atomically(page, as_one_file(Path(staged), ASSETS))
    return page


def _check_page(project: Project, page: Path, remedy: str) -> None:
    check_writable(page)
    if page.is_file() and MARK.encode() not in page.read_bytes():
        raise UserError(f"{page} exists and is not a dashboard of ours. {remedy}")
    if project.results.resolve() in page.resolve().parents:
        raise UserError(f"{page.parent} is inside {project.results}, where each folder is a machine. {remedy}")


def _read(project: Project, gate_files: Sequence[Path]) -> tuple[History, list[Any]]:
    gates = list(map(read_gate, gate_files))
    history = History(project.results, Settings.of(project))
    for problem in (*history.problems, *history.notices):
        console.warn(problem)
    if not history.setups:
        console.warn(f"There are no results in {project.results}. `mxbench run` makes some.")
    return history, gates


def _move_site(staged: Path, out: Path) -> None:
    """Replace the old dashboard by renaming alone, which takes no room. Files that are not ours stay."""
    (out / HISTORIES).mkdir(parents=True, exist_ok=True)
    names = {file.relative_to(staged) for file in staged.rglob("*") if file.is_file()}
    for name in names:
        (staged / name).replace(out / name)
    for old in (out / HISTORIES).iterdir():
        if re.fullmatch(r"[0-9a-f]{12}\.js", old.name) and HISTORIES / old.name not in names:
            old.unlink()


def _write_site(folder: Path, project: Project, history: History, gates: Sequence[Any]) -> None:
    assets, histories = folder / ASSETS, folder / HISTORIES
    histories.mkdir(parents=True)
    for setup in history.setups:
        for series in setup.series.values():
            name = setup.series_id(series)
            _write_script(histories / f"{name}.js", f'DATA.history["{name}"]', data.points(series))
    index = {
        **data.index(history),
        "project": shown_name(project.config.project) if project.has_config else "",
        "project_url": _link(project, "project_url"),
        "commit_url": _link(project, "show_commit_url"),
        "gates": gates,
        "profile_caveat": view.NOT_THE_JUDGED,
        "pairing": view.PAIRING,
        "history": {},
    }
    _write_script(assets / "data.js", "window.DATA", index)
    write_csv(assets / "results.csv", history)
    (assets / "plotly.min.js").write_bytes((resources.files("plotly") / "package_data/plotly.min.js").read_bytes())
    for file in SITE.iterdir():
        ((folder if file.name == "index.html" else assets) / file.name).write_bytes(file.read_bytes())


def _link(project: Project, key: str) -> str | None:
    """Give one of the configuration's links. Only a web address will do, since another kind could run a script."""
    url = str(getattr(project.config, key) or "#")
    if re.match("https?://", url, re.IGNORECASE):
        return public_link(url)
    if url != "#":
        console.warn(f'"{key}" in {project.config_name} starts with neither http:// nor https://, so it is not linked.')
    return None


def _write_script(path: Path, target: str, value: Any) -> None:
    # JSON.parse is several times faster than a literal, and keeps a key named __proto__ a key. With no "<", the
    # script can stand inside a page.
    text = json.dumps(json.dumps(value, separators=(",", ":"))).replace("<", "\\u003c")
    path.write_text(f"{target} = JSON.parse({text});\n")
