"""The gate and stored runs on the simulated slow card: `python -m scripts.calibrate_card [PHASE...]`.

None of this is a GPU result. tests/gpu/simgpu/README.md describes the card.

cost     gates of one step and of every series, and a run, with nothing else running, for their seconds a case
verdicts many gates, one for each core at once, each on a simulated machine of its own
cards    one run on one card, and the same on two equal ones
order    each case's time as a process's first, and after all the others
"""

import collections
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from mxbench.machine.device import choose_device
from mxbench.sampling.launcher import Launcher
from mxbench.sampling.sharing import SharedProcess
from mxbench.selection.discovery import load_benchmarks
from mxbench.selection.patterns import select
from mxbench.subject.project import Project
from mxbench.worker import session

from .scratch import ROOT, Ran, copy_project, run_mxbench

SIMULATOR = "bash", str(ROOT / "tests/gpu/simgpu/simgpu")
TFLOPS, KERNEL_US = 0.5, 200
SLOW_CARD = {
    "SIMGPU_CONTEXT_MS": "2000",
    "SIMGPU_COLD_MS": "200",
    "SIMGPU_DRIFT": "0.03",
    "SIMGPU_PROCESS_NOISE": "0.005",
    "SIMGPU_TFLOPS": str(TFLOPS),
    "SIMGPU_KERNEL_US": str(KERNEL_US),
    "SIMGPU_SAME_MODEL": "1",
    "MXBENCH_DEVICE": "gpu",
    "MXBENCH_SIZE": "small",
}
SUITES, STEP, CASES = r"^(mlp|rnn_symbol)\.", "forward_backward", 7
AT_ONCE = len(os.sched_getaffinity(0))  # a gate mostly waits for the card


def on_the_card(*arguments: object, machine: int = 0) -> Ran:
    with tempfile.TemporaryDirectory() as folder:
        environ = {**SLOW_CARD, "SIMGPU_MACHINE": str(100 + machine)}
        return run_mxbench(copy_project(Path(folder)), *arguments, wrapper=SIMULATOR, **environ)


def gate(ratio: float, *flags: object, machine: int = 0) -> Ran:
    slower = [f"--head-env=SIMGPU_TFLOPS={TFLOPS / ratio}", f"--head-env=SIMGPU_KERNEL_US={KERNEL_US * ratio}"]
    return on_the_card("gate", *(["HEAD"] if ratio == 1 else slower), "-b", SUITES + STEP, *flags, machine=machine)


def cost() -> None:
    for ratio in (1, 1.05):
        ran = gate(ratio)
        verdicts = [f"{case['verdict']} in {case['pairs']}" for case in ran.document["cases"]]
        print(f"gate at {ratio}: {ran.seconds / CASES:.1f} s a case, {ran}; {', '.join(verdicts)}", flush=True)
    ran = on_the_card("gate", "HEAD", "-b", SUITES)
    verdicts = [
        f"{verdict} {count}"
        for verdict, count in collections.Counter(c["verdict"] for c in ran.document["cases"]).items()
    ]
    print(f"gate of every series: {ran.seconds / CASES:.1f} s a case, {ran}; {', '.join(verdicts)}", flush=True)
    ran = on_the_card("run", "-b", SUITES)
    processes = collections.defaultdict(list)
    for result in ran.document["results"]:
        processes[result["benchmark"].split(".")[1]].append(result["processes"] or 0)
    fewest = {series: min(counts) for series, counts in processes.items()}
    print(f"run: {ran.seconds / CASES:.1f} s a case, {ran}; the fewest processes: {fewest}", flush=True)


def cards() -> None:
    for name, pattern in (("mlp and rnn_symbol", SUITES), ("the core three", r"^(mlp|rnn_symbol|rnn_ndarray)\.")):
        one, two = (on_the_card("run", "-b", pattern, "--device", device) for device in ("gpu:0", "gpu:all"))
        stored = [[(r["benchmark"], r["params"], r["status"]) for r in ran.document["results"]] for ran in (one, two)]
        ratios = [
            b["value"] / a["value"]
            for a, b in zip(one.document["results"], two.document["results"], strict=True)
            if a["benchmark"].endswith(STEP)
        ]
        print(f"{name}, {len(ratios)} cases: one card {one}; two cards {two}; ratio {two.seconds / one.seconds:.2f}")
        print(f"the same cases: {stored[0] == stored[1]}; times {min(ratios):.3f} to {max(ratios):.3f}", flush=True)


def _verdicts(gates: int, ratio: float, *flags: object) -> None:
    with ThreadPoolExecutor(AT_ONCE) as pool:
        runs = list(pool.map(lambda machine: gate(ratio, *flags, machine=machine), range(gates)))
    cases = [case for ran in runs for case in ran.document["cases"]]
    counts = dict(collections.Counter(case["verdict"] for case in cases))
    held = sum(case["low"] <= ratio <= case["high"] for case in cases if case["ratio"])
    seconds = statistics.mean(ran.seconds for ran in runs) / CASES
    print(f"at {ratio} {flags}: {counts}; {held} intervals hold the truth; {seconds:.1f} s a case", flush=True)


def verdicts() -> None:
    _verdicts(10, 1)
    _verdicts(10, 1.05)
    _verdicts(4, 1.02, "--threshold", 0.5, "--budget", 40)


def order() -> None:
    """It needs the driver in this process, and a card with no noise, on which any difference is the order's."""
    if "SIMGPU_LEDGER" not in os.environ:
        steady = {**SLOW_CARD, "SIMGPU_CONTEXT_MS": "0", "SIMGPU_DRIFT": "0", "SIMGPU_PROCESS_NOISE": "0"}
        command = [*SIMULATOR, sys.executable, "-m", "scripts.calibrate_card", "order"]
        subprocess.run(command, env={**os.environ, **steady}, check=True)
        return
    project = Project(ROOT)
    cases = [job.case for job in select(load_benchmarks(project), "small", [SUITES + STEP])]
    with Launcher(project, choose_device()) as launcher:

        def seconds(process: SharedProcess, number: int) -> float:
            with process.built(launcher, cases[number], launcher.use(None)) as worker:
                worker.call(session.warm_up, STEP)
                return statistics.median(worker.call(session.sample, STEP, count=5))

        ratios = []
        for number in range(len(cases)):
            with contextlib.closing(SharedProcess()) as process:
                first, *_, last = (seconds(process, (number + i) % len(cases)) for i in range(len(cases) + 1))
            ratios.append(last / first)
    print(f"after all the others, over as the first: {min(ratios):.4f} to {max(ratios):.4f}")


if __name__ == "__main__":
    phases = {phase.__name__: phase for phase in (cost, cards, verdicts, order)}
    for name in sys.argv[1:] or phases:
        phases[name]()
