"""A configuration, and where its things are."""

import copy
import functools
import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from asv.config import Config
from asv.repo import get_repo

from ..core.errors import UserError
from ..worker.places import CODE_SUFFIXES
from . import config
from .git import Repository, Revision, tracked_in
from .public_names import keep_secrets_of

PACKAGE = Path(__file__).resolve().parent.parent
INSTALLED_MODELS = PACKAGE.parent / "bench_models"
ACCEPTED = "mxbench-accepted"  # the folder of accepted slowdowns
DASHBOARDS = ("dashboard", "mxbench-dashboard")  # where `mxbench report` writes by default


class Project:
    """`root` is the folder of the configuration, or any other folder where mxbench is installed."""

    def __init__(self, root: Path, given: Config | None = None, file_name: str | None = None) -> None:
        """The configuration is `given`, or else is read from `file_name` in `root`, or else from asv.conf.json."""
        self.root, self._given, self._file_name = root, given, file_name
        self.config_name = file_name or config.FILE_NAMES[0]
        self.has_config = bool(given or file_name) or any((root / name).is_file() for name in config.FILE_NAMES)

    @staticmethod
    def nearest(file: Path | None = None) -> "Project":
        """Return the project of `file`, or else of the nearest asv.conf.json. It is for commands that run no suite."""
        here = Path.cwd()
        if file is None:
            return next((p for p in map(Project, (here, *here.parents)) if p.has_config), Project(here))
        if not file.is_file():
            raise UserError(f"--config names {file}, which is no file.{_choices(config.files_in(here))}")
        return Project(file.parent.resolve(), file_name=file.name)

    @staticmethod
    def find(file: Path | None = None) -> "Project":
        """Return the nearest project, but refuse to put the built-in suite in the place of the user's own."""
        project, here = Project.nearest(file), Path.cwd()
        if file or (project.has_config and (project.root == here or not project.is_built_in)):
            return project
        above = [here, *here.parents]
        if project.has_config:
            searched = above[: above.index(project.root)]
        else:
            searched = above[: next((i for i, folder in enumerate(above) if (folder / ".git").exists()), 0) + 1]
        for folder in searched:
            has_suite = (folder / "benchmarks").is_dir()
            files = config.files_in(folder)
            if has_suite or (folder / ".git").exists():
                files += config.files_in(folder, "*/")
            if files:
                raise UserError(f"{folder} has no asv.conf.json.{_choices(files)}")
            if has_suite:
                raise UserError(
                    f"{folder} has benchmarks/, but no asv.conf.json that says how to run them. Name a configuration "
                    "with --config FILE, or write one with `mxbench init`. The built-in benchmarks run in any other "
                    "folder."
                )
        return project

    @functools.cached_property
    def config(self) -> Config:
        """Read the configuration, with `repo` as the top of its repository, since asv knows no other."""
        if not self.has_config:
            return config.without_a_file()
        read = copy.copy(self._given or config.read_config(self.root, self._file_name))
        keep_secrets_of(read)
        config.check_config(read, self.config_name)
        folder = (self.root / read.repo).resolve()
        if folder.is_dir() and (repository := Repository.around(folder)):
            subdir = os.path.normpath(folder.relative_to(repository.path) / read.repo_subdir)
            read.repo, read.repo_subdir = str(repository.path), "" if subdir == "." else subdir
        return read

    @property
    def config_file(self) -> Path:
        names = [self._file_name] if self._file_name else config.FILE_NAMES
        return next((self.root / name for name in names if (self.root / name).is_file()), self.root / names[0])

    @functools.cached_property
    def is_built_in(self) -> bool:
        """Tell whether the subject is a bench_models, which runs on the pinned MXNet and needs no build."""
        settings = self.config
        commands = settings.build_command, settings.install_command, settings.uninstall_command
        is_plain = settings.environment_type == config.PINNED_TYPE and commands == (None, None, None)
        is_plain &= config.requirement_files(settings) is None
        return is_plain and not self.is_mxnet and (not self.has_config or (self.root / "bench_models").is_dir())

    @property
    def is_mxnet(self) -> bool:
        return self.config.project.lower() == "mxnet"

    @property
    def results(self) -> Path:
        return self._folder(self.config.results_dir)

    @property
    def environments(self) -> Path:
        return self._folder(self.config.env_dir)

    @property
    def cache(self) -> Path:
        return self.root / ".asv"

    @property
    def benchmarks(self) -> Path:
        folder = self._folder(self.config.benchmark_dir)
        if self.has_config and (folder.exists() or not self.is_mxnet or self.config.benchmark_dir != "benchmarks"):
            return folder
        from_wheel = PACKAGE / "_benchmarks"
        return from_wheel if from_wheel.is_dir() else PACKAGE.parent / "benchmarks"

    @property
    def working_models(self) -> Path:
        own = self.root / "bench_models"
        return own if self.has_config and own.is_dir() else INSTALLED_MODELS

    def _folder(self, setting: str) -> Path:
        return Path(os.path.normpath(self.root / setting))

    @functools.cached_property
    def asv_repo(self) -> Any:
        """Give asv's object for the repository. For a remote repository, this makes asv's mirror of it."""
        with config.as_asv_runs(self.root):
            return get_repo(self.config)

    @functools.cached_property
    def repository(self) -> Repository | None:
        """Find the repository. Built-in workloads that are under no version control have none."""
        if not self.has_config:
            return None
        folder = self.root / self.config.repo
        if not folder.is_dir():
            return Repository(Path(self.asv_repo._path), is_mirror=True)
        if (found := Repository.around(folder.resolve())) or self.is_built_in:
            return found
        raise UserError(f'"repo" in {self.config_name} names {folder.resolve()}, of which git tracks nothing.')

    def versioned(self) -> Repository:
        if not self.repository:
            raise UserError(f"{self.root} is not a git checkout, so it has no commits to choose from.")
        return self.repository

    def revision(self, name: str = "HEAD") -> Revision:
        """Find a commit by its name. With no git, HEAD stands for the present workloads, under a hash of their
        contents."""
        if self.repository or name != "HEAD":
            return self.versioned().revision(name)
        files = sorted(self.working_models.rglob("*.py"))
        digest = hashlib.sha1(b"".join(file.read_bytes() for file in files)).hexdigest()
        date = int(max(file.stat().st_mtime for file in files))
        return Revision(digest, "installed workloads", date * 1000, date, 0)

    @functools.cached_property
    def working_tree(self) -> Revision:
        """Give the working tree as a commit. It is made once, so that later edits do not reach a command that runs."""
        return self.versioned().snapshot(self._pathspecs())

    def working_copy(self) -> Repository | None:
        """Find the subject's working tree. Where "repo" is a URL, the configuration may lie in a clone of it."""
        folder = (self.root / self.config.repo).resolve()
        found = Repository.around(folder) if folder.is_dir() else None
        if found and not found.is_mirror:
            return found
        mirror = found or vars(self).get("repository")  # an existing environment needs none, so none is made here
        above = self.root.resolve(), *self.root.resolve().parents
        home = next((Repository(folder) for folder in above if (folder / ".git").exists()), None)
        return home if home and (not mirror or home.shares_history_with(mirror)) else None

    def uncommitted(self) -> list[str]:
        """List the subject's files that differ from HEAD."""
        return self.repository.uncommitted(self._pathspecs()) if self.repository else []

    def differing_from(self, commit: str) -> list[str]:
        """List the working tree's tracked files that are not known to be as a commit has them."""
        if not (repository := self.working_copy()):
            return []
        if not repository.has_object(commit):  # it is a clone of the URL in "repo", and is behind
            return sorted(repository.tracked())
        return sorted(repository.differing_from(commit, self._pathspecs()))

    def our_files(self) -> list[Path]:
        """List the configurations, and the files and folders that mxbench and asv write."""
        ours = [
            self.cache,
            self.root / ACCEPTED,
            *(self.root / name for name in config.FILE_NAMES),
            *config.files_in(self.root),
        ]
        ours += _without_code(self.results, "benchmarks.json", "*/machine.json")
        ours += _without_code(self.environments, "*/asv-env-info.json", "*/*/asv-env-info.json", "*/pyvenv.cfg")
        if ((site := self._folder(self.config.html_dir)) / "asv.js").exists():
            ours.append(site)
        for folder in (self.root / name for name in DASHBOARDS):
            if any((folder / "mxbench" / name).exists() for name in ("data.js", "dashboard.html")):
                ours += [folder / "index.html", folder / "mxbench"]
        return ours

    def not_the_subjects(self) -> list[str]:
        """Our own files and the benchmarks, as paths in the repository."""
        top, ours = self.versioned().path, self.our_files()
        if not (self.benchmarks.parent / "__init__.py").exists():  # inside a package, they are part of its build
            ours.append(self.benchmarks)
        ours = [path.resolve() for path in ours]
        return [str(path.relative_to(top)) for path in ours if top in path.parents]

    def _pathspecs(self) -> list[str]:
        if self.is_built_in:
            return [os.path.join(self.config.repo_subdir, "bench_models")]  # noqa: PTH118
        left_out = self.not_the_subjects()
        if (ignored := self.root.resolve() / ".gitignore").is_relative_to(top := self.versioned().path):
            left_out.append(str(ignored.relative_to(top)))  # to which `mxbench init` adds
        return [".", *(f":(exclude,literal){path}" for path in left_out)]


def _without_code(folder: Path, *marks: str) -> list[Path]:
    """Return a folder that we write into. Where the subject has code in it too, as in a package named env/, return
    only our entries, which are those that match one of the `marks`."""
    if not any(folder.glob("*.py")) and not any(name.endswith(CODE_SUFFIXES) for name in tracked_in(folder)):
        return [folder]
    return [folder / path.relative_to(folder).parts[0] for mark in marks for path in folder.glob(mark)]


def _choices(files: Sequence[Path]) -> str:
    """Tell the user which configurations there are to choose from."""
    names = ", ".join(os.path.relpath(file) for file in files)
    return f" Choose a configuration with --config FILE: {names}." if files else ""
