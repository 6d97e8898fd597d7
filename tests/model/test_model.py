"""Checkpoints as people have them."""

import json
import pickle
import struct
from pathlib import Path

import mxnet as mx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench_models import custom_ops
from bench_models.checkpoint.params_file import read_params
from bench_models.workload import BadInput
from mxbench.core.errors import UserError
from mxbench.inputs.models_toml import registered_models
from tests.checkpoints import build, classifier, output_of

SHAPE = (2, 3, 8, 8)
X = np.random.default_rng(0).standard_normal(SHAPE).astype("float32")


def save(prefix, symbol, shapes, epoch=0):
    """Returns what MXNet's own Module gives for X in every input."""
    labels = [name for name in symbol.list_arguments() if name.endswith("label")]
    module = mx.mod.Module(symbol, list(shapes), labels)
    inferred = dict(zip(symbol.list_arguments(), symbol.infer_shape(**shapes)[0], strict=True))
    module.bind(list(shapes.items()), [(name, inferred[name]) for name in labels] or None, for_training=False)
    module.init_params(mx.init.Xavier())
    module.save_checkpoint(str(prefix), epoch)
    module.forward(mx.io.DataBatch([mx.nd.array(X)] * len(shapes)), is_train=False)
    return module.get_outputs()[0].asnumpy()


@pytest.fixture
def model(tmp_path):
    (tmp_path / "mes modèles").mkdir()
    prefix = tmp_path / "mes modèles" / "net v1.5"
    expected = save(prefix, classifier(), {"data": SHAPE}, epoch=7)
    np.save(tmp_path / "x.npy", X)
    return prefix, expected


@pytest.mark.parametrize("suffix", ["", "-symbol.json", "-0007.params", "/.."])
def test_any_way_to_name_it(model, tmp_path, suffix):
    prefix, expected = model
    path = prefix.parent if suffix == "/.." else f"{prefix}{suffix}"
    np.testing.assert_allclose(output_of(path, files={"": str(tmp_path / "x.npy")}), expected, atol=1e-5)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "content", "batch"),
    [
        ("net v1.5-shapes.json", [{"shape": [16, 3, 8, 8], "name": "data"}], 16),
        ("signature.json", {"inputs": [{"data_name": "data", "data_shape": [0, 3, 8, 8]}]}, 1),
    ],
)
def test_shapes_from_files_in_any_encoding(model, encoding, name, content, batch):
    prefix, _ = model
    symbol = Path(f"{prefix}-symbol.json")
    for path, text in ((symbol, symbol.read_text()), (prefix.parent / name, json.dumps(content, indent=1))):
        path.write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert output_of(prefix).shape == (batch, 5)
    assert output_of(prefix, batch=3, output="relu").shape == (3, 4, 6, 6)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_gluon(tmp_path, dtype):
    net = mx.gluon.nn.HybridSequential()
    net.add(mx.gluon.nn.Conv2D(2, 3), mx.gluon.nn.BatchNorm(), mx.gluon.nn.Dense(3))
    net.initialize()
    net.cast(dtype)
    net.hybridize()
    expected = net(mx.nd.array(X, dtype=dtype)).asnumpy()
    net.export(str(tmp_path / "g"))
    np.save(tmp_path / "x.npy", X)
    np.testing.assert_allclose(output_of(tmp_path / "g", files={"data": str(tmp_path / "x.npy")}), expected, atol=1e-5)


def test_the_oldest_formats(tmp_path):
    def node(op, name, inputs=(), **param):
        return {"op": op, "name": name, "param": param, "inputs": [[i, 0] for i in inputs], "backward_source_id": -1}

    nodes = [*(node("null", name) for name in ("data", "fc_weight", "fc_bias"))]
    nodes.append(node("FullyConnected", "fc", [0, 1, 2], num_hidden="1", no_bias="False"))
    (tmp_path / "old-symbol.json").write_text(json.dumps({"nodes": nodes, "arg_nodes": [0, 1, 2], "heads": [[3, 0]]}))
    arrays = struct.pack("<3I3i2f", 2, 1, 2, 2, 0, 0, 2, 3) + struct.pack("<2I3if", 1, 1, 2, 0, 0, 10)  # saved on a GPU
    names = b"".join(struct.pack("<Q", len(name)) + name for name in (b"arg:fc_weight", b"arg:fc_bias"))
    (tmp_path / "old-0001.params").write_bytes(struct.pack("<3Q", 0x112, 0, 2) + arrays + struct.pack("<Q", 2) + names)
    np.save(tmp_path / "x.npy", np.ones((1, 2)))
    assert output_of(tmp_path / "old", files={"": str(tmp_path / "x.npy")}).tolist() == [[15]]


def test_several_inputs_and_our_custom_operators(tmp_path):
    both = custom_ops.spatial_dropout(mx.sym.var("a"), 0.5, 3) + mx.sym.var("b")
    net = mx.sym.FullyConnected(custom_ops.log_sum_exp(both, -1), num_hidden=2)
    net = custom_ops.weighted_logistic_regression(net, mx.sym.var("y_label"), 2, 1)
    expected = save(tmp_path / "m", net, {"a": SHAPE, "b": SHAPE})
    np.save(tmp_path / "x.npy", X)
    np.testing.assert_allclose(
        output_of(tmp_path / "m", files=dict.fromkeys("ab", str(tmp_path / "x.npy"))), expected, atol=1e-5
    )
    with pytest.raises(BadInput, match="for the input a, b"):
        build(tmp_path / "m")
    with pytest.raises(BadInput, match="say which is meant"):
        build(tmp_path / "m", shapes={"": SHAPE})


def test_an_input_that_is_not_batched_keeps_its_shape(tmp_path):
    pooled = mx.sym.ROIPooling(mx.sym.var("data"), mx.sym.var("rois"), pooled_size=(2, 2), spatial_scale=1)
    pooled.save(str(tmp_path / "m-symbol.json"))
    workload = build(tmp_path / "m", shapes={"data": (1, 3, 8, 8), "rois": (30, 5)}, batch=4)
    assert (workload.note, workload.items) == ("input data=4,3,8,8 rois=30,5", 4)


def test_flops_are_left_out_where_some_products_are_not_counted(model, tmp_path):
    assert build(model[0], shapes={"data": SHAPE}).forward_flops == 2 * 2 * (4 * 36 * 27 + 5 * 144)
    states = mx.sym.RNN(mx.sym.var("data"), state_size=4, num_layers=1, mode="lstm", name="lstm")
    mx.sym.FullyConnected(states, num_hidden=2).save(str(tmp_path / "m-symbol.json"))
    assert build(tmp_path / "m", shapes={"data": (5, 2, 3)}).forward_flops == 0


def test_no_weights_means_seeded_ones_and_says_so(model):
    prefix, _ = model
    Path(f"{prefix}-0007.params").unlink()
    workload = build(prefix, shapes={"data": SHAPE})
    assert "seeded weights" in workload.note and workload.forward()["softmax_output"].asnumpy().std() > 0


def change_params(prefix, change):
    path = f"{prefix}-0007.params"
    mx.nd.save(path, {name: array for name, array in (mx.nd.load(path) | change).items() if array is not None})


def change_text(prefix, suffix, change):
    path = Path(f"{prefix}{suffix}")
    path.write_bytes(change(path.read_bytes()))


LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"
BAD = {
    r"0007.params lacks 2 .*bn_moving_var, fc_bias": lambda p: change_params(p, {"arg:fc_bias": None, "aux:bn_moving_var": None}),
    r"0007.params .*fc_weight is \(5, 9\), not \(5, 144\)": lambda p: change_params(p, {"arg:fc_weight": mx.nd.ones((5, 9))}),
    r"0007.params: it is truncated": lambda p: change_text(p, "-0007.params", lambda b: b[:900]),
    r"0007.params is a Git LFS pointer": lambda p: change_text(p, "-0007.params", lambda b: LFS),
    r"0007.params: it is not an MXNet": lambda p: change_text(p, "-0007.params", lambda b: pickle.dumps(print)),
    r"symbol.json is a Git LFS pointer": lambda p: change_text(p, "-symbol.json", lambda b: LFS),
    r"symbol.json is truncated": lambda p: change_text(p, "-symbol.json", lambda b: b[:200]),
    r"symbol.json is not an MXNet symbol": lambda p: change_text(p, "-symbol.json", lambda b: b"[1]"),
    r"'Convolutio', .*Did you mean Convolution": lambda p: change_text(p, "-symbol.json", lambda b: b.replace(b'"Convolution"', b'"Convolutio"')),
    r"would run code": lambda p: change_text(p, "-symbol.json", lambda b: b.replace(b'"Activation"', b'"_Native"')),
    r"no earlier layer": lambda p: change_text(p, "-symbol.json", lambda b: b.replace(b"[[0, 0, 0]", b"[[99, 0, 0]")),
}  # fmt: skip


@pytest.mark.parametrize("message", BAD)
def test_bad_files(model, message):
    BAD[message](model[0])
    with pytest.raises(BadInput, match=message):
        build(model[0], shapes={"data": SHAPE})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shapes": {"dta": SHAPE}}, "no input 'dta'.*Did you mean data"),
        ({"shapes": {"data": SHAPE}, "output": "rleu_output"}, "Did you mean relu_output"),
        ({"shapes": {"data": (1, 3)}}, "symbol.json: MXNet cannot set this model up"),
        ({"epoch": 3}, r"Its epochs are: \[7\]"),
    ],
)
def test_bad_arguments(model, options, message):
    with pytest.raises((BadInput, UserError), match=message):
        build(model[0], **options)


def test_too_large_for_this_machine(model, monkeypatch):
    monkeypatch.setattr("bench_models.checkpoint.shapes._host_memory", lambda: 2**30)
    with pytest.raises(BadInput, match=r"needs at least .* GiB"):
        build(model[0], shapes={"data": SHAPE}, batch=10**6)


def test_a_pickled_input_is_not_opened(model, tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "sprung",)

    np.save(tmp_path / "x.npy", np.array([Trap()]))
    with pytest.raises(BadInput, match=r"x\.npy is not"):
        build(model[0], files={"": str(tmp_path / "x.npy")})
    assert not (tmp_path / "sprung").exists()


@given(st.data())
def test_params_read_as_mxnet_reads_them_and_damage_is_only_bad_input(tmp_path_factory, data):
    path = tmp_path_factory.mktemp("params") / "a.params"
    dense = mx.nd.array(np.diag([1, 0, 2]), dtype=data.draw(st.sampled_from(["float16", "float32", "int32", "uint8"])))
    array = dense.tostype(data.draw(st.sampled_from(["default", "row_sparse", "csr"])))
    array.wait_to_read()  # or MXNet may write a sparse array's size before it is known
    mx.nd.save(str(path), {"arg:w": array})
    read = read_params(path)["w"]
    assert read.dtype == dense.dtype and np.array_equal(read, dense.asnumpy())
    content = path.read_bytes()
    path.write_bytes(content[: data.draw(st.integers(0, len(content) - 1))])
    with pytest.raises(BadInput):
        read_params(path)


def register(root, prefix, extra=""):
    text = f'[models."my <net>"]\nprefix = "{prefix}"\nbatch = [2]\nshapes = {{ data = [1, 3, 8, 8] }}\n{extra}'
    (root / "models.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))


def test_moving_or_reformatting_a_checkpoint_keeps_its_series(model, tmp_path):
    register(tmp_path, model[0])
    (before,) = registered_models(tmp_path)
    change_text(model[0], "-symbol.json", lambda content: content.replace(b"\n", b"\r\n"))
    model[0].parent.rename(tmp_path / "moved")
    register(tmp_path, "moved")
    assert registered_models(tmp_path)[0].version == before.version != 0


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("epoh = 1", "Did you mean epoch"),
        ('epoch = "1"', "Expected `int.*got `str`.*epoch"),
        ("[", "not TOML"),
        ("train = 1", "Expected `bool`, got `int`.*train"),
        ('roles = { a = "ids" }', "'ids' is not a role"),
    ],
)
def test_bad_registrations(tmp_path, extra, message):
    register(tmp_path, "x", extra)
    with pytest.raises(UserError, match=message):
        registered_models(tmp_path)


def test_the_series_of_a_released_registration_goes_on_unless_its_meaning_changed(tmp_path):
    """The first version is the one that 19b748e gives, and the others are those of 53cbcf2."""
    nodes = [{"op": "null", "name": "data", "inputs": []}, {"op": "relu", "name": "r", "inputs": [[0, 0, 0]]}]
    (tmp_path / "m-symbol.json").write_text(json.dumps({"nodes": nodes, "arg_nodes": [0], "heads": [[1, 0, 0]]}))
    register(tmp_path, "m")
    (benchmark,) = registered_models(tmp_path)
    assert benchmark.version == "f01884d7780f"
    register(tmp_path, "m", "train = true")
    assert registered_models(tmp_path)[0].version == "79b7826d5702"
    change_text(tmp_path / "m", "-symbol.json", lambda content: content.replace(b"relu", b"one_hot"))
    assert registered_models(tmp_path)[0].version == "390858cba355"
