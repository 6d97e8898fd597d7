"""Whether a step that was timed did its work. It needs no reference, and none of it is timed.

Two early calls show what the step gives, and a call after the timing must give the same. Then the arrays that it
returned are overwritten, and it must write them again, or return new ones where they cannot be changed. An array
that differs between the early calls is taken for the state of a step that trains, and is spared both.
"""

from __future__ import annotations

from typing import Any, Iterable, Mapping

import numpy as np

from .differences import TOLERANCES, error
from .frameworks.arrays import as_numpy, is_constant, overwrite, to_numpy
from .session import Session

EARLY_CALLS = 2
KEPT_VALUES = 4096  # of each array
SPOILT = (111, -111)  # a step that works in place, such as a ReLU, may leave one of them as it is

Digests = Mapping[str, np.ndarray]


def finished_step(session: Session, step: str) -> Mapping[str, Any]:
    """Take a step and wait for all its work, which may write the arrays from a stream that their library ignores."""
    arrays = session.step(step)()
    session.framework.drain()
    return arrays


def begin(session: Session, step: str) -> None:
    for _ in range(EARLY_CALLS):
        observe(session, step, _values(session, finished_step(session, step)))


def observe(session: Session, step: str, values: Iterable[tuple[str, np.ndarray]]) -> None:
    """Take note of what an early call gave."""
    session.early.setdefault(step, []).append(_digests(values))


def finish(session: Session, step: str) -> str | None:
    """Say what is wrong with the step, if anything."""
    first, second = session.early.pop(step)
    arrays = finished_step(session, step)
    late = _digests(_values(session, arrays))
    if not late:
        return f"{step} returns no array, so nothing shows that it does its work"
    for name, digest in (*first.items(), *second.items(), *late.items()):
        if np.isnan(digest).any() or (digest.size and np.isinf(digest).all()):
            return f"{step} gives {'NaN' if np.isnan(digest).any() else 'nothing but infinities'} in {name}"
    steady = [name for name in first if name in second and np.array_equal(first[name], second[name])]
    trains = len(steady) < len(first)
    for name in steady if session.workload.deterministic else ():
        # Training moves a count or a predicted class only now and then.
        tolerance = TOLERANCES.get(first[name].dtype.name, np.inf if trains else 0)
        if name not in late or error(late[name], first[name]) > tolerance:
            return f"{step} gave one {name} in its early calls and another later"
    if not arrays:
        again = _digests(_values(session, finished_step(session, step)))
        stopped = trains and all(np.array_equal(again[name], late[name]) for name in late)
        return f"{step} changed the workload's state in its early calls, and no longer does" if stopped else None
    if unwritten := _unwritten(session, step, {name: arrays[name] for name in steady if name in arrays}, len(arrays)):
        return f"{step} returns {unwritten[0]} without computing it: a cached result, or an array that it never writes"
    return None


def _unwritten(session: Session, step: str, arrays: Mapping[str, Any], returned: int) -> list[str]:
    """Find the arrays that a step does not write. One that equals an input may be that input, and is left alone unless
    the step gives nothing else."""
    inputs = [as_numpy(value) for value in (session.workload.inputs or {}).values()]
    before = {name: to_numpy(array) for name, array in arrays.items()}
    passed_on = {
        name
        for name, value in before.items()
        if any(given.size == value.size and np.array_equal(given.ravel(), value.ravel()) for given in inputs)
    }
    suspects = [name for name in arrays if name not in passed_on or len(passed_on) == returned]
    constants = {name: arrays[name] for name in suspects if is_constant(arrays[name])}
    originals, current = {name: arrays[name] for name in suspects}, arrays
    for spoilt in SPOILT:
        suspects = [name for name in suspects if overwrite(current[name], spoilt)]
        if not suspects:
            break
        marks = _digests((name, to_numpy(current[name])) for name in suspects)
        session.framework.drain()
        current = finished_step(session, step)
        after = _digests((name, to_numpy(current[name])) for name in suspects if name in current)
        unchanged = (name for name in after if np.array_equal(after[name], marks[name]))
        suspects = [name for name in unchanged if not np.array_equal(marks[name], _digest(before[name]))]
    for name, array in originals.items():  # it may be an input after all, which the next step needs
        overwrite(array, before[name])
    session.framework.drain()
    again = finished_step(session, step) if constants else {}
    return suspects + [name for name, array in constants.items() if again.get(name) is array]


def _values(session: Session, arrays: Mapping[str, Any]) -> Iterable[tuple[str, np.ndarray]]:
    """Give a step's values. A step that only updates weights can return nothing, and leave it to `unpack` to fetch
    them."""
    if not arrays and session.workload.unpack:
        return session.workload.unpack({}).items()
    return ((name, to_numpy(array)) for name, array in arrays.items())


def _digests(values: Iterable[tuple[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {name: _digest(value) for name, value in values}


def _digest(value: np.ndarray) -> np.ndarray:
    """Values from all over the array, its extremes, which show a NaN wherever it is, and its mean size, which shows
    a sparse update."""
    flat = value.ravel()
    stride = flat.size // KEPT_VALUES | 1  # odd, so that it does not keep to one column
    if not flat.size:
        return flat
    return np.append(flat[::stride], [flat.min(), flat.max(), np.abs(flat).mean(dtype=float).astype(flat.dtype)])
