"""`mxbench show`, and removing one case's reading."""

import re

import pytest

from mxbench.store.result_file import ResultFile
from tests.scratch import ONE
from tests.stored import Shared, contents, read_csv

TOYS = "-b", r"^toy\.forward"
SIZES = """
import lib
def track_rate(kind):
    return 100 / lib.COST
track_rate.params, track_rate.param_names, track_rate.unit = ["=a|b", "c"], ["kind"], "images/s"
"""


@pytest.fixture
def shared(tmp_path):
    shared = Shared(tmp_path / "subject")
    shared.write("benchmarks/b.py", SIZES)
    shared.commit("Fast")
    shared.write("lib.py", "COST = 2")
    shared.commit("Slow")
    shared.stock("run", "ALL")
    return shared


@pytest.mark.quick
def test_it_prints_the_table_and_the_json_of_the_run_with_no_benchmark_and_no_git(scratch):
    ran = scratch.mxbench("run", "-b", r"^toy\.").stdout
    (scratch.path / "benchmarks/toy.py").write_text("raise SystemExit")
    before = contents(scratch.path / "results")
    assert scratch.mxbench("show").stdout.split("\n", 1)[1].strip() == ran.strip()
    (scratch.path / ".git").rename(scratch.path / "gone")
    results = scratch.json("show", scratch.first[:7], "-b", ONE, "--csv", "a.csv", "--markdown", "a.md")["results"]
    assert [(each["benchmark"], each["params"], each["commit"]) for each in results] == [("toy.forward", {"n": 1}, scratch.first)]  # fmt: skip
    assert [float(row["value"]) for row in read_csv(scratch.path / "a.csv")] == [results[0]["value"]]
    assert "| step | time |" in (scratch.path / "a.md").read_text() and contents(scratch.path / "results") == before


def test_earlier_conditions_are_shown_by_the_run_and_compared_later(scratch):
    scratch.mxbench("run", *TOYS, TOY_SECONDS="0.01")
    assert "No reading from earlier" in scratch.mxbench("show", "--against", "earlier", status=2).stderr
    ran = scratch.mxbench("run", *TOYS, TOY_SECONDS="0.02", MXNET_USE_FUSION="0").stdout
    assert re.search(r"2\d\.\d ms!? \(was 1\d\.\d ms\)", ran) and "MXNET_USE_FUSION: unset → 0" in ran
    scratch.commit("Not measured")
    found = scratch.json("show", "--against", "earlier")
    assert found["differences"] == ["MXNET_USE_FUSION: unset → 0"] and len(found["results"]) == 2
    assert all(
        c["verdict"] == "regressed" and c["low"] < c["ratio"] == pytest.approx(2, rel=0.2) for c in found["cases"]
    )
    assert "(was" not in scratch.mxbench("show").stdout


def test_stock_asvs_results_are_compared_by_their_direction_and_stay_text(shared):
    found = shared.json("show", "--against", "HEAD~1", "--csv", "a.csv", "--markdown", "a.md")
    assert [(case["params"], case["ratio"], case["verdict"]) for case in found["cases"]] == [({"kind": kind}, 0.5, "regressed") for kind in ("=a|b", "c")]  # fmt: skip
    assert r"` kind==a\|b `" in (shared.path / "a.md").read_text() and len(read_csv(shared.path / "a.csv")) == 2
    assert "does not record the device" in shared.mxbench("show", "--csv", "b.csv").stdout
    assert read_csv(shared.path / "b.csv")[0]["param_kind"] == "'=a|b"


def test_what_is_not_stored_is_refused_by_name(shared):
    shared.commit("Not measured")
    for arguments, message in (
        (["HEAD"], "No results are stored for HEAD"),
        (["nonsense"], "knows no commit"),
        (["--machine", "other"], "Choose from box"),
        (["-b", "nothing"], "leave none"),
        (["--against", "HEAD~1"], "against itself"),
    ):
        assert message in shared.mxbench("show", *arguments, status=2).stderr


@pytest.mark.parametrize(
    "patterns", [["case=kind=c"], ["benchmark=b.track_rate('c')"], ["benchmark=b.*", "case=c", "machine=box"]]
)
def test_asv_rm_removes_one_case_of_one_commit(shared, patterns):
    shared.with_plugin("rm", "-y", f"commit_hash={shared.json('show')['results'][0]['commit'][:8]}", *patterns)
    assert [len(shared.json("show", commit)["results"]) for commit in ("HEAD", "HEAD~1")] == [1, 2]
    assert shared.json("show")["results"][0]["params"] == {"kind": "=a|b"} and "0.50" in shared.stock("compare", "HEAD~1", "HEAD").stdout  # fmt: skip


def test_asv_rm_keeps_the_units_of_the_other_cases_and_the_readings_that_were_replaced(shared, scratch):
    shared.with_plugin("rm", "-y", "case=c")
    assert [each["unit"] for each in shared.json("show")["results"]] == ["images/s"]
    scratch.mxbench("run", "-b", ONE)
    scratch.mxbench("run", "-b", ONE, MXNET_USE_FUSION="0")
    scratch.asv("rm", "-y", "case=n=1")
    (file,) = map(ResultFile.load, scratch.path.glob("results/*/*-*.json"))
    assert not file.measurements and [each.case for each in file.replaced] == ["n=1"]
    scratch.mxbench("report")


def test_asv_rm_removes_nothing_that_it_has_not_understood(shared):
    before = contents(shared.results)
    for pattern in ("kind=c", "b.track_rate('c')", "case=none"):
        shared.with_plugin("rm", "-y", pattern, status=2)
    shared.with_plugin("rm", "-y", "python=2.7")
    assert contents(shared.results) == before
