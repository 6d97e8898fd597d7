"""The commits of all machines in one order."""

from collections.abc import Sequence
from typing import Any

from ..store.history import Commit, Setup


class Timeline:
    def __init__(self, setups: Sequence[Setup]) -> None:
        gated = {
            verdict.commit: Commit(
                (int(verdict.date // 1000), 0, 0), verdict.commit, verdict.subject, int(verdict.date)
            )
            for setup in setups
            for verdict in setup.verdicts
        }
        # Where machines describe a commit differently, as asv and mxbench do, the one that knows its depth counts.
        measured = sorted((commit for setup in setups for commit in setup.commits), key=lambda commit: commit.depth)
        self._commits = sorted((gated | {commit.hash: commit for commit in measured}).values())
        self._newest = max(measured, default=None)  # a commit that was only gated may be on a branch
        self._places = {commit.hash: place for place, commit in enumerate(self._commits)}

    def place(self, commit: str) -> int:
        return self._places[commit]

    def distance(self, older: str, newer: str) -> int:
        """Give a distance in commits. Those that no machine has measured are counted too, where the depths tell of
        them."""
        first, last = self.place(older), self.place(newer)
        depths = self._commits[first].depth, self._commits[last].depth
        return max(last - first, depths[1] - depths[0] if all(depths) else 0)

    def behind(self, commit: str) -> int:
        is_older = self._newest and self.place(commit) < self.place(self._newest.hash)
        return self.distance(commit, self._newest.hash) if self._newest and is_older else 0

    def as_json(self) -> list[dict[str, Any]]:
        return [
            {"hash": commit.short, "subject": commit.subject, "date": commit.date, "behind": self.behind(commit.hash)}
            for commit in self._commits
        ]
