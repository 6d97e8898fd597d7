"""Reading the codes of a stored measurement. Files of format 1 have none, and there only the words tell."""

import re
from collections.abc import Mapping
from typing import Any

from ..core.measurement import OK
from ..core.reason import Reason

REASONS = {reason.value: reason for reason in Reason}
# These are the words of mxbench 1.0.0, and stay as they are when today's change.
WORDS_OF_REASONS = {
    Reason.UNREADABLE: re.compile(
        r"another (process|which)|moved too seldom|NVML (does not start|gives neither)", re.I
    ),
    Reason.NO_BUILD: re.compile(r"^the commit does not build$"),
}
STARTS_OF_DISTURBANCES = ("The card was throttled", "Another process")


def codes_in(note: Mapping[str, Any], status: str) -> dict[str, Any]:
    """Give a measurement's `reason` and `is_disturbed`, from what is stored of its case."""
    by_words = (reason for reason, words in WORDS_OF_REASONS.items() if words.search(str(note.get("note", ""))))
    reason = None if status == OK else REASONS.get(note.get("reason", "")) or next(by_words, None)
    warnings = note.get("warnings", ())
    is_disturbed = note.get("is_disturbed") or any(each.startswith(STARTS_OF_DISTURBANCES) for each in warnings)
    return {"reason": reason, "is_disturbed": bool(is_disturbed)}
