"""A comparison as Markdown, for a pull request. It opens with one line for the whole, and folds away what is
unchanged."""

import statistics

from ..core import markdown
from ..core.measurement import FAILED
from ..core.metric import GPU_TIME
from ..core.units import percent
from . import view
from .results import ACCEPTED, NOT_JUDGED, Comparison, GateResult
from .verdict import IMPROVED, INCONCLUSIVE, REGRESSED, UNCHANGED

MARKED = {
    **{verdict: f"**{verdict}**" for verdict in (FAILED, REGRESSED)},
    **{verdict: verdict for verdict in (INCONCLUSIVE, IMPROVED, UNCHANGED, ACCEPTED, view.shown_verdict(NOT_JUDGED))},
}


def as_markdown(result: GateResult, command: str = "gate") -> str:
    rows = list(zip(view.listed(result), view.rows(result), strict=True))
    changed = [row for case, row in rows if isinstance(case, Comparison) and case.outcome != UNCHANGED]
    rest = [row for case, row in rows if not isinstance(case, Comparison) or case.outcome == UNCHANGED]
    lines = [f"### mxbench {command}: {view.headline(result)}{_overall(result)}", ""]
    if result.rule_changes:
        lines += [f"**{view.RULES_CHANGED}**", "", *markdown.bullets(result.rule_changes)]
    lines += markdown.bullets(view.context(result))
    lines += [*markdown.table(changed, view.TEXT_COLUMNS, MARKED), *markdown.bullets(view.notes(result))]
    for why in view.explanations(result.cases):
        lines += [f"#### {markdown.code(why.title)}", "", *markdown.bullets(why.lines)]
        lines += [line for table in why.tables for line in markdown.table(table, view.TEXT_COLUMNS)]
    lines += [line for caveat in view.caveats(result.cases) for line in (caveat, "")]
    summary = f"Unchanged or not judged: {len(rest)}"
    return markdown.document([*lines, *markdown.folded(summary, markdown.table(rest, view.TEXT_COLUMNS, MARKED))])


def _overall(result: GateResult) -> str:
    """Sum the changes up: the worst regression, and the geometric mean of the times."""
    timed = (case for case in result.cases if case.unit == "seconds" and not case.benchmark.endswith(f".{GPU_TIME}"))
    ratios = [case.ratio for case in timed if case.ratio and case.verdict not in (FAILED, NOT_JUDGED)]
    regressed = [case for case in view.worst_first(result.cases) if case.outcome == REGRESSED and case.ratio]
    worst = [f" The worst is {percent(each.ratio or 1)} in {markdown.code(each.benchmark)}." for each in regressed[:1]]
    mean = [f" Times moved by {percent(statistics.geometric_mean(ratios))} on average."] if ratios else []
    return "".join([*worst, *mean])
