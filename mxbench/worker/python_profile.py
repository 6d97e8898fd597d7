"""Steps under cProfile, which sees the Python functions of the thread that takes them."""

from __future__ import annotations

import cProfile
from types import CodeType
from typing import Any, Mapping, NamedTuple

from .session import Session


class Function(NamedTuple):
    file: str
    line: int
    name: str


class Calls(NamedTuple):
    """All the calls of one function in one step."""

    number: int
    inside: float  # the seconds in its own lines, and in the compiled functions that they call
    total: float
    callees: Mapping[Function, float]  # the seconds that each took in the calls from here


CallGraph = Mapping[Function, Calls]


def take_step(session: Session, step: str) -> CallGraph:
    call, profile = session.runner.next_call(step), cProfile.Profile(builtins=False)
    profile.runcall(call)
    entries: Any = profile.getstats()
    return {
        _function(entry.code): Calls(
            entry.callcount,
            entry.inlinetime,
            entry.totaltime,
            {_function(callee.code): callee.totaltime for callee in entry.calls or ()},
        )
        for entry in entries
    }


def _function(code: CodeType) -> Function:
    return Function(code.co_filename, code.co_firstlineno, getattr(code, "co_qualname", code.co_name))
