"""A custom operator's arguments arrive as strings, perhaps from a stranger's file, so none is evaluated."""

from __future__ import annotations

import re


def flag(text: str) -> bool:
    if text.lower() not in ("true", "false", "1", "0"):
        raise ValueError(f"{text!r} is neither True nor False")
    return text.lower() in ("true", "1")


def integers(text: str) -> tuple[int, ...]:
    """From "1", "(0, -1)" or "[2L]"."""
    if not re.fullmatch(r"[\[(]?(\s*-?\d+L?\s*(,|(?=[\])]|$)))*\s*[\])]?", text):
        raise ValueError(f"{text!r} is not a whole number or a list of them")
    return tuple(map(int, re.findall(r"-?\d+", text)))
