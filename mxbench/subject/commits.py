"""Which commits a range means, with asv's words for ranges."""

import shutil
import sys
from pathlib import Path

from asv import util
from asv.results import iter_results_paths

from ..core.errors import UserError
from .config import as_asv_runs
from .git import Repository
from .project import Project


def choose_commits(project: Project, range_spec: str | None) -> list[str]:
    """Newest first. None is the tip of each branch in the configuration."""
    repository = project.versioned()
    if range_spec == "HEAD":
        return [repository.revision("HEAD").commit]
    if range_spec in (None, "ALL", "NEW"):
        tips = list(dict.fromkeys(branch_tips(project)))
        if range_spec is None:
            return tips
        done = _with_results(project) if range_spec == "NEW" else []
        with as_asv_runs(project.root):
            return project.asv_repo.get_new_branch_commits(tips, done)
    assert range_spec is not None
    if range_spec == "EXISTING":
        return _with_results(project)
    if range_spec == "TAGS":
        return [repository.revision(tag).commit for tag in reversed(project.asv_repo.get_tags())]
    if range_spec.startswith("HASHFILE:"):
        name = range_spec.removeprefix("HASHFILE:")
        text = sys.stdin.read() if name == "-" else Path(name).read_text("utf-8-sig")
        return [repository.revision(line).commit for line in text.split()]
    return repository.commits(range_spec)


def branch_tips(project: Project) -> list[str]:
    names = [project.asv_repo.get_branch_name(branch) for branch in project.config.branches]
    try:
        return [project.versioned().revision(name).commit for name in names]
    except UserError as error:
        raise UserError(f'"branches" in {project.config_name} has an unknown branch: {error}') from error


def repository_at_hand(project: Project) -> Repository | None:
    """Find the subject's repository, if it is on this machine. Nothing is cloned, and there may be none."""
    if not project.has_config or not shutil.which("git"):
        return None
    folder = project.root / project.config.repo
    if folder.is_dir():
        return Repository.around(folder.resolve())
    mirror = project.root / project.config.project  # where asv keeps its copy of a remote repository
    return Repository(mirror, is_mirror=True) if (mirror / "objects").is_dir() else project.working_copy()


def branch_names(project: Project, repository: Repository | None) -> list[str]:
    """List the configuration's branches. Where it names none, that is asv's default if git has it, or else HEAD."""
    names = [str(branch) for branch in project.config.branches if branch is not None]
    if repository and None in project.config.branches:
        with as_asv_runs(project.root):
            default = util.git_default_branch()
        names.insert(0, default if repository.commit_named(default) else "HEAD")
    return list(dict.fromkeys(names))


def fetch(project: Project) -> None:
    """Bring the mirror of a remote repository up to date."""
    if project.repository and project.repository.is_mirror:
        with as_asv_runs(project.root):
            project.asv_repo.pull()


def _with_results(project: Project) -> list[str]:
    prefixes = {name.partition("-")[0] for _, name, _ in iter_results_paths(str(project.results))}
    repository = project.versioned()
    return [repository.revision(prefix).commit for prefix in sorted(prefixes) if repository.has_object(prefix)]
