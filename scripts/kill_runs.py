"""Kills twenty runs at random moments, and counts what was lost: `python -m scripts.kill_runs`."""

import random
import re
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
from asv.results import iter_results

from .scratch import BIN, copy_project

CASES = 6
SUITE = f"""
from mxbench.suite import Suite, grid
suite = Suite("many", 1, workload="mlp.executor", small=grid(batch=range(32, 32 + {CASES}), hidden=[32]))
"""
COMMANDS: list[list] = [
    [BIN / "mxbench", "run", "-b", r"^many\.forward$"],
    [BIN / "asv", "run", "-b", r"^many\.forward$"],
]


def stored(project: Path) -> int:
    """As stock asv reads the files."""
    paths = [path for path in project.glob("results/*/*.json") if path.name != "machine.json"]
    files = list(iter_results(str(project / "results"))) if paths else []
    if len(files) != len(paths):
        raise SystemExit("asv cannot read a result file")
    return sum(len(file.get_result_params("many.forward")[0]) for file in files)


def kill_one(project: Path, command: list, how: signal.Signals, case: int, after: float) -> tuple[int, int, bool]:
    """How many finished cases were lost, how many processes were left, and whether the next run finished."""
    shutil.rmtree(project / "results", ignore_errors=True)
    process = subprocess.Popen(command, cwd=project, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    assert process.stderr
    seen = ""
    while case and f"[{case}/" not in seen and (line := process.stderr.readline()):
        seen += line
    time.sleep(after)
    if process.poll() is not None:
        raise SystemExit("a run ended before it could be killed")
    family = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(how)
    started = re.findall(r"^\[(\d+)/", seen + process.stderr.read(), re.MULTILINE)
    if process.wait() == 0:
        raise SystemExit("a run outlived its signal")
    finished, kept = max(0, len(started) - 1), stored(project)
    time.sleep(0.5)
    left = sum(member.is_running() and member.status() != psutil.STATUS_ZOMBIE for member in family)
    resumed = subprocess.run([*command, "--skip-existing"], cwd=project, capture_output=True)
    print(
        f"{command[0].name} {how.name} {after:.2f} s into case {case}: {finished} finished, {kept} stored", flush=True
    )
    return max(0, finished - kept), left, resumed.returncode == 0 and stored(project) == CASES


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would pass on "ignore"
    rng = random.Random(0)
    with tempfile.TemporaryDirectory() as scratch:
        folder = copy_project(Path(scratch))
        (folder / "benchmarks/many.py").write_text(SUITE)
        signals = [signal.SIGKILL, signal.SIGKILL, signal.SIGINT]
        outcomes = [
            kill_one(folder, COMMANDS[i % 2], signals[i % 3], rng.randrange(CASES - 1), rng.uniform(0, 1))
            for i in range(20)
        ]
    lost, leftover, went_on = map(sum, zip(*outcomes, strict=True))
    print(f"20 runs killed: {lost} finished cases lost, {leftover} processes left, {went_on} went on to the end")
