"""The suite's wall time against stock asv's, and as it grows: `python -m scripts.suite_cost`."""

import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from mxbench.catalogue import load_suites, select
from mxbench.project import Project
from mxbench.store.result_file import ResultFile

from .scratch import BIN, ONE_THREAD, commit, copy_project

PATTERN = r"^(mlp|rnn_symbol|rnn_ndarray)\.forward"
STOCK = """
import importlib

class Steps:
    params = [{cases}]
    def setup(self, case):
        name, sizes = case
        self.workload = importlib.import_module("bench_models." + name).build("cpu", **sizes)
        self.time_forward_backward(case)  # or each sample would hold a cold start
        self.time_forward(case)
    def time_forward(self, case):
        for array in self.workload.forward().values():
            array.wait_to_read()
    def time_forward_backward(self, case):
        for array in self.workload.forward_backward().values():
            array.wait_to_read()
"""
MANY = """
from mxbench.suite import Suite, grid
suite = Suite("many", 1, workload="mlp", small=grid(batch=range(200, 200 + {count}), hidden=[256]))
"""


def timed(folder: Path, *command: str | Path) -> tuple[float, float]:
    """The wall seconds, and the command's own peak memory in MiB."""
    started, environ = time.monotonic(), {**os.environ, **ONE_THREAD, "MXBENCH_DEVICE": "cpu"}
    process = subprocess.Popen(command, cwd=folder, env=environ, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return time.monotonic() - started, usage.ru_maxrss / 1024


def spread(results: Path) -> str:
    """Half the distance between the quartiles, over the median, as the table shows it."""
    files = [path for path in results.glob("*/*.json") if path.name != "machine.json"]
    readings = [reading for path in files for reading in ResultFile.load(path).readings.values()]
    spreads = [(r.quartiles[1] - r.quartiles[0]) / 2 / r.value for r in readings if r.quartiles and r.value]
    return f"median spread ±{statistics.median(spreads):.1%} over {len(spreads)} series"


def against_stock(ours: Path, stock: Path) -> None:
    cases = [
        (job.case.suite.name, dict(job.case.params)) for job in select(load_suites(Project(ours)), "small", [PATTERN])
    ]
    shutil.rmtree(stock / "benchmarks")
    (stock / "benchmarks").mkdir()
    (stock / "benchmarks/__init__.py").write_text(STOCK.format(cases=cases))
    conf = {"version": 1, "project": "stock", "repo": ".", "branches": ["HEAD"], "environment_type": "existing"}
    (stock / "asv.conf.json").write_text(json.dumps(conf))
    os.environ["HOME"] = str(stock)  # for asv's machine file
    timed(stock, BIN / "asv", "machine", "--yes")

    runs = [timed(ours, BIN / "asv", "run", "-b", PATTERN)[0]]
    print(f"mxbench: {runs[0]:.1f} s, {spread(ours / 'results')}")
    flags = "--launch-method", "spawn", "--set-commit-hash", commit(stock, "Stock")
    theirs, _ = timed(stock, BIN / "asv", "run", *flags)
    print(f"stock asv: {theirs:.1f} s, {spread(stock / 'results')}")
    runs.append(timed(ours, BIN / "asv", "run", "-b", PATTERN)[0])
    print(
        f"mxbench: {runs[1]:.1f} s, {spread(ours / 'results')}; ratio {statistics.mean(runs) / theirs:.3f}", flush=True
    )


def growth(ours: Path) -> None:
    for count in (5, 50):
        (ours / "benchmarks/many.py").write_text(MANY.format(count=count))
        seconds, memory = timed(ours, BIN / "mxbench", "run", "-b", "^many")
        print(f"{count} cases: {seconds:.1f} s, {memory:.0f} MiB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        project = copy_project(Path(scratch, "ours"))
        against_stock(project, copy_project(Path(scratch, "stock")))
        growth(project)
