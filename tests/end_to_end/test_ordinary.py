"""Ordinary asv benchmarks beside the built-in ones, with asv's meaning for each kind and attribute."""

import json
import sys
import sysconfig
import textwrap
from pathlib import Path

import pytest
from asv.results import Results

from tests.scratch import ONE

pytestmark = pytest.mark.toy_alone

KINDS = """
import os, time
from asv_runner.benchmarks.mark import SkipNotImplemented, skip_benchmark, skip_for_params

def log(event):
    with open(os.environ["EVENTS"], "a") as file:
        file.write(event + "\\n")

class Sorting:
    params = ([1, 2], ["a", "1"])
    param_names = ["n", "kind"]
    version = "seven"
    warmup_time, repeat = 0, 2

    def setup(self, n, kind):
        if (n, kind) == (2, "1"):
            raise NotImplementedError
        self.fresh = True

    @skip_for_params([(1, "1")])
    def time_once(self, n, kind):
        assert self.fresh  # setup runs again before every call
        self.fresh = False
        time.sleep(0.003 * n)

class Cached:
    def setup_cache(self):
        log("cache")
        open("made", "w").close()
        return 20
    def teardown(self, cache):
        log("teardown")
    def track_one(self, cache):
        return cache + os.path.exists("made")
    def track_below_zero(self, cache):
        return -cache
    track_below_zero.unit = "<b>points"

def timeraw_import():
    return "time.sleep(0.01)", "import time; time.sleep(0.2)"
timeraw_import.repeat, timeraw_import.warmup_time = 1, 0

def mem_list():
    return [0] * 1000

def peakmem_block():
    b"x" * 200_000_000

def time_hangs():
    time.sleep(60)
time_hangs.timeout = 2

def time_skips_itself():
    raise SkipNotImplemented("not here")

def track_no_number():
    return "text"

@skip_benchmark
def time_never():
    pass
"""


def add(scratch, code):
    (scratch.path / "benchmarks/plain.py").write_text(textwrap.dedent(code))


@pytest.mark.quick
def test_every_kind(scratch, tmp_path):
    add(scratch, KINDS)
    document = scratch.json("run", "-b", "^plain", "-b", ONE, status=1, EVENTS=str(tmp_path / "events"))
    found = {(r["benchmark"].removeprefix("plain."), *r["params"].values()): r for r in document["results"]}
    values = {key: result["value"] for key, result in found.items()}
    assert values["toy.forward", 1] > 0 and ("time_never",) not in found
    assert values["Sorting.time_once", 1, "a"] >= 0.003 and values["Sorting.time_once", 2, "a"] >= 0.006
    assert len(found["Sorting.time_once", 1, "a"]["samples"]) == found["Sorting.time_once", 1, "a"]["processes"] >= 7
    for skipped in (("Sorting.time_once", 1, "1"), ("Sorting.time_once", 2, "1"), ("time_skips_itself",)):
        assert found[skipped]["status"] == "n/a"
    assert (values["Cached.track_one",], values["Cached.track_below_zero",]) == (21, -20)
    assert (tmp_path / "events").read_text().split() == ["cache", "teardown", "teardown"]
    assert 0.01 <= values["timeraw_import",] < 0.2 and 8000 < values["mem_list",] < 9000
    assert 2e8 < values["peakmem_block",] < 3e8
    assert "no answer in 2 s" in found["time_hangs",]["note"] and "not a number" in found["track_no_number",]["note"]

    stock = Results.load(str(scratch.paths()[0]))
    assert stock.benchmark_version["plain.Sorting.time_once"] == "seven"
    assert stock.get_result_value("plain.Sorting.time_once", [["2"], ["'a'"]]) == [values["Sorting.time_once", 2, "a"]]
    scratch.asv("publish")
    scratch.mxbench("report")
    assert '-20.0,"<b>points"' in (scratch.path / "dashboard/mxbench/results.csv").read_text()


def test_a_partial_run_keeps_the_other_combinations(scratch):
    add(scratch, "def track_sum(a, b):\n    return a + b\ntrack_sum.params = [1, 2], [10, 20]")
    scratch.mxbench("run", "-b", r"track_sum\(1, 10")
    scratch.asv("run", "-b", r"track_sum\(2, 20")
    assert {each.case: each.value for each in scratch.stored().values()} == {"1, 10": 11, "2, 20": 22}
    assert "failed" not in scratch.asv("show", "HEAD").stdout


QUEUES = """
import time
import mxnet as mx

class Sleep(mx.operator.CustomOp):
    def forward(self, is_train, req, in_data, out_data, aux):
        time.sleep(0.05)

@mx.operator.register("sleep")
class Properties(mx.operator.CustomOpProp):
    def create_operator(self, *_):
        return Sleep()

def time_forgets_to_wait():
    mx.nd.Custom(mx.nd.ones(1), op_type="sleep")

class Queued:
    def setup(self):
        time_forgets_to_wait()
    def time_nothing(self):
        pass

def timeraw_forgets_to_wait():
    return "time_forgets_to_wait()", f"import runpy; globals().update(runpy.run_path({__file__!r}))"
"""


def test_a_forgotten_wait_is_paid_for_and_setups_work_is_not(scratch):
    add(scratch, QUEUES)
    found = {r["benchmark"]: r["value"] for r in scratch.json("run", "-b", "^plain", "--quick")["results"]}
    assert min(found["plain.time_forgets_to_wait"], found["plain.timeraw_forgets_to_wait"]) >= 0.05
    assert found["plain.Queued.time_nothing"] < 0.025


@pytest.mark.parametrize("launch_method", ["spawn", "forkserver"])
def test_the_gate_judges_them_and_says_that_it_compared_no_outputs(scratch, launch_method):
    add(
        scratch,
        """
        import os, time
        MORE = int(os.environ.get("MORE", 0))
        def time_sleep(): time.sleep(0.002 + 0.02 * MORE)
        def track_same(): return 5
        def track_from_zero(): return MORE
        track_from_zero.higher_is_better = False
        """,
    )
    scratch.edit("asv.conf.json", '"version": 1,', f'"version": 1, "launch_method": "{launch_method}",')
    document = scratch.json("gate", "-b", "^plain", "--head-env", "MORE=1", "--markdown", "out.md", status=1)
    assert [(case["verdict"], case["outputs"]) for case in document["cases"]] == [
        (verdict, "not comparable") for verdict in ("regressed", "unchanged", "regressed")
    ]
    assert document["cases"][2]["ratio"] is None and "could not be compared" in (scratch.path / "out.md").read_text()
    (scratch.path / "gate.json").write_text(json.dumps(document))
    scratch.mxbench("report", "--gate", "gate.json")


def test_pages_of_files_do_not_count_between_two_interpreters(scratch, tmp_path):
    add(
        scratch,
        """
        import mmap, os
        KEPT = []
        def peakmem_mapped():
            KEPT.append(mmap.mmap(os.open(os.environ["LIBRARY"], os.O_RDONLY), 0, prot=mmap.PROT_READ))
            KEPT[0][::4096] if "MORE" in os.environ else None
        def peakmem_own(): b"x" * (2**26 if "MORE" in os.environ else 1)
        """,
    )
    library = Path(sysconfig.get_path("purelib"), "mxnet/libmxnet.so")
    sides = "--head-python", sys.executable, "--head-env", "MORE=1", "--threshold", 50
    cases = scratch.json("gate", *sides, "-b", "^plain", status=1, LIBRARY=str(library))["cases"]
    assert [case["verdict"] for case in cases] == ["unchanged", "regressed"]


def test_a_benchmark_with_no_warm_up_still_gets_asvs_calibration_in_every_process(scratch):
    add(
        scratch,
        """
        import os, time
        lazy_start = [0.1]
        def time_lazy():
            time.sleep(lazy_start.pop() if lazy_start else float(os.environ.get("STEADY", 0.002)))
        time_lazy.warmup_time, time_lazy.repeat = 0, 1
        """,
    )
    (case,) = scratch.json("gate", "-b", "^plain", "--head-env", "STEADY=0.02", "--threshold", 50, status=1)["cases"]
    assert case["verdict"] == "regressed" and case["base"] < 0.05
    assert scratch.json("run", "-b", "^plain")["results"][0]["value"] < 0.05
