"""The gate's rule on seeded noise, and the command on a toy whose time is set."""

import collections
import math
import random
import re
import statistics
import sys
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ttest_ind

from mxbench.compare import view
from mxbench.compare.pairs import alternate, take_turns
from mxbench.compare.pausing import Pause
from mxbench.compare.rule import Pair, interval, judge, judge_memory, judge_step
from mxbench.compare.schedule import Rules, Sampling, Schedule
from mxbench.compare.sides import Side
from mxbench.compare.slices import sliced_turn
from mxbench.core.benchmark import Case, ModuleBenchmark
from mxbench.machine.device import Device
from mxbench.sampling.launcher import Launcher
from mxbench.subject.project import Project

from .scratch import ONE, PREFETCHING

MIB = 2**20
STALLING = "    calls = iter(range(1, 10**9))\n    def forward():\n        time.sleep(0.05 * (next(calls) % 20 == 0))\n"


def sampling(rng, ratio, noise, seconds=0.4):
    def run_pair(steps):
        scale = noise * (8 if rng.random() < 0.05 else 1)  # a few pairs land far off
        typical = rng.gauss(math.log(ratio), scale)
        return {step: Pair(typical, rng.gauss(typical, noise)) for step in steps}, seconds

    return Sampling("case", ["step"], run_pair)


def spend_budget(samplings, budget, threshold, **more):
    schedule = Schedule(Rules(threshold, budget, **more), len(samplings))
    schedule.spend_budgets(samplings)
    schedule.spend_the_rest(samplings, len(samplings))
    schedule.conclude(samplings)


def gates(ratio, noise, cases=5, count=200):
    random.seed(0)  # for the order of the cases
    rng = random.Random(0)
    for _ in range(count):
        samplings = [sampling(rng, ratio, noise) for _ in range(cases)]
        spend_budget(samplings, budget=15, threshold=0.02)
        yield [each.estimates["step"] for each in samplings]


@pytest.mark.parametrize(("ratio", "verdict"), [(1, "unchanged"), (1.05, "regressed"), (0.9, "improved")])
def test_verdicts_and_coverage(ratio, verdict):
    estimates = [estimate for gate in gates(ratio, 0.012) for estimate in gate]
    assert collections.Counter(e.verdict for e in estimates)[verdict] >= 0.98 * len(estimates)
    assert sum(e.low <= ratio <= e.high for e in estimates) >= 0.95 * len(estimates)


@pytest.mark.slow
def test_error_rates_hold_at_the_threshold_over_many_looks_and_cases():
    results = list(gates(1.02, 0.01, cases=10, count=800))
    assert sum(any(e.verdict == "regressed" for e in gate) for gate in results) <= 0.05 * len(results)
    assert sum(e.verdict == "unchanged" for gate in results for e in gate) <= 0.05 * 10 * len(results)


def test_finding_nothing_is_not_unchanged():
    assert {e.verdict for gate in gates(1, 0.3, count=5) for e in gate} == {"inconclusive"}


def test_undecided_cases_get_the_time_left_over_and_no_more():
    rng = random.Random(1)
    easy, hard = sampling(rng, 1, 0.001), sampling(rng, 1, 0.5)
    spend_budget([hard, easy], budget=15, threshold=0.02)
    assert easy.spent < 5 and easy.spent + hard.spent == pytest.approx(30, abs=0.5)


def test_the_default_budget_follows_the_steps_length():
    fixed, growing = (sampling(random.Random(1), 1, 0.5, seconds=4) for _ in range(2))
    spend_budget([fixed], budget=15, threshold=0.02)
    spend_budget([growing], budget=15, threshold=0.02, budget_grows=True)
    assert (fixed.count, growing.count) == (4, 20)


@pytest.mark.parametrize(
    ("typical", "total", "noise", "verdict", "of_total"),
    [(1, 1, 0.03, "unchanged", False), (1, 1.55, 0.1, "regressed", True), (0.9, 1.55, 0.1, "regressed", True),
     (1, 1.55, 0.9, "inconclusive", True), (1, 0.6, 0.1, "improved", True), (1.1, 0.6, 0.1, "regressed", False)],
)  # fmt: skip
def test_the_total_time_is_judged_too(typical, total, noise, verdict, of_total):
    errors = [-1.3, -1, -0.5, -0.2, 0, 0.2, 0.5, 1, 1.3]
    pairs = [Pair(math.log(typical) + 0.002 * e, math.log(total) + noise * e) for e in errors]
    estimate = judge_step(pairs, 0.02, cases=1)
    assert (estimate.verdict, estimate.of_total) == (verdict, of_total)
    assert estimate.ratio == pytest.approx(total if of_total else typical)


@given(st.lists(st.floats(-1, 1), min_size=3, max_size=30))
def test_swapping_the_sides_inverts_the_result(logs):
    ours, theirs = judge(logs, 0.02, 3, last=True), judge([-x for x in logs], 0.02, 3, last=True)
    assert ours.low <= ours.ratio <= ours.high and ours.low * theirs.high == pytest.approx(1)
    assert {ours.verdict, theirs.verdict} in ({"regressed", "improved"}, {"unchanged"}, {"inconclusive"})


def test_the_interval_is_scipys():
    logs = [random.Random(seed).gauss(0, 1) for seed in range(20)]
    yuen = ttest_ind(logs, [0.0] * 20, trim=0.2, equal_var=False)
    assert [math.log(x) for x in interval(logs, 0.05)[1:]] == pytest.approx(yuen.confidence_interval())


@pytest.mark.parametrize(
    ("base", "head", "verdict"),
    [([400] * 3, [420] * 3, "regressed"), ([400] * 3, [380] * 3, "improved"), ([400] * 3, [404] * 3, "unchanged"),
     ([40] * 3, [42] * 3, "unchanged"), ([400] * 3, [400, 400, 440], "inconclusive")],
)  # fmt: skip
def test_memory_rule(base, head, verdict):
    assert judge_memory([n * MIB for n in base], [n * MIB for n in head], 0.02).verdict == verdict


def gate(scratch, *arguments, status, **environ):
    return scratch.json("gate", *arguments, "-b", ONE, status=status, **environ)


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
    assert "- `` base: " in view.markdown(document)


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


@pytest.mark.slow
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
        case, code = Case(ModuleBenchmark("toy", 1, [], trains=False), {"n": 1}), launcher.use(None)
        with launcher.built(case, code) as first, launcher.built(case, code) as second:
            started = time.perf_counter()
            with Pause(first.pid) as one, Pause(second.pid) as other:
                turns = [sliced_turn([first, second], [one, other], [0, 1], "forward") for _ in range(5)]
            assert sum(map(sum, turns)) <= time.perf_counter() - started
            # As in a pair, the median: a sleep that begins at the very moment of a stop is lost to that turn.
            assert all(statistics.median(side) >= 0.078 for side in zip(*turns, strict=True))


@pytest.mark.slow
def test_a_far_faster_head_does_not_make_the_base_time_out(scratch):
    scratch.edit(
        "bench_models/toy.py", "        time.sleep(float(", "        'TOY_SECONDS' in os.environ and time.sleep(float("
    )
    (case,) = gate(scratch, "--base-env", "TOY_SECONDS=0.1", "--timeout", 2, "--threshold", 50, status=0)["cases"]
    assert case["verdict"] == "improved"


def test_max_time_leaves_cases_undecided_and_says_so(scratch):
    (case,) = gate(scratch, "HEAD", "--max-time", 0.0001, status=3)["cases"]
    assert (case["verdict"], case["ratio"], case["note"]) == ("inconclusive", None, "left undecided by --max-time")


@pytest.mark.slow
def test_a_slower_prefetcher_is_a_regression(scratch):
    scratch.edit("bench_models/toy.py", *PREFETCHING)
    (case,) = gate(scratch, "--head-env", "TOY_PRODUCING=0.02", "--threshold", 20, status=1)["cases"]
    assert case["base"] > 0.007 and case["head"] > 0.015


def test_a_long_first_step_does_not_make_a_step_long(scratch):
    slow_start = "    waits = [0.12]\n    def forward():\n        waits and time.sleep(waits.pop())\n"
    scratch.edit("bench_models/toy.py", "    def forward():\n", slow_start)
    with Launcher(Project(scratch.path), Device(None)) as launcher:
        settled, case = {}, Case(ModuleBenchmark("toy", 1, [], trains=False), {"n": 1})
        turns = take_turns([Side("", launcher, launcher.use(None))] * 2, [case] * 2, ["forward"], settled=settled)
    assert not turns.sliced and max(settled["forward"]) < 0.1


def test_a_stall_shows_where_whole_processes_alternate(scratch):
    scratch.edit("bench_models/toy.py", "    def forward():\n", STALLING)
    with Launcher(Project(scratch.path), Device(None)) as launcher:
        sides = [Side("", launcher, launcher.use(revision)) for revision in (launcher.project.revision(), None)]
        turns = alternate(sides, Case(ModuleBenchmark("toy", 1, [], trains=False), {"n": 1}), ["forward"])
    assert turns.mean("forward", 1) > 0.002 + 0.05 / 30


def simulated(draw, cases, count):
    """The verdicts of each of `count` gates, whose pairs' log ratios `draw` gives."""
    random.seed(0)
    rng = random.Random(0)

    def run_pair(steps):
        return dict.fromkeys(steps, Pair(*[draw(rng)] * 2)), 0.4

    for _ in range(count):
        samplings = [Sampling("case", ["step"], run_pair) for _ in range(cases)]
        spend_budget(samplings, budget=15, threshold=0.02)
        yield [each.estimates["step"].verdict for each in samplings]


@pytest.mark.slow
@pytest.mark.parametrize("jitter", [0, 0.002])
def test_fifty_noisy_counters_rarely_fail_a_gate(jitter):
    def draw(rng):
        return math.log(rng.choice([10, 11]) / rng.choice([10, 11])) + rng.gauss(0, jitter)

    failed = sum("regressed" in gate for gate in simulated(draw, cases=50, count=200))
    print(f"{failed} of 200 gates fail")
    assert failed < 0.05 * 200


@pytest.mark.parametrize("noise", [0.002, 0.01])
def test_a_head_with_a_fifth_of_slow_processes_is_rarely_unchanged(noise):
    def draw(rng):
        return rng.gauss(0, noise) + math.log(1.5) * (rng.random() < 0.2)

    passed = list(simulated(draw, cases=1, count=1000)).count(["unchanged"])
    print(f"{passed} of 1,000 gates are unchanged")
    assert passed < 0.2 * 1000


def test_a_case_that_points_to_a_pass_gets_the_pairs_for_one_past_its_budget():
    log_ratios = iter([0.004, -0.004, 0.001, 0.003, -0.002, 0.002, -0.003, 0.0, -0.001])
    case = Sampling("case", ["step"], lambda steps: ({"step": Pair(*[next(log_ratios)] * 2)}, 1.0))
    spend_budget([case], budget=3, threshold=0.02)
    assert (case.estimates["step"].verdict, case.count) == ("unchanged", 9)
