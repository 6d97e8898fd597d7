"""run, list and doctor, and bad input to them."""

import importlib.util
import re
import socket
import subprocess
import sys
import sysconfig

import pytest

from mxbench.commands import main
from mxbench.machine.list_cards import list_cards
from tests.scratch import ONE


@pytest.mark.quick
def test_run_measures_the_core_and_stores_it(scratch):
    document = scratch.json("run", "-b", r"^(mlp|rnn_symbol|rnn_ndarray|mlp_floor)\..*hidden=128.*layers=(2|50)")
    machine, results = document["machine"], {r["benchmark"]: r for r in document["results"]}
    assert (machine["device"], machine["gpu"]) == ("cpu", None) and socket.gethostname() != machine["name"]
    for benchmark in ("mlp", "rnn_symbol", "rnn_ndarray"):
        for series in ("forward", "forward_backward", "cold_start"):
            result = results[f"{benchmark}.{series}"]
            assert result["value"] > 0 and result["unit"] == "seconds" and len(result["samples"]) >= 3
        memory = results[f"{benchmark}.gpu_memory"]
        assert (memory["value"], memory["unit"], memory["note"]) == (None, "bytes", "it ran on the CPU")
    step, floor = results["mlp.forward"], results["mlp_floor.forward"]
    assert step["params"] == {"batch": 64, "hidden": 128, "layers": 50}
    assert step["flops_per_second"] * step["value"] == pytest.approx(2 * 64 * 128 * (784 + 49 * 128 + 10))
    assert step["over_floor"] == pytest.approx(step["value"] / floor["value"])
    assert step["facts"]["framework"] == "mxnet 1.9.1" and step["facts"]["threads"] == "1"
    assert scratch.stored()["mlp.forward", "batch=64 hidden=128 layers=50"].value == step["value"]


def test_uncommitted_changes_are_left_out_unless_asked_for(scratch):
    scratch.edit("bench_models/toy.py", "    fault = os", "    raise ValueError('edited')\n    fault = os")
    done = scratch.mxbench("run", "-b", ONE)
    assert "Uncommitted changes are left out (bench_models/toy.py)" in done.stderr
    assert "not GPU results" in done.stdout and re.search(r"forward +[\d.]+ ms!? +±", done.stdout)
    assert "edited" in scratch.mxbench("run", "-b", ONE, "--working-tree", status=1).stdout


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("hang", "no answer in 4 s"),
        ("crash", "Segmentation fault"),
        ("raise", "the toy broke"),
        ("memory", "out of host memory"),
    ],
)
def test_a_failed_case_is_explained_and_the_rest_go_on(scratch, fault, message):
    first, second = scratch.json("run", "-b", r"toy\.forward", "--timeout", 4, status=1, TOY_1=fault)["results"]
    assert first["status"] == "failed" and first["value"] is None and message in first["note"]
    assert second["value"] > 0


def test_run_fails_if_it_measured_nothing(scratch):
    assert "Nothing was measured" in scratch.mxbench("run", "-b", "toy.gpu_memory", status=2).stderr


def test_a_terminal_without_unicode_still_gets_the_table(scratch):
    assert "spread" in scratch.mxbench("run", "-b", ONE, PYTHONIOENCODING="ascii").stdout


def test_list_by_size(scratch):
    def sizes(*flags, **environ):
        return [
            entry["params"]["n"]
            for entry in scratch.json("list", "-b", "toy.forward$", *flags, **environ)["benchmarks"]
        ]

    assert (sizes(), sizes("--size", "full"), sizes(MXBENCH_SIZE="full")) == ([1, 2], [1, 2, 3], [1, 2, 3])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run -b nothing", "No benchmark matches 'nothing'"),
        ("run -b deepbench", "--size full"),
        ("verify -b (", "not a regular expression"),
        ("run --device tpu", "auto, cpu, gpu or gpu:N"),
        ("run --device gpu:0,", "gpu:N,M or gpu:all"),
        ("run --slurm-jobs 4", "--slurm-jobs needs --slurm"),
        ("run --slurm --device gpu:1", "Slurm chooses the cards"),
        ("run --slurm --device cpu --slurm-gres gpu:1", "the device is the CPU"),
        ("gate --slurm --head-env CUDA_VISIBLE_DEVICES=1", "both sides run on one card"),
        ("gate --device gpu:all --head-env MXBENCH_DEVICE=cpu", "both sides run on one card"),
        ("list --size huge", "small or full"),
        ("run --python /no/python", "not a Python interpreter"),
        ("run --machine ../up", "names a folder"),
        ("gate", "Say what to compare"),
        ("gate no-such-commit", "no commit 'no-such-commit'"),
        ("gate HEAD -b cold_start", "matches none of them"),
        ("sparse missing.txt", "missing.txt: No such file"),
        ("sparse x --workers 2", "need --kvstore"),
    ],
)
@pytest.mark.quick
def test_bad_input(scratch, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(scratch.path)
    assert main(arguments.split()) == 2
    assert message in capsys.readouterr().err


@pytest.mark.skipif("absent" not in list_cards(), reason="this machine has a card")
def test_no_card_is_never_a_silent_fall_back(scratch):
    assert "A GPU was asked for" in scratch.mxbench("run", "--device", "gpu", status=2).stderr
    assert "A GPU was asked for" in scratch.asv("run", status=2, MXBENCH_DEVICE="gpu").stderr
    assert not scratch.paths()
    assert "Runs measure the CPU, because" in scratch.mxbench("doctor", "--device", "auto").stdout


def own_environment(folder, mxnet=True):
    """Another interpreter, which borrows this one's packages if it is to have MXNet."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (packages,) = folder.glob("lib/*/site-packages")
    if mxnet:
        (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return packages


@pytest.mark.toy_on_mxnet
def test_both_wheels_in_one_environment(scratch, tmp_path):
    info = own_environment(tmp_path / "own") / "mxnet_cu112-1.9.1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: mxnet-cu112\nVersion: 1.9.1\n")
    message = scratch.mxbench("run", "-b", ONE, "--python", tmp_path / "own", status=2).stderr
    assert "mxnet and mxnet-cu112 are both installed" in message and "pip uninstall" in message


@pytest.mark.toy_on_mxnet
def test_a_numpy_that_is_too_new_and_none_at_all(scratch, tmp_path):
    own_environment(tmp_path / "own", mxnet=False)
    assert "has no NumPy" in scratch.mxbench("run", "-b", ONE, "--python", tmp_path / "own", status=2).stderr
    uv = [sys.executable, "-m", "uv", "pip", "install", "-q", "--python", tmp_path / "own"]
    subprocess.run([*uv, "mxnet==1.9.1", "numpy==1.26.4"], check=True)
    document = scratch.json("doctor", "--python", tmp_path / "own", status=2)
    assert not document["usable"] and "NumPy 1.26.4 is too new" in document["checks"][-1]["message"]


def test_a_file_that_does_not_import_is_named(scratch):
    (scratch.path / "benchmarks/plain.py").write_text("def time_it(:")
    assert "plain.py does not import: SyntaxError" in scratch.mxbench("list", status=2).stderr


def test_torch_is_skipped_with_a_hint_without_the_extra(scratch, monkeypatch, capsys):
    monkeypatch.chdir(scratch.path)
    monkeypatch.setattr("mxbench.subject.pinned.has_torch_extra", lambda: False)
    assert main(["run", "-b", "mlp_torch", "-b", ONE]) == 0
    assert "make torch" in capsys.readouterr().err and len(scratch.stored()) == 1


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="PyTorch is not installed: `make torch`")
def test_torch_needs_no_mxnet(scratch, tmp_path):
    (tmp_path / "mxnet.py").write_text("raise SystemExit('MXNet was imported')")
    (scratch.path / ".asv/env").unlink()
    (result,) = scratch.json("run", "-b", r"mlp_torch.forward\('batch=256", PYTHONPATH=str(tmp_path))["results"]
    assert result["value"] > 0 and result["facts"]["framework"].startswith("torch 2.13")
    assert not (scratch.path / ".asv/env").exists()


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="PyTorch is not installed: `make torch`")
def test_a_broken_pytorch_does_not_block_mxnet(scratch, tmp_path):
    (tmp_path / "torch.py").write_text("raise OSError('libcudart is too old')")
    done = scratch.mxbench("run", "-b", "mlp_torch", "-b", ONE, PYTHONPATH=str(tmp_path))
    assert "Skipping the PyTorch" in done.stderr and "too old" in done.stderr and len(scratch.stored()) == 1
    assert "too old" in scratch.mxbench("run", "-b", "mlp_torch", status=2, PYTHONPATH=str(tmp_path)).stderr
