"""The references, against finite differences, and the networks against their papers."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench_models import graphs
from bench_models.mlp.problem import Mlp
from bench_models.operators.table import operators
from bench_models.rnn.problem import Rnn
from bench_models.seeded import draw
from bench_models.sparse.reference import Reference
from bench_models.sparse.rows import click_log
from bench_models.vision import resnet152, style_generator, yolo, yolo_loss
from bench_models.vision.layers import Symbols, Tape
from benchmarks.operators import OPERATORS

small = st.integers(1, 4)


def assert_gradients(loss, values, gradients):
    """Along a random direction for each array."""
    assert gradients
    for name, gradient in gradients.items():
        direction = draw(f"along {name}", values[name].shape, "float64")
        up, down = (loss({**values, name: values[name] + step * direction}) for step in (1e-7, -1e-7))
        assert (up - down) / 2e-7 == pytest.approx((gradient * direction).sum(), rel=1e-4, abs=1e-6), name


@given(small, small, small)
def test_mlp(batch, hidden, layers):
    mlp = Mlp(batch, hidden, layers)
    values = mlp.draw("float64")

    def loss(v):
        return -np.log(mlp.reference(v)["probabilities"][np.arange(batch), v["label"].astype(int)]).sum()

    result = mlp.reference(values)
    assert_gradients(loss, values, {name: result[f"d_{name}"] for name in mlp.parameters()})


@given(
    st.builds(
        Rnn,
        small,
        small,
        small,
        small,
        st.integers(1, 3),
        st.booleans(),
        st.sampled_from(["tanh", "relu", "lstm", "gru"]),
    )
)
def test_rnn(rnn):
    values = rnn.draw("float64")
    result = rnn.reference(values)
    gradients = {name: result[f"d_{name}"] for name in rnn.differentiated()}
    assert_gradients(lambda v: rnn.reference(v)["loss"][0], values, gradients)


@pytest.mark.parametrize("name", [name for name in OPERATORS if name != "BlockGrad"])
def test_operator(name):
    operator = operators(2, 3, 4)[name]
    values = {key: draw(key, shape, "float64") for key, shape in operator.inputs.items()}
    output, backward = operator.reference(*values.values())
    head = draw("head", output.shape, "float64")
    gradients = dict(zip(values, backward(head), strict=True))
    assert_gradients(lambda v: (operator.reference(*v.values())[0] * head).sum(), values, gradients)


def test_every_operator_in_the_table_has_cases():
    assert list(operators(1, 1, 1)) == OPERATORS


def every_layer(net):
    x = net.batch_norm(net.convolution(net.input("x"), "a", 3, 3, stride=2), "bn")
    x = net.max_pool(net.upsample(net.relu(x, 0.1)), 3, 2, pad=1)
    x = net.concat(net.add(x, net.convolution(x, "b", 3, 1)), net.relu(x))
    return net.dense(net.global_pool(x, "pool"), "dense", 2)


def test_tape():
    values = graphs.seeded_values(every_layer(Symbols()), {"x": (2, 2, 7, 7)}, "float64")
    tape, head = Tape(values, training=True), draw("head", (2, 2), "float64")
    gradients = {n: g for n, g in tape.gradients(every_layer(tape), head).items() if "moving" not in n}
    assert_gradients(lambda v: (every_layer(Tape(v, training=True)).value * head).sum(), values, gradients)


def test_sparse():
    rows, weight = click_log(50, 160), draw("w", (160, 2), "float64")

    def loss(v):
        model = Reference(weight)
        model.table = v["table"]
        right = model.probabilities(rows)[np.arange(50), rows.labels.astype(int)]
        return -(np.log(right) * (1 + rows.labels)).sum()  # a positive row counts twice

    model = Reference(weight)
    assert_gradients(loss, {"table": model.table}, {"table": model.gradient(rows)})


def test_yolo_loss_by_hand():
    label, prediction = np.zeros((2, 25)), np.zeros((2, 30))
    label[0, :6] = 0.5, 0.5, 0.4, 0.4, 1, 1
    prediction[0, 5:11] = 0.5, 0.5, 0.4, 0.2, 0.75, 0.5  # a quarter of the object, inside it
    prediction[1, 4] = 0.6
    loss, gradient = yolo_loss.reference(prediction, label, batch=1)
    assert loss[0] == pytest.approx(5 * 0.2**2 + (0.75 - 0.25) ** 2 + 0.5**2 + 0.5 * 0.6**2)
    assert gradient[0, [8, 9, 10]] == pytest.approx([-2, 1, -1])


def parameters(symbol, inputs):
    shapes = graphs.argument_shapes(symbol, inputs)
    return {name: math.prod(shapes[name]) for name in symbol.list_arguments() if name not in inputs}


def test_resnet152_is_the_published_one():
    symbol, inputs = resnet152.features(Symbols()), {"data": (1, 3, 224, 224)}
    counts = parameters(symbol, inputs)
    assert sum(counts.values()) + 2048 * 1000 + 1000 == 60_192_808  # with the classifier that is cut off
    assert sum(name.endswith("weight") and "shortcut" not in name for name in counts) + 1 == 152
    assert graphs.count_flops(symbol, inputs)[0] / 2 == pytest.approx(11.3e9, rel=0.005)
    assert (symbol.list_outputs(), symbol.infer_shape(**inputs)[1]) == (["pool1_output"], [(1, 2048, 1, 1)])


def test_yolo_is_the_published_one():
    symbol, inputs = yolo.detector(Symbols()), {"data": (1, 3, 448, 448)}
    counts = parameters(symbol, inputs)
    assert sum("conv" in name and name.endswith("weight") for name in counts) == 24
    assert counts["head_dense1_weight"] == 7 * 7 * 1024 * 4096
    assert sum(counts.values()) == pytest.approx(271.7e6, rel=0.001)
    assert graphs.count_flops(symbol, inputs)[0] == pytest.approx(40.2e9, rel=0.02)
    assert symbol.infer_shape(**inputs)[1] == [(1, 7 * 7 * 30)]


def test_style_generator_grows_by_eight_channels_a_scale():
    symbol, inputs = style_generator.generator(Symbols(), 5), style_generator.input_shapes(2, 5)
    joins = sum(n for name, n in parameters(symbol, inputs).items() if name.startswith("join") and "weight" in name)
    assert joins == 19 * (16**2 + 24**2 + 32**2 + 40**2)
    assert symbol.infer_shape(**inputs)[1] == [(2, 3, 256, 256)]


def test_click_log_is_skewed_and_imbalanced():
    rows = click_log(20_000)
    assert len(rows.indices) / len(rows) == pytest.approx(15, abs=0.1)
    assert 0.1 < rows.labels.mean() < 0.25
    assert np.bincount(rows.indices).max() > 500 and rows.indices.max() > 990_000


def test_two_contexts_get_the_gradients_of_one_executor_on_the_whole_batch():
    from bench_models.mlp import executor, parallel

    sizes = {"batch": 512, "hidden": 512, "layers": 1}
    whole = executor.build("cpu", **sizes).forward_backward()
    workload = parallel.build("cpu", cards=2, **sizes)
    workload.forward_backward()  # a second step must not add to the first
    split = {name: array for name, array in workload.forward_backward().items() if name.startswith("d_")}
    assert len(split) == 8 and len({array.context for array in split.values()}) == 2
    for name, array in split.items():
        expected = whole[name.partition(" ")[0]].asnumpy()
        assert abs(array.asnumpy() - expected).max() <= 1e-5 * abs(expected).max()
