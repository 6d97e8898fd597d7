"""Breaking the instrument, in a command and in its workers. With this folder on PYTHONPATH, BROKEN names the fault.

Each fault is a module's name, and a function that replaces something in that module once it is imported.
"""

import importlib.machinery
import os
import sys
import time
import types


def after(owner, name, change):
    """Pass whatever a function returns through `change`."""
    sound = getattr(owner, name)
    setattr(owner, name, lambda *arguments, **named: change(sound(*arguments, **named)))


def clock_reading(change):
    return "mxbench.worker.timing", lambda it: after(it, "timer", lambda timer: lambda number: change(timer(number)))


def no_wait(timing):
    sound, careless = timing.timer, types.SimpleNamespace(wait=len, drain=lambda: time.sleep(0.01))
    timing.timer = lambda step, _: sound(step, careless)


def first_card_whatever_is_asked(device):
    sound = device.choose_devices
    device.choose_devices = lambda request, environ: sound("gpu:0", environ)


def nvml_by_index(pynvml):
    pynvml.nvmlDeviceGetHandleByUUID = lambda _: pynvml.nvmlDeviceGetHandleByIndex(1)


def halved(used):
    return used and {pid: each // 2 for pid, each in used.items()}


PAIRS, NVML = "mxbench.compare.pairs", "mxbench.machine.nvml"
FAULTS = {
    "workers on the first card": ("mxbench.sampling.settings", lambda it: after(it, "ordinary_environ", lambda found: {**found, "CUDA_VISIBLE_DEVICES": "0"})),
    "the request is ignored": ("mxbench.machine.device", first_card_whatever_is_asked),
    "NVML watches another card": ("pynvml", nvml_by_index),
    "half the memory": (NVML, lambda it: after(it.Card, "processes", halved)),
    "too little power": ("mxbench.sampling.energy", lambda it: after(it, "power_under", lambda found: type(found)(found.watts / 2))),
    "half the host's memory": ("mxbench.worker.procfs", lambda it: after(it, "memory_status", lambda found: type(found)(halved(found)))),
    "half the allocated memory": ("mxbench.worker.frameworks.pools", lambda it: after(it, "peak_bytes", lambda found: found // 2)),
    "the first card's memory for both": ("mxbench.sampling.gauges", lambda it: after(it.Gauges, "read", lambda found: found[:1] * len(found))),
    "half the kernels": ("mxbench.worker.cupti", lambda it: after(it.Tracer, "take", lambda found: found[::2])),
    "the memory's clock": (NVML, lambda it: after(it.Card, "clocks", lambda found: type(found)(found.memory, found.sm))),
    "no overwriting": ("mxbench.worker.cache", lambda it: setattr(it.ColdCache, "overwrite", lambda _: None)),
    "half the time": clock_reading(lambda seconds: seconds / 2),
    "a fixed cost": clock_reading(lambda seconds: seconds + 0.1),
    "no wait": ("mxbench.worker.timing", no_wait),
    "a bias against the head": (PAIRS, lambda it: after(it, "_log_ratio", lambda ratio: ratio + 0.18)),
    "swapped sides": (PAIRS, lambda it: after(it, "_log_ratio", lambda ratio: -ratio)),
    "no difference": (PAIRS, lambda it: after(it, "_log_ratio", lambda _: 0.0)),
}  # fmt: skip


class Breaking:
    def find_spec(self, name, path, target=None):
        module, fault = FAULTS[os.environ["BROKEN"]]
        if name != module:
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        execute = spec.loader.exec_module
        spec.loader.exec_module = lambda imported: execute(imported) or fault(imported)
        return spec


sys.meta_path.insert(0, Breaking())
