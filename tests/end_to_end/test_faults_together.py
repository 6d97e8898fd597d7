"""What two processes cannot do at once, and what one does only now and then."""

from tests.scratch import ONE

BUILD = "    start = np.full"
LOCKING = """    import fcntl
    globals()["lock"] = open(os.environ["TOY_FILE"], "w")
    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
"""
FAILING_ONCE = """    with open(os.environ["TOY_FILE"], "a") as builds:
        builds.write("x")
        assert builds.tell() != 3, "now and then"
"""


def test_sides_that_fail_only_together_alternate(scratch, tmp_path):
    scratch.edit("bench_models/toy.py", BUILD, LOCKING + BUILD)
    scratch.commit("Take a lock")
    (case,) = scratch.json("gate", "HEAD", "-b", ONE, "--threshold", 50, TOY_FILE=str(tmp_path / "lock"))["cases"]
    assert case["verdict"] == "unchanged" and "fail together and run alone" in case["note"]


def test_a_head_that_fails_now_and_then_is_not_excused(scratch, tmp_path):
    scratch.edit("bench_models/toy.py", BUILD, FAILING_ONCE + BUILD)
    (case,) = scratch.json("gate", "HEAD", "-b", ONE, status=1, TOY_FILE=str(tmp_path / "builds"))["cases"]
    assert case["verdict"] == "failed" and "now and then" in case["note"]


def test_pytorchs_fp32_precision_is_read_as_a_mode_of_the_process():
    import torch

    from mxbench.worker.frameworks.torch import modes

    before, matmul = modes(), torch.backends.cuda.matmul
    matmul.fp32_precision = "ieee"
    try:
        assert modes() != before
    finally:
        matmul.fp32_precision = "tf32"
