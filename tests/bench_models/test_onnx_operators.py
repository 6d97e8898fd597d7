"""Each operator's export on ONNX Runtime, held against MXNet. Both run in this process."""

import mxnet as mx
import numpy as np
import onnx
import onnxruntime as ort
import pytest
from hypothesis import given, note, settings
from hypothesis import strategies as st
from mxnet.onnx.mx2onnx._export_model import get_operator_support

from bench_models import onnx_export
from bench_models.workload import BadInput
from mxbench.subject import pinned
from mxbench.worker.differences import error
from tests.checkpoints import arguments_for, build, var, write
from tests.onnx_operators import CASES, Draw

sym = mx.sym


def export(folder, symbol, shape, batches, **stored):
    """`shape` leaves out the batch."""
    write(folder / "m", symbol, {"data": (batches[0], *shape)}, **stored)
    return onnx_export.export(str(folder / "m.onnx"), batches, **arguments_for(folder / "m", {"": (0, *shape)}))


def check_agrees(folder, symbol, shape, batches, in_float64=False, **stored):
    """Two batches leave the file's open. It is then run at the last, which the export has not seen."""
    inputs = export(folder, symbol, shape, batches[:2], **stored)["inputs"]
    onnx.checker.check_model(str(folder / "m.onnx"))
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = ort.InferenceSession(str(folder / "m.onnx"), options)
    model = build(folder / "m", {"": (0, *shape)}, batch=batches[-1])
    if in_float64:  # which oneDNN leaves to MXNet's own kernels
        expected = {key.removeprefix("forward: "): value.astype("float32") for key, value in model.reference().items()}
    else:
        expected = {name: array.asnumpy() for name, array in model.forward().items()}
    outputs = session.run(list(expected), {name: model.inputs[name] for name in inputs})
    for got, right in zip(outputs, expected.values(), strict=True):
        assert np.isfinite(right).all() and (got.shape, got.dtype) == (right.shape, right.dtype)
        assert error(got, right) < 1e-4


@pytest.mark.parametrize("op", CASES)
def test_an_operator_agrees_whatever_its_attributes(tmp_path, op):
    @settings(max_examples=CASES[op][1])
    @given(st.randoms(use_true_random=True))
    def check(random):
        draw = Draw(op, random)
        symbol, batches = CASES[op][0](draw), draw.one_of([1], [3], [1, 2, 3], [2, 3, 5])
        note(f"batches {batches} of {draw.shape}: {symbol.attr_dict().get('layer')}")
        check_agrees(tmp_path, symbol, draw.shape, batches, draw.fails_in_onednn, **draw.stored)

    check()


def test_every_operator_that_is_exported_is_drawn():
    from bench_models.onnx_export.translations import TRANSLATIONS

    assert set(TRANSLATIONS) == set(CASES)
    aliases = {"null", "identity", "sum_axis"}
    draws_numbers = {"_random_normal", "_random_uniform", "_random_uniform_like", "_sample_multinomial"}
    assert set(get_operator_support(13)) - set(CASES) == aliases | draws_numbers


def test_these_tests_use_the_releases_that_the_command_installs():
    tested = {f"onnx=={onnx.__version__}", f"onnxruntime=={ort.__version__}"}
    assert tested <= set(pinned.ONNX_RUNTIME["cpu"].requirements)


REFUSED = {
    r"_random_uniform_like \(the layer it\)": lambda x: sym.random.uniform_like(x, name="it"),
    r"Dropout \(the layer it\).*mode": lambda x: sym.Dropout(x, mode="always", name="it"),
    r"Convolution \(the layer it\).*NHWC": lambda x: sym.Convolution(x, kernel=(1, 1), num_filter=2, layout="NHWC", name="it"),
    r"Pooling \(the layer it\).*nothing but padding": lambda x: sym.Pooling(x, kernel=(1, 1), stride=(2, 2), pooling_convention="full", name="it"),
    r"BatchNorm \(the layer it\).*further outputs": lambda x: sym.BatchNorm(x, output_mean_var=True, name="it"),
    r"topk \(the layer it\).*mask": lambda x: sym.topk(x, ret_typ="mask", name="it"),
    r"_contrib_box_nms \(the layer it\).*format": lambda x: sym.contrib.box_nms(x, out_format="center", name="it"),
    r"_contrib_ROIAlign \(the layer it\).*aligned": lambda x: sym.contrib.ROIAlign(x, sym.zeros((1, 5)), (2, 2), 1, aligned=True, name="it"),
    r"RNN \(the layer it\).*lstm_state_clip_min": lambda x: sym.RNN(sym.mean(x, 3), state=sym.zeros((1, 3, 2)), state_cell=sym.zeros((1, 3, 2)), mode="lstm", state_size=2, num_layers=1, lstm_state_clip_min=0, lstm_state_clip_max=1, name="it"),
}  # fmt: skip


@pytest.mark.parametrize("message", REFUSED)
def test_what_has_no_exact_translation_is_refused_by_name(tmp_path, message):
    with pytest.raises(BadInput, match=f"cannot export {message}.*--output"):
        export(tmp_path, REFUSED[message](var("data")), (3, 4, 6), [2])
    assert not (tmp_path / "m.onnx").exists()


def test_a_weight_that_two_layers_share_is_repaired_for_each_alone(tmp_path):
    x, shared = var("data"), var("shared_gamma")
    layers = (
        sym.BatchNorm(x, shared),
        sym.BatchNorm(x, shared, fix_gamma=False),
        sym.LeakyReLU(x, shared, act_type="prelu"),
    )
    check_agrees(tmp_path, sym.Group(layers), (3, 5, 3), [2])
