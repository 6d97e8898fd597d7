"""What a project's configuration and repository say about its history."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..subject.commits import branch_names, repository_at_hand
from ..subject.git import Repository
from ..subject.project import Project

THRESHOLD = 0.05  # asv's default


@dataclass(frozen=True)
class Settings:
    """The defaults are those of results that have no project around them."""

    repository: Repository | None = None
    branches: Sequence[str] = ()  # with none, those that the results name
    thresholds: Mapping[str, float] = field(default_factory=dict)  # asv's `regressions_thresholds`
    first_commits: Mapping[str, str | None] = field(default_factory=dict)  # asv's `regressions_first_commits`

    @staticmethod
    def of(project: Project) -> "Settings":
        repository, config = repository_at_hand(project), project.config
        thresholds = {pattern: float(share) for pattern, share in config.regressions_thresholds.items()}
        return Settings(repository, branch_names(project, repository), thresholds, config.regressions_first_commits)

    def threshold(self, names: Sequence[str]) -> float:
        """Give the share by which a series must change. As in asv, the largest of those that match counts."""
        return max((share for key, share in self.thresholds.items() if _matches(key, names)), default=THRESHOLD)

    def starts(self, names: Sequence[str]) -> list[str | None]:
        """List the commits after which a series' changes count. None stands for never."""
        return [commit for key, commit in self.first_commits.items() if _matches(key, names)]


def _matches(pattern: str, names: Sequence[str]) -> bool:
    return any(re.match(pattern, name) for name in names)
