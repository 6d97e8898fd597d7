"""`mxbench accept`"""

import argparse
import os
from dataclasses import replace

from ..compare import accepting, view
from ..compare.jobs import judged_jobs
from ..compare.setup import Wanted, make_launchers
from ..compare.sharing_out import compare_in_each_environment
from ..compare.team_rules import with_team_rules
from ..core import console, errors
from ..core.measurement import FAILED
from ..history.accepted import Acceptances
from ..run.run import warn_of_uncommitted
from ..store.files import check_folder_writable
from ..store.verdicts import INCONCLUSIVE, REGRESSED
from ..subject.commits import fetch
from ..subject.project import ACCEPTED, Project
from . import options
from .hardware import add_slurm, chosen_executor
from .output import print_json, print_lines, print_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("commit", metavar="COMMIT", help="the slow commit, or the tip of its branch")
    parser.add_argument("--reason", required=True, metavar="TEXT", help="why the slowdown is worth it")
    parser.add_argument("--base", metavar="COMMIT", help="default: where its branch began, or else its parent")
    options.add_selection(parser)
    options.add_measuring(parser, several=True)
    options.add_cache(parser)
    options.add_verdict(parser, budgets=accepting.BUDGETS)
    add_slurm(parser)
    options.add_json(parser)


def main(arguments: argparse.Namespace) -> int:
    if not arguments.bench:
        raise errors.UserError("Say with -b which benchmarks may be slower. The gate's table has their names.")
    if not (reason := " ".join(arguments.reason.split())) or not reason.isprintable():
        raise errors.UserError("--reason must be plain text, which a reviewer and the dashboard will show.")
    project = Project.find(arguments.config)
    fetch(project)
    head = project.versioned().revision(arguments.commit)
    base = project.revision(arguments.base) if arguments.base else accepting.base_of(project, head)
    if base == head or not project.versioned().is_ancestor(base.commit, head.commit):
        raise errors.UserError(f"--base must be an ancestor of {arguments.commit}: it is the fast commit.")
    check_folder_writable(project.root / ACCEPTED)
    warn_of_uncommitted(project)
    console.say(f"Measuring {head} against {base}")
    with chosen_executor(project, arguments) as executor:
        sides = [Wanted(revision, executor.device, options.chosen_mxnet(arguments), {}) for revision in (base, head)]
        launchers = make_launchers(project, executor, sides[0], sides[1], arguments.timeout)
        jobs = judged_jobs(executor, launchers, sides[0], sides[1], options.selection(arguments, executor.device))
        rules = with_team_rules(project, options.rules(arguments, launchers[0], accepting.BUDGETS), base, head)
        rules = replace(rules, accepted={}, allow_missing=True, compares_outputs=False, precision=accepting.PRECISION)
        findings = compare_in_each_environment(executor, launchers, base, head, jobs, rules)
    slower = list(filter(accepting.is_a_slowdown, findings.cases))
    left = [row for row in findings.cases if row.verdict in (REGRESSED, FAILED) and row not in slower]
    if not arguments.json and findings.cases:
        print_table(view.rows(replace(findings, cold_starts=[])), left=view.TEXT_COLUMNS)
        print_lines(view.notes(findings))
    if not slower and not left and any(row.verdict == INCONCLUSIVE for row in findings.cases):
        console.complain("It is undecided whether anything is slower, so nothing was accepted. Raise --budget.")
        return errors.UNDECIDED
    if not slower and not left:
        raise errors.UserError(
            f"Nothing that -b chooses is slower at {head.short_name} than at {base.short_name}, so nothing was "
            "accepted. If the slowdown came earlier, name the last fast commit with --base."
        )
    paths = []
    if slower:
        device = " and ".join(sorted({each["gpu"] or "the CPU" for each in executor.machines.values()}))
        acceptance = accepting.acceptance_of(project, base, head, slower, reason, device)
        paths = Acceptances(project, project.repository).record(acceptance, base.commit, head.commit)
    files = list(map(os.path.relpath, paths))
    if arguments.json:
        print_json({"file": next(iter(files), None), "replaced": files[1:], "cases": findings.cases})
    else:
        print_lines(f"Accepted {len(slower)} series in {file}. Commit that file." for file in files[:1])
        print_lines(f"It takes over from {file}. Commit that change too." for file in files[1:])
    for row in left:
        console.complain(f"{row.benchmark}({row.case}) has no ratio, and so cannot be accepted: it has {row.verdict}.")
    return errors.FAILED if left else errors.OK
