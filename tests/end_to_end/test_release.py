"""What users wrote and stored with the release 19b748e. tests/formats/1 has its files."""

import json
import re
import shutil

import pytest

from scripts.scratch import ROOT, git

FORMAT_1 = ROOT / "tests/formats/1"
# A module with the names that the release made public, and a suite over a built-in workload.
PROGRAM = """
from mxbench.suite import Suite, grid

own = Suite("own", version=1, small=grid(n=[2]), full=grid(n=[3]), workload="mine", arguments={"scale": 2}, trains=False)
moved = Suite("moved", 1, grid(batch=[2], hidden=[4], input=[3], steps=[2]), workload="rnn.symbol")
assert (own.name, own.version, own.small, own.arguments) == ("own", 1, [{"n": 2}], {"scale": 2})
"""
WORKLOAD = """
import mxnet as mx
from .custom_ops import constant, log_sum_exp, spatial_dropout, weighted_logistic_regression
from .on_mxnet import Bound
from .seeded import draw
from .workload import Arrays, Unsupported, Values, Workload

def build(device, dtype="float32", *, n, scale):
    values = {"x": draw("x", (n, 3), dtype)}
    bound = Bound(mx.sym.var("x") * scale, device, values, gradients=[], outputs=["y"])
    return Workload(bound.forward, None, lambda: {"y": values["x"].astype(float) * scale}, values, n)
"""


@pytest.mark.quick
def test_every_released_benchmark_and_case_keeps_its_name_and_version(scratch):
    scratch.asv("run", "-b", "just-discover")
    now = json.loads((scratch.path / "results/benchmarks.json").read_text())
    for name, cases in json.loads((FORMAT_1 / "cases.txt").read_text()).items():
        for series in ("forward", "cold_start", "energy"):
            # Energy now comes from the power readings, and the nodes of sparse_dist have left TCP.
            version = f"{2 if series == 'energy' else 1}.{2 if name == 'sparse_dist' else 1}"
            assert (now[f"{name}.{series}"]["params"], now[f"{name}.{series}"]["version"]) == ([cases], version)


def test_a_program(scratch):
    (scratch.path / "benchmarks/own.py").write_text(PROGRAM)
    (scratch.path / "bench_models/mine.py").write_text(WORKLOAD)
    patterns = "-b", r"^own\.forward\('n=2'\)", "-b", r"^moved\.forward$"
    assert [case["status"] for case in scratch.json("verify", *patterns)["cases"]] == ["ok", "ok"]
    results = scratch.json("run", "--working-tree", "--quick", *patterns)["results"]
    assert [(r["benchmark"], r["status"]) for r in results] == [("own.forward", "ok"), ("moved.forward", "ok")]


def test_a_commit_with_the_released_layout_is_not_available_and_its_series_goes_on(scratch):
    """There each workload lay directly in bench_models."""
    models = scratch.path / "bench_models"
    (models / "__init__.py").write_text("")
    (models / "mlp/problem.py").rename(models / "mlp_problem.py")
    (models / "mlp/executor.py").rename(models / "mlp.py")
    shutil.rmtree(models / "mlp")
    for path in (models / "mlp.py", models / "mlp_problem.py"):
        path.write_text(path.read_text().replace("from ..", "from .").replace(".problem", ".mlp_problem"))
    old = scratch.commit("Lay it out as released")
    git(scratch.path, "checkout", "HEAD~1", "--", "bench_models")
    git(scratch.path, "rm", "-q", "bench_models/mlp.py")
    scratch.commit("Move the workloads")

    (released,) = FORMAT_1.glob("*.json")
    (scratch.path / "results/example").mkdir(parents=True)
    stored = released.read_text().replace(json.loads(released.read_text())["commit_hash"], scratch.first)
    (scratch.path / f"results/example/{scratch.first[:8]}-mxnet-1.9.1.json").write_text(stored)
    scratch.mxbench("run", "HEAD~2..HEAD", "-b", r"^mlp\.forward\('batch=256", "--machine", "example")
    at_old = scratch.stored(old)["mlp.forward", "batch=256 hidden=256 layers=1"]
    assert at_old.status == "n/a" and "cannot import name 'executor'" in at_old.note
    table = scratch.asv("compare", scratch.first, "HEAD").stdout
    assert re.search(r"1\.79.*ms +\| +[\d.±]+[mμ]s +\| +~?[\d.]+ +\| mlp.forward\('batch=256", table)
