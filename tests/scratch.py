"""A scratch repository, with a toy workload whose time and faults a test controls."""

import json
import os
import re
import shutil
import subprocess
import time

import psutil

from mxbench.store.result_file import ResultFile
from scripts.scratch import BIN, ROOT, commit, copy_project, git

TOY = """
import os, signal, time
import numpy as np
from .workload import Workload

SECONDS, FACTOR, START = 0.002, 2.0, 1.0

def build(device, dtype="float32", *, n):
    fault = os.environ.get(f"TOY_{n}")
    if fault == "hang":
        time.sleep(600)
    if fault == "crash":
        os.kill(os.getpid(), signal.SIGSEGV)
    if fault == "raise":
        raise ValueError("the toy broke")
    if fault == "memory":
        np.ones(2**60, "uint8")
    start = np.full(n, START, dtype)
    x = start.copy()

    def forward():
        time.sleep(float(os.environ.get("TOY_SECONDS", SECONDS)))
        return {"y": x * FACTOR}

    return Workload(forward, None, lambda: {"y": 2.0 * start}, {"x": start}, items=n, forward_flops=n)
"""
TOY_SUITE = """
from mxbench.suite import Suite, grid
suite = Suite("toy", version=1, small=grid(n=[1, 2]), full=grid(n=[3]), framework="numpy", trains=False)
"""
ONE = r"^toy\.forward\('n=1'"
# An edit of the toy, after which a thread bounds its step at 10 ms.
PREFETCHING = "    def forward():\n", """
    import queue, threading
    batches = queue.Queue(4)
    def produce():
        while True:
            batches.put(time.sleep(float(os.environ.get("TOY_PRODUCING", 0.01))))
    threading.Thread(target=produce, daemon=True).start()
    def forward():
        batches.get()
"""  # fmt: skip


class Scratch:
    wrapper = ()
    programs = BIN

    def __init__(self, path, on_mxnet=False, alone=False):
        """The toy computes with NumPy, which is far quicker to import, unless it is to be `on_mxnet`. If it is `alone`,
        no process spends time on listing the built-in benchmarks."""
        self.path = copy_project(path)
        self.before_toy = git(path, "rev-parse", "HEAD")
        for built_in in path.glob("benchmarks/[!_]*.py") if alone else ():
            built_in.unlink()
        (path / "bench_models/toy.py").write_text(TOY)
        (path / "benchmarks/toy.py").write_text(TOY_SUITE)
        if on_mxnet:
            self.edit("bench_models/toy.py", "import numpy as np", "import mxnet as mx, numpy as np")
            self.edit("bench_models/toy.py", "start.copy()", "mx.nd.array(start, dtype=dtype)")
            self.edit("benchmarks/toy.py", ' framework="numpy",', "")
        self.first = self.commit("Add the toy")

    def commit(self, subject):
        return commit(self.path, subject)

    def edit(self, name, old, new):
        edit(self.path / name, old, new)

    def start(self, program, *arguments, **environ):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [*self.wrapper, self.programs / program, *map(str, arguments)]
        return subprocess.Popen(command, cwd=self.path, env={**os.environ, **environ}, text=True, **pipes)

    def run(self, program, *arguments, status=0, **environ):
        process = self.start(program, *arguments, **environ)
        try:
            out, err = process.communicate(timeout=600)
        finally:
            process.kill()
        assert not re.search("^Traceback", out + err, re.MULTILINE), out + err
        assert status is None or process.returncode == status, out + err
        return subprocess.CompletedProcess(arguments, process.returncode, out, err)

    def mxbench(self, *arguments, **options):
        return self.run("mxbench", *arguments, **options)

    def asv(self, *arguments, **options):
        return self.run("asv", *arguments, **options)

    def json(self, *arguments, **options):
        return json.loads(self.mxbench(*arguments, "--json", **options).stdout)

    def paths(self, commit=""):
        return sorted(p for p in self.path.glob(f"results/*/{commit[:8]}*.json") if p.name != "machine.json")

    def stored(self, commit=""):
        (path,) = self.paths(commit)
        return ResultFile.load(path).measurements


def copy_with_the_instrument(folder):
    """A repository from which mxbench can be installed."""
    shutil.copytree(ROOT / "mxbench", folder / "mxbench", ignore=shutil.ignore_patterns("__pycache__"))
    return copy_project(folder)


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
