"""A benchmark that asks for several cards."""

import pytest

from .simulator import CONTEXT, Simulated, logged

TWO = r"^mlp_parallel(_floor)?\.{}\('batch=512 hidden=512 layers=1 cards=2"
REACHING = """
import os
from .driver import *

class Both:
    cards = int(os.environ["CARDS"])

    def setup(self):
        ok(cuda.cuInit(0))
        self.contexts = c_void_p(), c_void_p()
        for card, context in enumerate(self.contexts):
            if cuda.cuDevicePrimaryCtxRetain(byref(context), card):
                raise RuntimeError("CUDA error: invalid device ordinal")

    def time_both(self):
        for context in self.contexts:
            ok(cuda.cuCtxSetCurrent(context))
            launch()
"""


def test_both_cards_work_in_one_process_with_memory_for_each_and_energy_summed(scratch):
    results = scratch.json("run", "-b", TWO.format("(forward_backward|gpu_memory|energy)"), SIMGPU_TFLOPS="0.05")[
        "results"
    ]
    step, memory, energy = results[:3]
    records = [each for each in logged(scratch) if each["gemm_flops"]]
    by_process = {pid: [each for each in records if each["pid"] == pid] for pid in {each["pid"] for each in records}}
    assert all([each["card"] for each in its] == ["Simulated GPU A", "Simulated GPU B"] for its in by_process.values())
    true = [max(its[card]["peak_bytes"] for its in by_process.values()) + CONTEXT for card in (0, 1)]
    print([f"{found / wanted:.4f}" for found, wanted in zip(memory["by_card"], true, strict=True)])
    assert memory["by_card"] == pytest.approx(true, rel=0.02) and memory["value"] == max(memory["by_card"])
    assert energy["value"] == pytest.approx(400 * step["value"], rel=0.05)
    assert 0 <= step["share_beyond_floor"] < 0.5 and step["facts"]["further_cards"] == "Simulated GPU B"


@pytest.mark.parametrize("device", ["gpu", "gpu:all"])
def test_the_scaling_is_shown_over_the_cards_that_exist(scratch, device):
    flags = "--quick", "--device", device, "-b", r"^mlp_parallel\.forward_backward.*layers=1 "
    results = scratch.json("run", *flags, SIMGPU_SAME_MODEL="1", SIMGPU_TFLOPS="0.25")["results"]
    large = {each["params"]["cards"]: each for each in results if each["params"]["batch"] == 4096}
    assert large[1]["speedup"] == 1 and 1.5 < large[2]["speedup"] < 2.05
    assert [large[n]["note"] for n in (4, 8)] == [f"it needs {n} cards, and can have 2" for n in (4, 8)]


def test_a_card_that_was_named_alone_gets_no_other(scratch):
    done = scratch.mxbench("run", "--device", "gpu:0", "-b", TWO.format("forward"), status=2)
    assert "it needs 2 cards, and can have 1 (--device gpu:N allows no others)" in done.stdout


def test_the_second_card_is_locked_too_and_two_runs_do_not_wait_for_each_other(scratch, tmp_path):
    flags = "run", "--quick", "-b", TWO.format("forward")
    runs = [each.start("mxbench", *flags, CUDA_VISIBLE_DEVICES=order) for each, order in ((scratch, "0,1"), (Simulated(tmp_path / "other"), "1,0"))]  # fmt: skip
    said = [run.communicate(timeout=240) for run in runs]
    assert [run.returncode for run in runs] == [0, 0] and "Another process" not in str(said)
    assert "Waiting for it" in str(said)


def test_mxnet_reaching_for_a_hidden_card_is_told_the_remedy(scratch):
    scratch.edit("bench_models/toy.py", "mx.nd.array(start, dtype=dtype)", "mx.nd.ones(n, mx.gpu(1))")
    (failed,) = scratch.json("run", "--working-tree", "--quick", "-b", r"^toy\.forward\('n=1'", status=1)["results"]
    assert "give the benchmark `cards = 2`" in failed["note"]


def test_an_ordinary_benchmark_gets_its_cards_or_the_remedy(subject):
    subject.add(REACHING)
    (failed,) = subject.json("run", "--quick", status=1, CARDS="1")["results"]
    assert "give the benchmark `cards = 2`" in failed["note"]
    step, _, memory, _ = subject.json("run", "--quick", CARDS="2", SIMGPU_KERNEL_US="20000")["results"]
    assert step["value"] == pytest.approx(0.02, rel=0.4) and memory["by_card"] == [CONTEXT] * 2
    assert "from 1 to 64" in subject.mxbench("run", status=2, CARDS="0").stderr
    gated = subject.json("gate", "--head-env", "UNUSED=1", "--threshold", 20, CARDS="2", SIMGPU_KERNEL_US="20000")[
        "cases"
    ]
    assert [case["verdict"] for case in gated] == ["unchanged"] * 4
    assert gated[1]["head"] == pytest.approx(0.02, rel=0.03), "the tracer held back the second card's launch"
