"""Another project's suite under mxbench and under stock asv: `python -m scripts.other_suites FOLDER [RUNS [GATE…]]`.

FOLDER has the suite's asv.conf.json, with no plugin. The two runners take turns at the checked-out commit, each RUNS
times, after both have built it. With GATE, such as `HEAD~1 HEAD`, that gate is timed too.
"""

import collections
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from asv import util

from mxbench.store.result_file import ResultFile

from .scratch import BIN, ONE_THREAD, describe, run_mxbench

Values = dict[tuple[str, str], list[float]]  # by benchmark and case, one for each run


class Runner:
    def __init__(self, program: str, folder: Path, scratch: Path) -> None:
        self._program, self._folder, self._results = program, folder, scratch / program
        self._conf = folder / f".{program}.conf.json"
        conf = util.load_json(str(folder / "asv.conf.json"), js_comments=True)
        self._conf.write_text(json.dumps({**conf, "results_dir": str(self._results), "env_dir": f".env-{program}"}))
        self.seconds: list[float] = []
        self.times: Values = collections.defaultdict(list)
        self.processes: list[int] = []

    def call(self, *arguments: str) -> None:
        command = [str(BIN / self._program), *arguments, "--config", self._conf.name]
        subprocess.run(command, cwd=self._folder, check=True, stdout=subprocess.DEVNULL)

    def run(self) -> None:
        started = time.monotonic()
        self.call("run", "HEAD^!")
        self.seconds.append(time.monotonic() - started)
        (path,) = (path for path in self._results.glob("*/*.json") if path.name != "machine.json")
        for key, each in ResultFile.load(path).measurements.items():
            if each.value and key[0].rpartition(".")[2].startswith("time"):
                self.times[key].append(each.value)
                self.processes.append(each.processes or 0)

    def first_benchmark(self) -> str:
        self.call("run", "HEAD^!", "-b", "just-discover")
        return next(iter(json.loads((self._results / "benchmarks.json").read_text())))


def main(folder: Path, runs: int, gate: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(ONE_THREAD, MXBENCH_DEVICE="cpu")
        stock, ours = (Runner(program, folder, Path(scratch)) for program in ("asv", "mxbench"))
        stock.call("machine", "--yes")
        ours.call("run", "HEAD^!", "--quick", "-b", re.escape(stock.first_benchmark()))
        for number in range(runs):
            for runner in (stock, ours) if number % 2 else (ours, stock):
                runner.run()
    ratios = [statistics.median(ours.times[key]) / statistics.median(stock.times[key]) for key in ours.times]
    print(f"wall time: ours {[*map(round, ours.seconds)]} s, stock asv {[*map(round, stock.seconds)]} s", end="; ")
    print(f"ratio {sum(ours.seconds) / sum(stock.seconds):.2f}; at least {min(ours.processes)} processes")
    print(f"our times over stock asv's: {describe(ratios)}, from {min(ratios):.2f} to {max(ratios):.2f}", flush=True)
    if gate:
        ran = run_mxbench(folder, "gate", *gate, "--config", ".mxbench.conf.json")
        print(f"gate: {ran}; {ran.seconds / statistics.mean(stock.seconds):.1f} stock runs")
        for case in ran.document["cases"]:
            if case["verdict"] != "unchanged":
                print(f"  {case['benchmark']}: {case['verdict']}, at {case['ratio']} in {case['pairs']} pairs")
        print(f"  of {len(ran.document['cases'])}; {sum(case['pairs'] for case in ran.document['cases'])} pairs in all")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), int(sys.argv[2]) if sys.argv[2:] else 3, sys.argv[3:])
