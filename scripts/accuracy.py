"""The reported time over a bare loop's, and the harness's own cost: `python -m scripts.accuracy [PREFIX SHAPE]`.

With a checkpoint's prefix and its input's shape, such as 1,3,32,32, it also sets `mxbench model` against Module
and against ONNX Runtime.
"""

import math
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from mxbench.core.benchmark import Case, Job, ModuleBenchmark
from mxbench.inputs.checkpoint import locate
from mxbench.machine.device import Device
from mxbench.model.onnx_runtime import Export
from mxbench.model.variant import Variant
from mxbench.sampling.launcher import Launcher
from mxbench.sampling.plan import Plan
from mxbench.sampling.precision import measure_once, sample_to_precision
from mxbench.sampling.sampler import Sampler
from mxbench.sampling.target import Target
from mxbench.subject import pinned
from mxbench.subject.code import Code
from mxbench.subject.environments import Pinned
from mxbench.subject.project import Project
from mxbench.suite import build_workload
from mxbench.worker import frameworks, timing

from .scratch import ONE_THREAD, ROOT, bare_loop, describe, paired_ratios

MODELS = Code(ROOT / "bench_models")
CASES: list[tuple[str, dict[str, int], str]] = [
    ("mlp.executor", {"batch": 192, "hidden": 256}, "forward"),
    ("rnn.symbol", {"batch": 100, "hidden": 512, "input": 256, "steps": 30}, "forward_backward"),
]


Loop = Callable[[int], float]  # the seconds a step, over a number of steps

BARE_ONNX_RUNTIME = """
import sys, time, numpy as np, onnxruntime as ort
options = ort.SessionOptions()
options.intra_op_num_threads = 1
session, inputs = ort.InferenceSession(sys.argv[1], options), {"data": np.load(sys.argv[2])}
for line in sys.stdin:
    start = time.perf_counter()
    for _ in range(int(line)):
        session.run(None, inputs)
    print((time.perf_counter() - start) / int(line), flush=True)
"""


def against_bare(launcher: Launcher, case: Case, series: str, loop: Loop, plan: Plan) -> None:
    seconds = min(loop(3) for _ in range(3))

    def bare() -> float:
        loop(math.ceil(0.02 / seconds))
        return loop(max(2, round((0.25 if plan.single_steps else 0.04) / seconds)))

    def reported() -> float:
        sampler = Sampler(Target(launcher, MODELS), Job(case, [series]), plan)
        sample_to_precision([sampler])
        return sampler.value(series)

    ratios = paired_ratios(bare, reported, 20 if seconds > 0.02 else 60)
    print(f"{case} {series}, {seconds * 1e3:.1f} ms: reported over bare {describe(ratios)}", flush=True)


def checkpoint(launcher: Launcher, prefix: str, shape: list[int], trains: bool) -> None:
    import mxnet as mx

    module = mx.mod.Module.load(prefix, 0, label_names=None)
    module.bind([("data", tuple(shape))], for_training=trains)
    module.forward(mx.io.DataBatch([mx.nd.random.normal(shape=shape)]), is_train=trains)
    executor = module._exec_group.execs[0]  # Module's own forward would add a copy of the input
    heads = [mx.nd.random.normal(shape=output.shape) for output in executor.outputs]
    gradients = {name: array for name, array in executor.grad_dict.items() if array is not None}

    def step() -> Mapping[str, Any]:
        output = executor.forward(is_train=trains)[0]
        if trains:
            executor.backward(heads)
        return {"out": output, **gradients}

    arguments = {**locate(Path(prefix)).arguments({"data": shape}, None, {}), "train": trains}
    variant = Variant(prefix, launcher, "checkpoint", arguments)
    against_bare(launcher, variant.case(None), variant.step, partial(bare_loop, step), Plan(1, single_steps=True))


def onnx_runtime(launcher: Launcher, prefix: str, shape: list[int]) -> None:
    project, cpu = launcher.project, launcher.device
    exporter = Launcher(project, cpu, Pinned(project, cpu, requirements=pinned.ONNX))
    with tempfile.TemporaryDirectory() as folder, exporter:
        reference = Variant(prefix, launcher, "checkpoint", locate(Path(prefix)).arguments({"data": shape}, None, {}))
        export = Export(reference, exporter, launcher, Path(folder))
        print(export.check(shape[:1]))
        variant, python = export.variants[shape[0]], launcher.environment.python("onnxruntime")
        command: list[str | Path] = [python, "-c", BARE_ONNX_RUNTIME, export.file, variant.arguments["files"]["data"]]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as bare:

            def loop(count: int) -> float:
                assert bare.stdout
                print(count, file=bare.stdin, flush=True)
                return float(bare.stdout.readline())

            against_bare(launcher, variant.case(None), "forward", loop, Plan(1, single_steps=True))


def empty_step() -> None:
    time_steps = timing.timer(dict, frameworks.load("mxnet"))
    in_a_sample = timing.steps_in_a_sample(time_steps(1000))
    for number in (1, in_a_sample):
        cost = statistics.median(time_steps(number) for _ in range(200))
        print(f"an empty step, {number} in a sample: {cost * 1e6:.2f} µs")


def cold_start(forking: Launcher) -> None:
    case = Case(ModuleBenchmark("mlp", 1, [], workload="mlp.executor"), {"batch": 256, "hidden": 256})
    with Launcher(forking.project, forking.device) as spawning:
        spawning.forks = False

        def cold(launcher: Launcher) -> Callable[[], float]:
            return lambda: measure_once(Target(launcher, MODELS), Job(case, ["cold_start"])).value("cold_start")

        print(f"cold start, forked over spawned: {describe(paired_ratios(cold(spawning), cold(forking), 12))}")


if __name__ == "__main__":
    os.environ.update(ONE_THREAD)
    with Launcher(Project(ROOT), Device(None)) as shared:
        for name, params, timed in CASES:
            workload = build_workload(name, "cpu", params)
            against_bare(
                shared,
                Case(ModuleBenchmark(name, 1, []), params),
                timed,
                partial(bare_loop, getattr(workload, timed)),
                Plan(1),
            )
        if sys.argv[1:]:
            sizes = [int(size) for size in sys.argv[2].split(",")]
            checkpoint(shared, sys.argv[1], sizes, trains=False)
            checkpoint(shared, sys.argv[1], sizes, trains=True)
            onnx_runtime(shared, sys.argv[1], sizes)
        cold_start(shared)
    empty_step()
