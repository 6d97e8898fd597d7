"""What `mxbench model` says of why a model is slow."""

import mxnet as mx
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tests.checkpoints import build, classifier, var, write

PICTURES = 2, 3, 8, 8
DECAYED_BLOCK = """
import mxnet as mx
def make():
    block = mx.gluon.nn.Sequential()
    block.add(mx.gluon.nn.Dense(2, in_units=3))
    block.initialize(mx.init.Constant(1e-40))
    return block
"""


def test_subnormal_weights_are_named_and_layers_have_the_models_names(scratch):
    decayed = np.full((4, 3, 3, 3), 0.1)
    decayed[::2] = -1e-40
    write(scratch.path / "m", classifier(), {"data": PICTURES}, conv_weight=decayed)
    document = scratch.json("model", "m", "--shape", "2,3,8,8", "--profile")
    note = document["results"][0]["note"]
    assert "subnormal" in note and "conv_weight (54 of 108)" in note and "set them to 0" in note and "fc_" not in note
    assert {row["name"] for row in document["layers"]} == {"conv + bn + relu", "fc", "softmax"}


@given(arrays("float32", (2, 3), elements=st.sampled_from([0, -0.0, 2.0**-149, -(2.0**-127), 2.0**-126, -1])))
def test_only_weights_between_0_and_the_smallest_normal_float_count(tmp_path_factory, weight):
    network = mx.sym.FullyConnected(var("data"), num_hidden=2, name="fc")
    prefix = write(tmp_path_factory.mktemp("model") / "m", network, {"data": (1, 3)}, fc_weight=weight)
    count, note = (
        sum(value in (2.0**-149, -(2.0**-127)) for value in weight.ravel().tolist()),
        build(prefix, {"": (1, 3)}).note,
    )
    assert f"fc_weight ({count} of 6)" in note if count else "subnormal" not in note
    assert "subnormal" not in build(prefix, {"": (1, 3)}, dtype="float64").note


def test_a_block_without_a_graph_gets_the_note_too(scratch):
    (scratch.path / "nets.py").write_text(DECAYED_BLOCK)
    assert "weight (6 of 6)" in scratch.json("model", "nets:make", "--shape", "1,3")["results"][0]["note"]
