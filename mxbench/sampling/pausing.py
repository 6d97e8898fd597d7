"""Stopping a worker while another works. Its threads and processes would otherwise slow the other one too."""

import contextlib
import os
import signal
from collections.abc import Iterator

from ..worker.procfs import children_of


class Pause:
    """While open, it keeps a worker stopped, with every process that the worker has started."""

    def __init__(self, pid: int) -> None:
        self._pid, self._groups = pid, {pid}  # a worker leads a process group

    def __enter__(self) -> "Pause":
        self.find_descendants()
        self.stop()
        return self

    def __exit__(self, *_: object) -> None:
        self.resume()

    def find_descendants(self) -> None:
        """Find the worker's descendants, even those that have left its process group."""
        unseen = [self._pid]
        while unseen:
            with contextlib.suppress(OSError):  # it has ended meanwhile
                pid = unseen.pop()
                self._groups.add(os.getpgid(pid))
                unseen += children_of(pid)

    @contextlib.contextmanager
    def lifted(self) -> Iterator[None]:
        self.resume()
        yield
        self.stop()

    def stop(self) -> None:
        self._send(signal.SIGSTOP)

    def resume(self) -> None:
        self._send(signal.SIGCONT)

    def _send(self, number: int) -> None:
        for group in self._groups:
            with contextlib.suppress(ProcessLookupError, PermissionError):  # the next call reports a death
                os.killpg(group, number)
