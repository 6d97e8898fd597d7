"""Starting worker processes, calling them within a time limit, and leaving none behind."""

import contextlib
import math
import os
import re
import select
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from multiprocessing.connection import Connection
from multiprocessing.reduction import sendfds
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from ..core import console
from ..core.errors import UserError
from ..core.privacy import public_line, public_text, redact, without_values
from ..core.reason import Reason
from ..subject.project import PACKAGE
from ..worker.faults import Failure, Raised, shortage_in
from ..worker.messages import Call, Fork, Reap, receive, send
from ..worker.session import Built, Session
from ..worker.stacks import DUMP_AND_DIE
from .failures import Reporter
from .frames import frames_in_dump
from .output import Output
from .pausing import Pause

START_SECONDS = 600  # a first import from a network disk can take minutes
EXIT_SECONDS = 10
REAP_SECONDS = 60  # a process that is stuck in the driver outlives even SIGKILL
DUMP_SECONDS = 2
DUMP_BYTES = 2**17
# What the C++ runtime prints before it aborts: the exception's type, and its message.
UNCAUGHT = re.compile(
    r"^terminate called after throwing an instance of '(.+)'\n +what\(\): +(.*(?:\n.+)?)", re.MULTILINE
)
FRAMEWORKS_OWN = ("dmlc::", "c10::", "onnxruntime::", "std::bad_alloc")

P = ParamSpec("P")
R = TypeVar("R")

_is_foreground = False


class Fault(Exception):
    """Why a worker gave no answer."""

    def __init__(self, reason: Reason, message: str) -> None:
        super().__init__(message)
        self.reason = reason

    def __reduce__(self) -> tuple[Any, ...]:
        return Fault, (self.reason, str(self))

    @property
    def not_available(self) -> bool:
        return self.reason.is_not_available

    def of(self, side: str) -> "Fault":
        """Name the side that it came from, once. A side's fault is published, so it loses the folders of paths."""
        return Fault(self.reason, f"{side}: {public_text(str(self)).removeprefix(f'{side}: ')}" if side else str(self))


@contextlib.contextmanager
def in_the_foreground() -> Iterator[None]:
    """Give the workers that start meanwhile the command's own input and output, and no time limit."""
    global _is_foreground
    _is_foreground = True
    try:
        yield
    finally:
        _is_foreground = False


class Server:
    """The parent of fresh workers. They inherit what `preload` imports."""

    def __init__(
        self, python: Path, environ: Mapping[str, str], preload: Call | None, patience: float = START_SECONDS
    ) -> None:
        """`patience` is the seconds that starting and the preload may take."""
        self._python, self.environ, self._preload, self._patience = python, environ, preload, patience
        self._start()

    def _start(self) -> None:
        self.printed = ""  # while it started
        self._output, self._stacks = Output(), os.memfd_create("stacks")
        self._socket, theirs = socket.socketpair()
        self._control = Connection(os.dup(self._socket.fileno()))
        boot = PACKAGE / "worker" / "boot.py"
        output = None if _is_foreground else self._output.descriptor
        with theirs:
            self._process = subprocess.Popen(
                [self._python, boot, str(theirs.fileno()), str(self._stacks), str(os.getpid())],
                env=self.environ,
                stdin=None if _is_foreground else subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[theirs.fileno(), self._stacks],
                start_new_session=not _is_foreground,  # Ctrl-C reaches only the command, which then ends its workers
            )
        if self._preload:
            with contextlib.suppress(OSError):  # `worker` reports a dead server
                send(self._control, self._preload)

    def restart(self, environ: Mapping[str, str]) -> None:
        self.close()
        self.environ = environ
        self._start()

    @contextlib.contextmanager
    def worker(self, timeout: float, reporter: Reporter | None = None, label: str = "") -> Iterator["Worker"]:
        """Fork a worker. The reporter is told, under that label, what the worker prints and where it fails."""
        if self._process.poll() is not None:  # killed from outside, perhaps for memory
            self.restart(self.environ)
        with contextlib.ExitStack() as stack:
            ours, theirs = socket.socketpair()
            output, stacks = stack.enter_context(contextlib.closing(Output())), os.memfd_create("stacks")
            stack.callback(os.close, stacks)
            try:
                with theirs:
                    send(self._control, Fork())
                    sendfds(self._socket, [theirs.fileno(), output.descriptor, stacks])
                if not self._control.poll(None if _is_foreground else self._patience):
                    raise EOFError
                pid = receive(self._control)
            except (EOFError, OSError, RuntimeError) as error:
                printed = self._output.take()
                if reporter:
                    reporter.failed(
                        label, _with_stacks(Failure(Reason.FAILED, "the process ended"), self._stacks), printed
                    )
                raise UserError(f"{self._python} did not start a worker. {_tail(printed, self.environ)}") from error
            worker = Worker(self, pid, Connection(ours.detach()), output, stacks, reporter)
            worker.take_up(label, timeout)
            console.log.debug("Started process %d: %s", pid, label or "a check of the interpreter")
            self.printed += self._output.take()
            if reporter:
                reporter.printed("The import", self.printed)
            try:
                yield worker
                worker.finish()
            finally:
                worker.kill()
                worker.report_output()

    def reap(self, pid: int) -> int:
        """Give the exit code of a worker that has ended. It is negative for a signal."""
        with contextlib.suppress(EOFError, OSError):
            send(self._control, Reap(pid))
            if self._control.poll(REAP_SECONDS):
                return os.waitstatus_to_exitcode(receive(self._control))
        self._process.kill()  # the next worker gets a new parent
        self._process.wait()
        return -signal.SIGKILL

    def close(self) -> None:
        self._process.terminate()  # on which it ends whatever its workers started
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(EXIT_SECONDS)
        self._process.kill()
        self._process.wait()
        self._control.close()
        self._socket.close()
        self._output.close()
        os.close(self._stacks)


class Worker:
    def __init__(
        self, server: Server, pid: int, channel: Connection, output: Output, stacks: int, reporter: Reporter | None
    ) -> None:
        self.pid = pid
        self.built = Built()  # what its case said of itself
        self.side = ""  # in a comparison, the name that its faults start with
        self.is_spent = False  # it has been traced, and so times nothing further
        self._server, self._channel = server, channel
        self._output, self._stacks, self._reporter = output, stacks, reporter
        self._label, self._timeout = "", math.inf
        self._code: int | None = None
        self._watches: list[tuple[Callable[[], object], float]] = []
        self._unanswered: list[float] = []  # the time limit of each call that was begun

    def take_up(self, label: str, timeout: float) -> None:
        """Name the work that the calls from now on belong to, and set their time limit."""
        if self._label and label != self._label:
            self.report_output()
        self._label, self._timeout = label, timeout

    @property
    def has_ended(self) -> bool:
        return self._code is not None

    def report_output(self) -> None:
        if self._reporter:
            self._reporter.printed(self._label, self._output.take())

    def call(self, function: Callable[Concatenate[Session, P], R], /, *positional: P.args, **named: P.kwargs) -> R:
        """Have the worker call a function of mxbench.worker."""
        self.begin(function, *positional, **named)
        return self.answer()

    def pause(self) -> Pause:
        return Pause(self.pid)

    def has_answered(self, within: float) -> bool:
        """Tell whether the worker has answered or died. `poll` would round the time up to milliseconds."""
        return bool(select.select([self._channel], [], [], within)[0])

    def answer(self) -> Any:
        """Wait for the answer to the latest call that was begun. It is None if all have been answered."""
        try:
            answers = [self._answer(timeout) for timeout in self._unanswered]
        except Fault as fault:
            raise fault.of(self.side) from fault
        finally:
            self._unanswered = []
        return answers[-1] if answers else None

    def begin(self, function: Callable[Concatenate[Session, P], R], /, *positional: P.args, **named: P.kwargs) -> None:
        """Begin a call. It is `answer` or the next call that waits for it, and raises its fault."""
        with contextlib.suppress(OSError):  # `_answer` reports a dead worker
            send(self._channel, Call(function, positional, named))
        self._unanswered.append(math.inf if _is_foreground else self._timeout)

    @contextlib.contextmanager
    def watched(self, meanwhile: Callable[[], object], every: float = 0.1) -> Iterator[None]:
        """Call `meanwhile` while the worker works, and as each call ends. What it raises is held back until the end,
        so that the worker's answers stay in step with the calls."""
        errors: list[Exception] = []

        def look() -> None:
            try:
                if not errors:
                    meanwhile()
            except Exception as error:
                errors.append(error)

        self._watches.append((look, every))
        try:
            yield
        finally:
            self._watches.pop()
        if errors:
            raise errors[0]

    def _answer(self, timeout: float) -> Any:
        def meanwhile() -> None:
            for look, _ in self._watches:
                look()

        every = min((seconds for _, seconds in self._watches), default=5.0)
        deadline = time.monotonic() + timeout
        while not self._channel.poll(min(every, timeout)):
            if time.monotonic() >= deadline:
                raise self._time_out(timeout)
            meanwhile()
        try:
            reply = receive(self._channel)
        except (EOFError, OSError) as error:
            raise self._crash() from error
        if isinstance(reply, Failure):
            raise self._fault(reply, self._output.take())
        meanwhile()
        return reply

    def _fault(self, failure: Failure, output: str) -> Fault:
        """Report all that is known of a failure, and keep of it only the line that may be stored."""
        if self._reporter:
            self._reporter.failed(self._label, failure, self._server.printed + output)
        clean = (
            without_values if failure.reason == Reason.INPUT else public_line
        )  # the remedy for bad input names its files
        return Fault(failure.reason, clean(failure.message, self._server.environ))

    def _time_out(self, timeout: float) -> Fault:
        for number in (DUMP_AND_DIE, signal.SIGCONT):
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)
        self._channel.poll(DUMP_SECONDS)
        self.kill()
        message = (
            f"no answer in {timeout:g} s, so it was ended. "
            "If it is only slow, raise the benchmark's timeout, or --timeout (MXBENCH_TIMEOUT for asv)"
        )
        return self._fault(_with_stacks(Failure(Reason.TIMEOUT, message), self._stacks), self._output.take())

    def _crash(self) -> Fault:
        code, output = self.kill(), self._output.take()
        failure = _failure_of_crash(code, output, _dump_in(self._stacks), self._server.environ)
        if not self._reporter and failure.reason == Reason.FAILED:  # a framework does not start, which ends the command
            return Fault(Reason.FAILED, f"{failure.message}. {_tail(output, self._server.environ)}".strip())
        return self._fault(_with_stacks(failure, self._stacks), output)

    def finish(self) -> None:
        """Let the worker close its workload and exit by itself."""
        if self._code is None:
            with contextlib.suppress(OSError):
                send(self._channel, None)
            self._channel.poll(None if _is_foreground else EXIT_SECONDS)

    def kill(self) -> int:
        if self._code is None:
            for end in (os.killpg, os.kill):
                with contextlib.suppress(ProcessLookupError):
                    end(self.pid, signal.SIGKILL)
            self._channel.close()
            self._code = self._server.reap(self.pid)
        return self._code


def _failure_of_crash(code: int, output: str, dump: str, environ: Mapping[str, str]) -> Failure:
    if code == -signal.SIGKILL:
        return Failure(Reason.FAILED, "the process was killed, perhaps for lack of host memory")
    names = {number.value: number.name for number in signal.Signals}
    how = f"{names.get(-code, 'a signal')} ({signal.strsignal(-code)})" if code < 0 else f"exit status {code}"
    if (first := re.match(r"Fatal Python error: (.+)", dump)) and first[1].lower() not in how.lower():
        how += f", after: {first[1]}"  # MXNet's handler of a crash exits, and may crash again in doing so
    if uncaught := UNCAUGHT.search(output):
        if uncaught[1].startswith(FRAMEWORKS_OWN) and (shortage := shortage_in(uncaught[2], environ)):
            return shortage
        how += f", on {uncaught[1]}: {uncaught[2]}"
    return Failure(Reason.FAILED, f"the process ended with {how}")


def _with_stacks(failure: Failure, stacks: int) -> Failure:
    """Add what faulthandler has written to that file."""
    dump = _dump_in(stacks)
    ending = Raised(
        failure.reason.value, failure.message, frames_in_dump(dump, of_a_crash=failure.reason != Reason.TIMEOUT)
    )
    return Failure(failure.reason, failure.message, [ending], f"{dump}{failure.message}\n")


def _dump_in(stacks: int) -> str:
    return os.pread(stacks, DUMP_BYTES, max(0, os.fstat(stacks).st_size - DUMP_BYTES)).decode(errors="replace")


def _tail(output: str, environ: Mapping[str, str]) -> str:
    lines = redact(output, environ).splitlines()
    last = [line.strip() for line in lines if line.strip() and not line.startswith((" ", "Traceback"))][-3:]
    return " ".join(last)[-600:]
