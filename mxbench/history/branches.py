"""Putting commits in order: each branch along its first parents, and all other commits apart."""

import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..store.ancestry import DIGITS, Ancestry, Chain, chains_in, completed
from .settings import Settings


class Commit(NamedTuple):
    hash: str
    subject: str
    date: int  # the author's, in milliseconds
    committed: int  # the committer's date, in seconds
    depth: int = 0  # the number of its ancestors and itself, or 0 where that was not stored


@dataclass(eq=False)
class Branch:
    """A line of history, with those of its commits that results or verdicts name."""

    name: str = ""  # it has none where git cannot tell
    is_apart: bool = False  # it holds the commits that are on no branch, which do not follow from each other
    places: dict[str, int] = field(default_factory=dict)  # oldest first; they count the commits in between too
    guessed: set[str] = field(default_factory=set)  # those whose places come from their dates or depths
    uncounted: set[str] = field(default_factory=set)  # those before which unknown commits may lie
    newest: str | None = None  # that any machine has measured
    chain: Mapping[str, int] = field(default_factory=dict)  # the places of all commits that git gave, by their digits

    def __post_init__(self) -> None:
        self._commits = list(self.places)
        self._numbers = {commit: number for number, commit in enumerate(self._commits)}

    def place_of(self, digits: str) -> int | None:
        """Find the place of any commit on the branch by the start of its hash, even if no result names it."""
        known = itertools.chain(self.chain.items(), self.places.items())
        return next((place for commit, place in known if commit.startswith(digits[:DIGITS])), None)

    def between(self, older: str, newer: str) -> list[str]:
        """List the commits after `older`, up to and with `newer`."""
        return self._commits[self._numbers[older] + 1 : self._numbers[newer] + 1]

    def before(self, commit: str) -> str:
        return self._commits[max(0, self._numbers[commit] - 1)]

    def distance(self, older: str, newer: str) -> int | None:
        """Count the commits after `older`, up to and with `newer`, if that is known."""
        if self.is_apart or older not in self.places or not self.uncounted.isdisjoint(self.between(older, newer)):
            return None
        return self.places[newer] - self.places[older]

    def behind(self, commit: str) -> int:
        """Count the commits from this one to the newest that was measured. Uncounted ones would add to that."""
        return max(0, self.places[self.newest] - self.places[commit]) if self.newest and not self.is_apart else 0


def find_chains(settings: Settings, stored: Iterable[Ancestry]) -> dict[str, Chain]:
    """Give each branch's chain. git has the first word, and then the machine that saw the branch last."""
    newest_first = sorted(stored, key=lambda ancestry: -ancestry.seen)
    names = settings.branches or list(dict.fromkeys(name for each in newest_first for name in each.branches))
    repository = settings.repository
    from_git = chains_in(repository, names) if repository else {}
    found: dict[str, Chain] = {}
    for name in names:
        known = [each[name] for each in (from_git, *(each.branches for each in newest_first)) if name in each]
        for other in known:
            found[name] = completed(name, found.get(name, other), other, repository if name in from_git else None)
    return found


def draw_branches(
    chains: Mapping[str, Chain], commits: Mapping[str, Commit], measured: Collection[str], bases: Collection[str]
) -> list[Branch]:
    """Put commits on their branches. The last in the list has those that are on none. `bases` are further commits, of
    which nothing is known but that a gate compared another with them."""
    on_a_chain = {digits for chain in chains.values() for digits in chain.commits}
    others = [commit for commit in commits.values() if commit.hash[:DIGITS] not in on_a_chain]
    branches = []
    for name, chain in chains.items():
        places = {digits: place for place, digits in enumerate(chain.commits)}
        known = sorted((places[each[:DIGITS]], each) for each in {*commits, *bases} if each[:DIGITS] in places)
        earlier = [commit for commit in others if chain.cut_at is not None and commit.committed <= chain.cut_at]
        branches.append(_branch(name, _in_likely_order(earlier, measured), known, measured, places))
    if not chains:
        branches.append(_branch("", _in_likely_order(others, measured), [], measured, {}))
    apart = [commit for commit in others if not any(commit.hash in branch.places for branch in branches)]
    apart.sort(key=lambda commit: (commit.committed, commit.depth, commit.date))
    return [*branches, Branch(is_apart=True, places={commit.hash: place for place, commit in enumerate(apart)})]


def _in_likely_order(commits: Sequence[Commit], measured: Collection[str]) -> list[Commit]:
    """Order commits whose parents are unknown. A depth grows along any branch, whereas a date can be set back."""
    ordered = [commit for commit in commits if commit.hash in measured]
    has_depths = all(commit.depth for commit in ordered)
    ordered.sort(key=lambda commit: (has_depths * commit.depth, commit.committed, commit.depth, commit.date))
    for gated in (commit for commit in commits if commit.hash not in measured):
        ordered.insert(sum(commit.committed <= gated.committed for commit in ordered), gated)
    return ordered


def _branch(
    name: str,
    guessed: Sequence[Commit],
    known: Sequence[tuple[int, str]],
    measured: Collection[str],
    chain: Mapping[str, int],
) -> Branch:
    """Make a branch of the `known` commits, each with its place, and of the `guessed` ones before them."""
    distances = [b.depth - a.depth if 0 < a.depth < b.depth else 0 for a, b in itertools.pairwise(guessed)]
    counted = list(itertools.accumulate((max(1, distance) for distance in distances), initial=0))
    places = {commit.hash: place - counted[-1] - 1 for commit, place in zip(guessed, counted, strict=False)}
    uncounted = {commit.hash for commit, distance in zip(guessed[1:], distances, strict=True) if not distance}
    uncounted |= {commit for _, commit in known[:1] if guessed}
    places |= {commit: place for place, commit in known}
    newest = next((commit for commit in reversed(places) if commit in measured), None)
    return Branch(name, False, places, {commit.hash for commit in guessed}, uncounted, newest, chain)
