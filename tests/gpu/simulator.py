"""What the tests know of the simulated driver. Its cards compute nothing, and their times are no card's."""

import json
from pathlib import Path

from mxbench.core.measurement import WIDE
from tests.scratch import Scratch
from tests.subjects import Subject

SIMGPU = Path(__file__).parent / "simgpu/simgpu"
MIB = 2**20
CONTEXT = 300 * MIB
SMALL, LARGE, LARGEST = (
    "batch=256 hidden=256 layers=1",
    "batch=4096 hidden=2048 layers=1",
    "batch=4096 hidden=2048 layers=50",
)
DRIVER = """
import ctypes, os, threading
from ctypes import byref, c_size_t, c_void_p

cuda = ctypes.CDLL("libcuda.so.1")

def ok(status):
    assert status == 0, status

def use_the_primary_context():
    context = c_void_p()
    ok(cuda.cuInit(0) or cuda.cuDevicePrimaryCtxRetain(byref(context), 0) or cuda.cuCtxSetCurrent(context))

def create_a_context():
    context = c_void_p()
    ok(cuda.cuInit(0) or cuda.cuCtxCreate_v2(byref(context), 0, 0))
    return context

def launch(stream=None):
    ok(cuda.cuLaunchKernel(None, 1, 1, 1, 1, 1, 1, 0, stream, None, None))

def allocate(size):
    pointer = c_void_p()
    ok(cuda.cuMemAlloc_v2(byref(pointer), c_size_t(size)))
    return pointer

def in_a_thread(function):
    thread = threading.Thread(target=function)
    thread.start()
    thread.join()
"""


class Simulated(Scratch):
    wrapper = ("bash", SIMGPU)  # anew for each command, since SIMGPU_DRIVER is compiled in

    def __init__(self, path):
        super().__init__(path, on_mxnet=True)


class SimulatedSubject(Subject):
    """A user's repository, in whose benchmarks `from .driver import *` stands for a library that we do not know."""

    wrapper = Simulated.wrapper

    def __init__(self, path):
        super().__init__(path)
        self.start_a_suite("kernels")
        self.write("benchmarks/driver.py", DRIVER)

    def add(self, benchmarks):
        self.write("benchmarks/kernels.py", benchmarks)
        self.commit("Add the benchmarks")


def logged(scratch):
    """A record for each process that has used a card since the last call."""
    path = scratch.path.parent / "log"
    path.touch()
    records = [json.loads(line) for line in path.read_text().splitlines()]
    path.unlink()
    return records


def last_timed(scratch):
    """The record of a run's last process but the one that measured the card's peak."""
    return logged(scratch)[-2]


def mlp(case, series=".*"):
    return rf"^mlp\.({series})\('{case}'"


def by_series(document):
    return {result["benchmark"].split(".")[1]: result for result in document["results"]}


def card_warnings(results):
    """All but that of a wide spread, which depends on how busy this machine is."""
    return {warning for result in results for warning in result["warnings"]} - {WIDE}
