"""JSON files that are whole whenever they can be seen."""

import contextlib
import json
import os
import re
import secrets
import shutil
import tempfile
import time
from pathlib import Path
from typing import Any

from ..core import console
from ..core.errors import UserError

STREAM = re.compile(r"/dev/(stdout$|stderr$|fd/)|/proc/")  # these lead to a file where the shell has redirected them
TEMPORARY = ".mxbench-{}.partial"
ABANDONED_SECONDS = 3600  # no write takes this long


class Damaged(Exception):
    """A file is not what its name promises."""


class Foreign(Damaged):
    """A file is whole JSON of another kind, and so may be the user's own."""


def write_atomically(path: Path, content: bytes) -> None:
    """Replace a file, so that a kill, a full disk or another writer never leaves a part of one.

    The file keeps its permissions. A symbolic link stays, and its target is replaced.
    """
    if is_stream(path):
        _write_stream(path, content)
        return
    target = Path(os.path.realpath(path))
    partial = target.with_name(TEMPORARY.format(secrets.token_hex(8)))  # tempfile's would be the owner's alone
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("xb") as file:
            with contextlib.suppress(OSError):  # the file is new, or its file system has no permissions
                shutil.copymode(target, partial)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise UserError(f"Could not write {path}: {error.strerror}. What was stored before is intact.") from error
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def remove_abandoned(folder: Path) -> None:
    """Remove the temporary files that killed writers have left in a folder."""
    for path in folder.glob(TEMPORARY.format("*")):
        with contextlib.suppress(OSError):
            if time.time() - path.stat().st_mtime > ABANDONED_SECONDS:
                path.unlink()


def is_stream(path: Path) -> bool:
    """Tell whether a path is a pipe, a device or a descriptor, which is appended to and never replaced."""
    return bool(STREAM.match(str(path.absolute()))) or (path.exists() and not path.is_file())


def _write_stream(path: Path, content: bytes) -> None:
    try:
        with contextlib.suppress(BrokenPipeError), path.open("ab") as stream:
            stream.write(content)
    except OSError as error:
        raise UserError(f"Could not write {path}: {error.strerror}.") from error


def write_json(path: Path, data: Any, indent: int | None = None, with_backup: bool = False) -> None:
    """Write a file unless it has this content already. It goes before its backup, so it is never the older one."""
    content = (json.dumps(data, indent=indent, sort_keys=indent is not None) + "\n").encode()
    for each in (path, backup_of(path)) if with_backup else (path,):
        if not each.is_file() or each.read_bytes() != content:
            write_atomically(each, content)


def backup_of(path: Path) -> Path:
    """Name the copy that we keep of a file which stock asv may rewrite. asv passes over that name."""
    return path.with_suffix(".mxbench")


def read_json(path: Path, version: int, whose: str = "asv's", key: str = "version") -> dict[str, Any]:
    """Read a file in the given version of its format. Every version of that format has the `key`."""
    try:
        data = json.loads(path.read_bytes())  # from bytes, json also accepts a byte-order mark and UTF-16
    except (ValueError, RecursionError) as error:
        raise Damaged(f"it is not JSON ({error})") from error
    if not isinstance(data, dict) or not isinstance(data.get("version"), int) or key not in data:
        raise Foreign(f"it is not one of {whose} files")
    if data["version"] != version:
        remedy = "Upgrade mxbench." if data["version"] > version else "Run `asv update`."
        raise UserError(f"{path} is in version {data['version']} of {whose} format, not {version}. {remedy}")
    return data


def set_aside(path: Path, why: Damaged) -> None:
    """Rename a damaged file that is about to be written, to something that neither asv nor mxbench reads."""
    number = 1
    while (aside := path.with_name(f"{path.name}.damaged-{number}")).exists():
        number += 1
    path.rename(aside)
    console.warn(f"{path} is damaged: {why}. It is set aside as {aside.name}.")


def check_writable(path: Path) -> None:
    """Refuse a path that cannot be written, before the long work whose result goes there."""
    folder = next(parent for parent in Path(os.path.realpath(path)).parents if parent.exists())
    if path.is_dir() or not folder.is_dir() or not os.access(path if path.exists() else folder, os.W_OK):
        raise UserError(f"Cannot write {path}: it is a folder, or {folder} is not a folder that you may write to.")


def check_folder_writable(folder: Path) -> None:
    """Refuse a folder in which no file can be made, or which cannot be made itself. This tries it, since the
    permissions do not tell what a network's file server allows."""
    nearest = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise UserError(
            f"Cannot store results in {folder}, since nothing can be written into {nearest}: {error.strerror}. "
            'Make it writable, or choose another "results_dir".'
        ) from error
