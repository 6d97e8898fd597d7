"""--set, and a suite whose cases come from the framework under test."""

import json

import pytest

from tests.scratch import ONE

ORDINARY = """
import math

class Sizes:
    params = [[10, 20], [math.sin, "1"]]
    param_names = ["n", "function"]

    def track_n(self, n, function):
        return n if function == "1" else -n
"""
# Stands for a build that lacks one operator, computes another wrongly, and crashes in a third.
BROKEN_BUILD = """
import os, signal
_registered, _build = registered, build

def registered():
    return {name: trains for name, trains in _registered().items() if name != "sin" or "BROKEN" not in os.environ}

def build(device, dtype="float32", *, op, side):
    import dataclasses
    from ..workload import Unsupported
    workload = _build(device, dtype, op=op, side=side)
    if "BROKEN" in os.environ and op == "sin":
        raise Unsupported("this MXNet has no sin")
    if "BROKEN" in os.environ and op == "tan":
        os.kill(os.getpid(), signal.SIGSEGV)
    if "BROKEN" in os.environ and op == "cos":
        return dataclasses.replace(workload, forward=lambda: {k: v * 1.01 for k, v in workload.forward().items()})
    return workload
"""


def test_every_command_takes_it_and_nothing_is_stored(scratch):
    chosen = "-b", r"^mlp\.forward\(.*layers=1", "--set", "batch=3,5", "--set", "hidden=7", "--set", "dtype=float64"
    expected = [{"batch": batch, "hidden": 7, "layers": 1, "dtype": "float64"} for batch in (3, 5)]
    assert [each["params"] for each in scratch.json("list", *chosen)["benchmarks"]] == expected
    results = scratch.json("run", *chosen)["results"]
    assert [round(each["samples_per_second"] * each["value"]) for each in results] == [3, 5]
    verified = scratch.json("verify", *chosen)["cases"]
    assert [(each["params"], each["tolerance"]) for each in verified] == [(params, 1e-5) for params in expected]
    gated = scratch.json("gate", "HEAD", *chosen, "--threshold", "500", status=None)["cases"]
    assert [(each["params"], each["outputs"]) for each in gated] == [(params, "match") for params in expected]
    assert not (scratch.path / "results").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("run", "-b", "^mlp", "--set", "batch=8,2000000000"), "batch=2000000000 hidden=256 layers=1) needs at least"),
        (("list", "-b", "^rnn_symbol", "--set", "hidden=9000000"), "needs at least"),
        (("run", "-b", ONE, "--set", "n=5", "--skip-existing"), "not stored"),
        (("gate", "HEAD~1", "HEAD", "--set", "n=5", "--store"), "not stored"),
        (("list", "-b", "all_operators", "--set", "op=relu,Concat"), "that `mxbench list` shows, such as concat"),
        (("verify", "-b", "^custom", "--set", "p=0.3"), "has the parameter 'p'"),
        (("run", "-b", "^sparse_train.*sgd kvstore=none", "--set", "features=10"), "at least 16 features"),
        (("run", "--set", "n"), "NAME=VALUE"),
        (("run", "--set", "n=1,,2"), "NAME=VALUE"),
    ],
)
def test_refusals(scratch, arguments, message):
    assert message in scratch.mxbench(*arguments, status=2).stderr


def test_a_training_step_that_changes_few_weights_passes_the_audit(scratch):
    assert "1 right" in scratch.mxbench("verify", "-b", "^sparse_train.*adam kvstore=none", "--set", "batch=1").stdout


def test_an_ordinary_benchmark_takes_new_numbers_and_its_own_objects(scratch):
    (scratch.path / "benchmarks/own.py").write_text(ORDINARY)
    results = scratch.json("run", "-b", r"^own\.", "--set", "n=7,20")["results"]
    assert sorted(result["value"] for result in results) == [-20, -7, 7, 20]
    assert [r["value"] for r in scratch.json("run", "-b", r"^own\.", "--set", "function=1")["results"]] == [10, 20]
    assert (
        "one of <built-in function sin>, 1"
        in scratch.mxbench("run", "-b", "^own", "--set", "function=cos", status=2).stderr
    )


def test_all_operators_runs_only_where_its_name_is_spelt(scratch):
    def benchmarks(*flags):
        return {each["benchmark"].split(".")[0] for each in scratch.json("list", *flags)["benchmarks"]}

    assert "all_operators" not in benchmarks() | benchmarks("-b", "forward") and benchmarks("-b", "operators") == {
        "operators"
    }
    assert "spell that name" in scratch.mxbench("list", "-b", "all_op", status=2).stderr
    listed = scratch.json("list", "-b", r"all_operators\.forward")["benchmarks"]
    forward, both = ({e["params"]["op"] for e in listed if e["benchmark"].endswith(s)} for s in ("forward", "backward"))
    assert len(forward) >= 220 and {"relu", "dot"} < both < forward and "argmax" in forward - both


def test_its_results_are_stored_for_asv(scratch):
    scratch.asv("run", "-b", r"all_operators\.forward.*op=(relu|argmax) ")
    scratch.mxbench("run", "-b", ONE)
    assert len([each for each in scratch.stored().values() if each.suite == "all_operators" and each.value]) == 3
    listed = json.loads((scratch.path / "results/benchmarks.json").read_text())
    assert "'op=argmax side=128'" in listed["all_operators.forward"]["params"][0]
    assert "op=relu" in scratch.asv("show", "HEAD").stdout


def test_a_gate_fails_on_a_lost_a_changed_and_a_crashing_operator_and_goes_on(scratch):
    with (scratch.path / "bench_models/all_operators/__init__.py").open("a") as file:
        file.write(BROKEN_BUILD)
    flags = "-b", r"all_operators\.forward\(.op=(sin|cos|tan|tanh) ", "--head-env", "BROKEN=1", "--threshold", "500"
    found = {case["params"]["op"]: case for case in scratch.json("gate", *flags, status=1)["cases"]}
    assert [found[op]["verdict"] == "failed" for op in ("sin", "cos", "tan", "tanh")] == [True, True, True, False]
    assert "the base runs it" in found["sin"]["note"] and "the process ended" in found["tan"]["note"]
    assert (found["cos"]["outputs"], found["tanh"]["outputs"]) == ("mismatch", "match")


def test_a_change_to_params_shows_at_either_size(scratch):
    scratch.edit("benchmarks/mlp.py", "[1, 50])", "[1, 7, 50])")
    small, full = (scratch.mxbench("list", "-b", r"^mlp\.", "--size", size) for size in ("small", "full"))
    assert "35 more cases" in small.stderr and full.stdout.count("layers=7") == 12 and not full.stderr
