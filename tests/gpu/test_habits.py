"""What real cards and machines do as a matter of course: clocks, power, the cache, desktops and drivers."""

import pytest

from .simulator import CONTEXT, LARGE, MIB, SMALL, by_series, card_warnings, mlp

BOUND_BY_THE_CARD = {"SIMGPU_TFLOPS": "2"}
STEP = "-b", mlp(LARGE, "forward_backward")
ONE_KERNEL = """
from .driver import *

class Kernel:
    number = 20

    def setup(self):
        use_the_primary_context()

    def time_one(self):
        launch()
"""


def test_the_power_cap_is_recorded_and_spoils_nothing(scratch):
    (step,) = scratch.json("run", *STEP, SIMGPU_THROTTLE="4", SIMGPU_CLOCK_MHZ="1200", SIMGPU_LOCKED="1")["results"]
    assert not card_warnings([step]) and step["share_of_peak"] > 0.5
    assert [step[key] for key in ("sm_clock", "memory_clock", "power_capped", "clock_locked")] == [
        1200,
        1215,
        True,
        True,
    ]
    (stored,) = scratch.stored().values()
    assert stored.clocks.sm == 1200 and not stored.is_disturbed


def test_samples_at_half_the_clock_are_taken_again(scratch):
    slow = {"SIMGPU_TFLOPS": "0.5"}  # a busy host adds 0.3 ms to a step, which must be far less than 2% of it
    (calm,) = scratch.json("run", *STEP, **slow)["results"]
    (step,) = scratch.json("run", *STEP, SIMGPU_HALF_CLOCK="3", **slow)["results"]
    print(f"{step['value'] / calm['value']:.4f} of the undisturbed time")
    assert step["value"] == pytest.approx(calm["value"], rel=0.02)
    assert max(step["samples"]) < 1.5 * calm["value"] and step["sm_clock"] == 1410 and step["processes"] >= 7
    assert not step["clock_locked"]


def test_a_difference_in_the_clock_is_said(scratch):
    (case,) = scratch.json("gate", "--head-env", "SIMGPU_CLOCK_MHZ=705", *STEP, status=1)["cases"]
    assert "SM clock: 1410 → 705 MHz" in case["note"] and (case["base_sm_clock"], case["head_sm_clock"]) == (1410, 705)
    scratch.asv("run", *STEP)
    second = scratch.commit("Change nothing")
    scratch.asv("run", *STEP, SIMGPU_CLOCK_MHZ="705")
    assert "SM clock: 1410 → 705 MHz" in scratch.asv("compare", scratch.first, second).stdout


@pytest.mark.parametrize(
    "environ",
    [
        {"SIMGPU_COUNTER_LOSS_MS": "10"},
        {"SIMGPU_CAPABILITY": "86", "SIMGPU_DRIVER": "525"},
        {"SIMGPU_CAPABILITY": "61"},
    ],
    ids=["a counter that loses energy", "only the mean of a second", "no counter"],
)
def test_energy_is_the_true_power_times_the_time(scratch, environ):
    step, energy = scratch.json("run", "-b", mlp(LARGE, "forward_backward|energy"), **BOUND_BY_THE_CARD, **environ)[
        "results"
    ]
    print(f"{energy['value'] / step['value'] / 200:.4f} of the true energy")
    assert energy["value"] == pytest.approx(200 * step["value"], rel=0.05) and len(energy["samples"]) >= 7


def test_energy_that_the_counter_contradicts_is_not_given(scratch):
    (energy,) = scratch.json("run", "--quick", "-b", mlp(SMALL, "energy"), "-b", mlp(SMALL, "forward"), SIMGPU_COUNTER_GAIN="0.5")["results"][1:]  # fmt: skip
    assert energy["status"] == "n/a" and "power readings give 200 W" in energy["note"]


def test_asv_compare_does_not_flag_the_energy_of_equal_commits(scratch):
    second = scratch.commit("Change the docs")
    scratch.asv("run", f"{scratch.before_toy}..{second}", "-b", mlp(LARGE, "energy"), **BOUND_BY_THE_CARD)
    (row,) = (line for line in scratch.asv("compare", scratch.first, second).stdout.splitlines() if "energy" in line)
    assert row.split("|")[1].strip() == "" and "±" in row


def test_a_cold_cache_is_overwritten_outside_the_timing_and_is_a_condition(scratch):
    flags, dear_misses = ("-b", mlp(LARGE, "forward_backward|gpu_time|gpu_memory|energy")), {"SIMGPU_MISS_US": "5000"}
    warm, cold = (by_series(scratch.json("run", *flags, "--cache", cache, **dear_misses)) for cache in ("warm", "cold"))
    assert cold["gpu_time"]["value"] - warm["gpu_time"]["value"] == pytest.approx(0.005, abs=2e-5)  # a fill takes 57 µs
    assert cold["forward_backward"]["value"] > warm["forward_backward"]["value"] + 0.003
    assert cold["gpu_memory"]["value"] == warm["gpu_memory"]["value"]
    assert warm["energy"]["value"] and cold["energy"]["status"] == "n/a"
    assert cold["gpu_time"]["facts"] == {**warm["gpu_time"]["facts"], "cache": "cold"}
    assert (
        "the device is the CPU" in scratch.mxbench("run", *flags, "--cache", "cold", "--device", "cpu", status=2).stderr
    )


def test_an_ordinary_benchmark_meets_a_cold_cache_in_every_call(subject):
    subject.add(ONE_KERNEL)
    step, busy, *_ = subject.json("run", "--quick", "--cache", "cold", SIMGPU_MISS_US="5000")["results"]
    assert step["value"] > 0.005 and busy["value"] == pytest.approx(0.005005, rel=0.005)


def test_a_rate_beyond_the_cards_memory_is_said_to_come_from_the_cache(scratch):
    scratch.edit("bench_models/toy.py", "forward_flops=n", "forward_bytes=10**(6 * n)")
    scratch.commit("Count bytes")
    shown = scratch.mxbench("run", "--quick", "--size", "small", "-b", r"toy\.forward").stdout
    assert [line.partition(":")[0] for line in shown.splitlines() if "came from the cache" in line] == ["toy(n=2)"]


@pytest.mark.parametrize(
    ("environ", "named"),
    [({"SIMGPU_DESKTOP": "1", "SIMGPU_DRIVER": "535"}, "display"), ({"SIMGPU_DESKTOP": "1", "SIMGPU_NVML": "wsl"}, "display"), ({"SIMGPU_MPS": "1"}, "MPS")],
    ids=str,
)  # fmt: skip
def test_an_idle_desktop_and_mps_are_named_and_are_no_neighbours(scratch, environ, named):
    results = by_series(scratch.json("run", "--quick", "-b", mlp(SMALL), **environ))
    assert not card_warnings(results.values()) and results["energy"]["status"] == "ok"
    assert results["gpu_memory"]["value"] == CONTEXT + 4 * MIB
    assert named in scratch.mxbench("doctor", **environ).stdout


def test_the_second_process_is_read_under_driver_535(scratch):
    (memory,) = scratch.json("run", "-b", mlp(SMALL, "gpu_memory"), SIMGPU_DRIVER="535", SIMGPU_NEIGHBOUR_MIB="500")[
        "results"
    ]
    assert (memory["value"], memory["note"]) == (CONTEXT + 4 * MIB, None)


def test_an_idle_process_that_begins_to_work_is_a_neighbour(scratch):
    (step,) = scratch.json("run", "--quick", *STEP, SIMGPU_DESKTOP="2")["results"]
    assert any("Another process" in warning for warning in step["warnings"])


def test_a_laptops_moving_power_limit_retires_nothing(scratch):
    runs = [scratch.mxbench("run", "-b", mlp(SMALL, "gpu_memory"), SIMGPU_LAPTOP="1") for _ in range(2)]
    assert "replaced" not in runs[1].stderr and "power_limit" not in next(iter(scratch.stored().values())).facts


def test_doctor_runs_a_convolution_and_says_how_to_lock_the_clock(scratch):
    assert "nvidia-smi -i 1 --lock-gpu-clocks" in scratch.mxbench("doctor").stdout  # NVML's number, and not CUDA's
    assert "A convolution does not run" in scratch.mxbench("doctor", status=2, SIMGPU_BROKEN_CUDNN="1").stdout


def test_a_small_case_cannot_double_its_memory_unseen_and_autotuning_is_off(scratch):
    spare = "    bound.spare = mx.nd.ones(2**20 * (__import__('os').environ['MXNET_CUDNN_AUTOTUNE_DEFAULT'] == '0'), mx.gpu())\n"
    scratch.edit("bench_models/mlp/executor.py", "    return mlp.workload", f"{spare}    return mlp.workload")
    (memory,) = scratch.json("gate", "HEAD", "-b", mlp(SMALL, "gpu_memory"), status=1)["cases"]
    assert (memory["verdict"], memory["base"], memory["head"]) == ("regressed", 4 * MIB, 8 * MIB)


def test_the_largest_batch_stops_at_the_cards_memory_on_wsl(scratch):
    symbol = '{"nodes": [{"op": "null", "name": "data", "inputs": []}, {"op": "relu", "name": "r", "inputs": [[0, 0, 0]]}], "arg_nodes": [0], "heads": [[1, 0, 0]], "attrs": {"mxnet_version": ["int", 10901]}}'
    (scratch.path / "m-symbol.json").write_text(symbol)
    flags = "--shape", "data=16,262144", "--batch", "max"  # 2 MiB a sample, with its output
    (limit,) = scratch.json("model", "m", *flags, SIMGPU_NVML="wsl", SIMGPU_MEMORY_MIB="912")["batches"]
    assert 30 <= limit["largest"] <= 50 and "host memory" in limit["note"]
