"""Stored runs: independent samples, commits that take turns, and a limit on the time."""

import dataclasses
import itertools
import re
import signal
import types
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mxbench.core.benchmark import Case, Job, ModuleBenchmark
from mxbench.core.measurement import WIDE, Measurement
from mxbench.core.reason import Reason
from mxbench.run import overlapping
from mxbench.sampling.entry import Entry, Sample
from mxbench.sampling.gauges import DISTURBED
from mxbench.sampling.plan import Plan
from mxbench.sampling.rounds import batches
from mxbench.selection.discovery import load_suites
from mxbench.selection.patterns import select
from mxbench.store.result_file import ResultFile, Where
from mxbench.subject.code import Code
from mxbench.subject.git import Revision
from mxbench.subject.project import Project
from scripts.scratch import ROOT

from .scratch import ONE, PREFETCHING, wait_for

THROTTLED = frozenset({"The card was throttled by its temperature."})
LOGGING = (
    "    def forward():\n",
    "    def forward():\n        print('NAME', os.getpid(), file=open(os.environ['LOG'], 'a'))\n",
)


def sampled(samples):
    """An entry that is given samples for as long as it asks for them."""
    launcher = types.SimpleNamespace(card=None, standing_warnings=set(), skips=lambda case: None, facts=lambda name: {})
    launcher.for_suite = lambda suite: launcher
    entry = Entry(launcher, Job(Case(ModuleBenchmark("any", 1, []), {}), ["forward"]), Code(ROOT), Plan())
    while entry.needs_more or entry.would_gain:
        entry.tally.samples.setdefault("forward", []).append(next(samples))
        entry.tally.visits += 1
    return entry.tally.visits, entry.measurements()[0]


def test_sampling_stops_when_tight_and_marks_what_stayed_wide():
    visits, tight = sampled(itertools.repeat(Sample([1.0, 9.0, 0.9])))
    assert (visits, tight.samples, tight.processes, tight.warnings) == (7, [1.0] * 7, 7, [])
    visits, wide = sampled(itertools.cycle([Sample([1.0]), Sample([2.0])]))
    assert (visits, wide.processes, wide.warnings) == (10, 10, [WIDE])


def test_throttled_samples_are_retaken_unless_all_are_throttled():
    visits, retaken = sampled(itertools.chain([Sample([2.0], THROTTLED)] * 5, itertools.repeat(Sample([1.0]))))
    assert (visits, retaken.samples, retaken.warnings) == (12, [1.0] * 7, [])
    visits, always = sampled(itertools.repeat(Sample([2.0], THROTTLED)))
    assert (visits, always.value, always.warnings) == (7, 2.0, [*THROTTLED])


@given(st.integers(1, 100), st.integers(2, 32))
def test_every_two_neighbouring_commits_share_one_group(count, size):
    groups = overlapping(count, size)
    assert [pair for group in groups for pair in itertools.pairwise(group)] == list(itertools.pairwise(range(count)))
    assert max(map(len, groups)) <= size and groups[-1].stop == count


def test_what_is_shown_side_by_side_is_measured_together():
    jobs = select(load_suites(Project(ROOT)), "small", [r"^(rnn_|custom).*\.forward$"])
    together = [[job.case for job in batch] for batch in batches(jobs, on_card=False)]
    assert len({case.suite.name for case in together[-1]}) > 1 and sum(map(len, together)) == len(jobs)
    (rnns,) = (cases for cases in together if cases[0].name == "batch=256 hidden=512 input=256 steps=30 layers=1")
    assert len(rnns) == 7
    kinds = [[case.params["kind"] for case in cases] for cases in together if cases[0].suite.name == "custom"]
    assert kinds == [["custom", "builtin"]] * 4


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


@pytest.mark.slow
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


@pytest.mark.slow
def test_max_time_says_what_it_left_and_stores_nothing_for_it(scratch):
    scratch.edit("benchmarks/toy.py", "[1, 2]", "range(10, 70)")
    done = scratch.mxbench("run", "-b", r"toy\.forward", "--max-time", 0.2, status=3, TOY_SECONDS="0.02")
    left = re.findall(r"n/a: toy\((n=\d+)\): it did not fit into --max-time", done.stdout)
    stored = [case for _, case in scratch.stored()]
    assert left and stored and sorted(left + stored) == [f"n={n}" for n in range(10, 70)]
    assert re.search(r"should take about .*, and --max-time leaves", done.stderr) and "s left)" in done.stderr


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_case_that_prefetches_is_not_timed_after_a_pause(scratch):
    scratch.edit("bench_models/toy.py", *PREFETCHING)
    for number in range(3):
        scratch.commit(f"Commit {number}")
    assert all(result["value"] > 0.008 for result in scratch.json("run", "HEAD~3..HEAD", "-b", ONE)["results"])


def test_a_stored_reason_decides_whatever_its_note_says(tmp_path):
    file = ResultFile.open(tmp_path, "m", Where("env"), Revision("a" * 40, "Start", 0, 0, 0))
    blank = Measurement("toy.energy", "n=1", {}, "1", "joules", "n/a", note="reworded", reason=Reason.UNREADABLE)
    skipped = replace(blank, case="n=2", note="it needs another process", reason=Reason.UNSUPPORTED)
    disturbed = replace(
        blank, case="n=3", status="ok", value=1.0, reason=None, warnings=["Reworded."], is_disturbed=True
    )
    file.add([blank, skipped, disturbed])
    file.save()
    read = [(each.reason, each.is_disturbed) for each in ResultFile.load(file.path).measurements.values()]
    assert read == [(Reason.UNREADABLE, False), (Reason.UNSUPPORTED, False), (None, True)]
