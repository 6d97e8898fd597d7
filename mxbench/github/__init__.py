"""What `mxbench init --github` writes: the action, a workflow for pull requests and a nightly one."""

import importlib.metadata
import json
import os
import re
import string
from pathlib import Path

from ..core.errors import UserError
from ..subject.git import kept_in_lfs, tracked_in
from ..subject.project import PACKAGE, Project

HERE = Path(__file__).parent
NAMES = {
    "action.yml": "actions/mxbench/action.yml",
    "gate.yml": "workflows/mxbench-gate.yml",
    "nightly.yml": "workflows/mxbench-nightly.yml",
}


class _Template(string.Template):
    delimiter = ": @"  # only a whole value; `$` is the shell's and GitHub's


def check_free(top: Path) -> None:
    for path in (top / ".github" / name for name in NAMES.values()):
        if os.path.lexists(path):
            raise UserError(f"{path} exists already, and nothing was written. Delete it to have a new one.")


def workflow_files(project: Project, top: Path) -> dict[Path, str]:
    """Give the contents of the workflows' files, for the repository at `top`."""
    root, environments = project.root, project.environments
    kept = [project.cache / "env" if tracked_in(project.cache) else project.cache]  # a link takes its place
    if root in environments.parents and not environments.is_relative_to(kept[0]):
        kept.append(environments)
    values = {
        "directory": os.path.relpath(root.resolve(), top),
        "results": os.path.relpath(project.results, root),
        "keep": "\n".join(str(folder.relative_to(root)) for folder in kept),
        "install": where_from(),
    }
    if unsafe := [value for value in values.values() if "${{" in value]:
        raise UserError(f"GitHub would take {unsafe[0]!r} for an expression. Rename the folder.")
    settings = {**values, **_checkout_settings(project)}
    quoted = {key: f": {json.dumps(value, ensure_ascii=False)}" for key, value in settings.items()}
    # The action is at the top of a checkout, where GitHub looks for it, and a wheel has it here.
    sources = {name: HERE / name if (HERE / name).exists() else PACKAGE.parent / name for name in NAMES}
    return {
        top / ".github" / NAMES[name]: _Template(path.read_text("utf-8")).substitute(quoted)
        for name, path in sources.items()
    }


def _checkout_settings(project: Project) -> dict[str, object]:
    """Have the checkout fetch what the benchmark folder keeps in LFS or in a submodule. asv checks out the rest."""
    repository, folder = project.versioned(), project.benchmarks.resolve()
    submodules = [repository.path / name for name in repository.submodules()]
    needs_submodules = any(path.is_relative_to(folder) or folder.is_relative_to(path) for path in submodules)
    return {"lfs": bool(kept_in_lfs(folder)), "submodules": needs_submodules and "recursive"}


def where_from() -> str:
    """Name this mxbench as pip takes it, if it came from a git server. Any password is left out."""
    found = next(iter(importlib.metadata.distributions(name="mxbench")), None)
    origin = json.loads((found and found.read_text("direct_url.json")) or "{}")
    url, commit = origin.get("url", ""), origin.get("vcs_info", {}).get("commit_id")
    if not commit or url.startswith("file:"):
        return ""
    return f"git+{re.sub(r'^(https?://)[^/@]+@', lambda match: match[1], url)}@{commit}"
