"""Host memory, and its leaks, on the CPU."""

import pytest

from tests.subjects import Subject

pytestmark = pytest.mark.toy_alone

MIB = 2**20
MEMORY = "-b", r"^toy\.host_memory\('n=1'"
STEP = "    def forward():\n"
KEEPING = """
import os, time
KEPT = []

def time_keeping():
    KEPT.append(b"x" * int(os.environ.get("KEPT_BYTES", 0)))
    time.sleep(0.01)
"""


@pytest.fixture
def keeping(tmp_path):
    subject = Subject(tmp_path / "subject")
    subject.start_a_suite("keeping")
    subject.write("benchmarks/keeping.py", KEEPING)
    subject.commit("Add the benchmark")
    return subject


def test_it_is_the_peak_of_a_warm_step_without_what_the_build_has_freed(scratch):
    scratch.edit("bench_models/toy.py", STEP, f"    np.ones(2**25)\n{STEP}        np.ones(2**23)\n")
    (case,) = scratch.json("gate", "HEAD", *MEMORY, status=1)["cases"]
    assert case["verdict"] == "regressed" and case["head"] - case["base"] == pytest.approx(64 * MIB, abs=4 * MIB)


def test_a_leak_is_warned_of_and_fails_the_gate_unless_the_base_has_it_too(scratch):
    scratch.edit("bench_models/toy.py", STEP, f"    kept = []\n{STEP}        kept.append(np.ones(2**13))\n")
    (case,) = scratch.json("gate", "HEAD", *MEMORY, status=1)["cases"]
    assert case["verdict"] == "failed" and "head: host memory grows with every step" in case["note"]
    scratch.commit("Keep 64 KiB a step")
    (result,) = scratch.json("run", *MEMORY)["results"]
    assert "host memory grows with every step, by about 6" in result["warnings"][0]
    (case,) = scratch.json("gate", "HEAD", *MEMORY)["cases"]
    assert case["verdict"] == "unchanged" and "base: host memory grows" in case["note"]


def test_a_cache_that_fills_is_no_leak(scratch):
    scratch.edit(
        "bench_models/toy.py", STEP, f"    kept = []\n{STEP}        kept.extend([np.ones(2**13)] * (len(kept) < 400))\n"
    )
    (result,) = scratch.json("run", "--working-tree", *MEMORY)["results"]
    assert result["warnings"] == []


def test_an_ordinary_benchmark_gets_the_series_when_it_leaks(keeping):
    assert len(keeping.json("run")["results"]) == 1
    _, memory = keeping.json("run", KEPT_BYTES="65536")["results"]
    assert memory["benchmark"] == "keeping.time_keeping.host_memory" and "grows" in memory["warnings"][0]
    _, memory = keeping.json("gate", "--head-env", "KEPT_BYTES=65536", "--threshold", 50, status=1)["cases"]
    assert memory["verdict"] == "failed" and "head: host memory grows" in memory["note"]
