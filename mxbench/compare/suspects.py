"""The changes in a stored history that a gate could confirm, and that have no verdict yet."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ..core.benchmark import Job
from ..core.measurement import settings_of
from ..history.entries import find_entries
from ..history.history import History
from ..history.moves import Move, is_judged
from ..history.series import Key, Setup


@dataclass(frozen=True)
class Suspect:
    commit: str
    since: str  # the last commit that was measured before it
    environment: str
    settings: str  # under which it was measured
    series: frozenset[Key]
    is_creep: bool = False  # it is gated against `since`, and not against its parent

    def jobs(self, chosen: Sequence[Job]) -> list[Job]:
        """Narrow jobs to the suspected series."""
        found = []
        for job in chosen:
            case, unasked = job.case, job.case.benchmark.unasked_series
            wanted = [s for s in (*job.series, *unasked) if (*case.key(s), case.metric(s).version) in self.series]
            if wanted:
                found.append(job.narrowed(wanted))
        return found


def find_suspects(history: History, setups: Collection[Setup]) -> list[Suspect]:
    """List the suspects of these setups, the clearest and largest first. Faint changes count, since a busy machine
    blurs real ones too. The other setups help to find each change's commit."""
    by_gate: dict[tuple[str, str, str, bool], list[Move]] = {}
    for entry in find_entries(history, faint_on=setups):
        for move in entry.moves:
            commit = move.commit if move.is_creep else entry.commit
            if move.setup in setups and _awaits_a_gate(move, commit, history):
                key = commit, move.setup.environment, settings_of(move.gap.after.facts), move.is_creep
                by_gate.setdefault(key, []).append(move)

    found = []
    for (commit, environment, settings, is_creep), moves in sorted(by_gate.items(), key=_weight, reverse=True):
        since = min(moves, key=lambda move: move.branch.places[move.base]).base
        found.append(Suspect(commit, since, environment, settings, frozenset(move.key for move in moves), is_creep))
    return found


def _awaits_a_gate(move: Move, commit: str, history: History) -> bool:
    """Tell whether a gate of this commit could settle a move. Once a gate has cleared the commit at which a change was
    first seen, the unmeasured ones before it are for `mxbench bisect`."""
    if move.verdict or move.is_rough or move.gap.code_changed is False:
        return False
    return not move.is_cleared and commit in history.measured and not is_judged(move, commit)


def _weight(suspect: tuple[object, Sequence[Move]]) -> tuple[bool, float]:
    return max((move.is_clear, move.size) for move in suspect[1])
