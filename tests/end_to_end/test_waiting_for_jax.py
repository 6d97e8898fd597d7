"""JAX queues its work on the CPU too. A `Steps` may name it, or any other framework."""

import pytest

from scripts.waits_and_leaks import python_with_jax
from tests.subjects import Subject


@pytest.fixture(scope="session")
def with_jax():
    return python_with_jax()


@pytest.fixture
def subject(tmp_path):
    subject = Subject(tmp_path / "subject")
    subject.start_a_suite("sums")
    return subject


def add(subject, benchmarks):
    subject.write("benchmarks/bench.py", benchmarks)
    subject.commit("Add the benchmarks")


CHAIN = """
import os, threading
import jax, jax.numpy as jnp, numpy as np

def chain(x):
    return jax.lax.fori_loop(0, 32, lambda _, y: y @ x, x)

def square():
    return jnp.full((384, 384), 1 / 384)
"""
FORGETFUL = """
from bench_models.workload import Workload
from mxbench.suite import Steps

jitted = jax.jit(chain)

class Chain:
    number = 1
    def setup(self):
        self.x = square()
        self.elsewhere = jax.device_put(self.x, jax.devices()[1])
        jitted(self.x), jitted(self.elsewhere)
    def time_awaited(self):
        jitted(self.x).block_until_ready()
    def time_kept(self):
        self.y = jitted(self.x)
    def time_dropped(self):
        jitted(self.x)
    def time_on_another_device(self):
        jitted(self.elsewhere)
    def time_in_a_thread(self):
        thread = threading.Thread(target=self.time_dropped)
        thread.start()
        thread.join()

class AsSteps(Steps):
    framework, trains = "jax", False
    def build(self):
        x = square()
        return Workload(lambda: {"y": jitted(x)})

def timeraw_dropped():
    return "jitted(x)", f"{CHAIN}\\njitted = jax.jit(chain); x = square(); jitted(x)"
"""


def test_a_forgotten_wait_for_jax_is_paid_for(subject, with_jax):
    add(subject, f"{CHAIN}\nCHAIN = {CHAIN!r}\n{FORGETFUL}")
    two_devices = {"XLA_FLAGS": "--xla_force_host_platform_device_count=2"}
    results = subject.json("run", "--quick", "--python", with_jax, "-b", "time_|timeraw|forward", **two_devices)[
        "results"
    ]
    times = {result["benchmark"]: result["value"] for result in results}
    # Queueing alone takes a few hundredths of the time. The margin is for busy cores.
    assert len(times) == 7 and min(times.values()) >= 0.2 * times["bench.Chain.time_awaited"], times


UNTOUCHED = """
import jax

def time_jax_is_not_started():
    assert not jax._src.xla_bridge._backends

def timeraw_nothing_is_imported():
    return "import sys; assert not {'ctypes', '_ctypes', 'jax', 'numpy', 'mxbench'} & set(sys.modules)"
"""


def test_the_wait_starts_and_imports_nothing(subject, with_jax):
    add(subject, UNTOUCHED)
    assert [r["status"] for r in subject.json("run", "--quick", "--python", with_jax)["results"]] == ["ok", "ok"]


STEPS = """
from bench_models.workload import Workload
from mxbench.suite import Steps

FAULT = os.environ.get("FAULT")

class OnJax(Steps):
    framework, trains = "jax", False
    def build(self):
        x, factor = square(), 2 if FAULT == "wrong" else 1
        forward = jax.jit(lambda x: {"y": factor * chain(x), "narrow": x.astype(jnp.bfloat16)})
        cached = forward(x)
        return Workload(lambda: cached if FAULT == "cached" else forward(x), inputs={"x": x}, forward_flops=1e6)
"""
ON_NUMPY = """
import os
import numpy as np
from bench_models.workload import Workload
from mxbench.suite import Steps

FAULT = os.environ.get("FAULT")

class OnNumpy(Steps):
    framework, trains = "numpy", False
    def build(self):
        x, out = np.arange(4.0), np.zeros(4)
        def forward():
            if FAULT != "cached" or not out.any():
                np.multiply(x, 3 if FAULT == "wrong" else 2, out=out)
            return {"y": object() if FAULT == "no array" else out, "sum": float(x.sum())}
        return Workload(forward, reference=lambda: {"y": 2 * x, "sum": np.array(6.0)}, inputs={"x": x})
"""


def test_steps_on_jax_are_compared_and_audited(subject, with_jax):
    add(subject, CHAIN + STEPS)
    flags = "--python", with_jax, "-b", "forward"
    (wrong,) = subject.json("gate", *flags, "--head-env", "FAULT=wrong", "--budget", 1, status=1)["cases"]
    assert wrong["verdict"] == "failed" and "forward: y" in wrong["note"]
    cached = subject.mxbench("run", "--quick", *flags, "--json", status=1, FAULT="cached")
    assert "without computing it" in cached.stdout and "Using jax 0." in cached.stderr


def test_steps_on_numpy_are_verified_and_audited(subject):
    add(subject, ON_NUMPY)
    subject.mxbench("verify")
    subject.mxbench("verify", status=1, FAULT="wrong")
    flags = "run", "--quick", "-b", "forward", "--json"
    assert "without computing it" in subject.mxbench(*flags, status=1, FAULT="cached").stdout
    unreadable = subject.mxbench(*flags, status=None, FAULT="no array")
    assert unreadable.returncode and "must hold numbers" in unreadable.stdout + unreadable.stderr
