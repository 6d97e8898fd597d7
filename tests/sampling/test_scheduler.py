"""The order of a round, the deadline and the estimate, on a clock that the tests move."""

import itertools
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mxbench.core.deadline import Deadline
from mxbench.sampling.scheduler import Experiment, Scheduler, StoppingRule, in_a_random_order

ROUNDS = 7


class Clock(Deadline):
    def __init__(self, seconds=math.inf):
        self._end, self.now = seconds, 0.0

    @property
    def seconds_left(self):
        return max(0.0, self._end - self.now)


class Costing(Experiment):
    def __init__(self, clock, seconds, first=0.0, **keys):
        super().__init__("costing", **keys)
        self.clock, self.seconds, self.first = clock, seconds, first

    def take_round(self):
        self.clock.now += self.seconds + (0 if self.durations else self.first)


class Seven(StoppingRule):
    def due(self, experiments):
        return [each for each in experiments if self.rounds_left(each)]

    def rounds_left(self, experiment):
        return ROUNDS - len(experiment.durations)

    rounds_needed = rounds_left


def run(clock, experiments, report=None):
    Scheduler(experiments, clock, report, clock=lambda: clock.now).run(Seven())
    return [len(each.durations) for each in experiments]


@given(st.integers(1, 24), st.integers(1, 200))
def test_a_deadline_finishes_the_first_cases_and_does_not_touch_all(count, seconds):
    clock = Clock(seconds + 0.5)
    rounds = run(clock, [Costing(clock, 1) for _ in range(count)])
    finished = rounds.count(ROUNDS)
    assert clock.now <= seconds + 1 and rounds[:finished] == [ROUNDS] * finished
    assert finished >= min(count, (seconds - 1) // ROUNDS - 1) and sum(rounds) >= 1


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(1, 4)), min_size=1, max_size=12))
def test_those_that_share_a_process_follow_each_other(keys):
    experiments = [Costing(None, 1, shares=shares, held_with=held_with) for shares, held_with in keys]
    ordered = in_a_random_order(experiments)
    assert sorted(map(id, ordered)) == sorted(map(id, experiments))
    assert len(list(itertools.groupby(each.shares for each in ordered))) == len({shares for shares, _ in keys})


def test_the_estimate_is_not_misled_by_a_long_first_round():
    clock, foretold = Clock(), []
    run(clock, [Costing(clock, 1, first=20) for _ in range(3)], lambda it: foretold.append(clock.now + it.seconds_left))
    assert len(foretold) > 10 and foretold == pytest.approx([clock.now] * len(foretold))


def test_a_cost_that_comes_once_does_not_drop_a_case():
    clock = Clock(20)
    assert run(clock, [Costing(clock, 0.1, first=12)]) == [ROUNDS]


def test_the_time_is_used_even_where_no_round_of_all_commits_fits():
    clock = Clock(30)
    assert sum(run(clock, [Costing(clock, 1, held_with="one case") for _ in range(32)])) == 30


def test_the_estimate_is_not_misled_by_the_first_case_to_have_a_second_round():
    clock, foretold = Clock(), []
    cases = [Costing(clock, seconds) for seconds in (9, *[0.5] * 11)]
    run(clock, cases, lambda it: foretold.append(clock.now + it.seconds_left))
    assert len(foretold) > 10 and foretold == pytest.approx([clock.now] * len(foretold))
