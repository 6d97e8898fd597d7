"""From a recording to the calls and seconds of each operator, layer, kernel and Python function in one step."""

import itertools
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ..worker.profilers import Span
from ..worker.profiling import ProfiledStep
from ..worker.runner import covered
from .functions import labels
from .recording import Recording

PYTHON = "Python and queueing"
OTHER_KERNELS = "Kernels outside any operator"
UNKNOWN = "Python, queueing or other kernels"  # on a card whose kernels could not be traced

Centre = Callable[[Sequence[float]], float]


class Share(NamedTuple):
    calls: float | None  # None for the rows above
    seconds: float


ABSENT = Share(0, 0)


def of_one(recording: Recording) -> dict[str, Any]:
    """Give a step's `seconds`, and the rows of each kind, slowest first. All are means."""
    seconds = statistics.fmean(_covered([step.whole]) for step in recording.steps)
    (functions,) = _function_shares([recording], statistics.fmean)
    return {"seconds": seconds, "no_kernels": recording.no_kernels} | {
        kind: sorted(({"name": name, **share._asdict()} for name, share in shares.items()), key=lambda r: -r["seconds"])
        for kind, shares in (_shares(recording, statistics.fmean) | {"functions": functions}).items()
    }


def of_two(base: Recording, head: Recording, centre: Centre) -> dict[str, list[dict[str, Any]]]:
    """Give the rows of each kind, with the largest rise first. There are no layers where most of the base's time is
    in ones that the head lacks, as when only one side fuses them: each would seem to have risen from nothing."""
    if why := base.no_kernels or head.no_kernels:
        base, head = replace(base, no_kernels=why), replace(head, no_kernels=why)
    before, after = _shares(base, centre), _shares(head, centre)
    _charge_launches(before["operators"], after["operators"], _launch_seconds(head), _rest(head))
    layers = _side_by_side(before["layers"], after["layers"])
    shared = [row for row in layers if row["base_calls"] and row["head_calls"]]
    is_comparable = 2 * sum(row["base"] for row in shared) >= sum(row["base"] for row in layers) and shared
    return {
        "operators": _side_by_side(before["operators"], after["operators"]),
        "layers": layers if is_comparable else [],
        "kernels": _side_by_side(before["kernels"], after["kernels"]),
        "functions": _side_by_side(*_function_shares([base, head], centre)),
    }


def _charge_launches(before: dict[str, Share], after: dict[str, Share], launch_seconds: float, rest: str) -> None:
    """Move the time of further launches from Python to their operators. A further call brings a further pause in which
    nothing runs. That is its operator's doing, and not Python's."""
    added = {
        name: (after.get(name, ABSENT).calls or 0) - (before.get(name, ABSENT).calls or 0) for name in before | after
    }
    rises = {name: calls for name, calls in added.items() if calls > 0}
    moved = min(sum(added.values()) * launch_seconds, after[rest].seconds - before[rest].seconds)
    if moved > 0 and rises:
        after[rest] = Share(None, after[rest].seconds - moved)
        for name, calls in rises.items():
            after[name] = Share(after[name].calls, after[name].seconds + moved * calls / sum(rises.values()))


def _launch_seconds(recording: Recording) -> float:
    """Give the median pause between two operators, which a sleep or a long stretch of Python does not move."""
    pauses = [
        max(0, second.start - first.end)
        for step in recording.steps
        for first, second in itertools.pairwise(sorted(step.operators, key=lambda span: span.start))
    ]
    return statistics.median(pauses) / 1e6 if pauses else 0


def _side_by_side(before: Mapping[str, Share], after: Mapping[str, Share]) -> list[dict[str, Any]]:
    pairs = {name: (before.get(name, ABSENT), after.get(name, ABSENT)) for name in {**before, **after}}
    rows: list[dict[str, Any]] = [
        {"name": name, "base": old.seconds, "head": new.seconds, "base_calls": old.calls, "head_calls": new.calls}
        for name, (old, new) in pairs.items()
    ]
    return sorted(rows, key=lambda row: row["base"] - row["head"])


def _shares(recording: Recording, centre: Centre) -> dict[str, dict[str, Share]]:
    operators = _typical([_grouped(step.operators, lambda span: span.name) for step in recording.steps], centre)
    operators[_rest(recording)] = Share(None, centre([_unaccounted(step) for step in recording.steps]))
    if (others := centre([_in_other_kernels(step) for step in recording.steps])) > 0:
        operators[OTHER_KERNELS] = Share(None, others)
    kernels = _typical([_grouped(step.kernels, lambda span: span.name) for step in recording.steps], centre)
    layers = _typical([_grouped(step.operators, lambda span: span.layer) for step in recording.by_layer], centre)
    return {"operators": operators, "layers": layers, "kernels": kernels}


def _function_shares(sides: Sequence[Recording], centre: Centre) -> list[dict[str, Share]]:
    named = labels(*([function for step in side.by_function for function in step] for side in sides))
    return [
        _typical([{names[each]: Share(*own) for each, own in step.items()} for step in side.by_function], centre)
        for side, names in zip(sides, named, strict=True)
    ]


def _rest(recording: Recording) -> str:
    return UNKNOWN if recording.no_kernels else PYTHON


def _grouped(spans: Iterable[Span], key: Callable[[Span], str]) -> dict[str, Share]:
    groups: dict[str, list[Span]] = {}
    for span in filter(key, spans):
        groups.setdefault(key(span), []).append(span)
    return {name: Share(sum(span.is_call for span in group), _covered(group)) for name, group in groups.items()}


def _typical(steps: Sequence[Mapping[str, Share]], centre: Centre) -> dict[str, Share]:
    columns = {name: [step.get(name, ABSENT) for step in steps] for name in {n: None for step in steps for n in step}}
    return {
        name: Share(centre([share.calls or 0 for share in column]), centre([share.seconds for share in column]))
        for name, column in columns.items()
    }


def _unaccounted(step: ProfiledStep) -> float:
    """Give the time in which no operator and no kernel ran. Python that overlaps one does not lengthen the step."""
    return max(0, _covered([step.whole]) - _covered([*step.operators, *step.kernels]))


def _in_other_kernels(step: ProfiledStep) -> float:
    """Give the time of the kernels that a library launched which the framework's profiler does not see."""
    return _covered([*step.operators, *step.kernels]) - _covered(step.operators)


def _covered(spans: Iterable[Span]) -> float:
    """Give the seconds in which at least one of the spans ran."""
    return covered((span.start, span.end) for span in spans) / 1e6
