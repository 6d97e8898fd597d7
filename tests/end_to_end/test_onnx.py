"""A model against ONNX Runtime, with the real exporter and runtime in the environments that are built for them."""

import subprocess

import mxnet as mx
import numpy as np
import pytest
from mxnet.gluon.model_zoo import vision

from mxbench.core.errors import UserError
from mxbench.machine.device import Device
from mxbench.model.onnx_runtime import Export
from mxbench.model.variant import Variant
from mxbench.sampling.launcher import Launcher
from mxbench.subject import pinned
from mxbench.subject.environments import Pinned
from mxbench.subject.project import Project
from scripts.scratch import ROOT
from tests.checkpoints import arguments_for, classifier, export, sequential, var, write

sym, rnn, PICTURES = mx.sym, mx.gluon.rnn, (2, 3, 8, 8)


@pytest.fixture(scope="module")
def check(launcher):
    project, cpu = Project(ROOT), Device(None)
    exporter = Launcher(project, cpu, Pinned(project, cpu, requirements=pinned.ONNX))

    def check(prefix, shape, batches=(1, 3)):
        reference = Variant("m", launcher, "checkpoint", arguments_for(prefix, {"": shape}))
        exported = Export(reference, exporter, launcher, prefix.parent)
        agreement = exported.check(batches)
        assert list(exported.variants) == list(batches) or agreement.status != "match"
        return agreement

    with exporter:
        yield check


def convolution():
    return sym.Convolution(var("data"), kernel=(3, 3), num_filter=4, name="conv")


def prelu():
    return sym.FullyConnected(sym.LeakyReLU(convolution(), act_type="prelu", name="slopes"), num_hidden=2)


SYMBOLS = {
    "fix_gamma, the default flatten and a loss": classifier,
    "PReLU": prelu,
    "mean": lambda: sym.mean(convolution(), axis=(2, 3), keepdims=1),
    "switches as numbers": lambda: sym.Pooling(convolution(), kernel=(3, 3), pad=(1, 1), pool_type="avg", count_include_pad=1),
    "losses": lambda: sym.Group([sym.SoftmaxOutput(y := convolution(), multi_output=True), sym.LogisticRegressionOutput(y), sym.LinearRegressionOutput(y)]),
    "repeated names": lambda: sym.Group([y := sym.relu(convolution(), name="same"), sym.tanh(y, name="same")]),
    "an RNN with states as inputs": lambda: sym.RNN(sym.reshape(sym.swapaxes(var("data"), 0, 1), (0, 0, 64)), state_size=4, num_layers=1, mode="lstm", name="lstm"),
}  # fmt: skip
BLOCKS = {
    "ResNet-18": (vision.resnet18_v1, (1, 3, 64, 64)),
    "MobileNetV2": (vision.mobilenet_v2_1_0, (1, 3, 64, 64)),
    "SqueezeNet": (vision.squeezenet1_1, (1, 3, 224, 224)),
    "LSTM": (lambda: sequential(mx.gluon.nn.Embedding(30, 4), rnn.LSTM(8)), (6, 2)),
    "GRU": (lambda: sequential(rnn.GRU(8, layout="NTC")), (2, 6, 4)),
}


@pytest.mark.parametrize("name", [*SYMBOLS, *BLOCKS])
def test_exports_agree(check, tmp_path, name):
    if name in SYMBOLS:
        shape, symbol = PICTURES, SYMBOLS[name]()
        states = {state: (1, 2, 4) for state in symbol.list_arguments() if "_state" in state}
        write(tmp_path / "m", symbol, {"data": shape, **states})
    else:
        make, shape = BLOCKS[name]
        export(tmp_path / "m", make(), shape)
    agreement = check(tmp_path / "m", shape)
    assert (agreement.status, agreement.layer) == ("match", None) and agreement.error < 1e-4, agreement


def test_an_operator_that_cannot_be_exported_is_named(check, tmp_path):
    with pytest.raises(UserError, match=r"erfinv \(the layer odd\)"):
        check(write(tmp_path / "m", sym.erfinv(sym.tanh(convolution()), name="odd"), {"data": PICTURES}), PICTURES)


def test_a_deconvolution_with_its_default_of_no_bias_agrees(scratch):
    network = sym.Deconvolution(convolution(), kernel=(4, 4), stride=(2, 2), num_filter=4)
    write(scratch.path / "m", network, {"data": PICTURES})
    assert (
        scratch.json("model", "m", "--shape", "2,3,8,8", "--against", "onnxruntime")["agreement"]["status"] == "match"
    )


def test_weights_past_the_formats_limit_are_refused_unless_they_are_cut_off(scratch):
    scratch.edit("bench_models/onnx_export/conversion.py", "2**31 - 2**24", "1000")
    write(scratch.path / "m", classifier(), {"data": PICTURES})
    command = "model", "m", "--shape", "2,3,8,8", "--against", "onnxruntime"
    assert "an ONNX file holds less than 2 GiB" in scratch.mxbench(*command, status=2).stderr
    assert scratch.json(*command, "--output", "relu")["agreement"]["status"] == "match"


@pytest.mark.parametrize(
    ("network", "file", "repair", "status", "layer"),
    [
        (classifier, "normalisation", 'layer["fix_gamma"]', "mismatch", "bn"),
        (prelu, "activations", "slopes.rank == 1", "failed", "slopes"),
    ],
)
def test_without_a_repair_the_layer_is_named_and_nothing_is_claimed(scratch, network, file, repair, status, layer):
    scratch.edit(f"bench_models/onnx_export/translations/{file}.py", repair, "False")
    write(scratch.path / "m", network(), {"data": PICTURES})
    document = scratch.json(
        "model", "m", "--shape", "2,3,8,8", "--against", "onnxruntime", "--save-onnx", "m.onnx", status=1
    )
    assert (document["agreement"]["status"], document["agreement"]["layer"]) == (status, layer)
    assert document["results"] == document["speedups"] == [] and not (scratch.path / "m.onnx").exists()


def test_both_are_timed_and_the_saved_file_is_measured_with_its_roles(scratch):
    export(scratch.path / "m", BLOCKS["LSTM"][0](), (6, 2))
    np.save(scratch.path / "ids.npy", np.arange(30).reshape(6, 5))
    flags = "--input", "ids.npy", "--batch", "1,2", "--save-output", "mxnet.npy"
    document = scratch.json("model", "m", *flags, "--against", "onnxruntime", "--save-onnx", "m.onnx")
    steps = [result for result in document["results"] if result["benchmark"] == "model.forward"]
    assert [(s["params"]["batch"], s["params"]["runtime"], s["facts"]["framework"].split()[0]) for s in steps] == [
        (batch, runtime, runtime) for batch in (1, 2) for runtime in ("mxnet", "onnxruntime")
    ]
    assert not any("The step" in warning for step in steps for warning in step["warnings"])
    assert document["agreement"]["status"] == "match" and len(document["speedups"]) == 2

    alone = scratch.json("model", "m.onnx", "--input", "ids.npy", "--save-output", "onnx.npy")
    np.testing.assert_allclose(np.load(scratch.path / "onnx.npy"), np.load(scratch.path / "mxnet.npy"), atol=1e-5)
    assert [(v["role"], v["batch_axis"]) for v in alone["variables"]] == [("index", 1)]
    assert alone["results"][0]["params"] == {"batch": 5}


def test_the_export_is_not_blamed_for_mxnets_own_nan(scratch):
    write(scratch.path / "m", sym.log(convolution()), {"data": PICTURES})
    done = scratch.mxbench("model", "m", "--shape", "2,3,8,8", "--against", "onnxruntime", status=2)
    assert "MXNet's own outputs cannot be compared" in done.stderr


FOREIGN = """
import numpy as np, onnx
from onnx import helper as h
nodes = [h.make_node("Transpose", ["ids"], ["t"]), h.make_node("Gather", ["table", "t"], ["y"])]
ids, y = h.make_tensor_value_info("ids", 7, [%r, "steps"]), h.make_tensor_value_info("y", 1, None)
graph = h.make_graph(nodes, "g", [ids], [y], [onnx.numpy_helper.from_array(np.ones((70, 2), "float32"), "table")])
onnx.save(h.make_model(graph, ir_version=7, opset_imports=[h.make_opsetid("", 13)]), "m.onnx")
"""


@pytest.mark.parametrize(("batch", "to_fill", "shown"), [("n", "N", "n"), (-1, "SIZE", "?")])
def test_a_file_from_elsewhere(scratch, launcher, batch, to_fill, shown):
    subprocess.run([launcher.environment.python("onnxruntime"), "-c", FOREIGN % batch], cwd=scratch.path, check=True)
    assert f"--shape ids={to_fill},STEPS" in scratch.mxbench("model", "m.onnx", status=2).stderr
    assert (
        f"fixes ids at {shown},steps, and not 2,3,4"
        in scratch.mxbench("model", "m.onnx", "--shape", "2,3,4", status=2).stderr
    )
    (ids,) = scratch.json("model", "m.onnx", "--shape", "2,9")["variables"]
    assert (ids["role"], ids["limit"], ids["dtype"]) == ("index", 70, "int64")
    path = scratch.path / "m.onnx"
    path.write_bytes(path.read_bytes()[:200])
    assert "is truncated" in scratch.mxbench("model", "m.onnx", status=2).stderr
