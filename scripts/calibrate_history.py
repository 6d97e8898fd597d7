"""Whether stored runs and their verdicts can be believed on the CPU: `python -m scripts.calibrate_history [PHASE...]`.

core     five gates of the core three against themselves, on an idle machine
parents  gates of identical code whose sides have different parents
compare  `asv compare` of two equal commits after one `asv run`, on a busy machine
confirm  five histories with a slowdown and its revert, beside a load that comes and goes
"""

import collections
import contextlib
import os
import random
import re
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

from mxbench.machine.device import Device
from mxbench.subject.environments import Pinned
from mxbench.subject.project import Project

from .calibrate_gate import PATTERN
from .scratch import BIN, commit, copy_project, neighbours, run_mxbench

TRIALS = 5
MANY = """
from mxbench.suite import Suite, grid
suite = Suite("many", 1, workload="mlp.executor", small=grid(batch=range(64, 304, 8), hidden=[128, 256]))
"""
COMMITS, SLOW_COMMITS = 12, 3
HISTORY = r"^mlp\.forward(_backward)?\('batch=(256|512) "
SLOWER = """
_plain = build
def build(*given, **sizes):
    import dataclasses, time
    def slower(step):
        def run():
            start, arrays = time.perf_counter(), step()
            for array in arrays.values():
                array.wait_to_read()
            end = start + {factor} * (time.perf_counter() - start)
            while time.perf_counter() < end:
                pass
            return arrays
        return run
    plain = _plain(*given, **sizes)
    return dataclasses.replace(plain, forward=slower(plain.forward), forward_backward=slower(plain.forward_backward))
"""


@contextlib.contextmanager
def project() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield copy_project(Path(folder))


def gate(folder: Path, *arguments: object) -> None:
    ran = run_mxbench(folder, "gate", *arguments)
    counts = collections.Counter(case["verdict"] for case in ran.document["cases"])
    pairs = [(case["pairs"], round(case["ratio"], 3)) for case in ran.document["cases"]]
    print(f"gate {arguments[0]}: {dict(counts)}, {ran}; pairs and ratios: {pairs}", flush=True)


def core() -> None:
    with project() as folder:
        for _ in range(TRIALS):
            gate(folder, "HEAD", "-b", r"^(mlp|rnn_symbol|rnn_ndarray)\.forward_backward")


def parents() -> None:
    with project() as folder:
        python = Pinned(Project(folder), Device(None)).python("mxnet")  # ours has SciPy, and so is not the same
        for side in ("--head-env=UNUSED=1", f"--head-python={python}") * 2:
            gate(folder, side, "-b", PATTERN)


def compare() -> None:
    with project() as folder:
        (folder / "benchmarks/many.py").write_text(MANY)
        commit(folder, "Add the cases")
        commit(folder, "Change nothing")
        with neighbours(busy=True):
            command = [str(BIN / "asv"), "run", "HEAD~2..HEAD", "-b", r"^many\.forward$"]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
        table = subprocess.check_output([BIN / "asv", "compare", "HEAD~1", "HEAD"], cwd=folder, text=True)
    marks = re.findall(r"^\| (.) .*many\.forward", table, re.MULTILINE)
    print(f"asv compare flags {sum(mark in '+-' for mark in marks)} of {len(marks)}", flush=True)


@contextlib.contextmanager
def coming_and_going(rng: random.Random) -> Iterator[None]:
    """Every core is busy for 2 to 10 s, then idle for as long."""
    over = threading.Event()

    def alternate() -> None:
        busy = rng.random() < 0.5
        while not over.is_set():
            with neighbours(busy := not busy):
                over.wait(rng.uniform(2, 10))

    thread = threading.Thread(target=alternate)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def confirm() -> None:
    for trial in range(TRIALS):
        rng = random.Random(trial)
        slow = rng.randrange(2, COMMITS - SLOW_COMMITS - 1)
        with project() as folder, coming_and_going(rng):
            file = folder / "bench_models/mlp/executor.py"
            plain, commits = file.read_text(), []
            for i in range(COMMITS):
                file.write_text(f"{plain}# {i}\n" + (SLOWER.format(factor=1.2) if 0 <= i - slow < SLOW_COMMITS else ""))
                commits.append(commit(folder, f"Commit {i}"))
            run = run_mxbench(folder, "run", f"HEAD~{COMMITS}..HEAD", "-b", HISTORY)
            ran = run_mxbench(folder, "confirm")
        verdicts = {(commits.index(case["commit"]), case["verdict"]) for case in ran.document["cases"]}
        named = {each for each in verdicts if each[1] in ("regressed", "improved")}
        is_right = named == {(slow, "regressed"), (slow + SLOW_COMMITS, "improved")}
        print(f"{'right' if is_right else 'WRONG'}: slow from {slow}, {sorted(verdicts)}", flush=True)
        print(f"  run: {run}; confirm: {ran}", flush=True)


if __name__ == "__main__":
    os.environ["MXBENCH_DEVICE"] = "cpu"
    phases = {phase.__name__: phase for phase in (core, parents, compare, confirm)}
    for name in sys.argv[1:] or phases:
        phases[name]()
