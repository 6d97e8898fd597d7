"""A gate that judges GPU memory alone withholds a pass wherever a gate of the times would."""

from .simulator import DRIVER

BENCHMARK = """
from pathlib import Path
import numpy as np
from bench_models.workload import Workload
from mxbench.suite import Steps
from .driver import *
from bench_models import sizes

class Holds(Steps):
    framework, trains = "cuda", False
    def build(self):
        use_the_primary_context()
        allocate(2**24 * sizes.FACTOR * len((Path(__file__).parents[1] / "input.txt").read_text()))
        def step():
            launch()
            return {"y": np.ones(sizes.FACTOR)}
        return Workload(step, deterministic=False)

class Untouched(Steps):
    framework, trains = "cuda", False
    def build(self):
        use_the_primary_context()
        return Workload(lambda: launch() or {"y": np.ones(2)})
"""


def commit(scratch, benchmark, sizes, data):
    files = {"benchmarks/driver.py": DRIVER, "benchmarks/kernels.py": benchmark, "bench_models/sizes.py": sizes}
    for name, text in {**files, "input.txt": data}.items():
        (scratch.path / name).write_text(text)
    return scratch.commit("Change the sizes")


def test_a_head_with_smaller_data_does_not_pass(scratch):
    commits = commit(scratch, BENCHMARK, "FACTOR = 1", "..."), commit(scratch, BENCHMARK, "FACTOR = 3", ".")
    (case,) = scratch.json("gate", *commits, "-b", "Holds.gpu_memory", status=3)["cases"]
    assert case["doubt"] == "other_data" and "input.txt differs" in case["note"]


def test_an_old_case_that_todays_files_shut_out_does_not_pass(scratch):
    base = commit(scratch, BENCHMARK, "FACTOR = 1", ".")
    head = commit(scratch, BENCHMARK.replace("sizes.FACTOR", "sizes.RENAMED"), "RENAMED = 3", ".")
    cases = scratch.json("gate", base, head, "-b", "(Holds|Untouched).gpu_memory", status=3)["cases"]
    assert [(case["verdict"], case["doubt"]) for case in cases] == [("inconclusive", "shut_out"), ("unchanged", None)]
