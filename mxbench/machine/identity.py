"""The machine's name, which is the key to its history."""

import os
import platform
import re
from pathlib import Path

from ..core.errors import UserError
from .device import Device
from .host_memory import physical_bytes


def describe_machine(device: Device, name: str | None = None, is_one_of_many: bool = False) -> dict[str, str]:
    """asv's machine.json. The default name comes from the hardware, since a host name may be private and
    changes with each container. Equal cards that share the work are one machine, which is named after their model."""
    cpu, cores = cpu_model(), os.cpu_count() or 1
    gpu = device.gpu
    if gpu:
        default = f"gpu-{_slug(gpu.name)}" + ("" if is_one_of_many else f"-{gpu.short_id}")
    else:
        default = f"cpu-{_slug(cpu)}-{cores}c"
    name = name or os.environ.get("MXBENCH_MACHINE") or default
    if not re.fullmatch(r"\w[\w .+-]{0,79}", name) or name.endswith((".json", " ")):
        raise UserError(f"The machine name {name!r} names a folder: use up to 80 letters, digits, spaces and . _ + -.")
    return {
        "machine": name,
        "device": device.kind,
        "gpu": gpu.name if gpu else "",
        "cpu": cpu,
        "num_cpu": str(cores),
        "arch": platform.machine(),
        "os": platform.system(),
        "ram": f"{physical_bytes() / 2**30:.0f} GiB",
    }


def cpu_model() -> str:
    found = re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return found[1].strip() if found else platform.machine()


def _slug(text: str) -> str:
    text = re.sub(r"\((r|tm)\)|\bcpu\b|\bprocessor\b|@.*", "", text.lower())
    return "-".join(re.findall(r"[a-z0-9]+", text))[:50]
