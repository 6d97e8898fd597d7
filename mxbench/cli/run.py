"""`mxbench run`"""

import argparse

from .. import console
from ..catalogue import load_suites
from ..machine.identity import describe_machine
from ..measure.rounds import Plan
from ..project import Project
from ..reading import NOT_AVAILABLE, OK
from ..run import Options, open_results, run_jobs, warn_of_uncommitted
from . import options
from .output import print_json
from .results_view import as_json, exit_status, print_results


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_selection(parser)
    options.add_rig(parser)
    parser.add_argument("--machine", metavar="NAME", help="store under this name (default: from the hardware)")
    parser.add_argument("--skip-existing", action="store_true", help="go on from an interrupted run")
    parser.add_argument("--quick", action="store_true", help="one process a case; nothing is stored")
    parser.add_argument("--working-tree", action="store_true", help="include uncommitted changes; nothing is stored")
    options.add_json(parser)


def main(arguments: argparse.Namespace) -> int:
    project = Project.find()
    rig = options.make_rig(project, arguments)
    jobs = options.choose_jobs(project, arguments, rig.device)
    machine = describe_machine(rig.device, arguments.machine)
    how = Options(
        Plan(rounds=1 if arguments.quick else None),
        skip=(OK, NOT_AVAILABLE) if arguments.skip_existing else (),
    )
    with rig:
        rig.prepare(jobs)
        models, file = project.working_models, None
        if not arguments.working_tree:
            revision = project.revision()
            models = revision.models
            warn_of_uncommitted(project)
            if not arguments.quick:
                file = open_results(project.results, rig, machine, revision, load_suites(project))
        try:
            readings = list(run_jobs(rig, jobs, models, file, how))
        except KeyboardInterrupt:
            if file:
                console.say("Finished cases are stored. Run again with --skip-existing to go on.")
            raise
    measured = [(job.case, found) for job, found in zip(jobs, readings, strict=True)]
    if arguments.json:
        print_json(as_json(machine, measured))
    else:
        print_results(machine, measured)
    console.say(f"Stored in {file.path}." if file and file.path.exists() else "Nothing was stored.")
    return exit_status(measured)
