"""Reading whether a repository is a Python package, and how it is built."""

from pathlib import Path
from typing import Any

import tomli

from ..core.errors import UserError


def read_toml(path: Path) -> dict[str, Any]:
    """Read a file that may be missing."""
    try:
        return tomli.loads(path.read_text("utf-8-sig")) if path.is_file() else {}
    except ValueError as error:
        raise UserError(f"{path} is not TOML in UTF-8: {error}.") from error


def read_pyproject(folder: Path) -> dict[str, Any]:
    return read_toml(folder / "pyproject.toml")


def setup_scripts(folder: Path) -> bytes:
    """Return the contents of setup.py and setup.cfg."""
    return b"\n".join(path.read_bytes() for path in (folder / "setup.py", folder / "setup.cfg") if path.is_file())


def is_a_package(folder: Path) -> bool:
    """Tell a package from an application. By default uv builds no project that lacks a build system."""
    pyproject = read_pyproject(folder)
    tools = pyproject.get("tool", {})
    if False in (tools.get("poetry", {}).get("package-mode"), tools.get("pdm", {}).get("distribution")):
        return False
    has_a_build = (folder / "setup.py").is_file() or "build-system" in pyproject
    if "uv" in tools or (folder / "uv.lock").is_file():
        return tools.get("uv", {}).get("package", has_a_build)
    return has_a_build or "project" in pyproject


def takes_any_folder_for_a_package(folder: Path) -> bool:
    """Tell whether setuptools searches the top folder for packages. It refuses to build when it finds a second one, and
    passes over only a few usual names and those that could not be imported."""
    pyproject = read_pyproject(folder)
    backend = pyproject.get("build-system", {}).get("build-backend", "setuptools")
    names_them = {"packages", "py-modules"} & pyproject.get("tool", {}).get("setuptools", {}).keys()
    names_them = names_them or any(word in setup_scripts(folder) for word in (b"packages", b"py_modules"))
    return is_a_package(folder) and backend.startswith("setuptools") and not (names_them or (folder / "src").is_dir())
