"""The samples of cases that are not yet stored, kept so that `--skip-existing` goes on from them after a kill.

Each case has a file for each device. The jobs of a run have no case in common, so none writes another's file, and a
later run finds the samples however it divides the cases.
"""

import contextlib
import hashlib
import pickle
import time
from collections.abc import Mapping
from pathlib import Path

from ..core.errors import UserError
from ..machine.device import Device
from ..sampling.entry import Entry, Tally
from ..store.files import write_atomically
from .record import Record

EVERY_SECONDS = 20
FRESH_SECONDS = 24 * 3600  # older samples would not have taken turns with anything

Tallies = dict[str, tuple[float, Tally]]  # each with its date


class Unfinished:
    def __init__(self, cache: Path, device: Device, resumes: bool) -> None:
        self._folder, self._resumes, self._saved = cache / "unfinished-cases", resumes, time.monotonic()
        self._device = device.gpu.short_id if device.gpu else "cpu"
        for path in self._folder.glob("*"):
            with contextlib.suppress(OSError):  # another job may have removed it
                if time.time() - path.stat().st_mtime > FRESH_SECONDS:
                    path.unlink()

    def resume(self, entries: Mapping[Entry, Record]) -> None:
        if not self._resumes:
            return
        for path, by_key in self._by_file(entries).items():
            for key, (_, tally) in _read(path).items():
                if key in by_key:
                    by_key[key].tally = tally

    def keep(self, entries: Mapping[Entry, Record], now: bool = False) -> None:
        if now or time.monotonic() - self._saved > EVERY_SECONDS:
            for path, by_key in self._by_file(entries).items():
                _write(path, _read(path) | {key: (time.time(), entry.tally) for key, entry in by_key.items()})
            self._saved = time.monotonic()

    def forget(self, entries: Mapping[Entry, Record]) -> None:
        for path, by_key in self._by_file(entries).items():
            if (tallies := _read(path)).keys() & by_key.keys():
                _write(path, {key: kept for key, kept in tallies.items() if key not in by_key})

    def _by_file(self, entries: Mapping[Entry, Record]) -> dict[Path, dict[str, Entry]]:
        """Group the entries by their file, each under a key that holds all that its samples depend on."""
        found: dict[Path, dict[str, Entry]] = {}
        for entry, record in entries.items():
            if record.file and not entry.fault:
                suite = entry.case.suite
                conditions = suite.version, entry.plan, entry.launcher.facts(suite.framework)
                key = repr((record.file.path, str(entry.case), entry.series, conditions))
                case = hashlib.sha256(ascii(str(entry.case)).encode()).hexdigest()[:16]
                found.setdefault(self._folder / f"{self._device}-{case}", {})[key] = entry
        return found


def _read(path: Path) -> Tallies:
    with contextlib.suppress(Exception):  # it is only a cache, and another version may have written it
        found = pickle.loads(path.read_bytes())
        return {key: kept for key, kept in found.items() if time.time() - kept[0] < FRESH_SECONDS}
    return {}


def _write(path: Path, tallies: Tallies) -> None:
    with contextlib.suppress(UserError, OSError):  # the measurement is worth more than its cache
        if tallies:
            write_atomically(path, pickle.dumps(tallies))
        else:
            path.unlink(missing_ok=True)
