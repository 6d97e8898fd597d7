"""`mxbench gate` on a toy whose time is set."""

import contextlib
import os
import re
import statistics
import sys
import time

import msgspec
import pytest

from mxbench.compare.markdown import as_markdown
from mxbench.compare.pairs import alternate, take_turns
from mxbench.compare.results import GateResult
from mxbench.core.benchmark import Case, ModuleBenchmark
from mxbench.machine.device import Device
from mxbench.sampling.launcher import Launcher
from mxbench.sampling.pausing import Pause
from mxbench.sampling.process_run import Participant
from mxbench.sampling.processes import Processes
from mxbench.sampling.slices import sliced_turn
from mxbench.sampling.target import Target
from mxbench.selection.discovery import load_benchmarks
from mxbench.selection.patterns import select
from mxbench.subject.project import Project
from mxbench.worker import session, slicing
from tests.scratch import ONE, PREFETCHING

TOY = Case(ModuleBenchmark("toy", 1, [], framework="numpy", trains=False), {"n": 1})
STALLING = "    calls = iter(range(1, 10**9))\n    def forward():\n        time.sleep(0.05 * (next(calls) % 20 == 0))\n"


def gate(scratch, *arguments, status, **environ):
    return scratch.json("gate", *arguments, "-b", ONE, status=status, **environ)


@pytest.mark.quick
def test_commits_the_working_tree_and_markdown(scratch):
    scratch.edit("bench_models/toy.py", "0.002", "0.040")
    document = gate(scratch, "HEAD", "--markdown", "out.md", status=1)
    (case,) = document["cases"]
    assert (case["verdict"], case["outputs"], case["params"]) == ("regressed", "match", {"n": 1})
    assert 1.02 < case["low"] <= case["ratio"] <= case["high"] and document["cold_starts"][0]["head"] >= 0.04
    assert "**regressed**" in (scratch.path / "out.md").read_text()
    scratch.commit("<b>Slow</b> `down` | @all")
    document = gate(scratch, "HEAD", "HEAD~1", status=0)
    assert document["cases"][0]["verdict"] == "improved" and not scratch.paths()
    assert "- `` base: " in as_markdown(msgspec.convert(document, GateResult))


def test_identical_code_passes_and_too_little_time_does_not(scratch):
    assert "1 unchanged" in scratch.mxbench("gate", "HEAD", "-b", ONE, "--threshold", 50).stdout
    (case,) = gate(scratch, "HEAD", "--threshold", 0.001, "--budget", 0.1, status=3)["cases"]
    assert case["verdict"] == "inconclusive"


def test_settings_interpreters_and_several_threads(scratch):
    sides = "--head-env", "TOY_SECONDS=0.2", "--head-env", "OMP_NUM_THREADS=2", "--base-python", sys.executable
    document = gate(scratch, *sides, status=1)
    assert document["cases"][0]["verdict"] == "regressed"
    assert "threads: 1 → 2" in document["differences"] and document["budget"] == 60


def test_faster_and_wrong_fails_unless_told_not_to(scratch):
    scratch.edit("bench_models/toy.py", "0.002, 2.0", "0.0, 2.001")
    (case,) = gate(scratch, "HEAD", status=1)["cases"]
    assert (case["verdict"], case["outputs"]) == ("failed", "mismatch") and "y is off by 5.0e-04" in case["note"]
    assert gate(scratch, "HEAD", "--ignore-outputs", status=0)["cases"][0]["verdict"] == "improved"


@pytest.mark.parametrize(("old", "new"), [("2.0, 1.0", "2.0, 3.0"), ("items=n,", "items=n, deterministic=False,")])
def test_outputs_that_cannot_be_compared(scratch, old, new):
    scratch.edit("bench_models/toy.py", old, new)
    scratch.commit("Change")
    assert gate(scratch, "HEAD", "HEAD~1", "--threshold", 100, status=0)["cases"][0]["outputs"] == "not comparable"


def test_a_mismatch_counts_even_where_float64_does_not_run(scratch):
    scratch.edit("bench_models/toy.py", "items=n,", "items=n, gradients_need_float64=True,")
    scratch.edit("bench_models/toy.py", 'fault == "memory"', 'dtype == "float64"')
    scratch.commit("Need too much memory in float64")
    scratch.edit("bench_models/toy.py", "0.002, 2.0", "0.0, 2.1")
    assert gate(scratch, "HEAD", status=1)["cases"][0]["outputs"] == "mismatch"


def test_a_crash_on_one_side_and_a_workload_that_the_base_lacks(scratch):
    (case,) = gate(scratch, "--head-env", "TOY_1=crash", status=1)["cases"]
    assert (case["verdict"], case["ratio"]) == ("failed", None) and re.match("head: .*Segmentation fault", case["note"])
    assert "base: this commit has no" in scratch.mxbench("gate", scratch.before_toy, "-b", ONE, status=2).stderr


def test_a_stall_in_every_twentieth_step_is_a_regression(scratch):
    scratch.edit("bench_models/toy.py", "0.002", "0.0045")
    scratch.commit("Take 4.5 ms")
    scratch.edit("bench_models/toy.py", "    def forward():\n", STALLING)
    (case,) = gate(scratch, "HEAD", "--threshold", 10, status=1)["cases"]
    assert case["verdict"] == "regressed" and "total time" in case["note"] and case["head"] > 1.1 * case["base"]


def test_slices_count_computing_and_sleeping_in_full(scratch):
    spin = "        end = time.thread_time() + 0.04\n        while time.thread_time() < end: pass\n"
    scratch.edit("bench_models/toy.py", "    def forward():\n", f"    def forward():\n{spin}")
    with Launcher(Project(scratch.path), Device(None), overrides={"TOY_SECONDS": "0.04"}) as launcher:
        case, code = TOY, launcher.use(None)
        with launcher.built(case, code) as first, launcher.built(case, code) as second:
            started = time.perf_counter()
            with Pause(first.pid) as one, Pause(second.pid) as other:
                turns = [sliced_turn([first, second], [one, other], "forward") for _ in range(5)]
            assert sum(map(sum, turns)) <= time.perf_counter() - started
            # As in a pair, the median: a sleep that begins at the very moment of a stop is lost to that turn.
            assert all(statistics.median(side) >= 0.078 for side in zip(*turns, strict=True))


def test_a_far_faster_head_does_not_make_the_base_time_out(scratch):
    scratch.edit(
        "bench_models/toy.py", "        time.sleep(float(", "        'TOY_SECONDS' in os.environ and time.sleep(float("
    )
    (case,) = gate(scratch, "--base-env", "TOY_SECONDS=0.1", "--timeout", 2, "--threshold", 50, status=0)["cases"]
    assert case["verdict"] == "improved"


def test_max_time_leaves_cases_undecided_and_says_so(scratch):
    (case,) = gate(scratch, "HEAD", "--max-time", 0.0001, status=3)["cases"]
    assert (case["verdict"], case["ratio"], case["note"]) == ("inconclusive", None, "left undecided by --max-time")


def test_a_slower_prefetcher_is_a_regression(scratch):
    scratch.edit("bench_models/toy.py", *PREFETCHING)
    (case,) = gate(scratch, "--head-env", "TOY_PRODUCING=0.02", "--threshold", 20, status=1)["cases"]
    assert case["base"] > 0.007 and case["head"] > 0.015


def test_a_long_first_step_does_not_make_a_step_long(scratch):
    slow_start = "    waits = [0.12]\n    def forward():\n        waits and time.sleep(waits.pop())\n"
    scratch.edit("bench_models/toy.py", "    def forward():\n", slow_start)
    with Launcher(Project(scratch.path), Device(None)) as launcher:
        turns = take_turns([Participant(Target(launcher, launcher.use(None)), TOY, ["forward"]) for _ in range(2)])
    assert not any(run.samples["forward"].is_sliced or run.warm["forward"].seconds > 0.1 for run in turns.runs)


def test_a_stall_shows_where_whole_processes_alternate(scratch):
    scratch.edit("bench_models/toy.py", "    def forward():\n", STALLING)
    with Launcher(Project(scratch.path), Device(None)) as launcher:
        targets = [Target(launcher, launcher.use(revision)) for revision in (launcher.project.revision(), None)]
        turns = alternate([Participant(target, TOY, ["forward"]) for target in targets])
    assert turns.sample("forward", 1).mean > 0.002 + 0.05 / 30


UNTIL_A_DEADLINE = """
import time

def time_work():
    end = time.perf_counter() + 0.04
    while time.perf_counter() < end:
        pass
"""
AFTER_A_LONG_SETUP = """
import time

def compute(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass

def time_work():
    compute(0.04)
time_work.setup = lambda: compute(0.3)

def time_by_its_own_clock():
    compute(0.04)
time_by_its_own_clock.timer = time.process_time

def time_two_calls():
    compute(0.04)
time_two_calls.number = 2
"""


@contextlib.contextmanager
def two_warm_workers(scratch, source, name):
    (scratch.path / "benchmarks/long.py").write_text(source)
    project = Project(scratch.path)
    (job,) = select(load_benchmarks(project), "small", [rf"^long\.{name}$"])
    with Launcher(project, Device(None)) as launcher, contextlib.ExitStack() as stack:
        workers = [stack.enter_context(launcher.built(job.case, launcher.use(None))) for _ in range(2)]
        for worker in workers:
            worker.call(session.begin, job.steps[0], None, True)
        yield workers, job.steps[0]


@pytest.mark.parametrize(
    ("source", "name", "is_sliced"),
    [
        (AFTER_A_LONG_SETUP, "time_work", True),
        (AFTER_A_LONG_SETUP, "time_by_its_own_clock", False),
        (AFTER_A_LONG_SETUP, "time_two_calls", False),
        (UNTIL_A_DEADLINE, "time_work", False),
    ],
    ids=["computing", "own clock", "two calls", "deadline"],
)
def test_only_a_call_that_stopping_cannot_change_is_sliced(scratch, source, name, is_sliced):
    with two_warm_workers(scratch, source, name) as (workers, step):
        assert workers[0].call(slicing.can_be_sliced, step) == is_sliced


def test_slices_leave_an_ordinary_benchmarks_setup_out(scratch):
    with two_warm_workers(scratch, AFTER_A_LONG_SETUP, "time_work") as (workers, step):
        started = time.perf_counter()
        with Pause(workers[0].pid) as one, Pause(workers[1].pid) as other:
            turns = [sliced_turn(workers, [one, other], step) for _ in range(3)]
        assert sum(map(sum, turns)) <= time.perf_counter() - started - 6 * 0.29
        assert all(statistics.median(side) >= 0.038 for side in zip(*turns, strict=True))


def test_a_step_that_runs_until_a_deadline_is_not_sliced(scratch):
    """Stopped for half of the time, it would do half of its work."""
    with Launcher(Project(scratch.path), Device(None)) as own, own.built(TOY, own.use(None)) as worker:
        assert worker.call(slicing.can_be_sliced, "forward")
    scratch.edit("bench_models/toy.py", "    def forward():\n", "    def forward():\n        time.monotonic()\n")
    with Launcher(Project(scratch.path), Device(None)) as own, own.built(TOY, own.use(None)) as worker:
        assert not worker.call(slicing.can_be_sliced, "forward")


def test_a_turn_with_no_call_leaves_no_answer_that_would_end_the_slices(scratch):
    with Launcher(Project(scratch.path), Device(None)) as launcher, Processes(drops_failures=False) as processes:
        processes.start([Participant(Target(launcher, launcher.use(None)), TOY, ["forward"])], {}, is_in_company=True)
        (process,) = processes.all
        process.home_core = min(os.sched_getaffinity(0))
        processes.each(lambda _: None)
        with process.pause.lifted():
            assert not process.worker.has_answered(0.5)
