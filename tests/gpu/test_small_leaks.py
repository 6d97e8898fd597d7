"""A leak of 64 KiB a step fails the gate, though NVML counts in pages of 2 MiB and pools take far larger blocks."""

import pytest

LEAKING = """
import sys, types
import numpy as np
from bench_models.workload import Workload
from mxbench.suite import Steps
from .driver import *

LEAK = int(os.environ.get("LEAK", 0))

def step():
    launch()
    if LEAK:
        allocate(LEAK)
    return {"y": np.ones(2)}

class AsSteps(Steps):
    framework, trains = "cuda", False
    def build(self):
        use_the_primary_context()
        return Workload(step, inputs={})

class Ordinary:
    number = 1
    def setup(self):
        use_the_primary_context()
        if os.environ.get("SETUP_KEEPS"):
            allocate(2**20)
    def time_step(self):
        step()

class Pools:
    def setup(self):
        use_the_primary_context()
    def time_drivers(self):
        block = c_void_p()
        ok(cuda.cuMemAllocAsync(byref(block), c_size_t(2**16), None))
        LEAK or ok(cuda.cuMemFreeAsync(block, None))
        launch()
    def time_jaxs(self):
        used.append(LEAK)
        card = types.SimpleNamespace(platform="gpu", memory_stats=lambda: {"bytes_in_use": sum(used)})
        client = types.SimpleNamespace(local_devices=lambda: [card])
        sys.modules["jax._src.xla_bridge"] = types.SimpleNamespace(_backends={"cuda": client})
        launch()

used = []
"""
FLAGS = "--head-env", f"LEAK={64 * 1024}", "--threshold", 100, "--budget", 2


def leaking(document):
    return [case["benchmark"] for case in document["cases"] if "head: GPU memory grows" in (case["note"] or "")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("milliseconds", "pattern", "cases"), [(1, "AsSteps.gpu_memory|Ordinary", 2), (20, "AsSteps.gpu_memory", 1)]
)
def test_a_small_leak_fails_the_gate(subject, milliseconds, pattern, cases):
    subject.add(LEAKING)
    document = subject.json("gate", "-b", pattern, *FLAGS, status=1, SIMGPU_KERNEL_US=f"{milliseconds}000")
    assert len(leaking(document)) == cases


@pytest.mark.slow
def test_a_small_leak_is_found_in_long_steps(subject):
    """The gate would search three processes of each side in this way."""
    subject.add(LEAKING)
    (result,) = subject.json("run", "--quick", "-b", "AsSteps.gpu_memory", SIMGPU_KERNEL_US="200000", LEAK="65536")[
        "results"
    ]
    assert any("grows with every step" in warning for warning in result["warnings"])


def warned(subject, pattern, **environ):
    results = subject.json("run", "--quick", "-b", pattern, **environ)["results"]
    return [r["benchmark"] for r in results if any("grows with every step" in warning for warning in r["warnings"])]


def test_a_leak_inside_a_pool_is_found(subject):
    subject.add(LEAKING)
    assert len(warned(subject, "Pools", LEAK="65536", SIMGPU_KERNEL_US="10000")) == 2
    assert not warned(subject, "Pools", SIMGPU_KERNEL_US="10000")


def test_what_a_setup_keeps_is_told_from_what_the_call_keeps(subject):
    subject.add(LEAKING)
    environ = {"SETUP_KEEPS": "1", "SIMGPU_KERNEL_US": "10000"}
    assert not warned(subject, "Ordinary", **environ)
    assert warned(subject, "Ordinary", LEAK="65536", **environ)


BEHIND_FREE_BLOCKS = """
from bench_models.workload import Workload
from mxbench.suite import Steps

class Keeps(Steps):
    trains, audit = False, "off"
    def build(self):
        import mxnet as mx
        freed, kept = [mx.nd.zeros(2**14, mx.gpu()) for _ in range(2000)], []
        mx.nd.waitall()
        def forward():
            kept.append(mx.nd.zeros(2**14, mx.gpu()))
            return {"y": kept[-1]}
        return Workload(forward)
"""


def test_free_blocks_in_mxnets_pool_do_not_hide_a_leak(scratch):
    (scratch.path / "benchmarks/keeps.py").write_text(BEHIND_FREE_BLOCKS)
    assert warned(scratch, "^Keeps.gpu_memory")
