"""How far float32's rounding moves gradients, by their norm: `python -m scripts.gradient_rounding`.

mxbench/sampling/tolerances.py sets its tolerance from this. It takes about ten minutes and 11 GiB.
"""

from typing import Any

from mxbench.core.benchmark import Case
from mxbench.machine.device import Device
from mxbench.sampling.launcher import Launcher
from mxbench.selection.discovery import load_benchmarks
from mxbench.subject.project import Project
from mxbench.worker import values

from .scratch import ROOT

MLPS = [(512, 512, 1), (4096, 2048, 1), (64, 128, 50), (512, 512, 50), (512, 2048, 50), (4096, 512, 50)]
CASES: list[tuple[str, dict[str, Any]]] = [
    *(("mlp", {"batch": batch, "hidden": hidden, "layers": layers}) for batch, hidden, layers in MLPS),
    ("rnn_fused", {"batch": 16, "hidden": 1760, "input": 1760, "steps": 50, "cell": "relu"}),
    ("rnn_fused", {"batch": 32, "hidden": 2048, "input": 2048, "steps": 50, "cell": "relu"}),
    ("style_generator", {"batch": 1, "scales": 5}),
    ("yolo", {"batch": 1}),
]

if __name__ == "__main__":
    project = Project(ROOT)
    benchmarks = {benchmark.name: benchmark for benchmark in load_benchmarks(project)}
    with Launcher(project, Device(None)) as launcher:
        for name, params in CASES:
            case = Case(benchmarks[name], params)
            with launcher.built(case, launcher.use(None)) as worker:
                errors = worker.call(values.against_reference, "forward_backward", by_norm=True)
            worst = max((array for array in errors if ": d_" in array), key=errors.__getitem__)
            print(f"{case}: {errors[worst]:.1e} in {worst}", flush=True)
