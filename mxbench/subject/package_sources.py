"""Finding where the user's packages come from. An installer that overlooks a private source takes the public index's
package of the same name, which is a stranger's."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from .packaging import read_pyproject, read_toml, setup_scripts
from .pinned import package_in

# Other files that declare dependencies. `pip install` and `uv pip install` read none of them unasked.
UNREAD = ("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml", "Pipfile", "environment.y*ml", "requirements/*.txt")
UVS_PRIVATE_INDEXES = ("UV_INDEX", "UV_EXTRA_INDEX_URL")
UVS_OTHER_SOURCES = ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_FIND_LINKS")
PUBLIC_INDEX = re.compile(r"https://pypi(\.python)?\.org/simple")
DEPENDENCY_LINKS = re.compile(
    rb"""^[^#\n]*dependency_links['"]?\s*[=:][ \t]*(\r?\n[ \t]+)?(?!\[\s*\])\S""", re.MULTILINE
)
# A line of a requirement file, of conda's environment file or of a Pipfile that says where one package comes from.
WITH_A_SOURCE = re.compile(
    r"""^[\s"'-]*([\w.-]+)["']?(?:\[.*?\])? *(?:@|= *\{.*\b(?:git|file|path|index *= *(?!["']pypi["'])\S))"""
    r"|#egg=([\w.-]+)",
    re.MULTILINE,
)


def signs_of_uv(folder: Path, checkout: Path) -> list[object]:
    """Collect the signs that the user installs with uv, up to the top of a workspace."""
    found: list[object] = [name for name in UVS_PRIVATE_INDEXES if os.environ.get(name)]
    found += _sources_of_uv_alone()
    for each in (each for each in (folder, *folder.parents) if each.is_relative_to(checkout)):
        if "uv" in (tools := read_pyproject(each).get("tool", {})):
            found.append(tools["uv"])
        if (each / "uv.toml").is_file():
            found.append((each / "uv.toml").read_bytes())
        if (each / "uv.lock").is_file():
            found.append("uv.lock")
    return found


def _sources_of_uv_alone() -> list[str]:
    """List the indexes and folders that the user's or the system's settings give to uv and not to pip. Where pip has an
    index that uv lacks, neither installer knows them all, and pip stays the one."""
    home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    uvs = _addresses(os.environ.get(name, "") for name in UVS_OTHER_SOURCES)
    for path in _settings_files("UV_CONFIG_FILE", home / "uv/uv.toml", Path("/etc/uv/uv.toml")):
        settings = read_toml(path)
        for table in (settings, settings.get("pip", {})):
            uvs |= _addresses([table.get("index-url", ""), *table.get("extra-index-url", ())])
            uvs |= _addresses([*table.get("find-links", ()), *(index["url"] for index in table.get("index", ()))])
    usual = home / "pip/pip.conf", Path.home() / ".pip/pip.conf", Path("/etc/pip.conf"), Path("/etc/xdg/pip/pip.conf")
    pips = [path.read_text(errors="replace") for path in _settings_files("PIP_CONFIG_FILE", *usual)]
    pips += [f"{name} = {value}" for name, value in os.environ.items() if name.startswith("PIP_")]
    indexes = _addresses(re.findall(r"(?im)^[\w-]*index.url\s*[=:](.*(?:\n[ \t]+.*)*)", "\n".join(pips)))
    return sorted(each for each in uvs if not any(each in text for text in pips)) if indexes <= uvs else []


def _settings_files(variable: str, *usual: Path) -> list[Path]:
    """List an installer's files of settings. The one that the variable names takes the place of the usual ones."""
    paths = [Path(os.environ[variable])] if os.environ.get(variable) else usual
    return [path for path in paths if path.is_file()]


def _addresses(texts: Iterable[str]) -> set[str]:
    words = (word.rstrip("/") for text in texts for word in re.split(r"[\s,]+", text))
    return {word for word in words if word and not PUBLIC_INDEX.fullmatch(word)}


def unknown_sources(folder: Path) -> str:
    """Name a setting that gives a dependency's source, where the built package has only that dependency's name."""
    pyproject = read_pyproject(folder)
    tools = pyproject.get("tool", {})
    for tool in ("poetry", "pdm"):
        if _addresses(source.get("url", "") for source in tools.get(tool, {}).get("source", ())):
            return f"[[tool.{tool}.source]]"
    if pyproject.get("project", {}).get("dependencies"):  # Poetry's own table then only adds to those
        for entry in tools.get("poetry", {}).get("dependencies", {}).values():
            tables = (each for each in (entry if isinstance(entry, list) else [entry]) if isinstance(each, dict))
            if any(table.keys() & {"git", "url", "path"} for table in tables):
                return "[tool.poetry.dependencies]"
    return "dependency_links" if DEPENDENCY_LINKS.search(setup_scripts(folder)) else ""


def unread_files(folder: Path) -> list[Path]:
    return [path for pattern in UNREAD for path in sorted(folder.glob(pattern)) if path.is_file()]


def unread_file_with_a_source(folder: Path, needs: Sequence[str]) -> str:
    """Name a file that no installer reads, and that says where one of these dependencies comes from."""
    bare = {package_in(line) for line in needs if "@" not in line and "extra ==" not in line}
    for path in (path for path in unread_files(folder) if path.suffix not in (".lock", ".toml")):
        names = (name or egg for name, egg in WITH_A_SOURCE.findall(path.read_text(errors="replace")))
        if bare.intersection(map(package_in, names)):
            return str(path.relative_to(folder))
    return ""
