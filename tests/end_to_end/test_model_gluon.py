"""A user's Gluon block, from MODULE:FUNCTION."""

from tests.model.test_model_gluon import NETS


def test_command(scratch):
    (scratch.path / "theirs").mkdir()
    (scratch.path / "theirs/nets.py").write_text(NETS)
    document = scratch.json("model", "theirs.nets:text", "--shape", "20,2")
    steps = [result for result in document["results"] if result["benchmark"] == "model.forward"]
    assert [step["params"] for step in steps] == [{"batch": 2, "hybridized": on} for on in (False, True)]
    (speedup,) = document["speedups"]
    assert 0 < speedup["low"] <= speedup["ratio"] <= speedup["high"] and speedup["params"]["hybridized"]
