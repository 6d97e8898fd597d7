"""Ending a command in good order on Ctrl-C, on SIGTERM and when its terminal closes.

This file imports next to nothing, since a command loads it before all else.
"""

import contextlib
import signal
from collections.abc import Callable, Iterator
from typing import NoReturn

SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP


def on_interrupt(handler: Callable[[int, object], object]) -> None:
    for number in SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as in a background job, or under nohup
            signal.signal(number, handler)


def interrupt(number: int, _: object) -> NoReturn:
    """Raise KeyboardInterrupt. A terminal that closes sends SIGHUP twice, and the second must not stop the clean-up."""
    if number == signal.SIGHUP:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Put off an interruption until a short block has ended."""
    arrived: list[int] = []
    handlers = {number: signal.signal(number, lambda number, _: arrived.append(number)) for number in SIGNALS}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for put_off in arrived:
            signal.raise_signal(put_off)
