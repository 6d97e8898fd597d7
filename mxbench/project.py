"""Where things are: a checkout of this repository, or any other folder when mxbench is installed."""

import hashlib
import io
import os
import shutil
import subprocess
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .errors import UserError

PACKAGE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Revision:
    """A version of bench_models, under which results are stored."""

    commit: str
    subject: str
    date: int  # milliseconds, as asv keeps them
    # History is ordered by these two: the committer's date in seconds, and how many commits lead up to it.
    committed: int
    depth: int
    models: Path


@dataclass(frozen=True)
class Project:
    root: Path

    @staticmethod
    def find() -> "Project":
        here = Path.cwd()
        return next((p for p in map(Project, (here, *here.parents)) if p.has_sources), Project(here))

    @property
    def has_sources(self) -> bool:
        return (self.root / "asv.conf.json").is_file() and (self.root / "bench_models").is_dir()

    @property
    def is_checkout(self) -> bool:
        return self.has_sources and (self.root / ".git").exists()

    @property
    def results(self) -> Path:
        return self.root / "results"

    @property
    def cache(self) -> Path:
        return self.root / ".asv"

    @property
    def benchmarks(self) -> Path:
        from_wheel = PACKAGE / "_benchmarks"
        if self.has_sources:
            return self.root / "benchmarks"
        return from_wheel if from_wheel.is_dir() else PACKAGE.parent / "benchmarks"

    @property
    def working_models(self) -> Path:
        return (self.root if self.has_sources else PACKAGE.parent) / "bench_models"

    def revision(self, name: str | None = None) -> Revision:
        """A commit; by default HEAD, or with no git the present files under a hash of their contents."""
        if not self.is_checkout:
            if name not in (None, "HEAD"):
                raise UserError(f"{self.root} is not a git checkout of mxbench, so it has no commit {name!r}.")
            return self._unversioned()
        name = name or "HEAD"
        commit = self._git("rev-parse", "--verify", "-q", "--end-of-options", f"{name}^{{commit}}", check=False)
        if not commit:
            raise UserError(f"git knows no commit {name!r} here. A shallow clone needs `git fetch --unshallow`.")
        described = self._git("log", "-1", "--no-show-signature", "--format=%at %ct %s.", commit)
        date, committed, subject = described[:-1].split(" ", 2)
        depth = int(self._git("rev-list", "--count", commit))
        return Revision(commit, subject, int(date) * 1000, int(committed), depth, self._export(commit))

    def uncommitted(self) -> list[str]:
        """The files in bench_models that differ from HEAD."""
        if not self.is_checkout:
            return []
        status = self._git("status", "--porcelain", "--", "bench_models")
        return [line.split(None, 1)[1] for line in status.splitlines()]

    def _unversioned(self) -> Revision:
        files = sorted(self.working_models.rglob("*.py"))
        digest = hashlib.sha1(b"".join(file.read_bytes() for file in files)).hexdigest()
        date = int(max(file.stat().st_mtime for file in files))
        return Revision(digest, "installed workloads", date * 1000, date, 0, self.working_models)

    def _export(self, commit: str) -> Path:
        """Each version gets a folder that never changes, so no run can see another's commit."""
        tree = self._git("rev-parse", "--verify", "-q", f"{commit}:bench_models", check=False)
        folder = self.cache / "models" / (tree or "none")
        if tree and not folder.is_dir():
            folder.parent.mkdir(parents=True, exist_ok=True)
            staging = Path(tempfile.mkdtemp(dir=folder.parent))
            try:
                with tarfile.open(fileobj=io.BytesIO(self._run_git("archive", tree).stdout)) as archive:
                    for member in archive:
                        if member.isfile() and (source := archive.extractfile(member)):
                            (staging / member.name).parent.mkdir(parents=True, exist_ok=True)
                            (staging / member.name).write_bytes(source.read())
                staging.rename(folder)
            except OSError:
                if not folder.is_dir():  # otherwise another run was first
                    raise
            finally:
                shutil.rmtree(staging, ignore_errors=True)
        return folder

    def _git(self, *arguments: str, check: bool = True) -> str:
        return self._run_git(*arguments, check=check).stdout.decode(errors="replace").strip()

    def _run_git(self, *arguments: str, check: bool = True) -> subprocess.CompletedProcess[bytes]:
        environment = {**os.environ, "GIT_OPTIONAL_LOCKS": "0"}  # a kill must not leave index.lock behind
        done = subprocess.run(["git", *arguments], cwd=self.root, env=environment, capture_output=True)
        if done.returncode and (check or done.stderr):
            raise UserError(f"git {arguments[0]} failed: {done.stderr.decode(errors='replace').strip()}")
        return done
