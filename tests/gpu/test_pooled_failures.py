"""A failure on a card of a pool is shown by the command, once for the cases that fail alike."""

from tests.end_to_end.test_failures import log_of


def test_failures_on_two_cards_share_one_report_and_one_log(scratch):
    faults = {f"TOY_{n}": "raise" for n in (1, 2, 3)}
    flags = "-b", r"^toy\.forward", "--device", "gpu:all", "--quick"
    done = scratch.mxbench("run", *flags, status=1, SIMGPU_SAME_MODEL="1", **faults)
    assert done.stderr.count('toy.py", line') == 1
    assert all(f"toy(n={n})" in log_of(done).read_text() for n in (1, 2, 3))
