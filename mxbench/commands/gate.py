"""`mxbench gate`"""

import argparse
import contextlib
import datetime
import os
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ..compare import view
from ..compare.jobs import judged_jobs
from ..compare.markdown import as_markdown
from ..compare.results import NOT_JUDGED, Findings, GateResult, Side
from ..compare.setup import Wanted, make_launchers
from ..compare.sharing_out import compare_in_each_environment
from ..compare.storing import check_folder, check_storable, store_verdicts
from ..compare.team_rules import changes_of_rules, with_team_rules
from ..compare.verdict import INCONCLUSIVE, REGRESSED
from ..core import errors
from ..core.deadline import Deadline
from ..core.measurement import FAILED
from ..core.privacy import public_name, shown
from ..executors.executor import Executor
from ..executors.inline import Inline
from ..machine.device import Device, asks_for_several, requested_device
from ..sampling.settings import worker_environ
from ..subject.commits import fetch
from ..subject.git import WORKING_TREE
from ..subject.pinned import Release
from ..subject.project import Project
from . import options
from .hardware import add_slurm, chosen_executor
from .output import print_json, print_lines, print_table
from .output_files import output_file
from .profile_view import print_explanations

SIDES = ("base", "head")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "base", nargs="?", metavar="BASE", help="a commit; may be left out if the sides differ otherwise"
    )
    parser.add_argument("head", nargs="?", metavar="HEAD", help="a commit (default: the working tree)")
    options.add_selection(parser)
    options.add_settings(parser)
    options.add_measuring(parser, several=True)
    options.add_cache(parser)
    for side in SIDES:
        one = parser.add_mutually_exclusive_group()
        one.add_argument(f"--{side}-python", metavar="PATH", help=f"the {side}'s interpreter")
        one.add_argument(f"--{side}-mxnet", metavar="VERSION", help=f"the {side}'s release of MXNet")
        parser.add_argument(
            f"--{side}-env", type=_assignment, action="append", default=[], metavar="K=V", help="repeatable"
        )
    options.add_verdict(parser)
    options.add_max_time(parser)
    parser.add_argument(
        "--explain", action="store_true", help="profile each regressed case, and say where the time went"
    )
    parser.add_argument("--ignore-outputs", action="store_true", help="do not compare outputs and gradients")
    parser.add_argument(
        "--allow-missing", action="store_true", help="pass a head that lacks a case or step which the base has"
    )
    parser.add_argument("--markdown", type=Path, metavar="FILE", help="also write the result for a pull request")
    parser.add_argument("--store", action="store_true", help="keep the verdicts of two commits with the results")
    options.add_machine(parser)
    add_slurm(parser)
    options.add_json(parser)


def _assignment(text: str) -> tuple[str, str]:
    if not (found := re.fullmatch(r"([A-Za-z_]\w*)=(.*)", text, re.DOTALL)):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE")
    return found[1], found[2]


def main(arguments: argparse.Namespace) -> int:
    given, deadline = vars(arguments), Deadline(arguments.max_time)
    if not any(given[f"{side}{what}"] for side in SIDES for what in ("", "_python", "_mxnet", "_env")):
        raise errors.UserError("Say what to compare: a commit, --head-python, --head-mxnet or --head-env.")
    project = Project.find(arguments.config)
    markdown = output_file("--markdown", arguments.markdown, project.cache)
    fetch(project)
    overrides = [dict(given[f"{name}_env"]) for name in SIDES]
    executor, devices = _executor(project, arguments, overrides)
    base, head = (_wanted(project, arguments, *each) for each in zip(SIDES, devices, overrides, strict=True))
    if not project.repository and (base.mxnet, base.overrides) == (head.mxnet, head.overrides) and arguments.base:
        project.versioned()  # which refuses: HEAD would be the working tree itself
    _check_storing(project, arguments, executor, base, head)
    on_cards = bool(base.device.gpu and head.device.gpu)
    selection = options.selection(arguments, base.device if on_cards else Device(None))
    rule_changes = changes_of_rules(project, base.revision, head.revision)
    with executor:
        launchers = make_launchers(project, executor, base, head, arguments.timeout)
        jobs = judged_jobs(executor, launchers, base, head, selection)
        checks = {"allow_missing": arguments.allow_missing, "compares_outputs": not arguments.ignore_outputs}
        rules = replace(options.rules(arguments, launchers[0]), deadline=deadline, explains=arguments.explain, **checks)
        rules = with_team_rules(project, rules, base.revision, head.revision)
        findings = compare_in_each_environment(executor, launchers, base.revision, head.revision, jobs, rules)
    if not findings.cases:
        raise errors.UserError(f"Nothing was compared: {findings.skipped[0].note}.")

    result = GateResult(
        base=_describe(executor, base, arguments.base_python or arguments.python),
        head=_describe(executor, head, arguments.head_python or arguments.python),
        threshold=arguments.threshold,
        budget=rules.budget,
        date=datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="seconds"),
        rule_changes=rule_changes,
        excluded=[public_name(pattern) for pattern in selection.excluded],
        **vars(findings),
    )
    try:
        _print(result, arguments.json)
    finally:  # no copy of the result is lost because another could not be written
        with contextlib.ExitStack() as stack:
            if markdown:
                stack.callback(markdown.write, as_markdown(result).encode())
            if arguments.store and base.revision and head.revision:
                for machine in executor.machines.values():
                    check_storable(project, machine, [head.revision.commit])
                    store_verdicts(project, machine, base.revision, head.revision, findings.cases)
    return exit_status(findings)


def _check_storing(
    project: Project, arguments: argparse.Namespace, executor: Executor, base: Wanted, head: Wanted
) -> None:
    if not arguments.store:
        if arguments.machine:
            raise errors.UserError("--machine names where verdicts are stored, and so needs --store.")
        return
    if arguments.set:
        raise errors.UserError("Cases that come from --set are not stored. Leave out --store.")
    if not base.revision or not head.revision or base.revision == head.revision:
        raise errors.UserError("--store needs two different commits, such as `mxbench gate HEAD~1 HEAD --store`.")
    if not project.versioned().is_ancestor(base.revision.commit, head.revision.commit):
        raise errors.UserError("--store needs a base that is an ancestor of the head: the older commit comes first.")
    if base.overrides or head.overrides or base.mxnet != head.mxnet:
        raise errors.UserError("--store is for sides that differ only in their commit. Leave out their own settings.")
    check_folder(project, executor.machine)  # for a cluster, which has named no machine yet
    for machine in executor.machines.values():
        check_storable(project, machine, [head.revision.commit])


def exit_status(findings: Findings) -> int:
    verdicts = {case.outcome for case in findings.cases}
    if verdicts & {REGRESSED, FAILED}:
        return errors.FAILED
    return errors.UNDECIDED if INCONCLUSIVE in verdicts or verdicts == {NOT_JUDGED} else errors.OK


def _print(result: GateResult, as_json: bool) -> None:
    if as_json:
        print_json(result)
    else:
        print_lines([*view.context(result), ""])
        print_table(view.rows(result), left=view.TEXT_COLUMNS)
        print_explanations(result.cases)
        print_lines([*view.notes(result), *view.rule_changes(result), view.headline(result)])
    sys.stdout.flush()


def _wanted(
    project: Project, arguments: argparse.Namespace, side: str, device: Device, overrides: Mapping[str, str]
) -> Wanted:
    commit, mxnet = (
        vars(arguments)[side],
        options.chosen_mxnet(arguments, f"{side}_") or options.chosen_mxnet(arguments),
    )
    return Wanted(None if commit is None else project.revision(commit), device, mxnet, overrides)


def _executor(
    project: Project, arguments: argparse.Namespace, overrides: Sequence[Mapping[str, str]]
) -> tuple[Executor, list[Device]]:
    """Choose the executor, and the base's and the head's device. A side's own variables can name one."""
    chosen = [name for its_own in overrides for name in its_own if name in ("MXBENCH_DEVICE", "CUDA_VISIBLE_DEVICES")]
    if not chosen:
        threads = max(
            int(worker_environ({**os.environ, **its_own}, Device(None))["OMP_NUM_THREADS"]) for its_own in overrides
        )
        executor = chosen_executor(project, arguments, environ={**os.environ, "OMP_NUM_THREADS": str(threads)})
        return executor, [executor.device] * 2
    requests = [requested_device(its_own.get("MXBENCH_DEVICE") or arguments.device) for its_own in overrides]
    if arguments.slurm or any(map(asks_for_several, requests)):
        raise errors.UserError(
            f"With several cards or --slurm both sides run on one card, so a side cannot set {chosen[0]}."
        )
    base, head = (
        chosen_executor(
            project,
            argparse.Namespace(**vars(arguments) | {"device": request}),
            its_own if "CUDA_VISIBLE_DEVICES" in its_own else None,
            {**os.environ, **its_own},
        )
        for request, its_own in zip(requests, overrides, strict=True)
    )
    assert isinstance(head, Inline)
    head.take_in(base)
    return head, [base.device, head.device]


def _describe(executor: Executor, side: Wanted, python: str | None) -> Side:
    settings = [f"{key}={shown(key, value)}" for key, value in side.overrides.items()]
    mxnet = str(side.mxnet) if isinstance(side.mxnet, Release) else python and public_name(python)
    label = ", ".join(filter(None, [str(side.revision or WORKING_TREE), mxnet, *settings]))
    machines = executor.machines_of(side.device)
    gpu, name = (" and ".join(dict.fromkeys(machine[key] for machine in machines)) for key in ("gpu", "machine"))
    commit = side.revision.commit if side.revision else None
    return Side(label=label, device=side.device.kind, gpu=gpu or None, machine=name, commit=commit)
