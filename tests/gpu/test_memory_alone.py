"""A gate that judges GPU memory alone withholds a pass wherever a gate of the times would."""

BENCHMARK = """
from pathlib import Path
import numpy as np
from bench_models.workload import Workload
from mxbench.suite import Steps
from .driver import *
import sizes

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


def commit(subject, sizes, data):
    subject.write("sizes.py", sizes)
    subject.write("input.txt", data)
    return subject.commit("Change the sizes")


def test_a_head_with_smaller_data_does_not_pass(subject):
    subject.write("benchmarks/kernels.py", BENCHMARK)
    commits = commit(subject, "FACTOR = 1", "..."), commit(subject, "FACTOR = 3", ".")
    (case,) = subject.json("gate", *commits, "-b", "Holds.gpu_memory", status=3)["cases"]
    assert case["doubt"] == "other_data" and "input.txt differs" in case["note"]


def test_an_old_case_that_todays_files_shut_out_does_not_pass(subject):
    subject.write("benchmarks/kernels.py", BENCHMARK)
    base = commit(subject, "FACTOR = 1", ".")
    subject.write("benchmarks/kernels.py", BENCHMARK.replace("sizes.FACTOR", "sizes.RENAMED"))
    head = commit(subject, "RENAMED = 3", ".")
    cases = subject.json("gate", base, head, "-b", "gpu_memory", status=3)["cases"]
    assert [case["verdict"] for case in cases] == ["inconclusive", "unchanged"]
    assert "its own benchmark files" in cases[0]["note"]
