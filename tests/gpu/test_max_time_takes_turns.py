"""On several cards, too, a run under --max-time begins with what was measured longest ago."""

import re


def test_a_case_with_no_result_comes_before_those_that_have_a_card(scratch):
    on_equal_cards = "--device", "gpu:all"
    scratch.mxbench("run", "-b", r"^toy\.forward\('n=[12]", *on_equal_cards, SIMGPU_SAME_MODEL="1")
    scratch.commit("Another day")
    again = "run", "-b", r"^toy\.forward\(", "--quick", "--max-time=60"
    done = scratch.mxbench(*again, *on_equal_cards, SIMGPU_SAME_MODEL="1")
    assert re.search(r"\[1/3\] toy\(n=3\)", done.stderr), done.stderr
