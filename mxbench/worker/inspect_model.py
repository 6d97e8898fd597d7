"""What `mxbench model` asks of a worker besides times."""

from __future__ import annotations

import io
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Collection

import numpy as np

from ..core.errors import BadInput
from .session import Session
from .values import run_step


@dataclass(frozen=True)
class Seen:
    """bench_models.user_model.variables describes the variables."""

    batch: int
    variables: list[dict[str, Any]]
    has_seeded_weights: bool
    not_finite: list[str]  # a phrase for each such array
    cautions: list[str]
    is_wrong_in_onednn: bool


def look(session: Session, step: str) -> Seen:
    """Look at the model at the second call, since MXNet has faults that the first does not meet."""
    workload = session.workload
    session.runner.take_steps(step, 1)
    faults = ((name, int((~np.isfinite(value)).sum()), value.size) for name, value in run_step(session, step))
    not_finite = [f"{name} ({count:,} of {size:,} values)" for name, count, size in faults if count]
    variables = list(map(asdict, workload.variables))
    cautions = list(workload.cautions)
    return Seen(
        workload.items, variables, workload.has_seeded_weights, not_finite, cautions, workload.is_wrong_in_onednn
    )


def outputs(session: Session, archive: bool) -> bytes:
    """Give the outputs as the content of a .npy file, or with `archive` of a .npz file."""
    values: dict[str, Any] = dict(run_step(session, "forward"))
    file = io.BytesIO()
    if archive:
        np.savez(file, **values)
    elif len(values) == 1:
        np.save(file, *values.values())
    else:
        raise BadInput(f"The model has the outputs {', '.join(values)}. Choose one with --output, or save to a .npz.")
    return file.getvalue()


def save_inputs(session: Session, names: Collection[str], folder: str) -> dict[str, str]:
    """Save the inputs, and return their files by name."""
    files = {name: str(Path(folder, f"{number}.npy")) for number, name in enumerate(names)}
    for name, file in files.items():
        np.save(file, session.workload.inputs[name])
    return files


def trace_block(session: Session, arguments: dict[str, Any]) -> dict[str, Any]:
    from bench_models import gluon_block

    return gluon_block.trace(session.device, **arguments)


def export_to_onnx(session: Session, arguments: dict[str, Any]) -> dict[str, Any]:
    from bench_models import onnx_export

    return onnx_export.export(**arguments)


def onnx_work_on_the_cpu(session: Session, arguments: dict[str, Any]) -> list[str]:
    from bench_models import onnx_model

    return onnx_model.work_on_the_cpu(session.device, **arguments)
