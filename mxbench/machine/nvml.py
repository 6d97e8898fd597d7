"""One card as NVML sees it. Any query may be refused or unsupported, and then gives None."""

import time
from typing import Any

import pynvml

from ..core.measurement import Disturbance
from .device import Gpu

# A driver before 510 lacks functions that the bindings expect. Newer bindings then raise an error of another family.
REFUSALS = pynvml.NVMLError, getattr(pynvml, "NVMLLibraryMismatchError", pynvml.NVMLError)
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
        self._gpu, self.uuid, self.fault = gpu, gpu.uuid, ""
        self._handle = self._parent = None
        try:
            pynvml.nvmlInit()
        except REFUSALS as error:
            self.fault = f"NVML does not start ({error})"
            return
        # By UUID: NVML numbers the cards in its own order, and ignores CUDA_VISIBLE_DEVICES.
        for prefix in ("GPU-", "MIG-"):
            self._handle = self._handle or _ask("nvmlDeviceGetHandleByUUID", prefix + gpu.uuid)
        if self._handle is None:
            self.fault = "NVML does not know the card that CUDA uses"
        self._parent = _query(self._handle, "GetDeviceHandleFromMigDeviceHandle")

    @property
    def is_slice(self) -> bool:
        """Tell whether this is a MIG slice, which shares its clocks and power with the rest of the card."""
        return self._parent is not None

    @property
    def takes_one_process(self) -> bool:
        mode = _query(self._handle, "GetComputeMode")
        return self._gpu.exclusive if mode is None else mode == pynvml.NVML_COMPUTEMODE_EXCLUSIVE_PROCESS

    def _query_whole(self, *names: str) -> Any:
        """Ask the whole card for what a slice shares with its card."""
        return _query(self._parent if self.is_slice else self._handle, *names)

    def uuid_by_nvml(self) -> str | None:
        name = _query(self._handle, "GetUUID")
        return name and _text(name).partition("-")[2]

    def facts(self) -> dict[str, str]:
        capability, limit = self._query_whole("GetCudaComputeCapability"), self._query_whole("GetEnforcedPowerLimit")
        facts = {
            "driver": _ask("nvmlSystemGetDriverVersion"),
            "capability": capability and "{}.{}".format(*capability),
            "power_limit": limit and f"{limit / 1000:.0f} W",
        }
        return {key: _text(value) for key, value in facts.items() if value}

    def processes(self) -> dict[int, int | None] | None:
        """Give the bytes that each computing process holds, by the process id that NVML reports."""
        listed = _query(self._handle, "GetComputeRunningProcesses", "GetComputeRunningProcesses_v2")
        return None if listed is None else {process.pid: process.usedGpuMemory for process in listed}

    def used_bytes(self) -> int | None:
        """Give the card's used memory. It is good for differences only, since it includes what the driver reserves."""
        memory = _query(self._handle, "GetMemoryInfo")
        return None if memory is None else memory.used

    def total_bytes(self) -> int | None:
        memory = _query(self._handle, "GetMemoryInfo")
        return None if memory is None else memory.total

    def has_unlisted_load(self) -> bool:
        """NVML lists no graphics work, and in some containers no process at all. Ask before our own work starts."""

        def busy() -> bool:
            rates = _query(self._handle, "GetUtilizationRates")
            return not self.processes() and rates is not None and rates.gpu >= BUSY_PERCENT

        if not busy():
            return False
        time.sleep(1.2)  # the figure looks back up to a second, so it may be an earlier run of ours
        return busy()

    def energy_joules(self) -> float | None:
        millijoules = _query(self._handle, "GetTotalEnergyConsumption")
        return None if millijoules is None else millijoules / 1000

    def watts(self) -> float | None:
        """Give the card's power. On most cards from Ampere on, it is the mean of the last second."""
        milliwatts = self._query_whole("GetPowerUsage")
        return None if milliwatts is None else milliwatts / 1000

    def warnings(self, ours: int) -> set[str]:
        """List what spoils a timing now, with `ours` of our own processes on the card."""
        reasons = self._query_whole("GetCurrentClocksEventReasons", "GetCurrentClocksThrottleReasons")
        found: set[str] = {
            Disturbance(f"The card was throttled by {cause}: {remedy}.")
            for bit, (cause, remedy) in THROTTLES.items()
            if (reasons or 0) & bit
        }
        # Counted and not matched by id, because in a container NVML reports the host's ids.
        if len(self.processes() or ()) > ours:
            found.add(NEIGHBOUR)
        return found


NEIGHBOUR = Disturbance(
    "Another process was using the card: stop it (nvidia-smi lists it), or choose another with gpu:N."
)


def _text(value: str | bytes) -> str:
    """Older bindings give bytes."""
    return value.decode() if isinstance(value, bytes) else value


def _query(handle: Any, *names: str) -> Any:
    """Ask NVML, and give the first answer. Later names are those under which older drivers know the query."""
    answers = (_ask(f"nvmlDevice{name}", handle) for name in names if handle is not None)
    return next((answer for answer in answers if answer is not None), None)


def _ask(function: str, *arguments: Any) -> Any:
    if not hasattr(pynvml, function):
        return None
    try:
        return getattr(pynvml, function)(*arguments)
    except REFUSALS:
        return None
