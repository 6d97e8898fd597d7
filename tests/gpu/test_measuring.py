"""Time, memory and energy, with the real CUDA wheel on a simulated driver that knows the true answers."""

import re
import subprocess
import sys

import pytest

from mxbench.core.benchmark import Case
from mxbench.machine.device import choose_device
from mxbench.sampling.gauges import DEVICE_WIDE
from mxbench.sampling.launcher import Launcher
from mxbench.selection.discovery import load_benchmarks
from mxbench.subject.project import Project
from mxbench.worker import session
from scripts.scratch import ROOT
from tests.scratch import wait_for

from .simulator import CONTEXT, LARGE, LARGEST, MIB, SMALL, Simulated, by_series, card_warnings, last_timed, logged, mlp

SUITES = {benchmark.name: benchmark for benchmark in load_benchmarks(Project(ROOT))}


def test_time_is_the_cards_busy_time_and_leaves_the_cold_start_out(scratch):
    pattern = mlp(LARGEST, "forward_backward|cold_start")
    quick = by_series(scratch.json("run", "-b", pattern, "--quick"))
    scratch.asv("run", "-b", pattern, SIMGPU_COLD_MS="2000")
    record, (step, cold) = last_timed(scratch), scratch.stored().values()
    busy = record["busy_seconds"] / round(record["gemm_flops"] / step.work["flops"])
    print(f"{step.value / busy:.4f} of the busy time")
    assert step.value == pytest.approx(busy, rel=0.1)
    assert step.value == pytest.approx(quick["forward_backward"]["value"], rel=0.05)
    assert cold.value - quick["cold_start"]["value"] == pytest.approx(2, abs=0.3)
    facts = {"framework": "mxnet-cu112 1.9.1", "driver": "550.54.15", "card": "Simulated GPU A", "tf32": "allowed"}
    assert step.facts.items() >= {**facts, "nvidia-cudnn-cu11": "8.9.6.50"}.items()


@pytest.mark.parametrize(
    "environ",
    [
        {},
        {"CUDA_VISIBLE_DEVICES": "1", "SIMGPU_NEIGHBOUR_MIB": "2000"},
        {"MXBENCH_DEVICE": "gpu:1", "SIMGPU_NVML": "container", "SIMGPU_NEIGHBOUR_MIB": "2000"},
        {"SIMGPU_NVML": "wsl"},
        {"SIMGPU_NVML": "zero"},
    ],
    ids=str,
)
def test_memory_is_the_peak_of_that_case_alone(scratch, environ):
    scratch.edit("benchmarks/mlp.py", "small = [(256", "small = [(4096, 2048, 1), (256")  # the large one first
    scratch.asv("run", "-b", mlp(LARGE, "gpu_memory"), "-b", mlp(SMALL, "gpu_memory"), **environ)
    measurements, records = list(scratch.stored().values()), logged(scratch)[-2:]
    assert [measurement.case for measurement in measurements] == [LARGE, SMALL]
    for measurement, record in zip(measurements, records, strict=True):
        print(f"{measurement.value / (record['peak_bytes'] + CONTEXT):.4f} of the true peak")
        assert measurement.value == pytest.approx(record["peak_bytes"] + CONTEXT, rel=0.02)
        assert measurement.note == (DEVICE_WIDE if environ.get("SIMGPU_NVML") in ("wsl", "zero") else "")
        crowded = "SIMGPU_NEIGHBOUR_MIB" in environ
        assert measurement.facts["card"] == record["card"] == f"Simulated GPU {'B' if crowded else 'A'}"
        assert bool(measurement.warnings) == crowded


@pytest.mark.parametrize("mode", ["denied", "broken"])
def test_without_nvml_memory_is_not_available_and_time_still_is(scratch, mode):
    results = by_series(scratch.json("run", "-b", mlp(SMALL, "forward|gpu_memory"), "--quick", SIMGPU_NVML=mode))
    assert results["forward"]["value"] > 0
    assert (results["gpu_memory"]["value"], results["gpu_memory"]["status"]) == (None, "n/a")
    assert "NVML" in results["gpu_memory"]["note"]
    assert re.search("warning +NVML", scratch.mxbench("doctor", SIMGPU_NVML=mode).stdout)


def test_energy_is_power_times_time(scratch):
    """A few long kernels, so that the card bounds the step however busy this machine is."""
    results = by_series(scratch.json("run", "-b", mlp(LARGE), "--quick", SIMGPU_TFLOPS="0.06"))
    assert results["energy"]["value"] == pytest.approx(200 * results["forward_backward"]["value"], rel=0.1)
    assert not card_warnings(results.values())


def test_throttling_and_a_neighbour_are_warned_of_and_recorded(scratch):
    done = scratch.mxbench("run", "-b", mlp(SMALL, "forward|energy"), SIMGPU_THROTTLE="32", SIMGPU_NEIGHBOUR_MIB="500")
    stored = {measurement.series: measurement for measurement in scratch.stored().values()}
    for text in (done.stderr, " ".join(stored["forward"].warnings)):
        assert "its temperature" in text and "nvidia-smi -lgc" in text and "Another process" in text
    assert stored["energy"].status == "n/a"


@pytest.mark.parametrize(
    ("environ", "message"),
    [
        ({"SIMGPU_CAPABILITY": "90"}, "no code for this card"),
        ({"SIMGPU_CARDS": "0", "MXBENCH_DEVICE": "gpu"}, "shows no card"),
        ({"MXBENCH_DEVICE": "gpu:2"}, "There is no card gpu:2"),
    ],
    ids=str,
)
def test_unusable_cards(scratch, environ, message):
    for program in ("mxbench", "asv"):
        assert message in scratch.run(program, "run", "-b", "^mlp\\.", status=2, **environ).stderr
    assert not (scratch.path / "results").exists()


def test_a_cpu_build_is_not_measured_as_a_gpu(scratch):
    assert "built without CUDA" in scratch.mxbench("run", "--python", sys.executable, status=2).stderr


def test_out_of_memory_fails_that_case_alone(scratch):
    patterns = "-b", mlp("batch=512 hidden=2048 layers=50", "forward|gpu_memory"), "-b", mlp(LARGE, "forward")
    *too_large, fits = scratch.json("run", *patterns, status=1, SIMGPU_MEMORY_MIB="1024")["results"]
    assert [(result["value"], result["note"]) for result in too_large] == [(None, "out of GPU memory")] * 2
    assert fits["value"] > 0


def test_each_device_is_a_machine_and_a_card_has_one_user_at_a_time(scratch, tmp_path):
    for device in ("cpu", "gpu:0", "gpu:1"):
        scratch.asv("run", "-b", mlp(SMALL, "cold_start"), MXBENCH_DEVICE=device)
    assert len({path.parent for path in scratch.paths()}) == 3
    other = Simulated(tmp_path / "other")
    first = other.start("mxbench", "run", "-b", r"toy\.cold_start", TOY_2="hang")
    wait_for(other.paths)
    second = scratch.start("mxbench", "run", "-b", mlp(SMALL, "forward"), "--quick")
    assert "holds this card" in second.stderr.readline()
    first.kill()
    second.communicate()
    assert second.returncode == 0


def test_the_gate_judges_memory_and_alternates_on_a_small_card(scratch):
    scratch.edit(
        "bench_models/mlp/executor.py",
        "    return mlp.workload",
        "    bound.spare = mx.nd.ones(2**23, mx.gpu())\n    return mlp.workload",
    )
    flags = "-b", mlp(LARGE, "forward|gpu_memory"), "--threshold", 5, "--budget", 1
    time, memory = scratch.json("gate", "HEAD", *flags, status=1, SIMGPU_MEMORY_MIB="1024")["cases"]
    assert "alternated" in time["note"] and time["verdict"] in ("unchanged", "inconclusive")
    assert (memory["verdict"], memory["head"] - memory["base"]) == ("regressed", 32 * MIB)


def test_the_tuned_rnn_launches_far_fewer_kernels(scratch):
    sizes = {"batch": 64, "hidden": 128, "input": 256, "steps": 30}
    with Launcher(Project(scratch.path), choose_device()) as launcher:

        def kernels(name, steps):
            with launcher.built(Case(SUITES[name], sizes), launcher.use(None)) as worker:
                worker.call(session.sample, step="forward_backward", number=steps)
            return logged(scratch)[-1]["kernels"]

        plain, tuned = ((kernels(name, 11) - kernels(name, 1)) / 10 for name in ("rnn_ndarray", "rnn_tuned"))
    print(f"kernels a step: plain {plain}, tuned {tuned}")
    assert tuned <= 0.3 * plain


def test_the_whole_small_catalogue_and_float16_report_memory(scratch):
    half = (
        r"^rnn_(fused|tuned|floor)\.gpu_memory.*hidden=1024.*float16",
        r"deepbench\.gpu_memory\('batch=16 hidden=1760",
    )
    results = scratch.json("run", "--size", "small", "-b", r"^(?!.*torch|toy|sparse_dist).*\.gpu_memory")["results"]
    results += scratch.json("run", "-b", half[0], "-b", half[1])["results"]
    assert len(results) > 80 and [r for r in results if not (r["value"] or 0) >= CONTEXT] == []


def test_a_checkpoint_and_a_libsvm_file(scratch):
    export = "import mxnet as mx; mx.sym.FullyConnected(mx.sym.var('data'), num_hidden=4096).save('m-symbol.json')"
    subprocess.run([sys.executable, "-c", export], cwd=scratch.path, check=True)
    results = by_series(scratch.json("model", "m", "--shape", "data=8,4096"))
    assert results["forward"]["p99"] > 0 and results["gpu_memory"]["value"] > CONTEXT + 64 * MIB
    assert (
        "needs at least"
        in scratch.mxbench("model", "m", "--shape", "data=1,400000", status=2, SIMGPU_MEMORY_MIB="4096").stderr
    )
    (scratch.path / "rows").write_text("1 1:1\n0 2:1\n")
    assert scratch.json("sparse", "rows", "--epochs", 1)["machine"]["device"] == "gpu"
