"""What the wait catches and costs, and which leaks fail the gate: `python -m scripts.waits_and_leaks [PHASE...]`.

The card is the simulated one, so none of this is a GPU result.

cost       the wait's nanoseconds with no card in use
forgotten  a forgotten wait's time over an awaited one's, for bare CUDA and for JAX on the CPU
leaks      the gate on a head that leaks 64 KiB a step, and on one that does not, with its seconds
built_in   which built-in cases of the size `small` are called leaking
"""

import contextlib
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from mxbench.subject.pinned import Managed

from .calibrate_card import SIMULATOR
from .scratch import ROOT, commit, copy_project, git, run_mxbench

TIME_THE_WAIT = """
import timeit
from mxbench.worker.frameworks.loaded import drain
{}
drain()
print(round(min(timeit.repeat(drain, number=2000, repeat=50)) / 2000 * 1e9))
"""
CUDA = """
import ctypes, os
import numpy as np
from bench_models.workload import Workload
from mxbench.suite import Steps

cuda, LEAK = ctypes.CDLL("libcuda.so.1"), int(os.environ.get("LEAK", 0))

def step():
    cuda.cudaLaunchKernel(None)
    if LEAK:
        cuda.cudaMalloc(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(LEAK))
    return {"y": np.ones(1)}

def time_forgotten():
    step()

def time_awaited():
    step()
    cuda.cudaDeviceSynchronize()

time_forgotten.number = time_awaited.number = 1

class AsSteps(Steps):
    framework, trains = "cuda", False
    def build(self):
        return Workload(step, inputs={})
"""
JAX = """
import jax

x = jax.numpy.full((384, 384), 1 / 384)
chain = jax.jit(lambda x: jax.lax.fori_loop(0, 8, lambda _, y: y @ x, x))

def time_forgotten():
    chain(x)

def time_awaited():
    chain(x).block_until_ready()

time_forgotten.number = time_awaited.number = 1
"""


def python_with_jax() -> Path:
    """Return an interpreter that has JAX, which is installed on first use."""
    pins = (ROOT / "requirements/jax.txt").read_text().split()
    return Managed("jax-for-tests", pins, "130 MB", pythons=("3.11", "3.12")).python(ROOT / ".asv/env")


@contextlib.contextmanager
def _repository(benchmarks: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        config = {"version": 1, "project": "toy", "repo": ".", "branches": ["HEAD"], "environment_type": "existing"}
        (folder / "asv.conf.json").write_text(json.dumps(config))
        (folder / "benchmarks").mkdir()
        (folder / "benchmarks/__init__.py").touch()
        (folder / "benchmarks/toy.py").write_text(benchmarks)
        git(folder, "init", "-q")
        commit(folder, "Start")
        yield folder


def cost() -> None:
    start_cuda = "import ctypes; ctypes.CDLL('libcuda.so.1').cuInit(0)"
    for what, command, setup in (
        ("no driver", [sys.executable], "import ctypes"),
        ("a driver that is loaded", [*SIMULATOR, sys.executable], "import ctypes"),
        ("CUDA started, and no context", ["env", "CUDA_VISIBLE_DEVICES=0", *SIMULATOR, sys.executable], start_cuda),
        ("JAX started on the CPU", [str(python_with_jax())], "import jax; jax.devices()"),
    ):
        done = subprocess.run([*command, "-c", TIME_THE_WAIT.format(setup)], cwd=ROOT, capture_output=True, check=True)
        print(f"{what}: {int(done.stdout)} ns", flush=True)


def forgotten() -> None:
    with _repository(CUDA) as with_cuda, _repository(JAX) as with_jax:
        runs = {
            "bare CUDA": run_mxbench(with_cuda, "run", "-b", "time_", wrapper=SIMULATOR, SIMGPU_KERNEL_US="2000"),
            "JAX": run_mxbench(with_jax, "run", "--python", python_with_jax(), "--device", "cpu"),
        }
    for what, ran in runs.items():
        times = {result["benchmark"]: result["value"] for result in ran.document["results"]}
        without, awaited = times["toy.time_forgotten"], times["toy.time_awaited"]
        print(f"{what}: {without * 1e3:.3f} ms over {awaited * 1e3:.3f} ms is {without / awaited:.3f}", flush=True)


def leaks() -> None:
    with _repository(CUDA) as folder:
        for milliseconds in (1, 20, 200):
            for pattern in ("AsSteps.gpu_memory", "time_forgotten"):
                for leak in (0, 64 * 1024):
                    flags = "-b", pattern, "--head-env", f"LEAK={leak}", "--threshold", 20
                    ran = run_mxbench(folder, "gate", *flags, wrapper=SIMULATOR, SIMGPU_KERNEL_US=f"{milliseconds}000")
                    memory = next(c for c in ran.document["cases"] if c["benchmark"].endswith(".gpu_memory"))
                    print(
                        f"{milliseconds} ms, {pattern}, {leak} bytes: {ran}; {memory['verdict']} {memory['note']}",
                        flush=True,
                    )


def built_in() -> None:
    with tempfile.TemporaryDirectory() as folder:
        flags = "--quick", "--size", "small", "-b", r"^(?!torch).*\.gpu_memory"
        ran = run_mxbench(copy_project(Path(folder)), "run", *flags, wrapper=SIMULATOR, SIMGPU_COLD_MS="0")
    measured = [result for result in ran.document["results"] if result["value"]]
    leaking = [(r["benchmark"], r["params"]) for r in measured if any("grows" in text for text in r["warnings"])]
    print(f"{len(measured)} of {len(ran.document['results'])} cases measured, {ran}; called leaking: {leaking}")


if __name__ == "__main__":
    phases = {phase.__name__: phase for phase in (cost, forgotten, leaks, built_in)}
    for name in sys.argv[1:] or phases:
        phases[name]()
