"""Measures the gate's error rates: `python -m scripts.calibrate_gate FOLDER [PHASE...]`, about 25 minutes.

plant   makes commits that add a real matrix product to each step
record  stores true ratios from bare loops, and real pairs, quiet and beside busy neighbours
replay  resamples those pairs through the gate's own schedule and rule
live    runs `mxbench gate` and `asv continuous` on the same commits
"""

import collections
import dataclasses
import importlib
import itertools
import json
import math
import os
import random
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from mxbench.commands.options import BUDGET_SECONDS
from mxbench.compare.paired_case import PairedCase
from mxbench.compare.stopping import Rules
from mxbench.compare.verdict import Pair
from mxbench.core.benchmark import Job
from mxbench.machine.device import Device
from mxbench.sampling.launcher import Launcher
from mxbench.sampling.target import Target
from mxbench.selection.discovery import load_benchmarks
from mxbench.selection.patterns import select
from mxbench.subject.project import Project
from mxbench.worker.packages import load_package

from .replaying import replay_gate
from .scratch import BIN, ONE_THREAD, bare_loop, commit, copy_project, git, neighbours, paired_ratios

MODULES = {"mlp": "mlp.executor", "rnn_symbol": "rnn.symbol", "rnn_tuned": "rnn.tuned"}  # in bench_models
# Six cases, all with steps under 10 ms.
PATTERN = (
    r"^mlp\.forward(_backward)?\('batch=(256|64) "
    r"|^rnn_(symbol|tuned)\.forward\('batch=64 hidden=128 input=256 steps=30 layers=1'"
)
SLOWDOWNS = (0, 5, 10)
NOISES = ("quiet", "busy")
RECORDED_PAIRS = 32
TRUTH_BUILDS = 20  # each gives 24 pairs of bare loops
REPLAYED_GATES = 200
THRESHOLD = 0.02
RULES = Rules(THRESHOLD, BUDGET_SECONDS, budget_grows=True)

PLANTED = """
def _slower(step, rows):
    from mxnet import nd
    x, w, out = nd.ones((rows, 256)), nd.ones((256, 256)), nd.ones((rows, 256))
    def slower():
        arrays = step()
        return {**arrays, "extra": nd.FullyConnected(x, w, num_hidden=256, no_bias=True, out=out)}
    return slower
"""
WRAPPED = """
_plain = build
def build(device, dtype="float32", **sizes):
    import dataclasses
    plain = _plain(device, dtype, **sizes)
    rows = {rows}[sizes["batch"]]
    return dataclasses.replace(plain, **{{step: _slower(getattr(plain, step), n) for step, n in rows.items()}})
"""


def jobs_in(repository: Path) -> list[Job]:
    return select(load_benchmarks(Project(repository)), "small", [PATTERN])


def plant(folder: Path) -> None:
    repository = copy_project(folder / "repository")
    git(repository, "tag", "base")
    for percent in SLOWDOWNS:
        rows: dict[str, dict[int, dict[str, int]]] = {}
        for job in jobs_in(repository) if percent else ():
            sizes = {step: _size_slowdown(job, step, 1 + percent / 100) for step in job.series}
            rows.setdefault(job.case.benchmark.name, {})[job.case.params["batch"]] = sizes
        git(repository, "checkout", "base", "--", "bench_models")
        for name, by_batch in rows.items():
            with (repository / "bench_models" / f"{MODULES[name].replace('.', '/')}.py").open("a") as file:
                file.write(PLANTED + WRAPPED.format(rows=by_batch))
        git(repository, "tag", f"slower-{percent}", commit(repository, f"Be {percent}% slower"))


def _module_of(job: Job) -> Any:
    return importlib.import_module(f"bench_models.{MODULES[job.case.benchmark.name]}")


def _bare_ratios(plain: Any, slower: Any, pairs: int) -> list[float]:
    count = math.ceil(0.015 / min(bare_loop(slower, 3), bare_loop(plain, 3)))
    return paired_ratios(lambda: bare_loop(plain, count), lambda: bare_loop(slower, count), pairs)


def _size_slowdown(job: Job, step: str, target: float) -> int:
    """The rows of an extra product that gives about that ratio."""
    planted: dict[str, Any] = {}
    exec(PLANTED, planted)
    plain = getattr(_module_of(job).build("cpu", **job.case.params), step)
    rows = 100
    for pairs in (15, 25, 40, 60):
        ratio = statistics.median(_bare_ratios(plain, planted["_slower"](plain, rows), pairs))
        rows = max(1, round(rows * min(3, (target - 1) / max(ratio - 1, 0.005))))
    return rows


def _true_ratio(job: Job, step: str, sides: Sequence[Target]) -> float:
    """From bare loops that take turns in this process, over several builds of each side."""
    modules, ratios = [], []
    for side in sides:
        load_package("bench_models", side.code.models)
        modules.append(_module_of(job))
    for _ in range(TRUTH_BUILDS):
        plain, slower = (getattr(module.build("cpu", **job.case.params), step) for module in modules)
        ratios += _bare_ratios(plain, slower, 24)
    return statistics.median(ratios)


def _timed_pair(paired: PairedCase) -> tuple[Mapping[str, Pair] | None, float]:
    started = time.monotonic()
    return paired.run_pair(paired.job.series), time.monotonic() - started


def record(folder: Path) -> None:
    project, pairs, truth = Project(folder / "repository"), {}, {}
    with Launcher(project, Device(None)) as launcher:
        for noise, percent, job in itertools.product(NOISES, SLOWDOWNS, jobs_in(project.root)):
            base, head = (
                Target(launcher, launcher.use(project.revision(name)), name) for name in ("base", f"slower-{percent}")
            )
            key = f"{noise} {percent} {job.case}"
            with neighbours(noise == "busy"):
                truth[key] = {s: _true_ratio(job, s, (base, head)) if percent else 1.0 for s in job.series}
                paired = PairedCase(job, (base, head), RULES)
                pairs[key] = [_timed_pair(paired) for _ in range(RECORDED_PAIRS)]
            print(f"true ratios, {key}: {', '.join(f'{s} {r:.3f}' for s, r in truth[key].items())}", flush=True)
    (folder / "pairs.json").write_text(json.dumps(pairs, default=dataclasses.astuple))
    (folder / "truth.json").write_text(json.dumps(truth))


@dataclasses.dataclass
class Counts:
    verdicts: collections.Counter = dataclasses.field(default_factory=collections.Counter)
    covered: int = 0

    def add(self, verdict: str, low: float, high: float, truth: float) -> None:
        self.verdicts[verdict] += 1
        self.covered += low <= truth <= high

    def share(self, verdict: str) -> float:
        return self.verdicts[verdict] / self.verdicts.total()

    def __str__(self) -> str:
        shares = ", ".join(f"{self.share(verdict):.1%} {verdict}" for verdict in sorted(self.verdicts))
        total = self.verdicts.total()
        return f"{total} verdicts: {shares}; the interval holds the truth in {self.covered / total:.1%}"


def _resampler(pairs: Sequence[Any], shift: Mapping[str, float], rng: random.Random) -> Callable[..., Any]:
    def run_pair(steps: Sequence[str]) -> tuple[dict[str, Pair], float]:
        log_ratios, seconds = rng.choice(pairs)
        drawn = {step: Pair(*log_ratios[step]) for step in steps}
        return {s: Pair(p.typical + shift[s], p.total + shift[s], p.is_pinned) for s, p in drawn.items()}, seconds

    return run_pair


def _replay(folder: Path, noise: str, percent: int, moved_to: float | None = None) -> Counts:
    """With `moved_to`, the recorded pairs are shifted from their true ratio to that one."""
    pairs, truth = (json.loads((folder / name).read_text()) for name in ("pairs.json", "truth.json"))
    jobs, counts, rng = jobs_in(folder / "repository"), Counts(), random.Random(0)
    true = {str(job.case): truth[f"{noise} {percent} {job.case}"] for job in jobs}
    for _ in range(REPLAYED_GATES):
        cases = []
        for job in jobs:
            shift = {s: math.log(moved_to / true[str(job.case)][s]) if moved_to else 0 for s in job.series}
            cases.append((job.series, _resampler(pairs[f"{noise} {percent} {job.case}"], shift, rng)))
        for job, sampling in zip(jobs, replay_gate(cases, RULES), strict=True):
            for step, found in sampling.estimates.items():
                counts.add(found.verdict, found.low, found.high, moved_to or true[str(job.case)][step])
    return counts


def replay(folder: Path) -> None:
    for noise in NOISES:
        for percent in SLOWDOWNS:
            print(f"replayed, {noise}, {percent}% slower: {_replay(folder, noise, percent)}")
        tried = (tenths / 10 for tenths in range(20, 300, 5))
        caught = next(p for p in tried if _replay(folder, noise, 5, 1 + p / 100).share("regressed") >= 0.9)
        for percent in SLOWDOWNS[1:]:
            print(f"replayed, {noise}, shifted to {percent}%: {_replay(folder, noise, percent, 1 + percent / 100)}")
        print(f"replayed, {noise}: the smallest slowdown caught 90% of the time is {caught}%")


def live(folder: Path) -> None:
    repository, truth = folder / "repository", json.loads((folder / "truth.json").read_text())

    def run(*command: str | Path) -> str:
        return subprocess.run(command, cwd=repository, capture_output=True, text=True).stdout

    for noise in NOISES:
        with neighbours(noise == "busy"):
            for percent in SLOWDOWNS:
                commits, counts = ("base", f"slower-{percent}"), Counts()
                for _ in range(1 if percent else 2):
                    gate = run(BIN / "mxbench", "gate", *commits, "-b", PATTERN, "--device", "cpu", "--json")
                    for case in json.loads(gate)["cases"]:
                        benchmark, step = case["benchmark"].split(".")
                        true = truth[f"{noise} {percent} {benchmark}({case['case']})"][step]
                        counts.add(case["verdict"], case["low"], case["high"], true)
                print(f"live, {noise}, {percent}% slower: {counts}", flush=True)
                table = run(BIN / "asv", "continuous", *commits, "-b", PATTERN, "--factor", str(1 + THRESHOLD))
                marks = collections.Counter(re.findall(r"^\| ([+-]) ", table, re.MULTILINE))
                print(f"  asv continuous, of 6: {marks['+']} slower, {marks['-']} faster", flush=True)


if __name__ == "__main__":
    os.environ.update(ONE_THREAD)
    phases = {phase.__name__: phase for phase in (plant, record, replay, live)}
    for name in sys.argv[2:] or phases:
        phases[name](Path(sys.argv[1]).absolute())
