"""Messages and progress, all on standard error, so that standard output holds results alone."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from .privacy import printable, redact
from .units import duration

WORTH_SAYING_SECONDS = 5
LOG_SECONDS = 30

STYLES = {"warning": "yellow", "error": "red"}

_stderr = Console(stderr=True, highlight=False, soft_wrap=True)


@dataclass(frozen=True)
class Message:
    text: str
    level: str = ""  # one of STYLES

    def print(self) -> None:
        label = plain(f"{self.level}: ", STYLES[self.level]) if self.level else Text()
        _stderr.print(label + plain(redact(self.text)))  # the terminal may be the log of a CI job


@dataclass(frozen=True)
class TimeLeft:
    seconds: float


_relay: Callable[[Message | TimeLeft], None] | None = None


def relay_to(receiver: Callable[[Message | TimeLeft], None]) -> None:
    """For a process that does a part of another's work, and so has no terminal of its own."""
    global _relay
    _relay = receiver


def plain(text: object, style: str = "") -> Text:
    """Text that Rich will not read as markup, nor the terminal as control codes."""
    return Text(printable(str(text)), style)


def is_relayed() -> bool:
    return _relay is not None


def send(message: Message) -> None:
    if _relay:
        _relay(message)
    else:
        message.print()


def say(message: str) -> None:
    send(Message(message))


def warn(message: str) -> None:
    send(Message(message, "warning"))


def complain(message: str) -> None:
    send(Message(message, "error"))


def announce(seconds: float, allowed: float, caveat: str = "") -> bool:
    """Say how long the work should take. Returns whether that was worth saying."""
    if seconds >= WORTH_SAYING_SECONDS and not _relay:
        cut = f", and --max-time leaves {duration(allowed)}" if allowed < seconds else ""
        say(f"This should take about {duration(seconds)}{cut}. {caveat}".rstrip())
    return seconds >= WORTH_SAYING_SECONDS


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

    def show_left(self, seconds: float, allowed: float = math.inf) -> None:
        if _relay:
            _relay(TimeLeft(seconds))
        seconds = min(seconds, allowed)
        self._left = f"about {duration(seconds)} left" if seconds >= WORTH_SAYING_SECONDS else ""
        self._bar.update(self._task, left=self._left, refresh=True)
        if self._bar.disable and self._left and time.monotonic() - self._printed > LOG_SECONDS:
            self._print(f"{self._left.capitalize()}.")

    def _print(self, line: str) -> None:
        self._printed = time.monotonic()
        if not _relay:
            say(line)


@contextlib.contextmanager
def progress(total: int) -> Iterator[Meter]:
    texts = (TextColumn(text, markup=False) for text in ("{task.fields[left]}", "{task.description}"))
    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), *texts
    # No refresh thread: it would compete with the measurement for a core.
    is_hidden = bool(_relay) or not _stderr.is_terminal
    bar = Progress(*columns, console=_stderr, transient=True, auto_refresh=False, disable=is_hidden)
    with contextlib.nullcontext() if bar.disable else bar:
        yield Meter(bar, total)
