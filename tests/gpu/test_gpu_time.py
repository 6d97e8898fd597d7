"""The card's own time, from the simulated CUPTI."""

import pytest

from .simulator import LARGE, SMALL, by_series, last_timed, mlp

KERNELS = """
import os, time
from .driver import *

class Kernels:
    def setup(self):
        use_the_primary_context()
        launch()  # which is no part of the call
        self.kernel = c_void_p()
        ok(cuda.cuModuleGetFunction(byref(self.kernel), None, b"_Z5saxpyIfEviT_PS0_"))

    def time_three(self):
        time.sleep(float(os.environ.get("HOST_SECONDS", 0)))
        for _ in range(3):
            ok(cuda.cuLaunchKernel(self.kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None))
"""
SLOW_KERNELS = {"SIMGPU_KERNEL_US": "1000"}
SLOWER_HOST = "        outputs = self.executor.forward(is_train=True)", "        __import__('time').sleep(0.004)\n        outputs = self.executor.forward(is_train=True)"  # fmt: skip


def verdicts(document):
    return {case["benchmark"].rpartition(".")[2]: case["verdict"] for case in document["cases"]}


def test_it_is_the_known_busy_time_of_mxnet_and_nothing_is_timed_under_tracing(scratch):
    """The two cases share their processes, in which every launch costs 20 ms once CUPTI has started."""
    patterns = "-b", mlp(LARGE, "forward_backward|gpu_time"), "-b", mlp(SMALL, "forward_backward|gpu_time")
    results = scratch.json("run", *patterns, SIMGPU_TRACE_US="20000")["results"]
    _, small, step, busy = results
    kernels = round((small["value"] - 210e6 / 10e12) / 5e-6)
    true = step["flops_per_second"] * step["value"] / 10e12 + kernels * 5e-6
    print(f"{busy['value'] / true:.4f} of the busy time")
    assert busy["value"] == pytest.approx(true, rel=0.02) and busy["processes"] >= 7
    assert all(max(result["samples"]) < 0.05 for result in results)
    assert step["queueing"] == pytest.approx(1 - busy["value"] / step["value"], abs=0.1)


def test_it_is_what_the_simulator_has_logged(scratch):
    step, busy = scratch.json("run", "--quick", "-b", mlp(LARGE, "forward_backward|gpu_time"))["results"]
    record = last_timed(scratch)
    steps = round(record["gemm_flops"] / (step["flops_per_second"] * step["value"]))
    print(f"{busy['value'] / (record['busy_seconds'] / steps):.4f} of the busy time")
    assert busy["value"] == pytest.approx(record["busy_seconds"] / steps, rel=0.02)


def test_bare_cuda_has_it_without_the_setups_kernel_and_whatever_the_host_does(subject):
    subject.add(KERNELS)
    results = by_series_of(subject.json("run", HOST_SECONDS="0.003", **SLOW_KERNELS))
    print(f"{results['gpu_time']['value'] / 0.003:.4f} of the busy time")
    assert results["gpu_time"]["value"] == pytest.approx(0.003, rel=0.02) and results["time_three"]["value"] > 0.006


def test_calls_that_share_a_setup_are_traced_as_they_are_timed(subject):
    """The module stands in for an asv_runner before 0.3, and the first call after a setup launches ten more kernels."""
    older = "import asv_runner.benchmarks.time as it\nit.TimeBenchmark._setup_isolates_timed_calls = False\n"
    lazy = KERNELS.replace("range(3)", "range(3 + vars(self).pop('first', 0))").replace(
        "self.kernel = c", "self.first, self.kernel = 10, c"
    )
    subject.add(f"{older}{lazy}\n    number = 10\n")
    assert by_series_of(subject.json("run", **SLOW_KERNELS))["gpu_time"]["value"] == pytest.approx(0.004, rel=0.02)
    assert by_series_of(subject.json("run", "--quick", **SLOW_KERNELS))["gpu_time"]["value"] == pytest.approx(
        0.013, rel=0.02
    )


def by_series_of(document):
    return {result["benchmark"].rpartition(".")[2]: result for result in document["results"]}


def test_a_slower_host_moves_only_the_step_and_a_slower_kernel_both(scratch):
    flags = "-b", mlp(LARGE, "forward_backward|gpu_time"), "--threshold", 10
    slower_kernels = scratch.json("gate", "--head-env", "SIMGPU_TFLOPS=5", *flags, "--explain", status=1)
    assert verdicts(slower_kernels) == {"forward_backward": "regressed", "gpu_time": "regressed"}
    assert [case["kernels"][0]["name"] for case in slower_kernels["cases"]] == ["simulated_gemm"] * 2
    scratch.edit("bench_models/on_mxnet.py", *SLOWER_HOST)
    assert verdicts(scratch.json("gate", "HEAD", *flags, status=1)) == {"forward_backward": "regressed", "gpu_time": "unchanged"}  # fmt: skip


def test_python_is_not_blamed_for_an_unknown_librarys_kernels(subject):
    subject.add(KERNELS)
    flags = "--head-env", "SIMGPU_KERNEL_US=3000", "--threshold", 10, "--explain"
    step, busy, *_ = subject.json("gate", *flags, status=1, **SLOW_KERNELS)["cases"]
    assert (step["verdict"], busy["verdict"], busy["ratio"]) == ("regressed", "regressed", pytest.approx(3, rel=0.02))
    assert step["operators"][0]["name"] == "Kernels outside any operator"
    assert step["kernels"] == [{"name": "saxpy<float>", "base": pytest.approx(0.003, rel=0.02), "head": pytest.approx(0.009, rel=0.02), "base_calls": 3, "head_calls": 3}]  # fmt: skip
    shown = subject.mxbench("profile", "-b", "three", SIMGPU_CUPTI="crashes").stdout
    assert "Python and queueing" not in shown and "The kernels are not known: under CUPTI's tracing" in shown


@pytest.mark.parametrize(
    ("habit", "reason"),
    [
        ("refused", "INSUFFICIENT_PRIVILEGES"),
        ("drops", "dropped"),
        ("overlong", "step's own time"),
        ("crashes", "SIGABRT"),
    ],
)
def test_trouble_with_cupti_costs_only_this_figure(scratch, habit, reason):
    results = by_series(
        scratch.json("run", "-b", mlp(LARGE, "forward_backward|gpu_time"), SIMGPU_CUPTI=habit, SIMGPU_TFLOPS="3")
    )
    assert results["gpu_time"]["status"] == "n/a" and reason in results["gpu_time"]["note"]
    assert results["forward_backward"]["processes"] >= 7 and results["forward_backward"]["queueing"] is None


def test_a_head_that_leaves_the_card_does_not_pass(subject):
    subject.add(KERNELS.replace("range(3)", "range(int(os.environ.get('LAUNCHES', 3)))"))
    flags = "gate", "--head-env", "LAUNCHES=0", "--threshold", 30
    found = verdicts(subject.json(*flags, status=3, HOST_SECONDS="0.002", **SLOW_KERNELS))
    assert (found["time_three"], found["gpu_time"]) == ("improved", "inconclusive")
    assert "gpu_time" not in verdicts(subject.json(*flags, "--allow-missing", HOST_SECONDS="0.002", **SLOW_KERNELS))


def test_memory_that_cannot_be_read_does_not_pass(scratch):
    flags = "gate", "--head-env", "UNUSED=1", "--threshold", 30, "-b", mlp(LARGE, "gpu_memory|host_memory")
    assert verdicts(scratch.json(*flags, status=3, SIMGPU_NVML="denied"))["gpu_memory"] == "inconclusive"
    assert verdicts(scratch.json(*flags, "--allow-missing", SIMGPU_NVML="denied")) == {"host_memory": "unchanged"}


def test_a_crash_under_tracing_does_not_fail_a_gate(subject):
    subject.add(KERNELS)
    found = subject.json("gate", "--head-env", "UNUSED=1", "--threshold", 30, SIMGPU_CUPTI="crashes", **SLOW_KERNELS)
    assert verdicts(found)["time_three"] == "unchanged" and "SIGABRT" in found["skipped"][0]["note"]


def test_a_statement_is_timed_until_the_card_has_ended(subject, tmp_path):
    setup = "from benchmarks.driver import launch, use_the_primary_context\nuse_the_primary_context()"
    found = subject.json(
        "time", "-s", setup, "launch()", "launch(); launch()", XDG_CACHE_HOME=str(tmp_path), **SLOW_KERNELS
    )
    assert [each["value"] for each in found["results"]] == pytest.approx([0.001, 0.001, 0.002, 0.002], rel=0.1)
    assert found["fastest"] == {"statement": "launch()"}
