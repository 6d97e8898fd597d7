"""Every RNN against the others, taking turns on one CPU thread: `python -m scripts.rnn_ratios`."""

import math
import statistics

from mxbench.compare.pairs import Turns, take_turns
from mxbench.core.benchmark import Case
from mxbench.machine.device import Device
from mxbench.sampling.launcher import Launcher
from mxbench.sampling.process_run import Participant
from mxbench.sampling.target import Target
from mxbench.selection.discovery import load_benchmarks
from mxbench.subject.project import Project

from .scratch import ROOT, describe

MXNET = ["rnn_ndarray", "rnn_symbol", "rnn_fused", "rnn_tuned"]
TORCH = ["rnn_torch_loop", "rnn_torch_fused"]
NAMES = ["rnn_floor", *MXNET, *TORCH]
STEP = "forward_backward"


def report(matches: list[Turns]) -> None:
    def ratios(of: str, over: str) -> list[float]:
        return [math.exp(match.log_ratio(STEP, NAMES.index(of), NAMES.index(over))) for match in matches]

    for number, name in enumerate(NAMES):
        seconds = statistics.median(turn for match in matches for turn in match.sample(STEP, number).timings)
        print(f"  {name:16} {seconds * 1e3:7.2f} ms  {statistics.median(ratios(name, 'rnn_floor')):.2f} × floor")
    ours, theirs = (min(names, key=lambda n: statistics.median(ratios(n, "rnn_floor"))) for names in (MXNET, TORCH))
    for of, over in dict.fromkeys(
        [("rnn_tuned", "rnn_ndarray"), ("rnn_tuned", "rnn_floor"), (ours, "rnn_floor"), (ours, theirs)]
    ):
        print(f"  {of} over {over}: {describe(ratios(of, over))}", flush=True)


if __name__ == "__main__":
    project = Project(ROOT)
    benchmarks = {benchmark.name: benchmark for benchmark in load_benchmarks(project)}
    with Launcher(project, Device(None)) as launcher:
        target = Target(launcher, launcher.use(None))
        for batch, hidden, turns in ((64, 128, 30), (256, 512, 4)):
            params = {"batch": batch, "hidden": hidden, "input": 256, "steps": 30, "layers": 1}
            print(f"batch {batch}, hidden {hidden}")
            sides = [Participant(target, Case(benchmarks[name], params), [STEP]) for name in NAMES]
            report([take_turns(sides, turns) for _ in range(6)])
