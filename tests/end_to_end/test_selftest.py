"""A self-test that must fail, on the CPU. test_manual.py runs one that must not, and tests/gpu/test_selftest.py breaks
the instrument under each of its checks."""

from tests.sabotage import selftest_with


def test_a_gate_that_compares_the_base_with_itself(scratch):
    assert selftest_with(scratch, "no difference", "gate_slowdown")["measured"] == "unchanged, at 1.000"
