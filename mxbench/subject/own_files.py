"""Telling the user's own Python files from those of libraries, and naming them alike on every side."""

import re
from pathlib import Path, PurePosixPath

from .code import SOURCE_ROOTS, Code
from .project import PACKAGE, Project

INSTALLED = re.compile(r".*/(?:site|dist)-packages/(.+)")
STANDARD = re.compile(r"^<|/lib(64)?/python[\d.]+t?/")


def own_name(project: Project, code: Code, file: str) -> str | None:
    """Give the name that a file of the subject or of the benchmarks has in the repository. A library's has none."""
    path, benchmarks = Path(file), code.benchmarks or project.benchmarks
    tracked = code.origin.files if code.origin else ()
    if path.is_relative_to(code.models):
        return str("bench_models" / path.relative_to(code.models))
    is_a_benchmarks = path.is_relative_to(benchmarks)
    if (installed := INSTALLED.fullmatch(file)) and not (is_a_benchmarks and INSTALLED.fullmatch(str(benchmarks))):
        sources = (str(PurePosixPath(project.config.repo_subdir, root, installed[1])) for root in SOURCE_ROOTS)
        return next((source for source in sources if source in tracked), None)
    if not is_a_benchmarks and (STANDARD.search(file) or path.is_relative_to(PACKAGE)):
        return None
    if is_a_benchmarks:
        return str(path.relative_to(benchmarks.parent))
    endings = ("/".join(path.parts[start:]) for start in range(len(path.parts)))
    return next((ending for ending in endings if ending in tracked), path.name)
