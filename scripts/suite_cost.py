"""The suite's wall time against stock asv's, and as it grows: `python -m scripts.suite_cost`."""

import json
import math
import os
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from mxbench.core.measurement import Measurement
from mxbench.store.result_file import ResultFile

from .scratch import BIN, ONE_THREAD, commit, copy_project, describe

PATTERN = r"^(mlp|rnn_symbol|rnn_ndarray)\.forward"
CLASSES = {"mlp": "mlp.MLP", "rnn_symbol": "rnn.Unrolled", "rnn_ndarray": "rnn.Loop"}
MANY = """
from mxbench.suite import Suite, grid
suite = Suite("many", 1, workload="mlp.executor", small=grid(batch=range(200, 200 + {count}), hidden=[256]))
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
    measurements = [measurement for path in files for measurement in ResultFile.load(path).measurements.values()]
    spreads = [(r.quartiles[1] - r.quartiles[0]) / 2 / r.value for r in measurements if r.quartiles and r.value]
    return f"median spread ±{statistics.median(spreads):.1%} over {len(spreads)} series"


def stored(project: Path) -> dict[tuple[str, str], Measurement]:
    (path,) = (path for path in project.glob("results/*/*.json") if path.name != "machine.json")
    return ResultFile.load(path).measurements


def as_asv_names(ours: Measurement) -> str:
    return f"{CLASSES[ours.suite]}.time_{ours.series}({', '.join(map(str, ours.params.values()))})"


def against_stock(ours: Path, stock: Path) -> None:
    conf = {"version": 1, "project": "stock", "repo": ".", "branches": ["HEAD"], "environment_type": "existing"}
    (stock / "asv.conf.json").write_text(json.dumps(conf))
    os.environ["HOME"] = str(stock)  # for asv's machine file
    timed(stock, BIN / "asv", "machine", "--yes")

    runs = [timed(ours, BIN / "asv", "run", "-b", PATTERN)[0]]
    print(f"mxbench: {runs[0]:.1f} s, {spread(ours / 'results')}")
    times = [stored(ours)]
    cases = "|".join(re.escape(as_asv_names(each)) for each in times[0].values())
    flags = "-b", cases, "--launch-method", "spawn", "--set-commit-hash", commit(stock, "Stock")
    theirs, _ = timed(stock, BIN / "asv", "run", *flags)
    print(f"stock asv: {theirs:.1f} s, {spread(stock / 'results')}")
    runs.append(timed(ours, BIN / "asv", "run", "-b", PATTERN)[0])
    print(
        f"mxbench: {runs[1]:.1f} s, {spread(ours / 'results')}; ratio {statistics.mean(runs) / theirs:.3f}", flush=True
    )
    times.append(stored(ours))
    by_name = {f"{name}({case})": each.value for (name, case), each in stored(stock).items()}
    ratios = [
        (by_name[as_asv_names(each)] or math.nan) / statistics.mean(run[key].value or math.nan for run in times)
        for key, each in times[0].items()
    ]
    print(f"stock asv's times over ours: {describe(ratios)}, from {min(ratios):.2f} to {max(ratios):.2f}", flush=True)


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
