"""Which samples count as taken at their case's usual clock."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mxbench.compare.verdict import Pair, at_the_usual_clocks
from mxbench.core.clocks import Clocks, are_at_the_usual


def at(megahertz):
    return [Clocks(each, 1215) for each in megahertz]


@given(st.integers(3, 10), st.integers(0, 10), st.integers(0, 2), st.randoms())
def test_slow_samples_and_a_few_boosted_ones_are_not_usual(usual, halved, boosted, random):
    megahertz = [1410] * usual + [705] * halved + [1980] * boosted
    random.shuffle(megahertz)
    assert are_at_the_usual(at(megahertz)) == [each == 1410 for each in megahertz]


def test_a_sample_with_no_clock_counts():
    assert are_at_the_usual([None, *at([1410, 1400, 1395, 700])]) == [True] * 4 + [False]


@pytest.mark.parametrize(
    ("odd", "is_kept"), [((1410, 600), False), ((705, 1200), False), ((705, 705), True), ((1410, 1200), True)]
)
def test_a_pair_counts_unless_its_clocks_favour_a_side_more_than_usual(odd, is_kept):
    pairs = [Pair(0, 0, clocks=tuple(at(each))) for each in [(1410, 1200)] * 4 + [odd]]
    assert len(at_the_usual_clocks(pairs)) == 4 + is_kept
