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
    ("energy", "too little power"),
    ("host_memory", "half the host's memory"),
    ("second_card", "the first card's memory for both"),
    ("gpu_time", "half the kernels"),
    ("cold_cache", "no overwriting"),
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
    found = statuses(scratch.json("selftest", CUDA_VISIBLE_DEVICES="1,0"))
    assert [found.pop(name) for name in ("allocated", "cuda_events", "sm_clock")] == ["n/a"] * 3
    assert list(found.values()) == ["ok"] * 11


def test_it_passes_with_only_pytorch_no_network_and_an_exclusive_card(scratch, only_pytorch):
    (scratch.path / ".asv/env").unlink()
    document = scratch.json("selftest", "--python", only_pytorch, UV_OFFLINE="1", SIMGPU_EXCLUSIVE="1")
    assert list(statuses(document).values()) == ["ok"] * 14 and not (scratch.path / ".asv/env").exists()


@pytest.mark.parametrize(("name", "fault"), FAULTS)
def test_a_broken_instrument(scratch, name, fault):
    check = selftest_with(scratch, fault, name, "--device", "gpu" if name == "second_card" else "gpu:1")
    assert check["status"] == "failed" and check["expected"]  # by its figure, and not by a crash


@pytest.mark.parametrize(
    ("name", "fault"),
    [("cuda_events", "no wait"), ("allocated", "half the allocated memory"), ("sm_clock", "the memory's clock")],
)
def test_a_broken_instrument_under_pytorch(scratch, only_pytorch, name, fault):
    check = selftest_with(scratch, fault, name, "--python", only_pytorch)
    assert check["status"] == "failed" and check["expected"]
