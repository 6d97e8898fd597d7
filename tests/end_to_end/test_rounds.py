"""Stored runs: independent samples, commits that take turns, and a limit on the time."""

import dataclasses
import itertools
import re
import signal

from mxbench.sampling.gauges import DISTURBED
from mxbench.store.result_file import ResultFile
from tests.scratch import ONE, PREFETCHING, wait_for

LOGGING = (
    "    def forward():\n",
    "    def forward():\n        print('NAME', os.getpid(), file=open(os.environ['LOG'], 'a'))\n",
)


def test_commits_take_turns_and_each_process_gives_one_sample(scratch, tmp_path):
    scratch.edit("bench_models/toy.py", *LOGGING)
    scratch.commit("First")
    scratch.edit("bench_models/toy.py", "NAME", "OTHER")
    scratch.commit("Second")
    results = scratch.json("run", "HEAD~2..HEAD", "-b", ONE, LOG=str(tmp_path / "log"))["results"]
    steps = [tuple(line.split()) for line in (tmp_path / "log").read_text().splitlines()]
    for result, name in zip(results, ("OTHER", "NAME"), strict=True):
        processes = {pid for each, pid in steps if each == name}
        (stored,) = scratch.stored(result["commit"]).values()
        assert len(stored.samples) == stored.processes == result["processes"] == len(processes) >= 7
    assert len(list(itertools.groupby(name for name, _ in steps))) > 7 * 4


def test_an_na_is_retried_only_if_its_cause_can_pass(scratch):
    scratch.mxbench("run", "-b", r"toy\.forward")
    file = ResultFile.load(scratch.paths()[0])
    old = list(file.measurements.values())
    file.measurements.clear()
    blank = {"status": "n/a", "value": None, "samples": (), "quartiles": None}
    file.add(
        dataclasses.replace(each, note=note, **blank)
        for each, note in zip(old, (DISTURBED, "no such dtype"), strict=True)
    )
    file.save()
    results = scratch.json("run", "-b", r"toy\.forward", "--skip-existing")["results"]
    assert [result["status"] for result in results] == ["ok", "n/a"]


def test_max_time_says_what_it_left_and_stores_nothing_for_it(scratch):
    scratch.edit("benchmarks/toy.py", "[1, 2]", "range(10, 70)")
    done = scratch.mxbench("run", "-b", r"toy\.forward", "--max-time", 0.2, status=3, TOY_SECONDS="0.02")
    left = re.findall(r"n/a: toy\((n=\d+)\): it did not fit into --max-time", done.stdout)
    stored = [case for _, case in scratch.stored()]
    assert left and stored and sorted(left + stored) == [f"n={n}" for n in range(10, 70)]
    assert re.search(r"should take about .*, and --max-time leaves", done.stderr) and "s left)" in done.stderr


def test_an_interrupted_case_goes_on_from_its_samples(scratch, tmp_path):
    scratch.edit("bench_models/toy.py", *LOGGING)
    scratch.commit("Log")
    log, environ = tmp_path / "log", {"LOG": str(tmp_path / "log"), "TOY_SECONDS": "0.1"}

    def processes():
        return len(set(log.read_text().splitlines())) if log.exists() else 0

    running = scratch.start("mxbench", "run", "-b", ONE, **environ)
    wait_for(lambda: processes() >= 4)
    running.send_signal(signal.SIGINT)
    running.communicate()
    log.unlink()
    (result,) = scratch.json("run", "-b", ONE, "--skip-existing", **environ)["results"]
    assert result["processes"] >= 7 and processes() <= result["processes"] - 3
    assert not list(scratch.path.glob(".asv/unfinished-cases/*"))


def test_a_case_that_prefetches_is_not_timed_after_a_pause(scratch):
    scratch.edit("bench_models/toy.py", *PREFETCHING)
    for number in range(3):
        scratch.commit(f"Commit {number}")
    assert all(result["value"] > 0.008 for result in scratch.json("run", "HEAD~3..HEAD", "-b", ONE)["results"])
