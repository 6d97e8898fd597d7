"""Models that oneDNN gets wrong or cannot run, on the CPU."""

import mxnet as mx
import numpy as np

from tests.checkpoints import build, classifier, var, write
from tests.scratch import ONE

sym, PICTURES = mx.sym, (2, 3, 8, 8)
SOFTMAX_BLOCK = """
from mxnet.gluon import nn
def make():
    return nn.HybridLambda(lambda F, x: F.SoftmaxOutput(x, x))
"""


def steps(document):
    return [result for result in document["results"] if result["benchmark"].endswith(".forward")]


def write_softmax(prefix):
    network = sym.SoftmaxOutput(sym.Convolution(var("data"), kernel=(3, 3), num_filter=4, name="conv"), name="softmax")
    return write(prefix, network, {"data": PICTURES})


def test_a_softmax_of_four_axes_spans_the_sample_and_the_other_layers_keep_onednn(scratch):
    write_softmax(scratch.path / "m")
    document = scratch.json("model", "m", "--shape", "2,3,8,8", "--save-output", "y.npy", "--profile")
    np.testing.assert_allclose(np.load(scratch.path / "y.npy").sum((1, 2, 3)), 1, rtol=1e-5)
    assert "softmax ran on MXNet's own kernel" in steps(document)[0]["note"]
    assert any("mkldnn" in row["name"] for row in document["operators"])


def test_its_gradients_are_those_of_mxnets_own_kernel(tmp_path):
    model = build(write_softmax(tmp_path / "m"), {"": PICTURES}, train=True)
    got, in_float64 = model.unpack({n: a.asnumpy() for n, a in model.forward_backward().items()}), model.reference()
    assert np.abs(got["d_weights"]).max() > 0.1
    for name, value in got.items():
        np.testing.assert_allclose(value, in_float64[f"forward_backward: {name}"], atol=1e-4)


def test_a_block_with_such_a_softmax_runs_without_onednn(scratch):
    (scratch.path / "nets.py").write_text(SOFTMAX_BLOCK)
    document = scratch.json("model", "nets:make", "--shape", "2,3,8,8", "--save-output", "y.npy")
    np.testing.assert_allclose(np.load(scratch.path / "y.npy").sum((1, 2, 3)), 1, rtol=1e-5)
    assert [step["facts"]["MXNET_MKLDNN_ENABLED"] for step in steps(document)] == ["0", "0"]


def test_a_model_that_fails_on_onednn_is_measured_without_it(scratch):
    network = sym.Deconvolution(var("data"), kernel=(3, 3), stride=(2, 2), target_shape=(16, 16), num_filter=2)
    write(scratch.path / "m", network, {"data": PICTURES})
    (step,) = steps(scratch.json("model", "m", "--shape", "2,3,8,8"))
    assert (step["status"], step["facts"]["MXNET_MKLDNN_ENABLED"]) == ("ok", "0") and "framework" in step["facts"]
    assert "The model ran with MXNET_MKLDNN_ENABLED=0, since it fails on oneDNN." in step["warnings"]


# Only some CPUs meet the real fault, so this plants it: at a batch of 2, from the second step on.
FAILS_WHEN_FUSED = """    def forward(self) -> Arrays:
        import os
        self.steps = getattr(self, "steps", 0) + 1
        if self.steps > 1 and len(self.executor.outputs[0]) == 2 and "MXNET_DISABLE_MKLDNN_FC_OPT" not in os.environ:
            raise mx.MXNetError("Check failed: !IsMKLDNNData(): We can't generate TBlob for MKLDNN data.")
"""


def test_fused_dense_layers_are_turned_off_only_for_a_model_that_fails_with_them(scratch):
    scratch.edit("bench_models/on_mxnet.py", "    def forward(self) -> Arrays:\n", FAILS_WHEN_FUSED)
    write(scratch.path / "m", classifier(), {"data": PICTURES})
    command = "model", "m", "--shape", "1,3,8,8"
    assert not any("MKLDNN" in name for name in steps(scratch.json(*command))[0]["facts"])
    document = scratch.json(*command, "--batch", "1,2", "--against", "onnxruntime")
    on_mxnet = [step for step in steps(document) if step["params"]["runtime"] == "mxnet"]
    assert [(step["status"], step["facts"]["MXNET_DISABLE_MKLDNN_FC_OPT"]) for step in on_mxnet] == [("ok", "1")] * 2
    assert "MXNET_MKLDNN_ENABLED" not in on_mxnet[0]["facts"] and len(document["speedups"]) == 2


def test_a_registered_model_that_fails_on_onednn_is_measured_and_gated_without_it(scratch):
    network = sym.Deconvolution(var("data"), kernel=(3, 3), stride=(2, 2), target_shape=(16, 16), num_filter=2)
    write(scratch.path / "m", network, {"data": PICTURES})
    (scratch.path / "models.toml").write_text('[models.up]\nprefix = "m"\nshapes = { data = [1, 3, 8, 8] }\n')
    results = scratch.json("run", "--quick", "-b", r"model_up\.forward", "-b", ONE)["results"]
    disabled = {each["benchmark"]: each["facts"].get("MXNET_MKLDNN_ENABLED") for each in results}
    assert disabled == {"model_up.forward": "0", "toy.forward": None}
    assert "The model ran with MXNET_MKLDNN_ENABLED=0, since it fails on oneDNN." in results[-1]["warnings"]
    (case,) = scratch.json("gate", "HEAD", "-b", r"model_up\.forward", "--threshold", "200")["cases"]
    assert case["outputs"] == "match" and "MXNET_MKLDNN_ENABLED=0" in case["settings"]


def test_a_remedy_does_not_hide_that_the_head_has_broken_a_registered_model(scratch):
    write(scratch.path / "m", classifier(), {"data": PICTURES})
    (scratch.path / "models.toml").write_text(
        '[models.net]\nprefix = "m"\nbatch = 2\nshapes = { data = [1, 3, 8, 8] }\n'
    )
    scratch.edit("bench_models/on_mxnet.py", "    def forward(self) -> Arrays:\n", FAILS_WHEN_FUSED)
    (case,) = scratch.json("gate", "HEAD", "-b", r"model_net\.forward", "--threshold", "200", status=1)["cases"]
    assert case["verdict"] == "failed" and "the base needs none" in case["note"]
