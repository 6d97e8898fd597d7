"""A user's Gluon block, from MODULE:FUNCTION."""

import mxnet as mx
import numpy as np
import pytest

from bench_models import gluon_block
from bench_models.workload import BadInput
from tests.checkpoints import output_of, var, write

NETS = """
from mxnet.gluon import Block, HybridBlock, SymbolBlock, nn, rnn

def text():
    net = nn.HybridSequential()
    net.add(nn.Embedding(500, 8), rnn.LSTM(8), nn.Dense(4, flatten=False))
    return net

class Plain(Block):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(50, 3)

    def forward(self, ids, shift):
        return self.table(ids) + shift, [shift * 2]

class Minus(HybridBlock):
    def hybrid_forward(self, F, a, b):
        return a - b

class Recurrent(Block):
    def __init__(self):
        super().__init__()
        self.layer = rnn.LSTM(4)

    def forward(self, x):
        return self.layer(x)

def bare():
    return rnn.LSTM(4)

def imported():
    return SymbolBlock.imports("m-symbol.json", ["x"], "m-0000.params")

def number():
    return 3

def broken():
    import gluoncv
"""


@pytest.fixture
def build(tmp_path, monkeypatch):
    (tmp_path / "their_nets.py").write_text(NETS)
    monkeypatch.syspath_prepend(tmp_path)

    def build(name, shapes, roles=None, params=None, files=None, **options):
        given = {
            "function": f"their_nets:{name}",
            "search_in": str(tmp_path),
            "shapes": shapes,
            "files": files or {},
            "roles": roles or {},
        }
        return gluon_block.build(
            "cpu", **given, **gluon_block.trace("cpu", **given, folder=str(tmp_path), params=params), **options
        )

    return build


def test_both_ways_compute_the_same_and_only_one_is_a_graph(build, monkeypatch):
    graphs, call = [], mx.gluon.HybridBlock._call_cached_op
    monkeypatch.setattr(mx.gluon.HybridBlock, "_call_cached_op", lambda *given: graphs.append(1) or call(*given))
    results = []
    for hybridized in (False, True):
        model = build("text", {"": (20, 2)}, hybridized=hybridized, train=True, batch=6)
        graphs.clear()
        results.append([array.asnumpy() for array in model.forward_backward().values()])
        assert len(graphs) == hybridized and model.items == 6 and model.inputs["data"].max() > 400
    for first, second in zip(*results, strict=True):
        assert first.any()
        np.testing.assert_allclose(first, second, atol=1e-6)


def test_a_block_with_no_graph_takes_its_inputs_in_order_and_its_weights_from_a_file(build, tmp_path):
    shapes = {"ids": (2,), "shift": (2, 3)}
    for roles in ({}, {"shift": ("input", 0)}):
        with pytest.raises(BadInput, match="--role ids=index:VOCABULARY"):
            build("Plain", shapes, roles, hybridized=False)
    mx.nd.save(params := str(tmp_path / "mine.params"), {"table.weight": mx.nd.arange(150).reshape(50, 3)})
    model = build("Plain", shapes, {"ids": ("index", 50)}, params, hybridized=False)
    ids, shift = model.inputs.values()
    np.testing.assert_allclose(model.forward()["output0"].asnumpy(), 3 * ids[:, None] + [0, 1, 2] + shift, rtol=1e-6)
    assert list(model.forward()) == ["output0", "output1"] and not model.has_seeded_weights


def test_inputs_go_to_the_arguments_of_their_names(build, tmp_path):
    np.save(file := str(tmp_path / "a.npy"), np.full((2, 3), 100))
    for shapes, files in [({"b": (2, 3)}, {"a": file}), ({"b": (2, 3), "x": (2, 3)}, {"x": file})]:
        model = build("Minus", shapes, files=files, hybridized=True)
        np.testing.assert_allclose(model.forward()["output0"].asnumpy(), 100 - model.inputs["b"])
    with pytest.raises(BadInput, match="order of the inputs y, x is not clear"):
        build("Minus", {"y": (2, 3)}, files={"x": file}, hybridized=True)
    with pytest.raises(BadInput, match="--shape b="):
        build("Minus", {"": (2, 3)}, hybridized=True)


def test_the_batch_of_a_recurrent_block_is_never_its_steps(build):
    with pytest.raises(BadInput, match="Mark that with a 0"):
        build("Recurrent", {"": (20, 2, 5)}, hybridized=False, batch=7)
    for name, shape in [("Recurrent", (20, 0, 5)), ("bare", (20, 2, 5))]:
        model = build(name, {"": shape}, hybridized=True, batch=7)
        assert model.items == 7 and model.forward()["output0"].shape == (20, 7, 4)


def test_an_imported_checkpoint_gives_its_own_output(build, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    prefix = write(tmp_path / "m", mx.sym.FullyConnected(var("x"), num_hidden=3, name="fc"), {"x": (2, 4)})
    found = build("imported", {"x": (2, 4)}, hybridized=True).forward()["output0"].asnumpy()
    np.testing.assert_allclose(found, output_of(prefix, shapes={"x": (2, 4)}), rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("number", "must return a Gluon block"),
        ("txt", "Did you mean text"),
        ("broken", "'gluoncv'.*--python"),
        ("text", "does not run"),
    ],
)
def test_faults_in_the_users_code(build, name, message):
    with pytest.raises(BadInput, match=message):
        build(name, {"": (2, 2, 2)}, hybridized=True)
