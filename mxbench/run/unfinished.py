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
from ..executors.slot import Slot
from ..sampling.process_run import ProcessRun
from ..sampling.sampler import Sampler
from ..store.files import write_atomically
from ..subject.git import Revision

EVERY_SECONDS = 20
FRESH_SECONDS = 24 * 3600  # older samples would not have taken turns with anything

Kept = dict[str, tuple[float, list[ProcessRun]]]  # each sampler's runs, with their date


class Unfinished:
    """It is a context around a batch's sampling. Leaving it keeps the samples of cases that have no result yet."""

    def __init__(self, slot: Slot, stored_as: Mapping[Sampler, Revision | None], resumes: bool) -> None:
        self._resumes, self._saved = resumes, time.monotonic()
        self._files: dict[Path, dict[str, Sampler]] = {}  # each under a key that holds all that its samples depend on
        device = slot.device.gpu.short_id if slot.device.gpu else "cpu"
        for sampler, revision in stored_as.items():
            launcher, case = sampler.target.launcher, sampler.case
            if revision and not sampler.fault:
                where = slot.machine["machine"], launcher.environment.name, revision.commit
                conditions = case.benchmark.version, sampler.plan, launcher.facts(case.benchmark.framework)
                name = f"{device}-{hashlib.sha256(ascii(str(case)).encode()).hexdigest()[:16]}"
                by_key = self._files.setdefault(launcher.project.cache / "unfinished-cases" / name, {})
                by_key[repr((where, str(case), sampler.job.series, conditions))] = sampler

    def __enter__(self) -> "Unfinished":
        for path in (path for folder in {path.parent for path in self._files} for path in folder.glob("*")):
            with contextlib.suppress(OSError):  # another job may have removed it
                if time.time() - path.stat().st_mtime > FRESH_SECONDS:
                    path.unlink()
        for path, by_key in self._files.items() if self._resumes else ():
            for key, (_, runs) in _read(path).items():
                if key in by_key:
                    by_key[key].runs = runs
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self._keep(finished_too=bool(error))

    def keep_now_and_then(self) -> None:
        if time.monotonic() - self._saved > EVERY_SECONDS:
            self._keep(finished_too=True)

    def _keep(self, finished_too: bool) -> None:
        for path, by_key in self._files.items():
            before = _read(path)
            kept = {key: each for key, each in before.items() if key not in by_key}
            for key, sampler in by_key.items():
                if sampler.runs and not sampler.fault and (finished_too or sampler.processes_lacking):
                    kept[key] = time.time(), sampler.runs
            if kept or before:
                _write(path, kept)
        self._saved = time.monotonic()


def _read(path: Path) -> Kept:
    with contextlib.suppress(Exception):  # it is only a cache, and another version may have written it
        found = pickle.loads(path.read_bytes())
        return {key: kept for key, kept in found.items() if time.time() - kept[0] < FRESH_SECONDS}
    return {}


def _write(path: Path, kept: Kept) -> None:
    with contextlib.suppress(UserError, OSError):  # the measurement is worth more than its cache
        if kept:
            write_atomically(path, pickle.dumps(kept))
        else:
            path.unlink(missing_ok=True)
