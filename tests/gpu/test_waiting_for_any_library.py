"""The clock waits through the CUDA driver, so it needs to know no library."""

import pytest

from .simulator import logged

KERNEL_SECONDS = 0.02
KERNELS = {"SIMGPU_KERNEL_US": "20000"}
FORGETFUL = """
from .driver import *

class Once:
    number = 1

class Primary(Once):
    def setup(self):
        use_the_primary_context()
        self.stream = c_void_p()
        ok(cuda.cuStreamCreate(byref(self.stream), 1))
    def time_on_a_stream(self):
        launch(self.stream)

class Own(Once):
    contexts = []
    def setup(self):
        if not self.contexts:
            self.contexts += create_a_context(), create_a_context()
    def time_in_the_current_context(self):
        launch()
    def time_in_the_context_under_it(self):
        ok(cuda.cuCtxPopCurrent_v2(None))
        launch()
        ok(cuda.cuCtxPushCurrent_v2(self.contexts[1]))
    def time_in_the_primary_context_beside_them(self):
        in_a_thread(lambda: (use_the_primary_context(), launch()))
    def teardown(self):
        current = c_void_p()
        ok(cuda.cuCtxGetCurrent(byref(current)))
        assert current.value == self.contexts[1].value

def time_by_the_runtime_in_a_thread():
    in_a_thread(lambda: ok(cuda.cudaLaunchKernel(None)))

def timeraw_that_loads_the_driver():
    return "import ctypes; ctypes.CDLL('libcuda.so.1').cudaLaunchKernel(None)"
"""


def test_a_forgotten_wait_is_paid_for_in_any_context_stream_and_thread(subject):
    subject.add(FORGETFUL)
    results = subject.json("run", "--quick", **KERNELS)["results"]
    times = {result["benchmark"]: result["value"] for result in results if result["unit"] == "seconds"}
    times = {name: seconds for name, seconds in times.items() if not name.endswith(".gpu_time")}
    assert len(times) == 6 and min(times.values()) >= 0.9 * KERNEL_SECONDS, times


def test_a_slower_kernel_regresses_though_nothing_waits_for_it(subject):
    subject.add(FORGETFUL)
    flags = "-b", "on_a_stream", "--head-env", "SIMGPU_KERNEL_US=60000", "--threshold", 30
    assert [case["verdict"] for case in subject.json("gate", *flags, status=1, **KERNELS)["cases"]] == [
        *["regressed"] * 2,  # the call's time, and the card's
        *["unchanged"] * 2,
    ]


STEPS = """
import numpy as np
from bench_models.workload import Workload
from mxbench.suite import Steps
from .driver import *

class Bare(Steps):
    framework, trains = "our own CUDA", False
    def build(self):
        use_the_primary_context()
        allocate(64 * 2**20)
        return Workload(lambda: launch() or {"y": np.ones(2)}, inputs={})
"""


def test_steps_of_any_framework_are_waited_for_and_get_their_memory(subject):
    subject.add(STEPS)
    found = {r["benchmark"]: r["value"] for r in subject.json("run", "--quick", **KERNELS)["results"]}
    assert found["Bare.forward"] >= 0.9 * KERNEL_SECONDS and found["Bare.gpu_memory"] == 364 * 2**20


BESIDE_MXNET = """
import ctypes
from bench_models.workload import Workload
from mxbench.suite import Steps

class Beside(Steps):
    trains, audit = False, "off"
    def build(self):
        import mxnet as mx
        cuda, x = ctypes.CDLL("libcuda.so.1"), mx.nd.ones(2)
        return Workload(lambda: cuda.cudaLaunchKernel(None) or {"y": x + 1})
"""


def test_steps_on_mxnet_pay_for_another_librarys_kernels(scratch):
    (scratch.path / "benchmarks/beside.py").write_text(BESIDE_MXNET)
    (result,) = scratch.json("run", "--quick", "--working-tree", "-b", r"^Beside\.forward", **KERNELS)["results"]
    assert result["value"] >= 0.9 * KERNEL_SECONDS


def test_a_kernel_that_fails_later_fails_its_case(subject):
    subject.add(FORGETFUL)
    flags = "--quick", "-b", "on_a_stream|timeraw"
    results = subject.json("run", *flags, status=1, SIMGPU_FAULTY_KERNEL="1")["results"]
    assert [result["status"] for result in results] == ["failed"] * 2
    assert "CUDA error 700: an illegal memory access" in str(results[0])


IDLE = """
import sys, types
from .driver import *

# As in CuPy, to ask the device to synchronise creates a context.
CUPY = '''
import ctypes, sys, types
cuda = ctypes.CDLL("libcuda.so.1")
device = types.SimpleNamespace(synchronize=lambda: cuda.cudaMalloc(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(1)))
sys.modules["cupy.cuda"] = types.SimpleNamespace(is_available=lambda: True, Device=lambda: device)
'''

def time_with_cupy_imported():
    exec(CUPY, {})

def timeraw_with_cupy_imported():
    return "pass", CUPY

def time_with_cuda_not_started():
    assert cuda.cuCtxGetCurrent(byref(c_void_p())) == 3

def time_with_cuda_started():
    ok(cuda.cuInit(0) or cuda.cudaSetDevice(0))
"""


def test_the_wait_never_opens_the_card(subject):
    subject.add(IDLE)
    assert len(subject.json("run", "--quick")["results"]) == 4
    assert not logged(subject)


HIDDEN = """
from .driver import *

contexts = []

def time_and_pop():
    if contexts:
        ok(cuda.cuCtxPushCurrent_v2(contexts[0]))
    else:
        contexts.append(create_a_context())
    launch()
    ok(cuda.cuCtxPopCurrent_v2(None))
"""


@pytest.mark.parametrize(
    "command", [("run", "--quick"), ("gate", "--head-env", "A=1", "--budget", 2)], ids=["run", "gate"]
)
def test_a_context_that_cannot_be_waited_for_fails_its_case(subject, command):
    subject.add(HIDDEN)
    done = subject.mxbench(*command, "--json", status=1)
    assert "cannot be waited for" in done.stdout
