"""Installing a commit into one of asv's environments, and knowing afterwards that it is still there, whole."""

import contextlib
import hashlib
import os
import re
from pathlib import Path
from typing import Any

from asv.build_cache import BuildCache

from .config import installs_dependencies, requirement_files
from .dependencies import Dependencies, note_on
from .project import Project

BUILD_WHEEL = "python -m pip wheel --no-deps -w {build_cache_dir} {build_dir}"
INSTALL_WHEEL = "in-dir={env_dir} python -m pip install --no-deps --force-reinstall {wheel_file}"
# Variables of the user's shell that change what a build makes.
BUILD_VARIABLES = re.compile(
    r"CC|CXX|FC|NVCC|CUDACXX|CUDAARCHS|CUDA_HOME|(C|CXX|CPP|F|LD|CUDA|RUST)FLAGS|NVCC_\w*FLAGS"
    r"|CMAKE_(ARGS|BUILD_TYPE)|TORCH_CUDA_ARCH_LIST"
)
PATH_FILE = "~mxbench.pth"  # Python reads these files in the order of their names, and this one must come last
# The line for that file. It moves the folders `own` to just before the first site-packages.
MOVE_TO_THE_FRONT = (
    "import sys; own = {own!a}; sys.path[:] = (lambda own: [p for p in sys.path if p not in own])(own); "
    "place = [p.endswith('site-packages') for p in sys.path].index(True); sys.path[place:place] = own"
)


class Installation:
    """asv notes which commit an environment holds only after it has checked the next one out, and it reuses a build
    whatever commands made it. So we keep a stamp of our own, which is written last and removed first."""

    def __init__(self, project: Project, asv: Any) -> None:
        self._project, self._asv, self.folder = project, asv, Path(asv._path)
        self.checkout = Path(asv._build_root)
        self._stamp, self._began = self.folder / "mxbench-installed", self.folder / "mxbench-install-began"
        self._made_in, self._asvs_mark = self.folder / "mxbench-made-in", self.folder / "asv-env-info.json"
        self._why = self.folder / "mxbench-made-again"

    def holds(self, commit: str) -> bool:
        if self._asv.installed_commit_hash != commit or not (self._stamp.is_file() and self._began.is_file()):
            return False
        return self._stamp.read_text() == self._describe(commit)

    def install(self, repo: Any, commit: str) -> None:
        """Have asv build and install the commit. This is for a child process: see `building.in_a_child`."""
        self._stamp.unlink(missing_ok=True)
        self._asv._cache = _CacheByRecipe(self._asv._cache, self._recipe())
        self._asv.checkout_project = self._check_out
        # An environment's scripts and path files hold its own path, so it does not survive a move or a copy.
        has_moved = self._made_in.is_file() and self._made_in.read_bytes() != bytes(self.folder)
        if has_moved or not self._asvs_mark.is_file():
            self._make_anew("its folder was moved or copied" if has_moved else "making it was interrupted")
        self._mend_default_commands()
        self._install_project(repo, commit)
        dependencies = Dependencies(self._project, self._asv, commit)
        if dependencies.need_a_new_environment():
            self._make_anew(
                "this version declares other dependencies than it held, or their installation was cut short"
            )
            self._install_project(repo, commit)
        dependencies.install()
        if own := [str(path) for path in self.on_the_path(commit)]:
            for site in self.sites():
                (site / PATH_FILE).write_text(MOVE_TO_THE_FRONT.format(own=own))
        self._stamp.write_text(self._describe(commit))

    def note(self) -> str:
        """Return what the user is to be told of the installation."""
        return note_on(self.folder)

    def why_made_again(self) -> str:
        """Say, once, why the latest installation has made the environment again, if it has."""
        why = self._why.read_text() if self._why.is_file() else ""
        self._why.unlink(missing_ok=True)
        return why

    def _mend_default_commands(self) -> None:
        """asv's default build also makes a wheel of each dependency, and then cannot tell which is the subject's. Its
        default installation replaces the matrix's versions with the latest."""
        asv, as_configured = self._asv, self._asv._get_install_checksum()
        asv._get_install_checksum = lambda: as_configured  # by which other processes know the installation
        if asv._build_command is None:
            asv._build_command = ["PIP_NO_BUILD_ISOLATION=0 python -m build", BUILD_WHEEL]
        if asv._install_command is None and installs_dependencies(self._project.config):
            asv._install_command = [INSTALL_WHEEL]

    def _make_anew(self, why: str) -> None:
        self._asvs_mark.unlink(missing_ok=True)
        self._asv._is_setup = False
        self._asv.create()
        self._why.write_text(why)

    def _install_project(self, repo: Any, commit: str) -> None:
        self._made_in.write_bytes(bytes(self.folder))
        self._asv._set_installed_commit_hash(None)
        for site in self.sites():
            (site / PATH_FILE).unlink(missing_ok=True)  # the build's tools are to be the environment's own
        self._began.write_text(commit)
        self._asv.install_project(self._project.config, repo, commit)

    def _check_out(self, repo: Any, commit: str) -> None:
        """Have asv check the commit out, and lend its clone all the repository's objects. A clone of a shallow
        repository shares none of them, and a working tree's commit is on no branch."""
        objects = self._project.versioned().objects()
        os.environ["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = str(objects)
        type(self._asv).checkout_project(self._asv, repo, commit)
        del os.environ["GIT_ALTERNATE_OBJECT_DIRECTORIES"]  # a build may run git in other repositories
        (self.checkout / ".git/objects/info").mkdir(exist_ok=True)
        (self.checkout / ".git/objects/info/alternates").write_bytes(bytes(objects) + b"\n")

    def began(self) -> int:
        """Return when the latest installation began, in nanoseconds by the disk's clock."""
        return self._began.stat().st_mtime_ns

    def sites(self) -> list[Path]:
        return sorted(self.folder.glob("lib/*/site-packages"))

    def on_the_path(self, commit: str) -> list[Path]:
        """List the checkout's folders that the install command has put on the path. Python searches them after the
        environment's packages, where a script that is run from the repository would search them first."""
        files = [file for site in self.sites() for file in sorted(site.glob("*.pth"))]
        lines = (Path(os.path.normpath(line)) for file in files for line in os.fsdecode(file.read_bytes()).splitlines())
        checkout = self.checkout.resolve()
        inside = [path for path in lines if path.is_absolute() and path.resolve().is_relative_to(checkout)]

        def is_a_package(path: Path) -> bool:
            """Tell whether a folder is imported as a package. Where code imports `src.datasets`, a bare `datasets`
            means the environment's."""
            imported = rf"^\s*(import|from) +{re.escape(path.name)}\b"
            return (path / "__init__.py").exists() or self._project.versioned().mentions(imported, commit)

        folders = (path for path in dict.fromkeys(inside) if path.is_dir())
        return [path for path in folders if not (path.parent in inside and is_a_package(path))]

    def _describe(self, commit: str) -> str:
        """Make a digest that changes with the commit, with how and where it is installed, and with any write to its
        checkout."""
        dates = {}
        for name in self._project.versioned().files(commit):
            with contextlib.suppress(OSError):
                status = (self.checkout / name).lstat()
                dates[name] = status.st_size, status.st_mtime_ns
        return _digest(commit, self._recipe(), requirement_files(self._project.config), self.folder, dates)

    def _recipe(self) -> str:
        """Make a digest of the commands, of the files beside the configuration that they name, and of the compilers'
        variables."""
        config = self._project.config
        commands = config.build_command, config.install_command, config.uninstall_command
        lines = [line for command in commands for line in ([command] if isinstance(command, str) else command or ())]
        named = [self._project.root / name for line in lines for name in re.findall(r"{conf_dir}/([^\s'\";&|]+)", line)]
        scripts = [path.read_bytes() for path in named if path.is_file()]
        variables = sorted(item for item in os.environ.items() if BUILD_VARIABLES.fullmatch(item[0]))
        return _digest(config.project, config.repo_subdir, commands, scripts, variables)[:12]


class _CacheByRecipe:
    """asv's build cache, with an entry for each commit and each way of building it."""

    def __init__(self, cache: BuildCache, recipe: str) -> None:
        self._cache, self._recipe = cache, recipe

    def get_cache_dir(self, commit: str) -> str | None:
        return self._cache.get_cache_dir(f"{commit}-{self._recipe}")

    def create_cache_dir(self, commit: str) -> str:
        return self._cache.create_cache_dir(f"{commit}-{self._recipe}")

    def finalize_cache_dir(self, commit: str) -> None:
        self._cache.finalize_cache_dir(f"{commit}-{self._recipe}")


def _digest(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()
