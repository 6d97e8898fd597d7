"""The arithmetic under `mxbench profile` and `gate --explain`."""

import itertools
import json
import statistics
from dataclasses import replace

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mxbench.compare.markdown import as_markdown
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


@pytest.mark.slow
@pytest.mark.parametrize("name", CAUSES)
def test_the_planted_cause_comes_first(scratch, name):
    """Far larger than in the calibration, since other tests run beside this one."""
    settings = CAUSES[name].settings.replace("= 64", "= 256").replace("40,", "600,").replace("0.001", "0.03")
    cause = replace(CAUSES[name], settings=settings.replace("32, 1,", "32, 12,"))
    add_workload(scratch.path)
    case = gate(scratch.path, cause, "--budget", "60")
    assert case["verdict"] == "regressed" and cause.is_first_in(case), case


def test_a_layers_name_stays_text_in_markdown():
    row = {"name": "<b>a|b</b> @you", "base": 1.0, "head": 2.0, "base_calls": 1, "head_calls": 1}
    case = {"benchmark": "a.forward", "case": "n=1", "environment": "", "verdict": "regressed", "ratio": 2, "base": 1, "head": 2, "unit": "seconds", "note": None, "operators": [row], "layers": [row], "differences": []}  # fmt: skip
    side = {"label": "x", "gpu": None}
    document = {"cases": [case], "base": side, "head": side, "threshold": 2, "differences": [], "cold_starts": [], "skipped": [], "warnings": []}  # fmt: skip
    assert (
        as_markdown(msgspec.convert(document, GateResult)).count(
            r"| ` <b>a\|b</b> @you ` | 1 | 1 | 1.00 s | 2.00 s | +1.00 s |"
        )
        == 2
    )
