"""The files that workers see in place of the working tree, which the user may edit at any time.

A command copies the benchmark folder once. Each side then gets a tree, in which that copy lies among the files of the
side's own commit, so that a path relative to a benchmark's `__file__` leads to them. Whatever git does not track is
linked in, as are the repository's neighbours.
"""

import atexit
import contextlib
import functools
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from filelock import BaseFileLock, Timeout

from ..machine.locks import lock_at, take_if_free
from ..worker.places import WITHHELD, Places, is_code
from . import copying
from .git import SUBMODULE, Repository, Revision
from .project import Project


@dataclass(frozen=True)
class Tree:
    """One side's version of the folder `original`, which holds the benchmarks and the working tree."""

    original: Path
    path: Path
    benchmarks: Path
    taken: int  # when the command copied the benchmarks, in nanoseconds by the disk's clock
    working_tree: Repository | None  # of the subject

    def of(self, original: Path) -> Path:
        """Return the side's version of a path."""
        return self.path / original.relative_to(self.original)

    def places(self, moves_in: bool) -> Places:
        """Describe the tree to a worker. With `moves_in`, the worker leaves the working tree for it."""
        left = _with_slash(self.working_tree.path) if moves_in and self.working_tree else ""
        return Places(_with_slash(self.original), _with_slash(self.path), left)


class Snapshot:
    """What one command keeps of the working tree, and the trees that it makes from that."""

    def __init__(self, project: Project) -> None:
        self._project, self._folder = project, _make_scratch_folder(project.cache / "trees")
        self._taken = self._folder.stat().st_mtime_ns
        self._repository = project.working_copy()
        top = self._repository.path if self._repository else project.root.resolve()
        self._benchmarks = project.benchmarks.resolve()
        # Python knows the benchmarks' package by this name, which may be that of a link.
        self._named = project.benchmarks.parent.resolve() / project.benchmarks.name
        self._original = Path(os.path.commonpath([top, project.root.resolve(), self._benchmarks, self._named])).parent
        self._ours = [path.resolve() for path in project.our_files()]
        self._trees: dict[object, tuple[Revision | None, Tree]] = {}
        self._checked_out: dict[tuple[str, str], Path] = {}  # a file for each of git's modes and contents
        tracked = [top / name for name in self._repository.tracked()] if self._repository else []
        subjects = {*tracked, *(parent for path in tracked for parent in path.parents)}
        copying.FolderCopy(self._benchmarks, self._ours, subjects).write(self._folder / "benchmarks")
        self.models = project.working_models
        if project.is_built_in or project.is_mxnet:
            self.models = self._folder / "bench_models"
            copying.FolderCopy(project.working_models).write(self.models)

    def of_the_working_tree(self) -> Tree:
        """Return a tree for a side that has no commit. All but the benchmarks is the working tree's own."""
        if None not in self._trees:
            self._trees[None] = None, self._finish(self._begin("working"), has_commit=False)
        return self._trees[None][1]

    def of_a_build(self, revision: Revision, checkout: Path, is_new: bool) -> Tree:
        """Return a tree with the files of asv's checkout, and so with whatever the build has made there. It replaces
        the tree of the checkout's earlier commit."""
        held, tree = self._trees.get(checkout, (None, None))
        if tree and held == revision and not is_new:
            return tree
        if tree and held != revision:
            shutil.rmtree(tree.path, ignore_errors=True)
        tree = self._begin(revision.commit[:8])
        if self._repository:
            top = self._repository.path
            ours = [checkout / path.relative_to(top) for path in self._replaced() if top in path.parents]
            copying.link_folder(checkout, tree.of(top), ours)
            (tree.of(top) / ".git").symlink_to(checkout / ".git")
        self._trees[checkout] = revision, self._finish(tree, has_commit=True)
        return tree

    def of_a_commit(self, revision: Revision) -> Tree:
        """Return a tree with the files of a commit that needs no build. Trees share the files that are equal."""
        if not self._repository:
            return self.of_the_working_tree()
        if revision.commit not in self._trees:
            tree, top = self._begin(revision.commit[:8]), self._repository.path
            subject, replaced = top / self._project.config.repo_subdir, {*self._replaced()} - {top, *top.parents}
            new = {}
            for name, mode, blob in self._project.versioned().entries(revision.commit):
                path = top / name
                if mode == SUBMODULE or subject not in path.parents or replaced & {path, *path.parents}:
                    continue
                if (mode, blob) in self._checked_out:
                    tree.of(path).parent.mkdir(parents=True, exist_ok=True)
                    copying.hard_link(self._checked_out[mode, blob], tree.of(path))
                else:
                    new[name] = mode, blob
            self._project.versioned().check_out(revision.commit, list(new), tree.of(top))
            self._checked_out.update({key: tree.of(top / name) for name, key in new.items()})
            self._trees[revision.commit] = revision, self._finish(tree, has_commit=True)
        return self._trees[revision.commit][1]

    def _replaced(self) -> list[Path]:
        """List the paths at which a tree has the working tree's files, whatever the commit has."""
        return [*self._ours, self._benchmarks, self._named]

    def _begin(self, label: str) -> Tree:
        path = Path(tempfile.mkdtemp(prefix=f"{label}-", dir=self._folder))
        benchmarks = path / self._named.relative_to(self._original)
        return Tree(self._original, path, benchmarks, self._taken, self._repository)

    def _finish(self, tree: Tree, has_commit: bool) -> Tree:
        """Lay the benchmarks into a tree, and link in whatever else it lacks."""
        place = tree.of(self._benchmarks)
        if copying.is_a_real_folder(place):  # the benchmark folder holds the whole repository
            shutil.rmtree(place)
        _make_room(tree, place)
        copying.link_folder(self._folder / "benchmarks", place)
        if tree.benchmarks != place:
            _make_room(tree, tree.benchmarks)
            tree.benchmarks.symlink_to(place)
        top = self._repository.path if self._repository and has_commit else None
        if top:
            tree.of(top).mkdir(parents=True, exist_ok=True)
        self._link_in(tree, self._original, top)
        for path, is_withheld in self._untracked if top else ():
            target = tree.of(path)
            above = (parent for parent in target.parents if tree.path in parent.parents)
            if all(copying.is_a_real_folder(parent) or not os.path.lexists(parent) for parent in above):
                target.parent.mkdir(parents=True, exist_ok=True)
                if not is_withheld:
                    self._link_in(tree, path, None)
                elif not os.path.lexists(target):
                    target.symlink_to(WITHHELD)
        return tree

    def _link_in(self, tree: Tree, path: Path, left_out: Path | None) -> None:
        if not os.path.lexists(target := tree.of(path)):
            target.symlink_to(path)
        elif copying.is_a_real_folder(target) and path not in (left_out, self._benchmarks):
            for entry in copying.entries(path):
                self._link_in(tree, entry, left_out)

    @functools.cached_property
    def _untracked(self) -> list[tuple[Path, bool]]:
        """List what the working tree has besides its tracked files, each with whether it is code. Code is withheld,
        since it may have been built from any commit."""

        def split(path: Path) -> Iterator[tuple[Path, bool]]:
            if path in self._replaced() or path.name in copying.NEVER_COPIED or self._benchmarks in path.parents:
                return
            if not copying.is_a_real_folder(path):
                yield path, is_code(path)
            elif any(map(is_code, copying.first_entries(path))):
                for entry in copying.entries(path):
                    yield from split(entry)
            else:
                yield path, False

        assert self._repository
        top = self._repository.path
        ours = [(path, False) for path in self._ours if top in path.parents and path.name != ".asv" and path.exists()]
        return [*ours, *(found for name in self._repository.untracked() for found in split(top / name))]


@functools.cache
def snapshot_of(project: Project) -> Snapshot:
    """Take the snapshot when it is first asked for. A command has one project, and so one snapshot."""
    return Snapshot(project)


def _make_room(tree: Tree, place: Path) -> None:
    """Make the folders above a place. A commit may have a file there, or a link, which must not be written through."""
    for parent in reversed([parent for parent in place.parents if tree.path in parent.parents]):
        if not copying.is_a_real_folder(parent):
            parent.unlink(missing_ok=True)
            parent.mkdir()


def _make_scratch_folder(parent: Path) -> Path:
    """Make a folder that lasts until this process ends, and remove those of commands that were killed. It lies in the
    project, where a cluster's nodes see it, unless that is read-only."""
    with contextlib.suppress(OSError):
        parent.mkdir(parents=True, exist_ok=True)
    if not os.access(parent, os.W_OK):
        folder = Path(tempfile.mkdtemp(prefix="mxbench-")).resolve()
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        return folder
    (parent / ".gitignore").write_text("*\n")
    for path in parent.glob("*.lock"):
        if path.with_suffix("").exists():  # a command takes its lock before it makes its folder
            with contextlib.suppress(Timeout, OSError):
                take_if_free(left := lock_at(path, nests=False))
                _remove(left)
    folder = parent.resolve() / uuid.uuid4().hex[:8]
    atexit.register(_remove, lock_at(folder.with_suffix(".lock"), nests=False).acquire().lock)
    folder.mkdir()
    return folder


def _remove(lock: BaseFileLock) -> None:
    """Remove the scratch folder that a lock guards, and give the lock up."""
    shutil.rmtree(Path(lock.lock_file).with_suffix(""), ignore_errors=True)
    Path(lock.lock_file).unlink(missing_ok=True)
    lock.release()


def _with_slash(path: Path) -> str:
    return f"{str(path).rstrip('/')}/"
