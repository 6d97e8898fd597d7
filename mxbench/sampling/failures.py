"""Showing where a benchmark failed and what it printed, on the terminal and in a local log. None of it is stored."""

import contextlib
import os
import textwrap
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from ..core import console
from ..core.errors import explain
from ..core.privacy import redact
from ..core.reason import Reason
from ..worker.faults import Failure
from ..worker.places import Places
from . import frames

MOST_LOGS = 10
LOG_BYTES = 8 * 2**20
SMALLEST_ENTRY_BYTES = 500
FRAME_LINES, OUTPUT_LINES, LINE_LENGTH = 60, 10, 500  # on the terminal

_logs: dict[Path, Path] = {}  # this command's, by folder
_logged: set[object] = set()
_shown: set[object] = set()
_held: list[list["Report"]] = []


@dataclass(frozen=True)
class Report:
    """An executor relays it like any message, so the command's own process shows and logs those of all."""

    label: str  # of what ran
    folder: Path  # of the logs
    output: str
    shows_output: bool  # all of it, as `asv run --show-stderr` does
    place: str = ""  # is equal for cases that fail alike, and empty where nothing failed
    frames: str = ""
    traceback: str = ""

    def show(self) -> None:
        console.show(self, f"{self.label}:\n{self.frames or self.output}")

    def text(self) -> str:
        """Log a failure, and give what is new in it for the terminal."""
        lines = []
        if is_new := self.place and _is_first(self.place, _shown):
            lines += [f"{self.label} failed:", _indented(_fitted(self.frames, FRAME_LINES))]
        if self.output and self.shows_output and _is_first(hash((self.label, self.output)), _shown):
            lines += [f"{self.label} printed:", _indented(self.output)]
        elif self.output and is_new:
            last = "\n".join([line for line in self.output.splitlines() if line.strip()][-OUTPUT_LINES:])
            lines += ["Its output ended with:", _indented(_fitted(last, OUTPUT_LINES))]
        if self.place and _is_first((self.label, self.place), _logged):
            where = self._log()
            lines += [where] if is_new else []
        return "\n".join(lines)

    def _log(self) -> str:
        """Add this to the command's log, and return a sentence that says where that is. An entry takes at most a
        quarter of the room that is left, so that a flood of output leaves some for later failures."""
        entry = f"==== {self.label}\n{self.output}\n{self.traceback}\n".encode(errors="replace")
        try:
            path = _logs.get(self.folder) or _logs.setdefault(self.folder, _new_log(self.folder))
            with path.open("ab") as log:
                if (room := (LOG_BYTES - log.tell()) // 4) < SMALLEST_ENTRY_BYTES:
                    return f"The log {path} is full. Choose this case alone with -b."
                if len(entry) > room:
                    entry = entry[: room // 2] + b"\n[The log has no room for the rest]\n" + entry[-room // 2 :]
                log.write(entry)
        except OSError as error:
            return f"The log could not be written: {explain(error)}"
        return f"The whole output, with that of cases that fail alike, is in {path}"


@dataclass(frozen=True)
class Reporter:
    """It makes the reports of a launcher's workers."""

    folder: Path
    environ: Mapping[str, str]  # whose secrets are hidden, since a terminal may be the log of a CI job
    shows_output: bool
    places: Places  # a frame in a side's copy of a file is shown with the user's own path

    def failed(self, label: str, failure: Failure, output: str) -> None:
        """Report a failure. Our own refusals and a skipped case need no frames, unless an import went wrong."""
        chain = frames.own_chain(failure)
        if failure.reason in (Reason.UNSUPPORTED, Reason.MISSING, Reason.INPUT) and not frames.arose_in_an_import(
            chain
        ):
            self.printed(label, output)
            return
        place = frames.place_of(chain) + ("" if any(each.frames for each in chain) else failure.message)
        self._send(
            label, output, place=place, frames=frames.written(chain) or failure.message, traceback=failure.traceback
        )

    def printed(self, label: str, output: str) -> None:
        """Report the output of a case that did not fail, if the user has asked for it."""
        if self.shows_output and output.strip():
            self._send(label, output)

    def _send(self, label: str, output: str, **rest: str) -> None:
        texts = {
            name: redact(self.places.shown(text), self.environ)
            for name, text in {"output": output.rstrip(), **rest}.items()
        }
        report = Report(label, folder=self.folder, shows_output=self.shows_output, **texts)
        if _held and report.place:
            _held[-1].append(report)
        else:
            report.show()


@contextlib.contextmanager
def held_back() -> Iterator[None]:
    """Show no failure of attempts that are allowed to fail. If the block raises, show the last."""
    reports: list[Report] = []
    _held.append(reports)
    try:
        yield
    except Exception:
        for report in reports[-1:]:
            report.show()
        raise
    finally:
        _held.pop()


def _is_first(key: object, seen: set[object]) -> bool:
    is_first = key not in seen
    seen.add(key)
    return is_first


def _new_log(folder: Path) -> Path:
    """Name a log, and remove the oldest ones."""
    folder.mkdir(parents=True, exist_ok=True)
    for old in sorted(folder.glob("failures-*.log"), reverse=True)[MOST_LOGS - 1 :]:
        old.unlink(missing_ok=True)
    return folder / f"failures-{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.getpid()}.log"


def _fitted(text: str, most: int) -> str:
    lines = [line if len(line) <= LINE_LENGTH else f"{line[:LINE_LENGTH]}…" for line in text.splitlines()]
    return "\n".join(lines if len(lines) <= most else [*lines[: most // 2], "…", *lines[-most // 2 :]])


def _indented(text: str) -> str:
    return textwrap.indent(text, "    ")
