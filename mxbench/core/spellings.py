"""Looking for a pattern in a name that has several spellings, such as with its parameters and without."""

import re
from collections.abc import Callable, Sequence

NEGATIVE_LOOKAHEAD = re.compile(r"(?<!\\)\(\?!")


def is_found(pattern: str, spellings: Sequence[str], find: Callable[[str, str], object] = re.search) -> bool:
    """Tell whether any spelling has the pattern, and its negative lookaheads rule none out. Otherwise `^(?!.*256)`
    would leave nothing out, since the name without the parameters has no 256."""
    found = [bool(find(pattern, spelling)) for spelling in spellings]
    if all(found) or not any(found):
        return all(found)
    without_them = NEGATIVE_LOOKAHEAD.sub("(?=|", pattern)
    return not any(find(without_them, each) for each, has_it in zip(spellings, found, strict=True) if not has_it)
