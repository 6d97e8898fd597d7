"""Messages and progress, all on standard error, so that standard output holds results alone.

Messages are records of the logger `mxbench`. --verbose lowers its level to DEBUG.
"""

import contextlib
import functools
import logging
import logging.handlers
import time
import types
from collections.abc import Callable, Iterator
from typing import Protocol

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from .privacy import printable, redact
from .units import duration

WORTH_SAYING_SECONDS = 5
LOG_SECONDS = 30
STYLES = {logging.WARNING: "yellow", logging.ERROR: "red"}

_stderr = Console(stderr=True, highlight=False, soft_wrap=True)
_bars: list[Progress] = []  # that are on the terminal


class Worded(Protocol):
    """A message whose text depends on what the command has shown before it."""

    def text(self) -> str: ...


class _Terminal(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        worded: Worded | None = getattr(record, "worded", None)
        if text := worded.text() if worded else record.getMessage():
            label = (
                plain(f"{record.levelname.lower()}: ", STYLES[record.levelno]) if record.levelno in STYLES else Text()
            )
            _stderr.print(label + plain(redact(text)))  # the terminal may be the log of a CI job


log = logging.getLogger("mxbench")
log.handlers, log.propagate = [_Terminal()], False
log.setLevel(logging.INFO)
say, warn, complain = log.info, log.warning, log.error


@functools.cache
def warn_once(message: str) -> None:
    """Give a warning once in a command, however often its cause is met."""
    warn(message)


def show(worded: Worded, summary: str) -> None:
    say(summary, extra={"worded": worded})


def relay_to(receiver: Callable[[logging.LogRecord], object], level: int) -> None:
    """Send the messages of a process that does a part of another's work to that one, for its `log.handle`."""
    log.handlers = [logging.handlers.QueueHandler(types.SimpleNamespace(put_nowait=receiver))]
    log.setLevel(level)


def plain(text: object, style: str = "") -> Text:
    """Make text that Rich will not read as markup, nor the terminal as control codes."""
    return Text(printable(str(text)), style)


class Meter:
    """Call it as each item starts. Off a terminal it prints a line an item, and the time left now and then."""

    def __init__(self, bar: Progress, total: int) -> None:
        self._bar, self._total, self._task = bar, total, bar.add_task("", total=total, left="")
        self._started, self._left, self._printed = 0, "", time.monotonic()

    def __call__(self, label: str, items: int = 1) -> None:
        self._bar.update(self._task, completed=self._started, description=plain(label).plain, refresh=True)
        if self._bar.disable:
            self._print(f"[{self._started + 1}/{self._total}] {label}" + (f" ({self._left})" if self._left else ""))
        self._started += items

    def show_left(self, seconds: float, items_done: int) -> None:
        self._left = f"about {duration(seconds)} left" if seconds >= WORTH_SAYING_SECONDS else ""
        self._bar.update(self._task, completed=items_done, left=self._left, refresh=True)
        if self._bar.disable and self._left and time.monotonic() - self._printed > LOG_SECONDS:
            self._print(f"{self._left.capitalize()}.")

    def _print(self, line: str) -> None:
        self._printed = time.monotonic()
        say(line)


@contextlib.contextmanager
def progress(total: int) -> Iterator[Meter]:
    texts = (TextColumn(text, markup=False) for text in ("{task.fields[left]}", "{task.description}"))
    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), *texts
    # No refresh thread: it would compete with the measurement for a core.
    bar = Progress(*columns, console=_stderr, transient=True, auto_refresh=False, disable=not _stderr.is_terminal)
    with contextlib.ExitStack() as stack:
        if not bar.disable:
            _bars.append(stack.enter_context(bar))
            stack.callback(_bars.pop)
        yield Meter(bar, total)


@contextlib.contextmanager
def without_the_progress_bar() -> Iterator[None]:
    """Take the bar away while results are printed. Rich would otherwise send them to standard error, with the bar."""
    for bar in reversed(_bars):
        bar.stop()
    try:
        yield
    finally:
        for bar in _bars:
            bar.start()
