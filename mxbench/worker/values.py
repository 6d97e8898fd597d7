"""A step's values, held against the reference or against what another worker saved.

Errors are keyed "step: name". With `by_norm`, those of gradients are `norm_error`s.
"""

from __future__ import annotations

import hashlib
import math
from pathlib import Path
from typing import Any, Iterator

import numpy as np

from . import audit
from .differences import error, norm_error
from .frameworks.arrays import as_numpy, to_numpy
from .session import Session


def run_step(session: Session, step: str) -> Iterator[tuple[str, np.ndarray]]:
    arrays = audit.finished_step(session, step)
    values = ((name, to_numpy(array)) for name, array in arrays.items())
    return iter(session.workload.unpack(dict(values)).items()) if session.workload.unpack else values


def _error(key: str, got: np.ndarray, expected: np.ndarray, by_norm: bool) -> float:
    return norm_error(got, expected) if by_norm and ": d_" in key else error(got, expected)


def against_reference(session: Session, step: str, by_norm: bool) -> dict[str, float]:
    """Give the errors of the step's first two calls, which also begin its audit. State that leaks from one call to the
    next shows in the second. An array that only one side has is an infinite error."""
    reference, errors = session.reference, {}
    expected = {k: v for k, v in reference.items() if ": " not in k and not (step == "forward" and k[:2] == "d_")}
    for label in (step, f"{step} again"):
        expected.update({k.split(": ")[1]: v for k, v in reference.items() if k.startswith(f"{label}: ")})
        errors.update({f"{label}: {name}": math.inf for name in expected})
        arrays = audit.finished_step(session, step)
        raw = {name: to_numpy(array) for name, array in arrays.items()}
        values = session.workload.unpack(dict(raw)) if session.workload.unpack else raw
        audit.observe(session, step, (raw or values).items())
        for name, value in values.items():
            key = f"{label}: {name}"
            errors[key] = _error(key, value, expected[name], by_norm) if name in expected else math.inf
    return errors


def own_check(session: Session, step: str) -> str | None:
    """Say what the workload's own check finds wrong with the step, if anything."""
    return session.workload.check(step, dict(run_step(session, step)))


def fingerprint(session: Session) -> str:
    """Give a hash that is equal for two workloads that have the same inputs and weights."""
    digest = hashlib.sha256()
    for name, given in sorted(session.workload.inputs.items()):
        value = as_numpy(given)
        digest.update(f"{name} {value.shape} {value.dtype}".encode())
        digest.update(np.ascontiguousarray(value).data)
    return digest.hexdigest()


def save(session: Session, steps: list[str], path: str) -> None:
    values: dict[str, Any] = dict(_third_calls(session, steps))
    with Path(path).open("wb") as file:
        np.savez(file, **values)


def against_saved(session: Session, steps: list[str], path: str, by_norm: bool) -> dict[str, float]:
    """Arrays that the other worker lacks are left out."""
    with np.load(path) as saved:
        errors = dict.fromkeys(saved.files, math.inf)
        for key, value in _third_calls(session, steps):
            if key in errors:
                errors[key] = _error(key, value, saved[key], by_norm)
    return errors


def _third_calls(session: Session, steps: list[str]) -> Iterator[tuple[str, np.ndarray]]:
    """Give the values of each step's third call. The third is the last that the audit of a timing takes for right."""
    for step in steps:
        session.runner.take_steps(step, 2)
        yield from ((f"{step}: {name}", value) for name, value in run_step(session, step))
