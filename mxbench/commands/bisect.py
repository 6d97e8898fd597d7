"""`mxbench bisect`"""

import argparse
from dataclasses import replace
from typing import Any

from ..compare import view
from ..compare.culprits import Search, search_all
from ..compare.jobs import judged_jobs
from ..compare.setup import Wanted, make_launchers
from ..core import errors
from ..core.measurement import FAILED
from ..core.units import percent
from ..executors.choosing import choose_executor
from ..store.verdicts import INCONCLUSIVE
from ..subject.commits import fetch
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
    options.add_verdict(parser, has_team_rules=False)
    options.add_json(parser)


def main(arguments: argparse.Namespace) -> int:
    project = Project.find(arguments.config)
    fetch(project)
    repository, executor = project.versioned(), choose_executor(project, arguments.device, None)
    good, bad = repository.revision(arguments.good), repository.revision(arguments.bad)
    if good == bad or not repository.is_ancestor(good.commit, bad.commit):
        raise errors.UserError(f"{arguments.good} must be an ancestor of {arguments.bad}: the fast commit comes first.")
    mxnet = options.chosen_mxnet(arguments)
    with executor:
        base, head = (Wanted(revision, executor.device, mxnet, {}) for revision in (good, bad))
        launchers = make_launchers(project, executor, base, head, arguments.timeout)
        jobs = judged_jobs(executor, launchers, base, head, options.selection(arguments, executor.device))
        rules = replace(options.rules(arguments, launchers[0]), allow_missing=True, compares_outputs=False)
        whole, *further = search_all(project, executor, launchers, (good, bad), jobs, rules)
    if arguments.json:
        print_json({**_as_json(whole), "threshold": arguments.threshold, "further": list(map(_as_json, further))})
    else:
        title = "A slow commit" if further else "The first slow commit"
        _print(project, whole, title, arguments.threshold)
        if further:
            print_lines([_only_a_part(whole), ""])
        for each in further:
            _print(project, each, "A further slow commit", arguments.threshold)
    return errors.OK if whole.commit else errors.UNDECIDED


def _as_json(search: Search) -> dict[str, Any]:
    return {
        "commit": search.commit,
        "cases": search.cases,
        "candidates": list(search.candidates),
        "slow_from": 100 * search.slow_from,
        "tried": [{"commit": commit, **vars(each)} for commit, each in search.tried.items()],
    }


def _print(project: Project, search: Search, title: str, threshold: float) -> None:
    _print_tried(project, search)
    if 100 * search.slow_from > 1.001 * threshold:
        print(f"A commit counts as slow from {search.slow_from:.0%} worse, which is half of the whole change.")
    candidates = [str(project.revision(commit)) for commit in search.candidates]
    if search.commit:
        print_lines([f"{title} is {candidates[0]}", ""])
        print_explanations(search.cases)
    elif candidates:
        print_lines([f"{title} is one of these, since the others were skipped:", *candidates])
    else:
        print_lines(
            f"{case.benchmark}({case.case}) is {case.verdict}: {case.note}"
            for case in search.at_the_end
            if case.verdict in (INCONCLUSIVE, FAILED) and case.note
        )
        print(f"No case is clearly over {threshold:g}% slower at the end, so there is nothing to find.")


def _print_tried(project: Project, search: Search) -> None:
    rows = []
    for commit, each in search.tried.items():
        worst = view.row(view.worst_first(each.cases)[0]) if each.cases else {}
        shown = {column: worst.get(column, "") for column in ("benchmark", "case", "ratio", "95% interval")}
        rows.append(
            {"commit": str(project.revision(commit))[:60], "state": each.state, **shown, "note": each.note or ""}
        )
    print_table(rows, {"commit", "state", "benchmark", "case", "note"}, f"Against {search.good}")


def _only_a_part(search: Search) -> str:
    row = next(row for row in view.worst_first(search.at_the_end) if row.verdict != FAILED)
    own, whole = search.own_cost(row), row.cost_ratio
    sizes = f": {percent(own)} of {percent(whole)} in {row.benchmark}({row.case})" if own and whole else ""
    return f"That explains only a part of the whole slowdown{sizes}. The rest of the range was searched too."
