"""JSON files that are whole whenever they can be seen."""

import contextlib
import json
import os
import re
from pathlib import Path
from typing import Any

from ..errors import UserError

STREAM = re.compile(r"/dev/(stdout$|stderr$|fd/)|/proc/")  # these lead to a file where the shell has redirected them


class Damaged(Exception):
    """A file is not what its name promises."""


def write_atomically(path: Path, content: bytes) -> None:
    """A kill or a full disk leaves the old file as it was. A symbolic link stays, and its target is replaced."""
    if is_stream(path):
        _write_stream(path, content)
        return
    target = Path(os.path.realpath(path))
    partial = target.with_name(f"{target.name}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        if partial.is_file():
            partial.unlink()
        raise UserError(f"Could not write {path}: {error.strerror}. What was stored before is intact.") from error


def is_stream(path: Path) -> bool:
    """Tell whether a path is a pipe, a device or a descriptor, which is appended to and never replaced."""
    return bool(STREAM.match(str(path.absolute()))) or (path.exists() and not path.is_file())


def _write_stream(path: Path, content: bytes) -> None:
    try:
        with contextlib.suppress(BrokenPipeError), path.open("ab") as stream:
            stream.write(content)
    except OSError as error:
        raise UserError(f"Could not write {path}: {error.strerror}.") from error


def write_json(path: Path, data: Any, indent: int | None = None) -> None:
    content = (json.dumps(data, indent=indent, sort_keys=indent is not None) + "\n").encode()
    if not path.is_file() or path.read_bytes() != content:
        write_atomically(path, content)


def read_json(path: Path, version: int, whose: str = "asv's") -> dict[str, Any]:
    """A file in the given version of its format."""
    try:
        data = json.loads(path.read_bytes())  # from bytes, json also accepts a byte-order mark and UTF-16
    except (ValueError, RecursionError) as error:
        raise Damaged(f"it is not JSON ({error})") from error
    if not isinstance(data, dict) or not isinstance(data.get("version"), int):
        raise Damaged(f"it is not one of {whose} files")
    if data["version"] != version:
        remedy = "Upgrade mxbench." if data["version"] > version else "Run `asv update`."
        raise UserError(f"{path} is in version {data['version']} of {whose} format, not {version}. {remedy}")
    return data


def set_aside(path: Path) -> Path:
    """Rename a file to something that neither asv nor mxbench reads."""
    number = 1
    while (aside := path.with_name(f"{path.name}.damaged-{number}")).exists():
        number += 1
    return path.rename(aside)


def check_writable(path: Path) -> None:
    """Before long work whose result goes to `path`."""
    folder = next(parent for parent in Path(os.path.realpath(path)).parents if parent.exists())
    if path.is_dir() or not folder.is_dir() or not os.access(path if path.exists() else folder, os.W_OK):
        raise UserError(f"Cannot write {path}: it is a folder, or {folder} is not a folder that you may write to.")
