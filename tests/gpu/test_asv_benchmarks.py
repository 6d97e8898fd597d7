"""Ordinary asv benchmarks on a card, and the built-in ones under asv's own runner."""

import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from mxbench.subject.pinned import Release
from scripts.scratch import ROOT

from .simulator import CONTEXT, MIB, card_warnings, mlp

PLAIN = """
import os

class OnTheCard:
    def setup_cache(self):
        return int(os.environ.get("MIB", 64))
    def time_product(self, mebibytes):
        import mxnet as mx
        if not hasattr(self, "x"):
            self.x, self.held = mx.nd.ones((4096, 4096), mx.gpu()), mx.nd.ones(mebibytes * 2**18, mx.gpu())
            self.out = mx.nd.ones_like(self.x)
        mx.nd.dot(self.x, self.x, out=self.out)  # and no wait

def time_on_the_cpu():
    sum(range(1000))
"""


def test_a_benchmark_that_uses_the_card_gets_its_memory_and_warnings(scratch):
    (scratch.path / "benchmarks/plain.py").write_text(PLAIN)
    product, _, memory, _, on_the_cpu = scratch.json("run", "-b", "^plain", SIMGPU_THROTTLE="32")["results"]
    assert product["value"] >= 2 * 4096**3 / 10e12 and "temperature" in product["warnings"][0]
    assert memory["benchmark"] == "plain.OnTheCard.time_product.gpu_memory"
    assert memory["value"] == pytest.approx(CONTEXT + 3 * 64 * MIB, rel=0.02)
    assert on_the_cpu["value"] > 0 and not card_warnings([on_the_cpu])
    scratch.asv("publish")
    flags = "-b", "OnTheCard", "--head-env", "MIB=512", "--threshold", 30
    verdicts = [case["verdict"] for case in scratch.json("gate", *flags, status=1)["cases"]]
    assert verdicts == ["unchanged", "unchanged", "regressed", "unchanged"]  # time, GPU time, GPU and host memory


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (mlp("batch=4096 hidden=2048 layers=1", "gpu_memory"), r"MLP\.track_gpu_memory\(4096, 2048, 1\)"),
        (r"rnn_symbol\.gpu_memory\('batch=256 hidden=1024", r"Unrolled\.track_gpu_memory\(256, 1024, 256, 50, 1"),
        (r"rnn_ndarray\.gpu_memory\('batch=256 hidden=1024", r"rnn\.Loop\.track_gpu_memory\(256, 1024, 256, 50, 1"),
    ],
    ids=["mlp", "rnn_symbol", "rnn_ndarray"],
)
def test_asvs_own_runner_gives_our_gpu_memory(scratch, tmp_path, ours, theirs):
    # The loop's own peak depends on how far Python gets ahead of MXNet's threads, and so differs between runs.
    environ = {"HOME": str(tmp_path), **({"MXNET_ENGINE_TYPE": "NaiveEngine"} if "Loop" in theirs else {})}
    (expected,) = scratch.json("run", "--quick", "-b", ours, **environ)["results"]
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "own"], check=True)
    (packages,) = tmp_path.glob("own/lib/*/site-packages")
    (with_cuda,) = ROOT.glob(f".asv/env/{Release().environment('gpu').name}/lib/*/site-packages")
    (packages / "paths.pth").write_text(f"{with_cuda}\n{scratch.path}\n{ROOT}")
    for package in Path(sysconfig.get_path("purelib")).iterdir():
        if not package.name.startswith("mxnet") and package.suffix != ".pth":  # all but the CPU wheel
            (packages / package.name).symlink_to(package)
    scratch.edit("asv.conf.json", '"plugins": [".mxbench.asv_plugin"],', "")
    scratch.asv("machine", "--yes", **environ)
    scratch.asv("run", f"-Eexisting:{tmp_path}/own/bin/python", "--set-commit-hash=HEAD", "-b", theirs, **environ)
    (found,) = (each.value for each in scratch.stored().values() if each.value)
    print(f"{found / expected['value']:.4f} of ours")
    assert found == pytest.approx(expected["value"], rel=0.02)
