"""Naming the values of parameters so that every process finds the same value under a name. Workers import this too.

The command may be unable to unpickle a NumPy scalar or a function, and a result file cannot store one. So such a value
of a `Steps` stays in the worker. The command gets a stand-in, a number or a text, by which any worker finds it again.
"""

from __future__ import annotations

import inspect
import math
import pickle
import re
from typing import Any, Callable, Iterable, Sequence

from .case_names import Params, first_distinct, value_of, without_addresses
from .errors import Missing

_MODULE_FILE = re.compile(r"(<module '[\w.]+') from '[^']*'>")
_ENVIRONMENT = re.compile(r"/[^'\"]*?/(site-packages|[0-9a-f]{32}/project)/")  # asv names an environment by a hash


class StandIn:
    """Marks a number or a text that names a value which only a worker has."""


class _Integer(StandIn, int):
    pass


class _Real(StandIn, float):
    pass


class Text(StandIn, str):
    def __repr__(self) -> str:
        return str(self)


class Masked(str):
    """A name that is fit to publish, in the place of a value or a name that is not. A worker uses the `original`."""

    original: Any


def unmasked(value: Any) -> Any:
    return value.original if isinstance(value, Masked) else value


class StandIns:
    """The stand-ins for the values in a benchmark's cases. No two values of one parameter read alike."""

    def __init__(self, cases: Iterable[Params]) -> None:
        values: dict[str, list[Any]] = {}
        for case in cases:
            for name, value in case.items():
                values.setdefault(name, []).append(value)
        self._pairs = {name: _with_stand_ins(distinct(each)) for name, each in values.items()}

    def replace(self, params: Params) -> Params:
        """Put a stand-in in the place of each value that needs one."""
        return {name: value if _is_plain(value) else self._stand_in(name, value) for name, value in params.items()}

    def restore(self, params: Params, shown: Callable[[str], str]) -> Params:
        """Put the declared value back in the place of each stand-in. `shown` gives a path as the command knows it."""
        return {
            name: self._value(name, each, shown) if isinstance(each, StandIn) else each for name, each in params.items()
        }

    def _stand_in(self, name: str, value: Any) -> StandIn:
        declared = (stand_in for known, stand_in in self._pairs.get(name, ()) if _is_same(known, value))
        return next(declared, _stand_in_for(_spellings(value)[0]))

    def _value(self, name: str, wanted: StandIn, shown: Callable[[str], str]) -> Any:
        for value, stand_in in self._pairs.get(name, ()):
            if shown(str(stand_in)) == str(wanted):
                return value
        raise Missing(
            f"the benchmark has no {name}={wanted} at this commit, or that value prints differently each time"
        )


def asv_names(benchmark: Any) -> list[list[str]]:
    """Give asv's names for the values of an ordinary benchmark's axes, without what differs between processes."""

    def name(text: str, value: Any) -> str:
        if type(value) in (set, frozenset) and not all(isinstance(member, (int, float)) for member in value):
            text = _sorted_members(value) if isinstance(value, set) else f"frozenset({_sorted_members(value)})"
        return without_addresses(text)

    return [first_distinct([[name(*each)] for each in zip(*axis)]) for axis in zip(benchmark.params, benchmark._params)]


def portable(text: str, axis: Sequence[str]) -> str:
    """Leave out of a value's name where a module or its file is installed, which differs between the sides of a
    comparison. It stays where it tells the value from another on its axis."""

    def without_place(name: str) -> str:
        return _ENVIRONMENT.sub("installed/", _MODULE_FILE.sub(r"\1>", name))

    text = unmasked(text)
    short = without_place(text)
    return text if short == text or sum(without_place(unmasked(name)) == short for name in axis) > 1 else short


def _sorted_members(members: Iterable[Any]) -> str:
    return "{" + ", ".join(sorted(map(repr, members))) + "}"


def distinct(values: Iterable[Any]) -> list[Any]:
    """Keep the first of each value, without asking arrays whether they are equal."""
    kept: list[Any] = []
    by_repr: dict[str, list[Any]] = {}
    for value in values:
        alike = by_repr.setdefault(repr(value), [])
        if not any(_is_same(known, value) for known in alike):
            alike.append(value)
            kept.append(value)
    return kept


def _is_same(one: Any, other: Any) -> bool:
    if one is other:
        return True
    if type(one) is not type(other) or repr(one) != repr(other):
        return False
    try:
        return _is_plain(one) or pickle.dumps(one) == pickle.dumps(other)  # a repr can leave the difference out
    except Exception:
        return False


def _is_plain(value: Any) -> bool:
    if type(value) in (list, tuple):
        return all(map(_is_plain, value))
    if type(value) is dict:
        return all(type(key) is str and _is_plain(each) for key, each in value.items())
    return math.isfinite(value) if type(value) is float else value is None or type(value) in (bool, int, str)


def _with_stand_ins(values: list[Any]) -> list[tuple[Any, StandIn]]:
    texts = first_distinct([[str(value)] if _is_plain(value) else _spellings(value) for value in values])
    return [(value, _stand_in_for(text)) for value, text in zip(values, texts) if not _is_plain(value)]


def _spellings(value: Any) -> list[str]:
    """Give a short text for a value, and one that also names its type. Both are the same in every process."""
    if inspect.isclass(value) or inspect.isroutine(value) or inspect.ismodule(value):
        name = str(getattr(value, "__name__", type(value).__name__))
        return [name, ".".join(filter(None, [getattr(value, "__module__", ""), getattr(value, "__qualname__", name)]))]
    if isinstance(value, (set, frozenset)):
        text = _sorted_members(value)
    else:  # np.float32(0.1) would be formatted as 0.10000000149011612
        text = format(value) if isinstance(value, (int, float, str)) else str(value)
    text = without_addresses(" ".join(text.split()) if "\n" in text else text)
    return [text, f"{type(value).__name__}({text})"]


def _stand_in_for(text: str) -> StandIn:
    number = value_of(text)
    if type(number) in (int, float) and str(number) == text:
        return _Integer(number) if isinstance(number, int) else _Real(number)
    return Text(text)
