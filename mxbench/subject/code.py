"""One version of the subject, ready to run, and the proof that it is what ran."""

import abc
import filecmp
import functools
import hashlib
import os
import re
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from packaging.utils import canonicalize_name

from ..core.errors import UserError
from ..worker.places import Places, is_code
from .copying import is_an_environment
from .git import Repository, Revision
from .installing import Installation
from .project import PACKAGE, Project
from .trees import Tree

SOURCE_ROOTS = ("", "src", "python", "lib")
PROSE = re.compile(r"^docs?/|\.(md|rst)$|(^|/)(\.gitignore|(LICEN[CS]E|README|CHANGELOG)(\.txt)?)$")


class Origin(abc.ABC):
    """Stops a run in which the subject is not the version that its numbers would be given for."""

    revision: Revision | None = None

    def __init__(self, project: Project, tree: Tree) -> None:
        self._project, self._tree = project, tree
        self._top = tree.working_tree.path if tree.working_tree else None
        self._tracked = tree.working_tree.tracked() if tree.working_tree else set()
        self._benchmarks = project.benchmarks.resolve()
        self._resolved: dict[str, Path] = {}

    @property
    def files(self) -> Collection[str]:
        """List the paths that git tracks in this version."""
        return self._tracked

    @abc.abstractmethod
    def check(self, imported: Mapping[str, str], reached: Sequence[str]) -> None:
        """Refuse a process that used another version's files. `imported` has its modules, and `reached` other paths."""

    def _resolve(self, file: str) -> Path:
        if file not in self._resolved:
            self._resolved[file] = Path(os.path.realpath(file))
        return self._resolved[file]

    def _name_in_git(self, path: Path) -> str | None:
        """Return the name by which git would know a path, if that is in the working tree."""
        return str(path.relative_to(self._top)) if self._top and path.is_relative_to(self._top) else None

    def _name_if_copied(self, path: Path) -> str | None:
        """Return git's name for a path in the tree, if the benchmark folder holds the subject. The tree then has the
        working tree's version of it."""
        copy = self._tree.of(self._top) if self._top and self._top.is_relative_to(self._benchmarks) else None
        return str(path.relative_to(copy)) if copy and path.is_relative_to(copy) else None

    def _is_a_benchmarks(self, path: Path) -> bool:
        """Tell whether a path is in the benchmark folder, unless that folder also holds the code under test."""
        holds_the_subject = self._project.versioned().path.is_relative_to(self._benchmarks)
        return path.is_relative_to(self._benchmarks) and not holds_the_subject


class InPlace(Origin):
    """For a subject that runs from wherever the user has it. Its code must not change during the command."""

    def __init__(self, project: Project, tree: Tree, claimed: Revision | None = None) -> None:
        """`claimed` is the commit under which its numbers will be stored."""
        super().__init__(project, tree)
        self._claimed, self._as_claimed = claimed, set[str]()
        self._not_as_claimed = project.differing_from(claimed.commit) if claimed else []
        self._is_the_subjects: dict[str, bool] = {}

    def check(self, imported: Mapping[str, str], reached: Sequence[str]) -> None:
        files = *imported.values(), *reached
        for file in filter(self._is_tracked_code, files):
            status = os.stat(file) if os.path.exists(file) else None  # noqa: PTH110, PTH116
            if not status or min(status.st_mtime_ns, status.st_ctime_ns) > self._tree.taken:
                raise UserError(
                    f"{self._resolve(file)} has changed since this command began, and it runs from the working tree, "
                    "so the numbers would be those of two versions. Run the command again."
                )
        for file in files if self._not_as_claimed else ():
            if file not in self._as_claimed:
                self._check_claim(self._resolve(file))
                self._as_claimed.add(file)

    def _check_claim(self, path: Path) -> None:
        """Refuse a file that differs from the claimed commit's. Tracked code may depend on any other file, so it is
        refused if any but prose differs."""
        assert self._claimed and self._top
        name = self._name_if_copied(path) or self._name_in_git(path)
        if not name or not self._may_be_the_subjects(self._top / name):
            return
        name = self._entry_for(name)
        is_tracked_code = is_code(path) and name in self._tracked
        others = (each for each in self._not_as_claimed if not PROSE.search(each)) if is_tracked_code else ()
        for different in (name, *others):
            if different in self._not_as_claimed and self._may_be_the_subjects(self._top / different):
                raise UserError(
                    f"A benchmark used {name} from the working tree, where {different} is not that of "
                    f"{self._claimed.short_name}, so the numbers would not be that commit's. Check the commit out, "
                    "or commit or stash your changes."
                )

    def _entry_for(self, name: str) -> str:
        """Give the path that git tracks for a file. For a file in a submodule, that is the submodule."""
        return next((str(folder) for folder in Path(name).parents if str(folder) in self._tracked), name)

    def _may_be_the_subjects(self, path: Path) -> bool:
        """Tell a path of the working tree from the benchmarks, mxbench's own files and an environment within it."""
        if self._is_a_benchmarks(path):
            return False
        ours = PACKAGE, *(each.resolve() for each in self._project.our_files())
        folders = (folder for folder in path.parents if self._top in folder.parents)
        return not any(map(path.is_relative_to, ours)) and not any(map(is_an_environment, folders))

    def _is_tracked_code(self, file: str) -> bool:
        if file not in self._is_the_subjects:
            path = self._resolve(file)
            name = None if path.is_relative_to(PACKAGE) else self._name_in_git(path)
            is_tracked = name is not None and self._entry_for(name) in self._tracked
            self._is_the_subjects[file] = is_tracked and is_code(path)
        return self._is_the_subjects[file]


class Committed(Origin):
    """For a subject that must come from one commit."""

    revision: Revision

    def __init__(self, project: Project, tree: Tree, revision: Revision, installation: Installation | None) -> None:
        """`installation` is where the commit was built and installed, if it was."""
        super().__init__(project, tree)
        self.revision = revision
        self._repository: Repository = project.versioned()
        self._exempt = {"__main__", "__mp_main__", "mxbench", "bench_models", project.benchmarks.name}
        self._ours = [PACKAGE, *(path.resolve() for path in project.our_files())]
        self._environment = installation.folder.resolve() if installation else None
        self._installed_since = installation.began() if installation else 0
        self._sites = installation.sites() if installation else []
        self._on_the_path = installation.on_the_path(revision.commit) if installation else []
        self._checked: set[str] = set()

    def check(self, imported: Mapping[str, str], reached: Sequence[str]) -> None:
        commit = self.revision.short_name
        for module, file in imported.items():
            if file not in self._checked and module.partition(".")[0] not in self._exempt:
                if why := self._why_foreign(module, file):
                    raise UserError(
                        f"{module} was imported from {file}, {why}, so the numbers would not be those of {commit}. "
                        "Check PYTHONPATH, ASV_PYTHONPATH, changes to sys.path, editable installs and the install "
                        "command. `mxbench init` sets up a repository to be measured."
                    )
                self._checked.add(file)
        for path in sorted(map(self._resolve, reached), reverse=True):  # a file says more than its folder
            if why := self._why_not_its_own(path):
                raise UserError(
                    f"A benchmark used {path}, {why}, so the numbers would not be those of {commit}. Give the path "
                    "relative to the benchmark's __file__, which leads to each commit's own files."
                )

    def _why_foreign(self, module: str, given: str) -> str | None:
        file, tree = self._resolve(given), self._tree
        if file.is_relative_to(tree.path) or self._is_a_benchmarks(file):
            return self._why_not_its_own(file)
        if self._name_in_git(file) in self._tracked:
            return "which is in the working tree"
        if Path(given).is_relative_to(tree.path) and (why := self._why_not_its_own(file)):
            return why
        if not self._environment:
            return None
        if module.partition(".")[0] in sys.stdlib_module_names:
            return self._why_hidden(module)
        return self._why_not_installed(module, file, self._environment)

    def _why_hidden(self, module: str) -> str | None:
        """Look for a module of the repository that a script would import in place of the standard library's."""
        for folder in self._on_the_path if "." not in module else ():
            for path in (folder / f"{module}.py", folder / module / "__init__.py"):
                pattern = rf"^\s*(import|from) +{module}\b"
                sources = self._tree.benchmarks.glob("**/*.py")
                if path.is_file() and (
                    self._repository.mentions(pattern, self.revision.commit)
                    or any(re.search(pattern.encode(), source.read_bytes(), re.MULTILINE) for source in sources)
                ):
                    return f"in the standard library, which hides the repository's own {module} (rename that)"
        return None

    def _why_not_installed(self, module: str, file: Path, environment: Path) -> str | None:
        stems = [PurePosixPath(self._project.config.repo_subdir, root, *module.split(".")) for root in SOURCE_ROOTS]
        paths = [f"{stem}{ending}" for stem in stems for ending in (".py", "/__init__.py")]
        path = next(filter(self._files.__contains__, paths), None)
        committed = path and self._repository.behind_links(self._entries, path)
        if not path or not isinstance(committed, str):  # a link that leaves the commit says nothing of the contents
            return None
        if not file.is_relative_to(environment):
            return "which is outside that commit's build"
        # A build may rewrite a file, such as its version's. Contents that git knows were not made in that way.
        if self._has_contents(file, path, committed):
            return None
        names = {_name_of_contents(file, committed), self._repository.name_if_added(file, path)}
        if file.stat().st_size and any(map(self._repository.has_object, names)):
            return "which is another commit's version of it"
        if file.stat().st_ctime_ns >= self._installed_since or file.is_relative_to(environment / "project"):
            return None
        # It was there before. That is right for a dependency whose name the repository uses for something else.
        rivals = [site / f"{module}{ending}" for site in self._sites for ending in (".py", "/__init__.py")]
        is_hiding = any(rival.is_file() and self._has_contents(rival, path, committed) for rival in rivals)
        if is_hiding or canonicalize_name(module.partition(".")[0]) == canonicalize_name(self._project.config.project):
            return "which the environment had before that commit was installed"
        return None

    def _has_contents(self, file: Path, path: str, committed: str) -> bool:
        """Tell whether a file is what the commit has at a path, either as git stores it or as git checks it out."""
        is_as_stored = _name_of_contents(file, committed) == committed
        return is_as_stored or self._repository.name_if_added(file, path) == committed

    def _why_not_its_own(self, path: Path) -> str | None:
        """Judge a path that a benchmark has read, loaded or named in a command."""
        tree = self._tree
        if in_git := self._name_if_copied(path):
            committed = self._files.get(in_git)
            is_edited = committed and path.is_file() and not self._has_contents(path, in_git, committed)
            return "which is the working tree's, since it is in the benchmark folder" if is_edited else None
        name = self._name_in_git(path)
        if any(map(path.is_relative_to, self._ours)) or path.is_relative_to(tree.path):
            return None
        if self._is_a_benchmarks(path):
            is_edited = path.is_file() and not are_equal(path, tree.of(path))
            return "which has changed since this command began" if is_edited else None
        if name is None:
            return None
        if is_code(path) and name not in self._tracked:
            return None if any(map(is_an_environment, path.parents)) else "which git does not track"
        if is_code(path):  # a program can load any file beside it
            name = "."
        elif not self._environment:  # the built-in workloads take the user's own models and data by their paths
            return None
        if different := self._first_difference(name):
            return f"in the working tree, where {different} is not that commit's"
        return None

    def _is_a_benchmarks(self, path: Path) -> bool:
        """Leave out the environments, which may lie in the benchmark folder."""
        is_installed = self._environment and path.is_relative_to(self._environment)
        return super()._is_a_benchmarks(path) and not is_installed

    def _first_difference(self, name: str) -> str | None:
        """Find a file of the subject, at or below `name`, that the working tree has in another version."""
        assert self._top
        ours = tuple(f"{path}/" for path in self._project.not_the_subjects())
        for file in sorted(self._tracked | self._files.keys()):
            is_meant = file == name or ((name == "." or file.startswith(f"{name}/")) and not PROSE.search(file))
            path = self._top / file
            if is_meant and not f"{file}/".startswith(ours) and not are_equal(path, self._tree.of(path)):
                return file
        return None

    @functools.cached_property
    def _entries(self) -> dict[str, tuple[str, str]]:
        return {path: (mode, name) for path, mode, name in self._repository.entries(self.revision.commit)}

    @functools.cached_property
    def _files(self) -> dict[str, str]:
        return {path: name for path, (_, name) in self._entries.items()}

    @property
    def files(self) -> Collection[str]:
        return self._files

    def digest(self) -> str:
        """Give a hash that is equal for two commits that differ only in prose, benchmarks and results."""
        ours = tuple(f"{path}/" for path in self._project.not_the_subjects())
        files = [
            item for item in self._files.items() if not f"{item[0]}/".startswith(ours) and not PROSE.search(item[0])
        ]
        return hashlib.sha256(repr(files).encode(errors="replace")).hexdigest()[:8]


def _name_of_contents(file: Path, like: str) -> str:
    """Compute git's name for a file's contents, with the hash function of the name `like`."""
    content = file.read_bytes()
    return hashlib.new("sha1" if len(like) == 40 else "sha256", b"blob %d\0" % len(content) + content).hexdigest()


def are_equal(first: Path, second: Path) -> bool:
    """Compare two files, or two submodules. filecmp remembers its answers until a file is written to."""
    if first.is_dir() and second.is_dir() and not first.is_symlink():
        return all(are_equal(first / path.name, path) for path in second.iterdir() if path.name != ".git")
    if first.is_file() and second.is_file():
        return first.samefile(second) or filecmp.cmp(first, second, shallow=False)
    return first.is_file() == second.is_file()


@dataclass(frozen=True)
class Code:
    models: Path  # bench_models
    origin: Origin | None = field(default=None, compare=False)  # None for workloads that are installed with mxbench
    digest: str = ""  # of the subject's files, where that says more than a digest of bench_models
    benchmarks: Path | None = None  # the benchmark folder that workers import; with None, the project's own
    places: Places = field(default_factory=Places)
