"""What a project's configuration and repository say about its history."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..core.case_names import Params, plain_label
from ..core.spellings import is_found
from ..subject.commits import branch_names, repository_at_hand
from ..subject.git import Repository
from ..subject.project import Project
from .accepted import Acceptances

THRESHOLD = 0.05  # asv's default


@dataclass(frozen=True)
class Settings:
    """The defaults are those of results that have no project around them."""

    repository: Repository | None = None
    branches: Sequence[str] = ()  # with none, those that the results name
    thresholds: Mapping[str, float] = field(default_factory=dict)  # asv's `regressions_thresholds`
    first_commits: Mapping[str, str | None] = field(default_factory=dict)  # asv's `regressions_first_commits`
    acceptances: Acceptances | None = None

    @staticmethod
    def of(project: Project) -> "Settings":
        repository, config = repository_at_hand(project), project.config
        thresholds = {pattern: float(share) for pattern, share in config.regressions_thresholds.items()}
        branches, acceptances = branch_names(project, repository), Acceptances(project, repository)
        return Settings(repository, branches, thresholds, config.regressions_first_commits, acceptances)

    def branches_with(self, commits: Sequence[str]) -> Sequence[str]:
        """List the branches that contain a commit. The commits are tried in turn, and if no branch contains any of
        them, all branches are listed."""
        for commit in commits if self.repository and self.branches[1:] else ():
            tips = ((name, tip) for name in self.branches for tip in (name, f"origin/{name}"))
            if found := {name for name, tip in tips if self.repository and self.repository.is_ancestor(commit, tip)}:
                return sorted(found)
        return self.branches

    def threshold(self, names: Sequence[str]) -> float:
        return threshold_of(self.thresholds, names, THRESHOLD)

    def starts(self, names: Sequence[str]) -> list[str | None]:
        """List the commits after which a series' changes count. None stands for never."""
        return [commit for key, commit in self.first_commits.items() if _matches(key, names)]


def threshold_of(thresholds: Mapping[str, float], names: Sequence[str], default: float) -> float:
    """Give the share by which a series must change. As in asv, the largest of those that match counts."""
    return max((share for key, share in thresholds.items() if _matches(key, names)), default=default)


def names_of(benchmark: str, params: Params, reprs: Sequence[str] | None, branches: Sequence[str]) -> list[str]:
    """Name a series as asv does for its patterns, `benchmark(1, 'a')@main`, and as our tables do, with each branch and
    without."""
    values = ", ".join(reprs if reprs is not None else map(repr, params.values()))
    names = [f"{benchmark}({values})", f"{benchmark}({plain_label(params)})"] if values else [benchmark]
    return [name + suffix for name in names for suffix in ("", *(f"@{branch}" for branch in branches))]


def _matches(pattern: str, names: Sequence[str]) -> bool:
    return is_found(pattern, names, re.match)
