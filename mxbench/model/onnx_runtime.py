"""Exporting a model to ONNX, and holding ONNX Runtime's outputs against MXNet's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..compare.outputs import MATCH, MISMATCH
from ..core import console
from ..core.errors import UserError
from ..core.measurement import FAILED
from ..sampling.launcher import Launcher
from ..sampling.workers import Fault
from ..worker import inspect_model, values
from ..worker.differences import TOLERANCES
from .differences import against_saved
from .variant import Variant

TOLERANCE = TOLERANCES["float32"]
UNFUSED = {"MXNET_SUBGRAPH_BACKEND": "NONE"}  # with oneDNN's fusion, MXNet cannot bind every layer as an output
OF_THE_GRAPH = ("symbol", "params", "shapes", "files", "output", "roles")


@dataclass(frozen=True)
class Agreement:
    status: str
    error: float | None  # the worst output's, relative to its largest value
    layer: str | None = None  # the first that differs or fails
    note: str = ""
    tolerance: float = TOLERANCE


def check_stays_on_the_card(variant: Variant, batch: int) -> None:
    if not variant.launcher.card:
        return
    with variant.blamed(), variant.idle() as worker:
        operators = worker.call(inspect_model.onnx_work_on_the_cpu, {**variant.arguments, "batch": batch})
    if operators:
        raise UserError(
            f"ONNX Runtime falls back to the CPU for {', '.join(operators)}, so its time would not be the card's. "
            "Pass --device cpu, or cut the model before that."
        )


class Export:
    """`reference` runs the model in MXNet, `exporter` has MXNet and onnx, and `runtime` has ONNX Runtime."""

    def __init__(self, reference: Variant, exporter: Launcher, runtime: Launcher, folder: Path) -> None:
        self._reference, self._runtime, self._folder = reference, runtime, folder
        self._exporter = replace(reference, launcher=exporter.variant(exporter.device, UNFUSED))
        self.file = folder / "model.onnx"
        self.variants: dict[int, Variant] = {}  # by batch, on the inputs that MXNet had

    def check(self, batches: Sequence[int]) -> Agreement:
        """Compare the outputs at each of the batches that MXNet can run. The first is known to."""
        console.say("Exporting to ONNX, and comparing the outputs.")
        inputs, worst = self._export(self.file, batches)["inputs"], 0.0
        for batch in batches:
            try:
                saved = self._run_in_mxnet(batch, inputs)
            except Fault as fault:
                console.warn(f"ONNX Runtime is not measured at batch {batch}, where MXNet does not run: {fault}")
                continue
            try:
                errors = against_saved(self.variants[batch].exact(), batch, saved)
            except Fault as fault:
                if fault.reason.is_lack_of_memory and batch != batches[0]:
                    console.warn(f"ONNX Runtime is not measured at batch {batch}: {fault}.")
                    del self.variants[batch]
                    continue
                return self._failure(batch, fault)
            output = max(errors, key=errors.__getitem__)
            if errors[output] > TOLERANCE:
                return self._mismatch(batches, batch, output, errors[output])
            worst = max(worst, errors[output])
        if not self.variants:
            raise UserError("MXNet gave no outputs to compare with.")
        return Agreement(MATCH, worst)

    def _export(self, file: Path, batches: Sequence[int], expected: Path | None = None) -> dict[str, Any]:
        given = {name: value for name, value in self._reference.arguments.items() if name in OF_THE_GRAPH}
        arguments = {**given, "file": str(file), "batches": batches, "expected": expected and str(expected)}
        with self._exporter.blamed(), self._exporter.idle() as worker:
            exported = worker.call(inspect_model.export_to_onnx, arguments)
        self._layers: dict[str, str] = exported["layers"]
        return exported

    def _run_in_mxnet(self, batch: int, inputs: Sequence[str]) -> Path:
        folder = self._folder / f"batch-{batch}"
        folder.mkdir()
        with self._reference.exact().built(batch) as worker:
            worker.call(values.save, ["forward"], str(folder / "outputs.npz"))
            files = worker.call(inspect_model.save_inputs, inputs, str(folder))
        arguments = {"file": str(self.file), "shapes": {}, "files": files}
        self.variants[batch] = Variant(
            "The ONNX model", self._runtime, "onnx_model", arguments, {"runtime": "onnxruntime"}
        )
        return folder / "outputs.npz"

    def _layer_in(self, text: str) -> str | None:
        """Find the first layer that the text names, by its name in the ONNX file."""
        found = min((name for name in self._layers if name in text), key=text.index, default=None)
        return found and self._layers[found]

    def _failure(self, batch: int, fault: Fault) -> Agreement:
        message = str(fault).replace(str(self.file), "it")
        return Agreement(FAILED, None, self._layer_in(message), f"at batch {batch}, the export does not run: {message}")

    def _mismatch(self, batches: Sequence[int], batch: int, output: str, error: float) -> Agreement:
        """Layers are compared with MXNet's on the CPU, in an export that has each as an output."""
        file, expected = self._folder / "layers.onnx", self._folder / "layers.npz"
        note = f"at batch {batch}, {output} differs"
        try:
            self._export(file, [batch, *(other for other in batches if other != batch)], expected)
            errors = against_saved(self.variants[batch].given(file=str(file)).exact(), batch, expected)
        except (Fault, UserError) as fault:
            return Agreement(MISMATCH, error, None, f"{note}; the layers could not be compared: {fault}")
        first = next((name for name, each in errors.items() if each > TOLERANCE), None)
        if first is None:
            return Agreement(MISMATCH, error, None, f"{note}, though no layer differs from MXNet 1.9.1's on the CPU")
        return Agreement(MISMATCH, error, self._layer_in(first), note)
