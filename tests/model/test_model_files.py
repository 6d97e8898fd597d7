"""Checkpoints whose files are named, paired or cut in the ways that people have them."""

import shutil
import struct

import mxnet as mx
import numpy as np
import pytest

from bench_models.checkpoint.params_file import read_params
from bench_models.workload import BadInput
from mxbench.commands.dispatch import load
from mxbench.inputs.checkpoint import locate
from tests.checkpoints import arguments_for, build, classifier, export, output_of, sequential, var, write

nn, SHAPES = mx.gluon.nn, {"data": (2, 3, 8, 8)}


@pytest.fixture
def prefix(tmp_path):
    return write(tmp_path / "m", classifier(), SHAPES)


def test_hidden_files_from_macos_are_skipped(prefix):
    for name in ("._m-symbol.json", "._m-0001.params", "._m-shapes.json"):
        (prefix.parent / name).write_bytes(b"\0\5\26\7")
    assert output_of(prefix.parent, shapes=SHAPES).shape == (2, 5)


def test_a_number_may_be_a_part_of_the_name(prefix):
    symbol = shutil.move(f"{prefix}-symbol.json", f"{prefix}-50-symbol.json")
    params = shutil.move(f"{prefix}-0000.params", f"{prefix}-50.params")
    found = locate(prefix.with_name("m-50.params"))
    assert (str(found.symbol), str(found.params)) == (symbol, params)


def test_the_only_shapes_file_is_read_unless_it_is_another_models(prefix):
    (prefix.parent / "model-shapes.json").write_text('[{"name": "data", "shape": [4, 3, 8, 8]}]')
    assert build(prefix).items == 4
    assert arguments_for(prefix, {"other": [1]})["shapes"] == {"other": [1]}
    (prefix.parent / "model-symbol.json").touch()
    with pytest.raises(BadInput, match="--shape data=1,3,HEIGHT,WIDTH"):
        build(prefix)


def test_what_a_cut_leaves_out_is_never_loaded(prefix):
    expected = output_of(prefix, shapes=SHAPES, output="fc")
    path = prefix.with_name("m-symbol.json")
    path.write_text(path.read_text().replace("SoftmaxOutput", "PluginLoss"))
    with pytest.raises(BadInput, match=r"'PluginLoss'.* --output fc measures"):
        build(prefix, shapes=SHAPES)
    np.testing.assert_array_equal(output_of(prefix, shapes=SHAPES | {"softmax_label": (2,)}, output="fc"), expected)


def test_a_cut_at_a_layer_with_several_outputs(tmp_path):
    parts = mx.sym.split(var("data"), num_outputs=2, name="parts")
    (parts[0] + parts[1]).save(str(tmp_path / "m-symbol.json"))
    outputs = {
        layer: build(tmp_path / "m", {"": (1, 4)}, output=layer).forward() for layer in ("parts", "parts_output1")
    }
    assert [list(each) for each in outputs.values()] == [["parts_output0", "parts_output1"], ["parts_output1"]]


def test_an_input_takes_the_type_of_a_convolution(tmp_path):
    model = build(export(tmp_path / "m", sequential(nn.Conv2D(2, 3)), (1, 3, 8, 8), dtype="float64"), SHAPES)
    assert (model.dtype, *(array.dtype for array in model.forward().values())) == ("float64", np.float64)


def test_bfloat16_is_named(tmp_path):
    array = struct.pack("<Iiiq3i", 0xF993FAC9, 0, 1, 1, 1, 0, 12) + bytes(2)
    (tmp_path / "p").write_bytes(struct.pack("<3Q", 0x112, 0, 1) + array + struct.pack("<2Q", 1, 1) + b"w")
    with pytest.raises(BadInput, match="bfloat16 weights, which mxbench does not support"):
        read_params(tmp_path / "p")


def test_a_file_from_save_parameters_is_named(tmp_path):
    net = sequential(nn.Dense(2))
    export(tmp_path / "m", net, (1, 3))
    net.save_parameters(str(tmp_path / "m-0000.params"))
    with pytest.raises(BadInput, match=r"0\.weight, are those of Gluon's save_parameters.*export"):
        build(tmp_path / "m", {"": (1, 3)})


def test_weights_in_the_archive_of_mxnet_2(prefix):
    path, expected = prefix.with_name("m-0000.params"), output_of(prefix, shapes=SHAPES)
    arrays = {name: array.asnumpy() for name, array in mx.nd.load(str(path)).items()}
    with path.open("wb") as file:
        np.savez(file, **arrays)
    np.testing.assert_array_equal(output_of(prefix, shapes=SHAPES), expected)
    with path.open("wb") as file:
        np.savez(file, pickled=np.array([print]))
    with pytest.raises(BadInput, match="no whole archive"):
        read_params(path)


def test_channels_at_the_wrong_end_get_the_shape_that_fits(tmp_path):
    mx.sym.broadcast_sub(var("data"), mx.sym.zeros((1, 1, 1, 3))).save(str(tmp_path / "m-symbol.json"))
    with pytest.raises(BadInput, match="it fits: --shape data=1,8,9,3"):
        build(tmp_path / "m", {"": (1, 3, 8, 9)})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["m", "--save-onnx", "m.onnx"], "--against onnxruntime"),
        (["m", "--against", "onnxruntime", "--train"], "Leave out --train"),
        (["m", "--batch", "max"], "needs a card"),
        (["m", "--shape", "1,2", "--shape", "1,3"], "given twice"),
        (["m", "--shape", "1,0,0"], "is not a shape"),
        (["m", "--mxnet", "1.9"], "builds MXNet 1.6.0, "),
        (["m.onnx", "--epoch", "0"], "--epoch does not apply to an ONNX file"),
        (["nets.py:make"], "No file is executed"),
    ],
)
def test_flags_that_cannot_be_honoured(arguments, message, capsys):
    assert load(["model", *arguments])() == 2 and message in " ".join(capsys.readouterr().err.split())


@pytest.mark.parametrize(("variable", "is_kept"), [("0", False), ("1", True)])
def test_a_layers_own_autotuning_gives_way_when_it_is_turned_off(tmp_path, monkeypatch, variable, is_kept):
    import mxnet as mx

    from bench_models.checkpoint.symbol_file import read_symbol

    monkeypatch.setenv("MXNET_CUDNN_AUTOTUNE_DEFAULT", variable)
    mx.sym.Convolution(mx.sym.var("data"), kernel=(3, 3), num_filter=4, cudnn_tune="fastest").save(
        str(tmp_path / "m.json")
    )
    assert ("fastest" in read_symbol(tmp_path / "m.json")[0].tojson()) == is_kept
