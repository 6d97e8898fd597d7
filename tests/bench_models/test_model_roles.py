"""What a graph's variables are taken for, and the shapes and values that follow."""

import mxnet as mx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench_models.workload import BadInput
from tests.checkpoints import build, export, output_of, sequential, var, write

sym = mx.sym


def dense(data, width=3):
    return sym.FullyConnected(data, num_hidden=width, name="fc")


def unweighted(tmp_path, symbol):
    symbol.save(str(tmp_path / "m-symbol.json"))
    return tmp_path / "m"


def decided(model):
    return {variable.name: (variable.role, variable.shape) for variable in model.variables}


def test_what_the_user_names_wins_over_the_params_file(tmp_path):
    prefix = write(tmp_path / "m", dense(var("x")) + var("prev"), {"x": (1, 4)}, prev=np.zeros((1, 3)))
    np.save(tmp_path / "prev.npy", np.full((1, 3), 100))
    stored = build(prefix, {"": (1, 4)})
    assert decided(stored)["prev"] == ("weight", (1, 3))
    given = output_of(prefix, shapes={"x": (1, 4)}, files={"prev": str(tmp_path / "prev.npy")})
    np.testing.assert_allclose(given, output_of(prefix, shapes={"x": (1, 4)}) + 100, rtol=1e-6)


@pytest.mark.parametrize("name", ["", "x"])
@pytest.mark.parametrize("stored", [{}, {"x": np.ones((2, 4))}])
def test_an_input_may_be_stored_or_have_a_learning_rate(tmp_path, name, stored):
    prefix = write(tmp_path / "m", dense(var("x", lr_mult=0.5)), {"x": (2, 4)}, **stored)
    assert output_of(prefix, shapes={name: (8, 4)}).shape == (8, 3)


MOVES = [
    sym.transpose,
    lambda x: sym.reshape(x, (-1, 4)),
    lambda x: sym.cast(x, "int32"),
    lambda x: sym.slice_axis(x, axis=0, begin=0, end=None),
    lambda x: sym.concat(x, x, dim=0),
    sym.BlockGrad,
]


@given(st.lists(st.sampled_from(MOVES), max_size=4), st.sampled_from(["Embedding", "one_hot", "take"]))
def test_ids_cover_the_vocabulary_whatever_moves_them(tmp_path_factory, moves, looker):
    ids = var("data")
    for move in moves:
        ids = move(ids)
    looked_up = {
        "Embedding": sym.Embedding(ids, input_dim=50, output_dim=2),
        "one_hot": sym.one_hot(ids, depth=50),
        "take": sym.take(sym.ones((50, 2)), ids),
    }[looker]
    values = build(unweighted(tmp_path_factory.mktemp("ids"), looked_up), {"": (20, 40)}).inputs["data"]
    assert set(values.ravel()) == set(range(50))


@pytest.mark.parametrize("operator", [sym.SequenceLast, sym.SequenceMask, sym.SequenceReverse])
def test_lengths_are_full_and_follow_the_batch(tmp_path, operator):
    steps = sym.swapaxes(var("data"), 0, 1)
    prefix = unweighted(tmp_path, operator(steps, sym.cast(var("n"), "float32"), use_sequence_length=True))
    for shapes in ({"data": (2, 6, 3)}, {"data": (2, 6, 3), "n": (2,)}):
        assert build(prefix, shapes, batch=5).inputs["n"].tolist() == [6] * 5
    np.save(tmp_path / "n.npy", [3, 7])
    with pytest.raises(BadInput, match="lengths from 3 to 7, and the sequences have 6"):
        build(prefix, {"data": (2, 6, 3)}, {"n": str(tmp_path / "n.npy")})


def test_boxes_lie_in_the_pictures(tmp_path):
    prefix = unweighted(tmp_path, sym.ROIPooling(var("data"), var("rois"), pooled_size=(2, 2), spatial_scale=1))
    picture, left, top, right, bottom = build(prefix, {"data": (2, 3, 8, 20), "rois": (30, 5)}).inputs["rois"].T
    assert set(picture) == {0, 1} and min(*left, *top) >= 0 and max(bottom) < 8 <= max(right) < 20
    assert (left <= right).all() and (top <= bottom).all()


@pytest.mark.parametrize(
    ("layout", "shape", "at_64"), [("TNC", (20, 2, 5), (20, 64, 5)), ("NTC", (2, 20, 5), (64, 20, 5))]
)
def test_the_batch_axis_of_a_recurrent_layer(tmp_path, layout, shape, at_64):
    fused = export(tmp_path / "fused", sequential(mx.gluon.rnn.LSTM(8, layout=layout)), shape)
    unrolled = unweighted(tmp_path, mx.rnn.LSTMCell(8).unroll(20, var("data"), layout=layout, merge_outputs=True)[0])
    for prefix in (fused, unrolled):
        assert build(prefix, {"": shape}).items == 2
        assert build(prefix, {"": shape}, batch=64).inputs["data"].shape == at_64


def test_a_zero_marks_the_batch_axis_and_samples_repeat_along_it(tmp_path):
    np.save(tmp_path / "x.npy", x := np.arange(6.0).reshape(3, 2))
    prefix = unweighted(tmp_path, sym.relu(var("data")))
    assert (
        output_of(prefix, shapes={"": (3, 0)}, files={"": str(tmp_path / "x.npy")}, batch=3).tolist()
        == x[:, [0, 1, 0]].tolist()
    )


def language_model():
    rows = sym.reshape(sym.Embedding(var("data"), input_dim=20, output_dim=4), (-1, 4))
    return sym.SoftmaxOutput(dense(rows, 20), sym.reshape(var("softmax_label"), (-1,)))


def detector():
    scores = sym.Convolution(var("data"), kernel=(1, 1), num_filter=3)
    flat = sym.reshape(scores, (0, 3, -1))
    targets = sym.contrib.MultiBoxTarget(sym.contrib.MultiBoxPrior(scores), var("boxes"), flat)
    return sym.SoftmaxOutput(flat, targets[2], multi_output=True)


def reader():
    return sym.MakeLoss(sym.CTCLoss(sym.swapaxes(var("data"), 0, 1), var("text")))


@pytest.mark.parametrize(
    ("network", "shape", "label", "expected"),
    [
        (language_model, (2, 5), "softmax_label", (3, 5)),
        (detector, (2, 3, 4, 4), "boxes", (3, 1, 5)),
        (reader, (2, 6, 4), "text", (3, 1)),
    ],
)
def test_labels_that_mxnet_cannot_infer(tmp_path, network, shape, label, expected):
    model = build(unweighted(tmp_path, network()), {"": shape}, batch=3)
    assert decided(model)[label] == ("label", expected)
    assert all(np.isfinite(array.asnumpy()).all() for array in model.forward().values())


def test_further_inputs_and_states_are_inferred_or_asked_for_without_a_picture(tmp_path):
    recurrent = sym.FullyConnected(var("l0_init_h"), num_hidden=3, name="h2h")
    prefix = write(
        tmp_path / "rnn",
        dense(var("data")) + var("Hidden") + recurrent,
        {"data": (1, 4), "Hidden": (1, 3), "l0_init_h": (1, 7)},
    )
    assert decided(build(prefix, {"": (2, 4)})) == {
        "data": ("input", (2, 4)),
        "Hidden": ("input", (2, 3)),
        "l0_init_h": ("state", (2, 7)),
    }
    with pytest.raises(BadInput, match=r"for the input other\. Pass --shape other=BATCH,\.\.\.,"):
        build(unweighted(tmp_path, sym.concat(var("data"), var("other"))), {"": (2, 4)})


def test_the_user_can_override_a_role(tmp_path):
    prefix = unweighted(tmp_path, var("data") + var("mask_label"))
    assert not build(prefix, {"": (2, 40)}).inputs["mask_label"].any()
    model = build(prefix, {"": (2, 40)}, roles={"mask_label": ("index", 2)})
    assert set(model.inputs["mask_label"].ravel()) == {0, 1}
    with pytest.raises(BadInput, match="--role mask_label=index:N"):
        build(prefix, {"": (2, 4)}, roles={"mask_label": ("index", 0)})
    with pytest.raises(BadInput, match="Did you mean mask_label"):
        build(prefix, {"": (2, 4)}, roles={"mask": ("input", 0)})


def test_ids_that_miss_the_vocabulary_get_a_caution(tmp_path):
    shifted = write(tmp_path / "a", sym.Embedding(var("data") + 1, input_dim=10, output_dim=3), {"data": (1, 3)})
    assert "--role data=index" in build(shifted, {"": (1, 3)}).cautions[0]
    assert not build(shifted, {"": (1, 3)}, roles={"data": ("index", 9)}).cautions
    plain = write(tmp_path / "b", sym.Embedding(var("data"), input_dim=10, output_dim=3), {"data": (1, 3)})
    for ids, count in [([0, 1, 9], 0), ([0, 1, 10], 1), ([-3, 1, 9], 1)]:
        np.save(tmp_path / "ids.npy", [ids])
        assert len(build(plain, files={"": str(tmp_path / "ids.npy")}).cautions) == count


def test_a_chosen_length_may_not_pass_the_end(tmp_path):
    prefix = unweighted(tmp_path, sym.SequenceLast(var("data"), var("n"), use_sequence_length=True))
    assert build(prefix, {"data": (6, 2, 5)}, roles={"n": ("length", 4)}).inputs["n"].tolist() == [4, 4]
    with pytest.raises(BadInput, match="The model has 6"):
        build(prefix, {"data": (6, 2, 5)}, roles={"n": ("length", 7)})


def test_shapes_that_contradict_each_other_are_shown(tmp_path):
    prefix = unweighted(tmp_path, var("data") + var("b"))
    with pytest.raises(BadInput, match="data is given twice"):
        build(prefix, {"": (4, 5), "data": (8, 5)})
    with pytest.raises(BadInput, match="of data, 4,5; of b, 3,5"):
        build(prefix, {"data": (4, 5), "b": (3, 5)})
    np.save(file := str(tmp_path / "x.npy"), np.ones((2, 7)))
    assert build(prefix, {"": (4, 5)}, {"": file}).variables[0].source == f"{file}, whose shape replaces 4,5"
    assert build(prefix, {"": (4, 7)}, {"": file}).variables[0].source == file
