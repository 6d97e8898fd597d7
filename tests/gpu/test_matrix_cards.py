"""The card that a matrix names is the one that is used, watched and recorded."""

import json

from tests.scratch import ONE

from .simulator import logged

ON_THE_CARD = """
def track_it():
    import mxnet as mx
    if mx.context.num_gpus():
        mx.nd.ones(1, mx.gpu()).wait_to_read()
    return mx.context.num_gpus()
"""


def set_cards(scratch, *values):
    path = scratch.path / "asv.conf.json"
    matrix = {"env_nobuild": {"CUDA_VISIBLE_DEVICES": values}}
    path.write_text(json.dumps({**json.loads(path.read_text()), "matrix": matrix}))
    (scratch.path / "benchmarks/plain.py").write_text(ON_THE_CARD)


def test_each_environment_runs_on_its_own_card_or_on_the_cpu(scratch):
    set_cards(scratch, "1", "")
    on_the_card, memory, _, on_the_cpu = scratch.json("run", "-b", "^plain")["results"]
    assert (on_the_card["value"], on_the_card["facts"]["card"]) == (1, "Simulated GPU B") and memory["value"] > 0
    assert {record["card"] for record in logged(scratch)} == {"Simulated GPU B"} and "gpu-b" in on_the_card["machine"]
    assert on_the_cpu["value"] == 0 and on_the_cpu["machine"].startswith("cpu-") and len(scratch.paths()) == 2
    assert "several values" in scratch.mxbench("gate", "HEAD", "-b", "^plain", status=2).stderr


def test_the_gate_uses_the_matrixs_card_unless_a_side_names_its_own(scratch):
    set_cards(scratch, "1")
    (scratch.path / "benchmarks/plain.py").write_text("def track_it():\n    return 1\n")
    document = scratch.json("gate", "-b", "^plain", "--head-env", "CUDA_VISIBLE_DEVICES=0", "--budget", 1, status=None)
    assert (document["base"]["gpu"], document["head"]["gpu"]) == ("Simulated GPU B", "Simulated GPU A")


def test_a_card_that_contradicts_the_device_is_refused(scratch):
    for value, device in (("1", "cpu"), ("1", "gpu:0,1"), ("", "gpu"), ("0,1", "auto")):
        set_cards(scratch, value)
        assert "CUDA_VISIBLE_DEVICES" in scratch.mxbench("run", "-b", ONE, "--device", device, status=2).stderr
