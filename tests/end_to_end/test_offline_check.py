"""The folder of wheels, beside a PyTorch that has none of mxbench's own dependencies."""

import os
import socket
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from scripts.scratch import ROOT

OF_PYTORCH = "torch", "functorch", "numpy", "sympy", "mpmath", "networkx", "jinja2", "markupsafe", "fsspec", "typing_ext", "nvidia", "triton", "cuda"  # fmt: skip


@pytest.mark.idle
def test_one_command_installs_checks_and_writes_a_report_with_no_network(tmp_path):
    wheels, own = tmp_path / "wheels", tmp_path / "own"
    subprocess.run(["make", "wheels", f"WHEELS={wheels}"], cwd=ROOT, check=True, capture_output=True)
    assert sum(file.stat().st_size for file in wheels.iterdir()) < 50 * 2**20
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", own], check=True)
    (packages,) = own.glob("lib/*/site-packages")
    for path in Path(sysconfig.get_path("purelib")).iterdir():
        if path.name.startswith(OF_PYTORCH):
            (packages / path.name).symlink_to(path)
    before, offline = (
        set(packages.iterdir()),
        {"PATH": os.defpath, "HOME": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"},
    )
    done = subprocess.run(
        [own / "bin/python", wheels / "check.py"], cwd=tmp_path, env=offline, capture_output=True, text=True
    )
    report = (tmp_path / "mxbench-report.txt").read_text()
    assert done.returncode in (0, 3), report + done.stderr  # a busy machine leaves a ratio undecided
    assert report.count("Exit status") == 3 and "gate_slowdown" in report and "mlp_torch.forward_backward" in report
    assert str(tmp_path) not in report and "/tmp" not in report and socket.gethostname() not in report.split()
    assert set(packages.iterdir()) == before
