"""The overview's entries and failures, as the pages read them."""

import bisect
import math
from collections.abc import Mapping
from typing import Any

from ..compare.results import Comparison
from ..compare.view import explanation
from ..history.entries import Entry, find_entries
from ..history.failures import find_failures
from ..history.history import History
from ..history.moves import Move, acceptance_of, allowance_of
from ..history.outcomes import State, stored_before
from ..store.verdicts import Verdict

PLOTTED_BEFORE, PLOTTED_AFTER = 20, 40
OF_A_VERDICT = ("benchmark", "case", "unit", "direction", "ratio", "low", "high", "pairs", "threshold")


def entries(history: History) -> list[dict[str, Any]]:
    """List the overview's entries, the most pressing first, as are the moves within each."""
    found = find_entries(history)
    commits = {move: entry.commit for entry in found for move in entry.moves}
    return [_entry(entry, commits, history) for entry in found]


def failures(history: History) -> list[dict[str, Any]]:
    return [
        {
            "id": each.setup.series_id(each.series),
            "first": each.first[:8],
            "last_good": each.last_good and each.last_good[:8],
        }
        for each in find_failures(history)
    ]


def acceptances(history: History) -> list[dict[str, Any]]:
    return [
        {**vars(slowdown), "reason": each.reason, "measured_on": each.measured_on}
        for each in history.acceptances
        for slowdown in each.slowdowns
    ]


def cleared(history: History) -> list[dict[str, Any]]:
    """List the verdicts that found no change. One on a commit that branches share is listed for the first."""
    found: dict[int, dict[str, Any]] = {}
    for setup in history.setups:
        for verdict in (each for each in setup.verdicts if not each.is_change and id(each) not in found):
            series = setup.series.get(verdict.series)
            where = {"commit": verdict.commit[:8], "setup": setup.name, "id": series and setup.series_id(series)}
            found[id(verdict)] = where | {"verdict": verdict.verdict} | _judged(verdict)
    return list(found.values())


def _entry(entry: Entry, commits: Mapping[Move, str], history: History) -> dict[str, Any]:
    """Describe an entry. `commits` has, for each listed move, the commit at which its own entry stands."""
    commit, narrowest, story = entry.commit, entry.narrowest, _with_the_whole_story(entry)
    accepted = {move: acceptance_of(move, history) for move in entry.moves}
    judged = [move for move in entry.moves if move.is_worse and not move.is_rough]
    return {
        "is_accepted": bool(judged) and all(accepted[move] for move in judged),
        "exceeds": [vars(each) for move in judged if not accepted[move] and (each := allowance_of(move, history))],
        "commit": commit[:8],
        "base": narrowest.base[:8],
        "span": narrowest.span_to(commit),
        "moves": [_row(move, entry, commits) | {"accepted": each and vars(each)} for move, each in accepted.items()],
        "story": story and story.series and story.setup.series_id(story.series),
        "plot": story and _plot(story, commit),
    }


def _with_the_whole_story(entry: Entry) -> Move | None:
    """Choose the stored series that is closest to the lead, and that shows most of what came after."""
    lead = entry.lead

    def rank(move: Move) -> tuple[object, ...]:
        outcome = entry.outcomes[move]
        is_like_the_lead = outcome.state.is_over == entry.outcomes[lead].state.is_over
        shows_its_end = outcome.state != State.PROBABLY_UNDONE
        return move.branch is lead.branch, is_like_the_lead, shows_its_end, move.key == lead.key, outcome.reached

    alike = (move for move in entry.moves if move.is_worse == lead.is_worse and move.is_rough <= lead.is_rough)
    return max((move for move in alike if move.series), key=rank, default=None)


def _row(move: Move, entry: Entry, commits: Mapping[Move, str]) -> dict[str, Any]:
    outcome, (old, new) = entry.outcomes[move], move.values
    by = outcome.by
    left = outcome.left if move.rises else -outcome.left
    row = {
        **{key: getattr(move.evidence, key) for key in ("benchmark", "case", "unit")},
        "id": move.series and move.setup.series_id(move.series),
        "setup": move.setup.name,
        "direction": move.direction,
        "cause": move.cause.value,
        "blames": move.cause.blames_a_commit,
        "is_creep": move.is_creep,
        "is_rough": move.is_rough,
        "ends_a_spike": move.ends_a_spike,
        "worse": move.is_worse,
        "rises": move.rises,
        "old": old,
        "new": new,
        "ratio": move.ratio,
        "commit": move.commit[:8],
        "base": move.base[:8],
        "stored_before": stored_before(move),
        "state": outcome.state.value,
        "is_over": outcome.state.is_over,
        "left": math.exp(left) if by and not outcome.state.is_over and move.ratio else None,
        "undone_by": by and {"commit": commits.get(by, by.commit)[:8], "setup": by.setup.name},
    }
    if move.verdict:
        why = move.verdict.operators or move.verdict.differences
        return (
            row
            | _judged(move.verdict)
            | {"explanation": vars(explanation(Comparison.of(move.verdict))) if why else None}
        )
    return row | {
        "conditions": move.gap.conditions,
        "is_cleared": move.is_cleared,
        "gated": next((verdict.verdict for verdict in move.unsettling), None),
        "warnings": sorted({*move.gap.before.warnings, *move.gap.after.warnings}),
    }


def _judged(verdict: Verdict) -> dict[str, Any]:
    return {"base": verdict.base_commit[:8]} | {key: getattr(verdict, key) for key in OF_A_VERDICT}


def _plot(move: Move, commit: str) -> dict[str, Any] | None:
    """Give the points from a little before a change to the latest value. A long way there is thinned out."""
    assert move.series
    points, places = move.series.measured, move.branch.places
    if move.branch.is_apart or commit not in places:
        return None
    start = places[move.base] + 1 if move.is_creep and move.base in places else places[commit]
    cut = bisect.bisect_left(points, start, key=lambda point: places[point.commit])
    before, after = [point.value for point in points[:cut]], [point.value for point in points[cut:]]
    if move.change and move.base == move.commit:  # the commit was measured again
        before.append(move.gap.before.value)
    if not before or not after:
        return None
    thinned = [*after[: -1 : math.ceil(len(after) / PLOTTED_AFTER)], after[-1]]
    return {"before": before[-PLOTTED_BEFORE:], "after": thinned}
