"""Checking that today's benchmark files let the base run, and give both sides the same data."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ..sampling.target import Sides, Target
from ..subject.code import are_equal
from ..worker.places import is_code


@contextlib.contextmanager
def with_its_own_benchmarks(side: Target) -> Iterator[Target | None]:
    """Give the side with the benchmark folder of its own commit, or None if it has none."""
    project, revision = side.launcher.project, side.code.origin and side.code.origin.revision
    if not (revision and project.repository and project.benchmarks.is_relative_to(project.repository.path)):
        yield None
        return
    folder = project.benchmarks.relative_to(project.repository.path)
    exported = project.repository.export(revision.commit, str(folder), project.cache / "benchmarks")
    if not (exported.is_dir() and side.code.benchmarks):
        yield None
        return
    with tempfile.TemporaryDirectory(prefix="mxbench-") as root:
        package = _place_among_links(Path(side.code.places.tree), side.code.benchmarks, Path(root))
        shutil.copytree(exported, package, symlinks=True)
        yield replace(side.alone(), code=replace(side.code, benchmarks=package))


def _place_among_links(tree: Path, left_out: Path, root: Path) -> Path:
    """Link all of a tree into `root` but for one path, so that paths relative to that lead where they did. Return its
    place, which is empty."""
    for name in left_out.relative_to(tree).parts:
        root.mkdir(exist_ok=True)
        for entry in tree.iterdir():
            if entry.name != name:
                (root / entry.name).symlink_to(entry)
        tree, root = tree / name, root / name
    return root


def differing_data(sides: Sides, reached: Sequence[Collection[str]]) -> list[str]:
    """Name the tracked data files that a case has read from its commit's tree, and that differ between the sides.
    `reached` has the paths that it used on each side."""
    trees = [Path(side.code.places.tree) for side in sides if side.code.places.tree]
    repository = sides[0].launcher.project.working_copy()
    if len(trees) < len(sides) or not repository:
        return []
    read = {
        path.relative_to(tree)
        for tree, files in zip(trees, reached, strict=True)
        for path in (Path(os.path.normpath(file)) for file in files)
        if path.is_relative_to(tree) and path.is_file() and not is_code(path)
    }
    original = Path(sides[0].code.places.original)
    differing = {original / name for name in read if not are_equal(trees[0] / name, trees[1] / name)}
    if not differing:
        return []
    commits = [side.code.origin.revision.commit for side in sides if side.code.origin and side.code.origin.revision]
    tracked = repository.tracked().union(*map(repository.files, commits))  # the rest is a build's or the case's own
    return sorted(name for name in tracked if repository.path / name in differing)
