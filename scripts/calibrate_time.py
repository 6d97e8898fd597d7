"""How soon and how well `mxbench time` answers: `python -m scripts.calibrate_time [RUNS]`."""

import statistics
import sys
import tempfile
import timeit
from collections.abc import Sequence
from pathlib import Path

from .scratch import Ran, describe, paired_ratios, run_mxbench

STATEMENT, SLOWER = "sum(range(150_000))", "sum(range(157_500))"  # about 2 ms, and 5% more
SPIN = "end = now() + 0.002\nwhile now() < end: pass"  # which takes as long however fast the machine is just then


def timed(*statements: str) -> Ran:
    with tempfile.TemporaryDirectory() as folder:
        return run_mxbench(Path(folder), "time", "--device", "cpu", *statements)


def durations(runs: Sequence[Ran]) -> str:
    seconds = [ran.seconds for ran in runs]
    return f"{statistics.median(seconds):.1f} s, and {max(seconds):.1f} s at the most"


def against_timeit(name: str, statement: str, setup: str, count: int) -> None:
    runs = list[Ran]()

    def by_timeit() -> float:
        """Give the figure that `python -m timeit` prints."""
        timer = timeit.Timer(statement, setup)
        number, _ = timer.autorange()
        return min(timer.repeat(5, number)) / number

    def by_mxbench() -> float:
        runs.append(timed("-s", setup, statement))
        return runs[-1].document["results"][0]["value"]

    ratios = paired_ratios(by_timeit, by_mxbench, count)
    results = (ran.document["results"][0] for ran in runs)
    best = [ratio * min(each["samples"]) / each["value"] for ratio, each in zip(ratios, results, strict=True)]
    print(f"{name}, over timeit: {describe(ratios)}; its best process: {describe(best)}; {durations(runs)}")


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 10
    against_timeit("a loop on the clock", SPIN, "from time import perf_counter as now", count)
    against_timeit("a sum", STATEMENT, "pass", count)
    apart = [timed(*[STATEMENT, SLOWER][:: 1 if run % 2 else -1]) for run in range(count)]
    right = sum(ran.document["fastest"] == {"statement": STATEMENT} for ran in apart)
    print(f"5% apart: the faster is named in {right} of {count}; {durations(apart)}")
    equal = [timed(STATEMENT, STATEMENT) for _ in range(count)]
    print(
        f"equal: one is named in {sum(bool(ran.document['fastest']) for ran in equal)} of {count}; {durations(equal)}"
    )
