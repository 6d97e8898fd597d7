"""CUPTI's activity records: when the card began and ended each kernel, copy and fill, whichever library launched it.

Tracing slows every launch, so a process that has made a `Tracer` times nothing afterwards.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import re
import sys
from pathlib import Path
from typing import Any, Iterator, NamedTuple

from ..core.errors import Skipped
from .libraries import loaded_files

# These are from cupti_activity.h and cupti_result.h. tests/gpu/test_cupti_headers.py checks them for each CUDA version.
# The other kind of kernel record, 3, would make kernels run one at a time.
KERNEL, COPY, FILL, PEER_COPY = 10, 1, 2, 22
KIND_OFFSET, START_OFFSET, END_OFFSET, NAME_OFFSET = 0, 16, 24, 104
FLUSH_FORCED = 1
NO_MORE_RECORDS = 12

NAMES = {COPY: "[memory copy]", FILL: "[memory fill]", PEER_COPY: "[copy between cards]"}
BUFFER_BYTES = 2**20
READY_BUFFERS = 2
_Buffer = ctypes.c_uint64 * (BUFFER_BYTES // 8)
SONAMES = ("libcupti.so.13", "libcupti.so.12", "libcupti.so.11.8")
MISSING = "CUPTI is not installed: add nvidia-cuda-cupti, -cu12 or -cu11, as suits the driver, to the environment"

_Pointer, _Size = ctypes.c_void_p, ctypes.c_size_t
_Request = ctypes.CFUNCTYPE(None, ctypes.POINTER(_Pointer), ctypes.POINTER(_Size), ctypes.POINTER(_Size))
_Complete = ctypes.CFUNCTYPE(None, _Pointer, ctypes.c_uint32, _Pointer, _Size, _Size)


class Activity(NamedTuple):
    """One kernel, copy or fill that ran on a card. Its times are in nanoseconds, on CUPTI's clock."""

    name: str  # a kernel's is mangled
    start: int
    end: int


class Tracer:
    """Records the cards' kernels, copies and fills through CUPTI, from the moment that it is made. Keep it until the
    process ends, since CUPTI calls back into it."""

    def __init__(self) -> None:
        self._buffers: dict[int, Any] = {}  # that CUPTI holds or has filled, by address
        # Making a buffer takes up to a millisecond, by which a traced step would hold back its next launch.
        self._free = [_Buffer() for _ in range(READY_BUFFERS)]
        self._filled: list[tuple[int, int]] = []  # the address of each, and its bytes of records
        self._callbacks = _Request(self._lend_buffer), _Complete(self._take_buffer_back)
        refusals = []
        for self._library in _libraries():
            try:
                self._call("cuptiActivityRegisterCallbacks", *self._callbacks)
                for kind in (KERNEL, *NAMES):
                    self._call("cuptiActivityEnable", kind)
                return
            except Skipped as refusal:
                refusals.append(refusal)
        raise refusals[0] if refusals else Skipped(MISSING)

    def now(self) -> int:
        moment = ctypes.c_uint64()
        self._call("cuptiGetTimestamp", ctypes.byref(moment))
        return moment.value

    def take(self) -> list[Activity]:
        """Give what the card has done since the last call. Wait for its work first."""
        activities, dropped = self._flush(reads=True)
        # A record has no times if its work had not ended, or if the card had no memory left for them.
        if dropped or not all(0 < each.start <= each.end for each in activities):
            raise Skipped("CUPTI dropped some of its records")
        return activities

    def discard(self) -> None:
        self._flush(reads=False)

    def _flush(self, reads: bool) -> tuple[list[Activity], int]:
        """Take the filled buffers back. Give their records, and the number of those that were dropped."""
        self._call("cuptiActivityFlushAll", FLUSH_FORCED)
        activities: list[Activity] = []
        while self._filled:
            address, size = self._filled.pop()
            activities += self._read(address, size) if reads else ()
            self._free.append(self._buffers.pop(address))
        dropped = _Size()
        self._call("cuptiActivityGetNumDroppedRecords", None, 0, ctypes.byref(dropped))
        return activities, dropped.value

    def close(self) -> None:
        for kind in (KERNEL, *NAMES):
            self._library.cuptiActivityDisable(kind)
        self._library.cuptiActivityFlushAll(FLUSH_FORCED)

    def _read(self, address: int, size: int) -> Iterator[Activity]:
        record = _Pointer()
        arguments = _Pointer(address), _Size(size), ctypes.byref(record)
        while (status := self._library.cuptiActivityGetNextRecord(*arguments)) != NO_MORE_RECORDS:
            self._check(status)
            at = record.value or 0
            kind = ctypes.c_uint32.from_address(at + KIND_OFFSET).value
            if kind == KERNEL or kind in NAMES:  # a profiler of the benchmark's own may have enabled further kinds
                start, end = (ctypes.c_uint64.from_address(at + offset).value for offset in (START_OFFSET, END_OFFSET))
                yield Activity(NAMES.get(kind) or _kernel_name(at), start, end)

    def _lend_buffer(self, address: Any, size: Any, most_records: Any) -> None:
        buffer = self._free.pop() if self._free else _Buffer()
        self._buffers[ctypes.addressof(buffer)] = buffer
        address[0], size[0], most_records[0] = ctypes.addressof(buffer), BUFFER_BYTES, 0

    def _take_buffer_back(self, context: int, stream: int, address: int, size: int, filled: int) -> None:
        if address in self._buffers:
            self._filled.append((address, filled))

    def _call(self, function: str, *arguments: Any) -> None:
        self._check(getattr(self._library, function)(*arguments))

    def _check(self, status: int) -> None:
        if status:
            text = ctypes.c_char_p()
            self._library.cuptiGetResultString(status, ctypes.byref(text))
            raise Skipped(f"CUPTI refuses to trace here ({(text.value or b'error %d' % status).decode()})")


def _kernel_name(record: int) -> str:
    return (ctypes.c_char_p.from_address(record + NAME_OFFSET).value or b"[unnamed kernel]").decode(errors="replace")


def _libraries() -> Iterator[ctypes.CDLL]:
    """Open each CUPTI in turn: the one that a framework has loaded, or else the loader's, the environment's and the
    toolkit's."""
    loaded = sorted(path for path in loaded_files() if path.name.startswith("libcupti"))
    toolkit = Path(os.environ.get("CUDA_HOME") or "/usr/local/cuda")
    folders = [folder for entry in sys.path for folder in Path(entry).glob("nvidia/cu*/lib")]
    folders += [Path(sys.prefix, "lib"), toolkit / "lib64", toolkit / "extras/CUPTI/lib64"]
    names = [*SONAMES, *(str(path) for folder in folders for path in sorted(folder.glob("libcupti.so.1*")))]
    for name in loaded or filter(_suits_the_driver, names):
        with contextlib.suppress(OSError):
            yield ctypes.CDLL(str(name))


def _suits_the_driver(name: str) -> bool:
    """Tell whether a CUPTI is for no later major version of CUDA than the driver."""
    version = ctypes.c_int()
    ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    return int(re.findall(r"libcupti\.so\.(\d+)", name)[-1]) <= version.value // 1000


@functools.lru_cache(maxsize=None)
def readable_name(mangled: str) -> str:
    """Give a kernel's name as its source spells it, without its return type and its parameters."""
    text, depth = re.sub(r"^void |\(anonymous namespace\)::", "", _demangled(mangled)), 0
    for place, letter in enumerate(text):
        depth += (letter == "<") - (letter == ">" and depth > 0)
        if letter == "(" and not depth and text[place - 1] != " ":  # as in "Memcpy DtoD (Device -> Device)"
            return text[:place]
    return text


def _demangled(name: str) -> str:
    demangle = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    demangle.restype = ctypes.c_char_p
    plain = demangle(name.encode(), None, None, None) if name.startswith("_Z") else None
    return plain.decode(errors="replace") if plain else name
