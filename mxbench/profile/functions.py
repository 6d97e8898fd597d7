"""From a step's call graph to the own time of each of the user's Python functions.

A function's own time includes the libraries that it calls, since the line to change is the user's. It leaves out the
user's other functions, also those that a library calls back, as a data loader does its collate function.
"""

import collections
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import NamedTuple

from ..worker.python_profile import CallGraph, Function

COMPREHENSIONS = ("<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>")  # which are a part of the function around them
DEEPEST_CALLBACK = 50  # in library functions between two of the user's


class OwnTime(NamedTuple):
    calls: int
    seconds: float


OwnTimes = Mapping[Function, OwnTime]  # each function has its file's name in the repository


def own_times(graph: CallGraph, name_of_file: Callable[[str], str | None]) -> OwnTimes:
    """`name_of_file` gives None for a library's file."""
    own = {
        function: Function(file, function.line, function.name.replace("<locals>.", ""))
        for function in graph
        if (file := name_of_file(function.file)) and not function.name.endswith(COMPREHENSIONS)
    }
    called_back = _shares_in(own, graph)
    return {
        named: OwnTime(
            graph[function].number,
            graph[function].inside
            + sum(seconds * (1 - called_back.get(callee, 0)) for callee, seconds in graph[function].callees.items()),
        )
        for function, named in own.items()
    }


def _shares_in(own: Collection[Function], graph: CallGraph) -> dict[Function, float]:
    """Give the share of each function's time that passes in the user's functions. cProfile records only a call's two
    ends, so a library function that several places call has one share for all."""
    shares = dict.fromkeys(own, 1.0)
    libraries = {function: calls for function, calls in graph.items() if function not in own and calls.total > 0}
    for _ in range(DEEPEST_CALLBACK):
        before = dict(shares)
        for function, calls in libraries.items():
            inside = (seconds * shares.get(each, 0) for each, seconds in calls.callees.items() if each != function)
            shares[function] = min(1.0, sum(inside) / calls.total)
        if shares == before:
            break
    return shares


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
