"""What `mxbench verify` prints, and how it exits."""


def test_command_fails_when_ffbp_walks_its_cache_forwards(scratch):
    pattern = "rnn_ndarray.*hidden=128.*layers=1"
    assert "1 right, 0 wrong" in scratch.mxbench("verify", "-b", pattern).stdout
    scratch.edit("bench_models/rnn/ndarray.py", "reversed(caches[layer])", "caches[layer]")
    (case,) = scratch.json("verify", "-b", pattern, status=1)["cases"]
    assert case["status"] == "failed" and case["error"] > 0.5 and ": d_" in case["note"]
