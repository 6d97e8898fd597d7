"""A gate's result in words, for the terminal and for Markdown."""

import collections
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from ..core.measurement import FAILED
from ..core.metric import GPU_MEMORY
from ..core.privacy import printable
from ..core.units import readable
from ..profile.view import HEADINGS, NO_KERNELS, NOT_THE_MEASURED, Table, rises
from ..store.private_values import shown_name, shown_note
from ..subject.public_names import shown_environment
from .outputs import MATCH
from .results import NEW, Comparison, Findings, GateResult, Ratio, Row
from .verdict import FOR_MORE_PAIRS, IMPROVED, INCONCLUSIVE, REGRESSED, UNCHANGED

WORST_FIRST = (FAILED, REGRESSED, INCONCLUSIVE, IMPROVED, UNCHANGED)
TEXT_COLUMNS = ("benchmark", "case", "verdict", *HEADINGS.values())
NUMBER_OR_WORD = re.compile(r"([-+]?[\d,.]+(e[-+]\d+)?|[A-Za-zµ]+)?")  # anything else in a unit could be markup
NOT_THE_JUDGED = NOT_THE_MEASURED.format("judged")
NO_OUTPUTS = (
    "Only speed and memory are judged: the outputs of ordinary asv benchmarks could not be compared, since they return "
    "none."
)
OVER_THE_CONTEXT = (
    "GPU memory is shown as its rise over a bare context, which is at least one page of 2 MiB, with autotuning off. "
    "Each card is judged, and so is the framework's own count; the row shows the worst of them."
)
PAIRING = (
    "The ratio is head over base within pairs of processes that took turns, which cancels the machine's drift. "
    "The two times are each side's median over all pairs, so their quotient can differ from it."
)

R = TypeVar("R", bound=Row)


@dataclass(frozen=True)
class Why:
    """An explanation, ready to be shown."""

    title: str
    lines: Sequence[str]
    tables: Sequence[Table]


def headline(result: GateResult) -> str:
    counts = collections.Counter([*(case.verdict for case in result.cases), *(row.verdict for row in result.skipped)])
    listing = ", ".join(f"{counts[verdict]} {verdict}" for verdict in (*WORST_FIRST, NEW) if counts[verdict])
    return f"{listing}, at a threshold of {result.threshold:g}%."


def context(result: GateResult) -> Iterator[str]:
    for name, side in (("base", result.base), ("head", result.head)):
        machine = f", machine {side.machine}" if side.machine else ""
        parts = side.label.split(", ")  # mxbench 1.0.0 wrote an interpreter's whole path among them
        label = ", ".join(shown_name(part) if part.startswith(("/", "~", ".")) else part for part in parts)
        yield f"{name}: {label}, on {side.gpu or 'the CPU (not a GPU result)'}{machine}"
    if result.differences:
        yield f"The sides also differ in {'; '.join(result.differences)}."


def worst_first(cases: Sequence[Comparison]) -> list[Comparison]:
    return sorted(cases, key=lambda case: (WORST_FIRST.index(case.verdict), -(case.cost_ratio or 0)))


def listed(findings: Findings) -> list[Ratio]:
    return [*worst_first(findings.cases), *findings.cold_starts]


def rows(findings: Findings) -> list[dict[str, str]]:
    return [row(case) for case in told_apart(listed(findings))]


def told_apart(cases: list[R]) -> list[R]:
    """Add to each case's name where it ran, if that differs."""
    for key in _varying(cases):
        cases = [replace(case, case=f"{case.case} [{_where(case, key)}]") for case in cases]
    return cases


def _where(case: Row, key: str) -> str:
    return shown_environment(case.environment) if key == "environment" else case.machine


def _varying(cases: Sequence[Row]) -> list[str]:
    """List the fields that say where a case ran, and that differ."""
    return [key for key in ("environment", "machine") if len({getattr(case, key) for case in cases}) > 1]


def _name(case: Row) -> str:
    return f"{case.suite}({shown_name(case.case)})"


def row(case: Ratio) -> dict[str, str]:
    unit = shown_name(case.unit)
    cells = {
        "benchmark": case.benchmark,
        "case": shown_name(case.case),
        "base": "" if case.base is None else readable(case.base, unit),
        "head": "" if case.head is None else readable(case.head, unit),
        "ratio": f"{case.ratio:.3f}" if case.ratio else "",
    }
    if not isinstance(case, Comparison):
        return {**cells, "95% interval": "", "pairs": "", "verdict": "(not judged)"}
    interval = f"{case.low:.3f} to {case.high:{'.3f' if case.high < 1000 else '.0e'}}" if case.high else ""
    return {**cells, "95% interval": interval, "pairs": str(case.pairs or ""), "verdict": case.verdict}


def notes(findings: Findings) -> list[str]:
    lines = []
    for case in findings.cases:
        if case.note:
            outputs = "" if case.outputs == MATCH else f" (outputs: {case.outputs})"
            lines.append(f"{_name(case)}: {shown_note(case.note)}{outputs}")
    if any(case.has_no_outputs for case in findings.cases):
        lines.append(NO_OUTPUTS)
    for skipped in findings.skipped:
        if skipped.verdict == NEW:
            lines.append(f"new: only the head can run {_name(skipped)}; {shown_note(skipped.note)}")
        else:
            lines.append(f"n/a: {skipped.suite}: {shown_note(skipped.note)}")
    if any(case.verdict == INCONCLUSIVE and case.doubt in FOR_MORE_PAIRS for case in findings.cases):
        lines.append("An inconclusive case needs a larger --budget, a wider --threshold or a quieter machine.")
    if any(case.benchmark.endswith(f".{GPU_MEMORY}") and case.ratio for case in findings.cases):
        lines.append(OVER_THE_CONTEXT)
    if any(map(_seems_to_contradict_itself, findings.cases)):
        lines.append(PAIRING)
    return list(dict.fromkeys([*lines, *findings.warnings]))


def _seems_to_contradict_itself(case: Comparison) -> bool:
    """Tell whether the quotient of a row's two times lies outside its interval."""
    if not (case.low and case.high and case.base and case.head and case.unit == "seconds"):
        return False
    return not case.low <= case.head / case.base <= case.high


def explanations(cases: Sequence[Comparison]) -> list[Why]:
    """Give the explanation of each case that has one."""
    found = []
    for case in (case for case in worst_first(cases) if case.operators or case.no_profile):
        commit = f" at {case.commit[:8]}" if case.commit else ""
        where = "".join(f" {'on' if key == 'machine' else 'in'} {_where(case, key)}" for key in _varying(cases))
        found.append(explanation(case, f"Why {case.benchmark}({shown_name(case.case)}) regressed{commit}{where}"))
    return found


def explanation(case: Comparison, title: str = "") -> Why:
    differences = "; ".join(case.differences)
    lines = [f"The sides differ in {differences}." if differences else "No recorded fact differs."]
    if case.no_profile:
        lines.append(f"There is no profile: {shown_note(case.no_profile)}.")
    if case.no_kernels:
        lines.append(NO_KERNELS.format(shown_note(case.no_kernels)))
    return Why(title, lines, rises({kind: getattr(case, kind) for kind in HEADINGS}))


def markdown(result: GateResult) -> str:
    lines = [f"### mxbench gate: {headline(result)}", "", *(f"- {_code(line)}" for line in context(result)), ""]
    lines += [*_markdown_table(rows(result)), *(f"- {_code(line)}" for line in notes(result)), ""]
    for why in explanations(result.cases):
        lines += [f"#### {_code(why.title)}", "", *(f"- {_code(line)}" for line in why.lines), ""]
        lines += [line for table in why.tables for line in _markdown_table(table)]
    return "\n".join([*lines, *caveats(result.cases)]).rstrip() + "\n"


def caveats(cases: Sequence[Comparison]) -> list[str]:
    """Give the lines that follow the explanations."""
    return [NOT_THE_JUDGED] if any(case.operators for case in cases) else []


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
    """Make a code span, in which no HTML, link or @mention is live."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {' '.join(printable(text).split())} {fence}"
