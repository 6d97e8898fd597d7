"""Collecting what a worker prints, in bounded memory however much that is."""

import contextlib
import fcntl
import os
import threading
from multiprocessing.connection import wait

FIRST_BYTES, LAST_BYTES = 2**17, 3 * 2**17
PIPE_BYTES = 2**18


class Output:
    """A pipe, of which the start and the end are kept. Its thread sleeps unless something is written."""

    def __init__(self) -> None:
        self._reading, self.descriptor = os.pipe()
        with contextlib.suppress(OSError):  # the user's pipes may have reached their limit
            fcntl.fcntl(self._reading, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
        os.set_blocking(self._reading, False)
        self._closing = os.eventfd(0)
        self._lock = threading.Lock()
        self._kept, self._left_out = bytearray(), 0
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def _follow(self) -> None:
        while self._closing not in wait([self._reading, self._closing]):
            with self._lock:
                self._read()

    def _read(self) -> None:
        with contextlib.suppress(BlockingIOError):
            self._kept += os.read(self._reading, PIPE_BYTES)  # which is all that the pipe can hold
        if (excess := len(self._kept) - FIRST_BYTES - LAST_BYTES) > 0:
            del self._kept[FIRST_BYTES : FIRST_BYTES + excess]
            self._left_out += excess

    def take(self) -> str:
        """Return what has been written since the last call."""
        with self._lock:
            self._read()
            kept, left_out = self._kept, self._left_out
            self._kept, self._left_out = bytearray(), 0
        if left_out:
            kept[FIRST_BYTES:FIRST_BYTES] = f"\n[{left_out:,} bytes are left out]\n".encode()
        return kept.decode(errors="replace")

    def close(self) -> None:
        os.eventfd_write(self._closing, 1)
        self._thread.join()
        for descriptor in (self._reading, self.descriptor, self._closing):
            os.close(descriptor)
