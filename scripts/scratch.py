"""What the measuring scripts share: a scratch copy of the project, busy neighbours and bare loops."""

import contextlib
import json
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
BIN = Path(sys.executable).parent
# Set these before MXNet is imported, to match a worker.
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MXNET_SUBGRAPH_VERBOSE": "0"}


def git(folder: Path, *arguments: str) -> str:
    command = ["git", "-c", "user.name=scratch", "-c", "user.email=scratch@example.invalid", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


def commit(folder: Path, subject: str) -> str:
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "--allow-empty", "--no-gpg-sign", "-m", subject)
    return git(folder, "rev-parse", "HEAD")


def copy_project(folder: Path) -> Path:
    """Make a repository whose one commit has our workloads and benchmarks. It shares our environments."""
    for name in ("bench_models", "benchmarks"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("asv.conf.json", ".gitignore", "pyproject.toml", "README.md", "action.yml"):
        shutil.copy(ROOT / name, folder)
    (ROOT / ".asv/env").mkdir(parents=True, exist_ok=True)
    (folder / ".asv").mkdir()
    (folder / ".asv/env").symlink_to(ROOT / ".asv/env")
    git(folder, "init", "-q", "-b", "main")
    commit(folder, "Start")
    return folder


@contextlib.contextmanager
def neighbours(busy: bool) -> Iterator[None]:
    """A spinning process for each core. Each ends by itself if this one is killed."""
    spin = f"import os\nwhile os.getppid() == {os.getpid()}: sum(range(10**5))"
    processes = [subprocess.Popen([sys.executable, "-c", spin]) for _ in os.sched_getaffinity(0) if busy]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def bare_loop(step: Callable[[], Mapping[str, Any]], count: int) -> float:
    """Seconds a step, as anyone would time it by hand."""
    start = time.perf_counter()
    for _ in range(count):
        for array in step().values():
            array.wait_to_read()
    return (time.perf_counter() - start) / count


def paired_ratios(over: Callable[[], float], of: Callable[[], float], count: int) -> list[float]:
    ratios = []
    for _ in range(count):
        values = {measure: measure() for measure in random.sample([over, of], 2)}
        ratios.append(values[of] / values[over])
    return ratios


def describe(ratios: Sequence[float]) -> str:
    low, median, high = statistics.quantiles(ratios, n=4)
    return f"{median:.3f} (quartiles {low:.3f} to {high:.3f}, {len(ratios)} pairs)"


@dataclass(frozen=True)
class Ran:
    document: dict[str, Any]
    status: int
    seconds: float
    estimate: float | None  # the seconds that it foretold, with those that had passed by then

    def __str__(self) -> str:
        foretold = f"{self.estimate / self.seconds:.2f} of it foretold" if self.estimate else "none foretold"
        return f"exit {self.status} in {self.seconds:.0f} s, {foretold}"


def run_mxbench(folder: Path, *arguments: object, wrapper: Sequence[str] = (), **environ: str) -> Ran:
    command = [*wrapper, str(BIN / "mxbench"), *map(str, arguments), "--json"]
    started, estimate, said = time.monotonic(), None, ""
    with tempfile.TemporaryFile() as output:
        pipes: dict[str, Any] = {"stdout": output, "stderr": subprocess.PIPE, "text": True}
        process = subprocess.Popen(command, cwd=folder, env={**os.environ, **environ}, **pipes)
        for said in process.stderr or ():
            if not estimate and (found := re.match(r"This should take about ([\d.]+) (s|min|h)", said)):
                estimate = time.monotonic() - started + float(found[1]) * {"s": 1, "min": 60, "h": 3600}[found[2]]
        status, seconds = process.wait(), time.monotonic() - started
        output.seek(0)
        if not (text := output.read()):
            raise SystemExit(f"{command} failed: {said}")
    return Ran(json.loads(text), status, seconds, estimate)
