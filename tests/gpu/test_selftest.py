"""`mxbench selftest` passes a sound instrument, and each of its checks fails a broken one."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.sabotage import selftest_with

FAULTS = [
    ("device", "workers on the first card"),
    ("device", "the request is ignored"),
    ("device", "NVML watches another card"),
    ("memory", "half the memory"),
    ("time", "half the time"),
    ("scaling", "a fixed cost"),
    ("gate_identical", "a bias against the head"),
    ("gate_slowdown", "swapped sides"),
    ("energy", "half the energy"),
]


def statuses(document):
    return {check["name"]: check["status"] for check in document["checks"]}


@pytest.fixture
def only_pytorch(tmp_path):
    """An interpreter with no MXNet and no NumPy."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "own"], check=True)
    (packages,) = tmp_path.glob("own/lib/*/site-packages")
    shutil.copy(Path(__file__).with_name("torch_stand_in.py"), packages / "torch.py")
    return str(tmp_path / "own")


def test_it_passes(scratch):
    found = statuses(scratch.json("selftest", "--device", "gpu:1"))
    assert found.pop("cuda_events") == "n/a" and list(found.values()) == ["ok"] * 7


def test_it_passes_with_only_pytorch_no_network_and_an_exclusive_card(scratch, only_pytorch):
    (scratch.path / ".asv/env").unlink()
    document = scratch.json("selftest", "--python", only_pytorch, UV_OFFLINE="1", SIMGPU_EXCLUSIVE="1")
    assert list(statuses(document).values()) == ["ok"] * 8 and not (scratch.path / ".asv/env").exists()


@pytest.mark.parametrize(("name", "fault"), FAULTS)
def test_a_broken_instrument(scratch, name, fault):
    check = selftest_with(scratch, fault, name, "--device", "gpu:1")
    assert check["status"] == "failed" and check["expected"]  # by its figure, and not by a crash


def test_cuda_events_show_a_forgotten_wait(scratch, only_pytorch):
    check = selftest_with(scratch, "no wait", "cuda_events", "--python", only_pytorch)
    assert check["status"] == "failed" and check["expected"]
