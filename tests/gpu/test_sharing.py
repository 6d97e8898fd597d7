"""Cases that share a process on the card."""

import contextlib
import statistics
import subprocess
import sys

import pytest

from mxbench.core.benchmark import Case, ModuleBenchmark
from mxbench.machine.device import choose_device
from mxbench.sampling.launcher import Launcher
from mxbench.sampling.sharing import SharedProcess
from mxbench.subject.project import Project
from mxbench.worker import session

from .simulator import CONTEXT, MIB, logged

TOY = r"^toy\.forward$"
FOUR = "small=grid(n=[1, 2]), full=grid(n=[3])", "small=grid(n=[1, 2, 3, 4])"
HELD = """
from mxbench.machine.device import choose_device
from mxbench.machine.nvml import Card
print(*Card(choose_device().gpu).processes().values())
"""
# Each case notes in the module that it has run, where the next case of that process finds it.
AFTER_ANOTHER = """
    seen = globals().setdefault("SEEN", [])
    if seen and n == 2:
        os.kill(os.getpid(), signal.SIGKILL)
    seen.append(n)
    fault = """


def test_memory_is_given_back_and_a_time_does_not_depend_on_the_case_before(scratch, monkeypatch):
    monkeypatch.setenv("SIMGPU_TFLOPS", "1")
    small, large = (
        Case(ModuleBenchmark("mlp", 1, [], workload="mlp.executor"), {"batch": batch, "hidden": 2048})
        for batch in (2048, 16384)
    )
    with Launcher(Project(scratch.path), choose_device()) as launcher, contextlib.closing(SharedProcess()) as process:
        times, held, processes = [], [], set()
        for case in (small, large, small):
            with process.built(launcher, case, launcher.use(None)) as worker:
                worker.call(session.warm_up, "forward_backward")
                times.append(statistics.median(worker.call(session.sample, "forward_backward", count=9)))
            held.append(int(subprocess.check_output([sys.executable, "-c", HELD])))
            processes.add(worker.pid)
    assert len(processes) == 1 and max(held) <= CONTEXT + 8 * MIB
    assert times[2] == pytest.approx(times[0], rel=0.1)


def test_runs_and_gates_open_the_card_for_a_round_and_not_for_a_case(scratch):
    scratch.edit(
        "benchmarks/mlp.py",
        "small = [(256, 256, 1), (512, 512, 1), (64, 128, 50)]",
        "small = [(n, 64, 1) for n in (1, 2, 3, 4)]",
    )
    chosen = "--size", "small", "-b", r"^mlp\.(forward|cold_start)$"
    results = scratch.json("run", *chosen)["results"]
    warm, cold = ([result["processes"] for result in results[first::2]] for first in (0, 1))
    assert min(warm) >= 7 and min(cold) >= 2 and len(logged(scratch)) == 1 + 4 + max(warm) - 1 + 1  # and the peak
    cases = scratch.json("gate", "HEAD", *chosen, "--threshold", 200)["cases"]
    assert len(logged(scratch)) == 1 + 2 + 2 * max(case["pairs"] for case in cases)


def test_a_crash_costs_only_its_case_and_one_after_another_case_costs_none(scratch):
    scratch.edit("benchmarks/toy.py", *FOUR)
    scratch.edit("bench_models/toy.py", "\n    fault = ", AFTER_ANOTHER)
    scratch.commit("Crash after another case")
    results = scratch.json("run", "-b", TOY, status=1, TOY_3="crash")["results"]
    assert [result["status"] for result in results] == ["ok", "ok", "failed", "ok"]
    assert all(result["processes"] >= 7 for result in results if result["value"])
    cases = scratch.json("gate", "--head-env", "TOY_3=crash", "-b", TOY, "--threshold", 200, status=1)["cases"]
    assert [case["verdict"] for case in cases] == ["unchanged", "unchanged", "failed", "unchanged"]


@pytest.mark.parametrize(
    ("change", "is_changed", "declared"),
    [
        ("os.environ['SLOW'] = '1'", "'SLOW' in os.environ", ""),
        ("mx.set_np_shape(True)", "mx.is_np_shape()", ""),
        ("mx.slow = True", "hasattr(mx, 'slow')", ", shares_process=False"),
    ],
)
def test_a_case_that_changes_its_process_does_not_slow_the_next(scratch, change, is_changed, declared):
    scratch.edit("benchmarks/toy.py", "trains=False", f"trains=False{declared}")
    scratch.edit(
        "bench_models/toy.py",
        "\n    fault = ",
        f"\n    if n == 1:\n        {change}\n    assert n == 1 or not ({is_changed}) or open('met', 'w')\n    fault = ",
    )
    scratch.mxbench("run", "--working-tree", "--size", "small", "-b", TOY)
    assert not (scratch.path / "met").exists()
