"""Joining moves into entries: one for each change, across series, environments, machines and branches."""

import collections
import math
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from .history import History
from .moves import Cause, Move, find_moves, likeliest
from .outcomes import Outcome, State, joint_outcomes, own_outcomes
from .series import Setup


@dataclass(eq=False)
class Entry:
    """One change. Its first move leads it."""

    moves: list[Move]
    commits: dict[str, float]  # those at which all its moves may have come, each with the sum of their costs
    outcomes: dict[Move, Outcome] = field(default_factory=dict)

    @property
    def lead(self) -> Move:
        return self.moves[0]

    @property
    def commit(self) -> str:
        """Give the earliest commit that is known to have the change. For a creep, that is where it ends."""
        return self.lead.commit if self.lead.is_creep else likeliest(self.commits)

    @property
    def narrowest(self) -> Move:
        """Give the move whose base is the last commit known not to have the change."""
        return self.lead if self.lead.is_creep else min(self.moves, key=lambda m: (self.width(m), not m.verdict))

    def width(self, move: Move) -> float:
        """Give the least number of commits from a move's base to the entry's commit."""
        if move.verdict and move.verdict.base_is_parent:
            return 1
        places = move.branch.places
        return places[self.commit] - places[move.base] if {move.base, self.commit} <= places.keys() else math.inf

    def add(self, other: "Entry") -> None:
        self.moves += other.moves
        if not other.lead.is_creep:
            shared = [commit for commit in self.commits if commit in other.commits]
            self.commits = {commit: self.commits[commit] + other.commits[commit] for commit in shared}


def find_entries(history: History, faint_on: Collection[Setup] = ()) -> list[Entry]:
    """List the changes in a history, the most pressing first. On the setups of `faint_on`, faint ones count too."""
    moves = [move for setup in history.setups for move in find_moves(history, setup, setup in faint_on)]
    listed = [move for move in moves if move.is_clear or move.setup in faint_on]
    entries = _joined(listed, own_outcomes(moves))
    for entry in entries:
        for move in entry.moves:
            move.move_to(entry.commit)
    outcomes, by_key = own_outcomes(moves), collections.defaultdict(list)
    for move in listed:
        by_key[move.key].append(move)
    for entry in entries:
        entry.outcomes = joint_outcomes(entry.moves, outcomes, by_key)
        entry.moves = _strongest_first(entry, history)
    return sorted(entries, key=_urgency)


def _joined(moves: Iterable[Move], outcomes: Mapping[Move, Outcome]) -> list[Entry]:
    """Join each case's moves across setups, which narrows their commits down, and then those of different cases."""
    by_key = collections.defaultdict(list)
    for move in moves:
        by_key[move.key].append(Entry([move], dict(move.commits)))
    of_cases = [entry for own in by_key.values() for entry in _gathered(own, outcomes)]
    return _merged(_gathered(of_cases, outcomes))


def _gathered(parts: Iterable[Entry], outcomes: Mapping[Move, Outcome]) -> list[Entry]:
    """Add each part to the entry that it fits, or make it one. Those that are surest of their commit go first."""
    entries: list[Entry] = []
    by_commit: dict[tuple[Hashable, str], list[Entry]] = collections.defaultdict(list)
    for part in sorted(parts, key=lambda part: (part.lead.is_rough, not part.lead.is_clear, len(part.commits))):
        kind = _kind(part.lead)
        near = dict.fromkeys(entry for commit in part.commits for entry in by_commit[kind, commit])
        if entry := _best_fit(part, [each for each in near if _may_join(part, each, outcomes)]):
            entry.add(part)
        else:
            entries.append(part)
            for commit in part.commits:
                by_commit[kind, commit].append(part)
    return entries


def _merged(entries: Sequence[Entry]) -> list[Entry]:
    """Merge the entries of one kind that have come to stand at one commit."""
    found: dict[Hashable, Entry] = {}
    for entry in entries:
        first = found.setdefault((_kind(entry.lead), entry.lead.is_worse, entry.commit), entry)
        if first is not entry:
            first.add(entry)
    return list(found.values())


def _kind(move: Move) -> Hashable:
    """Give what the moves of one change have in common, apart from their direction."""
    return move.is_creep, None if move.cause.blames_a_commit else tuple(move.gap.conditions)


def _may_join(part: Entry, entry: Entry, outcomes: Mapping[Move, Outcome]) -> bool:
    move = part.lead
    if part.commits.keys().isdisjoint(entry.commits):
        return False
    # Energy and cold starts follow a time, even one that went the other way.
    if move.is_worse != entry.lead.is_worse and not (move.is_rough and not entry.lead.is_rough):
        return False
    changed = {each.series for each in part.moves if each.change}
    if any(each.change and each.series in changed for each in entry.moves):
        return False
    # What came and went between two of this series' points is not what the series shows.
    undoing = outcomes[entry.lead].by if outcomes[entry.lead].state == State.UNDONE else None
    return not (undoing and move.branch.places.get(undoing.commit, math.inf) <= move.place and not move.is_creep)


def _best_fit(part: Entry, entries: Sequence[Entry]) -> Entry | None:
    """Choose the entry with the closest relative of a part, and of those the earliest. Among several that have no
    relative of it, only one at the part's own commit is more than a guess."""
    move = part.lead

    def distance(entry: Entry) -> tuple[bool, int]:
        suite = move.key[0].rpartition(".")[0]
        kinship = (
            0 if each.key == move.key else 1 if each.key[0].rpartition(".")[0] == suite else 2 for each in entry.moves
        )
        return entry.lead.is_worse != move.is_worse, min(kinship)

    if not entries:
        return None
    least = min(map(distance, entries))
    closest = [entry for entry in entries if distance(entry) == least]
    if least[1] == 2 and len(closest) > 1:
        return next((entry for entry in closest if part.commit in entry.commits), None)
    shared = {entry: [commit for commit in entry.commits if commit in part.commits] for entry in closest}
    return min(closest, key=lambda entry: min((part.commits[c], move.branch.places[c]) for c in shared[entry]))


def _strongest_first(entry: Entry, history: History) -> list[Move]:
    """Order an entry's moves by their evidence. Energy and cold starts come last, since they are far noisier. What is
    still so comes before what is over, and a move that spans further commits after those that do not."""
    commit, side = entry.commit, entry.lead.is_worse
    narrowest = entry.width(entry.narrowest)

    def rank(move: Move) -> tuple[object, ...]:
        outcome = entry.outcomes[move]
        is_wider = not move.is_creep and (move.commit != commit or entry.width(move) > narrowest)
        is_doubtful = outcome.state in (State.OTHER_VERSION, State.NOT_IN_THE_LATEST, State.PROBABLY_UNDONE)
        size = move.size if outcome.state.is_over else outcome.left
        evidence = is_wider, list(Cause).index(move.cause), is_doubtful, history.branches.index(move.branch), -size
        return move.is_rough, move.is_worse != side, move.ends_a_spike, outcome.state.is_over, *evidence

    return sorted(entry.moves, key=rank)


def _urgency(entry: Entry) -> tuple[object, ...]:
    lead = entry.lead
    outcome = entry.outcomes[lead]
    harm = [True, None, False].index(lead.is_worse)  # a change of unknown direction may be for the worse
    is_doubtful = outcome.state in (State.OTHER_VERSION, State.NOT_IN_THE_LATEST)
    size = lead.size if outcome.state.is_over else outcome.left
    return harm, outcome.state.is_over, lead.cause != Cause.CONFIRMED, is_doubtful, lead.is_rough, -size
