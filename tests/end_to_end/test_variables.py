"""An ordinary benchmark has the variables that asv would give it, and no variable of the matrix is lost."""

import json
import os

import pytest

from tests.scratch import ONE

SEEN = """
import os
def track_variable(name):
    return float(os.environ.get(name, -1))
track_variable.params = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "PYTHONHASHSEED", "DMLC_NUM_WORKER"]
track_variable.param_names = ["name"]
track_variable.higher_is_better = False
"""


@pytest.fixture(autouse=True)
def no_settings(monkeypatch, scratch):
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "PYTHONHASHSEED"):
        monkeypatch.delenv(name, raising=False)
    (scratch.path / "benchmarks/plain.py").write_text(SEEN)


def set_matrix(scratch, **variables):
    path = scratch.path / "asv.conf.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), "matrix": {"env_nobuild": variables}}))


def test_an_ordinary_benchmark_keeps_its_threads_and_they_are_recorded(scratch):
    *ordinary, steps = scratch.json("run", "--quick", "-b", "^plain", "-b", ONE)["results"][::-1]
    cores = str(len(os.sched_getaffinity(0)))
    assert [result["value"] for result in ordinary] == [-1] * 5 and steps["facts"]["threads"] == "1"
    assert (ordinary[0]["facts"]["threads"], ordinary[0]["facts"]["cores"]) == (cores, cores)

    scratch.wrapper = "taskset", "-c", str(min(os.sched_getaffinity(0)))
    (result,) = scratch.json("run", "--quick", "-b", "^plain.*OMP", OMP_NUM_THREADS="3", NUMBA_NUM_THREADS="5")[
        "results"
    ]
    facts = result["facts"]
    assert (result["value"], facts["threads"], facts["cores"], facts["NUMBA_NUM_THREADS"]) == (3, "3", "1", "5")


def test_one_thread_for_one_side_of_a_gate_is_a_difference(scratch):
    document = scratch.json("gate", "-b", "^plain.*OMP", "--head-env", "OMP_NUM_THREADS=1", status=1)
    assert [case["verdict"] for case in document["cases"]] == ["regressed"]


def test_a_forkserver_is_recorded_since_it_costs_mxnet_its_threads(scratch):
    (result,) = scratch.json("run", "--quick", "-b", "^plain.*OMP")["results"]
    scratch.edit("asv.conf.json", '"version"', '"launch_method": "forkserver", "version"')
    (forked,) = scratch.json("run", "--quick", "-b", "^plain.*OMP")["results"]
    assert forked["value"] == -1 and forked["facts"] == {**result["facts"], "launch_method": "forkserver"}


def test_the_matrixs_dmlc_variables_reach_both_kinds(scratch):
    set_matrix(scratch, DMLC_NUM_WORKER=["4"])
    scratch.edit("bench_models/toy.py", "    fault = ", "    assert os.environ['DMLC_NUM_WORKER'] == '4'\n    fault = ")
    results = scratch.json("run", "--quick", "--working-tree", "-b", "^plain.*DMLC", "-b", ONE)["results"]
    assert [result["status"] for result in results] == ["ok", "ok"] and results[1]["value"] == 4


@pytest.mark.parametrize(
    ("name", "value"),
    [("DMLC_ROLE", "server"), ("CUDA_VISIBLE_DEVICES", "1"), ("MXBENCH_DEVICE", "gpu"), ("MXBENCH_SIZE", "full")],
)
def test_a_variable_of_the_matrix_that_cannot_have_its_effect_is_refused(scratch, name, value):
    set_matrix(scratch, **{name: [value]})
    assert name in scratch.mxbench("run", "--quick", "-b", "^plain", "--device", "cpu", status=2).stderr
