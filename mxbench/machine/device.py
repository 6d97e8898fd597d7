"""Choosing the device. A request for a GPU never falls back to the CPU."""

import hashlib
import json
import os
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..core.errors import UserError

USE_CPU = "To measure the CPU instead, pass --device cpu (MXBENCH_DEVICE=cpu for asv)."


def short_id(uuid: str) -> str:
    """Tells two cards of one model apart, without publishing the UUID."""
    return hashlib.sha256(uuid.encode()).hexdigest()[:6]


@dataclass(frozen=True)
class Gpu:
    name: str
    uuid: str
    cuda: str  # the newest CUDA that the driver supports
    capability: str
    visible_as: str  # the CUDA_VISIBLE_DEVICES under which a process sees this card alone
    exclusive: bool = False  # in exclusive-process mode, by CUDA's account

    @property
    def short_id(self) -> str:
        return short_id(self.uuid)


@dataclass(frozen=True)
class Device:
    gpu: Gpu | None
    why_cpu: str = ""  # set where `auto` found no card
    has_one_core: bool = False  # of the host's, where it shares them with other cards or jobs
    further: tuple[Gpu, ...] = ()  # the cards that a process sees besides the first
    # Those that a benchmark which asks for several may be given, and whether an executor holds their locks already
    spare: Sequence[Gpu] = field(default=(), compare=False, repr=False)
    holds_spare: bool = field(default=False, compare=False, repr=False)

    @property
    def gpus(self) -> list[Gpu]:
        return [self.gpu, *self.further] if self.gpu else []

    def with_cards(self, count: int) -> "Device":
        """Give the device with so many cards, or with as many as it can have. Equal cards are taken first."""
        spare = sorted(self.spare, key=lambda each: each.name != str(self))
        return replace(self, further=tuple(spare[: count - 1]), has_one_core=self.has_one_core and not self.holds_spare)

    @property
    def kind(self) -> str:
        return "gpu" if self.gpu else "cpu"

    def __str__(self) -> str:
        return self.gpu.name if self.gpu else "the CPU" + (f", because {self.why_cpu}" if self.why_cpu else "")


def requested_device(request: str | None, environ: Mapping[str, str] = os.environ) -> str:
    request = (request or environ.get("MXBENCH_DEVICE") or "auto").strip().lower()
    if not re.fullmatch(r"auto|cpu|gpu(:all|:[0-9]{1,6}(, ?[0-9]{1,6})*)?", request):
        raise UserError(
            f"The device must be auto, cpu, gpu or gpu:N, or for several gpu:N,M or gpu:all, not {request!r}."
        )
    return request


def asks_for_several(request: str | None, environ: Mapping[str, str] = os.environ) -> bool:
    request = requested_device(request, environ)
    return request == "gpu:all" or "," in request


def choose_device(request: str | None = None, environ: Mapping[str, str] = os.environ) -> Device:
    first, *others = choose_devices(request, environ)
    if others:
        asked = requested_device(request, environ)
        raise UserError(f"{asked} is {1 + len(others)} cards, and this takes one. Choose it with --device gpu:N.")
    return first


def choose_devices(request: str | None = None, environ: Mapping[str, str] = os.environ) -> list[Device]:
    request = requested_device(request, environ)
    if request == "cpu":
        return [Device(None)]
    found = _list_cards(environ)
    if "fault" in found:
        raise UserError(f"The NVIDIA driver does not start: {found['fault']}. Check nvidia-smi. {USE_CPU}")
    if "absent" in found:
        if request == "auto":
            return [Device(None, found["absent"])]
        raise UserError(f"A GPU was asked for, but {found['absent']}. {USE_CPU}")
    named, cards = request.partition(":")[2] or "0", found["cards"]
    indices = range(len(cards)) if named == "all" else [int(index) for index in named.split(",")]
    if max(indices) >= len(cards):
        listed = ", ".join(f"gpu:{number} ({card['name']})" for number, card in enumerate(cards))
        raise UserError(f"There is no card gpu:{max(indices)}. Choose from {listed}.")
    if len(set(indices)) < len(indices):
        raise UserError(f"{request} names a card twice.")
    visible = environ.get("CUDA_VISIBLE_DEVICES")
    gpus = [
        Gpu(**card, visible_as=visible.split(",")[i].strip() if visible else str(i)) for i, card in enumerate(cards)
    ]
    allowed = indices if ":" in request else range(len(gpus))
    return [Device(gpus[i], spare=tuple(gpus[other] for other in allowed if other != i)) for i in indices]


def choose_size(request: str | None, device: Device) -> str:
    size = (request or os.environ.get("MXBENCH_SIZE") or ("full" if device.gpu else "small")).strip().lower()
    if size not in ("small", "full"):
        raise UserError(f"The size must be small or full, not {size!r}.")
    return size


def _list_cards(environ: Mapping[str, str]) -> dict:
    command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("list_cards.py"))]
    try:
        done = subprocess.run(command, env=environ, capture_output=True, text=True, timeout=120)
    except subprocess.TimeoutExpired:
        return {"fault": "it gave no answer in two minutes"}
    return {"fault": "it crashed"} if done.returncode else json.loads(done.stdout)
