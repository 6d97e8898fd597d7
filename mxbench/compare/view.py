"""A gate's result in words, for the terminal, Markdown and the dashboard."""

import collections
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from ..core.metric import GPU_MEMORY
from ..core.units import readable
from ..profile.view import HEADINGS, NO_KERNELS, NOT_THE_MEASURED, Table, rises
from ..store.private_values import shown_name, shown_note
from ..subject.public_names import shown_environment
from .outputs import MATCH
from .results import NEW, NOT_JUDGED, WORST_FIRST, Comparison, Findings, GateResult, Ratio, Row
from .verdict import FOR_MORE_PAIRS, INCONCLUSIVE

TEXT_COLUMNS = ("benchmark", "case", "verdict", *HEADINGS.values())
NOT_THE_JUDGED = NOT_THE_MEASURED.format("judged")
NO_OUTPUTS = (
    "Only speed and memory are judged: the outputs of ordinary asv benchmarks could not be compared, since they return "
    "none."
)
OVER_THE_CONTEXT = (
    "GPU memory is shown as its rise over a bare context, which is at least one page of 2 MiB, with autotuning off. "
    "Each card is judged, and so is the framework's own count; the row shows the worst of them."
)
RULES_CHANGED = "The rules differ from the base's:"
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
    counts = collections.Counter([*(case.outcome for case in result.cases), *(row.verdict for row in result.skipped)])
    listing = ", ".join(f"{counts[verdict]} {verdict}" for verdict in (*WORST_FIRST, NEW) if counts[verdict])
    has_others = any(case.threshold not in (None, result.threshold) for case in result.cases)
    others = " where the configuration sets no other" if has_others else ""
    changed = " The rules have changed." if result.rule_changes else ""
    return f"{listing}, at a threshold of {result.threshold:g}%{others}.{changed}"


def rule_changes(result: GateResult) -> list[str]:
    return [RULES_CHANGED, *(f"  {change}" for change in result.rule_changes)] if result.rule_changes else []


def context(result: GateResult) -> Iterator[str]:
    for name, side in (("base", result.base), ("head", result.head)):
        machine = f", machine {side.machine}" if side.machine else ""
        parts = side.label.split(", ")  # mxbench 1.0.0 wrote an interpreter's whole path among them
        label = ", ".join(shown_name(part) if part.startswith(("/", "~", ".")) else part for part in parts)
        yield f"{name}: {label}, on {side.gpu or 'the CPU (not a GPU result)'}{machine}"
    if result.differences:
        yield f"The sides also differ in {'; '.join(result.differences)}."
    if result.excluded:
        yield f"--exclude has left out {' and '.join(result.excluded)}"


def worst_first(cases: Sequence[Comparison]) -> list[Comparison]:
    return sorted(cases, key=lambda case: (WORST_FIRST.index(case.outcome), -(case.cost_ratio or 0)))


def listed(findings: Findings) -> list[Ratio]:
    return [*worst_first(findings.cases), *findings.cold_starts]


def rows(findings: Findings) -> list[dict[str, str]]:
    """Give the rows of the table, each with its threshold if they differ in that."""
    cases = told_apart(listed(findings))
    thresholds = [getattr(case, "threshold", None) for case in cases]
    if len({*thresholds, getattr(findings, "threshold", None)} - {None}) < 2:
        return list(map(row, cases))
    return [
        row(case) | {"threshold": f"{own:g}%" if own is not None else ""}
        for case, own in zip(cases, thresholds, strict=True)
    ]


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
        return {**cells, "95% interval": "", "pairs": "", "verdict": shown_verdict(NOT_JUDGED)}
    interval = f"{case.low:.3f} to {case.high:{'.3f' if case.high < 1000 else '.0e'}}" if case.high else ""
    return {**cells, "95% interval": interval, "pairs": str(case.pairs or ""), "verdict": shown_verdict(case.outcome)}


def shown_verdict(outcome: str) -> str:
    return f"({outcome})" if outcome == NOT_JUDGED else outcome


def notes(findings: Findings) -> list[str]:
    lines = []
    for case in findings.cases:
        if case.note:
            outputs = "" if case.outputs == MATCH or not findings.is_paired else f" (outputs: {case.outputs})"
            lines.append(f"{_name(case)}: {shown_note(case.note)}{outputs}")
        if case.accepted:
            lines.append(f"{_name(case)}: accepted: {case.accepted.reason}")
    if any(case.has_no_outputs for case in findings.cases):
        lines.append(NO_OUTPUTS)
    for skipped in findings.skipped:
        if skipped.verdict == NEW:
            lines.append(f"new: only the head can run {_name(skipped)}; {shown_note(skipped.note)}")
        else:
            lines.append(f"n/a: {skipped.suite}: {shown_note(skipped.note)}")
    if findings.is_paired:
        lines += _notes_on_the_method(findings)
    return list(dict.fromkeys([*lines, *findings.warnings]))


def _notes_on_the_method(findings: Findings) -> list[str]:
    lines = []
    if any(case.outcome == INCONCLUSIVE and case.doubt in FOR_MORE_PAIRS for case in findings.cases):
        lines.append("An inconclusive case needs a larger --budget, a wider --threshold or a quieter machine.")
    if any(case.benchmark.endswith(f".{GPU_MEMORY}") and case.ratio for case in findings.cases):
        lines.append(OVER_THE_CONTEXT)
    if any(map(_seems_to_contradict_itself, findings.cases)):
        lines.append(PAIRING)
    return lines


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


def caveats(cases: Sequence[Comparison]) -> list[str]:
    """Give the lines that follow the explanations."""
    return [NOT_THE_JUDGED] if any(case.operators for case in cases) else []
