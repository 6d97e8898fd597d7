"""Naming the user's Python functions alike on every side."""

import collections
from collections.abc import Iterable

from ..worker.python_profile import Function


def labels(*sides: Iterable[Function]) -> list[dict[Function, str]]:
    """Give each side's functions names such as "collate (data.py:12)". An edit moves lines, so a function is known by
    its file, its name and its place among its namesakes, and has the line of the last side that calls it."""
    keys, lines = [], {}
    for functions in sides:
        seen = collections.Counter[tuple[str, str]]()
        keys.append(dict[Function, tuple[str, str, int]]())
        for function in sorted(set(functions)):
            seen[function.file, function.name] += 1
            key = keys[-1][function] = function.file, function.name, seen[function.file, function.name]
            lines[key] = function.line
    return [{function: f"{key[1]} ({key[0]}:{lines[key]})" for function, key in side.items()} for side in keys]
