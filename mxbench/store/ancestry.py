"""The first parents of each branch. They are stored with a machine's results, so that reading those needs no git."""

import contextlib
import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

import msgspec

from ..subject.commits import branch_names
from ..subject.git import Repository
from ..subject.project import Project
from .files import Damaged, read_json, set_aside, write_atomically

FORMAT = 1
NAME = "branches.ancestry"  # asv passes over it
DIGITS = 12


@dataclass(frozen=True)
class Chain:
    """A branch's commits along first parents, oldest first, each as its first `DIGITS` digits."""

    commits: Annotated[list[str], msgspec.Meta(min_length=1)]
    # Where a shallow clone has cut it short, the committer's date of its first commit, in seconds.
    cut_at: int | None = None

    def with_past_of(self, other: "Chain") -> "Chain":
        """Lengthen a chain that was cut short by what another knows of the time before."""
        if self.cut_at is None or self.commits[0] not in other.commits:
            return self
        return Chain(other.commits[: other.commits.index(self.commits[0])] + self.commits, other.cut_at)

    def with_future_of(self, other: "Chain") -> "Chain":
        """Lengthen a chain by the commits that follow its tip in another."""
        if self.commits[-1] not in other.commits:
            return self
        return Chain(self.commits + other.commits[other.commits.index(self.commits[-1]) + 1 :], self.cut_at)


@dataclass(frozen=True)
class Ancestry:
    """The branches as one machine last saw them."""

    branches: dict[str, Chain]
    seen: float  # when they were first seen like this, in seconds since 1970


def chains_in(repository: Repository, branches: Sequence[str]) -> dict[str, Chain]:
    """Ask git for the branches' chains. A branch that it does not know is left out."""
    found = {}
    for name in branches:
        if commits := repository.first_parents(name):
            cut_at = repository.revision(commits[0]).committed if repository.has_parents(commits[0]) else None
            found[name] = Chain([commit[:DIGITS] for commit in commits], cut_at)
    return found


def completed(name: str, chain: Chain, other: Chain, repository: Repository | None) -> Chain:
    """Add to a branch's chain what another view of it knows, since a clone can be shallow or behind. `repository` is
    that from which the chain was taken, if any."""
    chain = chain.with_past_of(other)
    return chain if repository and repository.has_dropped(name, other.commits[-1]) else chain.with_future_of(other)


def chains_of(project: Project) -> dict[str, Chain]:
    """Give the chains of the configuration's branches, as they are now."""
    repository = project.repository
    return chains_in(repository, branch_names(project, repository)) if repository else {}


def load(machine_folder: Path) -> Ancestry:
    try:
        return msgspec.convert(read_json(machine_folder / NAME, FORMAT, whose="mxbench's"), Ancestry)
    except msgspec.ValidationError as error:
        raise Damaged(f"it is not a file of branches ({error})") from error


def store(machine_folder: Path, chains: Mapping[str, Chain], repository: Repository | None) -> None:
    """Store the branches' chains. Those of other branches stay, since another configuration may share the folder."""
    old: dict[str, Chain] = {}
    try:
        with contextlib.suppress(FileNotFoundError):
            old = load(machine_folder).branches
    except Damaged as why:
        set_aside(machine_folder / NAME, why)
    new = dict(chains)
    for name, chain in old.items():
        new[name] = completed(name, new[name], chain, repository) if name in new else chain
    if new != old:
        # One commit a line keeps the differences small where results are kept in git.
        content = json.dumps({"version": FORMAT, **asdict(Ancestry(new, time.time()))}, indent=0)
        write_atomically(machine_folder / NAME, f"{content}\n".encode())
