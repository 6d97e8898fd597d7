"""Inference with an ONNX file on ONNX Runtime. The inputs and outputs stay on the device."""

from __future__ import annotations

import json
import math
import os
import re
import tempfile
from pathlib import Path
from typing import Any, Mapping, Sequence

import onnxruntime as ort

from ..user_model.names import listed
from ..user_model.subnormals import subnormal_note
from ..user_model.variables import UserModel, batch_of, describe_inputs, ids_out_of_range
from ..workload import Arrays, BadInput
from .inputs import choose_inputs, stored_weights

ON_THE_CARD, ON_THE_CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
SHAPE_ARITHMETIC = 64  # values at the most; ONNX Runtime keeps such work on the CPU on purpose


def build(
    device: str,
    *,
    file: str,
    shapes: Mapping[str, Sequence[int]],
    files: Mapping[str, str],
    batch: int | None = None,
    roles: Mapping[str, Sequence] | None = None,
) -> UserModel:
    variables, values = choose_inputs(Path(file), shapes, files, batch, roles or {})
    notes = describe_inputs(variables), subnormal_note(stored_weights(Path(file)), device)
    session, place = _open(file, device, _options()), "cuda" if device == "gpu" else "cpu"
    binding, names = session.io_binding(), [output.name for output in session.get_outputs()]
    if others := [output.name for output in session.get_outputs() if not output.type.startswith("tensor")]:
        raise BadInput(f"{file}: only tensors can stay on a device, and the output {listed(others)} is none.")
    inputs = {name: ort.OrtValue.ortvalue_from_numpy(value, place, 0) for name, value in values.items()}
    for name, value in inputs.items():
        binding.bind_ortvalue_input(name, value)
    for name in names:
        binding.bind_output(name, place, 0)
    outputs: dict[str, Any] = {}

    def forward() -> Arrays:
        """It returns when the device is done. The first run allocates the outputs, and later ones write into those."""
        session.run_with_iobinding(binding)
        if not outputs:
            outputs.update(zip(names, binding.get_outputs()))
        return outputs

    return UserModel(
        forward,
        inputs=values,
        items=batch_of(variables),
        note="; ".join(filter(None, notes)),
        variables=variables,
        cautions=ids_out_of_range(variables, values),
    )


def _options() -> Any:
    """With as many threads as MXNet gets. ONNX Runtime's own default is one for each core."""
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = int(os.environ.get("OMP_NUM_THREADS", 1)), 3
    return options


def _open(file: str, device: str, options: Any) -> Any:
    use_tf32 = int(os.environ.get("NVIDIA_TF32_OVERRIDE") != "0")
    providers = [(ON_THE_CARD, {"use_tf32": use_tf32})] if device == "gpu" else [ON_THE_CPU]
    try:
        session = ort.InferenceSession(file, options, providers)
    except Exception as error:  # its classes share no base
        if re.search("out of memory|Failed to allocate", str(error)):
            raise
        raise BadInput(f"ONNX Runtime cannot load {file}: {' '.join(str(error).split())[:600]}") from error
    session.disable_fallback()  # or a failed run would be repeated on the CPU
    if device == "gpu" and ON_THE_CARD not in session.get_providers():
        raise BadInput("ONNX Runtime fell back to the CPU, since it could not open the card. Check `mxbench doctor`.")
    return session


def work_on_the_cpu(device: str, *, file: str, batch: int | None = None, **given: Any) -> list[str]:
    """The operators that ONNX Runtime's own profile of one run shows there."""
    values = choose_inputs(Path(file), given["shapes"], given["files"], batch, given.get("roles") or {})[1]
    with tempfile.TemporaryDirectory(prefix="mxbench-") as folder:
        options = _options()
        options.enable_profiling, options.profile_file_prefix = True, str(Path(folder, "profile"))
        session = _open(file, device, options)
        session.run(None, values)
        events = [event.get("args", {}) for event in json.loads(Path(session.end_profiling()).read_bytes())]

    def size(event: Mapping[str, Any]) -> int:
        arrays = (*event.get("input_type_shape", ()), *event.get("output_type_shape", ()))
        return max((math.prod(shape) for array in arrays for shape in array.values()), default=0)

    return sorted({e["op_name"] for e in events if e.get("provider") == ON_THE_CPU and size(e) > SHAPE_ARITHMETIC})
