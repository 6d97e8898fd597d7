"""What has become of a move since: whether it is still so, or was undone."""

import collections
import enum
import itertools
import math
import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from .moves import Move
from .series import Key

NEAR = math.log(1.05)  # a series this close to where it was is back


class State(enum.Enum):
    """What has become of a move since its commit."""

    STILL = "still"
    PARTLY_UNDONE = "partly undone"
    STILL_WHEN_MEASURED = "still when measured"  # its machine is behind
    UNMEASURED = "unmeasured"  # the series has no reading from its commit on
    NO_VALUE = "no value"  # the latest reading failed, or is n/a
    OTHER_VERSION = "other version"
    NOT_IN_THE_LATEST = "not in the latest"  # the latest value is back, and no commit accounts for that
    UNDONE = "undone"
    PROBABLY_UNDONE = "probably undone"  # another series came back, at a commit that this one has not reached

    @property
    def is_over(self) -> bool:
        return self in (State.UNDONE, State.PROBABLY_UNDONE)


@dataclass(frozen=True)
class Outcome:
    state: State
    left: float  # what remains of the move's size
    by: Move | None = None  # the move that undid it, or the largest part of it
    reached: int = 0  # the last place on its branch at which its series has a value, or else its own


def own_outcomes(moves: Iterable[Move]) -> dict[Move, Outcome]:
    """Give each move's outcome, as far as its own series tells."""
    by_series = collections.defaultdict(list)
    for move in moves:
        by_series[move.setup, move.key].append(move)
    found = {}
    for own in by_series.values():
        undone = _undone(sorted(own, key=lambda move: move.place))
        for move in own:
            found[move] = replace(_with_the_latest(move, undone.get(move)), reached=_last_measured(move))
    return found


def _undone(moves: Sequence[Move]) -> dict[Move, Outcome]:
    """Hold each commit's move against the earlier ones that went the other way. A faster driver, or noise, does not
    undo what a commit did."""
    moves = [each for each in moves if each.cause.blames_a_commit and not each.branch.is_apart]
    found = _faint_excursions(moves)
    reverts = {outcome.by for outcome in found.values()}
    undoing = [each for each in moves if each not in found and each not in reverts and _can_undo(each)]
    for move in undoing:
        earlier = (each for each in _opposite(move, moves) if each not in found and _mirrors(move, each, each.size))
        if reverted := next(earlier, None):
            found[reverted] = Outcome(State.UNDONE, 0, move)
            reverts.add(move)
    # What is neither a revert nor reverted takes back as much as it can, from the latest move backwards.
    # One that is itself roughly reverted next has only the difference to do that with.
    others = [each for each in undoing if each not in reverts and each not in found]
    largest_part: dict[Move, tuple[float, Move]] = {}
    for move, following in zip(others, [*others[1:], None], strict=False):
        rest = move.size - (following.size if following and _roughly_reverts(following, move) else 0)
        for each in _opposite(move, moves):
            before = found.get(each, Outcome(State.STILL, each.size))
            if rest > 0 and before.state != State.UNDONE and math.isfinite(before.left):
                part = min(rest, before.left)
                left, rest = before.left - part, rest - part
                if part > largest_part.get(each, (-1, move))[0]:
                    largest_part[each] = part, move
                state = State.UNDONE if left < min(each.size / 2, NEAR) else State.PARTLY_UNDONE
                found[each] = Outcome(state, left, largest_part[each][1])
    return found


def _roughly_reverts(move: Move, earlier: Move) -> bool:
    return move.rises != earlier.rises and earlier.size / 2 < move.size < earlier.size * 3 / 2


def _faint_excursions(moves: Sequence[Move]) -> dict[Move, Outcome]:
    """Find the faint moves that the next one, as faint, takes back. Such a pair may be noise, so it undoes no other."""
    found, last_revert = {}, None
    for there, back in itertools.pairwise(moves):
        if there is not last_revert and there.rises != back.rises and not (there.is_clear or back.is_clear):
            found[there], last_revert = Outcome(State.UNDONE, 0, back), back
    return found


def _can_undo(move: Move) -> bool:
    """Tell whether a move may count as undoing an earlier one. A verdict across several commits may not, since the
    moves within it count for themselves. Nor may a faint move at the latest point, which could be noise."""
    if not move.change:
        return len(move.commits) == 1
    return move.is_clear or move.place < _last_measured(move)


def _opposite(move: Move, moves: Sequence[Move]) -> Iterator[Move]:
    """List the earlier moves that went the other way, the latest first."""
    return (each for each in reversed(moves) if each.rises != move.rises and each.place < move.place)


def _mirrors(move: Move, earlier: Move, left: float) -> bool:
    """Tell whether a move takes back just what is left of an earlier one."""
    if move.ratio and earlier.ratio:
        return abs(move.size - left) < min(left / 4, NEAR)
    (old, new), (_, now) = earlier.values, move.values
    return old is not None and new is not None and now is not None and _is_back(old, new, now)


def _is_back(old: float, new: float, now: float) -> bool:
    """Tell whether a value is over half the way back from `new` to `old`, and within 5% of it or beyond."""
    beyond = (now - old) * (1 if new > old else -1)
    return beyond < min(abs(new - old) / 2, NEAR * abs(old) if old else math.inf)


def stored_before(move: Move) -> float | None:
    """Give the level of a move's series before it."""
    if move.change:
        return move.change.old
    points, places = move.series.measured if move.series else [], move.branch.places
    first = places[next(iter(move.commits))]
    values = [point.value for point in points if point.value is not None and places[point.commit] < first]
    return statistics.median(values[-3:]) if values and not move.branch.is_apart else None


def _last_measured(move: Move) -> int:
    points = reversed(move.series.points if move.series else [])
    last = next((point.commit for point in points if point.value is not None), move.commit)
    return max(move.place, move.branch.places[last])


def _with_the_latest(move: Move, undone: Outcome | None) -> Outcome:
    if undone and undone.state == State.UNDONE:
        return undone
    state = _by_the_latest(move)
    if undone:
        is_still = state in (State.STILL, State.STILL_WHEN_MEASURED)
        return Outcome(State.PARTLY_UNDONE if is_still else state, undone.left, undone.by)
    return Outcome(state, move.size)


def _by_the_latest(move: Move) -> State:
    series, branch = move.series, move.branch
    if not series or branch.is_apart or branch.places[series.points[-1].commit] < move.place:
        return State.UNMEASURED
    latest, old = series.points[-1], stored_before(move)
    if move.change and move.base == move.commit and latest.facts == move.gap.before.facts:
        return State.UNMEASURED  # an old commit was measured again under new conditions, and no later one
    last_value = next((point.value for point in reversed(series.points) if point.value is not None), None)
    new = move.change.new if move.change else old and move.ratio and old * move.ratio
    is_back = old is not None and new is not None and last_value is not None and _is_back(old, new, last_value)
    if is_back and not move.cause.blames_a_commit:
        return State.UNDONE
    if not series.is_current:
        return State.OTHER_VERSION
    if latest.value is None:
        return State.NO_VALUE
    if is_back:
        return State.NOT_IN_THE_LATEST
    return State.STILL_WHEN_MEASURED if branch.behind(latest.commit) else State.STILL


def joint_outcomes(
    together: Sequence[Move], outcomes: Mapping[Move, Outcome], by_key: Mapping[Key, Sequence[Move]]
) -> dict[Move, Outcome]:
    """Give the outcomes of the moves that make up one change. A series that is behind is probably undone if the
    others that went on are. `by_key` has all moves, by their series' key."""
    found = {}
    for move in together:
        is_open = move.cause.blames_a_commit and not move.branch.is_apart and not outcomes[move].state.is_over
        by = _undone_elsewhere(move, together, outcomes, by_key[move.key]) if is_open else None
        found[move] = Outcome(State.PROBABLY_UNDONE, 0, by) if by else outcomes[move]
    return found


def _undone_elsewhere(
    move: Move, together: Sequence[Move], outcomes: Mapping[Move, Outcome], same_case: Sequence[Move]
) -> Move | None:
    beside = [each for each in together if each.branch is move.branch and each.is_worse == move.is_worse]
    reached = outcomes[move].reached
    ahead = [each for each in beside if outcomes[each].reached > reached]
    # The same case on another machine speaks for it, if there is one, and otherwise the steady series do.
    witnesses = [each for each in ahead if each.key == move.key] or [each for each in ahead if not each.is_rough]
    if witnesses:
        undoing = [outcomes[each].by for each in witnesses if outcomes[each].state == State.UNDONE]
        later = [each for each in undoing if each and each.place > reached]
        return later[0] if later and len(undoing) == len(witnesses) else None
    # A machine that began after the change can have seen only its revert.
    for other in same_case:
        began = other.branch.places[other.series.points[0].commit] if other.series else other.place
        is_news = other.branch is move.branch and began >= move.place and other.place > reached
        is_opposite = other.cause.blames_a_commit and other.rises != move.rises
        if is_news and is_opposite and _mirrors(other, move, outcomes[move].left):
            return other
    return None
