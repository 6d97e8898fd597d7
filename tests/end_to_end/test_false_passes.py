"""Broken workloads that `run`, `verify` and the gate must not pass, and sound ones that they must."""

import shutil

import pytest

from mxbench.core.benchmark import Case
from mxbench.sampling.verify import verify
from mxbench.selection.discovery import load_benchmarks
from mxbench.subject.code import Code
from mxbench.subject.project import Project
from scripts.scratch import ROOT
from tests.scratch import ONE, edit

pytestmark = pytest.mark.toy_alone

# Each case has one flaw, which is there only where BROKEN is set.
FLAWED = """
import collections, os, time
import mxnet as mx, numpy as np
from .workload import Unsupported, Workload

def build(device, dtype="float32", *, flaw):
    if not os.environ.get("BROKEN") and not flaw.startswith(("is_", "random")):
        flaw = "none"
    if flaw == "lost_case" or (flaw == "lost_float64" and dtype == "float64"):
        raise Unsupported("it is gone")
    if flaw == "float64_crashes" and dtype == "float64":
        os.abort()
    start = np.arange(1, 5, dtype=dtype) + (flaw == "other_inputs")
    x, calls, cache = mx.nd.array(start, dtype=dtype), collections.Counter(), {}
    weight, state = x.copy(), mx.nd.zeros(3)

    def step(name):
        calls[name] += 1
        time.sleep(0.002)
        wrong = {
            "nan": np.nan,
            "late": 1.5 if calls[name] > 4 else 1,
            "other_inputs": 0,
            "random": 0 if os.environ.get("BROKEN") else 1,
        }
        arrays = {"y": x * 2 * wrong.get(flaw, 1)}
        if name == "forward_backward":
            factors = {"zero_gradient": 0, "looser_flags": 1.01}
            arrays["d_x"] = x * 3 * (factors.get(flaw, 1) if dtype == "float32" else 1)
        if flaw == "cached":
            arrays = cache.setdefault(name, arrays)
        if flaw == "cached_gradient" and "d_x" in arrays:
            arrays["d_x"] = cache.setdefault(name, arrays["d_x"])
        if flaw == "late_beside_a_counter":
            arrays = {"y": x * (2 if calls[name] <= 4 else 0), "calls": mx.nd.full(1, calls[name])}
        if flaw == "stops_training" and calls[name] <= 4:
            weight[:] += 1
        if flaw == "is_training_slowly":
            arrays = {"y": mx.nd.elemwise_add(weight, x * 5e-5, out=weight) * 1}
        if flaw == "is_aliasing":
            arrays.update(view=x.reshape(2, 2), state=state)
        if flaw == "is_in_place":
            arrays = {"x": mx.nd.relu(x, out=x), "clipped": mx.nd.clip(weight, 0, 2, out=weight)}
        if flaw == "is_training":
            arrays = {"weight": mx.nd.elemwise_add(weight, x, out=weight), "best": weight.argmax(0), "x": x}
        return {} if flaw in ("nothing", "stops_training") else arrays

    return Workload(
        lambda: step("forward"),
        None if flaw == "lost_backward" else lambda: step("forward_backward"),
        lambda: {"y": 2.0 * start, "d_x": 3.0 * start},
        {"x": start, "state": np.zeros(3)},
        unpack=(lambda _: {"weight": weight.asnumpy()}) if flaw == "stops_training" else None,
        gradients_need_float64=flaw == "looser_flags" or os.environ.get("DEEP") == "1",
        deterministic=flaw not in ("undeclared", "random"),
    )
"""
STEP_FLAWS = {
    "cached": "without computing it",
    "cached_gradient": "d_x without computing it",
    "nothing": "returns no array",
    "nan": "NaN in y",
    "late": "another later",
    "late_beside_a_counter": "another later",
    "stops_training": "no longer does",
}
SOUND = "none", "is_training", "is_training_slowly", "is_aliasing", "is_in_place"
LENIENT = "--threshold", 1000


def add_flawed(scratch, *flaws):
    (scratch.path / "bench_models/flawed.py").write_text(FLAWED)
    benchmark = f"from mxbench.suite import Suite, grid\nsuite = Suite('flawed', 1, grid(flaw={list(flaws)}))"
    (scratch.path / "benchmarks/flawed.py").write_text(benchmark)
    scratch.commit("Add flaws")


def by_flaw(entries):
    return {entry["params"]["flaw"]: entry for entry in entries}


def gate(scratch, *flags, status=1, **environ):
    flags = "-b", "flawed.forward_backward", "--head-env", "BROKEN=1", *LENIENT, *flags
    return by_flaw(scratch.json("gate", *flags, status=status, **environ)["cases"])


def test_run_gives_no_number_for_a_step_that_does_not_do_its_work(scratch):
    add_flawed(scratch, *SOUND, *STEP_FLAWS)
    results = by_flaw(scratch.json("run", "-b", "flawed.forward_backward", status=1, BROKEN="1")["results"])
    assert [results[kind]["note"] or results[kind]["status"] for kind in SOUND] == ["ok"] * len(SOUND)
    for flaw, message in STEP_FLAWS.items():
        assert (results[flaw]["status"], results[flaw]["value"]) == ("failed", None) and message in results[flaw][
            "note"
        ]


def test_verify_fails_them_and_a_lost_backward_pass(scratch):
    add_flawed(scratch, "none", "lost_backward", "zero_gradient", *STEP_FLAWS)
    cases = by_flaw(scratch.json("verify", "-b", "flawed", status=1, BROKEN="1", DEEP="1")["cases"])
    assert cases.pop("none")["status"] == "ok" and {case["status"] for case in cases.values()} == {"failed"}
    assert "no backward pass" in cases["lost_backward"]["note"] and "another later" in cases["late"]["note"]


@pytest.mark.parametrize("flags", [(), ("--ignore-outputs",)], ids=str)
def test_the_gate_fails_them(scratch, flags):
    add_flawed(scratch, "none", *STEP_FLAWS)
    cases = gate(scratch, *flags)
    assert cases.pop("none")["verdict"] == "unchanged"
    assert all(case["verdict"] == "failed" and "head" in case["note"] for case in cases.values())


def test_a_head_cannot_escape_the_comparison_of_outputs(scratch):
    flaws = {
        "zero_gradient": "1.0e+00 of its norm",
        "float64_crashes": "float64",
        "lost_float64": "float64",
        "undeclared": "deterministic=False",
        "other_inputs": "the base agrees with its reference",
        "random": "the base agrees with its reference",
    }
    add_flawed(scratch, *flaws)
    cases = gate(scratch, DEEP="1")
    for flaw, message in flaws.items():
        assert cases[flaw]["verdict"] == "failed" and message in cases[flaw]["note"], flaw


def test_the_base_decides_how_close_the_gradients_must_be(scratch):
    add_flawed(scratch, "looser_flags")
    assert "d_x is off by 1.0e-02 in float32" in gate(scratch)["looser_flags"]["note"]


@pytest.mark.parametrize("flags", [(), ("--ignore-outputs",)], ids=str)
def test_a_head_that_lost_a_case_or_its_backward_pass(scratch, flags):
    add_flawed(scratch, "none", "lost_case", "lost_backward")
    cases = gate(scratch, *flags)
    assert [case["verdict"] for case in cases.values()] == ["unchanged", "failed", "failed"]
    assert "--allow-missing" in cases["lost_case"]["note"] and "no backward pass" in cases["lost_backward"]["note"]
    flags = "-b", r"flawed\.forward", "--head-env", "BROKEN=1", "--allow-missing", *LENIENT, *flags
    document = scratch.json("gate", *flags)
    assert (len(document["cases"]), len(document["skipped"])) == (3, 3)
    assert by_flaw(document["cases"])["lost_backward"]["benchmark"] == "flawed.forward"


@pytest.mark.parametrize("lost", ["module", "argument"])
def test_a_head_that_lost_a_module_or_an_argument(scratch, lost):
    add_flawed(scratch, "none")
    if lost == "module":
        (scratch.path / "bench_models/toy.py").unlink()
    else:
        scratch.edit("bench_models/toy.py", "*, n):", "*, m=1):")
    both = "-b", ONE, "-b", r"flawed\.forward$"
    flawed, toy = scratch.json("gate", "HEAD", *both, *LENIENT, status=1)["cases"]
    assert (flawed["verdict"], toy["verdict"]) == ("unchanged", "failed") and "head: this commit" in toy["note"]
    assert [case["status"] for case in scratch.json("verify", *both, status=1)["cases"]] == ["ok", "failed"]


def test_what_neither_side_has_is_not_lost(scratch):
    add_flawed(scratch, "none", "lost_case")
    assert list(gate(scratch, status=0, BROKEN="1")) == ["none"]


def test_a_pattern_that_matches_nothing_is_named(scratch):
    for command, status in (("list", 0), ("run", 0), ("verify", 2), ("gate HEAD", 2)):
        assert "matches 'tpyo'" in scratch.mxbench(*command.split(), "-b", ONE, "-b", "tpyo", status=status).stderr
    assert (
        "'cold_start' matches none" in scratch.mxbench("gate", "HEAD", "-b", ONE, "-b", "cold_start", status=2).stderr
    )


SUITES = {benchmark.name: benchmark for benchmark in load_benchmarks(Project(ROOT))}
DEEP = {
    "mlp": {"batch": 64, "hidden": 128, "layers": 50},
    "rnn_fused": {"batch": 16, "hidden": 64, "input": 64, "steps": 50, "cell": "relu"},
    "style_generator": {"batch": 1, "scales": 2},
}


@pytest.mark.parametrize("factor", [0, -1, 1.1, 0.9])
@pytest.mark.parametrize("name", DEEP)
def test_gradients_that_are_wrong_in_float32_alone(launcher, tmp_path, name, factor):
    models = shutil.copytree(ROOT / "bench_models", tmp_path / "models", ignore=shutil.ignore_patterns("__pycache__"))
    scaled = f"**{{n: g * ({factor} if g.dtype.__name__ == 'float32' else 1) for n, g in self.gradients.items()}})"
    edit(models / "on_mxnet.py", "**self.gradients)", scaled)
    verdict = verify(launcher, Case(SUITES[name], DEEP[name]), Code(models))
    assert verdict.status == "failed" and verdict.worst.error == pytest.approx(abs(factor - 1), abs=0.02)
