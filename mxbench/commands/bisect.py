"""`mxbench bisect`"""

import argparse
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..compare import view
from ..compare.bisect import Bisection
from ..compare.bisect_search import Tried, search
from ..compare.jobs import judged_jobs
from ..compare.results import Comparison
from ..compare.setup import Wanted, make_launchers
from ..core import errors
from ..core.measurement import FAILED
from ..executors.choosing import choose_executor
from ..store.verdicts import INCONCLUSIVE
from ..subject.commits import fetch
from ..subject.git import Revision
from ..subject.project import Project
from . import options
from .output import print_json, print_lines, print_table
from .profile_view import print_explanations


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("good", metavar="GOOD", help="a commit that is fast")
    parser.add_argument("bad", metavar="BAD", help="a later one that is slow")
    options.add_selection(parser)
    options.add_measuring(parser, several=True)
    options.add_cache(parser)
    options.add_verdict(parser)
    options.add_json(parser)


def main(arguments: argparse.Namespace) -> int:
    project = Project.find(arguments.config)
    fetch(project)
    repository, executor = project.versioned(), choose_executor(project, arguments.device, None)
    good, bad = repository.revision(arguments.good), repository.revision(arguments.bad)
    if good == bad or not repository.is_ancestor(good.commit, bad.commit):
        raise errors.UserError(f"{arguments.good} must be an ancestor of {arguments.bad}: the fast commit comes first.")
    commits = repository.commits(f"{good.commit}..{bad.commit}")[::-1]
    mxnet = options.chosen_mxnet(arguments)
    with executor:
        base, head = (Wanted(revision, executor.device, mxnet, {}) for revision in (good, bad))
        launchers = make_launchers(project, executor, base, head, arguments.timeout)
        jobs = judged_jobs(executor, launchers, base, head, options.selection(arguments, executor.device))
        rules = replace(options.rules(arguments, launchers[0]), allow_missing=True, compares_outputs=False)
        bisection = Bisection(project, executor, launchers, good, bad, jobs, rules)
        suspects = search(commits, bisection.judge, bisection.at_once) if bisection.regressed else []
        found = suspects[0] if len(suspects) == 1 else None
        cases = bisection.explain(found, [good.commit, *commits][commits.index(found)]) if found else []
    tried = {commit: bisection.journal.entries[commit] for commit in commits if commit in bisection.journal.entries}
    if arguments.json:
        print_json(
            {
                "commit": found,
                "cases": cases,
                "candidates": list(suspects),
                "threshold": arguments.threshold,
                "slow_from": 100 * bisection.slow_from,
                "tried": [{"commit": commit, **vars(each)} for commit, each in tried.items()],
            }
        )
    else:
        _print_tried(project, tried, good)
        if 100 * bisection.slow_from > 1.001 * arguments.threshold:
            print(f"A commit counts as slow from {bisection.slow_from:.0%} worse, which is half of the whole change.")
        _print_answer([project.revision(each) for each in suspects], cases, tried[bad.commit], arguments.threshold)
    bisection.journal.path.unlink(missing_ok=True)
    return errors.OK if found else errors.UNDECIDED


def _print_tried(project: Project, tried: Mapping[str, Tried], good: Revision) -> None:
    rows = []
    for commit, each in tried.items():
        worst = view.row(view.worst_first(each.cases)[0]) if each.cases else {}
        shown = {column: worst.get(column, "") for column in ("benchmark", "case", "ratio", "95% interval")}
        rows.append(
            {"commit": str(project.revision(commit))[:60], "state": each.state, **shown, "note": each.note or ""}
        )
    print_table(rows, {"commit", "state", "benchmark", "case", "note"}, f"Against {good}")


def _print_answer(suspects: Sequence[Revision], cases: Sequence[Comparison], end: Tried, threshold: float) -> None:
    if len(suspects) == 1:
        print_lines([f"The first slow commit is {suspects[0]}", ""])
        print_explanations(cases)
    elif suspects:
        print_lines(["The first slow commit is one of these, since the others were skipped:", *map(str, suspects)])
    else:
        print_lines(
            f"{case.benchmark}({case.case}) is {case.verdict}: {case.note}"
            for case in end.cases
            if case.verdict in (INCONCLUSIVE, FAILED) and case.note
        )
        print(f"No case is clearly over {threshold:g}% slower at the end, so there is nothing to find.")
