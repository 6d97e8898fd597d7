"""`mxbench init`"""

import argparse
import os
import shlex
from pathlib import Path

from .. import github
from ..core import console, errors
from ..subject.config import FILE_NAMES
from ..subject.git import Repository
from ..subject.init import ignore_our_files, write_files
from ..subject.project import Project
from . import options
from .output import print_json, print_lines

STRANGERS = (
    "A self-hosted runner must not run strangers' pull requests: their code would run on your machine. "
    "Use a private repository, or require approval for all outside contributors."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--github", action="store_true", help="also write workflows for pull requests and for each night"
    )
    options.add_json(parser)


def main(arguments: argparse.Namespace) -> int:
    here = Path.cwd()
    if arguments.config and arguments.github:
        raise errors.UserError("The workflows read asv.conf.json, so --github does not take --config.")
    file = (arguments.config or Path(FILE_NAMES[0])).absolute()
    paths = _with_workflows(here) if arguments.github else write_files(file.parent, file.name)
    files = [os.path.relpath(path) for path in paths]
    ignored = ignore_our_files(file.parent) if any(path.name == file.name for path in paths) else []
    if arguments.json:
        print_json({"files": files, "ignored": ignored})
    else:
        print_lines(f"Wrote {file}" for file in files)
        if ignored:
            print_lines([f"Added what mxbench generates to {os.path.relpath(file.parent / '.gitignore')}"])
        run = "mxbench run" + (f" --config {shlex.quote(str(arguments.config))}" if arguments.config else "")
        print_lines(
            f"`{run}` works now. Put your own code into {name}." for name in files if name.endswith("example.py")
        )
    return errors.OK


def _with_workflows(here: Path) -> list[Path]:
    """Write GitHub's workflows, and a configuration unless there is one already."""
    if not (repository := Repository.around(here)):
        raise errors.UserError(f"git tracks nothing in {here}, so it has no pull requests. Commit it first.")
    github.check_free(repository.path)
    paths = [] if Project.nearest().has_config else write_files(here)
    project = Project.nearest()
    if project.versioned().path != repository.path:
        raise errors.UserError(
            '"repo" in asv.conf.json is another repository, whose commits no pull request here changes.'
        )
    for path, text in github.workflow_files(project, repository.path).items():
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
        paths.append(path)
    console.warn(STRANGERS)
    if not github.where_from():
        console.say('The workflows use the mxbench on the runner\'s PATH. To have them install one, fill in "install".')
    return paths
