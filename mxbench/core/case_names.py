"""Naming cases by their parameters, so that no two read alike. Workers import this too."""

from __future__ import annotations

import ast
import collections
import functools
import itertools
import re
from typing import Any, Iterable, Mapping, Sequence

Params = Mapping[str, Any]

_STRING_OR_ADDRESS = re.compile(r"""(?P<string>(?<!\w)b?(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"))| at 0x[0-9a-fA-F]+""")


def first_distinct(spellings: Sequence[Sequence[str]]) -> list[str]:
    """Choose for each thing the first of its spellings that no other has. Those that run out are numbered."""
    left = [list(each) for each in spellings]
    while True:
        counts = collections.Counter(each[0] for each in left)
        clashing = [each for each in left if counts[each[0]] > 1 and each[1:]]
        if not clashing:
            break
        for each in clashing:
            del each[0]
    numbers = {text: itertools.count() for text in counts if counts[text] > 1}
    return [f"{text} ({next(numbers[text])})" if text in numbers else text for text, *_ in left]


def plain_label(params: Params) -> str:
    return " ".join(f"{key}={value}" for key, value in params.items()) or "default"


def exact_values(params: Params, reprs: Sequence[str] | None = None) -> dict[str, str]:
    """Write each value as Python does, so that 1 and "1" differ."""
    return dict(zip(params, reprs or map(repr, params.values())))


def case_names(places: Iterable[tuple[str, ...]]) -> dict[tuple[str, ...], str]:
    """Name each place in an ordinary benchmark's grid, no two alike."""
    spellings = {place: [case_name(place), ", ".join(place)] for place in places}
    return dict(zip(spellings, first_distinct(list(spellings.values()))))


def case_name(axes: Sequence[str]) -> str:
    """Name a case whose name no other has."""
    return ", ".join(map(_unquoted, axes)) or "default"


@functools.lru_cache(maxsize=None)
def _unquoted(text: str) -> str:
    """Take the quotes off a string, unless it would then pass for another value, as '1' would."""
    value = value_of(text)
    return value if isinstance(value, str) and value and value_of(value) == value else text


def value_of(text: str) -> Any:
    """Read a repr as the value that it names, if JSON can hold that, and otherwise leave it as text."""
    try:
        value = ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return text
    return value if value is None or isinstance(value, (str, int, float)) else text


def without_addresses(text: str) -> str:
    """Remove the memory addresses from a repr, since they differ in every process. Quoted text stays as it is."""
    return _STRING_OR_ADDRESS.sub(lambda found: found["string"] or "", text)
