"""A project's history: its stored results, along its branches."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ..core.errors import UserError
from ..store.ancestry import DIGITS, Chain
from ..store.shape import LAST_DATE
from .accepted import Acceptance, Accepted, by_series
from .branches import Branch, Commit, draw_branches, find_chains
from .reading import Stored
from .series import Series, Setup
from .settings import Settings, names_of

APART = "other commits"


class History:
    def __init__(self, results: Path, settings: Settings | None = None) -> None:
        self.stored, self._settings = Stored(results), settings or Settings()
        self.commits = dict(self.stored.commits)
        self.problems = list(self.stored.problems)  # files that are left out
        self.notices: list[str] = []  # settings that could not be honoured
        self._accepted: dict[tuple[str, str], dict[tuple[str, str], Accepted]] = {}
        self.acceptances: list[Acceptance] = self._read_acceptances()
        self.measured = {commit for setup in self.stored.setups for commit in setup.commits}
        bases = {verdict.base_commit for setup in self.stored.setups for verdict in setup.verdicts}
        in_git = self._describe({*self.commits, *bases})
        self.branches = draw_branches(self._chains(in_git), self.stored.commits, self.measured, bases)
        # There is one for each machine, environment and branch.
        self.setups = [each for setup in self.stored.setups for each in self._split(setup)]
        self._starts = {name: self._find_start(name) for name in self._settings.first_commits.values() if name}

    def _read_acceptances(self) -> list[Acceptance]:
        try:
            return list(self._settings.acceptances.at(None).values()) if self._settings.acceptances else []
        except UserError as error:
            self.notices.append(f"No slowdown is shown as accepted: {error}")
            return []

    def accepted(self, base: str, commit: str) -> dict[tuple[str, str], Accepted]:
        """Give what is accepted between two commits, by benchmark and case."""
        if (base, commit) not in self._accepted and self.acceptances and self._settings.acceptances:
            with contextlib.suppress(UserError):  # that commit has a damaged file, which has been mended since
                self._accepted[base, commit] = by_series(self._settings.acceptances.between(base, commit).values())
        return self._accepted.setdefault((base, commit), {})

    def _describe(self, commits: set[str]) -> bool:
        """Take from git the subjects and dates that the results lack. Return whether it knows any of these commits."""
        repository = self._settings.repository
        described = repository.describe(commits) if repository else []
        for each in described:
            stored = self.commits.get(each.commit)
            if not (stored and stored.subject):
                self.commits[each.commit] = Commit(each.commit, each.subject, min(each.date, LAST_DATE), each.committed)
        return bool(described)

    def _chains(self, in_git: bool) -> dict[str, Chain]:
        """Give the branches' chains, or none if the results have nothing to do with them. A repository that has none of
        the commits is another one, such as that of the benchmarks alone."""
        settings = self._settings if in_git else replace(self._settings, repository=None)
        stored = self.stored.ancestries
        chains = find_chains(settings, stored) or find_chains(Settings(), stored)
        on_a_chain = {digits for chain in chains.values() for digits in chain.commits}
        if not (in_git or any(commit[:DIGITS] in on_a_chain for commit in self.commits)):
            return {}
        unknown = [name for name in self._settings.branches if name not in chains]
        self.notices += [f'"branches" has {name}, which neither git nor the results know.' for name in unknown]
        return chains

    def _split(self, setup: Setup) -> Iterator[Setup]:
        """Split a setup by branch. A branch that has just the results of an earlier one is left out."""
        named, seen = {*setup.commits, *(verdict.commit for verdict in setup.verdicts)}, [set[str]()]
        for branch in self.branches:
            if (own := named & branch.places.keys()) not in seen:
                yield setup.on(branch, suffix=f"@{APART if branch.is_apart else branch.name}" if seen[1:] else "")
                seen.append(own)

    def _find_start(self, name: str) -> dict[str, int]:
        """Give the place of one of `regressions_first_commits` on each branch that has it."""
        repository = self._settings.repository
        commit = (repository and repository.commit_named(name)) or name
        places = {branch.name: branch.place_of(commit) for branch in self.branches if not branch.is_apart}
        found = {branch: place for branch, place in places.items() if place is not None}
        if not found:
            self.notices.append(f'"regressions_first_commits" has {name}, which is on no branch, and so has no effect.')
        return found

    def threshold(self, series: Series, branch: Branch) -> float:
        return self._settings.threshold(_names_in_asv(series, branch))

    def start(self, series: Series, branch: Branch) -> float:
        """Give the place on a branch from which changes are sought in a series."""
        names = self._settings.starts(_names_in_asv(series, branch))
        places = (self._starts[name].get(branch.name, -math.inf) if name else math.inf for name in names)
        return max(places, default=-math.inf)


def _names_in_asv(series: Series, branch: Branch) -> list[str]:
    return names_of(series.benchmark, series.params, series.reprs, [branch.name])
