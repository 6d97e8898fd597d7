"""Finding the changes of many series on several cores. asv's step detection is most of a long history's build."""

import multiprocessing
import os
import signal
from collections.abc import Sequence

from ..store.changes import Change, find_changes
from ..store.history import Series
from ..worker.process_tree import die_with

FEWEST_POINTS = 20_000  # which take about two seconds
MOST_PROCESSES = 4


def changes_of_each(all_series: Sequence[Series]) -> list[list[Change]]:
    processes = min(MOST_PROCESSES, len(os.sched_getaffinity(0)))
    if processes == 1 or sum(len(series.points) for series in all_series) < FEWEST_POINTS:
        return [find_changes(series) for series in all_series]
    with multiprocessing.get_context("fork").Pool(processes, _follow, [os.getpid()]) as pool:
        return pool.map(find_changes, all_series, chunksize=1)


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, which then ends this process."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    die_with(parent)
