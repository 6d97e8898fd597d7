"""`mxbench show`"""

import argparse
import datetime
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ..compare import view
from ..compare.markdown import as_markdown
from ..compare.results import GateResult, Side
from ..compare.stopping import Limit, Rules
from ..compare.unpaired import Readings, compare_stored
from ..core import errors, markdown
from ..core.benchmark import Case
from ..core.measurement import Measurement
from ..history.settings import THRESHOLD, Settings
from ..report.spreadsheet import comparisons_as_csv, results_as_csv
from ..run.record import Outcome
from ..run.stored import NONE_EARLIER, StoredResults, chosen
from ..subject.project import Project
from . import options
from .output import print_json, print_lines, print_table
from .output_files import output_file
from .results_json import outcomes_json
from .results_view import footnotes, measured_on, print_results, tables

EARLIER = "earlier"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "commit", nargs="?", metavar="COMMIT", help="default: the latest one up to HEAD that has results"
    )
    parser.add_argument(
        "--against", metavar="COMMIT", help=f"another commit, or `{EARLIER}` for this one under earlier conditions"
    )
    options.add_patterns(parser)
    parser.add_argument("--machine", metavar="NAME", help="only this machine's results (default: every machine's)")
    parser.add_argument("--markdown", type=Path, metavar="FILE", help="also write it for pasting")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="also write it for a spreadsheet")
    options.add_json(parser)


def main(arguments: argparse.Namespace) -> int:
    project = Project.nearest(arguments.config)
    markdown_file = output_file("--markdown", arguments.markdown, project.cache, filter(None, [arguments.csv]))
    csv_file = output_file("--csv", arguments.csv, project.cache)
    stored = StoredResults(project, arguments.machine)
    outcomes = stored.of(arguments.commit) if arguments.commit else stored.latest(arguments.against == EARLIER)
    outcomes = chosen(outcomes, arguments.bench, arguments.exclude)
    result = None
    if arguments.against == EARLIER:
        result = _compared(project, _with_earlier(outcomes))
    elif arguments.against:
        bases = chosen(stored.of(arguments.against), arguments.bench, arguments.exclude)
        if bases[0].revision == outcomes[0].revision:
            raise errors.UserError(
                f"That would hold {bases[0].revision} against itself. Name another measured commit, or measure HEAD."
            )
        result = _compared(project, _side_by_side(bases, outcomes))
    else:
        outcomes = list(map(_as_it_stands, outcomes))
    if arguments.json:
        print_json(outcomes_json(outcomes) | (vars(result) if result else {}))
    elif result:
        print_lines([*view.context(result), ""])
        print_table(view.rows(result), left=view.TEXT_COLUMNS)
        print_lines([*view.notes(result), view.headline(result)])
    else:
        for outcome in outcomes:
            print_lines([_title(outcome)])
            print_results(outcome.machine, outcome.measured)
            print()
    if markdown_file:
        text = as_markdown(result, "show") if result else markdown.document(_markdown_lines(outcomes))
        markdown_file.write(text.encode())
    if csv_file:
        csv_file.write(comparisons_as_csv(result) if result else results_as_csv(outcomes))
    return errors.OK


def _title(outcome: Outcome) -> str:
    return (
        f"{outcome.revision}, in {outcome.environment}, on the machine {outcome.machine['machine']}{_when([outcome])}"
    )


def _when(outcomes: Sequence[Outcome]) -> str:
    dates = [
        each.measured_at for outcome in outcomes for _, own in outcome.measured for each in own if each.measured_at
    ]
    day = dates and datetime.datetime.fromtimestamp(max(dates) // 1000, datetime.timezone.utc).date()
    return f", measured on {day}" if day else ""


def _markdown_lines(outcomes: Sequence[Outcome]) -> Iterator[str]:
    for outcome in outcomes:
        yield from (f"### {markdown.code(_title(outcome))}", "", *markdown.bullets([measured_on(outcome.machine)]))
        for table in tables(outcome.measured):
            yield from (f"#### {markdown.code(table.title)}", "") if table.title else ()
            yield from markdown.table(table.rows, table.left)
        yield from markdown.bullets(footnotes(outcome.measured))


def _as_it_stands(outcome: Outcome) -> Outcome:
    measured = [(case, [replace(each, replaces=None) for each in own]) for case, own in outcome.measured]
    return replace(outcome, measured=measured)


def _with_earlier(outcomes: Sequence[Outcome]) -> list[tuple[Outcome, Outcome]]:
    """Pair each outcome with the readings that it has replaced."""
    pairs = []
    for head in outcomes:
        earlier = [(case, [each.replaces for each in own if each.replaces]) for case, own in head.measured]
        if any(own for _, own in earlier):
            pairs.append((replace(head, measured=earlier), head))
    if not pairs:
        raise errors.UserError(NONE_EARLIER)
    return pairs


def _side_by_side(bases: Sequence[Outcome], heads: Sequence[Outcome]) -> list[tuple[Outcome, Outcome]]:
    """Pair the outcomes of one machine and environment. Where each commit has just one, those two are paired."""

    def where(outcome: Outcome) -> str:
        return f"{outcome.machine['machine']} in {outcome.environment}"

    if pairs := [(base, head) for head in heads for base in bases if where(base) == where(head)]:
        return pairs
    if len(bases) == len(heads) == 1:
        return [(bases[0], heads[0])]
    places = "; ".join(f"{side[0].revision} has {', '.join(map(where, side))}" for side in (bases, heads))
    raise errors.UserError(f"No machine has measured both commits in one environment: {places}.")


def _compared(project: Project, pairs: Sequence[tuple[Outcome, Outcome]]) -> GateResult:
    settings = Settings.of(project)
    branches = settings.branches_with([head.revision.commit for _, head in pairs[:1] if head.revision])
    rules = Rules(THRESHOLD, budget=0, thresholds=settings.thresholds, branches=branches)

    def limit(case: Case, reading: Measurement) -> Limit:
        return rules.limit_by_name(reading.benchmark, case)

    findings = compare_stored((each for pair in pairs for each in _readings(*pair)), limit)
    if not findings.cases:
        raise errors.UserError(f"Nothing can be compared: {findings.skipped[0].note}.")
    bases, heads = zip(*pairs, strict=True)
    if bases[0].environment != heads[0].environment:
        findings.differences.append(f"environment: {bases[0].environment} → {heads[0].environment}")
    return GateResult(base=_side(bases), head=_side(heads), threshold=100 * THRESHOLD, **vars(findings))


def _readings(base: Outcome, head: Outcome) -> Iterator[Readings]:
    old, new = (
        {(each.benchmark, case.name): (case, each) for case, own in side.measured for each in own}
        for side in (base, head)
    )
    for key, (case, _) in {**new, **old, **new}.items():
        before, after = (side[key][1] if key in side else None for side in (old, new))
        if any(each and each.value is not None for each in (before, after)):
            yield Readings(case, before, after, head.environment, head.machine["machine"])


def _side(outcomes: Sequence[Outcome]) -> Side:
    revision = outcomes[0].revision
    assert revision
    gpu, name, device = (
        " and ".join(dict.fromkeys(filter(None, (each.machine[key] for each in outcomes))))
        for key in ("gpu", "machine", "device")
    )
    gpu = gpu if device else "a device that asv has not recorded"
    return Side(
        label=f"{revision}{_when(outcomes)}", device=device, gpu=gpu or None, machine=name, commit=revision.commit
    )
