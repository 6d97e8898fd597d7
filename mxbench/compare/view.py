"""A gate's result in words, for the terminal and for Markdown."""

import collections
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..core.measurement import FAILED
from ..core.privacy import printable
from ..core.units import readable
from ..profile.view import HEADINGS, NOT_THE_MEASURED, rises
from ..store.private_values import shown_name, shown_note
from ..subject.public_names import shown_environment
from .findings import NEW
from .outputs import MATCH
from .rule import FOR_MORE_PAIRS, IMPROVED, INCONCLUSIVE, REGRESSED, UNCHANGED

WORST_FIRST = (FAILED, REGRESSED, INCONCLUSIVE, IMPROVED, UNCHANGED)
TEXT_COLUMNS = ("benchmark", "case", "verdict", *HEADINGS.values())
NUMBER_OR_WORD = re.compile(r"([-+]?[\d,.]+(e[-+]\d+)?|[A-Za-zµ]+)?")  # anything else in a unit could be markup
NOT_THE_JUDGED = NOT_THE_MEASURED.format("judged")
NO_OUTPUTS = (
    "Only speed and memory are judged: the outputs of ordinary asv benchmarks could not be compared, since they return "
    "none."
)
PAIRING = (
    "The ratio is head over base within pairs of processes that took turns, which cancels the machine's drift. "
    "The two times are each side's median over all pairs, so their quotient can differ from it."
)

Document = Mapping[str, Any]


def headline(document: Document) -> str:
    counts = collections.Counter(case["verdict"] for case in document["cases"])
    counts[NEW] = sum(case.get("verdict") == NEW for case in document["skipped"])
    tally = ", ".join(f"{counts[verdict]} {verdict}" for verdict in (*WORST_FIRST, NEW) if counts[verdict])
    return f"{tally}, at a threshold of {document['threshold']:g}%."


def context(document: Document) -> Iterator[str]:
    for side in ("base", "head"):
        where = document[side]["gpu"] or "the CPU (not a GPU result)"
        machine = f", machine {document[side]['machine']}" if document[side].get("machine") else ""
        parts = document[side]["label"].split(", ")  # mxbench 1.0.0 wrote an interpreter's whole path among them
        label = ", ".join(shown_name(part) if part.startswith(("/", "~", ".")) else part for part in parts)
        yield f"{side}: {label}, on {where}{machine}"
    if document["differences"]:
        yield f"The sides also differ in {'; '.join(document['differences'])}."


def worst_first(document: Document) -> list[Document]:
    return sorted(document["cases"], key=lambda case: (WORST_FIRST.index(case["verdict"]), -(cost_ratio(case) or 0)))


def cost_ratio(case: Document, key: str = "ratio") -> float | None:
    """Give the ratio, or its "low" or "high" bound, turned so that above 1 is worse."""
    if case["ratio"] and case.get("direction") == "higher":
        return 1 / case[{"low": "high", "high": "low"}.get(key, key)]
    return case[key]


def listed(document: Document) -> list[Document]:
    return [*worst_first(document), *document["cold_starts"]]


def rows(document: Document) -> list[dict[str, str]]:
    return [row(case) for case in told_apart(listed(document))]


def told_apart(cases: list[Document]) -> list[Document]:
    """With where each ran in its name, if that differs."""
    for key in _varying(cases):
        cases = [{**case, "case": f"{case['case']} [{_where(case, key)}]"} for case in cases]
    return cases


def _where(case: Document, key: str) -> str:
    return shown_environment(case[key]) if key == "environment" else case[key]


def _varying(cases: list[Document]) -> list[str]:
    """List the keys that say where a case ran, and that differ. Only several cards or a cluster name a machine."""
    return [key for key in ("environment", "machine") if len({case[key] for case in cases if key in case}) > 1]


def _name(case: Document) -> str:
    return f"{case['suite']}({shown_name(case['case'])})"


def row(case: Document) -> dict[str, str]:
    unit = shown_name(case["unit"])
    return {
        "benchmark": case["benchmark"],
        "case": shown_name(case["case"]),
        **{side: readable(case[side], unit) if case[side] is not None else "" for side in ("base", "head")},
        "ratio": f"{case['ratio']:.3f}" if case["ratio"] else "",
        "95% interval": f"{case['low']:.3f} to {case['high']:{'.3f' if case['high'] < 1000 else '.0e'}}"
        if case.get("high")
        else "",
        "pairs": str(case.get("pairs") or ""),
        "verdict": case.get("verdict", "(not judged)"),
    }


def notes(document: Document) -> list[str]:
    lines = []
    for case in document["cases"]:
        if note := case["note"]:
            outputs = "" if case["outputs"] == MATCH else f" (outputs: {case['outputs']})"
            lines.append(f"{_name(case)}: {shown_note(note)}{outputs}")
    if any(case.get("has_no_outputs") for case in document["cases"]):
        lines.append(NO_OUTPUTS)
    for case in document["skipped"]:
        if case.get("verdict") == NEW:
            lines.append(f"new: only the head can run {_name(case)}; {shown_note(case['note'])}")
        else:
            lines.append(f"n/a: {case['suite']}: {shown_note(case['note'])}")
    if any(case["verdict"] == INCONCLUSIVE and case.get("doubt") in FOR_MORE_PAIRS for case in document["cases"]):
        lines.append("An inconclusive case needs a larger --budget, a wider --threshold or a quieter machine.")
    return list(dict.fromkeys([*lines, *pairing(document), *document["warnings"]]))


def explanations(document: Document) -> list[dict[str, Any]]:
    """Of each case that has one, with a `title`."""
    explained = [case for case in worst_first(document) if case.get("operators") or case.get("no_profile")]
    varying = _varying(document["cases"])

    def title(case: Document) -> str:
        commit = f" at {case['commit'][:8]}" if "commit" in case else ""
        where = "".join(f" {'on' if key == 'machine' else 'in'} {_where(case, key)}" for key in varying)
        return f"Why {case['benchmark']}({shown_name(case['case'])}) regressed{commit}{where}"

    return [{"title": title(case), **explanation(case)} for case in explained]


def explanation(case: Document) -> dict[str, Any]:
    """As `lines` and `tables`."""
    differences = "; ".join(case["differences"])
    lines = [f"The sides differ in {differences}." if differences else "No recorded fact differs."]
    if case.get("no_profile"):
        lines.append(f"There is no profile: {shown_note(case['no_profile'])}.")
    return {"lines": lines, "tables": rises(case)}


def markdown(document: Document) -> str:
    lines = [f"### mxbench gate: {headline(document)}", "", *(f"- {_code(line)}" for line in context(document)), ""]
    lines += [*_markdown_table(rows(document)), *(f"- {_code(line)}" for line in notes(document)), ""]
    for why in explanations(document):
        lines += [f"#### {_code(why['title'])}", "", *(f"- {_code(line)}" for line in why["lines"]), ""]
        lines += [line for table in why["tables"] for line in _markdown_table(table)]
    return "\n".join([*lines, *caveats(document)]).rstrip() + "\n"


def caveats(document: Document) -> list[str]:
    """To follow the explanations."""
    return [NOT_THE_JUDGED] if any(case.get("operators") for case in document["cases"]) else []


def pairing(document: Document) -> list[str]:
    """Where the table would seem to contradict itself."""
    timed = [case for case in document["cases"] if case.get("low") and case["base"] and case["unit"] == "seconds"]
    return [PAIRING] if any(not case["low"] <= case["head"] / case["base"] <= case["high"] for case in timed) else []


def _markdown_table(table: Sequence[Mapping[str, str]]) -> list[str]:
    def cell(column: str, text: str) -> str:
        if column == "verdict":
            return f"**{text}**" if text in (FAILED, REGRESSED) else text
        is_plain = column not in TEXT_COLUMNS and all(map(NUMBER_OR_WORD.fullmatch, text.split(" ")))
        return text if is_plain else _code(text).replace("|", "\\|")

    rule = "|" + "".join(" --- |" if column in TEXT_COLUMNS else " ---: |" for column in table[0])
    body = ("| " + " | ".join(cell(*item) for item in line.items()) + " |" for line in table)
    return ["| " + " | ".join(table[0]) + " |", rule, *body, ""]


def _code(text: str) -> str:
    """A code span, in which no HTML, link or @mention is live."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {' '.join(printable(text).split())} {fence}"
