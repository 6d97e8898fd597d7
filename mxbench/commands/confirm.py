"""`mxbench confirm`"""

import argparse
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..compare import view
from ..compare.confirm import NoResults, NotJudged, gate_and_store, stored_suspects, suspected_jobs
from ..compare.jobs import count_steps
from ..compare.results import Findings
from ..compare.setup import Wanted, make_launchers
from ..core import console, errors
from ..core.deadline import Deadline
from ..executors.choosing import each_machine
from ..executors.executor import Executor
from ..machine.device import choose_size
from ..selection.jobs import Selection
from ..store.verdicts import IMPROVED, REGRESSED
from ..subject.commits import choose_commits, fetch
from ..subject.project import Project
from . import options
from .gate import exit_status
from .output import print_json, print_lines, print_table
from .profile_view import print_explanations
from .results_json import machine_json
from .results_view import measured_on


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("range", nargs="?", metavar="RANGE", help="only changes at these commits (default: all)")
    options.add_selection(parser)
    options.add_measuring(parser, several=True)
    options.add_cache(parser)
    options.add_verdict(parser)
    options.add_machine(parser)
    options.add_max_time(parser)
    options.add_json(parser)


def main(arguments: argparse.Namespace) -> int:
    deadline, project = Deadline(arguments.max_time), Project.find(arguments.config)
    machines = each_machine(project, arguments.device, arguments.machine)
    fetch(project)
    within = choose_commits(project, arguments.range) if arguments.range else None
    findings, left, done = Findings(), dict[str, str](), list[Mapping[str, str]]()
    for place, executor in enumerate(machines):
        try:
            its_deadline = deadline.part(len(machines) - place)
            found, its_left = _confirm(project, executor, arguments, within, its_deadline, len(machines))
        except NoResults as error:
            if not done and executor is machines[-1]:
                raise
            console.warn(str(error))
            continue
        findings.extend(found)
        left |= its_left
        done.append(executor.machine)
    if arguments.json:
        print_json({"machine": machine_json(done[0]), "threshold": arguments.threshold, "left": left, **vars(findings)})
    else:
        _print(project, done, findings, left)
    return exit_status(findings) or (errors.UNDECIDED if left else errors.OK)


def _confirm(
    project: Project,
    executor: Executor,
    arguments: argparse.Namespace,
    within: Sequence[str] | None,
    deadline: Deadline,
    machines: int,
) -> tuple[Findings, dict[str, str]]:
    """Give the verdicts on one machine's suspects, and by commit why one was not judged.

    All suspects share one risk of a false alarm, and each of the `machines` gets an equal part of it.
    """
    machine, size = executor.machine, choose_size(arguments.size or "full", executor.device)
    selection = Selection(size, arguments.bench, excluded=arguments.exclude)
    findings, left = Findings(), dict[str, str]()
    with executor:
        tip = Wanted(project.revision(), executor.device, options.chosen_mxnet(arguments), {})
        launchers = make_launchers(project, executor, replace(tip, revision=None), tip, arguments.timeout)
        suspects = stored_suspects(project, machine, [head.environment.name for _, head in launchers], within)
        if suspects:
            revisions = [tip.revision, project.revision(suspects[0].commit)]
            jobs = suspected_jobs(executor, launchers[0][1], revisions, selection, suspects)
            rules = options.rules(arguments, launchers[0])
            rules = replace(rules, allow_missing=True, compares_outputs=False, explains=True)
            suspects = [suspect for suspect in suspects if suspect.jobs(jobs)]
            steps = sum(count_steps(each.jobs(jobs), executor.device) for each in suspects)
            rules = replace(rules, steps_in_all=machines * steps)
        sizes = [sum(len(job.series) for job in suspect.jobs(jobs)) for suspect in suspects]
        for done, suspect in enumerate(suspects, 1):
            if deadline.has_passed:
                left[suspect.commit] = "--max-time left no time for it"
                continue
            console.say(f"Suspect {done} of {len(suspects)}: {project.revision(suspect.commit)}")
            pair = next(pair for pair in launchers if pair[1].environment.name == suspect.environment)
            its_rules = replace(rules, deadline=deadline, gates_to_follow=sum(sizes[done:]) / sizes[done - 1])
            try:
                found = gate_and_store(project, executor, pair, suspect, suspect.jobs(jobs), its_rules)
            except NotJudged as why:
                left[suspect.commit] = str(why)
                continue
            findings.extend(found)
            for case in found.skipped[:1]:
                left[suspect.commit] = f"{case.benchmark}({case.case}) did not run: {case.note}"
    return findings, left


def _print(
    project: Project, machines: Sequence[Mapping[str, str]], findings: Findings, left: Mapping[str, str]
) -> None:
    cases = view.worst_first(findings.cases)
    if cases:
        print_lines([*map(measured_on, machines), ""])
        rows = [{"commit": str(case.commit)[:8], **view.row(case)} for case in view.told_apart(cases)]
        print_table(rows, left={"commit", *view.TEXT_COLUMNS})
    print_explanations(cases)
    print_lines(view.notes(findings))
    changes = [case for case in cases if case.verdict in (REGRESSED, IMPROVED)]
    print_lines(f"Confirmed, {case.outcome}: {project.revision(str(case.commit))}" for case in changes)
    print_lines(f"Not judged: {project.revision(commit)}: {why}." for commit, why in left.items())
    if not changes:
        print("No change was confirmed." if cases or left else "No suspected change awaits a verdict.")
