"""The own time of each of the user's Python functions in a step, from the interpreter's tracing hook.

A function's own time includes the libraries that it calls, since the line to change is the user's. It leaves out the
user's other functions, also those that a library calls back, as a data loader does its collate function. That takes
the stack. cProfile records only a call's two ends, and every layer of a network is called through the same `__call__`.
"""

from __future__ import annotations

import ast
import functools
import linecache
import sys
import time
from types import FrameType
from typing import Any, Callable, Mapping, NamedTuple

from .session import Session

COMPREHENSIONS = ("<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>")  # which are a part of the function around them


class Function(NamedTuple):
    file: str  # as the repository names it
    line: int
    name: str


class OwnTime(NamedTuple):
    calls: int
    seconds: float


OwnTimes = Mapping[Function, OwnTime]


def take_step(session: Session, step: str, own_files: Mapping[str, str]) -> tuple[OwnTimes, set[str]]:
    return own_times(session.runner.next_call(step), own_files)


def own_times(call: Callable[[], object], own_files: Mapping[str, str]) -> tuple[OwnTimes, set[str]]:
    """Make the call. `own_files` has the repository's name for each of the user's files. Give the times of the
    functions in those, and all other files that ran."""
    found: dict[tuple[str, int, str], OwnTime] = {}
    others: set[str] = set()
    stack: list[list[float]] = [[0.0, 0.0]]  # each call's start, and the seconds in the user's functions below it

    def enter(frame: FrameType, event: str, _: object) -> Any:
        code = frame.f_code
        if code.co_filename not in own_files:
            others.add(code.co_filename)
        elif code.co_name not in COMPREHENSIONS:
            frame.f_trace_lines = False
            stack.append([time.perf_counter(), 0.0])
            return leave
        return None

    def leave(frame: FrameType, event: str, _: object) -> Any:
        if event == "return":
            start, below = stack.pop()
            code, taken = frame.f_code, time.perf_counter() - start
            key = code.co_filename, code.co_firstlineno, code.co_name
            calls, seconds = found.get(key, (0, 0.0))
            found[key] = OwnTime(calls + 1, seconds + taken - below)
            stack[-1][1] += taken
        return leave

    before = sys.gettrace()
    sys.settrace(enter)
    try:
        call()
    finally:
        sys.settrace(before)
    return {
        Function(own_files[file], line, _qualified_names(file).get((line, name), name)): own
        for (file, line, name), own in found.items()
    }, others


@functools.lru_cache(maxsize=None)
def _qualified_names(file: str) -> dict[tuple[int, str], str]:
    """Give names such as Net.forward, by first line and plain name. Python records them only from 3.11 on."""
    try:
        nodes: list[tuple[ast.AST, str]] = [(ast.parse("".join(linecache.getlines(file))), "")]
    except (SyntaxError, ValueError):  # a template or a compiled module that gives itself this file's name
        return {}
    names = {}
    for node, prefix in nodes:
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            names[min(each.lineno for each in (node, *node.decorator_list)), node.name] = prefix + node.name
            prefix = f"{prefix}{node.name}."
        nodes += [(child, prefix) for child in ast.iter_child_nodes(node)]
    return names
