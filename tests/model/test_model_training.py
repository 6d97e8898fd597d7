"""A checkpoint in training, and in another precision."""

import mxnet as mx
import numpy as np
import pytest

from bench_models.checkpoint.graph import to_graph, to_symbol
from bench_models.checkpoint.loading import load
from bench_models.checkpoint.precision import mixed
from bench_models.checkpoint.training import seeded_head
from bench_models.on_mxnet import Bound
from bench_models.workload import BadInput, Unsupported
from tests.checkpoints import arguments_for, build, classifier, var, write

sym, SHAPES = mx.sym, {"data": (4, 3, 8, 8)}


def scores():
    return classifier().get_internals()["fc_output"]


def made_loss():
    y = scores()
    return sym.Group([sym.BlockGrad(y), sym.MakeLoss(sym.square(y))])


def regression():
    return sym.LinearRegressionOutput(scores(), name="out")


def modules_gradients(prefix, inputs, heads=None):
    symbol, weights, states = mx.model.load_checkpoint(str(prefix), 0)
    labels = [name for name in symbol.list_arguments() if name.endswith("label")]
    module = mx.mod.Module(symbol, ["data"], labels)
    module.bind(list(SHAPES.items()), [(name, inputs[name].shape) for name in labels] or None)
    module.set_params(weights, states)
    module.forward(
        mx.io.DataBatch([mx.nd.array(inputs["data"])], [mx.nd.array(inputs[n]) for n in labels]), is_train=True
    )
    module.backward(heads)
    return {f"d_{name}": module._exec_group.execs[0].grad_dict[name].asnumpy() for name in weights}


@pytest.mark.parametrize("network", [classifier, regression, made_loss, scores])
def test_gradients_are_modules(tmp_path, network):
    prefix = write(tmp_path / "m", network(), SHAPES)
    model = build(prefix, SHAPES, train=True)
    before = {name: array.asnumpy() for name, array in model.forward().items()}
    heads = [mx.nd.array(seeded_head(0, (4, 5), np.float32))] if network is scores else None
    expected = modules_gradients(prefix, model.inputs, heads)
    assert np.abs(expected["d_conv_weight"]).max() > 0.01 and ("its own loss" in model.note) == (heads is None)
    for _ in range(2):
        got = model.forward_backward()
        assert {name for name in got if name.startswith("d_")} == set(expected)
        for name, gradient in expected.items():
            np.testing.assert_allclose(got[name].asnumpy(), gradient, atol=1e-5 * max(1, np.abs(gradient).max()))
    for name, array in model.forward().items():  # training has not moved the BatchNorm
        np.testing.assert_array_equal(array.asnumpy(), before[name])


def test_an_output_beside_the_loss_adds_no_gradient(tmp_path):
    loss = classifier()
    both = write(tmp_path / "both", sym.Group([loss.get_internals()["fc_output"] * 2, loss]), SHAPES)
    got, expected = (
        build(p, SHAPES, train=True).forward_backward() for p in (both, write(tmp_path / "m", loss, SHAPES))
    )
    np.testing.assert_allclose(got["d_conv_weight"].asnumpy(), expected["d_conv_weight"].asnumpy(), atol=1e-6)


def test_nothing_to_train(tmp_path):
    sym.relu(var("data")).save(str(tmp_path / "m-symbol.json"))
    with pytest.raises(BadInput, match="nothing to train"):
        build(tmp_path / "m", SHAPES, train=True)


@pytest.mark.parametrize("trains", [False, True])
def test_mixed_precision_computes_the_model_in_float16(tmp_path, trains):
    """The CPU has no float16 product, so here each product widens what the conversion has narrowed."""
    prefix = write(tmp_path / "m", scores(), SHAPES)
    converted = mixed(load("cpu", **arguments_for(prefix, SHAPES)), trains)
    assert converted.values["fc_weight"].dtype == ("float32" if trains else "float16")
    layers = converted.network.get_internals()
    types = dict(
        zip(
            layers.list_outputs(),
            layers.infer_type(**{n: v.dtype for n, v in converted.values.items() if "moving" not in n})[1],
            strict=True,
        )
    )
    assert types["conv_output"] == types["fc_output"] == np.float16

    graph = to_graph(converted.network)
    for node in graph["nodes"]:
        node["attrs"].pop("__dtype__", None)
        if node["op"] == "amp_cast":
            node["attrs"]["dtype"] = "float32"
    rounded = {name: value.astype("float16").astype("float32") for name, value in converted.values.items()}
    (got,) = Bound(to_symbol(graph), "cpu", rounded, [], converted.outputs).forward().values()
    (expected,) = build(prefix, SHAPES).forward().values()
    assert 1e-5 < np.abs((got - expected).asnumpy()).max() / np.abs(expected.asnumpy()).max() < 1e-2
    assert converted.outputs == ["fc_output"]
    with pytest.raises(Unsupported, match="no float16 matrix product on the CPU"):
        build(prefix, SHAPES, dtype="float16")
