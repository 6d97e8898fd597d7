"""`mxbench run`"""

import argparse

from ..core import console
from ..core.deadline import Deadline
from ..core.errors import UserError
from ..core.measurement import NOT_AVAILABLE, OK
from ..run import Run, warn_of_uncommitted
from ..run.debugging import debug
from ..run.record import Options, Outcome
from ..sampling.launcher import Launcher
from ..sampling.plan import QUICK, Plan
from ..subject.commits import choose_commits, fetch
from ..subject.git import Revision
from ..subject.matrix import choose_environments
from ..subject.matrix_cards import card_settings, device_of, with_setting
from ..subject.project import Project
from . import options
from .hardware import add_slurm, chosen_hardware
from .output import print_json
from .results_view import exit_status, outcomes_json, print_outcome

NOT_WITH_DEBUG = ("json", "skip_existing", "timeout", "max_time", "machine", "slurm")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("range", nargs="?", metavar="RANGE", help="as for asv, such as main~5..main (default: HEAD)")
    options.add_selection(parser)
    options.add_settings(parser)
    options.add_measuring(parser, several=True)
    options.add_machine(parser)
    options.add_max_time(parser)
    parser.add_argument("--skip-existing", action="store_true", help="go on from an interrupted run")
    parser.add_argument("--quick", action="store_true", help="one process a case; nothing is stored")
    parser.add_argument("--working-tree", action="store_true", help="include uncommitted changes; nothing is stored")
    parser.add_argument("--debug", action="store_true", help="run one case once, where breakpoint() and print work")
    add_slurm(parser)
    options.add_json(parser)


def main(arguments: argparse.Namespace) -> int:
    deadline = Deadline(arguments.max_time)
    project = Project.find(arguments.config)
    if arguments.debug:
        return _debug(project, arguments)
    if arguments.set and arguments.skip_existing:
        raise UserError("A run with --set is not stored, so --skip-existing has nothing to go on from.")
    planned, mxnet = [], options.chosen_mxnet(arguments)
    for setting in card_settings(project):
        hardware = chosen_hardware(project, arguments, own=setting)
        selection = options.selection(arguments, hardware.device)
        if environments := with_setting(project, setting, choose_environments(project, hardware.device, mxnet)):
            planned.append((hardware, environments, selection))
    revisions = _revisions(project, arguments, has_commits=planned[0][1][0].has_commits)
    how = Options(
        QUICK if arguments.quick else Plan(),
        stores=not (arguments.quick or arguments.set),
        skip=(OK, NOT_AVAILABLE) if arguments.skip_existing else (),
        timeout=arguments.timeout,
        deadline=deadline,
    )
    outcomes: list[Outcome] = []
    for hardware, environments, selection in planned:
        with Run(project, hardware, environments, how) as run:
            run.choose(revisions, selection)
            try:
                for outcome in run.measure_each(revisions):
                    outcomes.append(outcome)
                    if not arguments.json:
                        print_outcome(outcome, titled=len(planned) * len(revisions) * len(environments) > 1)
            except KeyboardInterrupt:
                if how.stores and revisions[0]:
                    console.say("Finished cases are stored. Run again with --skip-existing to go on.")
                raise
    if arguments.json:
        print_json(outcomes_json(outcomes))
    return exit_status([case for outcome in outcomes for case in outcome.measured])


def _debug(project: Project, arguments: argparse.Namespace) -> int:
    """Run one case of the working tree, or of the one commit that is named, in each environment in turn."""
    for name, value in vars(arguments).items():
        if value and name.startswith(NOT_WITH_DEBUG):
            flag = f"--{name.replace('_', '-')}"
            raise UserError(f"--debug runs here, has no time limit and gives no results, so it does not take {flag}.")
    statuses, mxnet = [], options.chosen_mxnet(arguments)
    is_remote = project.repository and project.repository.is_mirror
    for setting in card_settings(project):
        device = device_of(project, arguments.device, setting)
        for environment in with_setting(project, setting, choose_environments(project, device, mxnet)):
            revisions = (
                _revisions(project, arguments, environment.has_commits) if arguments.range or is_remote else [None]
            )
            if len(revisions) > 1:
                raise UserError(f"--debug runs one commit, and the range holds {len(revisions)}. Name one as COMMIT^!")
            launcher = Launcher(project, device, environment)
            statuses.append(debug(launcher, revisions[0], options.selection(arguments, device)))
    return max(statuses)


def _revisions(project: Project, arguments: argparse.Namespace, has_commits: bool) -> list[Revision | None]:
    if arguments.range and (arguments.working_tree or not has_commits):
        raise UserError("A range takes neither --working-tree nor an interpreter that already has the subject.")
    if arguments.working_tree or not has_commits:
        return [None]
    fetch(project)
    warn_of_uncommitted(project)
    if not arguments.range:
        return [project.revision()]
    if commits := choose_commits(project, arguments.range):
        return [project.revision(commit) for commit in commits]
    raise UserError(f"The range {arguments.range!r} holds no commit.")
