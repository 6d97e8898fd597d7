"""Checkpoints whose files are named, paired or cut in the ways that people have them."""

# ruff: noqa: F811 (a test's argument is the fixture that is imported)

import json
import shutil

import mxnet as mx
import numpy as np
import pytest

from mxbench.core.errors import UserError
from mxbench.inputs.checkpoint import locate
from tests.checkpoints import output_of, var
from tests.model.test_model_files import (
    SHAPES,
    prefix,  # noqa: F401
)


def test_any_two_files_can_be_paired(scratch, prefix):
    np.save(x := prefix.with_name("x.npy"), np.random.default_rng(0).normal(size=SHAPES["data"]))
    expected = output_of(prefix, files={"": str(x)})
    symbol = shutil.move(f"{prefix}-symbol.json", prefix.with_name("deploy.json"))
    params = shutil.move(f"{prefix}-0000.params", prefix.with_name("iter_500.params"))
    command = "model", symbol, "--input", x, "--save-output", "y.npy"
    refused = scratch.mxbench(*command, status=2).stderr
    assert "iter_500.params" in refused and "would be noise" in refused and not (scratch.path / "y.npy").exists()
    assert f"--params {params}." in scratch.mxbench("model", params, status=2).stderr
    scratch.mxbench(*command, "--params", params)
    np.testing.assert_allclose(np.load(scratch.path / "y.npy"), expected, atol=1e-6)
    with pytest.raises(UserError, match="chosen twice"):
        locate(symbol, 3, params)


def test_one_batch_that_is_too_large_costs_only_itself_and_an_infinite_output_is_reported(scratch):
    mx.sym.exp(var("data") * 100).save(str(scratch.path / "m-symbol.json"))
    document = scratch.json("model", "m", "--shape", "1,50", "--batch", f"{10**9},2", status=1)
    large, small = (result for result in document["results"] if result["benchmark"] == "model.forward")
    assert (large["status"], small["status"]) == ("failed", "ok") and "too large" in large["note"]
    assert "not finite, in exp" in json.dumps(small["warnings"])
