"""Standard output and error that outlive their reader, so that `| head` changes neither the work nor its status.

Messages that cannot be written for any other reason are dropped too. Results that cannot be written are an error.
"""

import contextlib
import io
import os
import sys
from collections.abc import Iterator
from typing import Any, TextIO


class _Outliving:
    def __init__(self, stream: TextIO | None, harmless: type[OSError]) -> None:
        self._harmless = harmless
        self._stream = stream or io.StringIO()  # Python has none for a descriptor that was closed, as by >&-
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a terminal that lacks µ or ± must not cost the table

    def write(self, text: str) -> int:
        with self._discarding_once_closed():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._discarding_once_closed():
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    @contextlib.contextmanager
    def _discarding_once_closed(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
            if not isinstance(error, self._harmless):
                raise OSError(error.errno, error.strerror, "standard output") from error


@contextlib.contextmanager
def outliving_their_reader() -> Iterator[None]:
    out, err = _Outliving(sys.stdout, BrokenPipeError), _Outliving(sys.stderr, OSError)
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        yield
        with contextlib.suppress(OSError):  # a command that ended well has flushed, and one that did not has said why
            out.flush()
