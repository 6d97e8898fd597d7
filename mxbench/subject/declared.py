"""Finding the files in which a commit declares its dependencies. Only pip or uv reads a requirement file."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from ..core.errors import UserError
from . import config
from .package_sources import signs_of_uv, unknown_sources, unread_file_with_a_source
from .packaging import read_pyproject
from .project import Project

USUAL_FILE = "requirements.txt"
ENCODINGS = ("utf-8", "utf-16-le", "utf-16-be")  # those of a requirement file


@dataclass(frozen=True)
class Declared:
    """What one commit asks to have installed."""

    folder: Path  # of the subject, in the commit's checkout
    files: Sequence[str] = ()  # requirement files, relative to that folder
    needs: Sequence[str] = ()  # the package's own dependencies
    contents: Sequence[bytes] = ()  # of the requirement files, and of the files that those name
    uv_settings: Sequence[object] = ()  # if there are any, uv is the installer
    has_project_table: bool = False
    unknown_sources: str = ""  # a setting that says where packages come from, and that neither pip nor uv reads

    def digest(self) -> str:
        """Make a digest that changes with the declaration, and with nothing else in the commit."""
        parts = self.files, self.needs, self.contents, self.uv_settings, self.unknown_sources
        return hashlib.sha256(ascii(parts).encode()).hexdigest()

    def parse_needs(self) -> list[Requirement]:
        try:
            return [Requirement(line) for line in self.needs]
        except InvalidRequirement as error:
            raise UserError(f"One of the project's dependencies is no requirement: {error}") from error

    def mentions(self, text: str) -> bool:
        return any(_mentions(content, text) for content in self.contents)


def find_declared(project: Project, commit: str, checkout: Path, of_its_wheel: Sequence[str] | None) -> Declared:
    """Find the dependencies that a commit declares. `of_its_wheel` has the dependencies in the commit's wheel, if it
    has built one."""
    folder = checkout / project.config.repo_subdir
    if not config.installs_dependencies(project.config):
        return Declared(folder)
    files = [name for name in config.requirement_files(project.config) or () if _is_there(project, folder, name)]
    pyproject = read_pyproject(folder)
    needs = pyproject.get("project", {}).get("dependencies", []) if of_its_wheel is None else of_its_wheel
    tracked = [checkout / name for name in project.versioned().files(commit)] if files else []
    contents = _with_named_files([folder / name for name in files], tracked)
    unknown = unknown_sources(folder) or ("" if files else unread_file_with_a_source(folder, needs))
    return Declared(folder, files, needs, contents, signs_of_uv(folder, checkout), "project" in pyproject, unknown)


def _is_there(project: Project, folder: Path, name: str) -> bool:
    """Tell whether a commit has a requirement file. A commit may be older than a file. A name that HEAD lacks too is a
    slip, unless it is the one that init wrote."""
    if (folder / name).is_file():
        return True
    path = os.path.normpath(Path(project.config.repo_subdir, name))
    if name != USUAL_FILE and not project.versioned().has_object(f"HEAD:{path}"):
        raise UserError(f'"{config.REQUIREMENT_FILES}" in {project.config_name} names {path}, which is not committed.')
    return False


def _with_named_files(files: Sequence[Path], tracked: Sequence[Path]) -> list[bytes]:
    """Read the files, and each tracked one whose name they contain, as after -r or -c. A name that is there by chance
    does no harm: a change of that file only has the dependencies installed afresh."""
    found, contents = list(files), []
    for file in found:
        contents.append(content := file.read_bytes())
        named = (path for path in tracked if path.suffix != ".py" and _mentions(content, path.name))
        if file.suffix in ("", ".txt", ".in", ".pip", ".lock") or file in files:
            found += [path for path in named if path not in found and path.is_file()]
    return contents


def _mentions(content: bytes, text: str) -> bool:
    return any(text.encode(encoding, "replace") in content for encoding in ENCODINGS)
