"""Dividing a run's commits into groups, and its cases into batches."""

import itertools

from hypothesis import given
from hypothesis import strategies as st

from mxbench.run.run import overlapping
from mxbench.sampling.batches import batches
from mxbench.selection.discovery import load_benchmarks
from mxbench.selection.patterns import select
from mxbench.subject.project import Project
from scripts.scratch import ROOT


@given(st.integers(1, 100), st.integers(2, 32))
def test_every_two_neighbouring_commits_share_one_group(count, size):
    groups = overlapping(count, size)
    assert [pair for group in groups for pair in itertools.pairwise(group)] == list(itertools.pairwise(range(count)))
    assert max(map(len, groups)) <= size and groups[-1].stop == count


def test_what_is_shown_side_by_side_is_measured_together():
    jobs = select(load_benchmarks(Project(ROOT)), "small", [r"^(rnn_|custom).*\.forward$"])
    together = [[job.case for job in batch] for batch in batches(jobs, on_card=False)]
    assert len({case.benchmark.name for case in together[-1]}) > 1 and sum(map(len, together)) == len(jobs)
    (rnns,) = (cases for cases in together if cases[0].name == "batch=256 hidden=512 input=256 steps=30 layers=1")
    assert len(rnns) == 7
    kinds = [[case.params["kind"] for case in cases] for cases in together if cases[0].benchmark.name == "custom"]
    assert kinds == [["custom", "builtin"]] * 4
