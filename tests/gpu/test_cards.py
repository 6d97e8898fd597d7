"""What real drivers, cards and clusters do that a plain one does not."""

import json
import subprocess
import sys

import pytest

from .simulator import CONTEXT, MIB, SMALL, by_series, card_warnings, last_timed, logged, mlp

CORE = r"^(mlp|rnn_symbol|rnn_ndarray)\..*hidden=(256|128) (input=256 steps=30 )?layers=1'"
CONVOLUTION = r"^operators\.{}\('op=Convolution_{} dtype={} batch=8 "


def in_each_step(scratch, code):
    """Add to the MLP's training step. The code sees `kept`, a list that lives as long as the process."""
    step = f"    kept = []\n\n    def step():\n        {code}\n        return bound.forward_backward()\n\n"
    scratch.edit("bench_models/mlp/executor.py", "    return mlp.workload", step + "    return mlp.workload")
    scratch.edit("bench_models/mlp/executor.py", "bound.forward, bound.forward_backward", "bound.forward, step")


@pytest.mark.parametrize(
    "environ", [{"SIMGPU_DRIVER": "470"}, {"SIMGPU_DRIVER": "515"}, {"SIMGPU_DRIVER": "580"}, {"SIMGPU_EXCLUSIVE": "1"}], ids=str
)  # fmt: skip
def test_the_core_three_run(scratch, environ):
    results = scratch.json("run", "--size", "small", "--quick", "-b", CORE, **environ)["results"]
    assert len(results) == 21 and not any("device-wide" in (result["note"] or "") for result in results)
    assert {result["status"] for result in results} == {"ok"} and not card_warnings(results)
    fusion = "0" if int(environ.get("SIMGPU_DRIVER", 550)) < 520 else None
    assert {result["facts"].get("MXNET_USE_FUSION") for result in results} == {fusion}


def test_driver_470(scratch):
    old = {"SIMGPU_DRIVER": "470"}
    report = scratch.mxbench("doctor", SIMGPU_THROTTLE="32", SIMGPU_NEIGHBOUR_MIB="100", **old).stdout
    for finding in ("fusion is off", "temperature", "Another process", "no pinned PyTorch suits"):
        assert finding in report
    export = (
        "import mxnet as mx; (mx.sym.FullyConnected(mx.sym.var('data'), num_hidden=4).exp() + 1).save('m-symbol.json')"
    )
    subprocess.run([sys.executable, "-c", export], cwd=scratch.path, check=True)
    assert by_series(scratch.json("model", "m", "--shape", "data=8,4", **old))["gpu_memory"]["value"] > CONTEXT
    assert "cannot be honoured" in scratch.mxbench("run", status=2, MXNET_USE_FUSION="1", **old).stderr


def test_a_pytorch_that_cannot_run_is_skipped_before_any_download(scratch):
    done = scratch.mxbench("run", "-b", "mlp_torch", status=2, SIMGPU_DRIVER="470", UV_OFFLINE="1")
    assert "they need driver 525" in done.stderr and "Installing" not in done.stderr


@pytest.mark.parametrize("nvml", ["", "broken"])
def test_the_gate_alternates_on_an_exclusive_card_and_says_why(scratch, nvml):
    flags = "-b", mlp(SMALL, "forward"), "--threshold", 1000
    (case,) = scratch.json("gate", "HEAD", *flags, SIMGPU_EXCLUSIVE="1", SIMGPU_NVML=nvml)["cases"]
    assert case["verdict"] == "unchanged" and "exclusive-process mode" in case["note"]


def test_an_exclusive_card_that_is_taken_or_would_be_shared(scratch):
    assert (
        "exclusive-process" in scratch.mxbench("run", status=2, SIMGPU_EXCLUSIVE="1", SIMGPU_NEIGHBOUR_MIB="9").stderr
    )
    message = scratch.mxbench("sparse", "rows", "--kvstore", "dist_sync", status=2, SIMGPU_EXCLUSIVE="1").stderr
    assert "2 workers cannot share it" in message
    under_mps = {"SIMGPU_MPS": "1", "SIMGPU_EXCLUSIVE": "1", "SIMGPU_CAPABILITY": "90"}
    assert "no code for" in scratch.mxbench("run", "-b", CORE, status=2, **under_mps).stderr


def test_sparse_gradients_avoid_the_faulty_kernel(scratch, tmp_path):
    pattern = r"sparse_train\.forward_backward.*sgd kvstore=local"
    (result,) = scratch.json("run", "--quick", "-b", pattern, SIMGPU_KERNELS=str(tmp_path / "kernels"))["results"]
    kernels = (tmp_path / "kernels").read_text()
    # The second is launched only on the way to a dense result of a transposed product.
    assert "DotCsrTransDnsRspKernel" in kernels and "CscDataIndicesKernel" not in kernels
    assert "on the CPU" in result["note"]


def test_memory_leaves_out_the_scratch_of_autotuning(scratch):
    pattern = CONVOLUTION.format("gpu_memory", "NCHW", "float32")
    (tuned,), (untuned,) = (
        scratch.json("run", "--quick", "-b", pattern, SIMGPU_AUTOTUNE_MIB="4096", MXNET_CUDNN_AUTOTUNE_DEFAULT=mode)["results"]
        for mode in ("1", "0")
    )  # fmt: skip
    assert max(record["peak_bytes"] for record in logged(scratch)) > 4096 * MIB
    assert CONTEXT < tuned["value"] == untuned["value"] < CONTEXT + 64 * MIB
    assert (tuned["facts"]["cudnn_autotune"], untuned["facts"]["cudnn_autotune"]) == ("on", "off")


@pytest.mark.parametrize("command", ["verify", "gate HEAD --threshold 1000"])
def test_values_are_checked_with_autotuning_off(scratch, tmp_path, command):
    note = f"    print(__import__('os').environ.get('MXNET_CUDNN_AUTOTUNE_DEFAULT'), file=open({str(tmp_path / 'seen')!r}, 'a'), flush=True)"
    scratch.edit("bench_models/mlp/executor.py", "    mlp = Mlp(", f"{note}\n    mlp = Mlp(")
    scratch.mxbench(*command.split(), "-b", mlp(SMALL, "forward"), status=None)
    assert (tmp_path / "seen").read_text().split()[0] == "0"


NEIGHBOUR = "import ctypes, time; ctypes.CDLL(None).cudaMalloc(ctypes.byref(ctypes.c_void_p()), 2**30); time.sleep(0.2)"


@pytest.mark.parametrize("nvml", ["container", "wsl"])
def test_a_neighbours_brief_allocation_is_not_ours(scratch, nvml):
    visit = f"__import__('subprocess').run([{sys.executable!r}, '-c', {NEIGHBOUR!r}])"
    in_each_step(scratch, f"kept.append(1); len(kept) == 2 and {visit}")
    flags = "--working-tree", "-b", mlp(SMALL, "gpu_memory")
    (result,) = json.loads(scratch.mxbench("run", *flags, "--json", status=None, SIMGPU_NVML=nvml).stdout)["results"]
    if nvml == "container":
        assert max(record["peak_bytes"] for record in logged(scratch)) == 2**30
        assert CONTEXT < result["value"] < CONTEXT + 16 * MIB
    else:
        assert result["status"] == "n/a" and "another" in result["note"]


def test_memory_that_grows_gets_a_warning_and_fails_the_gate(scratch):
    in_each_step(scratch, "kept.append(mx.nd.ones(2**14, mx.gpu()))")
    pattern = "-b", mlp(SMALL, "gpu_memory")
    (result,) = scratch.json("run", "--working-tree", *pattern)["results"]
    assert "grows with every step, by about 64.0 KiB" in result["warnings"][0]
    (case,) = scratch.json("gate", "HEAD", *pattern, status=1)["cases"]
    assert case["verdict"] == "failed" and case["note"].startswith("head: GPU memory grows")


def test_a_cudnn_on_the_library_path_does_not_replace_the_pinned_one(scratch, tmp_path):
    rival = tmp_path / "cuda/libcudnn_ops_infer.so.8"
    rival.parent.mkdir()
    subprocess.run(["cc", "-shared", "-x", "c", "-o", rival, "-"], input=b"int rival;", check=True)
    # The simulated driver answers cuDNN's calls itself, so ask the loader what libcudnn.so.8 would get.
    in_each_step(scratch, f"assert not hasattr(__import__('ctypes').CDLL({rival.name!r}), 'rival')")
    flags = "--working-tree", "--quick", "-b", mlp(SMALL, "cold_start")
    assert f"LD_LIBRARY_PATH offers {rival}" in scratch.mxbench("run", *flags, LD_LIBRARY_PATH=str(rival.parent)).stderr


@pytest.mark.parametrize(
    ("pattern", "share", "note"),
    [("rnn_tuned.*hidden=128.*layers=2", 1, ""), ("rnn_tuned.*hidden=1024.*float16", 1, ""),
     ("rnn_floor.*hidden=128.*layers=2", 1, ""), ("rnn_ndarray.*hidden=128.*layers=2", 0, "never uses TF32")],
)  # fmt: skip
def test_which_products_ask_for_tensor_cores(scratch, pattern, share, note):
    (result,) = scratch.json("run", "--quick", "-b", pattern.replace(".*", r"\.forward_backward.*", 1))["results"]
    record = last_timed(scratch)
    assert record["tensor_flops"] / record["gemm_flops"] == (share or pytest.approx(0, abs=0.01))
    assert note in result["note"] if note else result["note"] is None


def test_the_fused_rnn_says_that_it_has_no_tensor_cores_in_float16(scratch):
    (result,) = scratch.json("run", "--quick", "-b", r"rnn_fused\.forward\(.*hidden=1024.*float16")["results"]
    assert "Tensor Cores" in result["note"]


def test_float64_nhwc_is_not_available_where_cudnn_lacks_it(scratch):
    patterns = "-b", CONVOLUTION.format("(forward|gpu_memory)", "NHWC", "float(32|64)")
    results = scratch.json("run", "--quick", *patterns, SIMGPU_DOUBLE_NHWC="0")["results"]
    assert [result["status"] for result in results] == ["ok", "ok", "n/a", "n/a"] and "cuDNN" in results[-1]["note"]


def test_a_cpu_only_suite_leaves_the_card_alone(scratch):
    crowded = {"SIMGPU_NEIGHBOUR_MIB": "500", "SIMGPU_THROTTLE": "32", "SIMGPU_EXCLUSIVE": "1"}
    results = by_series(scratch.json("run", "--quick", "-b", "sparse_dist.*dist_sync", **crowded))
    step = results["forward_backward"]
    assert "ran on the CPU" in step["note"] and not card_warnings([step]) and "card" not in step["facts"]
    assert results["gpu_memory"]["value"] is None and not logged(scratch)
