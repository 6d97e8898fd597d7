"""Other releases of MXNet, in the environments that --mxnet builds."""

import numpy as np
import pytest
from mxnet.gluon import rnn

from mxbench.core.errors import UserError
from mxbench.subject.pinned import find_release
from tests.checkpoints import classifier, export, output_of, sequential, write
from tests.model.test_model_gluon import NETS

TWO = "--mxnet", "2.0.0b1"


def test_a_release_without_a_cuda_11_wheel_is_refused_on_a_card():
    assert find_release("1.7.0.post2").environment("cpu").name == "mxnet-1.7.0"
    with pytest.raises(UserError, match="no wheel for CUDA 11"):
        find_release("1.7.0").environment("gpu")


def test_the_core_three_on_mxnet_2(scratch):
    core = "-b", r"^(mlp|rnn_symbol|rnn_ndarray)\..*batch=64 hidden=128 .*layers=(1|50)'"
    assert "3 right" in scratch.mxbench("verify", *core, *TWO).stdout
    results = scratch.json("run", "-b", r"^mlp\.forward\(.*batch=256", *TWO)["results"]
    assert [(r["status"], r["environment"]) for r in results] == [("ok", "mxnet-2.0.0b1")] and scratch.paths()
    gated = scratch.json(
        "gate", "-b", r"^rnn_symbol\.forward\(.*batch=64.*layers=1", "--head-mxnet", "2.0.0b1", "--threshold", 900
    )
    assert "MXNet 2.0.0b1" in gated["head"]["label"] and [case["outputs"] for case in gated["cases"]] == ["match"]


@pytest.mark.parametrize("kind", ["Module", "Gluon RNN"])
def test_a_checkpoint_of_mxnet_1_trains_and_gives_the_same_on_2(scratch, kind):
    if kind == "Module":
        prefix = write(scratch.path / "m", classifier(), {"data": (shape := (2, 3, 8, 8))})
    else:
        prefix = export(scratch.path / "m", sequential(rnn.LSTM(8)), shape := (6, 2, 4))
    np.save(x := scratch.path / "x.npy", np.random.default_rng(0).normal(size=shape))
    document = scratch.json("model", "m", "--input", x, "--save-output", "y.npy", "--train", *TWO)
    assert document["results"][0]["facts"]["framework"].startswith("mxnet 2.")
    np.testing.assert_allclose(np.load(scratch.path / "y.npy"), output_of(prefix, files={"": str(x)}), atol=1e-5)


def test_a_block_on_mxnet_2(scratch):
    (scratch.path / "nets.py").write_text(NETS)
    document = scratch.json("model", "nets:text", "--shape", "20,2", "--batch", 3, *TWO)
    assert [(v["role"], v["shape"]) for v in document["variables"]] == [("index", [20, 3])] and document["speedups"]
