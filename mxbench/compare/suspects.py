"""The changes in a stored history that a gate could confirm, and that have no verdict yet."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..core.benchmark import Job
from ..core.measurement import settings_of
from ..store.changes import ROUGH, Change, find_changes
from ..store.history import Series, Setup


@dataclass(frozen=True)
class Suspect:
    commit: str
    since: str  # the last commit that was measured before it
    environment: str
    settings: str  # under which it was measured
    series: frozenset[tuple[str, str, str]]  # each a benchmark, a case and a version

    def jobs(self, chosen: Sequence[Job]) -> list[Job]:
        """Narrow jobs to the suspected series. One that comes unasked needs the job's others."""
        found = []
        for job in chosen:
            case, unasked = job.case, job.case.benchmark.unasked_series
            wanted = [s for s in (*job.series, *unasked) if (*case.key(s), case.metric(s).version) in self.series]
            if wanted:
                found.append(Job(case, job.series if unasked else wanted))
        return found


def find_suspects(setups: Sequence[Setup]) -> list[Suspect]:
    """List them, the clearest and largest first. Faint ones count, since a busy machine blurs real changes too."""
    by_commit: dict[tuple[str, str, str], list[tuple[Series, Change]]] = {}
    for setup in setups:
        for series in (each for each in setup.series.values() if not each.benchmark.endswith(ROUGH)):
            for change in find_changes(series, faint=True):
                commits = change.before.commit.hash, change.after.commit.hash
                if change.code_changed is not False and commits[0] != commits[1] and not change.is_judged(series):
                    key = commits[1], setup.environment, settings_of(change.after.facts)
                    by_commit.setdefault(key, []).append((series, change))

    def weight(changes: Sequence[tuple[Series, Change]]) -> tuple[bool, float]:
        return max((change.is_clear, max(change.ratio, 1 / change.ratio)) for _, change in changes)

    found = []
    for (commit, environment, settings), changes in sorted(by_commit.items(), key=lambda i: weight(i[1]), reverse=True):
        since = min(change.before.commit for _, change in changes).hash
        found.append(Suspect(commit, since, environment, settings, frozenset(series.key for series, _ in changes)))
    return found
