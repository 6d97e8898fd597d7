"""Locks that keep two runs from timing each other, or writing over each other. They are taken in one order, so that no
two runs can wait for each other: the folder, the cards, the results.

The kernel frees a lock when its process dies. On a shared disk whose kernel locks do not reach other hosts, a lock is
a file that names its holder, and the next run on the holder's host removes it if that process is gone.
"""

import contextlib
import fcntl
import functools
import itertools
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLock, Timeout

from ..core import console
from .device import Device

NEIGHBOURS = (
    "Another run is at work in this folder. The two share the host's cores, so the builds of each can disturb the "
    "other's times. One run with --device gpu:all keeps them apart."
)

# The mount options of Lustre and NFS under which a lock excludes only the processes of its own host.
LOCAL_LOCKS = {"localflock", "nolock", "local_lock=flock", "local_lock=all"}
CLEARING_SECONDS = 3  # filelock watches a file that names no holder for 2 s before it removes it
RESULTS_SECONDS = 30  # a shorter wait for the results is ordinary, and is not mentioned

_run_numbers: dict[Path, int] = {}  # this process's, by folder


def lock_at(path: Path, nests: bool = True) -> BaseFileLock:
    """Make the kind of lock that works in the path's folder. If it `nests`, its holder can take it again."""
    path.parent.mkdir(parents=True, exist_ok=True)
    kind = FileLock if _has_kernel_locks(path.parent.resolve()) else SoftFileLock
    return kind(path, mode=0o666, is_singleton=nests)  # other users share cards


def take_if_free(lock: BaseFileLock) -> contextlib.AbstractContextManager[object]:
    """Acquire a lock, or raise Timeout if a living process holds it."""
    return lock.acquire(timeout=CLEARING_SECONDS if isinstance(lock, SoftFileLock) else 0)


@functools.cache
def _has_kernel_locks(folder: Path) -> bool:
    """Tell whether flock works in a folder, and for all hosts. NFS can answer ENOLCK, and Cray's DVS error 524."""
    if LOCAL_LOCKS & _mount_options(folder):
        return False
    if not os.access(folder, os.W_OK):
        return True
    with tempfile.TemporaryFile(dir=folder) as probe:
        try:
            fcntl.flock(probe, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
    return True


def _mount_options(folder: Path) -> set[str]:
    """Return the options of the file system that holds a folder."""
    device = folder.stat().st_dev
    for line in Path("/proc/self/mountinfo").read_text(errors="replace").splitlines():
        fields = line.split()
        if fields[2] == f"{os.major(device)}:{os.minor(device)}":
            return set(fields[-1].split(","))
    return set()


def _in_cache(cache: Path, name: str) -> Path:
    cache.mkdir(parents=True, exist_ok=True)
    if not (cache / ".gitignore").exists():
        (cache / ".gitignore").write_text("*\n")
    return cache / f"{name}.lock"


@contextlib.contextmanager
def hold(path: Path, what: str, quiet_seconds: float = 0) -> Iterator[None]:
    """Hold a lock, and say what is being waited for once the wait has lasted `quiet_seconds`."""
    lock = lock_at(path)
    _acquire(lock, what, quiet_seconds)
    try:
        yield
    finally:
        lock.release()


def _acquire(lock: BaseFileLock, what: str, quiet_seconds: float = 0) -> None:
    is_a_file = isinstance(lock, SoftFileLock)
    try:
        lock.acquire(timeout=max(quiet_seconds, CLEARING_SECONDS if is_a_file else 0))
    except Timeout:
        remedy = f" If that run was killed on another host, delete {lock.lock_file}." if is_a_file else ""
        console.say(f"Another mxbench or asv run holds {what}. Waiting for it; Ctrl-C gives up.{remedy}")
        lock.acquire(poll_interval=0.5)


@contextlib.contextmanager
def hold_checkout(cache: Path) -> Iterator[None]:
    """Hold the folder against every other run."""
    with hold(_in_cache(cache, "run"), "this folder"):
        for other in sorted(cache.glob("run-*.lock")):
            with hold(other, "this folder"):  # until its run has ended; no new one can begin
                pass
        yield


@contextlib.contextmanager
def share_checkout(cache: Path) -> Iterator[int]:
    """Share the folder with runs on other cards. Give this run's number: the lowest that none of them has."""
    if cache in _run_numbers:
        yield _run_numbers[cache]
        return
    with contextlib.ExitStack() as stack:
        with hold(_in_cache(cache, "run"), "this folder"):
            for number in itertools.count():
                with contextlib.suppress(Timeout):
                    stack.enter_context(take_if_free(lock_at(_in_cache(cache, f"run-{number}"))))
                    break
        _run_numbers[cache] = number
        stack.callback(_run_numbers.pop, cache)
        yield number


def hold_card(uuid: str) -> contextlib.AbstractContextManager[None]:
    return hold(_of_card(uuid), "this card")


def _of_card(uuid: str) -> Path:
    return Path("/tmp") / f"mxbench-{uuid}.lock"  # not TMPDIR: schedulers give each job its own


@contextlib.contextmanager
def hold_further_cards(device: Device) -> Iterator[None]:
    """Hold the cards that a device has besides its first, which is held already. Cards are taken in the order of their
    UUIDs, so the first is let go while one before it is being waited for."""
    with contextlib.ExitStack() as stack:
        for gpu in sorted(() if device.holds_spare else device.further, key=lambda each: each.uuid):
            lock, first = lock_at(_of_card(gpu.uuid)), lock_at(_of_card(device.gpus[0].uuid))
            try:
                stack.enter_context(take_if_free(lock))
            except Timeout:
                if lets_go := first.is_locked and gpu.uuid < device.gpus[0].uuid:
                    first.release()
                stack.enter_context(hold(_of_card(gpu.uuid), "a further card that this case needs"))
                if lets_go:
                    _acquire(first, "this card")
        yield


@contextlib.contextmanager
def hold_devices(cache: Path, devices: Sequence[Device]) -> Iterator[int]:
    """Hold devices, and give this run's number. A run on the CPU would feel any other, so it gets the whole folder."""
    with contextlib.ExitStack() as stack:
        if not all(device.gpu for device in devices):
            stack.enter_context(hold_checkout(cache))
        number = stack.enter_context(share_checkout(cache))
        for uuid in sorted({device.gpu.uuid for device in devices if device.gpu}):
            stack.enter_context(hold_card(uuid))
        if any(_is_anothers(path) for path in cache.glob("run-*.lock")):
            console.warn(NEIGHBOURS)
        yield number


def _is_anothers(path: Path) -> bool:
    with contextlib.suppress(Timeout), take_if_free(lock_at(path)):
        return False
    return True


def hold_results(cache: Path) -> contextlib.AbstractContextManager[object]:
    """Hold the results, for the moment in which a stored file is read and replaced."""
    return hold(_in_cache(cache, "results"), "the results", RESULTS_SECONDS)
