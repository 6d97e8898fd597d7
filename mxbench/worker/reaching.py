"""Noting the files that a benchmark reaches by their paths, so that one from the wrong commit can be refused.

The functions that start programs and open files are wrapped. An audit hook would see more, but it cannot be taken off
again, and it slows every call of `id`, and with that `copy.deepcopy` and much else that is timed.
"""

from __future__ import annotations

import builtins
import contextlib
import ctypes
import functools
import importlib.util
import io
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, Callable, Iterator, Mapping

from ..core.errors import BadInput
from .places import WITHHELD

MOST_OPENS = 5000  # after these, `open` is the original again, so that a loop over it is timed as it is

_open = io.open
_opened: dict[object, str] = {}  # the current folder at the time, by what `open` was given
_named: set[str] = set()  # in commands, or to be loaded as code


def files(session: object) -> list[str]:
    """List the absolute paths that this process has read, has loaded, or has named in a command."""
    opened = (Path(folder, os.fsdecode(file)) for file, folder in list(_opened.items()))  # type: ignore[arg-type]
    return sorted({*map(str, opened), *_named})


@functools.lru_cache(maxsize=None)
def watch() -> None:
    """Begin to note the files that this process reaches by their paths. A second call does nothing."""
    _wrap(subprocess.Popen, "__init__", _note_popen)
    _wrap(os, "system", lambda command: _note_command((command,)))
    for name in ("posix_spawn", "posix_spawnp"):
        _wrap(os, name, lambda path, argv, *_, **__: _note_command((path, *argv)))
    _wrap(runpy, "run_path", lambda path_name, *_, **__: _note(path_name))
    _wrap(importlib.util, "spec_from_file_location", lambda name, location=None, **_: _note(location))
    _wrap(ctypes.CDLL, "__init__", lambda self, name, *_, **__: _note(name))
    builtins.open = io.open = _noting_open()
    accessor: Any = getattr(Path, "_accessor", None)
    if getattr(accessor, "open", None) is _open:  # as in Python 3.10
        accessor.open = io.open


def _wrap(owner: object, name: str, note: Callable[..., None]) -> None:
    function = getattr(owner, name, None)
    if function is None:
        return

    @functools.wraps(function)
    def noting(*positional: Any, **named: Any) -> Any:
        with contextlib.suppress(TypeError, ValueError, OSError):  # it is for the function to refuse its arguments
            note(*positional, **named)
        return function(*positional, **named)

    setattr(owner, name, noting)


class _Open(functools.partial):
    """Like the original `open`, and unlike a local function, it can be pickled and does not become a method."""

    def __reduce__(self) -> Any:
        return eval, ("open",)


def _noting_open() -> Any:
    count = 0

    def noting(file: Any, mode: str = "r", *positional: Any, **named: Any) -> Any:
        nonlocal count
        count += 1
        if count == MOST_OPENS and builtins.open is wrapper:
            builtins.open = io.open = _open
        try:
            opened = _open(file, mode, *positional, **named)
        except FileNotFoundError:
            _note(file)  # which says so if the file is withheld
            raise
        name = getattr(opened, "name", 0)
        if count < MOST_OPENS and name not in _opened and "r" in mode and not isinstance(name, int):
            _opened[name] = "/" if os.path.isabs(name) else os.getcwd()  # noqa: PTH109, PTH117
        return opened

    wrapper = functools.update_wrapper(_Open(noting), _open)
    return wrapper


def _note_popen(self: object, args: Any, *_: Any, cwd: Any = None, env: Any = None, **named: Any) -> None:
    arguments = args if isinstance(args, (list, tuple)) else [args]
    _note_command((*arguments, named.get("executable") or ""), cwd, env)


def _note_command(arguments: tuple[Any, ...], cwd: Any = None, env: Mapping[str, str] | None = None) -> None:
    environ = os.environ if env is None else env
    _note_once(arguments, os.getcwd(), cwd, environ.get("PATH"), environ.get("PYTHONPATH", ""))  # noqa: PTH109


@functools.lru_cache(maxsize=MOST_OPENS)
def _note_once(arguments: tuple[Any, ...], here: str, cwd: Any, path: str | None, python_path: str) -> None:
    """Note each word of a command that is a path, and the folders in which its program or a module is looked for."""
    folder = Path(here, os.fsdecode(cwd or ""))
    words = [word for argument in (*arguments, python_path) for word in _words(os.fsdecode(argument)) if word]
    for word in (*words, *(shutil.which(word, path=path) for word in words[:2] if "/" not in word), folder):
        _note(word, folder)


def _words(argument: str) -> Iterator[str]:
    yield argument
    yield from re.split(r"[\s'\"=:;&|<>(),]+", argument)
    if " " in argument:
        yield from re.findall(r"'(/[^']*)'", argument)
        with contextlib.suppress(ValueError):
            yield from shlex.split(argument)


def _note(name: Any, folder: Path | None = None) -> None:
    if not name:
        return
    path = os.path.join(folder or Path.cwd(), os.fsdecode(name))  # noqa: PTH118
    if path in _named or path == sys.executable or not os.path.lexists(path):
        return
    if os.path.islink(path) and os.readlink(path) == WITHHELD:  # noqa: PTH114
        raise BadInput(
            f"{Path(path).name} is in the working tree alone, and git does not track it, so this commit's version of "
            'it cannot be known. Commit it, have "build_command" make it, or move it into the benchmark folder'
        )
    _named.add(path)
