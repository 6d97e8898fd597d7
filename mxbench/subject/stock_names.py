"""Going on with a history that stock asv has begun: its machine, its Python, and its name for an interpreter."""

import contextlib
import glob
import json
import os
import platform
import re
from pathlib import Path
from typing import Any

from asv import util
from asv.environment import get_env_name
from asv.machine import MachineCollection
from asv.results import get_filename

from ..machine.identity import cpu_model
from .pinned import name_of_own


def stock_machine(results: Path) -> Path | None:
    """Find the folder in which stock asv has stored this machine's results. That is the one which asv would choose. A
    container's host name changes, so where asv knows no name, it is the only one that has this processor."""
    described = {path.parent: found for path in results.glob("*/machine.json") if "arch" in (found := _read(path))}
    stock = {folder: found for folder, found in described.items() if "device" not in found}
    if not stock:
        return None
    with contextlib.suppress(util.UserError, OSError, LookupError, TypeError):
        folder = results / MachineCollection.load(platform.node())["machine"]
        return folder if folder in stock else None
    ours = cpu_model(), str(os.cpu_count())
    alike = [folder for folder, found in stock.items() if (found.get("cpu"), str(found.get("num_cpu"))) == ours]
    return results / platform.node() if results / platform.node() in stock else alike[0] if len(alike) == 1 else None


def stock_python(results: Path, kind: str) -> str | None:
    """Give the latest version of Python in which stock asv's machine has results, in this kind of environment."""
    names = (path.name for folder in filter(None, [stock_machine(results)]) for path in folder.glob("*.json"))
    versions = {found[1] for name in names if (found := re.match(rf"\w{{8}}-{re.escape(kind)}-py(\d+\.\d+)", name))}
    if ".".join(platform.python_version_tuple()[:2]) in versions:
        return None
    return max(versions, key=lambda version: list(map(int, version.split("."))), default=None)


def stock_interpreter(results: Path) -> Path | None:
    """Find the existing interpreter in which stock asv's machine has its results, if there is one and it still runs."""
    folder = stock_machine(results)
    one_of_each = {path.name[9:]: path for path in folder.glob("*-existing-py*.json")} if folder else {}
    paths = {Path(str(_read(path).get("python"))) for path in one_of_each.values()}
    usable = [
        path for path in paths if path.is_absolute() and path.name.startswith("python") and os.access(path, os.X_OK)
    ]
    return usable[0] if len(usable) == 1 else None


def _read(path: Path) -> dict[str, Any]:
    with contextlib.suppress(OSError, ValueError, TypeError, RecursionError):
        return dict(json.loads(path.read_bytes()))
    return {}


def name_in_asv(python: Path, results: Path) -> tuple[str, Path] | None:
    """Find the name under which stock asv has stored an interpreter's results, and the path that it was given.
    There is none to continue once the results have our own name for it."""

    def is_stored(name: str) -> bool:
        return any(results.glob(f"*/????????{glob.escape(get_filename('', '', name))}"))

    aliases = [path for path in sorted(python.parent.glob("python*")) if path.resolve() == python.resolve()]
    for path in (Path(os.path.normpath(each)) for each in (python, *aliases)):
        if is_stored(name := get_env_name("existing", str(path).replace(os.sep, "_"), {}, {})):
            return None if is_stored(name_of_own(python)) else (name, path)
    return None
