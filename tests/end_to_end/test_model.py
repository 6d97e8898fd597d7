"""Checkpoints as people have them."""

# ruff: noqa: F811 (a test's argument is the fixture that is imported)

import shutil
import types
from pathlib import Path

import mxnet as mx
import numpy as np
import pytest

from mxbench.worker import profiling
from tests.model.test_model import (
    change_params,
    model,  # noqa: F401
    register,
)


def test_command(scratch, model, tmp_path):
    prefix, expected = model
    flags = "--input", tmp_path / "x.npy", "--save-output", "out.npy", "--batch", "1,4", "--profile"
    document = scratch.json("model", prefix, *flags)
    np.testing.assert_allclose(np.load(scratch.path / "out.npy"), expected, atol=1e-5)
    steps = [result for result in document["results"] if result["benchmark"] == "model.forward"]
    assert [step["params"] for step in steps] == [{"batch": 1}, {"batch": 4}]
    assert all(
        0 < s["value"] <= s["p99"] and s["samples_per_second"] == s["params"]["batch"] / s["value"] for s in steps
    )
    assert any("conv" in row["name"].lower() and row["calls"] == 1 for row in document["operators"])


def test_command_on_bad_input(scratch, model):
    prefix, _ = model
    assert "no shape is known for the input data" in scratch.mxbench("model", prefix, status=2).stderr
    assert "is not a shape" in scratch.mxbench("model", prefix, "--shape", "data=1,a", status=2).stderr
    huge = scratch.mxbench("model", prefix, "--shape", "data=1,3,8,8", "--batch", 10**12, status=2)
    assert "too large for memory" in huge.stderr


def test_a_registered_checkpoint_is_a_benchmark_like_any_other(scratch, model):
    register(scratch.path, model[0])
    scratch.asv("run", "-b", "model_my_net")
    first = scratch.stored()["model_my_net.forward", "batch=2"]
    assert first.value > 0 and "1 right" in scratch.mxbench("verify", "-b", "model_my").stdout
    case, _ = scratch.json("gate", "HEAD", "-b", "model_my", "--threshold", 200)["cases"]
    assert case["outputs"] == "match"
    change_params(model[0], {"arg:fc_bias": mx.nd.ones(5)})
    scratch.mxbench("run", "-b", "model_my_net.forward")
    assert scratch.stored()["model_my_net.forward", "batch=2"].version != first.version

    shutil.rmtree(model[0].parent)
    assert "does not exist" in scratch.mxbench("run", "-b", "model_my_net", status=2).stderr
    scratch.asv("publish")
    assert "model_my_net.forward" in (scratch.path / "html/index.json").read_text()


def test_the_profiler_is_given_no_file_that_exists(monkeypatch):
    """MXNet deletes it."""

    def set_config(filename, **_):
        raise InterruptedError(f"exists: {Path(filename).exists()}")

    monkeypatch.setattr(mx.profiler, "set_config", set_config)
    with pytest.raises(InterruptedError, match="exists: False"):
        profiling.start(types.SimpleNamespace(), traces=False)
