"""Which commits a range means, with asv's words for ranges."""

import sys
from pathlib import Path

from asv.results import iter_results_paths

from ..core.errors import UserError
from .config import as_asv_runs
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


def fetch(project: Project) -> None:
    """Bring the mirror of a remote repository up to date."""
    if project.repository and project.repository.is_mirror:
        with as_asv_runs(project.root):
            project.asv_repo.pull()


def _with_results(project: Project) -> list[str]:
    prefixes = {name.partition("-")[0] for _, name, _ in iter_results_paths(str(project.results))}
    repository = project.versioned()
    return [repository.revision(prefix).commit for prefix in sorted(prefixes) if repository.has_object(prefix)]
