"""The cases that --set makes."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mxbench.core.errors import UserError
from mxbench.selection.discovery import load_benchmarks
from mxbench.selection.one_offs import one_offs
from mxbench.selection.patterns import select
from mxbench.subject.project import Project
from scripts.scratch import ROOT

SUITES = load_benchmarks(Project(ROOT))


def cases(pattern, **settings):
    return [job.case for job in one_offs(SUITES, select(SUITES, "small", [pattern]), settings)]


@given(*[st.lists(st.integers(1, 5000), min_size=1, max_size=4)] * 2)
def test_a_sweep_is_every_combination_once(batches, widths):
    found = cases(r"^mlp\.", batch=list(map(str, batches)), hidden=list(map(str, widths)))
    expected = {(batch, hidden, layers) for batch in batches for hidden in widths for layers in (1, 50)}
    assert sorted(tuple(case.params.values()) for case in found) == sorted(expected)


@pytest.mark.parametrize(
    ("pattern", "settings", "message"),
    [
        ("^mlp", {"bacth": ["1"]}, r"'bacth'.*\n.*mlp, mlp_floor, mlp_torch: batch, hidden, layers, dtype"),
        ("^(mlp|yolo|sparse_pull)", {"hidden": ["1"], "outputs": ["1"]}, "all of hidden, outputs"),
        ("^sparse_pull", {"dtype": ["float16"]}, "has the parameter 'dtype'"),
        *(("^mlp", {"batch": [text]}, "whole number from 1 to 2,147,483,647") for text in ("0", "-1", "1.5", "x", "True", "1e3", "9" * 5000)),
        ("^mlp", {"layers": ["1001"]}, "from 1 to 1,000"),
        ("^mlp", {"dtype": ["int8"]}, "one of float16, float32, float64"),
        ("^custom", {"kind": ["bulitin"]}, "one of custom, builtin"),
        ("^mlp", {"batch": list(map(str, range(1, 200)))}, "more than 1,000 cases"),
    ],
)  # fmt: skip
def test_bad_settings(pattern, settings, message):
    with pytest.raises(UserError, match=message):
        cases(pattern, **settings)


def test_suites_that_lack_the_parameter_are_left_out_aloud(capsys):
    assert {case.benchmark.name for case in cases(r"^(mlp|yolo)\.", hidden=["3"])} == {"mlp"}
    assert "yolo" in capsys.readouterr().err


def chosen(patterns, excluded=()):
    return {(job.case.metric(s).name, job.case.label) for job in select(SUITES, "small", patterns, excluded=excluded) for s in job.series}  # fmt: skip


@pytest.mark.parametrize("unwanted", ["batch=256", "256", "forward_backward", "rnn_", r"mlp\.forward$", "layers=1'"])
def test_exclude_and_a_lookahead_leave_out_just_what_the_pattern_would_choose(unwanted):
    rest = chosen([]) - chosen([unwanted])
    assert chosen([], [unwanted]) == chosen([f"^(?!.*{unwanted})"]) == rest and set() < rest < chosen([])
