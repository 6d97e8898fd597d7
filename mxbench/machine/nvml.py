"""One card as NVML sees it. Any query may be refused or unsupported, and then gives None."""

import functools
import re
import time
from typing import Any

import pynvml

from ..core.clocks import Clocks
from ..core.measurement import Disturbance
from .device import Gpu

# A driver before 510 lacks functions that the bindings expect. Newer bindings then raise an error of another family.
REFUSALS = pynvml.NVMLError, getattr(pynvml, "NVMLLibraryMismatchError", pynvml.NVMLError)
BUSY_PERCENT = 20
UTILISATION_SECONDS = 1.2  # the figure looks back up to a second
LARGEST_IDLE_BYTES = 2**30  # a process that holds more is taken for a job between two steps, and no part of a desktop
DESKTOP = re.compile(r"gnome|kwin|plasma|Xorg|Xwayland|mps-server")  # for where NVML gives no size
# These are reasons for the card's clock. The power cap is the normal state of a busy card, and spoils nothing.
IDLE, CLOCK_SETTING, POWER_CAP = 0x01, 0x02, 0x04
HIGHEST_RESTING_CLOCK = 0.4  # of the card's highest
THROTTLES = {
    0x08: ("a hardware slowdown", "check its cooling and its power supply"),
    0x20: ("its temperature", "let it cool, or lock a lower clock with `nvidia-smi -lgc`"),
    0x40: ("a thermal hardware slowdown", "check its cooling"),
    0x80: ("the power brake", "check its power supply"),
}
POWER_NOW = 186  # NVML_FI_DEV_POWER_INSTANT
# How far a power reading can look back. From Ampere on, the A100 excepted, the plain one is the mean of a second.
POWER_LAG_SECONDS, MEAN_POWER_LAG_SECONDS, FIRST_WITH_MEAN_POWER = 0.1, 1.1, (8, 6)

NEIGHBOUR = Disturbance(
    "Another process was using the card: stop it (nvidia-smi lists it), or choose another with gpu:N."
)
DISPLAY = "The card drives a display, whose drawing takes turns with the benchmarks: keep the screen still."
MPS = "MPS serves the card, so its clients' kernels run side by side, and may have only a share of it."


class Card:
    def __init__(self, gpu: Gpu) -> None:
        self._gpu, self.uuid, self.fault = gpu, gpu.uuid, ""
        self._handle = self._parent = None
        self._idle: set[int] = set()  # the processes that `survey` has found so
        self._surveyed = 0  # in microseconds since 1970
        self._resting_clock: int | None = None  # the SM's, if the card was idle then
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

    @property
    def _whole(self) -> Any:
        """Give the handle of the whole card, which answers for what a slice shares with it."""
        return self._parent if self.is_slice else self._handle

    def uuid_by_nvml(self) -> str | None:
        name = _query(self._handle, "GetUUID")
        return name and _text(name).partition("-")[2]

    def facts(self) -> dict[str, str]:
        """Give what holds from run to run. The power limit is the one that was set: on a laptop, the one that is
        enforced moves by itself."""
        capability = _query(self._whole, "GetCudaComputeCapability")
        limit = _query(self._whole, "GetPowerManagementLimit")
        facts = {
            "driver": _ask("nvmlSystemGetDriverVersion"),
            "capability": capability and "{}.{}".format(*capability),
            "power_limit": limit and f"{limit / 1000:.0f} W",
        }
        return {key: _text(value) for key, value in facts.items() if value}

    def notices(self) -> list[str]:
        """Name the users of the card that are no computing processes."""
        names = map(_name_of, self.all_processes() or ())
        has_mps = self._mps_clients() or any(name.endswith("nvidia-cuda-mps-server") for name in names)
        return [text for text, holds in ((DISPLAY, _query(self._whole, "GetDisplayActive")), (MPS, has_mps)) if holds]

    def is_taken(self) -> bool:
        """Tell whether the card is in exclusive-process mode and a process holds it, even an idle one. The MPS server
        does not count, since its clients can still run."""
        return self.takes_one_process and bool(self.all_processes()) and MPS not in self.notices()

    def all_processes(self) -> dict[int, int | None] | None:
        """Give the bytes that each computing process holds, by the process id that NVML reports. Version 2 of the
        query comes first, since drivers 535.43 to 535.86 scramble every entry of version 3 but the first."""
        listed = _query(self._handle, "GetComputeRunningProcesses_v2", "GetComputeRunningProcesses")
        return None if listed is None else {each.pid: each.usedGpuMemory for each in (*listed, *self._mps_clients())}

    def _mps_clients(self) -> list[Any]:
        return _query(self._handle, "GetMPSComputeRunningProcesses_v2", "GetMPSComputeRunningProcesses") or []

    def processes(self) -> dict[int, int | None] | None:
        """Do as `all_processes` does, without the idle ones."""
        listed = self.all_processes()
        return None if listed is None else {pid: used for pid, used in listed.items() if pid not in self._idle}

    def survey(self, waits: bool = True) -> set[str]:
        """Look at the card before our own work starts, and note the idle processes that a desktop keeps on it. Return
        a warning of a load that no listed process explains: NVML lists no graphics work, and in some containers no
        process at all. If it `waits`, a busy card gets a second look."""

        def is_busy() -> bool | None:
            rates = _query(self._handle, "GetUtilizationRates")
            return None if rates is None else rates.gpu >= BUSY_PERCENT

        if waits and is_busy():
            time.sleep(UTILISATION_SECONDS)  # it may have been an earlier run of ours
        busy, listed = is_busy(), self.all_processes() or {}
        small = {
            pid
            for pid, used in listed.items()
            if (used <= LARGEST_IDLE_BYTES if used else DESKTOP.search(_name_of(pid)))
        }
        self._resting_clock = self._clock(pynvml.NVML_CLOCK_SM) if self._clock_reasons() & IDLE else None
        self._idle, self._surveyed = small if busy is False else set(), time.time_ns() // 1000
        return {NEIGHBOUR} if busy and not listed else set()

    def has_a_neighbour(self, ours: int) -> bool:
        """Tell whether another process uses the card, with `ours` of our own on it. They are counted and not matched
        by id, because in a container NVML reports the host's ids."""
        if self._idle and (samples := _ask("nvmlDeviceGetProcessUtilization", self._handle, self._surveyed)):
            self._idle -= {sample.pid for sample in samples if sample.smUtil >= BUSY_PERCENT}
        return len(self.processes() or ()) > ours

    def used_bytes(self) -> int | None:
        """Give the card's used memory. It is good for differences only, since it includes what the driver reserves."""
        memory = _query(self._handle, "GetMemoryInfo")
        return None if memory is None else memory.used

    def total_bytes(self) -> int | None:
        memory = _query(self._handle, "GetMemoryInfo")
        return None if memory is None else memory.total

    def energy_joules(self) -> float | None:
        """Read the energy counter. Do so seldom: on some cards each read loses energy."""
        millijoules = _query(self._handle, "GetTotalEnergyConsumption")
        return None if millijoules is None else millijoules / 1000

    def watts(self) -> float | None:
        milliwatts = self._milliwatts_now() or _query(self._whole, "GetPowerUsage")
        return None if milliwatts is None else milliwatts / 1000

    def _milliwatts_now(self) -> int | None:
        fields = self._whole and _ask("nvmlDeviceGetFieldValues", self._whole, [POWER_NOW])
        return fields[0].value.uiVal if fields and not fields[0].nvmlReturn else None

    @property
    def power_lag(self) -> float:
        """Give the seconds for which a load must have lasted before `watts` shows it alone."""
        is_older = tuple(map(int, self._gpu.capability.split("."))) < FIRST_WITH_MEAN_POWER
        return POWER_LAG_SECONDS if is_older or self._milliwatts_now() else MEAN_POWER_LAG_SECONDS

    def clocks(self) -> Clocks | None:
        if not (sm := self._clock(pynvml.NVML_CLOCK_SM)):
            return None
        reasons = self._clock_reasons()
        is_locked = bool(reasons & CLOCK_SETTING) or (sm == self._resting_clock and self._is_a_working_clock(sm))
        return Clocks(sm, self._clock(pynvml.NVML_CLOCK_MEM) or 0, is_locked, bool(reasons & POWER_CAP))

    def _is_a_working_clock(self, sm: int) -> bool:
        """Tell whether only a lock would keep an idle card at this clock. NVML has no query for a lock, and one that
        `nvidia-smi -lgc` has set need not be among the reasons. Some cards rest at their highest clock."""
        highest = self._clock(pynvml.NVML_CLOCK_SM, "nvmlDeviceGetMaxClockInfo") or 0
        return HIGHEST_RESTING_CLOCK * highest < sm < highest

    def _clock(self, kind: int, query: str = "nvmlDeviceGetClockInfo") -> int | None:
        return _ask(query, self._whole, kind) if self._whole else None

    def index(self) -> int | None:
        """Give the number by which nvidia-smi knows the card."""
        return _query(self._whole, "GetIndex")

    def _clock_reasons(self) -> int:
        return _query(self._whole, "GetCurrentClocksEventReasons", "GetCurrentClocksThrottleReasons") or 0

    def throttles(self) -> set[str]:
        reasons = self._clock_reasons()
        return {
            Disturbance(f"The card was throttled by {cause}: {remedy}.")
            for bit, (cause, remedy) in THROTTLES.items()
            if reasons & bit
        }

    def warnings(self, ours: int) -> set[str]:
        """List what spoils a timing now, with `ours` of our own processes on the card."""
        return self.throttles() | ({NEIGHBOUR} if self.has_a_neighbour(ours) else set())


@functools.cache
def card_of(gpu: Gpu) -> Card:
    """Give this process's one view of a card, so that all its launchers know what a survey has found."""
    return Card(gpu)


def _name_of(pid: int) -> str:
    return _text(_ask("nvmlSystemGetProcessName", pid) or "")


def _text(value: str | bytes) -> str:
    """Older bindings give bytes."""
    return value.decode() if isinstance(value, bytes) else value


def _query(handle: Any, *names: str) -> Any:
    """Ask NVML, and give the first answer. Later names are those under which other drivers know the query."""
    answers = (_ask(f"nvmlDevice{name}", handle) for name in names if handle is not None)
    return next((answer for answer in answers if answer is not None), None)


def _ask(function: str, *arguments: Any) -> Any:
    if not hasattr(pynvml, function):
        return None
    try:
        return getattr(pynvml, function)(*arguments)
    except REFUSALS:
        return None
