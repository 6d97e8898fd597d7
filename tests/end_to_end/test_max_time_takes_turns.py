"""Runs under --max-time begin with what was measured longest ago, so that no case is left out night after night."""

import re

from tests.subjects import Subject

BENCHMARKS = """
import os
def log(name):
    with open(os.environ["LOG"], "a") as file:
        print(name + os.environ.get("SIDE", ""), file=file)
    return 1
def track_a(): return log("a")
def track_b(): return log("b")
def track_c(): return log("c")
"""


def test_the_cases_and_environments_with_the_oldest_results_come_first(scratch, tmp_path):
    (scratch.path / "benchmarks/plain.py").write_text(BENCHMARKS)

    def night(pattern, *flags):
        scratch.commit("Another day")
        (log := tmp_path / "log").write_text("")
        done = scratch.mxbench("run", "-b", f"plain.track_{pattern}", *flags, LOG=str(log))
        return " ".join(dict.fromkeys(log.read_text().split())), re.findall(r"track_(\w)", done.stdout)

    Subject.configure(scratch, matrix={"env_nobuild": {"SIDE": ["1"]}})
    night("b")
    night("a")
    assert night("[abc]", "--max-time=60") == ("c1 b1 a1", ["a", "b", "c"])
    Subject.configure(scratch, matrix={"env_nobuild": {"SIDE": ["1", "2"]}})
    assert night("a", "--max-time=60")[0] == "a2 a1"
