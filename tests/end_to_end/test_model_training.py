"""A checkpoint in training, and in another precision."""

from tests.checkpoints import classifier, write
from tests.model.test_model_training import SHAPES


def test_the_command_trains_and_reports_how_far_a_dtype_moves_the_outputs(scratch):
    write(scratch.path / "m", classifier(), SHAPES)
    document = scratch.json("model", "m", "--shape", "4,3,8,8", "--train", "--dtype", "float64")
    step = document["results"][0]
    assert step["benchmark"] == "model.forward_backward" and step["value"] > 0
    assert document["drift"]["output"] == "softmax_output" and 1e-9 < document["drift"]["error"] < 1e-5
    assert [(each["name"], each["role"], each["dtype"]) for each in document["variables"]] == [
        ("data", "input", "float64"),
        ("softmax_label", "label", "float64"),
    ]


def test_a_registered_model_trains_and_verifies(scratch):
    write(scratch.path / "m", classifier(), SHAPES)
    (scratch.path / "models.toml").write_text(
        '[models.m]\nprefix = "m"\ntrain = true\nbatch = 4\nshapes.data = [1, 3, 8, 8]'
    )
    assert "model_m.forward_backward" in scratch.mxbench("list", "-b", "model_m", "--json").stdout
    assert "1 right" in scratch.mxbench("verify", "-b", "model_m").stdout
