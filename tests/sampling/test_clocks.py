"""Which of a case's samples are kept, by the card's clock."""

from hypothesis import given
from hypothesis import strategies as st

from mxbench.core.clocks import Clocks
from mxbench.sampling.process_run import Sample
from mxbench.sampling.summary import kept, unspoiled


def at(megahertz):
    return [Sample([1 / (each or 1)], clocks=each and Clocks(each, 1215)) for each in megahertz]


def clocks_of(samples):
    return [sample.clocks and sample.clocks.sm for sample in samples]


@given(st.integers(7, 10), st.integers(0, 7), st.integers(0, 2), st.randoms())
def test_slow_samples_and_a_few_boosted_ones_are_left_out(usual, halved, boosted, random):
    megahertz = [1410] * usual + [705] * halved + [1980] * boosted
    random.shuffle(megahertz)
    assert clocks_of(kept(at(megahertz))) == [1410] * usual


def test_a_slow_majority_among_the_first_samples_is_taken_again():
    assert clocks_of(unspoiled(at([705] * 4 + [1410] * 3))) == [1410] * 3


def test_a_card_that_was_cool_only_at_first_is_stored_at_the_clock_that_it_holds():
    assert clocks_of(kept(at([1900] * 3 + [1500] * 8))) == [1500] * 8


@given(st.lists(st.integers(200, 2000), min_size=7, max_size=14))
def test_a_time_never_rests_on_fewer_than_four_processes_however_the_clock_wanders(megahertz):
    assert len(kept(at(megahertz))) >= 4
    assert len(kept(at([600, 700, 800, 900, 1000, 1100, 1200]))) == 7


def test_a_sample_with_no_clock_counts():
    assert clocks_of(kept(at([None, 1410, 1400, 1395, 700]))) == [None, 1410, 1400, 1395]
