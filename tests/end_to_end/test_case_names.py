"""No two cases share a name, and any value can be a parameter."""

import csv
import json

from tests.browsing import rows

COMMAS = """
def track_x(a, b):
    return len(a) * 100 + len(b)
track_x.params, track_x.param_names, track_x.unit = ({}, ["c", "b, c"]), ["a", "b"], "bytes"
"""
ALIKE = """
def track_kind(value):
    return [int, str, tuple].index(type(value)) + 1
track_kind.params, track_kind.param_names = [[1, "1", (1, 2), "(1, 2)"]], ["value"]
"""
STEPS = """
import decimal, enum, functools
import numpy as np
from mxbench.suite import Steps, Suite, grid

class Colour(enum.Enum):
    RED = 1

def double(x, times=2):
    return x * times

VALUES = {}

class Odd(Steps):
    params, param_names, trains, audit = [VALUES], ["x"], False, "off"

    def build(self, x):
        from bench_models.workload import Workload
        (place,) = [place for place, value in enumerate(VALUES) if type(value) is type(x) and value == x]
        return Workload(lambda: {{}}, None, note=f"value {{place}}")
"""
ODD_VALUES = {
    "1": "x=1",
    "'1'": "x='1'",
    "np.float32(0.1)": "x=0.1",
    "np.float32(2)": "x=float32(2.0)",
    "2.0": "x=2.0",
    "np.float16": "x=float16",
    "float('inf')": "x=inf",
    "Colour.RED": "x=Colour.RED",
    "functools.partial(double, times=3)": "x=functools.partial(<function double>, times=3)",
    "lambda: 0": "x=benchmarks.odd.<lambda> (0)",
    "lambda: 1": "x=benchmarks.odd.<lambda> (1)",
    "{'b', 'a', 'c'}": "x={'a', 'b', 'c'}",
}


def dashboard_values(scratch):
    scratch.mxbench("report")
    lines = csv.DictReader((scratch.path / "dashboard/mxbench/results.csv").read_text("utf-8-sig").splitlines())
    return sorted((line["case"].removeprefix("'"), float(line["value"])) for line in lines)


def test_cases_that_read_alike_keep_their_own_numbers(scratch, visit):
    (scratch.path / "benchmarks/b.py").write_text(COMMAS.format(["a, b", "a"]) + ALIKE)
    assert [r["value"] for r in scratch.json("run", "-b", r"^b\.")["results"]] == [401, 404, 101, 104, 1, 2, 3, 2]
    stored = {case: each.value for (name, case), each in scratch.stored().items() if name == "b.track_x"}
    assert stored == {"'a, b', 'c'": 401, "a, b, b, c": 404, "a, c": 101, "'a', 'b, c'": 104}
    assert sorted(value for _, value in dashboard_values(scratch)) == [1, 2, 2, 3, 101, 104, 401, 404]
    page = visit(scratch.path / "dashboard/index.html", view="results", q="track_kind")
    assert sorted(row["Case"] for row in rows(page)) == ["value='(1, 2)'", "value='1'", "value=(1, 2)", "value=1"]


def test_the_gate_judges_each_of_them(scratch):
    (scratch.path / "benchmarks/b.py").write_text(COMMAS.format(["a, b", "a"]))
    cases = scratch.json("gate", "--head-env", "UNUSED=1", "-b", r"^b\.")["cases"]
    assert [case["head"] for case in cases] == [401, 404, 101, 104]
    assert len({case["stored_case"] for case in cases}) == 4


def test_a_series_goes_on_when_a_case_that_reads_alike_is_added(scratch):
    (scratch.path / "benchmarks/b.py").write_text(COMMAS.format(["a, b"]))
    scratch.mxbench("run", "-b", r"^b\.")
    assert set(scratch.stored()) == {("b.track_x", "a, b, c"), ("b.track_x", "a, b, b, c")}
    (scratch.path / "benchmarks/b.py").write_text(COMMAS.format(["a, b", "a"]))
    scratch.commit("Add a case")
    scratch.mxbench("run", "HEAD~2..HEAD", "-b", r"^b\.track_x\('a', 'b, c'\)")
    scratch.mxbench("run", "-b", r"^b\.track_x\('a, b', 'c'\)")
    found = [value for case, value in dashboard_values(scratch) if case == "a, b', 'c'"]
    assert found == [401, 401] and sorted(each.value for each in scratch.stored(scratch.first).values()) == [
        104,
        401,
        404,
    ]


def test_a_stored_row_in_which_a_gap_has_a_cases_name_opens_whole(scratch):
    note = {"params": {"a": "a, b", "b": "c"}, "unit": "bytes"}
    row = [[401, 404, 101, float("nan")], [["'a, b'", "'a'"], ["'c'", "'b, c'"]], "1"]
    data = {
        **{"version": 2, "commit_hash": "a" * 40, "env_name": "e", "date": 0, "python": "3", "requirements": {}},
        **{
            "params": {"machine": "m"},
            "result_columns": ["result", "params", "version"],
            "results": {"b.track_x": row},
        },
        "mxbench": {"format": 1, "cases": {"b.track_x": dict.fromkeys(["a, b, c", "a, b, b, c", "a, c"], note)}},
    }
    (scratch.path / "results/m").mkdir(parents=True)
    (scratch.path / "results/m/aaaaaaaa-e.json").write_text(json.dumps(data))
    assert dashboard_values(scratch) == [("a, b, b, c", 404), ("a, b, c", 401), ("a, c", 101)]


def test_build_gets_the_very_values_that_json_cannot_hold(scratch):
    (scratch.path / "benchmarks/odd.py").write_text(STEPS.format(f"[{', '.join(ODD_VALUES)}]"))
    listed = scratch.mxbench("list", "-b", "^Odd").stdout
    assert [label for label in ODD_VALUES.values() if label not in listed] == []
    results = scratch.json("run", "--quick", "-b", r"^Odd\.forward$")["results"]
    assert [result["note"] for result in results] == [f"value {place}" for place in range(len(ODD_VALUES))]


def test_numpy_parameters_are_stored_also_of_a_suite(scratch):
    benchmark = "suite = Suite('sized', 1, grid(n=np.arange(2, 3), dtype=[np.float32]), workload='toy', trains=False)"
    (scratch.path / "benchmarks/odd.py").write_text(STEPS.format("[np.float32(0.5)]") + benchmark)
    scratch.asv("run", "-a", "rounds=7", "-b", r"^(Odd|sized)\.forward$")
    assert {key: (each.status, each.params) for key, each in scratch.stored().items()} == {
        ("Odd.forward", "x=0.5"): ("ok", {"x": 0.5}),
        ("sized.forward", "n=2 dtype=float32"): ("ok", {"n": 2, "dtype": "float32"}),
    }
