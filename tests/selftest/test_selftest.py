"""The self-test's rule for when a ratio is clear."""

import pytest

from mxbench.selftest.checks import times


class Scripted:
    """A workload whose instrument reads `error(round)` times the truth."""

    has_cuda_events = False

    def __init__(self, error):
        self.error, self.readings = error, 0

    def bare(self, seconds):
        return {"clock": 10.0}

    def reported(self, products=10):
        self.readings += 1
        return products * self.error((self.readings - 1) // 2)


@pytest.mark.parametrize(("wrong_rounds", "status"), [(3, "ok"), (1000, "failed")])
def test_three_unlucky_rounds_do_not_fail_the_clock(wrong_rounds, status):
    time, scaling, _ = times(Scripted(lambda n: 1.3 if n < wrong_rounds else 1.0))
    assert (time.status, scaling.status) == (status, "ok")
