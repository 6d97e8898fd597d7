"""A self-test that must fail, on the CPU. tests/test_manual.py runs one that must not, and tests/gpu/test_selftest.py
breaks the instrument under each of its checks."""

import pytest

from mxbench.selftest.checks import times

from .sabotage import selftest_with


@pytest.mark.slow
def test_a_gate_that_compares_the_base_with_itself(scratch):
    fault = "mxbench/compare/pairs.py", "return [list(column) for", "return [[1.0] * len(column) for"
    assert selftest_with(scratch, fault, "gate_slowdown")["measured"] == "unchanged, at 1.000"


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
