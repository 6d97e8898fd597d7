"""Continuing the history that stock asv has stored for an existing interpreter, which it names by its path."""

import glob
import os
from pathlib import Path

from asv.environment import get_env_name
from asv.results import get_filename

from .pinned import name_of_own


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
