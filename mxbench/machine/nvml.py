"""One card as NVML sees it. Any query may be refused or unsupported, and then gives None."""

import time
from typing import Any

import pynvml

from .device import Gpu

BUSY_PERCENT = 20
THROTTLES = {
    0x04: ("its power cap", "raise it with `nvidia-smi -pl`, or lock a lower clock with `nvidia-smi -lgc`"),
    0x08: ("a hardware slowdown", "check its cooling and its power supply"),
    0x20: ("its temperature", "let it cool, or lock a lower clock with `nvidia-smi -lgc`"),
    0x40: ("a thermal hardware slowdown", "check its cooling"),
    0x80: ("the power brake", "check its power supply"),
}


class Card:
    def __init__(self, gpu: Gpu) -> None:
        self.uuid, self.fault = gpu.uuid, ""
        self._handle = None
        try:
            pynvml.nvmlInit()
        except pynvml.NVMLError as error:
            self.fault = f"NVML does not start ({error})"
            return
        # By UUID: NVML numbers the cards in its own order, and ignores CUDA_VISIBLE_DEVICES.
        for prefix in ("GPU-", "MIG-"):
            self._handle = self._handle or _ask("nvmlDeviceGetHandleByUUID", prefix + gpu.uuid)
        if self._handle is None:
            self.fault = "NVML does not know the card that CUDA uses"

    def _query(self, name: str, *arguments: Any) -> Any:
        return None if self._handle is None else _ask(f"nvmlDevice{name}", self._handle, *arguments)

    def facts(self) -> dict[str, str]:
        capability, limit = self._query("GetCudaComputeCapability"), self._query("GetEnforcedPowerLimit")
        facts = {
            "driver": _ask("nvmlSystemGetDriverVersion"),
            "capability": capability and "{}.{}".format(*capability),
            "power_limit": limit and f"{limit / 1000:.0f} W",
        }
        return {key: v.decode() if isinstance(v, bytes) else v for key, v in facts.items() if v}

    def processes(self) -> dict[int, int | None] | None:
        """The bytes that each computing process holds, by the process id that NVML reports."""
        listed = self._query("GetComputeRunningProcesses")
        return None if listed is None else {process.pid: process.usedGpuMemory for process in listed}

    def used_bytes(self) -> int | None:
        """For differences only: it includes what the driver reserves."""
        memory = self._query("GetMemoryInfo")
        return None if memory is None else memory.used

    def has_unlisted_load(self) -> bool:
        """NVML lists no graphics work, and in some containers no process at all. Ask before our own work starts."""

        def busy() -> bool:
            rates = self._query("GetUtilizationRates")
            return not self.processes() and rates is not None and rates.gpu >= BUSY_PERCENT

        if not busy():
            return False
        time.sleep(1.2)  # the figure looks back up to a second, so it may be an earlier run of ours
        return busy()

    def energy_joules(self) -> float | None:
        millijoules = self._query("GetTotalEnergyConsumption")
        return None if millijoules is None else millijoules / 1000

    def warnings(self, ours: int) -> set[str]:
        """What spoils a timing now, with `ours` of our own processes on the card."""
        reasons = self._query("GetCurrentClocksEventReasons")
        reasons = self._query("GetCurrentClocksThrottleReasons") if reasons is None else reasons
        found = {
            f"The card was throttled by {cause}: {remedy}."
            for bit, (cause, remedy) in THROTTLES.items()
            if (reasons or 0) & bit
        }
        # Counted and not matched by id, because in a container NVML reports the host's ids.
        if len(self.processes() or ()) > ours:
            found.add(NEIGHBOUR)
        return found


NEIGHBOUR = "Another process was using the card: stop it (nvidia-smi lists it), or choose another with gpu:N."


def _ask(function: str, *arguments: Any) -> Any:
    try:
        return getattr(pynvml, function)(*arguments)
    except pynvml.NVMLError:
        return None
