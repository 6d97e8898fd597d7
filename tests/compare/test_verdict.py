"""The gate's verdicts and its stopping rule, on seeded noise."""

import collections
import math
import random
import statistics

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import t, ttest_ind

from mxbench.compare.memory import judge_peaks
from mxbench.compare.stopping import Rules
from mxbench.compare.student import critical_value
from mxbench.compare.verdict import Pair, interval, judge, judge_step
from scripts.replaying import replay_gate

MIB = 2**20


def noisy_case(rng, ratio, noise, seconds=0.4):
    def run_pair(steps):
        scale = noise * (8 if rng.random() < 0.05 else 1)  # a few pairs land far off
        typical = rng.gauss(math.log(ratio), scale)
        return {step: Pair(typical, rng.gauss(typical, noise)) for step in steps}, seconds

    return ["step"], run_pair


def spend_budget(cases, budget, threshold, **more):
    return replay_gate(cases, Rules(threshold, budget, **more))


@pytest.mark.parametrize(("noise", "fewest", "most"), [(0.002, 9, 12), (0.05, 25, 150)])
def test_a_regression_that_is_to_be_accepted_goes_on_until_its_size_is_known(noise, fewest, most):
    rng = random.Random(0)
    tests = [spend_budget([noisy_case(rng, 1.3, noise)], 60, 0.02, precision=0.02)[0] for _ in range(100)]
    assert fewest <= statistics.median(each.count for each in tests) <= most
    assert sum(each.estimates["step"].ratio == pytest.approx(1.3, rel=0.02) for each in tests) >= 90


def test_so_does_one_that_only_the_total_time_shows():
    rng = random.Random(0)
    stalling = ["step"], lambda _: ({"step": Pair(rng.gauss(0, 0.002), rng.gauss(math.log(1.5), 0.05))}, 0.4)
    found = [spend_budget([stalling], 60, 0.02, precision=0.02)[0].estimates["step"] for _ in range(100)]
    assert all(each.of_total for each in found)
    assert sum(each.ratio == pytest.approx(1.5, rel=0.02) for each in found) >= 90


def gates(ratio, noise, cases=5, count=200):
    random.seed(0)  # for the order of the cases
    rng = random.Random(0)
    for _ in range(count):
        samplings = spend_budget([noisy_case(rng, ratio, noise) for _ in range(cases)], budget=15, threshold=0.02)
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
    hard, easy = spend_budget([noisy_case(rng, 1, 0.5), noisy_case(rng, 1, 0.001)], budget=15, threshold=0.02)
    assert easy.spent < 5 and easy.spent + hard.spent == pytest.approx(30, abs=0.5)


def test_the_default_budget_follows_the_steps_length():
    fixed, growing = (
        spend_budget([noisy_case(random.Random(1), 1, 0.5, seconds=4)], budget=15, threshold=0.02, budget_grows=grows)[
            0
        ]
        for grows in (False, True)
    )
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


@pytest.mark.parametrize("degrees", [1, 2, 3, 4, 7, 8, 30, 307, 511])
@pytest.mark.parametrize("error_rate", [0.2, 0.05, 0.008, 1e-5, 1e-7])
def test_the_critical_value_is_scipys(degrees, error_rate):
    assert critical_value(degrees, error_rate) == pytest.approx(t.isf(error_rate / 2, degrees), rel=1e-6)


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
    assert judge_peaks([n * MIB for n in base], [n * MIB for n in head], 0.02).verdict == verdict


def simulated(draw, cases, count):
    """The verdicts of each of `count` gates, whose pairs' log ratios `draw` gives."""
    random.seed(0)
    rng = random.Random(0)

    def run_pair(steps):
        return dict.fromkeys(steps, Pair(*[draw(rng)] * 2)), 0.4

    for _ in range(count):
        samplings = spend_budget([(["step"], run_pair)] * cases, budget=15, threshold=0.02)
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
    (case,) = spend_budget(
        [(["step"], lambda steps: ({"step": Pair(*[next(log_ratios)] * 2)}, 1.0))], budget=3, threshold=0.02
    )
    assert (case.estimates["step"].verdict, case.count) == ("unchanged", 9)
