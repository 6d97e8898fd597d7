"""The environment variables of a measured process, and the record of those that change its speed.

An ordinary benchmark gets the user's variables, as in asv. A `Steps` gets fixed threads and a fixed hash seed too.
"""

import os
import re
from collections.abc import Collection, Mapping

from ..core.errors import UserError
from ..core.privacy import public_facts, shown
from ..machine.device import Device
from ..worker.cache import CACHE

LIBRARY_THREADS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
MXNET_THREADS = ("MXNET_CPU_WORKER_NTHREADS", "MXNET_OMP_MAX_THREADS")
QUIET = {
    "MXNET_SUBGRAPH_VERBOSE": "0",
    "MXNET_CUDNN_LIB_CHECKING": "0",
    "MXNET_STORAGE_FALLBACK_LOG_VERBOSE": "0",
}
RECORDED = re.compile(
    r"(MXNET|OMP|GOMP|KMP|MKL|MKLDNN|DNNL|OPENBLAS|CUDNN|CUBLAS|MALLOC|PYTORCH)_.*(?<!PATH)(?<!HOME)(?<!DIR)(?<!ROOT)"
    r"|CUDA_(LAUNCH_BLOCKING|MODULE_LOADING|DEVICE_MAX_CONNECTIONS)"
)
RECORDED_IF_ORDINARY = re.compile(r".*_(NUM|MAX|MAXIMUM)_THREADS|PYTHONHASHSEED")
SERVING_ROLES = ("server", "scheduler")  # under these values of DMLC_ROLE, importing MXNet starts a parameter server
OF_THE_COMMAND = ("MXBENCH_SIZE", "MXBENCH_MACHINE", "MXBENCH_TIMEOUT")


def ordinary_environ(environ: Mapping[str, str], device: Device) -> dict[str, str]:
    """Return the variables of an ordinary benchmark, whose threads and hash seed are left alone."""
    kept = {name: value for name, value in environ.items() if name != "DMLC_ROLE" or value not in SERVING_ROLES}
    return {**QUIET, **kept, "CUDA_VISIBLE_DEVICES": ",".join(gpu.visible_as for gpu in device.gpus)}


def worker_environ(environ: Mapping[str, str], device: Device, asked: Collection[str] = ()) -> dict[str, str]:
    """Return the variables of a `Steps`: one CPU thread, unless the user sets OMP_NUM_THREADS. A cluster that the
    shell describes is not the benchmark's, so of DMLC_* it keeps only those that were `asked` for by name."""
    threads = environ.get("OMP_NUM_THREADS", "").strip() or "1"
    if not re.fullmatch(r"[1-9][0-9]{0,3}", threads):
        raise UserError(f"OMP_NUM_THREADS must be a whole number from 1 to 9999, not {threads!r}.")
    kept = {name: value for name, value in environ.items() if name in asked or not name.startswith("DMLC_")}
    return {
        **dict.fromkeys(LIBRARY_THREADS, threads),
        "PYTHONHASHSEED": "0",
        **ordinary_environ(kept, device),
        "OMP_NUM_THREADS": threads,
    }


def check_asked(asked: Mapping[str, str], device: Device) -> None:
    """Refuse a variable of the matrix, or of one side of a gate, that could not have its effect."""
    if (role := asked.get("DMLC_ROLE")) in SERVING_ROLES:
        raise UserError(f"With DMLC_ROLE={role}, importing MXNet starts a server and no benchmark runs. Take it out.")
    for name in OF_THE_COMMAND:
        if name in asked:
            raise UserError(f"{name} holds for a whole command, and not for one environment. Set it in the shell.")
    if (visible := asked.get("CUDA_VISIBLE_DEVICES")) is None:
        return
    named = [card.strip() for card in visible.split(",") if card.strip() not in ("", "-1")]
    if device.gpu.visible_as not in named if device.gpu else named and not device.why_cpu:
        raise UserError(
            f'CUDA_VISIBLE_DEVICES={visible!r}, from "matrix" or a side\'s own variables, contradicts the device, '
            f"which is {device}. Take it out, or leave out --device, MXBENCH_DEVICE and --slurm."
        )


def check_cache(environ: Mapping[str, str], device: Device) -> None:
    if (cache := environ.get(CACHE) or "warm") not in ("warm", "cold"):
        raise UserError(f"{CACHE} must be warm or cold, not {cache!r}.")
    if cache == "cold" and not device.gpu:
        raise UserError(f"--cache cold ({CACHE}) overwrites a card's L2 cache, and the device is {device}.")


def is_single_threaded(environ: Mapping[str, str]) -> bool:
    """Tell whether a `Steps` has one thread. Only then may its workers be forked: MXNet's fork handler leaves a
    child with one thread of each kind."""
    return all(environ.get(name, "1") == "1" for name in ("OMP_NUM_THREADS", *LIBRARY_THREADS, *MXNET_THREADS))


def describe_settings(environ: Mapping[str, str], device: Device, is_ordinary: bool = False) -> dict[str, str]:
    """Return the facts of a worker's variables. Without OMP_NUM_THREADS, libraries take a thread for each core."""
    cores = str(len(os.sched_getaffinity(0)))
    threads = environ.get("OMP_NUM_THREADS", "").strip() or cores
    implied = {**dict.fromkeys(("OMP_NUM_THREADS", *LIBRARY_THREADS), threads), **QUIET}
    facts = {"threads": shown("OMP_NUM_THREADS", threads)}
    if is_ordinary:
        facts["cores"] = cores
    elif device.has_one_core:
        facts["cores"] = "1"
    if device.gpu:
        facts["tf32"] = "off" if environ.get("NVIDIA_TF32_OVERRIDE") == "0" else "allowed"
    if device.gpu and environ.get(CACHE) == "cold":
        facts["cache"] = "cold"
    for name, value in sorted(environ.items()):
        is_recorded = RECORDED.fullmatch(name) or (is_ordinary and RECORDED_IF_ORDINARY.fullmatch(name))
        if is_recorded and implied.get(name) != value and "/" not in value:  # paths are private
            facts[name] = value
    return public_facts(facts)
