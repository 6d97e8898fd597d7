"""Markdown in which a user's text stays text."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from .privacy import printable

NUMBER_OR_WORD = re.compile(r"([-+±]?[\d,.]+(e[-+]\d+)?%?|[A-Za-zµ]+|n/a)?")  # anything else could be markup


def code(text: str) -> str:
    """Make a code span, in which no HTML, link or @mention is live."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {' '.join(printable(text).split())} {fence}"


def bullets(lines: Iterable[str]) -> list[str]:
    items = [f"- {code(line)}" for line in dict.fromkeys(lines)]
    return [*items, ""] if items else []


def filled_columns(rows: Sequence[Mapping[str, str]]) -> list[str]:
    """List a table's columns, without those that are empty throughout."""
    return [name for name in dict.fromkeys(key for row in rows for key in row) if any(row.get(name) for row in rows)]


def table(
    rows: Sequence[Mapping[str, str]], left: Collection[str], marked: Mapping[str, str] | None = None
) -> list[str]:
    """Write the lines of a table. The columns in `left` hold text, and `marked` has the markup of some verdicts."""
    columns = filled_columns(rows)

    def cell(column: str, text: str) -> str:
        if column == "verdict" and marked and text in marked:
            return marked[text]
        is_plain = (column not in left or not text) and all(map(NUMBER_OR_WORD.fullmatch, text.split(" ")))
        return text if is_plain else code(text).replace("|", "\\|")

    headings = (name if re.fullmatch(r"[\w %/×-]*", name) else cell("", name) for name in columns)
    rule = "|" + "".join(" --- |" if column in left else " ---: |" for column in columns)
    body = ("| " + " | ".join(cell(name, row.get(name, "")) for name in columns) + " |" for row in rows)
    return ["| " + " | ".join(headings) + " |", rule, *body, ""] if rows else []


def folded(summary: str, lines: Sequence[str]) -> list[str]:
    """Fold lines away under a summary of our own wording."""
    return ["<details>", f"<summary>{summary}</summary>", "", *lines, "</details>", ""] if lines else []


def document(lines: Iterable[str]) -> str:
    return "\n".join(lines).rstrip() + "\n"
