"""`mxbench profile`, `gate --explain`, and the arithmetic under both."""

import itertools
import json
import statistics
from dataclasses import replace

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mxbench.compare import view
from mxbench.compare.results import GateResult
from mxbench.core.errors import Skipped
from mxbench.profile.recording import Recording
from mxbench.profile.shares import PYTHON, of_one, of_two
from mxbench.profile.trace import as_trace
from mxbench.profile.view import slowest
from mxbench.worker.profilers import Span
from mxbench.worker.profilers.torch import STEP, spans_of
from mxbench.worker.profiling import ProfiledStep
from scripts.calibrate_explain import CAUSES, add_workload, gate

from .scratch import ONE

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
SPANS = st.lists(st.builds(lambda n, a, d: Span(n, a, min(100, a + d)), st.sampled_from("abc"), st.integers(0, 99), st.integers(1, 60)))  # fmt: skip


def recording(spans, layers=()):
    whole = Span("step", 0, 100)
    return Recording([ProfiledStep(whole, spans)], [ProfiledStep(whole, list(layers))])


def by_name(rows):
    return {row["name"]: row for row in rows}


@given(SPANS)
def test_time_is_counted_once_where_operators_overlap(spans):
    def covered(chosen):
        return len({moment for span in chosen for moment in range(span.start, span.end)}) / 1e6

    rows = by_name(of_one(recording(spans))["operators"])
    assert rows.pop(PYTHON)["seconds"] == pytest.approx(1e-4 - covered(spans), abs=1e-12)
    assert rows.keys() == {span.name for span in spans}
    for name, row in rows.items():
        own = [span for span in spans if span.name == name]
        assert (row["calls"], row["seconds"]) == (len(own), pytest.approx(covered(own)))


@given(SPANS)
def test_no_track_of_a_trace_has_spans_that_overlap(spans):
    events = [e for e in json.loads(as_trace({"x": recording(spans)}))["traceEvents"] if e["ph"] == "X"]
    assert len(events) == 1 + len(spans)
    for a, b in itertools.combinations(events, 2):
        assert a["tid"] != b["tid"] or a["ts"] + a["dur"] <= b["ts"] or b["ts"] + b["dur"] <= a["ts"]


def test_the_largest_rise_comes_first_and_fused_layers_are_not_held_against_plain_ones():
    base = recording([Span("large", 0, 60), Span("gone", 60, 70)], [Span("op", 0, 60, layer="fused")])
    head = recording([Span("large", 0, 62), Span("new", 62, 82)], [Span("op", 0, 60, layer="plain")])
    found = of_two(base, head, statistics.median)
    assert [row["name"] for row in found["operators"]] == ["new", "large", "gone", PYTHON]
    assert found["operators"][0] == {"name": "new", "base": 0, "head": 2e-5, "base_calls": 0, "head_calls": 1}
    assert found["layers"] == [] and len(of_two(base, base, statistics.median)["layers"]) == 1


def test_the_pauses_that_further_calls_bring_are_their_operators_and_a_sleep_is_not():
    def first_rise(calls, sleep):
        spans = [Span("large", 0, 10), *(Span("tiny", 14 + 5 * i, 15 + 5 * i) for i in range(calls))]
        head = Recording([ProfiledStep(Span("step", 0, spans[-1].end + sleep), spans)])
        base = Recording([ProfiledStep(Span("step", 0, 10), spans[:1])])
        row = of_two(base, head, statistics.median)["operators"][0]
        return row["name"], round((row["head"] - row["base"]) * 1e6)

    assert first_rise(calls=10, sleep=0) == ("tiny", 50)
    assert first_rise(calls=10, sleep=80) == (PYTHON, 80)


def test_a_share_is_of_the_step():
    operators, layers = slowest(
        of_one(recording([Span("a", 0, 80), Span("b", 40, 100)], [Span("a", 0, 10, layer="x")]))
    )
    assert [row["of the step"] for row in (*operators, *layers)] == ["80.0%", "60.0%", "0.0%", "10.0%"]


def test_on_a_card_pytorchs_operators_get_the_time_of_their_kernels():
    def event(category, name, start, length, identity=0, thread=1):
        return {"ph": "X", "cat": category, "name": name, "ts": start, "dur": length, "tid": thread, "args": {"External id": identity}}  # fmt: skip

    host = [
        event("user_annotation", STEP, 0, 900),
        event("cpu_op", "aten::linear", 10, 20, 1),
        event("cpu_op", "aten::addmm", 12, 10, 2),
        event("cpu_op", "autograd::engine::evaluate_function: AddmmBackward0", 40, 30, 3, thread=2),
        event("cpu_op", "aten::mm", 45, 10, 4, thread=2),
    ]
    card = [event("gpu_user_annotation", STEP, 50, 800), event("gpu_memset", "Memset", 50, 5, 2), event("kernel", "sgemm", 60, 300, 2), event("kernel", "sgemm", 400, 450, 4)]  # fmt: skip
    (step,), operators = spans_of(host + card, on_card=True)
    rows = of_one(Recording([ProfiledStep(step, operators)]))["operators"]
    assert [(row["name"], row["calls"], round(row["seconds"] * 1e6)) for row in rows] == [("aten::mm", 1, 450), ("aten::linear", 1, 305), (PYTHON, None, 145)]  # fmt: skip
    assert [span.name for span in spans_of(host, on_card=False)[1]] == ["aten::linear", "aten::mm"]
    with pytest.raises(Skipped, match="saw no kernel"):
        spans_of(host, on_card=True)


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


@pytest.mark.slow
@pytest.mark.parametrize("name", CAUSES)
def test_the_planted_cause_comes_first(scratch, name):
    """Far larger than in the calibration, since other tests run beside this one."""
    settings = CAUSES[name].settings.replace("= 64", "= 256").replace("40,", "600,").replace("0.001", "0.03")
    cause = replace(CAUSES[name], settings=settings.replace("32, 1,", "32, 12,"))
    add_workload(scratch.path)
    case = gate(scratch.path, cause, "--budget", "60")
    assert case["verdict"] == "regressed" and cause.is_first_in(case), case


def test_an_explanation_reaches_the_terminal_and_markdown(scratch):
    flags = "-b", ONE, "--head-env", "TOY_SECONDS=0.03", "--head-env", "MXNET_X=1", "--explain", "--markdown", "gate.md"
    printed = scratch.mxbench("gate", *flags, status=1).stdout
    for text in (printed, (scratch.path / "gate.md").read_text()):
        why = text[text.index("Why toy.forward(n=1) regressed") :]
        assert (
            why.index("MXNET_X: unset → 1") < why.index(PYTHON) < why.index("_mul_scalar") < why.index("not the judged")
        )


def test_a_layers_name_stays_text_in_markdown():
    row = {"name": "<b>a|b</b> @you", "base": 1.0, "head": 2.0, "base_calls": 1, "head_calls": 1}
    case = {"benchmark": "a.forward", "case": "n=1", "environment": "", "verdict": "regressed", "ratio": 2, "base": 1, "head": 2, "unit": "seconds", "note": None, "operators": [row], "layers": [row], "differences": []}  # fmt: skip
    side = {"label": "x", "gpu": None}
    document = {"cases": [case], "base": side, "head": side, "threshold": 2, "differences": [], "cold_starts": [], "skipped": [], "warnings": []}  # fmt: skip
    assert (
        view.markdown(msgspec.convert(document, GateResult)).count(
            r"| ` <b>a\|b</b> @you ` | 1 | 1 | 1.00 s | 2.00 s | +1.00 s |"
        )
        == 2
    )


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
