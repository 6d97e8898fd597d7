"""A move is one series' change on one setup, with all that its stored values and the gate's verdicts say of it."""

import collections
import enum
import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from ..core.direction import Direction, is_worse
from ..core.measurement import settings_of
from ..store.verdicts import DECIDED, Verdict
from .accepted import Accepted
from .branches import Branch
from .changes import Change, Gap, faint_jumps, find_changes, without_habitual_spikes
from .history import History
from .levels import size_of
from .series import ROUGH, Key, Series, Setup


class Cause(enum.Enum):
    """What a move is put down to, from the strongest evidence to the weakest."""

    CONFIRMED = "confirmed"  # a commit, by a gate
    SUSPECTED = "suspected"  # a commit, since the code changed too
    CONDITIONS = "conditions"  # the driver or another recorded fact
    MACHINE = "machine"  # nothing that is recorded

    @property
    def blames_a_commit(self) -> bool:
        return self in (Cause.CONFIRMED, Cause.SUSPECTED)


@dataclass(eq=False)
class Move:
    """One series' change on one setup, as its stored values show it, or a gate's verdict, or both."""

    setup: Setup
    series: Series | None  # a gate can judge what was never stored
    cause: Cause
    # The commits at which it may have come, oldest first, each with its cost. Each stands also for the commits just
    # before it that no result names.
    commits: dict[str, float]
    change: Change | None = None
    verdict: Verdict | None = None
    unsettling: list[Verdict] = field(default_factory=list)  # verdicts on it that neither confirm nor clear it
    is_cleared: bool = False  # gates have cleared all its commits, which leaves the conditions

    @property
    def branch(self) -> Branch:
        return self.setup.branch

    @property
    def evidence(self) -> Verdict | Series:
        """Give what names its benchmark, case, unit and direction."""
        found = self.verdict or self.series
        assert found
        return found

    @property
    def key(self) -> Key:
        return self.evidence.benchmark, self.evidence.case, self.evidence.version

    @property
    def direction(self) -> Direction:
        return self.evidence.direction or "lower"

    @property
    def is_rough(self) -> bool:
        return self.evidence.benchmark.endswith(ROUGH)

    @property
    def is_clear(self) -> bool:
        return bool(self.verdict) or self._change.is_clear

    @property
    def is_creep(self) -> bool:
        return bool(self.change and self.change.is_creep)

    @property
    def ends_a_spike(self) -> bool:
        """Tell whether it only leads back from a single measurement that stood out, and no gate has confirmed it."""
        return not self.verdict and self._change.ends_a_spike

    @property
    def values(self) -> tuple[float | None, float | None]:
        """Give the value before and after, by the gate if there was one."""
        return (self.verdict.base, self.verdict.head) if self.verdict else (self._change.old, self._change.new)

    @property
    def ratio(self) -> float | None:
        """Give the value after over that before, where both are positive."""
        return self.verdict.ratio if self.verdict else _ratio(self._change)

    @property
    def size(self) -> float:
        """Give the logarithm of the factor between its two values. That is infinite from or to 0, and across it."""
        if self.ratio:
            return abs(math.log(self.ratio))
        old, new = self.values
        return math.inf if old is None or new is None else math.log1p(size_of(old, new))

    @property
    def rises(self) -> bool:
        return self.verdict.rises if self.verdict else self._change.new > self._change.old

    @property
    def is_worse(self) -> bool | None:
        """Say whether it is for the worse. The answer is None where the direction is unknown."""
        return is_worse(self.direction, self.rises)

    @functools.cached_property
    def commit(self) -> str:
        """Give the commit by which it has most likely come."""
        return likeliest(self.commits)

    @property
    def place(self) -> int:
        return self.branch.places[self.commit]

    @property
    def base(self) -> str:
        """Give the last commit that is known not to have it."""
        if self.verdict:
            return self.verdict.base_commit
        if self.gap.before.commit == self.gap.after.commit:
            return self.commit
        within = self.branch.between(self.gap.before.commit, self.commit)
        return self.branch.before(next(commit for commit in within if commit in self.commits))

    @property
    def gap(self) -> Gap:
        """Give the two stored points between which it most likely lies."""
        gaps = self._change.gaps
        return next((gap for gap in gaps if self.commit in _commits_in(gap, self.branch)), gaps[0])

    def span_to(self, commit: str) -> int | None:
        """Count the commits after its base, up to and with this one, if that is known."""
        return 1 if self.verdict and self.verdict.base_is_parent else self.branch.distance(self.base, commit)

    def move_to(self, commit: str) -> None:
        """Take other evidence that it came at one of its commits. A creep and a verdict keep their own ends."""
        if not (self.is_creep or self.verdict):
            gap = next(gap for gap in self._change.gaps if commit in _commits_in(gap, self.branch))
            self.commits = {each: 0 for each in _commits_in(gap, self.branch) if each in self.commits}
            vars(self).pop("commit", None)

    @property
    def _change(self) -> Change:
        assert self.change
        return self.change


def allowance_of(move: Move, history: History) -> Accepted | None:
    """Give the accepted slowdown for a move's series and commit, even if the move exceeds it."""
    is_blamed = move.is_worse and move.cause.blames_a_commit
    return history.accepted(move.base, move.commit).get(move.key[:2]) if is_blamed else None


def acceptance_of(move: Move, history: History) -> Accepted | None:
    """Give the accepted slowdown for a move's series and commit, unless the move surely exceeds it."""
    if not (accepted := allowance_of(move, history)):
        return None
    if verdict := move.verdict:
        least = min(abs(math.log(bound)) for bound in (verdict.low, verdict.high) if bound) if verdict.low else math.inf
        margin = verdict.threshold / 100
    else:
        assert move.series
        least, margin = move.size, history.threshold(move.series, move.branch)
    return accepted if least <= math.log(accepted.up_to * (1 + margin)) else None


def likeliest(costs: dict[str, float]) -> str:
    """Choose the commit of the least cost. Of equals that is the last, since a change was first seen there."""
    return min(reversed(costs), key=costs.__getitem__)


def find_moves(history: History, setup: Setup, with_jumps: bool) -> Iterator[Move]:
    """Find a setup's moves, whether or not they stand clear. `with_jumps` adds all that is worth a gate's time."""
    searched = {} if setup.branch.is_apart else setup.series
    changes = without_habitual_spikes(
        {key: _changes(history, setup, each, with_jumps) for key, each in searched.items()}
    )
    verdicts = collections.defaultdict(list)
    for verdict in setup.verdicts:
        verdicts[verdict.series].append(verdict)
    for key in dict.fromkeys([*setup.series, *verdicts]):
        series, judged = setup.series.get(key), verdicts[key]
        moves = [move for change in changes.get(key, ()) if series and (move := _judged(setup, series, change, judged))]
        yield from moves
        # Of several verdicts on one commit, that against its parent counts.
        confirming = sorted((each for each in judged if each.is_change), key=lambda each: each.base_is_parent)
        taken = {(move.verdict.commit, move.rises) for move in moves if move.verdict}
        for verdict in {(each.commit, each.rises): each for each in confirming}.values():
            if (verdict.commit, verdict.rises) not in taken:
                yield Move(setup, series, Cause.CONFIRMED, _gated_commits(verdict, setup.branch), verdict=verdict)


def _changes(history: History, setup: Setup, series: Series, with_jumps: bool) -> list[Change]:
    branch = setup.branch
    start, threshold = history.start(series, branch), history.threshold(series, branch)
    points = [point for point in series.points if branch.places[point.commit] >= start]
    found = list(find_changes(points, threshold, len(setup.series)))
    if with_jumps:
        taken = {(change.gaps[0].after.commit, change.new > change.old) for change in found}
        jumps = faint_jumps([point for point in points if not point.is_replaced], threshold)
        found += [jump for jump in jumps if (jump.gaps[0].after.commit, jump.new > jump.old) not in taken]
    return found


def _judged(setup: Setup, series: Series, change: Change, verdicts: Sequence[Verdict]) -> Move | None:
    """Make a change a move, in the light of its series' verdicts. One that they have cleared gives None."""
    branch, cause = setup.branch, _cause(change.gaps[0])
    costs = {commit: gap.cost for gap in change.gaps if _cause(gap) == cause for commit in _commits_in(gap, branch)}
    move = Move(setup, series, cause, dict(sorted(costs.items(), key=lambda item: branch.places[item[0]])), change)
    on_it = sorted((each for each in verdicts if _is_about(each, move, change)), key=lambda v: not v.base_is_parent)
    if verdict := next((each for each in on_it if each.is_change and each.rises == move.rises), None):
        return replace(move, cause=Cause.CONFIRMED, commits=_gated_commits(verdict, branch), verdict=verdict)
    cleared: set[str] = set()
    for verdict in on_it:
        if _rules_out(verdict, change) and verdict.base_commit in branch.places:
            cleared.update(move.commits if change.is_creep else branch.between(verdict.base_commit, verdict.commit))
        else:
            move.unsettling.append(verdict)
    if left := {commit: cost for commit, cost in move.commits.items() if commit not in cleared}:
        return replace(move, commits=left)
    return replace(move, cause=Cause.CONDITIONS, is_cleared=True) if change.gaps[0].conditions else None


def _cause(gap: Gap) -> Cause:
    if gap.code_changed is not False:
        return Cause.SUSPECTED
    return Cause.CONDITIONS if gap.conditions else Cause.MACHINE


def _commits_in(gap: Gap, branch: Branch) -> list[str]:
    return branch.between(gap.before.commit, gap.after.commit) or [gap.after.commit]


def _gated_commits(verdict: Verdict, branch: Branch) -> dict[str, float]:
    spans_several = not verdict.base_is_parent and verdict.base_commit in branch.places and not branch.is_apart
    return dict.fromkeys((spans_several and branch.between(verdict.base_commit, verdict.commit)) or [verdict.commit], 0)


def _is_about(verdict: Verdict, move: Move, change: Change) -> bool:
    """Tell whether a gate has judged just those commits at which a change may lie, and under its settings."""
    gap = change.gaps[0]
    if settings_of(gap.after.facts) not in (verdict.settings, "") or gap.before.commit == gap.after.commit:
        return False
    if not (verdict.base_is_parent or verdict.base_commit in move.branch.places):
        return False
    gated, own = _gated_commits(verdict, move.branch).keys(), move.commits.keys()
    # A creep's ends shift a little as the series grows.
    return 2 * len(gated & own) > len(gated | own) if change.is_creep else gated <= own


def _rules_out(verdict: Verdict, change: Change) -> bool:
    """Tell whether a verdict's interval excludes a change of this size. Even an inconclusive one can do so."""
    ratio = _ratio(change)
    if verdict.is_change or verdict.low is None or verdict.high is None or not ratio:
        return verdict.verdict in DECIDED
    halfway = math.sqrt(ratio)
    return verdict.high < halfway if ratio > 1 else verdict.low > halfway


def is_judged(move: Move, commit: str) -> bool:
    """Tell whether a further gate of a commit would add nothing to a suspected move. That is also so where one has
    proved the change, and only its direction is unknown."""

    def has_proved_it(verdict: Verdict) -> bool:
        bound = 1 + verdict.threshold / 100
        if verdict.low is None or verdict.high is None:
            return verdict.base != verdict.head
        return verdict.low > bound or verdict.high < 1 / bound

    assert move.change
    return any(
        _rules_out(verdict, move.change) or (move.direction == "unknown" and has_proved_it(verdict))
        for verdict in move.unsettling
        if verdict.commit == commit or move.is_creep
    )


def _ratio(change: Change) -> float | None:
    return change.new / change.old if min(change.old, change.new) > 0 else None
