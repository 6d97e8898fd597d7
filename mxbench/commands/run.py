"""`mxbench run`"""

import argparse
from functools import partial

from ..core import console
from ..core.deadline import Deadline
from ..core.errors import UserError
from ..core.measurement import NOT_AVAILABLE, OK
from ..executors.choosing import place_environments
from ..run.debugging import debug
from ..run.record import Options, Outcome
from ..run.run import Run, warn_of_uncommitted
from ..sampling.plan import QUICK, Plan
from ..subject.commits import choose_commits, fetch
from ..subject.git import Revision
from ..subject.project import Project
from . import options
from .hardware import add_slurm, chosen_executor
from .output import print_json
from .results_json import outcomes_json
from .results_view import exit_status
from .run_tables import RunTables, say_where_stored

NOT_WITH_DEBUG = ("json", "skip_existing", "timeout", "max_time", "machine", "slurm", "set_commit_hash")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("range", nargs="?", metavar="RANGE", help="as for asv, such as main~5..main (default: HEAD)")
    options.add_selection(parser)
    options.add_settings(parser)
    options.add_measuring(parser, several=True)
    options.add_cache(parser)
    options.add_machine(parser)
    options.add_max_time(parser)
    parser.add_argument("--skip-existing", action="store_true", help="go on from an interrupted run")
    parser.add_argument("--quick", action="store_true", help="one process a case; nothing is stored")
    parser.add_argument("--working-tree", action="store_true", help="include uncommitted changes; nothing is stored")
    parser.add_argument(
        "--set-commit-hash", metavar="COMMIT", help="store under this commit what an existing interpreter has installed"
    )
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
    mxnet = options.chosen_mxnet(arguments)
    placements = place_environments(project, partial(chosen_executor, project, arguments), mxnet)
    selections = [options.selection(arguments, placement.executor.device) for placement in placements]
    has_commits = placements[0].environments[0].has_commits
    revisions = _revisions(project, arguments, has_commits)
    is_one_of_several = len(revisions) * sum(len(placement.environments) for placement in placements) > 1
    how = Options(
        QUICK if arguments.quick else Plan(),
        stores=not (arguments.quick or arguments.set),
        skip=(OK, NOT_AVAILABLE) if arguments.skip_existing else (),
        timeout=arguments.timeout,
        deadline=deadline,
        claimed=_claimed(project, arguments, has_commits),
    )
    outcomes: list[Outcome] = []
    for placement, selection in zip(placements, selections, strict=True):
        with Run(project, placement, how) as run:
            run.choose(revisions, selection)
            tables = None if arguments.json else RunTables(run.jobs, titled=is_one_of_several)
            try:
                for outcome in run.measure_each(revisions, tables.print_finished if tables else None):
                    outcomes.append(outcome)
                    (tables.print_the_rest if tables else say_where_stored)(outcome)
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
    for placement in place_environments(project, partial(options.one_device, project, arguments), mxnet):
        executor = placement.executor
        for environment in placement.environments:
            revisions = (
                _revisions(project, arguments, environment.has_commits) if arguments.range or is_remote else [None]
            )
            if len(revisions) > 1:
                raise UserError(f"--debug runs one commit, and the range holds {len(revisions)}. Name one as COMMIT^!")
            statuses.append(debug(executor, environment, revisions[0], options.selection(arguments, executor.device)))
    return max(statuses)


def _claimed(project: Project, arguments: argparse.Namespace, has_commits: bool) -> Revision | None:
    """Give the commit that an existing interpreter holds, on the user's word."""
    is_never_stored = arguments.quick or arguments.set or arguments.working_tree
    if not arguments.set_commit_hash:
        if not (has_commits or is_never_stored):
            console.say(
                "Only you know which commit this interpreter holds. To store its results, pass --set-commit-hash HEAD."
            )
        return None
    if has_commits or is_never_stored:
        raise UserError(
            "--set-commit-hash is for storing the results of an interpreter that already has the subject. It does not "
            "go with an environment that mxbench builds, nor with --quick, --set or --working-tree."
        )
    return project.revision(arguments.set_commit_hash)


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
