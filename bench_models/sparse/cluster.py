"""MXNet's parameter server on this machine: a scheduler, a server and further workers.

The process that starts them is a worker itself. MXNet hangs when a node dies, so that process watches the
others and exits if one does, and each of the others exits when its pipe from that process closes.
"""

from __future__ import annotations

import dataclasses
import json
import os
import queue
import subprocess
import sys
import threading
from pathlib import Path
from typing import Callable, Mapping, TypeVar

import mxnet as mx

from .sockets import private_sockets
from .trainer import Task, Trainer

T = TypeVar("T")

# Loads this very bench_models. DMLC_ROLE is set only after the import, which would otherwise start serving.
BOOT = """
import importlib.util, sys
spec = importlib.util.spec_from_file_location("bench_models", sys.argv[1])
sys.modules["bench_models"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules["bench_models"])
importlib.import_module("bench_models.sparse.cluster").follow(*sys.argv[2:])
"""


def serve(variables: Mapping[str, str]) -> None:
    """Be the scheduler or the server that these DMLC_* variables describe, until the workers finish."""
    os.environ.update(variables)
    mx.kv.KVStoreServer(mx.kv.create("dist")).run()


class Cluster:
    def __init__(self, task: Task, workers: int) -> None:
        self._closing = False
        with private_sockets(workers) as (*others, ours):
            self._nodes = [(variables["DMLC_ROLE"], self._start(task, variables)) for variables in others]
            self._workers = [node for role, node in self._nodes if role == "worker"]
            os.environ.update(ours)
            self.trainer = Trainer(task)

    def together(self, method: str, ours: Callable[[], T]) -> T:
        """Run `ours` while every other worker runs that method of its Trainer."""
        for node in self._workers:
            assert node.stdin
            os.write(node.stdin.fileno(), f"{method}\n".encode())
        result = ours()
        for node in self._workers:
            assert node.stdout
            if not node.stdout.readline():
                threading.Event().wait()  # it died, and its watcher is ending this process
        return result

    def close(self) -> None:
        self._closing = True
        for _, node in self._nodes:
            node.kill()
        for _, node in self._nodes:
            node.wait()

    def _start(self, task: Task, variables: Mapping[str, str]) -> subprocess.Popen:
        package, role = Path(__file__).parent.parent / "__init__.py", variables["DMLC_ROLE"]
        described = json.dumps([variables, dataclasses.asdict(task)])
        node = subprocess.Popen(
            [sys.executable, "-c", BOOT, str(package), role, described],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "LD_LIBRARY_PATH": _library_path()},
            cwd="/",  # with -c, the working folder is on sys.path
        )
        threading.Thread(target=self._watch, args=(role, node), daemon=True).start()
        return node

    def _watch(self, role: str, node: subprocess.Popen) -> None:
        status = node.wait()
        if not self._closing:
            how = f"signal {-status}" if status < 0 else f"exit status {status}"
            print(f"A {role} of the parameter server died with {how}.", file=sys.stderr, flush=True)
            os._exit(1)


def follow(role: str, described: str) -> None:
    """The life of a node that Cluster started."""
    variables, task = json.loads(described)
    orders: queue.SimpleQueue[str] = queue.SimpleQueue()
    answers = os.dup(1)
    os.dup2(2, 1)

    def listen() -> None:
        for line in sys.stdin:
            orders.put(line.strip())
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    try:
        if role != "worker":
            serve(variables)
            return
        os.environ.update(variables)
        trainer = Trainer(Task(**task))
        while True:
            getattr(trainer, orders.get())()
            os.write(answers, b"\n")
    except Exception as error:
        print(f"{type(error).__name__}: {error}", file=sys.stderr, flush=True)
    finally:
        os._exit(1)  # a normal exit would wait for the other nodes


def _library_path() -> str:
    """Lets a node's MXNet find the libraries from NVIDIA's wheels that this process has loaded."""
    mapped = (line.split(None, 5)[-1] for line in Path("/proc/self/maps").read_text().splitlines())
    folders = sorted({str(Path(path).parent) for path in mapped if "-packages/nvidia/" in path})
    return ":".join(filter(None, [os.environ.get("LD_LIBRARY_PATH"), *folders]))
