"""`mxbench bisect`"""

import argparse
import contextlib
from dataclasses import replace
from typing import Any

from ..compare import view
from ..compare.bisect import Bisection, further_heads
from ..compare.bisect_search import Row, search
from ..compare.jobs import judged_jobs
from ..compare.setup import Wanted, open_launchers
from ..core import errors
from ..core.measurement import FAILED
from ..executors.hardware import choose_hardware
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
    options.add_verdict(parser)
    options.add_json(parser)


def main(arguments: argparse.Namespace) -> int:
    project = Project.find(arguments.config)
    fetch(project)
    repository, hardware = project.versioned(), choose_hardware(project, arguments.device, None)
    good, bad = repository.revision(arguments.good), repository.revision(arguments.bad)
    if good == bad or not repository.is_ancestor(good.commit, bad.commit):
        raise errors.UserError(f"{arguments.good} must be an ancestor of {arguments.bad}: the fast commit comes first.")
    commits = repository.commits(f"{good.commit}..{bad.commit}")[::-1]
    mxnet = options.chosen_mxnet(arguments)
    with contextlib.ExitStack() as stack:
        base, head = (Wanted(revision, hardware, mxnet, {}) for revision in (good, bad))
        launchers = open_launchers(project, base, head, arguments.timeout, stack)
        jobs = judged_jobs(launchers, base, head, options.selection(arguments, hardware.device))
        rules = replace(options.rules(arguments, launchers[0]), allow_missing=True, compares_outputs=False)
        heads = further_heads(hardware, launchers, stack)
        bisection = Bisection(
            project, [(base, its) for (base, _), its in zip(launchers, heads, strict=True)], good, jobs, rules, bad
        )
        suspects = search(commits, bisection.judge, len(heads[0])) if bisection.regressed else []
        found = suspects[0] if len(suspects) == 1 else None
        cases = bisection.explain(found, [good.commit, *commits][commits.index(found)]) if found else []
    document = {
        "commit": found,
        "cases": cases,
        "candidates": list(suspects),
        "threshold": arguments.threshold,
        "slow_from": 100 * bisection.slow_from,
        "tried": [{"commit": c, **bisection.journal.entries[c]} for c in commits if c in bisection.journal.entries],
    }
    if arguments.json:
        print_json(document)
    else:
        _print(project, document, good)
    bisection.journal.path.unlink(missing_ok=True)
    return errors.OK if document["commit"] else errors.UNDECIDED


def _print(project: Project, document: dict[str, Any], good: Revision) -> None:
    def row(tried: dict[str, Any]) -> dict[str, str]:
        worst: Row = next(iter(view.worst_first(tried)), {})
        figures = view.row(worst) if worst else {}
        shown = {column: figures.get(column, "") for column in ("benchmark", "case", "ratio", "95% interval")}
        return {
            "commit": str(project.revision(tried["commit"]))[:60],
            "state": tried["state"],
            **shown,
            "note": tried["note"] or "",
        }

    print_table(list(map(row, document["tried"])), {"commit", "state", "benchmark", "case", "note"}, f"Against {good}")
    suspects = [str(project.revision(commit)) for commit in document["candidates"]]
    if document["slow_from"] > 1.001 * document["threshold"]:
        print(f"A commit counts as slow from {document['slow_from']:.0f}% worse, which is half of the whole change.")
    if document["commit"]:
        print_lines([f"The first slow commit is {suspects[0]}", ""])
        print_explanations(document)
    elif suspects:
        print_lines(["The first slow commit is one of these, since the others were skipped:", *suspects])
    else:
        end = document["tried"][-1]["cases"]
        print_lines(
            f"{case['benchmark']}({case['case']}) is {case['verdict']}: {case['note']}"
            for case in end
            if case["verdict"] in (INCONCLUSIVE, FAILED) and case["note"]
        )
        print(f"No case is clearly over {document['threshold']:g}% slower at the end, so there is nothing to find.")
