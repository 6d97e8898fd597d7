"""A process that has run nothing, and forks a fresh worker on request.

It can be told to import a framework or a module of benchmarks first, so that workers need not.
"""

from __future__ import annotations

import contextlib
import ctypes
import gc
import io
import os
import signal
import socket
import sys
from multiprocessing.connection import Connection
from multiprocessing.reduction import recvfds
from typing import NoReturn

from .faults import failure_of
from .messages import Call, Reap, receive, send
from .process_tree import adopt_orphans, die_with, end_descendants, guard_descendants, leave
from .session import Session
from .stacks import dump_into


def serve(descriptor: int, stacks: int, parent: int) -> None:
    guard_descendants(parent)
    signal.signal(signal.SIGINT, lambda *_: None)  # in the foreground, Ctrl-C is for the command
    dump_into(stacks)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)  # a crash would lose what is still in the buffer
    control = Connection(descriptor)
    server, workers, session = os.getpid(), set(), Session()
    with contextlib.suppress(EOFError, OSError):
        while True:
            request = receive(control)
            if isinstance(request, Call):
                with contextlib.suppress(Exception, SystemExit):  # a worker meets the same fault, and reports it
                    request.function(session, *request.positional, **request.named)
                _flush()
                gc.collect()
                gc.freeze()  # a collection in a worker would otherwise copy every inherited page
                continue
            if isinstance(request, Reap):
                status = os.waitpid(request.pid, 0)[1]
                workers.discard(request.pid)
                if not workers:  # so whatever still runs is left over from a workload
                    end_descendants()
                send(control, status)
                continue
            with socket.fromfd(descriptor, socket.AF_UNIX, socket.SOCK_STREAM) as carrier:
                channel, output, its_stacks = recvfds(carrier, 3)
            pid = os.fork()
            if pid == 0:
                control.close()
                dump_into(its_stacks)
                _work(Connection(channel), output, server, session)
            for received in (channel, output, its_stacks):
                os.close(received)
            workers.add(pid)
            send(control, pid)
    leave(0)


def _work(channel: Connection, output: int, server: int, session: Session) -> NoReturn:
    """Answer each Call with its result or a Failure, until None arrives."""
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    die_with(server)
    adopt_orphans()
    if os.getsid(0) == server:  # or else it is in the foreground, and keeps the command's group and streams
        os.setpgid(0, 0)  # so that whatever a workload starts can be ended with it
        os.dup2(output, 1)
        os.dup2(output, 2)
    os.set_inheritable(channel.fileno(), False)
    os.register_at_fork(after_in_child=channel.close)  # a child that held it open would make a crash look like a hang
    try:
        for call in iter(lambda: receive(channel), None):
            try:
                send(channel, call.function(session, *call.positional, **call.named))
            except BaseException as error:
                _flush()
                send(channel, failure_of(error))
        session.close()
        _flush()
        if session.device == "gpu":
            ctypes.CDLL(None).exit(0)  # runs the C exit handlers, in which profilers write their traces
    finally:
        os._exit(0)


def _flush() -> None:
    """Write out what Python and C code have printed and still hold."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):  # a benchmark may have closed or replaced it
            stream.flush()
    ctypes.CDLL(None).fflush(None)
