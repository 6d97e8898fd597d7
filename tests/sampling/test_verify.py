"""Verifying passes the workloads, and fails each known mistake."""

import importlib.util
import math
import re
import shutil

import mxnet as mx
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from bench_models.custom_ops import constant, weighted_logistic_regression
from bench_models.vision import yolo
from bench_models.workload import BadInput
from mxbench.core.benchmark import Case, ModuleBenchmark
from mxbench.sampling.verify import verify
from mxbench.selection.discovery import load_benchmarks
from mxbench.selection.patterns import select
from mxbench.subject.code import Code
from mxbench.subject.project import Project
from mxbench.worker.differences import error, norm_error
from scripts.scratch import ROOT
from tests.scratch import edit

MODELS = ROOT / "bench_models"
SUITES = {
    benchmark.name: benchmark.for_verifying()
    for benchmark in load_benchmarks(Project(ROOT))
    if not benchmark.name.startswith("model_")
}
HAS_TORCH = importlib.util.find_spec("torch") is not None
small = st.integers(1, 5)


def need(benchmark):
    if benchmark.framework == "torch" and not HAS_TORCH:
        pytest.skip("PyTorch is not installed: `make torch`")


@pytest.mark.parametrize(
    "name",
    [
        n if n == "mlp" else pytest.param(n, marks=pytest.mark.slow)
        for n, benchmark in SUITES.items()
        if benchmark.small
    ],
)
def test_catalogue_is_right(launcher, name):
    need(SUITES[name])
    for case in SUITES[name].cases("small"):
        op = case.params.get("op", "")
        lacking = "NHWC" in op or (case.dtype == "float16" and op.startswith(("Fully", "Conv")))
        verdict = verify(launcher, case, Code(MODELS))
        assert verdict.status == ("n/a" if lacking else "ok"), f"{case}: {verdict.note}"
        assert bool(verdict.note) == lacking


@pytest.mark.parametrize("name", [name for name in SUITES if name.startswith("rnn") and "deepbench" not in name])
@settings(max_examples=6)
@given(batch=small, hidden=small, width=small, steps=small, layers=st.integers(1, 3), input_grad=st.booleans())
@example(batch=3, hidden=4, width=5, steps=4, layers=2, input_grad=True)
def test_rnn_at_any_size(launcher, name, batch, hidden, width, steps, layers, input_grad):
    need(SUITES[name])
    sizes = {
        "batch": batch,
        "hidden": hidden,
        "input": width,
        "steps": steps,
        "layers": layers,
        "input_grad": input_grad,
    }
    verdict = verify(launcher, Case(SUITES[name], sizes), Code(MODELS))
    assert verdict.status == "ok", verdict.note


def test_deepbench_cell(launcher):
    sizes = {"batch": 16, "hidden": 64, "input": 64, "steps": 50, "cell": "relu"}
    assert verify(launcher, Case(SUITES["rnn_fused"], sizes), Code(MODELS)).status == "ok"


@pytest.mark.parametrize(
    ("on_blas", "dot"), [(True, "nd.dot"), (False, "nd.dot"), (True, "nd.linalg_gemm2"), (False, "_dot_by_linear")]
)
def test_the_tuned_rnn_is_right_on_every_path_of_the_cpu_and_the_card(launcher, tmp_path, on_blas, dot):
    models = shutil.copytree(MODELS, tmp_path / "models")
    edit(models / "rnn/tuned.py", "= _blas_keeps_up() if", f"= {on_blas} if")
    edit(models / "rnn/tuned.py", "return nd.dot", f"return {dot}")
    for batch in (3, 4096):
        sizes = {"batch": batch, "hidden": 8, "input": 5, "steps": 6, "layers": 2, "input_grad": True}
        assert verify(launcher, Case(SUITES["rnn_tuned"], sizes), Code(models)).status == "ok"


def test_pytorchs_forward_is_not_in_training_mode(monkeypatch):
    need(SUITES["rnn_torch_fused"])
    import torch

    from bench_models.rnn import torch as rnn_torch

    modes, forward = [], torch.nn.RNN.forward
    monkeypatch.setattr(torch.nn.RNN, "forward", lambda module, x: modes.append(module.training) or forward(module, x))
    workload = rnn_torch.build("cpu", fused=True, batch=2, hidden=3, input=4, steps=2)
    for step in (workload.forward, workload.forward_backward, workload.forward):
        step()
    assert modes == [False, True, False]


ASSIGN = "self.assign(in_grad[0], req[0], "
MISTAKES = {
    "the same x at every step": ("rnn/ndarray.py", "[:, t, :]", "[:, 0, :]", "rnn_ndarray.*hidden=128"),
    "the loss is not returned": ("rnn/ndarray.py", "{**result, **gradients}", "gradients", "rnn_ndarray.*hidden=128"),
    "one layer for two": ("rnn/symbol.py", "range(rnn.layers)", "range(1)", "rnn_symbol.*layers=2"),
    "gradients pile up": ("on_mxnet.py", 'req: str = "write"', 'req: str = "add"', r"^mlp\..*batch=256"),
    "req is ignored": ("custom_ops/weighted_logistic_regression.py", ASSIGN, 'self.assign(in_grad[0], "write", ', "op=weighted"),
    "no scale going back": ("custom_ops/spatial_dropout.py", "[0] * self.mask)", "[0] * (self.mask > 0))", "op=spatial"),
    "one mask for the batch": ("custom_ops/spatial_dropout.py", "(*x.shape[:2],", "(1, x.shape[1],", "op=spatial"),
    "NaN at p = 1": ("custom_ops/spatial_dropout.py", "if self.p < 1 else 0", 'if self.p < 1 else float("inf")', "op=spatial"),
    "a string is taken as true": ("custom_ops/log_sum_exp.py", "flag(keepdims)", "bool(keepdims)", "op=log_sum"),
    "negative axes": ("custom_ops/log_sum_exp.py", "axis % rank for", "axis for", "op=log_sum"),
    "rows with +inf": ("custom_ops/log_sum_exp.py", "mx.nd.where(x == top, mx.nd.zeros_like(x), x - top)", "x - top", "op=log_sum"),
    "rows of -inf": ("custom_ops/log_sum_exp.py", '(top != float("-inf"))', "1", "op=log_sum"),
    "a pickled constant": ("custom_ops/constant.py", ".tobytes()", ".dumps()", "op=constant"),
    "a crashing constant": ("custom_ops/constant.py", "if self.on_device is None:", "if __import__('ctypes').string_at(0):", "op=constant"),
    "positives count 3 to 1": ("sparse/batch.py", "(POSITIVE_WEIGHT - 1)", "POSITIVE_WEIGHT", "sparse_train.*sgd kvstore=none"),
}  # fmt: skip
# The others must fail by their values, and not because the edit broke the module.
RAISED = {
    "one mask for the batch": "the same mask",
    "NaN at p = 1": "drops 0% of the channels",
    "negative axes": "CustomOpForward",  # it infers an output of the wrong shape
    "a pickled constant": "plain bytes",
    "a crashing constant": "Segmentation fault",
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_catches(launcher, tmp_path, mistake):
    file, old, new, pattern = MISTAKES[mistake]
    models = shutil.copytree(MODELS, tmp_path / "models", ignore=shutil.ignore_patterns("__pycache__"))
    edit(models / file, old, new)
    if mistake == "a pickled constant":  # a version that works, so that only the pickle is at fault
        edit(models / file, 'np.frombuffer(base64.b64decode(bytes), np.dtype(dtype).newbyteorder("<"))', "__import__('pickle').loads(base64.b64decode(bytes))")  # fmt: skip
    jobs = select(list(SUITES.values()), "small", [pattern])
    failures = (verdict for job in jobs if (verdict := verify(launcher, job.case, Code(models))).status == "failed")
    assert re.search(RAISED.get(mistake, "is off by|is missing, misshapen or not finite"), next(failures).note)


def test_deep_gradients_are_checked_closely_in_float64_and_by_norm_in_float32(launcher):
    checks = verify(
        launcher,
        Case(ModuleBenchmark("mlp", 1, [], workload="mlp.executor"), {"batch": 64, "hidden": 128, "layers": 50}),
        Code(MODELS),
    ).checks
    assert {(c.dtype, c.tolerance) for c in checks if "d_w" in c.array} == {("float64", 1e-5), ("float32", 0.05)}
    assert ("float32", 1e-4) in {(c.dtype, c.tolerance) for c in checks if "probabilities" in c.array}


@pytest.mark.parametrize(
    ("got", "expected", "result"),
    [([1, 4.4], [1, 4], 0.1), ([np.nan], [1], math.inf), ([1], [np.nan], math.inf), ([1, 1], [1], math.inf),
     ([np.inf, 2], [np.inf, 2], 0), ([-np.inf], [np.inf], math.inf), ([0.5], [0], 0.5)],
)  # fmt: skip
def test_error(got, expected, result):
    assert error(np.array(got, float), np.array(expected, float)) == pytest.approx(result)


@given(st.lists(st.floats(0.001, 1000), min_size=1), st.floats(-2, 2))
def test_norm_error_of_a_scaled_array(values, factor):
    assert norm_error(factor * np.array(values), np.array(values)) == pytest.approx(abs(factor - 1), abs=1e-9)


def gradient_of(symbol, x, label):
    grad = mx.nd.zeros_like(x)
    executor = symbol.bind(mx.cpu(), {"x": x, "y": label}, {"x": grad}, {"x": "write", "y": "null"})
    executor.forward(is_train=True)
    executor.backward()
    return grad.asnumpy()


@pytest.mark.parametrize(("shape", "label_shape"), [((4, 3), (4, 3)), ((4, 1), (4,))])
def test_unweighted_logistic_regression_is_mxnets(shape, label_shape):
    x, label = mx.nd.random.normal(shape=shape), mx.nd.random.uniform(shape=label_shape)
    inputs = mx.sym.var("x"), mx.sym.var("y")
    ours, theirs = (
        gradient_of(make(*inputs), x, label) for make in (weighted_logistic_regression, mx.sym.LogisticRegressionOutput)
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "settings", "inputs"),
    [("log_sum_exp", {"axis": "-1", "keepdims": "True"}, 1), ("spatial_dropout", {"p": "0.5"}, 1), ("weighted_logistic_regression", {"pos_grad_scale": "2", "neg_grad_scale": "1"}, 2)],
)  # fmt: skip
def test_req_null_leaves_the_gradient_alone(name, settings, inputs):
    """The operator is called directly: an executor would not hand it the caller's array under "null"."""
    properties = importlib.import_module(f"bench_models.custom_ops.{name}").Properties(**settings)
    shapes = [[2, 3, 2]] * inputs
    operator = properties.create_operator(mx.cpu(), shapes, [np.float32] * inputs)
    data, outputs = [mx.nd.ones(shape) for shape in shapes], [mx.nd.ones(properties.infer_shape(shapes)[1][0])]
    operator.forward(True, ["write"], data, outputs, [])
    for req, untouched in (("null", True), ("write", False)):
        gradients = [mx.nd.full(shape, 7) for shape in shapes]
        operator.backward([req] * inputs, [mx.nd.ones_like(outputs[0])], data, outputs, gradients, [])
        assert (gradients[0].asnumpy() == 7).all() == untouched


@pytest.mark.parametrize("array", [np.arange(6, dtype="int32").reshape(2, 3), np.float16([1.5]), np.eye(2).T])
def test_constant_alone(array):
    (output,) = constant(array).bind(mx.cpu(), {}).forward()
    assert output.dtype == array.dtype and np.array_equal(output.asnumpy(), array)


def test_yolo_copies_a_backbone_and_not_its_head(tmp_path):
    names = ["conv1_weight", "conv1_bn_moving_var", "conv2_weight", "head_conv1_weight"]
    values = {name: np.zeros(3, "float32") for name in names}
    stored = {"arg:conv1_weight": mx.nd.ones(3), "aux:conv1_bn_moving_var": mx.nd.ones(3)}
    others = {"arg:conv2_weight": mx.nd.ones(4), "arg:head_conv1_weight": mx.nd.ones(3)}
    mx.nd.save(str(tmp_path / "b.params"), stored | others)
    yolo.start_from(tmp_path / "b.params", values)
    assert [value.sum() for value in values.values()] == [3, 3, 0, 0]
    mx.nd.save(str(tmp_path / "b.params"), others)
    with pytest.raises(BadInput, match="no weight matches"):
        yolo.start_from(tmp_path / "b.params", values)
