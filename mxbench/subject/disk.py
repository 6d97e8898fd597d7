"""What a project keeps on the disk, and which of it can be made again."""

import contextlib
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from .git import tracked_in
from .project import Project

CACHES = {
    "models": "workloads of commits",
    "trees": "files of commits",
    "benchmarks": "benchmarks of commits",
    "logs": "logs",
    "slurm": "logs of jobs",
}
FURTHER_PLACE = re.compile(r"second|third|fourth|place-\d+|run-\d+")  # folders of environments, within env_dir
PINNED = re.compile(r"(mxnet|torch|onnxruntime)-.*\d.*")  # the environments that pinned.py makes


@dataclass(frozen=True)
class Item:
    path: Path
    what: str
    is_removable: bool


def items_of(project: Project) -> list[Item]:
    """List the environments, the caches and the results. Only what is surely ours or asv's is removable."""
    cache, parents = (
        project.cache,
        dict.fromkeys(path.resolve() for path in (project.environments, project.cache / "env")),
    )
    found = [(path, "environment") for parent in parents for path in _environments(parent)]
    found += [(cache / name, what) for name, what in CACHES.items() if (cache / name).is_dir()]
    precious = [project.results.resolve(), project.benchmarks.resolve(), Path(sys.prefix).resolve(), Path.cwd()]

    def is_removable(path: Path) -> bool:
        holds_something = any(each.is_relative_to(path.resolve()) for each in precious)
        return not (
            path.is_symlink() or holds_something or path.resolve().is_relative_to(precious[0]) or tracked_in(path)
        )

    results = [Item(project.results, "results", False)] if project.results.is_dir() else []
    return [*(Item(path, what, is_removable(path)) for path, what in found), *results]


def _environments(parent: Path) -> Iterator[Path]:
    for path in sorted(each for each in parent.glob("*") if each.is_dir()):
        is_pinned = PINNED.fullmatch(path.name) and (path / "pyvenv.cfg").is_file() and _is_of_uv(path)
        if is_pinned or (path / "asv-env-info.json").is_file() or (path / "mxbench-made-in").is_file():
            yield path
        elif FURTHER_PLACE.fullmatch(path.name):
            yield from _environments(path)


def _is_of_uv(environment: Path) -> bool:
    """Tell a pinned environment from a user's own of the same name, by its list of packages or its place."""
    return (environment / "requirements.txt").is_file() or environment.parent.parts[-2:] == (".asv", "env")


def bytes_of(paths: Sequence[Path]) -> tuple[list[int], int]:
    """Give the bytes on the disk below each path, and how many of them all have a further hard link elsewhere, as in
    uv's cache. A file that several of the paths share counts for the first."""
    sizes, links = [], dict[tuple[int, int], list[int]]()  # by file: its links that are not yet seen, and its bytes
    for path in paths:
        sizes.append(0)
        for status in _statuses(path):
            key, size = (status.st_dev, status.st_ino), status.st_blocks * 512
            sizes[-1] += 0 if key in links else size
            links.setdefault(key, [status.st_nlink, size])[0] -= 1
    return sizes, sum(size for left, size in links.values() if left > 0)


def _statuses(path: Path) -> Iterable[os.stat_result]:
    for folder, _, names in os.walk(path):
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                yield Path(folder, name).lstat()
