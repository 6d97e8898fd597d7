"""`mxbench profile` and `gate --explain`."""

import json
import re

import pytest

from mxbench.profile.shares import PYTHON
from scripts import calibrate_functions
from tests.profile.test_profile import by_name
from tests.scratch import ONE

ORDINARY = """
import time
import mxnet as mx

class Hybrid:
    params = [[8]]
    param_names = ["batch"]

    def setup(self, batch):
        self.x = mx.nd.cos(mx.nd.ones((batch, 64)))
        self.net = mx.gluon.nn.HybridSequential()
        self.net.add(mx.gluon.nn.Dense(4096, prefix="large_"), mx.gluon.nn.Dense(2, activation="relu", prefix="small_"))
        self.net.initialize()
        self.net.hybridize()
        self.net(self.x)

    def time_training(self, batch):
        with mx.autograd.record():
            y = self.net(self.x)
        y.backward()

def timeraw_import():
    return "import json"
"""


def test_a_profile_counts_every_operator_and_layer_and_writes_a_trace(scratch):
    patterns = "-b", r"^mlp\.forward_backward\(.*layers=50", "-b", r"^custom\.forward\(.op=log_sum_exp kind=custom"
    mlp, custom = scratch.json("profile", *patterns, "--set", "batch=16", "--trace", "trace.json")["cases"]
    operators, layers = by_name(mlp["operators"]), by_name(mlp["layers"])
    assert mlp["params"]["batch"] == 16 and len(layers) == 51 + 50 + 1 and layers["fullyconnected7"]["calls"] == 2
    assert [operators[name]["calls"] for name in ("FullyConnected", "_backward_Activation")] == [51, 50]
    assert sum(row["seconds"] for row in mlp["operators"]) == pytest.approx(mlp["seconds"])
    assert by_name(custom["operators"])["log_sum_exp (custom)"]["calls"] == 1
    names = {event["name"] for event in json.loads((scratch.path / "trace.json").read_text())["traceEvents"]}
    assert names >= {"step", "FullyConnected", "fullyconnected7: _backward_FullyConnected", "log_sum_exp (custom): exp"}
    assert not scratch.paths()


def test_a_sleep_is_pythons_and_a_crash_costs_only_its_case(scratch):
    slow, crashed = scratch.json("profile", "-b", r"^toy\.", status=1, TOY_SECONDS="0.05", TOY_2="crash")["cases"]
    assert slow["operators"][0]["name"] == PYTHON and slow["operators"][0]["seconds"] >= 0.05 and not slow["layers"]
    assert crashed["status"] == "failed" and "the process ended" in crashed["note"]
    assert "not the measured ones" in scratch.mxbench("profile", "-b", ONE).stdout
    assert "warm steps" in scratch.mxbench("profile", "-b", r"toy\.cold", status=2).stderr


def test_an_ordinary_benchmark_is_profiled_without_its_setup(scratch):
    (scratch.path / "benchmarks/own.py").write_text(ORDINARY)
    hybrid, raw = scratch.json("profile", "-b", r"^own\.")["cases"]
    operators = by_name(hybrid["operators"])
    assert operators["FullyConnected"]["calls"] == 2 and not operators.keys() & {"cos", "ImperativeBulk"}
    assert by_name(hybrid["layers"]).keys() == {"large", "small", "small_relu"}
    assert raw["status"] == "n/a" and "timeraw" in raw["note"]


def test_pytorch_has_its_own_profiler(scratch):
    pytest.importorskip("torch")
    (case,) = scratch.json("profile", "-b", r"^mlp_torch\.forward\(.*layers=50")["cases"]
    assert by_name(case["operators"])["aten::linear"]["calls"] == 51


@pytest.mark.toy_on_mxnet
def test_an_explanation_reaches_the_terminal_and_markdown(scratch):
    flags = "-b", ONE, "--head-env", "TOY_SECONDS=0.03", "--head-env", "MXNET_X=1", "--explain", "--markdown", "gate.md"
    printed = scratch.mxbench("gate", *flags, status=1).stdout
    for text in (printed, (scratch.path / "gate.md").read_text()):
        why = text[text.index("Why toy.forward(n=1) regressed") :]
        assert (
            why.index("MXNET_X: unset → 1") < why.index(PYTHON) < why.index("_mul_scalar") < why.index("not the judged")
        )


@pytest.mark.toy_on_mxnet
def test_a_run_shows_what_bounds_a_step(scratch):
    """The toy's Python either spins or sleeps, and only the first is queueing."""
    asleep = scratch.json("run", "-b", ONE, "--quick", TOY_SECONDS="0.02")["results"][0]
    scratch.edit("bench_models/toy.py", "time.sleep(float", "sum(range(300_000)); (float")
    spinning = scratch.json("run", "-b", ONE, "--quick", "--working-tree")["results"][0]
    assert asleep["queueing"] < 0.1 < spinning["queueing"] <= 1
    assert scratch.json("run", "-b", ONE, "--quick", MXNET_ENGINE_TYPE="NaiveEngine")["results"][0]["queueing"] is None


def test_rates_are_held_against_the_devices_peaks_and_stored_with_them(scratch):
    flags = "-b", r"^operators\.forward\(.op=(FullyConnected|Concat) dtype=float32"
    assert "in a large copy" in scratch.mxbench("run", *flags).stdout
    product, copy = scratch.stored().values()
    assert (list(product.peaks), list(copy.peaks)) == (["flops"], ["bytes"])
    shares = [result["share_of_peak"] for result in scratch.json("run", *flags, "--skip-existing")["results"]]
    assert shares == [product.rate("flops") / product.peaks["flops"], copy.rate("bytes") / copy.peaks["bytes"]]


@pytest.mark.idle
@pytest.mark.parametrize("cause", ["a slower collate function", "an added copy"])
def test_the_python_function_of_a_planted_cause_comes_first(scratch, cause):
    calibrate_functions.add_workload(scratch.path)
    name, old, new = calibrate_functions.CAUSES[cause]
    scratch.edit("bench_models/loop.py", old, new)
    scratch.commit("Plant it")
    flags = "-b", r"^loop\.forward$"
    shown = scratch.mxbench("gate", "HEAD~1", "HEAD", *flags, "--explain", "--store", "--budget", 60, status=1).stdout
    assert re.search(rf"Python function .*\n─+\n{name} \(bench_models/loop.py:\d+\)", shown), shown
    assert f"{name} (bench_models/loop.py:" in (scratch.path / scratch.json("report")["page"]).with_name("mxbench").joinpath("data.js").read_text()  # fmt: skip
    assert any(row["name"].startswith(name) for row in scratch.json("profile", *flags)["cases"][0]["functions"])
