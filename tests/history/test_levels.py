"""Steps and creeps in a series of numbers."""

import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mxbench.history.levels import find_shifts


def clear(values, threshold=0.05):
    """List each clear shift as the place of its first new point, or of a creep's last, and its two levels."""
    shifts = [each for each in find_shifts(values, threshold) if each.is_clear]
    return sorted((min(each.places, key=each.places.get)[1], each.old, each.new) for each in shifts)


def noisy(levels, noise, seed=0):
    rng = random.Random(seed)
    return [level * rng.gauss(1, noise) for level in levels]


@pytest.mark.parametrize("length", [1, 2, 3, 10])
def test_four_steps_in_a_quiet_series_are_all_found(length):
    levels = [1, 1.32, 1.32 * 1.18, 1.32 * 1.18 * 0.72, 1.32 * 1.18 * 0.72 * 0.78]
    found = clear(noisy([level for level in levels for _ in range(length)], 0.005))
    assert [at for at, _, _ in found] == [length, 2 * length, 3 * length, 4 * length]
    assert [new / old for _, old, new in found] == pytest.approx([1.32, 1.18, 0.72, 0.78], rel=0.02)


@pytest.mark.parametrize(("noise", "jump"), [(0.02, 1.2), (0.002, 1.08), (0, 1.06)])
def test_a_jump_at_the_newest_point_is_found(noise, jump):
    assert [at for at, _, _ in clear(noisy([1] * 60 + [jump], noise))] == [60]


@pytest.mark.parametrize("noise", [0, 0.005, 0.02])
@pytest.mark.parametrize(
    "levels", [[1.01**n for n in range(30)], [1.01 ** min(max(n - 40, 0), 25) for n in range(100)]]
)
def test_a_creep_of_one_percent_a_point_is_one_creep(levels, noise):
    (shift,) = (each for each in find_shifts(noisy(levels, noise), 0.05) if each.is_clear)
    assert shift.is_creep and shift.new / shift.old == pytest.approx(levels[-1], rel=0.04)


def test_small_exact_steps_add_up_to_a_creep():
    (shift,) = find_shifts([100] * 9 + [104] * 3 + [108] * 20 + [112] * 5 + [116] * 9, 0.05)
    assert shift.is_creep and (shift.old, shift.new) == pytest.approx((100, 116), rel=0.01)


def test_a_step_within_a_creep_keeps_its_place_and_its_size():
    shifts = find_shifts(noisy([1.003**n * (1.3 if n >= 50 else 1) for n in range(100)], 0.01), 0.05)
    (step,), (creep,) = ([each for each in shifts if each.is_creep == kind] for kind in (False, True))
    assert list(step.places) == [(49, 50)] and step.new / step.old == pytest.approx(1.3, rel=0.02)
    assert creep.new / creep.old == pytest.approx(1.003**99, rel=0.03)


@pytest.mark.parametrize(("old", "new"), [(0, 3), (3, 0), (-5, -10), (-1, 1), (0, 1e-9)])
def test_values_at_or_below_zero_change_too(old, new):
    assert clear([old] * 4 + [new] * 4) == [(4, old, new)]


def test_outliers_that_a_series_has_by_habit_are_no_changes_and_hide_none():
    values = noisy([1] * 60 + [1.2] * 40, 0.01)
    for at in (5, 17, 31, 44, 58, 70, 83, 99):
        values[at] *= 1.5
    assert [at for at, _, _ in clear(values)] == [60]


def test_an_outlier_just_after_a_step_does_not_hide_it():
    values = [*noisy([1] * 30, 0.025), 1.12, 1.31, *noisy([1.14] * 28, 0.025, seed=1)]
    (step,) = (each for each in find_shifts(values, 0.05, series=200) if each.is_clear)
    assert min(step.places, key=step.places.get) == (29, 30) and step.new / step.old == pytest.approx(1.14, rel=0.02)


def test_a_noisy_stretch_makes_no_changes_and_hides_none_in_a_quiet_one():
    values = noisy([1] * 40 + [1.1] * 60, 0.005) + noisy([1.1] * 60, 0.12)
    assert [at for at, _, _ in clear(values)] == [40]


def test_the_threshold_decides_what_counts():
    values = noisy([1] * 20 + [1.03] * 20 + [1.3] * 20, 0.002)
    assert [[at for at, _, _ in clear(values, share)] for share in (0.01, 0.05, 0.5)] == [[20, 40], [40], []]


@given(st.lists(st.sampled_from([0, 1, 1.02, 2, -3, 1e-12, 1e200]) | st.floats(-1e6, 1e6), max_size=40))
def test_any_numbers_give_shifts_between_their_points(values):
    for shift in find_shifts(values, 0.05):
        assert math.isfinite(shift.old) and math.isfinite(shift.new) and shift.old != shift.new
        assert shift.places and all(0 <= before < after < len(values) for before, after in shift.places)
