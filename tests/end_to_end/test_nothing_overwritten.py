"""A command replaces only its own earlier output, and a failure or a closed terminal loses nothing."""

import os
import signal
import subprocess

import mxnet as mx
import numpy as np
import pytest

from scripts.scratch import BIN
from tests.scratch import ONE, wait_for

ROWS = "1 1:0.5 3:1.5\n0 2:1.25 3:0.5\n1 1:2 4:1\n0 2:1\n"
QUICK_GATE = "gate", "HEAD", "-b", ONE, "--max-time", 0.0001


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def models(scratch):
    (folder := scratch.path / "m").mkdir()
    net = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3, name="fc")
    mx.model.save_checkpoint(
        str(folder / "net"), 7, net, {"fc_weight": mx.nd.ones((3, 3)), "fc_bias": mx.nd.ones(3)}, {}
    )
    np.save(folder / "x.npy", np.ones((2, 3), "float32"))
    (folder / "rows").write_text(ROWS)
    (folder / "notes.md").write_text("# Notes\n")
    (folder / "link").symlink_to("net-0007.params")
    return folder


@pytest.mark.parametrize(
    "command",
    [
        "model m/net --input m/x.npy --save-output m/x.npy",
        "model m/net --input m/x.npy --save-output m/net-0007.params",
        "model m/net --input m/x.npy --save-output m/link",
        "model m/net --shape 1,3 --against onnxruntime --save-onnx m/net-symbol.json",
        "model m/net --shape 1,3 --against onnxruntime --save-onnx m/new --save-output m/new",
        "sparse m/rows --checkpoint m/net",
        "gate HEAD -b toy --markdown m/notes.md",
        "profile -b toy --trace m/notes.md",
    ],
)
def test_a_file_of_the_users_is_refused_before_any_work(scratch, models, command):
    before = contents(models)
    done = scratch.mxbench(*command.split(), status=2)
    assert "Choose another name" in done.stderr and "Using" not in done.stderr and contents(models) == before


def test_an_earlier_output_is_replaced_until_someone_edits_it(scratch):
    (path := scratch.path / "gate.md").touch()  # as mktemp leaves it
    for threshold in (2, 7):
        scratch.mxbench(*QUICK_GATE, "--markdown", path, "--threshold", threshold, status=3)
    assert "7%" in path.read_text()
    scratch.mxbench("profile", "-b", ONE, "--trace", path, status=2)
    path.write_text(f"{path.read_text()}This is meant.\n")
    scratch.mxbench(*QUICK_GATE, "--markdown", path, status=2)
    assert "This is meant" in path.read_text()


def test_an_earlier_output_that_has_become_the_input_stays(scratch, models):
    scratch.mxbench("model", "m/net", "--input", "m/x.npy", "--save-output", "m/y.npy")
    scratch.mxbench("model", "m/net", "--input", "m/y.npy", "--save-output", "m/y.npy", status=2)
    assert np.load(models / "y.npy").tolist() == [[4] * 3] * 2


def test_a_checkpoint_is_replaced_whole_or_not_at_all(scratch, models):
    command = "sparse", "m/rows", "--checkpoint", "m/own", "--epochs"
    scratch.mxbench(*command, 1)
    scratch.mxbench(*command, 2)
    assert "own-0002.params would be taken" in scratch.mxbench(*command, 1, status=2).stderr


def test_a_failed_report_leaves_the_old_dashboard(scratch):
    scratch.mxbench("run", "-b", ONE)
    scratch.mxbench("report")
    before = contents(scratch.path / "dashboard")
    scratch.wrapper = "bash", "-c", 'ulimit -f 500; exec "$@"', "-"  # less than the library that draws the charts
    assert "File too large" in scratch.mxbench("report", status=2).stderr
    assert contents(scratch.path / "dashboard") == before


@pytest.mark.parametrize(("stream", "status"), [("stderr", 3), ("stdout", 2)])
def test_a_full_stream_is_no_regression(scratch, stream, status):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        assert subprocess.call([BIN / "mxbench", *map(str, QUICK_GATE)], cwd=scratch.path, **{stream: full}) == status


def test_a_fault_of_ours_is_no_regression(scratch, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import json\njson.dumps = lambda *_, **__: 1 / 0\n")
    process = scratch.start("mxbench", *QUICK_GATE, "--json", PYTHONPATH=str(tmp_path))
    assert "ZeroDivisionError" in process.communicate(timeout=120)[1] and process.returncode == 2


@pytest.mark.parametrize("program", ["mxbench", "asv"])
def test_a_closed_terminal_leaves_no_temporary_folder(scratch, tmp_path, program):
    (temporary := tmp_path / "temporary").mkdir()
    begun = tmp_path / "begun"
    code = f"import time\ndef time_long():\n    open({str(begun)!r}, 'w').close()\n    time.sleep(50)\n"
    (scratch.path / "benchmarks/plain.py").write_text(code)
    process = scratch.start(program, "run", "-b", "^plain", TMPDIR=str(temporary))
    wait_for(begun.exists)
    assert any(path.is_dir() for path in temporary.iterdir())
    os.kill(process.pid, signal.SIGHUP)
    process.communicate(timeout=60)
    assert not any(path.is_dir() for path in temporary.iterdir())
